"""Write a reader's answers to a file of questions. Stopped, it goes on from where it was."""

import argparse
import csv
import hashlib
import json
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from qa_lib.data.dataset import Dataset, Example
from qa_lib.data.files import spreadsheet_text
from qa_lib.data.streaming import streamed
from qa_lib.errors import InputError
from qa_lib.models.reader import Reader, ranked, reader_folder
from qa_lib.progress import progress_of, say
from qa_lib.storage import atomic, exclusive, lock_of, remove, sha256, writing

COLUMNS = ("id", "question", "prediction", "start", "end", "score", "margin")
SECONDS = 5  # of work between two writes, which a kill may lose
MOST_QUESTIONS, MOST_CHARACTERS = 4096, 2**23  # in memory at once


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("qa-study predict", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("reader", metavar="READER", help="a saved or exported reader's folder, a run's, or a model's name")
    add("questions", metavar="FILE", type=Path, help="questions with their passages")
    add(
        "--out",
        metavar="FILE",
        type=Path,
        help="a .csv or .jsonl file (default: FILE's name with -answers.csv)",
    )
    add("--threshold", type=float, help="in place of the reader's own")
    add("--precision", help="auto, fp32, bf16 or int8")
    add("--device", help="auto, cpu, cuda, cuda:1 or mps")
    return parser


def predict(arguments: argparse.Namespace) -> int:
    source = arguments.questions.expanduser()
    out = (arguments.out or Path(f"{source.name.partition('.')[0]}-answers.csv")).expanduser()
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--out must end in .csv or .jsonl, and {out} doesn't.")
    settings = {name: value for name in ("precision", "device") if (value := getattr(arguments, name))}
    with streamed(source) as (count, examples), exclusive(out):
        if out.exists():
            raise InputError(f"{out} exists. Delete it, or choose another --out.")
        reader = Reader.load(arguments.reader, **settings)
        reader = reader if arguments.threshold is None else reader.at(arguments.threshold)
        unfinished = out.with_name(f"{out.stem}.unfinished-{_job(arguments.reader, reader, source)}.jsonl")
        with writing(unfinished), unfinished.open("a+b") as file:
            if done := _whole_lines(file):
                say(f"Going on after the {done:,} answers in {unfinished}")
            with progress_of("answering", initial=done, total=count) as bar:
                for chunk in _chunks(islice(examples, done, None)):
                    file.writelines(_lines(reader, chunk))
                    file.flush()
                    bar.update(len(chunk))
        _finish(unfinished, out)
    remove(lock_of(out))  # whoever still waits for it will find the finished file
    print(f"The answers to {count:,} questions are in {out}")
    return 0


def _job(name: str, reader: Reader, source: Path) -> str:
    """A digest of all that decides the answers, so that those of another job are never taken up."""
    files = sorted(filter(Path.is_file, reader_folder(name).glob("*")))
    identity = [reader.config.portable(), repr(reader.threshold), *map(sha256, [source, *files])]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]


def _whole_lines(file: IO[bytes]) -> int:
    """Their number. A line that a kill has cut short is removed."""
    count = end = file.seek(0)
    for line in file:
        if line.endswith(b"}\n"):
            count, end = count + 1, end + len(line)
    file.truncate(end)
    return count


def _chunks(examples: Iterator[Example]) -> Iterator[list[Example]]:
    chunk: list[Example] = []
    size, characters = 8.0, 0
    for example in examples:
        chunk.append(example)
        characters += len(example.context)
        if len(chunk) >= size or characters > MOST_CHARACTERS:
            began = time.monotonic()
            yield chunk
            size = min(MOST_QUESTIONS, len(chunk) * SECONDS / (time.monotonic() - began + 1e-3))
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _lines(reader: Reader, chunk: list[Example]) -> Iterator[bytes]:
    predictions = reader.model.predict(Dataset(chunk, labelled=False), top_k=1)[0].at(reader.threshold)
    for example in chunk:
        cells = (example.id, example.question, *ranked(predictions, example.id)[0])
        yield (
            json.dumps(dict(zip(COLUMNS, cells, strict=True)), ensure_ascii=False).encode(errors="replace")
            + b"\n"
        )


def _finish(unfinished: Path, out: Path) -> None:
    if out.suffix.lower() == ".jsonl":
        unfinished.replace(out)
        return
    with (
        atomic(out) as draft,
        draft.open("w", encoding="utf-8-sig", newline="") as table,
        unfinished.open("rb") as lines,
    ):
        writer = csv.writer(table)
        writer.writerow(COLUMNS)
        for line in lines:
            writer.writerow(
                spreadsheet_text(x) if isinstance(x, str) else x for x in json.loads(line).values()
            )
    unfinished.unlink()
