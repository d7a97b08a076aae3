"""From logits to each question's best spans and null margin."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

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

    def fill(self, rows: np.ndarray, logits: Tensor, blank: np.ndarray, max_answer: int | None) -> None:
        """Take the best legal spans from the [B, 1 + C, 2] logits of these windows."""
        self.null[rows] = logits[:, 0].sum(-1).numpy()
        if reach := min(max_answer or blank.shape[1], blank.shape[1]):
            start, end = logits[:, 1:].masked_fill(torch.from_numpy(blank)[..., None], -torch.inf).unbind(-1)
            ends = F.pad(end, (0, reach - 1), value=-torch.inf).unfold(1, reach, 1)  # [B, C, reach]
            # The K best spans begin at the K starts whose own best spans are best.
            firsts = (start + ends.amax(2)).topk(min(self.score.shape[1], start.shape[1])).indices
            windows = torch.arange(len(rows))[:, None]
            spans = (start[windows, firsts][..., None] + ends[windows, firsts]).flatten(1)
            score, index = spans.topk(min(self.score.shape[1], spans.shape[1]))
            first, found = firsts[windows, index // reach], np.s_[rows, : score.shape[1]]
            self.score[found], self.first[found] = score.numpy(), first.numpy()
            self.last[found] = (first + index % reach).numpy()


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
