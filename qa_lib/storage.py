"""Atomic files, and folders with a versioned manifest that reveals damage."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from qa_lib.errors import InputError

FORMAT = 1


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
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft's path. The file or folder written there becomes `path`, whole or not at all."""
    path = path.expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        for written in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        if draft.is_dir() and path.is_dir():  # a rename can't replace a full folder
            previous = path.rename(path.with_name(f"{path.name}.previous-{uuid4().hex[:8]}"))
            draft.rename(path)
            remove(previous)
        else:
            draft.replace(path)
    finally:
        remove(draft)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other process is making `path`, and clear away the drafts of any that died trying."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        print(f"Waiting for the other process that is making {path}", file=sys.stderr, flush=True)
        held = lock.acquire()
    with held:
        for draft in path.parent.glob(f".draft-*-{path.name}"):
            remove(draft)
        yield


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """A file or folder in the cache, which `write` makes the first time."""
    path = cache_dir() / "pretrained" / name
    with exclusive(path):
        if not path.exists():
            with atomic(path) as draft:
                write(draft)
    return path


@contextmanager
def stored_folder(folder: Path, kind: str, facts: dict[str, Any]) -> Iterator[Path]:
    """Write a folder atomically, with `<kind>.json` holding `facts` and each file's checksum."""
    _refuse_to_overwrite_others(folder, kind)
    with atomic(folder) as draft:
        draft.mkdir()
        yield draft
        files = {path.name: sha256(path) for path in sorted(draft.iterdir()) if path.is_file()}
        manifest = {"format": FORMAT, **facts, "files": files}
        (draft / f"{kind}.json").write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def open_folder(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a stored folder, once every file has matched its checksum."""
    manifest = _manifest(folder, kind)
    for name, checksum in manifest["files"].items():
        if not (folder / name).is_file() or sha256(folder / name) != checksum:
            raise _damaged(folder, kind, f"{name} is missing or has changed")
    return manifest


def _manifest(folder: Path, kind: str) -> dict[str, Any]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such {kind} folder.")
    try:
        manifest = json.loads((folder / f"{kind}.json").read_bytes())
        newer = manifest["format"] > FORMAT
        manifest["files"] = dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, kind, f"{kind}.json can't be read") from error
    if newer:
        raise InputError(f"{folder} has format {manifest['format']}, from a newer release. Upgrade qa-study.")
    return manifest


def _damaged(folder: Path, kind: str, cause: str) -> InputError:
    return InputError(f"The {kind} in {folder} is damaged: {cause}. Restore the folder, or delete it.")


def _refuse_to_overwrite_others(folder: Path, kind: str) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. A {kind} is saved as a folder.")
    others = {path.name for path in folder.glob("*")}
    if f"{kind}.json" in others:
        others -= {f"{kind}.json", *_manifest(folder, kind)["files"]}
    if others:
        raise InputError(
            f"{folder} holds other files, such as {min(others)}. Save the {kind} in a new folder."
        )
