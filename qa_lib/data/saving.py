"""Write questions as SQuAD JSON. The explorer's labels.js writes the same bytes."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from qa_lib.errors import InputError
from qa_lib.storage import atomic

HEADER = {"version": "v2.0", "saved_by": "qa-study"}


def save_squad(path: Path, data: Any) -> None:
    if path.suffix.lower() != ".json" or path.is_dir():
        raise InputError(f"Questions are saved as one SQuAD JSON file, such as fixed.json, not as {path}.")
    if not data:
        raise InputError(f"There are no questions to save in {path}.")
    content = _encoded(HEADER | {"language": data.language, "data": list(_articles(data, data.files))})
    with atomic(path) as draft:
        if path.exists() and not _is_ours(path):
            raise InputError(f"{path} exists, and wasn't saved by qa_lib. Choose another name.")
        draft.write_bytes(content)


def _articles(data: Any, files: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Only neighbours are grouped, so that the questions keep their order."""
    for title, article in groupby(data, lambda example: example.title):
        paragraphs = [
            {"context": context, "qas": [_question(each, data.labelled, files) for each in paragraph]}
            for context, paragraph in groupby(article, lambda example: example.context)
        ]
        yield {"title": title, "paragraphs": paragraphs}


def _question(example: Any, labelled: bool, files: dict[str, str]) -> dict[str, Any]:
    answers = [{"text": text, "answer_start": start} for text, start in example.answers]
    labels = {"answers": answers, "is_impossible": not answers} if labelled else {}
    file = {"file": files[example.id]} if files else {}
    return {"id": example.id, "question": example.question, **file, **labels}


def _encoded(content: dict[str, Any]) -> bytes:
    text = json.dumps(content, indent=1, ensure_ascii=False, default=int)  # an offset may be numpy's
    return f"{text}\n".encode(errors="backslashreplace")  # which is JSON's escape for half an emoji


def _is_ours(path: Path) -> bool:
    opening = _encoded(HEADER).removesuffix(b"\n}\n")
    with path.open("rb") as file:
        return file.read(len(opening)) == opening
