"""Choose the no-answer threshold: for F1, for costs, or with a guarantee."""

import warnings
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from qa_lib.analysis.checks import require_shares
from qa_lib.analysis.guarantee import Evidence, for_each, guarantee_trials
from qa_lib.analysis.metrics import ERRORS, first_best, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError

__all__ = ["guarantee_trials", "sweep", "tune_threshold"]


def sweep(data: Dataset, predictions: Predictions) -> pd.DataFrame:
    """A row for each distinct outcome, from abstaining on everything to answering everything."""
    predictions.require_scores()
    return pd.DataFrame(score(data, predictions).sweep())


def tune_threshold(
    data: Dataset,
    predictions: Predictions,
    *,
    costs: Sequence[float] | None = None,
    unanswerable: float | None = None,
    max_error: float | None = None,
    confidence: float = 0.95,
    min_overlap: float | None = None,
    chosen_from: int = 1,
) -> float:
    """The lowest threshold with the best F1, or with the least `costs` of error types 1 to 3.

    `unanswerable` reweights `data` to that share of unanswerable questions. With `max_error`, at most that
    share of the answers on articles like these is wrong, with `confidence`. An answer is wrong if it is no
    exact match or, with `min_overlap`, if its F1 is below that. `chosen_from` counts the systems among which
    these same questions choose. -inf abstains on everything.
    """
    predictions.require_scores()
    require_shares(confidence=confidence)
    if max_error is None:
        if min_overlap is not None or chosen_from != 1:
            raise InputError("min_overlap and chosen_from belong to a guarantee: give max_error too.")
        scored = score(data, predictions)
        curve = scored.sweep(None if unanswerable is None else _weights(scored.answerable, unanswerable))
        merit = curve["f1"] if costs is None else -_checked(costs) @ [curve[name] for name in ERRORS]
        return float(curve["threshold"][first_best(merit)])
    require_shares(max_error=max_error)
    if costs is not None or unanswerable is not None:
        raise InputError("max_error can't be combined with costs or unanswerable.")
    evidence, each = Evidence.of(data, predictions, min_overlap), for_each(confidence, chosen_from)
    threshold = evidence.guaranteed(max_error, each)
    if threshold == -np.inf:
        warnings.warn(
            f"These {len(data):,} questions can't support max_error={max_error:g} with confidence="
            f"{confidence:g}, so the threshold abstains on everything. {evidence.shortfall(max_error, each)}",
            stacklevel=2,
        )
    return threshold


def _checked(costs: Sequence[float]) -> np.ndarray:
    values = list(costs) if isinstance(costs, Sequence | np.ndarray) else []
    if (
        len(values) != 3
        or not all(isinstance(x, Real) and 0 <= x < np.inf for x in values)
        or not any(values)
    ):
        raise InputError(f"costs must be three numbers, none negative and not all zero, not {costs!r}.")
    return np.array(values) / max(values)


def _weights(answerable: np.ndarray, share: float) -> np.ndarray:
    if not isinstance(share, Real) or not 0 <= share <= 1:
        raise InputError(f"unanswerable must be a share from 0 to 1, not {share!r}.")
    if answerable.all() or not answerable.any():
        raise InputError("unanswerable needs data with both answerable and unanswerable questions.")
    return np.where(answerable, (1 - share) / answerable.mean(), share / (1 - answerable.mean()))
