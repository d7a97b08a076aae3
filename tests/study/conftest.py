import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Finished(subprocess.CompletedProcess):
    @property
    def rows(self):
        with (self.out / "results.csv").open(encoding="utf-8") as file:
            return {row["name"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="session")
def run_all(tmp_path_factory):
    """Runs the command from another folder. Keywords become -p parameters."""

    def run_all(*arguments, root=ROOT, **parameters):
        folder = tmp_path_factory.mktemp("elsewhere")
        given = [word for name, value in parameters.items() for word in ("-p", name, str(value))]
        command = [sys.executable, root / "run_all.py", *arguments, *given]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        finished = Finished(command, done.returncode, done.stdout, done.stderr)
        finished.out = folder / "out"
        return finished

    return run_all


@pytest.fixture(scope="session")
def squad_folder(tmp_path_factory, demo):
    """Part of the demo corpus, as a --data folder."""
    folder = tmp_path_factory.mktemp("data")
    for name, data in zip(("train", "dev"), demo, strict=True):
        rows = [
            example._asdict()
            | {
                "answers": {
                    "text": [a.text for a in example.answers],
                    "answer_start": [a.start for a in example.answers],
                }
            }
            for example in data.examples[:96]
        ]
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder
