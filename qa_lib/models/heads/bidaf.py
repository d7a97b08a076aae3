"""Bidirectional attention flow (Seo et al., 2017), as report 1's baseline builds it."""

from typing import Any

import torch
from torch import Tensor, nn

from qa_lib.config import HeadConfig
from qa_lib.errors import InputError
from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.heads.unmatched import Unmatched
from qa_lib.models.layers import BiRNN, Highway, Logits, masked_softmax, with_words
from qa_lib.models.states import MASKED, States


class BidirectionalAttention(nn.Module):
    """Joins each context state c to a summary a of the question and b of the context: [c, a, c∘a, c∘b]."""

    def __init__(self, width: int, coattention: bool = False) -> None:
        super().__init__()
        self.coattention = coattention  # QANet's b, one for each position; BiDAF has one for all
        self.weights = nn.Parameter(torch.empty(3, width).uniform_(-(width**-0.5), width**-0.5))

    def favour_like_states(self) -> None:
        """Start as a scaled dot product. With random weights, like states score as any others do."""
        nn.init.zeros_(self.weights)
        nn.init.constant_(self.weights[2], self.weights.shape[1] ** -0.5)

    def similarity(self, states: States) -> Tensor:
        """w·[c, q, c∘q] for every pair of a context and a question state, without building the pairs."""
        q, question_mask, c, _ = states
        for_c, for_q, for_both = self.weights.to(c.dtype)
        similarity = c @ (q * for_both + for_c).mT + (q * for_q).sum(-1)[:, None]  # [B, C, Q]
        return similarity.masked_fill(~question_mask[:, None], MASKED)

    def forward(self, states: States) -> Tensor:
        q, _, c, context_mask = states
        similarity = self.similarity(states)
        to_question = similarity.softmax(2)
        a = to_question @ q
        if self.coattention:
            b = to_question @ (masked_softmax(similarity, context_mask[..., None], 1).mT @ c)
        else:
            b = masked_softmax(similarity.amax(2), context_mask, 1)[:, None] @ c  # [B, 1, D]
        return torch.cat([c, a, c * a, c * b], -1)


class Projection(nn.Sequential):
    """From the embedder's width to the head's, through a highway network."""

    def __init__(self, width: int, config: HeadConfig) -> None:
        projection = nn.Linear(width, config.hidden, bias=False)
        if config.matching:  # it keeps the vectors' lengths and angles
            nn.init.orthogonal_(projection.weight)
        super().__init__(Dropout(config.dropout), projection, Highway(config.hidden, shut=config.matching))


class BidafHead(nn.Module):
    def __init__(self, width: int, config: HeadConfig, attention: Any = BidirectionalAttention) -> None:
        super().__init__()
        hidden, dropout = config.hidden, config.dropout
        encoded = 2 * hidden if config.contextual else hidden
        self.projection = Projection(width, config)
        self.encoder = BiRNN(hidden, hidden, dropout) if config.contextual else None
        self.attention, self.matching = attention(encoded), config.matching
        if self.matching and isinstance(self.attention, BidirectionalAttention):
            self.attention.favour_like_states()
        self.modelling = BiRNN(4 * encoded, hidden, dropout, layers=2)
        self.end_modelling = BiRNN(2 * hidden, hidden, dropout)
        self.from_attention = nn.Linear(4 * encoded, 2, bias=False)
        self.start, self.end = Logits(2 * hidden, 1), Logits(2 * hidden, 1)
        self.unmatched = Unmatched(encoded, 2 * hidden, dropout) if config.unmatched else None

    def encode(self, states: States) -> States:
        def side(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
            words = self.projection(x)
            x = self.encoder(words, mask) if self.encoder else words
            return with_words(x, words) if self.matching else x, mask

        return States(*side(*states[:2]), *side(*states[2:]))

    def to_question(self, states: States) -> Tensor:
        if not hasattr(self.attention, "similarity"):
            raise InputError("To show its attention, your layer needs a method similarity(states).")
        return self.attention.similarity(self.encode(states)).softmax(2)

    def forward(self, states: States) -> Tensor:
        mask, encoded = states.context_mask, self.encode(states)
        attended = self.attention(encoded)  # the paper's G
        modelled = self.modelling(attended, mask)  # M
        ends = self.end_modelling(modelled, mask)  # M²
        logits = self.from_attention(attended) + torch.cat([self.start(modelled), self.end(ends)], -1)
        return self.unmatched(encoded, modelled, ends, logits) if self.unmatched else logits
