"""Errors that the user can fix, and the wording they share."""

import os
import sys
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from typing import Any

UNDER_COMMAND = "QA_NOTEBOOK"  # holds the name of the notebook that the command is running


class InputError(ValueError):
    """A mistake of the user's. The message names the file, the question or the setting."""

    def _render_traceback_(self) -> list[str]:
        """In a notebook, the message stands alone: the library's own lines would only bury it."""
        return [f"{type(self).__name__}: {self}"]


class UnavailableError(InputError):
    """Weights or data can't be had. The message says how to supply them."""


class StorageError(InputError, OSError):
    """A file can't be written: the disk is full, or the folder is read-only."""


def in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def spelled(parameter: str, value: str) -> str:
    """A parameter as it is typed here: in a notebook's cell, or after the command."""
    if in_notebook() and UNDER_COMMAND not in os.environ:
        return f'{parameter} = "{value}"'
    return f"--{parameter} {value}" if parameter in ("profile", "data") else f"-p {parameter} {value}"


def optional_library(name: str, purpose: str) -> Any:
    """Import a library such as gensim, which pip can't install on every Python."""
    try:
        return import_module(name)
    except ImportError as error:
        raise UnavailableError(
            f"{purpose} needs {name.partition('.')[0]}, which this Python {sys.version_info.major}."
            f"{sys.version_info.minor} lacks. To get it, run `make study` in a clone of qa-study, or "
            "`conda env create -f environment.yml` there."
        ) from error


def some(names: Collection[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    return ", ".join(map(repr, islice(names, limit))) + (", …" if len(names) > limit else "")


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest known one."""
    known = list(known)
    near = get_close_matches(str(name).lower(), known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(known)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")
