"""A threshold at which, with stated confidence, at most a stated share of the answers is wrong."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import betaincc, ndtri, stdtr

from qa_lib.analysis.checks import require_shares
from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError

STEPS = 200  # thresholds that are tested, at most
# A few articles seldom include the hardest, so the errors of one article count as this much more alike than
# the sample shows. It is an intraclass correlation, and was set on SQuAD's dev set.
UNSEEN_LIKENESS = 0.015
START = 0.13  # the share of questions that are answered where the main walk starts
SIDE_WALKS = 0.03  # the share of the error budget for each of an earlier and a later walk
GROWTH = (1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)


@dataclass(frozen=True)
class Evidence:
    """Each question's margin (infinite without a span), whether that span is wrong, and its article."""

    margin: np.ndarray
    wrong: np.ndarray
    article: np.ndarray

    @classmethod
    def of(cls, data: Dataset, predictions: Predictions, min_overlap: float | None = None) -> Self:
        """A span is wrong if it is no exact match or, with `min_overlap`, if its F1 is below that."""
        if min_overlap is not None and not (isinstance(min_overlap, Real) and 0 < min_overlap <= 1):
            raise InputError(f"min_overlap must be above 0 and at most 1, not {min_overlap!r}.")
        scored = score(data, predictions)
        wrong = scored.span_exact == 0 if min_overlap is None else scored.span_f1 < min_overlap - 1e-9
        articles = pd.factorize(pd.Series(data.articles))[0]
        return cls(np.where(scored.has_span, scored.margin, np.inf), wrong, articles)

    def at(self, rows: np.ndarray) -> Self:
        return type(self)(self.margin[rows], self.wrong[rows], self.article[rows])

    def answered(self, threshold: float) -> np.ndarray:
        return np.isfinite(self.margin) & (self.margin <= threshold)

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each distinct margin, the number of answers there, and the share of those that is wrong."""
        margins = np.sort(self.margin[np.isfinite(self.margin)])
        thresholds = np.unique(margins)
        answered = margins.searchsorted(thresholds, "right")
        return (
            thresholds,
            answered,
            np.sort(self.margin[self.wrong]).searchsorted(thresholds, "right") / answered,
        )

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
        """Thresholds; the answers, their risk and what they are worth as independent ones; the articles."""
        margin, wrong, article = (
            x[np.isfinite(self.margin)] for x in (self.margin, self.wrong, self.article)
        )
        # One passage can only speak for other questions on itself.
        article = np.unique(article, return_inverse=True)[1] if np.ptp(article) else np.arange(len(article))
        count = int(article.max()) + 1
        thresholds = np.unique(np.quantile(margin, np.arange(1, STEPS + 1) / STEPS, method="lower"))
        cells = thresholds.searchsorted(margin) * count + article
        sizes, errors = (  # [threshold, article]
            np.bincount(cells, weights, len(thresholds) * count).reshape(-1, count).cumsum(0)
            for weights in (None, wrong)
        )
        answered = sizes.sum(1)
        risk = errors.sum(1) / answered
        variance = np.square(errors - risk[:, None] * sizes).sum(1) * count / max(1, count - 1)
        design_effect = variance / np.maximum(answered * risk * (1 - risk), 1e-9)
        design_effect += UNSEEN_LIKENESS * (np.square(sizes).sum(1) / answered - 1)
        return thresholds, answered, risk, answered / np.maximum(1, design_effect), count

    def guaranteed(
        self, max_error: float, confidence: float, ceiling: float = math.inf, times: float = 1
    ) -> float:
        """Walk up the thresholds, testing "the risk is above max_error", and stop at the first failure.

        That is Learn-then-Test (Angelopoulos et al., 2021). `times` pretends to that many times the articles.
        """
        if np.isfinite(self.margin).sum() < 2:
            return -math.inf
        thresholds, answered, risk, worth, count = self._steps
        wrong, right = times * worth * risk, np.maximum(times * worth * (1 - risk), 1e-9)
        tails = betaincc(wrong + 1, right, max_error)  # the binomial's, for counts that needn't be whole
        p_values = stdtr(times * count - 1, ndtri(tails.clip(1e-300, 1)))

        # Where a walk starts depends on the number of answers alone, and never on which are wrong.
        fewest = math.log(1 - confidence) / math.log(1 - max_error)  # that can pass, if all are right
        start = max(START * times * answered[-1], 3 * fewest)
        starts = (times * answered).searchsorted([max(start / 4, 2 * fewest), start, 3 * start])
        last = max(0, int(thresholds.searchsorted(ceiling, "right")) - 1)
        shares = [SIDE_WALKS, 1 - 2 * SIDE_WALKS, SIDE_WALKS]
        budgets = (1 - confidence) * np.bincount(np.minimum(starts, last), shares, last + 1)
        best, level = -math.inf, 0.0
        for threshold, p_value, budget in zip(
            thresholds.tolist(), p_values.tolist(), budgets.tolist(), strict=False
        ):
            # Wiens's fallback: a walk that lasts hands its level on to the next.
            best, level = (threshold, level + budget) if p_value < level + budget else (best, 0.0)
        return best if best <= ceiling else -math.inf

    def shortfall(self, max_error: float, confidence: float, ceiling: float = math.inf) -> str:
        """What can be promised in place of `max_error`, and how much more data would do for it."""
        limits = (n / 100 for n in range(math.floor(100 * max_error) + 1, 100))
        lowest = next((x for x in limits if self.guaranteed(x, confidence, ceiling) > -math.inf), None)
        times = next(
            (x for x in GROWTH if self.guaranteed(max_error, confidence, ceiling, x) > -math.inf), None
        )
        promise = (
            f"The lowest error that can be promised is {lowest:.0%}."
            if lowest
            else "No limit can be promised."
        )
        if times is None:
            return (
                f"{promise} More questions are unlikely to help: even the surest answers are too often wrong."
            )
        questions, articles = (
            float(f"{(times - 1) * n:.2g}") for n in (len(self.margin), len(set(self.article)))
        )
        more = f"{questions:,.0f} more questions, on {math.ceil(articles):,} more articles"
        return f"{promise} About {more}, would do."


def for_each(confidence: float, systems: int) -> float:
    """The confidence that each of several systems needs, so that it holds for whichever is chosen."""
    if not isinstance(systems, Integral) or systems < 1:
        raise InputError(f"chosen_from must be a positive whole number, not {systems!r}.")
    return 1 - (1 - confidence) / systems


def guarantee_trials(
    data: Dataset,
    predictions: Predictions,
    max_error: float = 0.2,
    confidence: float = 0.95,
    size: int = 2000,
    trials: int = 200,
    by_article: bool = False,
    seed: int = 0,
    articles: int | None = None,
) -> pd.DataFrame:
    """How the guarantee fares, beside the threshold that just meets `max_error` on the sample.

    A trial draws `size` questions, or else that many whole `articles`, with replacement, and is checked on
    all of `data`. With `by_article` it takes up to `size` questions of half of the articles, and is checked
    on the other half.
    """
    predictions.require_scores()
    require_shares(max_error=max_error, confidence=confidence)
    counts = (size, trials, 1 if articles is None else articles)
    if not all(isinstance(count, Integral) and count > 0 for count in counts):
        raise InputError(f"size, trials and articles must be positive whole numbers, not {counts!r}.")
    whole, random, rows = Evidence.of(data, predictions), np.random.default_rng(seed), []
    members = list(pd.Series(whole.article).groupby(whole.article).indices.values())
    if by_article and len(members) < 2:
        raise InputError(f"by_article needs two passages or more, and {data.name} has one.")
    for _ in range(trials):
        checked = whole
        if by_article:
            unseen = random.permutation(len(members))[whole.article] >= len(members) // 2
            sample, checked = whole.at(random.permutation(np.flatnonzero(~unseen))[:size]), whole.at(unseen)
        elif articles:
            drawn = [members[n] for n in random.integers(len(members), size=articles)]
            sample = whole.at(np.concatenate(drawn))
            sample = Evidence(
                sample.margin, sample.wrong, np.repeat(np.arange(articles), list(map(len, drawn)))
            )
        else:
            sample = whole.at(random.integers(len(data), size=size))
        thresholds, _, risks = sample.curve()
        for method, threshold in [
            ("guarantee", sample.guaranteed(max_error, confidence)),
            ("just met", thresholds[risks <= max_error].max(initial=-np.inf)),
        ]:
            answered = checked.answered(threshold)
            risk = checked.wrong[answered].sum() / max(answered.sum(), 1)
            rows.append((method, threshold, risk, answered.mean(), risk > max_error))
    return pd.DataFrame(rows, columns=["method", "threshold", "risk", "coverage", "broken"])
