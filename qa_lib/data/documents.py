"""A folder of documents. Its texts and its index stay in the cache until a file changes."""

import hashlib
import json
import os
import shutil
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property, lru_cache
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any

from qa_lib.data.dataset import Passage, plain_spelling
from qa_lib.data.extraction import SUFFIXES, text_of
from qa_lib.data.ranking import Ranking, write_index
from qa_lib.errors import InputError, some, unknown
from qa_lib.progress import progress_of
from qa_lib.storage import atomic, cache_dir, exclusive

MOST_FILES = 500_000
RECIPE = 1  # raise it when a change of code changes a text or the index


class Documents(Mapping[str, str]):
    """Each file's text, by its path inside the folder, as it was when `load_documents` read it."""

    def __init__(self, folder: Path, stored: Path, skipped: dict[str, str]) -> None:
        self.folder, self._ranking = folder, Ranking(stored / "index")
        texts = sqlite3.connect(
            f"{(stored / 'texts').as_uri()}?immutable=1", uri=True, check_same_thread=False
        )
        self._text = lru_cache(64)(
            lambda source: texts.execute("select text from texts where source = ?", [source]).fetchone()[0]
        )
        problems = dict(texts.execute("select source, problem from texts order by source"))
        self._sources = dict.fromkeys(source for source, problem in problems.items() if not problem)
        self.skipped = {source: why for source, why in problems.items() if why} | skipped

    def __getitem__(self, source: str) -> str:
        if source not in self._sources:
            raise KeyError(source)
        return self._text(source)

    def __contains__(self, source: object) -> bool:
        return source in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __repr__(self) -> str:
        return f"<Documents {self.folder.name}: {len(self):,} read, {len(self.skipped):,} skipped>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load_documents, (self.folder,)

    @property
    def remark(self) -> str:
        """Which files were skipped, and why."""
        reasons = defaultdict(list)
        for source, why in self.skipped.items():
            reasons[why].append(source)
        said = [f"{some(sources)}: {why}." for why, sources in reasons.items()][:10]
        return " ".join(
            [f"{len(self.skipped):,} file(s) of {self.folder.name} are skipped.", *said] * bool(said)
        )

    def rank(self, question: str, count: int, source: str | None = None) -> list[Passage]:
        """The best passages for a question, of all files or of one."""
        return self._ranking.best(question, count, source and self.find(source))

    def text(self, passage: Passage) -> str:
        return self[passage.source][passage.start : passage.end]

    def find(self, name: str) -> str:
        """The file that someone means, who may leave out its folders or its suffix, or add folders above."""
        if name in self:
            return name
        parts = _parts(name)
        tails = ("/".join(parts[first:]) for first in range(len(parts)))
        found = next(filter(None, map(self._spellings.get, tails)), [])
        found = [each for each in found if each in self] or found
        if len(found) > 1:
            raise InputError(f"{name!r} could be any of {some(found)}. Give the file's whole path.")
        if not found:
            raise unknown("document", name, self)
        if found[0] in self.skipped:
            raise InputError(f"The document {found[0]!r} was skipped: {self.skipped[found[0]]}.")
        return found[0]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for source in (*self, *self.skipped):
            parts = _parts(source)
            for tail in ("/".join(parts[first:]) for first in range(len(parts))):
                for spelling in {tail, tail.removesuffix(Path(tail).suffix)}:
                    spellings[spelling].append(source)
        return dict(spellings)


def _parts(name: str) -> list[str]:
    return plain_spelling(name).casefold().replace("\\", "/").split("/")


def load_documents(folder: str | os.PathLike[str]) -> Documents:
    """The text, Markdown, HTML, PDF and Word files in a folder and below it, or one such file."""
    if not (folder and isinstance(folder, str | os.PathLike) and Path(folder).expanduser().exists()):
        raise InputError(f"There is no folder of documents named {str(folder)!r:.200}.")
    folder = Path(folder).expanduser().resolve()
    files, skipped = _files(folder)
    stamps = {source: _stamp(path) for source, path in files.items()}
    home = cache_dir() / "documents" / _digest(str(folder))
    stored = home / _digest([stamps, version("tantivy")])
    with exclusive(stored.with_name("all")):
        if not stored.exists():
            home.chmod(0o700)  # it holds a copy of what may be private
            earlier = sorted(home.glob("*/texts"))
            with atomic(stored) as draft:
                draft.mkdir()
                _store(draft, files, stamps, earlier[:1])
            for each in earlier:
                shutil.rmtree(each.parent, ignore_errors=True)  # Windows keeps one that is open
        documents = Documents(folder, stored, skipped)
    if not documents:
        raise InputError(f"{folder} has no document to read. {documents.remark}".strip())
    if documents.skipped:
        warnings.warn(documents.remark, stacklevel=2)
    return documents


def _files(folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """Those to read, and why each other one is skipped. Hidden files and Word's locks aren't documents."""
    root, files, skipped = folder if folder.is_dir() else folder.parent, {}, {}

    def source(path: Path) -> str:
        return os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")

    def closed(error: OSError) -> None:
        skipped[source(Path(error.filename))] = f"it can't be read ({error.strerror})"

    for parent, below, names in (
        folder.walk(on_error=closed) if folder.is_dir() else [(root, [], [folder.name])]
    ):
        below[:] = [name for name in below if not name.startswith((".", "__MACOSX"))]
        for path in (parent / name for name in names if not name.startswith((".", "~$"))):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                files[source(path)] = path
            else:
                skipped[source(path)] = "it is no text, Markdown, HTML, PDF or Word file"
        if len(files) + len(skipped) > MOST_FILES:
            raise InputError(
                f"{folder} holds more than the limit of {MOST_FILES:,} files. Choose a part of it."
            )
    return dict(sorted(files.items())), dict(sorted(skipped.items()))


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{RECIPE} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def _store(folder: Path, files: dict[str, Path], stamps: dict[str, str], earlier: list[Path]) -> None:
    """Only changed files are read again. The index is made anew, so that no score depends on its history."""

    def read(source: str) -> tuple[str, str, str, str]:
        try:
            return source, stamps[source], "", text_of(files[source])
        except InputError as error:
            return source, stamps[source], str(error), ""

    with closing(sqlite3.connect(folder / "texts")) as texts, ThreadPoolExecutor(os.cpu_count()) as threads:
        texts.execute("create table texts (source primary key, stamp, problem, text)")
        insert = "insert into texts values (?, ?, ?, ?)"
        for path in earlier:
            with closing(sqlite3.connect(path)) as old:
                rows = old.execute("select * from texts")
                texts.executemany(insert, (row for row in rows if stamps.get(row[0]) == row[1]))
        kept = {source for (source,) in texts.execute("select source from texts")}
        changed = [source for source in files if source not in kept]
        rows_read = (row for some_files in batched(changed, 32) for row in threads.map(read, some_files))
        texts.executemany(insert, progress_of("reading documents", rows_read, total=len(changed)))
        texts.commit()
        whole = texts.execute("select source, text from texts where problem = '' order by source")
        write_index(folder / "index", progress_of("indexing", whole, total=len(files)))
