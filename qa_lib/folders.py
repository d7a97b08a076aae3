"""Stored folders: runs, readers and checkpoints, each with a versioned manifest that reveals damage."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from qa_lib.config import SETTINGS, configure
from qa_lib.errors import InputError
from qa_lib.storage import FORMAT, atomic, draft_of, exclusive, remove, sha256, writing

INCOMING = ".incoming"  # a whole folder, inside the one whose files it is about to replace
SETTINGS_IN_FORMAT_1 = 34


@contextmanager
def stored_folder(folder: Path, kind: str, facts: dict[str, Any]) -> Iterator[Path]:
    """Write a folder, with `<kind>.json` holding `facts` and each file's checksum. A kill leaves one whole.

    A folder that exists is never renamed, since it may be the current one. The new one is first written whole
    inside it, where `current` finds it until all its files are in place.
    """
    folder = folder.absolute()
    require_replaceable(folder, kind)
    if not folder.exists():
        with _new_folder(folder, kind, facts) as draft:
            yield draft
        return
    with exclusive(folder / INCOMING):
        _move_in(folder, kind)  # what a killed save left
        with _new_folder(folder / INCOMING, kind, facts) as draft:
            yield draft
        _move_in(folder, kind)


@contextmanager
def _new_folder(folder: Path, kind: str, facts: dict[str, Any]) -> Iterator[Path]:
    with atomic(folder) as draft:
        draft.mkdir()
        yield draft
        files = [path for path in sorted(draft.iterdir()) if path.is_file()]
        manifest = {"format": FORMAT, **facts, "files": {path.name: sha256(path) for path in files}}
        text = json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1)
        (draft / f"{kind}.json").write_text(text + "\n", encoding="utf-8")
        for path in files:  # safetensors makes its files private
            shutil.copymode(draft / f"{kind}.json", path)


def _move_in(folder: Path, kind: str) -> None:
    if not (incoming := folder / INCOMING).is_dir():
        return
    names = [*_manifest(incoming, kind)["files"], f"{kind}.json"]
    with writing(folder):
        for stale in [*(folder / name for name in _owned(folder, kind)), *folder.glob(".draft-*")]:
            remove(stale)
        for name in names:
            with atomic(folder / name) as draft:
                try:
                    draft.hardlink_to(incoming / name)
                except OSError:  # not every file system has links
                    shutil.copyfile(incoming / name, draft)
        remove(incoming.rename(draft_of(incoming)))


def current(folder: Path) -> Path:
    """Where a stored folder's files are: in itself, unless a save into it was cut off."""
    return folder / INCOMING if (folder / INCOMING).is_dir() else folder


def open_folder(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a stored folder, once it and every file have matched their checksums."""
    manifest = _manifest(folder, kind)
    if not _is_whole(manifest):
        raise _damaged(folder, kind, f"{kind}.json has changed")
    for name, checksum in manifest["files"].items():
        if not (folder / name).is_file() or sha256(folder / name) != checksum:
            raise _damaged(folder, kind, f"{name} is missing or has changed")
    if "config" in manifest:  # a setting's plain default is how things were before it existed
        manifest["config"] |= {
            name: x.default for name, x in SETTINGS.items() if name not in {*manifest["config"], "device"}
        }
    return manifest


def _is_whole(manifest: dict[str, Any]) -> bool:
    """Format 1 has no checksum of its manifest, so its facts are checked for being there and making sense."""
    if (stated := manifest.pop("checksum", None)) or manifest["format"] != 1:
        return stated == _checksum(manifest)
    with suppress(KeyError, TypeError, ValueError):
        configure(**manifest["config"])
        makes_sense = "provenance" in manifest or not math.isnan(float(manifest["threshold"]))
        return makes_sense and len(manifest["config"]) == SETTINGS_IN_FORMAT_1 and bool(manifest["files"])
    return False


def require_replaceable(folder: Path, kind: str) -> None:
    """Saving may replace one of its own kind, and no other file. Hidden files stay as they are."""
    if blocking := next(filter(Path.is_file, [folder, *folder.parents]), None):
        raise InputError(f"{blocking} is a file. A {kind} is saved as a folder.")
    others = {path.name for path in folder.glob("[!.]*")}
    if others := others.difference(_owned(folder, kind), _owned(folder / INCOMING, kind)):
        raise InputError(
            f"{folder} holds other files, such as {min(others)}. Save the {kind} in a new folder."
        )


def _owned(folder: Path, kind: str) -> list[str]:
    """The manifest comes last, so that it lists what remains of them until all are gone."""
    return [*_manifest(folder, kind)["files"], f"{kind}.json"] if (folder / f"{kind}.json").exists() else []


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _manifest(folder: Path, kind: str) -> dict[str, Any]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such {kind} folder.")
    try:
        manifest = json.loads((folder / f"{kind}.json").read_bytes())
        newer = manifest["format"] > FORMAT
        manifest["files"] = dict(manifest["files"])
        if any(Path(name).name != name or name.startswith(".") or not name for name in manifest["files"]):
            raise ValueError("a file outside the folder")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, kind, f"{kind}.json can't be read") from error
    if newer:
        raise InputError(f"{folder} has format {manifest['format']}, from a newer release. Upgrade qa-study.")
    return manifest


def _damaged(folder: Path, kind: str, cause: str) -> InputError:
    return InputError(f"The {kind} in {folder} is damaged: {cause}. Restore the folder, or delete it.")
