"""Scores on parts of the data: by question word, answer length, context length and article."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, partial

import pandas as pd

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset, Example
from qa_lib.data.languages import UNSPACED
from qa_lib.data.offsets import holds

READ, UNREAD = "answer read", "answer never read"
QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|which|who|when|where|why)(?:m|se)?\b")


def slices(data: Dataset) -> dict[str, list[str]]:
    """For each way to slice, each question's label. Question words are known for English only."""
    titles = {example.title for example in data}
    numbers = {article: number for number, article in enumerate(dict.fromkeys(data.articles), 1)}
    no_answer = "no answer" if data.labelled else "unknown"
    length = cache(partial(_length, spaced=data.language not in UNSPACED))
    words = (QUESTION_WORD.search(example.question.lower()) for example in data)
    return {
        **(
            {"question word": [found[1] if found else "other" for found in words]}
            if data.language == "en"
            else {}
        ),
        "answer length": [
            length(example.answers[0].text, (1, 2, 4, 9)) if example.answers else no_answer
            for example in data
        ],
        "context length": [length(example.context, (100, 150, 200, 400)) for example in data],
        "article": [name if name in titles else f"passage {numbers[name]}" for name in data.articles],
    }


def search_outcomes(data: Dataset, predictions: Predictions) -> list[str]:
    """For each question about documents, whether a passage that was read holds a right answer."""

    def outcome(example: Example) -> str:
        texts = map(data.origin.documents.text, predictions.searches[example.id].read)
        return READ if any(holds(text, gold.text) for text in texts for gold in example.answers) else UNREAD

    return [outcome(example) if example.answers else "no answer" for example in data]


def _length(text: str, limits: Sequence[int], spaced: bool) -> str:
    """In words between blanks or, in a language without those, in characters at about two to a word."""
    unit, size = ("word", len(text.split())) if spaced else ("character", len("".join(text.split())))
    limits = limits if spaced else [2 * limit for limit in limits]
    band = bisect_left(limits, size)
    low = limits[band - 1] + 1 if band else 1
    if band == len(limits):
        return f"{low}+ {unit}s"
    return f"{low}–{limits[band]} {unit}s" if low < limits[band] else f"{low} {unit}{'s' * (low > 1)}"


def slice_scores(data: Dataset, systems: Systems) -> pd.DataFrame:
    """A row for each slice, label and system: slice, label, name, questions, exact, f1 and avna."""
    kinds, rows = slices(data), []
    for name, system in named(systems, "systems").items():
        outcome = 100 * pd.DataFrame(score(data, system).at(system.threshold))[["exact", "f1", "avna"]]
        for kind, labels in kinds.items():
            parts = dict(iter(outcome.groupby(pd.Series(labels))))
            for label in sorted(parts, key=lambda label: re.sub(r"\d+", lambda n: n[0].zfill(9), label)):
                figures = {"questions": len(parts[label]), **parts[label].mean()}
                rows.append({"slice": kind, "label": label, "name": name, **figures})
    return pd.DataFrame(rows)
