"""Bidirectional attention flow (Seo et al., 2017), as report 1's baseline builds it."""

import torch
from torch import Tensor, nn

from qa_lib.config import HeadConfig
from qa_lib.models.layers import BiRNN, Dropout, Highway, Logits, masked_softmax
from qa_lib.models.states import MASKED, States


class BidirectionalAttention(nn.Module):
    """Joins each context state c to a summary a of the question and b of the context: [c, a, c∘a, c∘b]."""

    def __init__(self, width: int, coattention: bool = False) -> None:
        super().__init__()
        self.coattention = coattention  # QANet's b, one for each position; BiDAF has one for all
        self.weights = nn.Parameter(torch.empty(3, width).uniform_(-(width**-0.5), width**-0.5))

    def forward(self, states: States) -> Tensor:
        q, question_mask, c, context_mask = states
        for_c, for_q, for_both = self.weights.to(c.dtype)
        # w·[c, q, c∘q] for every pair, without building the pairs
        similarity = c @ (q * for_both + for_c).mT + (q * for_q).sum(-1)[:, None]  # [B, C, Q]
        similarity = similarity.masked_fill(~question_mask[:, None], MASKED)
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
        super().__init__(Dropout(config.dropout), projection, Highway(config.hidden))


class BidafHead(nn.Module):
    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        hidden, dropout = config.hidden, config.dropout
        encoded = 2 * hidden if config.contextual else hidden
        self.projection = Projection(width, config)
        self.encoder = BiRNN(hidden, hidden, dropout) if config.contextual else None
        self.attention = BidirectionalAttention(encoded)
        self.modelling = BiRNN(4 * encoded, hidden, dropout, layers=2)
        self.end_modelling = BiRNN(2 * hidden, hidden, dropout)
        self.from_attention = nn.Linear(4 * encoded, 2, bias=False)
        self.start, self.end = Logits(2 * hidden, 1), Logits(2 * hidden, 1)

    def encode(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.projection(x)
        return self.encoder(x, mask) if self.encoder else x

    def forward(self, states: States) -> Tensor:
        question, question_mask, context, mask = states
        encoded = States(
            self.encode(question, question_mask), question_mask, self.encode(context, mask), mask
        )
        attended = self.attention(encoded)  # the paper's G
        modelled = self.modelling(attended, mask)  # M
        ends = self.end_modelling(modelled, mask)  # M²
        return self.from_attention(attended) + torch.cat([self.start(modelled), self.end(ends)], -1)
