"""Choose the no-answer threshold: for F1, for costs, or with a guarantee."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy.special import bdtr

from qa_lib.analysis.checks import require_shares
from qa_lib.analysis.metrics import ERRORS, Scored, first_best, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError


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
) -> float:
    """The lowest threshold with the best F1, or with the least `costs` of error types 1 to 3.

    `unanswerable` reweights `data` to that share of unanswerable questions. With `max_error`, at most that
    share of the answers to questions like these is wrong, with `confidence`. -inf abstains on everything.
    """
    predictions.require_scores()
    require_shares(confidence=confidence)
    scored = score(data, predictions)
    if max_error is None:
        curve = scored.sweep(None if unanswerable is None else _weights(scored.answerable, unanswerable))
        merit = curve["f1"] if costs is None else -_checked(costs) @ [curve[name] for name in ERRORS]
        return float(curve["threshold"][first_best(merit)])
    require_shares(max_error=max_error)
    if costs is not None or unanswerable is not None:
        raise InputError("max_error can't be combined with costs or unanswerable.")
    threshold = _learn_then_test(scored, np.arange(len(data)), max_error, confidence)
    if threshold == -np.inf:
        warnings.warn(
            f"These {len(data):,} questions can't support max_error={max_error:g} with confidence="
            f"{confidence:g}, so the threshold abstains on everything. Add questions, or allow more errors.",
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


def _learn_then_test(scored: Scored, rows: np.ndarray, max_error: float, confidence: float) -> float:
    """Walk up the thresholds, testing "the risk is above max_error" exactly, and stop at the first failure.

    The first few answers can't pass, so the walk starts further in. A pilot that takes no part in the tests
    says where: a start chosen on the tested questions would make their p-values inexact.
    """
    root = np.sqrt(len(rows))
    pilot, tested = np.split(np.random.default_rng(0).permutation(rows), [int(1.5 * root)])
    tested = tested[scored.has_span[tested]]
    early, start = np.quantile(scored.margin[pilot], min(0.3, 6 / root) * np.array([0.25, 1]), method="lower")
    thresholds = np.union1d(scored.margin[tested], [early, start])
    answered, wrong = (
        np.searchsorted(np.sort(scored.margin[part]), thresholds, side="right")
        for part in (tested, tested[scored.span_exact[tested] == 0])
    )
    # Wiens's fallback: an early walk serves systems that are rarely sure, and hands its level on if it lasts.
    budgets = (1 - confidence) * (0.02 * (thresholds == early) + 0.98 * (thresholds == start))
    best, level = -np.inf, 0.0
    for threshold, p_value, budget in zip(thresholds, bdtr(wrong, answered, max_error), budgets, strict=True):
        best, level = (threshold, level + budget) if p_value < level + budget else (best, 0.0)
    return float(best)


def guarantee_trials(
    data: Dataset,
    predictions: Predictions,
    max_error: float = 0.2,
    confidence: float = 0.95,
    size: int = 2000,
    trials: int = 200,
    by_article: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """How the guarantee fares, beside the threshold that just meets `max_error` on the sample.

    A trial draws `size` questions with replacement and is checked on all of `data`. With `by_article` it
    takes up to `size` questions of half of the articles, and is checked on the other half.
    """
    predictions.require_scores()
    require_shares(max_error=max_error, confidence=confidence)
    if not all(isinstance(count, Integral) and count > 0 for count in (size, trials)):
        raise InputError(f"size and trials must be positive whole numbers, not {size!r} and {trials!r}.")
    scored, random, rows = score(data, predictions), np.random.default_rng(seed), []
    article, articles = pd.factorize(pd.Series(data.articles))
    if by_article and len(articles) < 2:
        raise InputError(f"by_article needs two passages or more, and {data.name} has one.")
    for _ in range(trials):
        checked = np.ones(len(data), bool)
        sample = random.integers(len(data), size=size)
        if by_article:
            checked = random.permutation(len(articles))[article] >= len(articles) // 2
            sample = random.permutation(np.flatnonzero(~checked))[:size]
        curve = scored.sweep(np.bincount(sample, minlength=len(data)))
        for method, threshold in [
            ("guarantee", _learn_then_test(scored, sample, max_error, confidence)),
            ("just met", curve["threshold"][curve["risk"] <= max_error][-1]),
        ]:
            answered = scored.at(threshold)["answered"] & checked
            risk = (scored.span_exact[answered] == 0).sum() / max(answered.sum(), 1)
            rows.append((method, threshold, risk, answered.sum() / checked.sum(), risk > max_error))
    return pd.DataFrame(rows, columns=["method", "threshold", "risk", "coverage", "broken"])
