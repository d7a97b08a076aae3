"""From logits to each question's best spans and null margin."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from qa_lib.analysis.predictions import NO_SPAN_MARGIN, Predictions, Span
from qa_lib.data.dataset import Dataset
from qa_lib.models.windows import Windows

SPARE = 3  # several pairs of byte-level tokens can cover the same characters


class Candidates(NamedTuple):
    """Each window's null score and best K spans, whose ends count its context tokens from 0."""

    null: np.ndarray  # [N]
    score: np.ndarray  # [N, K]; -inf where there are fewer legal spans
    first: np.ndarray  # [N, K]
    last: np.ndarray  # [N, K]

    @classmethod
    def empty(cls, windows: int, top_k: int) -> "Candidates":
        shape = (windows, top_k + SPARE)
        return cls(np.zeros(windows), np.full(shape, -np.inf), np.zeros(shape, int), np.zeros(shape, int))

    def fill(self, rows: np.ndarray, logits: np.ndarray, blank: np.ndarray, max_answer: int | None) -> None:
        """Take the best legal spans from the [B, 1 + C, 2] logits of these windows."""
        self.null[rows] = logits[:, 0].sum(-1)
        if reach := min(max_answer or blank.shape[1], blank.shape[1]):
            start, end = np.where(blank, -np.inf, logits[:, 1:].transpose(2, 0, 1))
            best_end = maximum_filter1d(end, reach, mode="constant", cval=-np.inf, origin=-(reach // 2))
            # The K best spans begin at the K starts whose own best spans are best.
            windows, firsts = np.arange(len(rows))[:, None], _largest(start + best_end, self.score.shape[1])
            ends = sliding_window_view(
                np.pad(end, [(0, 0), (0, reach - 1)], constant_values=-np.inf), reach, 1
            )
            spans = (start[windows, firsts][..., None] + ends[windows, firsts]).reshape(len(rows), -1)
            index = _largest(spans, self.score.shape[1])
            first, found = firsts[windows, index // reach], np.s_[rows, : index.shape[1]]
            self.score[found], self.first[found] = spans[windows, index], first
            self.last[found] = first + index % reach


def _largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest scores, from left to right."""
    count = min(count, scores.shape[1])
    return np.sort(scores.argpartition(-count)[:, -count:])


def decode(data: Dataset, windows: Windows, candidates: Candidates, top_k: int) -> Predictions:
    """Merge each question's windows: the best spans of any, and the lowest null score of all."""
    window, rank = np.nonzero(np.isfinite(candidates.score))
    order = np.lexsort((-candidates.score[window, rank], windows.example[window]))
    window, rank = window[order], rank[order]
    scores = candidates.score[window, rank].tolist()
    firsts, lasts = (
        ends[window, rank] + windows.first[window] for ends in (candidates.first, candidates.last)
    )
    bounds = windows.example[window].searchsorted(np.arange(len(data) + 1)).tolist()
    nulls = np.full(len(data), np.inf)
    np.minimum.at(nulls, windows.example, candidates.null)

    spans, margins = {}, {}
    for example, tokens, null, a, b in zip(
        data, windows.contexts, nulls.tolist(), bounds, bounds[1:], strict=False
    ):
        starts, ends = tokens.offsets[firsts[a:b], 0].tolist(), tokens.offsets[lasts[a:b], 1].tolist()
        best: dict[tuple[int, int], Span] = {}
        for start, end, score in zip(starts, ends, scores[a:b], strict=True):
            if len(best) == top_k:
                break
            text = example.context[start:end].rstrip()
            best.setdefault((start, len(text)), Span(text, start, start + len(text), score))
        spans[example.id] = tuple(best.values())
        margins[example.id] = null - scores[a] if best else NO_SPAN_MARGIN
    return Predictions(spans, margins)
