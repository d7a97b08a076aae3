"""The output folder, where a file is replaced only if it still is what the study wrote."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from qa_lib.errors import InputError
from qa_lib.storage import atomic, exclusive, sha256

LEDGER = ".qa-study.json"  # for each file, the checksums that are ours
STAGING = "QA_STAGING"  # names the folder where a notebook's files wait until it has run to its end


def files_of(notebook: str) -> list[str]:
    """What a notebook writes, besides its figures and tables."""
    patterns = (
        "{}.ipynb",
        "{}.html",
        "explorers/{}.html",
        "records/{}.json",
        "failed/{}.ipynb",
        "verdicts/{}.json",
    )
    own = {"results": ["results.md"], "robustness": ["robustness.csv"]}
    return [pattern.format(notebook) for pattern in patterns] + own.get(notebook, [])


class Outputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def require_ours(self, names: Iterable[str]) -> None:
        ledger = self._ledger()
        for name in names:
            if (self.folder / name).exists() and not self._is_ours(name, ledger):
                raise InputError(
                    f"The results would replace {self.folder / name}, which the study didn't write or which "
                    "has changed since. Move it, or choose another output folder."
                )

    def write(self, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
        """Write all of `files` or none, and delete those of the `outdated` ones that are ours."""
        with exclusive(self.folder / LEDGER):
            self.require_ours(files)
            ledger = self._ledger()
            for name, content in files.items():  # noted first, so that a kill leaves either version ours
                ledger[name] = [hashlib.sha256(content).hexdigest(), *ledger.get(name, [])[:2]]
            with atomic(self.folder / LEDGER) as draft:
                draft.write_text(json.dumps(ledger))
            for name, content in files.items():
                with atomic(self.folder / name) as draft:
                    draft.write_bytes(content)
            for name in set(outdated) - files.keys():
                if self._is_ours(name, ledger):
                    (self.folder / name).unlink()

    def exhibits_of(self, notebook: str) -> list[str]:
        """Its figures and tables, whose names aren't fixed."""
        shown = (path for folder in ("figures", "tables") for path in self.folder.glob(f"{folder}/*"))
        paths = [path for path in shown if path.stem.rpartition("-")[0] == notebook]
        paths += (self.folder / "measured" / notebook).glob("*")
        return [path.relative_to(self.folder).as_posix() for path in paths]

    def _is_ours(self, name: str, ledger: dict[str, list[str]]) -> bool:
        return (self.folder / name).is_file() and sha256(self.folder / name) in ledger.get(name, ())

    def _ledger(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError):
            return json.loads((self.folder / LEDGER).read_bytes())
        # Release 0.1.0 kept none, but its records show which notebooks it ran here.
        ran = [
            path.stem for path in self.folder.glob("records/*.json") if b'"select_f1"' in path.read_bytes()
        ]
        names = [
            name
            for each in ran
            for name in (*files_of(each), *self.exhibits_of(each), "results.csv", "results.md")
        ]
        return {name: [sha256(self.folder / name)] for name in names if (self.folder / name).is_file()}
