"""Everything that the explorer shows, computed once, so that the browser only looks it up."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from qa_lib.analysis.metrics import ERRORS, Scored, score
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import normalise
from qa_lib.analysis.slices import slices
from qa_lib.analysis.thresholds import tune_threshold
from qa_lib.data.dataset import Dataset, Example
from qa_lib.errors import InputError

SPANS_SHOWN = 4  # the best span and three runners-up
SLIDER_STEPS = 400  # at most


def tables(data: Dataset, systems: Mapping[str, Predictions], tuned: Mapping[str, float]) -> dict[str, Any]:
    """Columns in the data's order, ready for JSON."""
    contexts: dict[str, int] = {}
    wordings = {"": 0}  # normalised answers, numbered across systems to tell where they disagree
    return {
        "ids": data.ids,
        "titles": [example.title for example in data],
        "questions": [example.question for example in data],
        "context": _numbered((example.context for example in data), contexts),
        "contexts": list(contexts),
        "golds": [[_placed(example, *gold) for gold in dict.fromkeys(example.answers)] for example in data],
        "slices": [_slice(kind, labels) for kind, labels in slices(data).items()],
        "systems": [_system(data, name, each, tuned.get(name), wordings) for name, each in systems.items()],
    }


def _system(
    data: Dataset, name: str, predictions: Predictions, tuned: float | None, wordings: dict[str, int]
) -> dict[str, Any]:
    scored = score(data, predictions)
    if not np.isfinite(scored.margin).all():
        raise InputError(f"The margins of {name!r} must be finite numbers.")
    spans = [
        [
            (*_placed(example, span.text, span.start), _rounded(span.score))
            for span in predictions.spans[example.id][:SPANS_SHOWN]
        ]
        for example in data
    ]
    table: dict[str, Any] = {
        "name": name,
        "spans": spans,
        "wording": _numbered(
            (normalise(each[0][0], data.language) if each else "" for each in spans), wordings
        ),
        "answering": _outcomes(scored, math.inf),
        "abstaining": _outcomes(scored, -math.inf),
        "members": [_member(data, *member) for member in predictions.members.items()],
    }
    sweep = scored.sweep()
    figures = {key: sweep[key] for key in ("exact", "f1", "avna", *ERRORS)}
    figures["answered"] = 100 * sweep["coverage"]
    table["sweep"] = {key: column.round(4).tolist() for key, column in figures.items()}
    table["cuts"] = sweep["threshold"][1:].tolist()  # where each row after the first begins
    if predictions.margins is None:
        return table | {"margins": None}
    return table | {
        "margins": scored.margin.tolist(),  # unrounded, so that every threshold counts as it does in Python
        "stops": _stops(scored.margin[scored.has_span]),
        "tuned": as_text(tune_threshold(data, predictions) if tuned is None else tuned),
        "tunedHere": tuned is None,
    }


def as_text(threshold: float) -> str:
    """A threshold as both `float` and JavaScript's `Number` read it. JSON has no infinity."""
    return repr(float(threshold)).replace("inf", "Infinity")


def _outcomes(scored: Scored, threshold: float) -> dict[str, list[Any]]:
    """Each question's F1 and its error type, which is 0 for an exact match."""
    outcome = scored.at(threshold)
    error = outcome["type1"] + 2 * outcome["type2"] + 3 * outcome["type3"]
    return {"error": error.tolist(), "f1": outcome["f1"].round(4).tolist()}


def _member(data: Dataset, name: str, predictions: Predictions) -> dict[str, Any]:
    errors = _outcomes(score(data, predictions), predictions.threshold)["error"]
    answers = predictions.answers()
    return {"name": name, "answers": [answers[key] for key in data.ids], "error": errors}


def _stops(margins: np.ndarray) -> list[float]:
    """Round thresholds, evenly spaced over all margins but the outliers."""
    low, high = np.quantile(margins, [0.005, 0.995], method="nearest") if len(margins) else (0.0, 0.0)
    room = max(1.0, abs(high)) if math.isclose(low, high) else (high - low) / 40
    least = (high - low + 2 * room) / SLIDER_STEPS
    digits = -math.floor(math.log10(least))
    step = next(step for size in (1, 2, 5, 10) if (step := size * 10.0**-digits) >= least)
    first, last = math.floor((low - room) / step), math.ceil((high + room) / step)
    return [round(count * step, digits) for count in range(first, last + 1)]


def _placed(example: Example, text: str, start: int | None) -> tuple[str, int | None]:
    """A text and its start in JavaScript's UTF-16 units, or None when it isn't in the passage."""
    context = example.context
    if start is None or start < 0 or not context.startswith(text, start):
        # Of several occurrences take whole words first, then the nearest to the gold answer.
        near = next((gold.start for gold in example.answers if gold.start is not None), 0)
        start = min(
            _occurrences(context, text),
            key=lambda at: (
                context[at - 1 : at].isalnum() or context[at + len(text) : at + len(text) + 1].isalnum(),
                abs(at - near),
            ),
            default=None,
        )
    if start is None or context.isascii():
        return text, start and int(start)
    return text, len(context[:start].encode("utf-16-le", "surrogatepass")) // 2


def _occurrences(context: str, text: str) -> Iterator[int]:
    at = -1
    while text and (at := context.find(text, at + 1)) >= 0:
        yield at


def _slice(kind: str, labels: list[str]) -> dict[str, Any]:
    known: dict[str, int] = {}
    return {"kind": kind, "label": _numbered(labels, known), "labels": list(known)}


def _numbered(texts: Iterable[str], known: dict[str, int]) -> list[int]:
    return [known.setdefault(text, len(known)) for text in texts]


def _rounded(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else round(float(value), 2)
