"""Choose a threshold from a user's questions, however few, and test it on articles that it hasn't seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qa_lib.analysis.guarantee import Evidence
from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import NO_SPAN_MARGIN, Predictions
from qa_lib.data.dataset import Dataset

CLEAR = 2.0  # standard errors by which a gain must exceed zero
FOLDS = 10


@dataclass(frozen=True)
class Candidate:
    """A system with scores, on the user's questions. Each rule takes a mask of those that it may see."""

    data: Dataset
    predictions: Predictions
    evidence: Evidence
    answerable: np.ndarray
    gain: np.ndarray  # in F1, from answering the question

    @classmethod
    def of(cls, data: Dataset, predictions: Predictions, min_overlap: float | None = None) -> Candidate:
        scored, evidence = score(data, predictions), Evidence.of(data, predictions, min_overlap)
        return cls(data, predictions, evidence, scored.answerable, scored.span_f1 - scored.abstain_score)

    @property
    def ceiling(self) -> float:
        """Questions that all have answers can't show what answering more would cost."""
        return self.predictions.threshold if self.answerable.all() else math.inf

    def for_f1(self, rows: np.ndarray) -> float:
        """The system's own threshold, unless another is clearly better, or its own hardly answers."""
        seen, own = self.evidence.at(rows), self.predictions.threshold
        thresholds, answered, _ = seen.curve()
        order, here = np.argsort(seen.margin), seen.answered(own).sum()
        gains, squares = (np.append(0, np.cumsum(self.gain[rows][order] ** power)) for power in (1, 2))
        surely = gains[answered] - gains[here] - CLEAR * np.sqrt(abs(squares[answered] - squares[here]))
        fewest = self._fewest(rows, answered)
        surely[answered < fewest] = -np.inf
        one_sided = len(set(self.answerable[rows])) == 1
        if here >= fewest and (one_sided or surely.max(initial=0) <= 1e-9):
            return own
        return _past(thresholds, surely.argmax())

    def for_error(self, rows: np.ndarray, max_error: float) -> float:
        """The most answers that meet `max_error` on these questions, or else those that come nearest."""
        thresholds, answered, risk = self.evidence.at(rows).curve()
        if not len(thresholds):
            return self.predictions.threshold
        fewest = max(self._fewest(rows, answered), min(10, self.answerable[rows].sum() // 2, answered[-1]))
        first = answered.searchsorted(fewest)
        stop = max(first + 1, thresholds.searchsorted(self.ceiling, "right"))
        excess = np.maximum(risk[first:stop], max_error)
        best = _past(thresholds, first + np.flatnonzero(excess == excess.min())[-1])
        return min(best, max(self.ceiling, _past(thresholds, first)))

    def _fewest(self, rows: np.ndarray, answered: np.ndarray) -> int:
        """A reader must answer this many to be of any use."""
        return min(math.ceil(self.answerable[rows].sum() / 10), answered.max(initial=0))

    def cross_validated(self, rule: Callable[[np.ndarray], float]) -> Predictions:
        """Predictions whose threshold 0 stands for the one that `rule` chose without each article."""
        folds, margins = self.evidence.article % FOLDS, self.evidence.margin.clip(None, NO_SPAN_MARGIN)
        for fold in np.unique(folds):
            margins[folds == fold] -= rule(folds != fold)
        shifted = margins.clip(-NO_SPAN_MARGIN, NO_SPAN_MARGIN).tolist()
        return replace(
            self.predictions, margins=dict(zip(self.data.ids, shifted, strict=True)), threshold=0.0
        )


def _past(thresholds: np.ndarray, index: int | np.integer) -> float:
    """Halfway to the next margin, so that rounding in another batch flips no answer."""
    return float(np.append(thresholds, thresholds[-1] + 1)[index : index + 2].mean())
