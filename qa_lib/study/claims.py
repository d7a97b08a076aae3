"""Judge the reports' claims, as claims.toml states them, by paired intervals."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from qa_lib.analysis.comparisons import Interval, interval
from qa_lib.analysis.metrics import evaluate, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset

SEEDS = ("", " + seed=1", " + seed=2")
UNTOLD = "can't be told at this budget"


@dataclass(frozen=True)
class Finding:
    verdict: str
    gain: Interval | None = None
    span_gain: Interval | None = None
    seeds: int = 0


@dataclass(frozen=True)
class Claim:
    claim: str
    gain: Sequence[str]
    beyond: Sequence[str] = ()
    theirs: str = ""
    figure: str = "f1"
    stand_in: str | None = None

    def judge(self, data: Dataset, systems: Mapping[str, Predictions]) -> Finding:
        """On each question's gain, averaged over the seeds that every system has."""
        terms = [name.partition(" @ ") for name in (*self.gain, *self.beyond)]
        seeds = [seed for seed in SEEDS if all(name + seed in systems for name, *_ in terms)]
        if not seeds:
            return Finding("not run")
        gains, span_gains = np.zeros((2, len(data)))
        for (name, _, threshold), sign in zip(terms, (1, -1, -1, 1), strict=False):
            for system in (systems[name + seed] for seed in seeds):
                scored, weight = score(data, system), 100 * sign / len(seeds)
                gains += weight * scored.at(float(threshold or system.threshold))[self.figure]
                span_gains += weight * scored.span_f1
        answerable = data.subset(example.id for example in data if example.answers)
        gain, span_gain = interval(gains, data), interval(span_gains[scored.answerable], answerable)
        pair = [systems[name] for name, *_ in terms[:2]]
        stuck = all(evaluate(data, each)["f1"] < 100 * scored.abstain_score.mean() + 1 for each in pair)
        return Finding(self._verdict(gain, stuck), gain, span_gain if span_gains.any() else None, len(seeds))

    def _verdict(self, gain: Interval, stuck: bool) -> str:
        """Readers that are `stuck` at the abstaining line differ in F1 by no merit of their own."""
        if self.stand_in:
            return f"can't be told without the published {self.stand_in}"
        if stuck or gain.low <= 0 <= gain.high:
            return UNTOLD
        return "holds" if gain.mean > 0 else "doesn't hold"


CLAIMS = {
    source: [Claim(**each) for each in claims]
    for source, claims in tomllib.loads((files(__package__) / "claims.toml").read_text("utf-8")).items()
}
