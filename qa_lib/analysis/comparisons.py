"""Scores with intervals, and whether one system is really better than another."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.metrics import roc_auc_score

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import Scored, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import rule_name
from qa_lib.data.dataset import Dataset
from qa_lib.errors import unknown

RESAMPLES = 2000
UNCLEAR = "no clear difference"


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def compare(data: Dataset, systems: Systems, baseline: str | None = None) -> pd.DataFrame:
    """Each system's scores, and its F1 less the baseline's (by default the best's), with 95% intervals."""
    systems = named(systems, "systems")
    if baseline is not None and baseline not in systems:
        raise unknown("baseline", baseline, systems)
    scored = {name: score(data, system) for name, system in systems.items()}
    outcomes = {name: scored[name].at(system.threshold) for name, system in systems.items()}
    exact, f1, avna = (
        100 * pd.DataFrame({name: outcome[figure] for name, outcome in outcomes.items()})
        for figure in ("exact", "f1", "avna")
    )
    baseline = f1.mean().idxmax() if baseline is None else baseline
    table = pd.DataFrame(
        {
            "exact": exact.mean(),
            **_interval("f1", f1, data.articles, lowest=0),
            "avna": avna.mean(),
            "span_f1": {name: _span_f1(scored[name], system) for name, system in systems.items()},
            "auroc": {name: _auroc(scored[name], system) for name, system in systems.items()},
            **_interval("difference", f1.sub(f1[baseline], axis=0), data.articles, lowest=-100),
        },
        index=pd.Index(systems, name="name"),
    )
    table.loc[
        [system == systems[baseline] for system in systems.values()], ["difference_low", "difference_high"]
    ] = 0
    gains = map(Interval, table.difference, table.difference_low, table.difference_high)
    line = 100 * scored[baseline].abstain_score.mean()
    silent = is_silent(table.f1, line)
    verdicts = list(map(direction, gains, silent & silent[baseline]))
    return table.assign(
        verdict=np.where(table.index == baseline, "baseline", verdicts), rule=rule_name(data.language)
    )


def is_silent(f1: Any, abstain_f1: float) -> Any:
    """Whether a system scores as never answering does."""
    return abs(f1 - abstain_f1) < 1


def direction(gain: Interval, both_silent: bool = False, luck: float = 0.0) -> str:
    """The one rule for every verdict. `luck` is a gain that a change of seed alone can bring."""
    if both_silent or abs(gain.mean) <= luck:
        return UNCLEAR
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else UNCLEAR


def interval(gains: np.ndarray, articles: Sequence[Hashable], lowest: float = -100) -> Interval:
    """The mean of one figure for each question, from `lowest` to 100, with its 95% interval."""
    return Interval(*(each.item() for each in _interval("", pd.DataFrame(gains), articles, lowest).values()))


def _interval(
    name: str, values: pd.DataFrame, units: Sequence[Hashable], lowest: float
) -> dict[str, pd.Series]:
    """The wider, on each side, of two intervals: for the choice of articles, and for few questions."""
    mean, articles = values.mean(), values.groupby(pd.Series(units))
    totals, sizes, count = articles.sum().to_numpy(), articles.size().to_numpy(), articles.ngroups
    if count == 1:
        return {name: mean, f"{name}_low": mean * np.nan, f"{name}_high": mean * np.nan}
    # Student's interval on the bootstrap's standard error: with few articles, percentiles are too narrow.
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    error = np.std([drawn @ totals / (drawn @ sizes) for drawn in draws], axis=0)
    reach = error * stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1))
    # A few questions may all agree by luck, so two more of each extreme join them (Agresti and Coull, 1998).
    padded = np.vstack([values, np.repeat([[lowest], [lowest], [100], [100]], values.shape[1], axis=1)])
    middle, spread = padded.mean(0), padded.std(0) / np.sqrt(len(padded)) * stdtrit(len(values) - 1, 0.975)
    return {
        name: mean,
        f"{name}_low": (mean - reach).clip(None, middle - spread).clip(lowest),
        f"{name}_high": (mean + reach).clip(middle + spread).clip(None, 100),
    }


def _span_f1(scored: Scored, system: Predictions) -> float:
    # Without scores, an abstention hides the span that the system would have given.
    unscored = all(source.margins is None for source in system.members.values() or [system])
    if not scored.answerable.any() or (unscored and not scored.has_span[scored.answerable].all()):
        return np.nan
    return 100 * scored.span_f1[scored.answerable].mean()


def _auroc(scored: Scored, system: Predictions) -> float:
    if system.margins is None or scored.answerable.all() or not scored.answerable.any():
        return np.nan
    return roc_auc_score(scored.answerable, -scored.margin)
