"""Keep this machine's folders out of what is sent to others."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from qa_lib.explorer.pages import literal

BETWEEN_NAMES = re.compile(r"\s*[,+]\s*")


class ShortPaths:
    """Cuts each absolute path among `names` to the fewest last parts that tell it from the others."""

    def __init__(self, names: Iterable[str]) -> None:
        pieces = {piece for name in names for piece in (name, *BETWEEN_NAMES.split(name))}
        paths = {
            path
            for path in map(Path, map(os.path.expanduser, pieces))
            if path.is_absolute() and _is_there(path)
        }
        self.tails = {form(str(path)): form(_tail(path, paths)) for path in paths for form in (str, literal)}

    def __call__(self, text: str) -> str:
        """In plain text or in HTML."""
        longest_first = sorted(self.tails, key=len, reverse=True)
        pattern = rf"(?<![\w./-])(?:{'|'.join(map(re.escape, longest_first))})"
        return re.sub(pattern, lambda found: self.tails[found[0]], text) if self.tails else text

    def in_labels(self, plotted: Any) -> Any:
        """The same table or dict, with its rows' names cut."""
        if self.tails and isinstance(plotted, pd.DataFrame):
            return plotted.rename(index=self._label)
        if self.tails and isinstance(plotted, Mapping):
            return {self._label(name): each for name, each in plotted.items()}
        return plotted

    def _label(self, label: Any) -> Any:
        return self(label) if isinstance(label, str) else label


def _is_there(path: Path) -> bool:
    """A name such as "/data/a.json + /data/b.json" is no path, though each of its pieces is."""
    return bool(path.name) and (not BETWEEN_NAMES.search(str(path)) or os.path.lexists(path))


def _tail(path: Path, paths: set[Path]) -> str:
    tails = (path.parts[-count:] for count in range(1, len(path.parts) + 1))
    return str(Path(*next(tail for tail in tails if sum(x.parts[-len(tail) :] == tail for x in paths) == 1)))
