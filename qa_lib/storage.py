"""The cache, and files that are written whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from qa_lib.errors import InputError, StorageError
from qa_lib.progress import say

FORMAT = 2


def cache_dir() -> Path:
    return Path(os.environ.get("QA_CACHE_DIR") or user_cache_path("qa-study")).expanduser().absolute()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the place and the remedy, whichever library meets a full disk or a read-only folder."""
    try:
        yield
    except Exception as error:
        from_rust = "(os error " in str(error)  # safetensors and tokenizers raise no OSError
        if isinstance(error, InputError) or not (isinstance(error, OSError) or from_rust):
            raise
        other = "set QA_CACHE_DIR to another folder" if path.is_relative_to(cache_dir()) else "choose another"
        raise StorageError(
            f"{path} can't be written: {getattr(error, 'strerror', None) or error}. "
            f"Free some space, make the folder writable, or {other}."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft's path. The file or new folder written there becomes `path`, whole or not at all."""
    with writing(path := path.expanduser().absolute()):
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_of(path)
        try:
            yield draft
            for written in filter(Path.is_file, [draft, *draft.rglob("*")]):
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            remove(draft)


def replace_own(folder: Path, files: Mapping[str, bytes], earlier: Mapping[str, bytes]) -> None:
    """Write `files` in place of the `earlier` ones, and touch no file that holds anything else."""
    found = {name: (folder / name).read_bytes() for name in {*files, *earlier} if (folder / name).is_file()}
    for name in sorted(found.keys() & files.keys()):
        if found[name] not in (files[name], earlier.get(name)):
            raise InputError(f"{folder} holds a {name} that wasn't saved by qa_lib. Choose another folder.")
    with ExitStack() as drafts:  # no file is replaced until all are written
        for name, content in files.items():
            drafts.enter_context(atomic(folder / name)).write_bytes(content)
    for name in found.keys() - files.keys():
        if found[name] == earlier[name]:
            (folder / name).unlink()


def draft_of(path: Path) -> Path:
    return path.with_name(f".draft-{uuid4().hex[:8]}-{path.name}")


def lock_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other process is making `path`, and clear away the drafts of any that died trying."""
    lock = FileLock(lock_of(path))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(timeout=1)
        except Timeout:
            say(f"Waiting for the other process that is making {path}")
            held = lock.acquire()
    with held:
        for draft in path.parent.glob(f".draft-*-{path.name}"):
            remove(draft)
        yield


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """A file or folder in the cache, which `write` makes the first time."""
    path = cache_dir() / "pretrained" / name
    with nullcontext() if path.exists() else exclusive(path):
        if not path.exists():
            with atomic(path) as draft:
                write(draft)
    return path
