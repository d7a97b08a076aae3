"""What the explorer shows of the data and the systems, computed once. Offsets count code points."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from qa_lib.analysis.metrics import Scored, score
from qa_lib.analysis.predictions import Predictions, Span
from qa_lib.analysis.rules import ARTICLES, normalise, rule_name
from qa_lib.analysis.slices import READ, UNREAD, search_outcomes, slices
from qa_lib.data.dataset import Dataset, Example, Gold
from qa_lib.data.languages import UNSPACED
from qa_lib.data.offsets import locate
from qa_lib.data.saving import HEADER
from qa_lib.errors import InputError

SPANS_SHOWN = 4  # the best span and three runners-up
SLIDER_STEPS = 400  # at most
NEIGHBOURHOOD = 10_000  # characters on each side of where a span without offsets is looked for
LONG_ANSWER = 20  # words or characters; every longer answer is in the same slice


def tables(
    data: Dataset,
    systems: Mapping[str, Predictions],
    tuned: Mapping[str, float],
    own_slices: dict[str, list[str]],
) -> dict[str, Any]:
    """Columns in the data's order, ready for JSON."""
    contexts: dict[str, int] = {}
    wordings = {"": 0}  # normalised answers, numbered across systems to tell where they disagree
    searched = {name: each for name, each in systems.items() if each.searches and data.origin.documents}
    outcomes = {name: search_outcomes(data, each) for name, each in searched.items()}
    searches = {"search" + f" of {name}" * (len(systems) > 1): each for name, each in outcomes.items()}
    ours = {kind: labels for kind, labels in (searches | slices(data)).items() if kind not in own_slices}
    kinds = own_slices | ours
    return {
        "data": data.name,
        "header": HEADER,
        "rule": _rule(data.language),
        "ids": data.ids,
        "titles": [example.title for example in data],
        "questions": [example.question for example in data],
        "context": _numbered((example.context for example in data), contexts),
        "contexts": list(contexts),
        "golds": [example.answers for example in data],
        "files": list(data.files.values()),
        "slices": [_slice(kind, labels) for kind, labels in kinds.items()],
        "systems": [
            _system(data, name, each, tuned.get(name), wordings) | _search(data, each, outcomes.get(name))
            for name, each in systems.items()
        ],
    }


def _rule(language: str) -> dict[str, Any]:
    """What scoring.js needs in order to score and slice a question whose label has been edited."""
    answers = [(), *((Gold("x " * size, None),) for size in range(1, LONG_ANSWER + 1))]
    sized = Dataset((Example(str(n), "", "", "", each) for n, each in enumerate(answers)), language=language)
    return {
        "name": rule_name(language),
        "language": language,
        "articles": ARTICLES[language].pattern if language in ARTICLES else None,
        "unspaced": language in UNSPACED,
        "answerLengths": slices(sized)["answer length"],
    }


def _system(
    data: Dataset, name: str, predictions: Predictions, tuned: float | None, wordings: dict[str, int]
) -> dict[str, Any]:
    scored = score(data, predictions)
    if not np.isfinite(scored.margin).all():
        raise InputError(f"The margins of {name!r} must be finite numbers.")
    spans = [
        [(span.text, _rounded(span.score)) for span in predictions.spans[key][:SPANS_SHOWN]]
        for key in data.ids
    ]
    sources = predictions.sources() if data.origin.documents else {}

    def here(example: Example) -> bool:
        return sources.get(example.id, example.title) == example.title

    table: dict[str, Any] = {
        "name": name,
        "own": as_text(predictions.threshold),
        "spans": spans,
        "places": [
            _place(each, found[0]) if (found := predictions.spans[each.id]) and here(each) else None
            for each in data
        ],
        "wording": _numbered(
            (normalise(each[0][0], data.language) if each else "" for each in spans), wordings
        ),
        "answering": _outcomes(scored, math.inf),
        "abstaining": _outcomes(scored, -math.inf),
        "members": [_member(data, *member) for member in predictions.members.items()],
    }
    if predictions.margins is None:
        return table | {"margins": None}
    return table | {
        "margins": scored.margin.tolist(),  # unrounded, so that every threshold counts as it does in Python
        "stops": _stops(scored.margin[scored.has_span]),
        "tuned": None if tuned is None else as_text(tuned),
    }


def _search(data: Dataset, predictions: Predictions, outcomes: list[str] | None) -> dict[str, Any]:
    """Each best span's file. One from another file than the gold answer's brings its own passage."""
    if outcomes is None:
        return {}

    def elsewhere(example: Example) -> tuple[str, tuple[int, int]] | None:
        found: Any = predictions.searches[example.id].found_in
        if not found or found[0].source == example.title:
            return None
        _, start, end, _ = predictions.spans[example.id][0]
        return data.origin.documents.text(found[0]), (start - found[0].start, end - found[0].start)

    sources = predictions.sources()
    return {
        "sources": [sources[key] for key in data.ids],
        "elsewhere": list(map(elsewhere, data)),
        "read": [{READ: True, UNREAD: False}.get(each) for each in outcomes],
    }


def as_text(threshold: float) -> str:
    """A threshold as both `float` and JavaScript's `Number` read it. JSON has no infinity."""
    return repr(float(threshold)).replace("inf", "Infinity")


def _outcomes(scored: Scored, threshold: float) -> dict[str, list[Any]]:
    """Each question's F1 and its error type, which is 0 for an exact match."""
    outcome = scored.at(threshold)
    error = outcome["type1"] + 2 * outcome["type2"] + 3 * outcome["type3"]
    return {"error": error.tolist(), "f1": outcome["f1"].tolist()}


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


def _place(example: Example, span: Span) -> tuple[int, int] | None:
    """Where a span starts and ends, or None when it isn't in the passage."""
    context, text, start = example.context, span.text, span.start
    if not text.strip():
        return None
    if start is None or start < 0 or not context.startswith(text, start):
        # `locate` would be slow on a whole book, so it gets the gold's neighbourhood, or else the text's.
        gold = next((gold.start for gold in example.answers if gold.start is not None), None)
        found = context.find(text, max(0, (gold or 0) - NEIGHBOURHOOD))
        found = context.rfind(text) if found < 0 else found
        centre = (gold or 0) if found < 0 else found
        low = max(0, centre - NEIGHBOURHOOD)
        part = context[low : centre + len(text) + NEIGHBOURHOOD]
        spelling, at = locate(part, text, None if gold is None else gold - low)
        # Unlike a gold answer, a prediction may be part of a word.
        text, start = (text, found) if at is None else (spelling, low + at)
    return None if start < 0 else (start, start + len(text))


def _slice(kind: str, labels: list[str]) -> dict[str, Any]:
    known: dict[str, int] = {}
    return {"kind": kind, "label": _numbered(labels, known), "labels": list(known)}


def _numbered(texts: Iterable[str], known: dict[str, int]) -> list[int]:
    return [known.setdefault(text, len(known)) for text in texts]


def _rounded(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else round(float(value), 2)
