"""What a study of the user's questions found, in plain words."""

import math
from dataclasses import dataclass

import numpy as np

from qa_lib.analysis.comparisons import Interval, interval
from qa_lib.analysis.guarantee import Evidence
from qa_lib.analysis.metrics import abstaining_f1, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.slices import READ, UNREAD, search_outcomes
from qa_lib.data.dataset import Dataset

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Outcome:
    data: Dataset
    chosen: str  # the best reader or, without any, the best prediction file
    winner: str  # the best of all
    is_reader: bool
    own: Predictions  # the chosen system's, at its own threshold
    final: Predictions  # at the threshold that was chosen for it
    tested: Predictions  # as they are scored
    max_error: float | None
    min_overlap: float | None
    shortfall: str  # why max_error isn't guaranteed
    passages: int | None = None  # that it reads for a question about documents

    @property
    def can_answer(self) -> bool:
        return self.final.threshold > -math.inf and any(self.final.spans.values())

    @property
    def verdict(self) -> list[str]:
        """What stays true of the reader wherever it is used: what is promised, and what was measured."""
        return list(filter(None, [self._promise(), self._measures(), self._search()]))

    @property
    def sentences(self) -> list[str]:
        return list(filter(None, [*self.verdict, self._threshold(), self._files()]))

    def _promise(self) -> str:
        if not self.max_error:
            return ""
        limit = f"at most {100 * self.max_error:g}% of the answers"
        if self.own.margins is None:
            return (
                f"Nothing can be promised, because {self.chosen} has no scores to set a threshold on. "
                'Name its null odds too, as in "predictions.json + null_odds.json".'
            )
        if self.shortfall:
            return (
                f"It is not guaranteed that {limit} are wrong: {len(self.data):,} questions on "
                f"{len(set(self.data.articles)):,} articles can't show that. {self.shortfall} "
                "The threshold is our best estimate."
            )
        sure = f"with {CONFIDENCE:.0%} confidence"
        return f"It is guaranteed, {sure}, that {limit} are wrong on articles like yours."

    def _measures(self) -> str:
        evidence = Evidence.of(self.data, self.tested, self.min_overlap)
        outcome = score(self.data, self.tested).at(self.tested.threshold)
        answered, wrong = outcome["answered"], ""
        if answered.any():
            given = self.data.subset(np.array(self.data.ids)[answered])
            meaning = f"an overlap below {self.min_overlap:g} F1" if self.min_overlap else "no exact match"
            share = _with_range(interval(100.0 * evidence.wrong[answered], given.articles, lowest=0), "%")
            wrong = f", and {share} of those answers are wrong, which here means {meaning}"
        f1 = _with_range(interval(100 * outcome["f1"], self.data.articles, lowest=0), " F1")
        return (
            f"The best {'reader' if self.is_reader else 'prediction file'} is {self.chosen}. It answers "
            f"{answered.mean():.0%} of your {len(self.data):,} questions{wrong}. It scores {f1}, where never "
            f"answering scores {abstaining_f1(self.data):.0f}."
        )

    def _search(self) -> str:
        if not self.passages:
            return ""
        outcomes = search_outcomes(self.data, self.final)
        read, answerable = outcomes.count(READ), outcomes.count(READ) + outcomes.count(UNREAD)
        return (
            f"It reads the best {self.passages} passage{'s' * (self.passages > 1)} for each question. "
            f"That finds the right text for {read:,} of the {answerable:,} questions that have an answer."
        )

    def _threshold(self) -> str:
        if self.own.margins is None:
            return ""
        own, final = self.own.threshold, self.final.threshold
        said = (
            f"Its threshold moves from {own:.3g} to {final:.3g}."
            if final != own
            else f"It keeps its own threshold, {own:.3g}."
        )
        if all(example.answers for example in self.data):
            return (
                f"{said} Your questions all have answers, so they can't show what answering more would cost."
            )
        return (
            said
            if final != own or self.max_error
            else f"{said} Your questions show no clear gain from another."
        )

    def _files(self) -> str:
        if not self.is_reader:
            return "No reader is saved, because a prediction file can't answer new questions."
        if not self.can_answer:
            return "It is not saved, because it finds no span in any of your passages."
        if self.winner != self.chosen:
            return (
                f"The prediction file {self.winner} does better still. It can't answer new questions, so the "
                "reader is saved in its place."
            )
        return ""


def _with_range(found: Interval, unit: str) -> str:
    sure = "" if math.isnan(found.low) else f" (95% sure to lie between {found.low:.0f} and {found.high:.0f})"
    return f"{found.mean:.0f}{unit}{sure}"
