"""Runs that were shared without their weights or their training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from qa_lib.config import Config
from qa_lib.errors import UnavailableError, spelled
from qa_lib.training.runs import Run


@dataclass(frozen=True)
class Published:
    """Stands in for that training data, so that `qa.train` finds those runs by their settings."""

    runs: Sequence[Run]
    vectors: str  # a name that stands for whichever copy of those vectors a run was trained on
    questions: int | None = None
    lesson: str = ""  # names what a run learnt from besides gold labels, which its settings don't tell

    def sample(self, size: int | None) -> "Published":
        return replace(self, questions=size)

    def taught(self, lesson: str) -> "Published":
        return replace(self, lesson=lesson)

    def differences(self, run: Run, config: Config) -> dict[str, Any]:
        """The settings that `run` has in place of those of `config`, with its number of questions."""
        ours, theirs = config.portable(), run.config.portable()
        found = {name: theirs.get(name) for name in ours | theirs if ours.get(name) != theirs.get(name)}
        if ours["vectors"] == self.vectors and theirs["vectors"] != "train":
            found.pop("vectors", None)
        if (
            self.questions not in (run.provenance["train_questions"], run.provenance.get("asked_for"))
            and config.training.epochs
        ):
            found["train_questions"] = run.provenance["train_questions"]
        if (lesson := run.provenance.get("lesson", "")) != self.lesson:
            found["lesson"] = lesson or None
        return found

    def find(self, config: Config) -> Run:
        ranked = sorted(self.runs, key=lambda run: len(self.differences(run, config)))
        if ranked and not (other := self.differences(ranked[0], config)):
            return ranked[0]
        nearest = (
            f" The nearest has {', '.join(f'{k}={x}' for k, x in other.items())}."
            if ranked and len(other) < 4
            else ""
        )
        raise UnavailableError(
            f"No run with these settings is published.{nearest} "
            f"To train one, set {spelled('profile', 'cpu')}."
        )
