"""Turn a file's records into a Dataset: one example for each question, with its id and its gold answers."""

import hashlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lib.data.dataset import Dataset, Example, Origin, plain_spelling
from qa_lib.data.dialects import Question, named, question_in
from qa_lib.data.files import Columns, Records, Row, column_names, read_records
from qa_lib.data.offsets import locate
from qa_lib.data.sources import likeliest_source, question_about
from qa_lib.errors import InputError, some

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = (("question",), ("context", "text"))
LEVELS = ("data", "paragraphs", "qas")


def load_squad(
    source: "str | Path | DataFrame", language: str | None = None, documents: Any = None
) -> Dataset:
    """Read a file of questions, or a DataFrame. Without `language`, such as "de", it is detected.

    With `documents`, from `load_documents`, a row names one of them in place of a context, or nothing.
    """
    if not (documents is None or hasattr(documents, "rank")):
        raise InputError(f"documents must come from qa.load_documents, and not be {documents!r:.40}.")
    columns = COLUMNS[:1] if documents else COLUMNS
    if isinstance(source, str | Path):
        data = _dataset(
            read_records(Path(source).expanduser(), columns), Path(source).name, language, documents
        )
    else:
        data = _dataset(_frame_records(source, columns), "DataFrame", language, documents)
    if data.moved or data.absent:
        warnings.warn(
            f"{data.name}: {data.moved:,} answer(s) had a wrong offset and moved to the nearest occurrence; "
            f"{data.absent:,} are absent from their context, and will score but not train.",
            stacklevel=2,
        )
    if data.origin.unannotated:
        count = len(data.origin.unannotated)
        warnings.warn(f"{data.name}: {count:,} task(s) that nobody has annotated are left out.", stacklevel=2)
    return data


def _frame_records(frame: "DataFrame", columns: Columns) -> Records:
    if not hasattr(frame, "itertuples"):
        raise InputError(f"Questions come from a path or a DataFrame, not a {type(frame).__name__}.")
    names = column_names("DataFrame", frame.columns, columns)
    frame = frame.dropna(how="all").astype(object)
    for index, *cells in frame.where(frame.notna(), None).itertuples(name=None):
        yield f"DataFrame, row {index}", Row(zip(names, cells, strict=True))


def _flatten(place: str, node: Any, inherited: dict[str, Any]) -> Records:
    """Each question under `node`, with the title and the context of the levels above it."""
    if isinstance(node, list):
        for index, child in enumerate(node):
            yield from _flatten(f"{place}[{index}]", child, inherited)
        return
    if not isinstance(node, dict):
        raise InputError(f"{place}: expected an object with questions, not {node!r:.40}.")
    node = named(node)
    if "question" not in node and (levels := [key for key in LEVELS if isinstance(node.get(key), list)]):
        above = inherited | {key: node[key] for key in ("title", "context", "document_id") if key in node}
        yield from _flatten(f"{place}, {levels[0]}", node[levels[0]], above)
    elif node.keys() != {"header"}:  # MRQA's first line
        yield place, inherited | node


def questions_in(records: Records, documents: Any = None) -> Iterator[Question]:
    for place, row in (found for record in records for found in _flatten(*record, {})):
        try:
            each = question_about(documents, place, row) if documents else question_in(place, row)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        yield each


def _dataset(records: Records, name: str, language: str | None, documents: Any) -> Dataset:
    shared = cache(lambda text: text)  # flat files repeat a passage for each of its questions
    rows = [
        row._replace(title=shared(row.title), context=shared(row.context))
        for row in questions_in(records, documents)
    ]
    if not rows:
        raise InputError(f"{name} has no questions.")
    annotated = any(row.annotated for row in rows)
    labelled = annotated or any(row.answers or row.impossible is not None for row in rows)
    if labelled and not annotated:
        _refuse_unread_answers(rows)

    examples: list[Example] = []
    places: dict[str, int] = {}
    named_files: dict[str, str] = {}
    numbered, unannotated, moved = {}, [], 0
    for number, ((row, key, first), title) in enumerate(
        zip(identified(lambda: rows, {}), _titles(rows), strict=True)
    ):
        if annotated and not row.annotated:
            unannotated.append(key)
            continue
        if documents:
            named_files |= {key: row.source} if row.source else {}
            title = row.source or (
                examples[places[key]].title if key in places else likeliest_source(documents, row)
            )
            row = row._replace(context=shared(documents[title]))
        golds = [locate(row.context, text, start) for text, start in row.answers]
        moved += sum(
            start is not None and gold.start not in (start, None)
            for gold, (_, start) in zip(golds, row.answers, strict=True)
        )
        if first or key not in places:
            places[key] = len(examples)
            examples.append(Example(key, title, row.question, row.context))
        earlier = examples[places[key]]
        examples[places[key]] = earlier._replace(answers=(*earlier.answers, *golds))
        if not row.id or row.document is not None:
            numbered[f"question-{number + 1}"] = examples[places[key]]
    origin = Origin(
        numbered,
        tuple(unannotated),
        () if labelled else tuple({name: 0 for row in rows for name in row.unread}),
        documents=documents,
        named=named_files,
    )
    return Dataset(examples, name, labelled, moved, language=language, origin=origin)


def _refuse_unread_answers(rows: list[Question]) -> None:
    """A question is unanswerable because its file says so, and never because we missed its answer."""
    any_field = any(row.has_answer_field for row in rows)
    for row in rows:
        if row.answers or row.impossible:
            continue
        likely = [name for name, x in row.unread.items() if isinstance(x, str) and x in row.context]
        if likely or row.impossible is False or not any_field:
            names = likely or list(row.unread)
            advice = f"If it is in {some(names)}, rename that to 'answer'" if names else "Add it"
            raise InputError(
                f"{row.place}: the question has no answer, but isn't marked as unanswerable. "
                f"{advice}, or set is_impossible to true."
            )


def _titles(rows: list[Question]) -> list[str]:
    """If no title is repeated in the next row, each was typed once for the blank ones below it."""
    titles = [row.title for row in rows]
    if any(title and title == below for title, below in pairwise(titles)):
        return titles
    return list(accumulate(titles, lambda above, title: title or str(above)))


def identified(rows: Callable[[], Iterable[Question]], notes: Any) -> Iterator[tuple[Question, str, bool]]:
    """Each row, its question's id, and whether it is that question's first row.

    Without an id, the text names it: rows may be sorted. All that grows with them goes in `notes`.
    """
    digest = lru_cache(lambda text: hashlib.sha256(plain_spelling(text).encode(errors="replace")).hexdigest())

    def by_text(row: Question) -> str:
        return digest.__wrapped__(f"{digest(row.context)} {row.question}")[:12]

    def with_firsts() -> Iterator[tuple[Question, int, int]]:
        for number, row in enumerate(rows()):
            first = number
            if row.one_of_several:
                same = ascii((row.id, row.question, row.context)).encode()
                first = notes.setdefault(hashlib.sha256(same).hexdigest(), number)
            yield row, number, first

    for row, _, first in with_firsts():
        if row.id and notes.setdefault(f"first {row.id!a}", first) != first:
            notes[f"repeated {row.id!a}"] = True
    for row, number, first in with_firsts():
        key = row.id
        if not key or (row.document is not None and notes.get(f"repeated {key!a}")):
            key = f"{key or 'q'}-{row.document or by_text(row)}"
            if number == first:
                notes[f"uses {key!a}"] = notes[f"use {first}"] = notes.get(f"uses {key!a}", 0) + 1
            key += f"-{use}" if (use := notes.get(f"use {first}")) > 1 else ""
        yield row, key, number == first
