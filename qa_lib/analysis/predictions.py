"""A system's answers, kept before any threshold is applied."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError, some

NO_SPAN_MARGIN = 1e4  # the margin of a question without any span; finite, so that JSON can hold it


class Span(NamedTuple):
    """A candidate answer. Files of other systems may give the text alone."""

    text: str
    start: int | None = None
    end: int | None = None
    score: float | None = None


def abstains(margin: Any, threshold: float) -> Any:
    """The one place where a threshold is applied, to a margin or an array of them."""
    return margin > threshold


def checked_threshold(threshold: float) -> float:
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise InputError(f"A threshold must be a number, not {threshold!r}.")
    return float(threshold)


@dataclass(frozen=True, repr=False)
class Predictions:
    spans: Mapping[str, tuple[Span, ...]]  # best first; empty when the system offers none
    margins: Mapping[str, float] | None = None  # the null score less the best span's; None without scores
    threshold: float = 0.0
    members: Mapping[str, "Predictions"] = field(default_factory=dict)  # an ensemble's voters

    def __len__(self) -> int:
        return len(self.spans)

    def __repr__(self) -> str:
        scores = "no scores" if self.margins is None else f"threshold {self.threshold:g}"
        return f"<Predictions: {len(self):,} questions, {scores}>"

    def at(self, threshold: float) -> "Predictions":
        """The same predictions at another threshold."""
        self.require_scores()
        return replace(self, threshold=checked_threshold(threshold))

    def answers(self) -> dict[str, str]:
        """Each question's answer after the threshold; "" is an abstention."""
        margins = self.margins
        return {
            key: spans[0].text if spans and not (margins and abstains(margins[key], self.threshold)) else ""
            for key, spans in self.spans.items()
        }

    def save(self, folder: str | Path) -> None:
        """Write the official script's files, the course's CSV, and all that `load_predictions` needs."""
        from qa_lib.analysis.prediction_files import save_predictions  # that module imports this one

        save_predictions(self, Path(folder).expanduser())

    def require_scores(self) -> None:
        if self.margins is None:
            raise InputError(
                "These predictions have no scores, so no threshold. Load them with null_odds=FILE."
            )

    def require_cover(self, data: Dataset) -> None:
        if missing := [key for key in data.ids if key not in self.spans]:
            raise InputError(
                f"The predictions lack {len(missing):,} of the {len(data):,} questions in {data.name}: "
                f"{some(missing)}."
            )
