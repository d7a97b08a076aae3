"""A score for "no answer", from what the passage leaves unmatched in the question."""

import torch
from torch import Tensor, nn

from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.layers import Logits, masked_softmax
from qa_lib.models.states import MASKED, States


class Unmatched(nn.Module):
    """Compares each word of the question with its best match near the likely answer, and pools all."""

    def __init__(self, width: int, modelled: int, dropout: float) -> None:
        super().__init__()
        self.nearness, self.compare = nn.Linear(modelled, 1, bias=False), nn.Linear(3 * width, width)
        self.judge = nn.Sequential(
            nn.Linear(2 * (width + modelled), width), nn.ReLU(), Dropout(dropout), Logits(width, 1)
        )

    def forward(self, states: States, starts: Tensor, ends: Tensor, logits: Tensor) -> Tensor:
        """`logits` with the score added at position 0. `starts` and `ends` are the states behind them."""
        q, asked, c, mask = states
        first = torch.arange(mask.shape[1], device=mask.device) == 0
        words = (mask & (~first | ~mask[:, 1:2]))[..., None]  # an empty passage has only position 0
        similarity = c @ q.mT * q.shape[2] ** -0.5 + self.nearness(starts)  # [B, 1 + C, Q]
        match = masked_softmax(similarity, words, 1).mT @ c
        left = self.compare(torch.cat([q, q * match, q - match], -1)).relu() * asked[..., None]
        likely = logits.masked_fill(~words, MASKED).softmax(1).to(starts.dtype)
        answer = [(likely[..., n, None] * x).sum(1) for n, x in enumerate([starts, ends])]
        pooled = torch.cat([left.amax(1), left.sum(1) / asked.sum(1, keepdim=True), *answer], -1)
        return logits + first[:, None] * self.judge(pooled)[:, None]
