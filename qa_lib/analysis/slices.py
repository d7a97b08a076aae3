"""Scores on parts of the data: by question word, answer length, context length and article."""

import re
from bisect import bisect_left
from collections.abc import Sequence

import pandas as pd

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import score
from qa_lib.data.dataset import Dataset

QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|which|who|when|where|why)(?:m|se)?\b")


def slices(data: Dataset) -> dict[str, list[str]]:
    """For each way to slice, each question's label. Lengths count words."""
    titles = {example.title for example in data}
    numbers = {article: number for number, article in enumerate(dict.fromkeys(data.articles), 1)}
    no_answer = "no answer" if data.labelled else "unknown"
    return {
        "question word": [
            found[1] if (found := QUESTION_WORD.search(example.question.lower())) else "other"
            for example in data
        ],
        "answer length": [
            _length(example.answers[0].text, (1, 2, 4, 9)) if example.answers else no_answer
            for example in data
        ],
        "context length": [_length(example.context, (100, 150, 200, 400)) for example in data],
        "article": [name if name in titles else f"passage {numbers[name]}" for name in data.articles],
    }


def _length(text: str, limits: Sequence[int]) -> str:
    band = bisect_left(limits, len(text.split()))
    low = limits[band - 1] + 1 if band else 1
    if band == len(limits):
        return f"{low}+ words"
    return f"{low}–{limits[band]} words" if low < limits[band] else f"{low} word{'s' * (low > 1)}"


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
