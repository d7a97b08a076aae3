"""Answer a question from a folder of documents."""

import argparse
import json
import sys
import warnings

from qa_lib.data.documents import load_documents
from qa_lib.errors import InputError
from qa_lib.models.reader import Answer, Reader

AROUND = 200  # characters on each side of an answer


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("qa-study ask", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("reader", metavar="READER", help="a saved or exported reader's folder, a run's, or a model's name")
    add("folder", metavar="FOLDER", help="text, Markdown, HTML, PDF and Word files")
    add("question", metavar="QUESTION", help="in quotes")
    add("--top-k", type=int, default=1, metavar="N", help="how many answers to show (default: 1)")
    add("--source", metavar="FILE", help="search only this file of the folder")
    add("--json", action="store_true", help="print each answer as a line of JSON")
    add("--passages-read", type=int, metavar="N", help="in place of the reader's own")
    add("--threshold", type=float, help="in place of the reader's own")
    add("--precision", help="auto, fp32, bf16 or int8")
    add("--device", help="auto, cpu, cuda, cuda:1 or mps")
    return parser


def ask(arguments: argparse.Namespace) -> int:
    if not arguments.question.strip():
        raise InputError("The question is blank.")
    with warnings.catch_warnings(action="ignore"):
        documents = load_documents(arguments.folder)
    if documents.skipped:
        print(_printable(documents.remark), file=sys.stderr)
    source = arguments.source and documents.find(arguments.source)
    given = {name: getattr(arguments, name) for name in ("precision", "device", "passages_read")}
    reader = Reader.load(arguments.reader, **{name: x for name, x in given.items() if x is not None})
    reader = reader if arguments.threshold is None else reader.at(arguments.threshold)
    answers = reader(arguments.question, documents, arguments.top_k, source)
    lines = (json.dumps(each._asdict() | _whereabouts(each)) for each in answers)
    print("\n".join(lines) if arguments.json else "\n\n".join(map(_described, answers)))
    return 0


def _whereabouts(answer: Answer) -> dict[str, object]:
    return {name: getattr(answer, name) for name in ("source", "passage", "passage_start")}


def _described(answer: Answer) -> str:
    if answer.passage is None or answer.passage_start is None:
        return "No answer: the reader abstains."
    start, end = answer.start - answer.passage_start, answer.end - answer.passage_start
    before, after = answer.passage[max(0, start - AROUND) : start], answer.passage[end : end + AROUND]
    lines = (
        answer.text,
        f"in {answer.source}, characters {answer.start:,} to {answer.end:,}",
        f"… {before}[{answer.text}]{after} …",
    )
    return "\n  ".join(map(_printable, lines))


def _printable(text: str) -> str:
    """On one line, and without the control characters by which a document could steer a terminal."""
    return " ".join(text.split()).translate(dict.fromkeys([*range(32), *range(127, 160)], "\ufffd"))
