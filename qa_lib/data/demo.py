"""The demo corpus: short fictional passages, written by a language model and model-labelled."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files

from qa_lib.data.dataset import Dataset, Example, Gold


def load_demo() -> tuple[Dataset, Dataset]:
    """The training set and the dev set, which share no article."""
    return Dataset(_examples("train"), "demo train"), Dataset(_examples("dev"), "demo dev")


def _examples(part: str) -> Iterator[Example]:
    articles = tomllib.loads((files("qa_lib.data") / "corpus" / f"{part}.toml").read_text(encoding="utf-8"))
    number = 0
    for title, paragraphs in articles.items():
        for paragraph in paragraphs:
            context = paragraph.pop("passage")
            for question, answer in paragraph.items():
                number += 1
                answers = (Gold(answer, context.index(answer)),) if answer else ()
                yield Example(f"{part}-{number:03}", title, question, context, answers)
