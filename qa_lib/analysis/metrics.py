"""The official SQuAD 2.0 scores, AvNA and report 1's three error types."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qa_lib.analysis.predictions import Predictions, abstains
from qa_lib.data.dataset import Dataset, Gold

PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def normalise(text: str) -> str:
    return " ".join(ARTICLES.sub(" ", PUNCTUATION.sub("", text.lower())).split())


def overlap_f1(predicted: str, gold: str) -> float:
    """The token F1 of two normalised texts."""
    if predicted == gold:
        return 1.0
    ours, theirs = predicted.split(), gold.split()
    shared = (Counter(ours) & Counter(theirs)).total()
    return 2 * shared / (len(ours) + len(theirs))


def score_text(text: str, answers: Sequence[Gold]) -> tuple[float, float, float]:
    """The exact match and F1 of `text`, and the score (0 or 1) that abstaining would get."""
    golds = {normalise(gold) for gold in {answer.text for answer in answers}} - {""} or {""}
    predicted, blank = normalise(text), float("" in golds)
    if predicted in golds:
        return 1.0, 1.0, blank
    return 0.0, max(overlap_f1(predicted, gold) for gold in golds), blank


@dataclass(frozen=True)
class Scored:
    """Each question's scores if answered and if not, in the data's order. Any threshold is then a look-up."""

    answerable: np.ndarray
    has_span: np.ndarray
    margin: np.ndarray  # zeros for predictions without scores
    span_exact: np.ndarray
    span_f1: np.ndarray
    abstain_score: np.ndarray

    def at(self, threshold: float) -> dict[str, np.ndarray]:
        """Each question's outcome: answered, exact, f1, avna, type1, type2 and type3."""
        answered = self.has_span & ~abstains(self.margin, threshold)
        exact = np.where(answered, self.span_exact, self.abstain_score)
        wrong = exact == 0
        return {
            "answered": answered,
            "exact": exact,
            "f1": np.where(answered, self.span_f1, self.abstain_score),
            "avna": answered == self.answerable,
            "type1": wrong & ~answered,
            "type2": wrong & answered & ~self.answerable,
            "type3": wrong & answered & self.answerable,
        }


def score(data: Dataset, predictions: Predictions) -> Scored:
    data.require_labels()
    predictions.require_cover(data)
    texts = [spans[0].text if (spans := predictions.spans[key]) else "" for key in data.ids]
    scores = np.array([score_text(text, example.answers) for text, example in zip(texts, data, strict=True)])
    margins = predictions.margins
    return Scored(
        np.array([bool(example.answers) for example in data]),
        np.array([bool(text) for text in texts]),
        np.array([margins[key] for key in data.ids]) if margins else np.zeros(len(data)),
        *scores.T,
    )


def evaluate(data: Dataset, predictions: Predictions) -> dict[str, float]:
    """The official script's figures, in percent, with `avna` and the counts `type1` to `type3`."""
    scored = score(data, predictions)
    outcome = scored.at(predictions.threshold)
    groups = {"": np.ones(len(data), bool), "HasAns_": scored.answerable, "NoAns_": ~scored.answerable}
    result: dict[str, float] = {}
    for prefix, group in groups.items():
        if group.any():
            result |= {prefix + name: 100 * float(outcome[name][group].mean()) for name in ("exact", "f1")}
            result[prefix + "total"] = int(group.sum())
    result["avna"] = 100 * float(outcome["avna"].mean())
    return result | {name: int(outcome[name].sum()) for name in ("type1", "type2", "type3")}
