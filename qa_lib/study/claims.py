"""Judge a claim by its paired interval."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qa_lib.analysis.comparisons import UNCLEAR, Interval, direction, interval
from qa_lib.analysis.metrics import evaluate, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset

SEED = re.compile(r" \+ seed=\d+$")
VERDICTS = {"better": "holds", "worse": "doesn't hold", UNCLEAR: UNCLEAR}


@dataclass(frozen=True)
class Finding:
    verdict: str
    gain: Interval | None = None
    span_gain: Interval | None = None
    seeds: int = 0
    remark: str = ""  # what was seen, where there is no gain to give

    def __str__(self) -> str:
        return "{:+.2f} ({:+.2f} to {:+.2f})".format(*self.gain) if self.gain else self.remark

    def say(self, holds: str, fails: str, unclear: str) -> str:
        """A sentence in the one of three wordings that the verdict calls for. It is empty if nothing ran."""
        wording = {"holds": holds, "doesn't hold": fails}.get(self.verdict, unclear)
        return (
            "{} ({:+.1f} F1, with a 95% interval from {:+.1f} to {:+.1f}).".format(wording, *self.gain)
            if self.gain
            else ""
        )


@dataclass(frozen=True)
class Claim:
    """That the first of `gain` scores more than the second, and by more than the pair in `beyond` does.

    A system is a row's name, or "ROW @ THRESHOLD". `stand_in` names what the report used and we lack.
    """

    claim: str
    gain: Sequence[str] = ()
    beyond: Sequence[str] = ()
    figure: str = "f1"
    stand_in: str | None = None
    source: str = "Our own"
    theirs: str = ""  # the gain that the source reports

    def judge(self, data: Dataset, systems: Mapping[str, Predictions]) -> Finding:
        """On each question's gain, averaged over the seeds that every system has."""
        terms = [name.partition(" @ ") for name in (*self.gain, *self.beyond)]
        endings = dict.fromkeys(["", *(found[0] for name in systems if (found := SEED.search(name)))])
        seeds = [seed for seed in endings if all(name + seed in systems for name, *_ in terms)]
        if not seeds:
            return Finding("not run")
        gains, span_gains = np.zeros((2, len(data)))
        for (name, _, threshold), sign in zip(terms, (1, -1, -1, 1), strict=False):
            for system in (systems[name + seed] for seed in seeds):
                scored, weight = score(data, system), 100 * sign / len(seeds)
                gains += weight * scored.at(float(threshold or system.threshold))[self.figure]
                span_gains += weight * scored.span_f1
        answerable = data.subset(example.id for example in data if example.answers)
        gain = interval(gains, data)
        span_gain = (
            interval(span_gains[scored.answerable], answerable) if span_gains.any() and answerable else None
        )
        pair = [evaluate(data, systems[name + seeds[0]])["f1"] for name, *_ in terms[:2]]
        verdict = VERDICTS[direction(gain, pair, 100 * scored.abstain_score.mean())]
        if self.stand_in:
            verdict = f"can't be told without the published {self.stand_in}"
        return Finding(verdict, gain, span_gain, len(seeds))
