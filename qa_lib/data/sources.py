"""Questions about documents: the file that a row names, and the one where its answer is."""

from collections.abc import Iterator
from typing import Any

from qa_lib.data.dataset import Dataset, Example, Gold, Passage
from qa_lib.data.dialects import Question, question_in
from qa_lib.data.extraction import SUFFIXES
from qa_lib.data.files import CUT_OFF
from qa_lib.data.offsets import holds, locate

FILE = ("file", "filename", "file_name", "source", "document", "doc", "path", "file_path")
RIVALS = 3  # passages that rank high for a training question, beside one that answers it


def question_about(documents: Any, place: str, row: dict[str, Any]) -> Question:
    """Its context is the text of the file that it names, in a column of its own or in the context's."""
    name = next((row.pop(field) for field in FILE if field in row), None)
    if name is None and _is_a_name(row.get("context")):
        name = row["context"]
    name = "" if name is None or name is CUT_OFF else str(name).strip()
    source = name and documents.find(name)
    found = question_in(place, row | {"context": documents[source] if source else _text(row.get("context"))})
    return found._replace(source=source)


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else ""


def _is_a_name(context: Any) -> bool:
    text = _text(context).strip()
    return 0 < len(text) < 300 and (text.lower().endswith(SUFFIXES) or (text.isascii() and " " not in text))


def likeliest_source(documents: Any, row: Question) -> str:
    """For a row that names no file: the best-ranked one that holds its answer, or else the best-ranked."""
    answers = [text for text, _ in row.answers]
    ranked = documents.rank(" ".join([row.question, *answers]), 20)
    sources = dict.fromkeys([row.title] * (row.title in documents) + [each.source for each in ranked])
    holding = (each for each in sources if any(holds(documents[each], text) for text in answers))
    return next(holding, next(iter(sources or documents)))


def best_passages(data: Dataset, count: int) -> dict[str, list[Passage]]:
    """For each question, from the file that it names or else from all."""
    documents, named = data.origin.documents, data.origin.named
    return {each.id: documents.rank(str(each.question), count, named.get(each.id)) for each in data}


def for_training(data: Dataset) -> Dataset:
    """Questions about documents become questions about the passages that a search gives."""
    if (documents := data.origin.documents) is None:
        return data

    def examples(each: Example, ranked: list[Passage]) -> Iterator[Example]:
        golds = [Gold(text, start) for text, start in each.answers if start is not None]
        texts = list(map(documents.text, ranked))
        if golds and not any(holds(text, golds[0].text) for text in texts):
            answer, start = golds[0].text, golds[0].start or 0
            before = min(start, start * 31 % 800)  # so that its place in the passage tells nothing
            texts.append(each.context[start - before : start + len(answer) + 800 - before])
        for number, text in enumerate(texts):
            found = (locate(text, gold.text, None) for gold in each.answers)
            answers = tuple(gold for gold in found if gold.start is not None)
            yield Example(f"{each.id}, passage {number + 1}", each.title, each.question, text, answers)

    ranked = best_passages(data, RIVALS)
    found = (example for each in data for example in examples(each, ranked[each.id]))
    return Dataset(found, data.name, data.labelled, language=data.language)
