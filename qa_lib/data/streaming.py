"""A file's questions one by one, in memory that doesn't grow with their number."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from qa_lib.data.dataset import Example
from qa_lib.data.files import read_records
from qa_lib.data.questions import COLUMNS, identified, questions_in
from qa_lib.errors import InputError


class Notes:
    """The part of a dict that we need, in a temporary database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.run = database.execute
        self.run("create table notes (key primary key, value) without rowid")

    def get(self, key: str, default: Any = None) -> Any:
        return (self.run("select value from notes where key = ?", [key]).fetchone() or [default])[0]

    def __setitem__(self, key: str, value: Any) -> None:
        self.run("replace into notes values (?, ?)", [key, value])

    def setdefault(self, key: str, value: Any) -> Any:
        added = self.run("insert or ignore into notes values (?, ?)", [key, value]).rowcount
        return value if added else self.get(key)


@contextmanager
def streamed(path: Path) -> Iterator[tuple[int, Iterator[Example]]]:
    """How many there are, and each without its answers. All are checked first, and wait on disk."""
    with TemporaryFile("w+", encoding="ascii") as waiting, closing(sqlite3.connect("")) as database:
        notes, count = Notes(database), 0
        for row, key, first in identified(lambda: questions_in(read_records(path, COLUMNS)), notes):
            if first:
                if notes.setdefault(f"place {key!a}", count) != count:
                    raise InputError(f"{row.place}: the id {key!r} is that of an earlier question too.")
                print(json.dumps([key, "", row.question, row.context]), file=waiting)
                count += 1
        if not count:
            raise InputError(f"{path.name} has no questions.")
        waiting.seek(0)
        yield count, (Example(*json.loads(line)) for line in waiting)
