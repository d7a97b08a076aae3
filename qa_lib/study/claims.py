"""Judge a claim by its paired interval, and by how much seeds differ."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qa_lib.analysis.comparisons import UNCLEAR, Interval, direction, interval, is_silent
from qa_lib.analysis.metrics import evaluate, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset

SEED = re.compile(r" \+ seed=\d+$")
VERDICTS = {"better": "holds", "worse": "doesn't hold", UNCLEAR: UNCLEAR}
IN_SPANS = " in span F1"


@dataclass(frozen=True)
class Finding:
    verdict: str
    gain: Interval | None = None
    span_gain: Interval | None = None
    seeds: int = 0
    luck: float = 0.0  # the range of the judged figure over seeds, where it is known
    remark: str = ""  # what was seen, where there is no gain to give

    def __str__(self) -> str:
        return "{:+.2f} ({:+.2f} to {:+.2f})".format(*self.gain) if self.gain else self.remark

    def say(self, holds: str, fails: str, unclear: str, figure: str = "F1") -> str:
        """A sentence in the one of three wordings that the verdict calls for. It is empty if nothing ran."""
        verdict, in_spans, _ = self.verdict.partition(IN_SPANS)
        if not (gain := self.span_gain if in_spans else self.gain):
            return ""
        wording = {"holds": holds, "doesn't hold": fails}.get(verdict, unclear)
        size = f"{gain.mean:+.1f} {'span F1' if in_spans else figure} {self.basis}".strip()
        return (
            f"{wording} ({size}, with a 95% interval from {gain.low:+.1f} to {gain.high:+.1f}{self.doubt})."
        )

    @property
    def basis(self) -> str:
        return f"over {self.seeds} seeds" if self.seeds > 1 else "from one seed" * self.seeds

    @property
    def doubt(self) -> str:
        """Why a gain may be unclear although its interval leaves out zero."""
        return f"; seeds alone differ by {self.luck:.1f}" if self.luck and UNCLEAR in self.verdict else ""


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

    @property
    def rows(self) -> set[str]:
        return {name.partition(" @ ")[0] for name in (*self.gain, *self.beyond)}

    def judge(self, data: Dataset, systems: Mapping[str, Predictions]) -> Finding:
        """On each question's gain, with each row averaged over its seeds."""
        terms = [name.partition(" @ ") for name in (*self.gain, *self.beyond)]
        seeds: dict[str, list[Predictions]] = {}
        for name, system in systems.items():
            seeds.setdefault(name if name in self.rows else SEED.sub("", name), []).append(system)
        if not seeds.keys() >= self.rows:
            return Finding("not run")
        gains, span_gains = np.zeros((2, len(data)))
        for (name, _, threshold), sign in zip(terms, (1, -1, -1, 1), strict=False):
            for system in seeds[name]:
                scored, weight = score(data, system), 100 * sign / len(seeds[name])
                gains += weight * scored.at(float(threshold or system.threshold))[self.figure]
                span_gains += weight * scored.span_f1
        answerable = data.subset(example.id for example in data if example.answers)
        gain = interval(gains, data.articles)
        span_gain = (
            interval(span_gains[scored.answerable], answerable.articles)
            if len(self.rows) > 1 and answerable
            else None
        )
        line = 100 * scored.abstain_score.mean()
        scores = [np.mean([evaluate(data, each)["f1"] for each in seeds[name]]) for name in self.rows]
        if span_gain and any(is_silent(f1, line) for f1 in scores):  # a lead over silence shows nothing
            luck = self._luck(seeds, lambda each: 100 * score(data, each).span_f1[scored.answerable].mean())
            verdict = VERDICTS[direction(span_gain, luck=luck)] + IN_SPANS
        else:
            luck = self._luck(seeds, lambda each: evaluate(data, each)["f1"])
            verdict = VERDICTS[direction(gain, all(is_silent(f1, line) for f1 in scores), luck)]
        if self.stand_in:
            verdict = f"can't be told without the published {self.stand_in}"
        return Finding(verdict, gain, span_gain, min(len(seeds[name]) for name in self.rows), luck)

    def _luck(self, seeds: Mapping[str, list[Predictions]], figure: Callable[[Predictions], float]) -> float:
        """The widest range of a figure over a row's seeds. A row with one may be as lucky as any other."""
        if len(self.rows) == 1:  # at two thresholds, and so with the same luck on both sides
            return 0.0
        seeded = {name for name, each in seeds.items() if len(each) > 1}
        rows = self.rows if self.rows <= seeded else seeded
        return float(max((np.ptp(list(map(figure, seeds[name]))) for name in rows), default=0))
