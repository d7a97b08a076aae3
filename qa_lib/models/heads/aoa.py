"""Attention-over-Attention (Cui et al., 2017): as a pointer, and as report 1's rescaling."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from qa_lib.config import HeadConfig
from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.heads.simple import LinearHead
from qa_lib.models.layers import BiRNN, masked_softmax
from qa_lib.models.states import MASKED, States


def log_attention_over_attention(context: Tensor, question: Tensor, states: States) -> Tensor:
    """The log of s = αβ, a distribution over the context's positions: [B, 1 + C]."""
    in_context, in_question = states.context_mask[..., None], states.question_mask[:, None]
    with torch.autocast(context.device.type, enabled=False):
        match = context.float() @ question.float().mT  # the paper's M: [B, 1 + C, Q]
    log_alpha = match.masked_fill(~in_context, MASKED).log_softmax(1)  # where each question token looks
    rows = masked_softmax(match, in_question, 2) * in_context
    beta = rows.sum(1) / in_context.sum(1)  # how much each question token counts
    log_beta = beta.clamp(min=1e-30).log()[:, None].masked_fill(~in_question, MASKED)
    return (log_alpha + log_beta).logsumexp(2)


def _rows(context: Tensor, question: Tensor, states: States) -> Tensor:
    return masked_softmax(context.float() @ question.float().mT, states.question_mask[:, None], 2)


class AoAHead(nn.Module):
    """One attention for starts and one for ends. "No answer" competes as a position of the context."""

    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.encoder = BiRNN(width, config.hidden, config.dropout, cell=nn.GRU) if config.contextual else None
        width = 2 * config.hidden if config.contextual else width
        self.keys = nn.Linear(width, 2 * config.hidden, bias=False)
        self.queries = nn.Linear(width, 2 * config.hidden)
        self.scale = config.hidden**-0.5

    def encode(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.dropout(x)
        return self.encoder(x, mask) if self.encoder else x

    def pairs(self, states: States) -> Iterator[tuple[Tensor, Tensor]]:
        """The context's and the question's states for starts, and those for ends."""
        keys = self.keys(self.encode(states.context, states.context_mask))
        queries = self.queries(self.encode(states.question, states.question_mask)) * self.scale
        return zip(keys.chunk(2, -1), queries.chunk(2, -1), strict=True)

    def to_question(self, states: States) -> Tensor:
        return torch.stack([_rows(*pair, states) for pair in self.pairs(states)]).mean(0)

    def forward(self, states: States) -> Tensor:
        return torch.stack([log_attention_over_attention(*pair, states) for pair in self.pairs(states)], -1)


class RescaleHead(LinearHead):
    """Report 1's variant: multiply each state by its attention, then apply the linear head.

    [CLS] is weighted as one more context position. The weights of [SEP] and of the question can't matter,
    since no span may use them.
    """

    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__(width, config)
        self.scaling = config.scaling

    def question(self, states: States) -> Tensor:
        """Unscaled, the dot products are so large that a few tokens take all the weight."""
        return (
            states.question * states.question.shape[2] ** -0.5
            if self.scaling == "scaled"
            else states.question
        )

    def to_question(self, states: States) -> Tensor:
        return _rows(states.context, self.question(states), states)

    def weights(self, states: States) -> Tensor:
        length = states.context_mask.sum(1, keepdim=True)
        if self.scaling == "shrink-only":
            return states.context_mask / length
        weights = log_attention_over_attention(states.context, self.question(states), states).exp()
        return weights if self.scaling == "attention" else weights * length

    def forward(self, states: States) -> Tensor:
        return self.output(states.context * self.weights(states)[..., None])
