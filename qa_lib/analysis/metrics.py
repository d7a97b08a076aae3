"""The official SQuAD 2.0 scores, AvNA and report 1's three error types."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat

import numpy as np

from qa_lib.analysis.predictions import Predictions, abstains
from qa_lib.analysis.rules import normalise, overlap_f1
from qa_lib.data.dataset import Dataset, Gold

ERRORS = ("type1", "type2", "type3")


def score_text(text: str, answers: Sequence[Gold], language: str = "en") -> tuple[float, float, float]:
    """The exact match and F1 of `text`, and the score (0 or 1) that abstaining would get."""
    return _score_text(text, tuple(answers), language)


@lru_cache(2**17)  # a study scores the same answers many times
def _score_text(text: str, answers: tuple[Gold, ...], language: str) -> tuple[float, float, float]:
    golds = {normalise(gold, language) for gold in {answer.text for answer in answers}} - {""} or {""}
    predicted, blank = normalise(text, language), float("" in golds)
    if predicted in golds:
        return 1.0, 1.0, blank
    return 0.0, max(overlap_f1(predicted, gold, language) for gold in golds), blank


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

    def sweep(self, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The figures at -inf and at each distinct margin. `weights` says how often each question counts."""
        weights = np.ones(len(self.margin), int) if weights is None else weights
        moving = np.flatnonzero(self.has_span & (weights > 0))
        moving = moving[np.argsort(self.margin[moving])]
        margins = self.margin[moving]
        ends = np.flatnonzero(margins != np.append(margins[1:], np.nan))  # tied margins move together
        before, after, total = self.at(-np.inf), self.at(np.inf), {}
        for name in before:
            first, last = weights * before[name], weights * after[name]
            total[name] = first.sum() + np.append(0, np.cumsum((last - first)[moving])[ends])
        answered = total["answered"]
        return {
            "threshold": np.append(-np.inf, margins[ends]),
            **{name: 100 * total[name] / weights.sum() for name in ("exact", "f1", "avna")},
            **{name: total[name] for name in ERRORS},
            "coverage": answered / weights.sum(),
            "risk": (total["type2"] + total["type3"]) / np.where(answered, answered, 1),
        }


def first_best(values: np.ndarray) -> int:
    """The first maximum's position, so that rounding in a running sum never breaks a tie."""
    return int(np.argmax(values >= values.max() - 1e-9))


def score(data: Dataset, predictions: Predictions) -> Scored:
    data.require_labels()
    predictions = predictions.covering(data)
    texts = [spans[0].text if (spans := predictions.spans[key]) else "" for key in data.ids]
    golds = [tuple(example.answers) for example in data]
    scores = np.fromiter(
        chain.from_iterable(map(_score_text, texts, golds, repeat(data.language))), float
    ).reshape(-1, 3)
    margins = predictions.margins
    return Scored(
        np.fromiter(map(bool, golds), bool),
        np.fromiter(map(bool, texts), bool),
        np.array([margins[key] for key in data.ids]) if margins else np.zeros(len(data)),
        *scores.T,
    )


def evaluate(data: Dataset, predictions: Predictions) -> dict[str, float]:
    """The official script's figures, in percent, with `avna` and the counts `type1` to `type3`.

    Answers match by the rule of the data's language.
    The `best_*` figures need scores. They are tuned on `data` itself, so they flatter.
    """
    scored = score(data, predictions)
    outcome = scored.at(predictions.threshold)
    groups = {"": np.ones(len(data), bool), "HasAns_": scored.answerable, "NoAns_": ~scored.answerable}
    result: dict[str, float] = {}
    for prefix, group in groups.items():
        if group.any():
            result |= {prefix + name: 100 * float(outcome[name][group].mean()) for name in ("exact", "f1")}
            result[prefix + "total"] = int(group.sum())
    result["avna"] = 100 * float(outcome["avna"].mean())
    result |= {name: int(outcome[name].sum()) for name in ERRORS}
    if predictions.margins is not None:
        curve = scored.sweep()
        for name in ("exact", "f1"):
            row = first_best(curve[name])
            result[f"best_{name}"] = float(curve[name][row])
            result[f"best_{name}_thresh"] = float(curve["threshold"][row])
    return result


def abstaining_f1(data: Dataset) -> float:
    """The score of a system that never answers."""
    return evaluate(data, Predictions(dict.fromkeys(data.ids, ())))["f1"]
