"""How many passages a reader should read for each of a user's questions about documents."""

import time
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from qa_lib.analysis.metrics import score
from qa_lib.analysis.predictions import Predictions
from qa_lib.data.dataset import Dataset
from qa_lib.data.sources import best_passages
from qa_lib.models.searching import Readings, merged, read

if TYPE_CHECKING:
    from qa_lib.models.reader import Reader

COUNTS = (1, 2, 3, 5, 8, 12)
AFFORDABLE = 1.0  # span F1 that may be given up for speed
FEWEST_QUESTIONS = 30  # with answers; on fewer, one passage may do best by luck


class Depth(NamedTuple):
    passages: int
    predictions: Predictions
    seconds: float  # for each question
    span_f1: float


def depths(reader: Reader, data: Dataset, choose: bool) -> Iterator[Depth]:
    """Each number reads only the passages that it adds to the one before."""
    choose = choose and sum(bool(each.answers) for each in data) >= FEWEST_QUESTIONS
    counts = COUNTS if choose else (reader.config.windows.passages_read,)
    readings: Readings = {}
    began = time.perf_counter()
    ranked = best_passages(data, counts[-1])
    seconds = time.perf_counter() - began
    for done, count in pairwise((0, *counts)):
        began = time.perf_counter()
        readings |= read(reader.model, data, {key: best[done:count] for key, best in ranked.items()})
        predictions = merged(readings, {key: best[:count] for key, best in ranked.items()})
        seconds += time.perf_counter() - began
        scored = score(data, predictions)
        span_f1 = 100 * scored.span_f1[scored.answerable].sum() / max(1, scored.answerable.sum())
        yield Depth(count, predictions.at(reader.threshold), seconds / len(data), span_f1)


def fewest_good(tried: list[Depth]) -> Depth:
    best = max(each.span_f1 for each in tried)
    return next(each for each in tried if each.span_f1 >= best - AFFORDABLE)
