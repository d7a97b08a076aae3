"""Report 2's three depths of output layer: none, linear and convolutional."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.config import HeadConfig
from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.layers import Logits, rows_at
from qa_lib.models.states import States


class NoHead(nn.Module):
    """No parameters: starts are scored against the question's first state, and ends against its last."""

    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        self.width = width

    def forward(self, states: States) -> Tensor:
        last = states.question_mask.sum(1, keepdim=True) - 1
        ends = rows_at(states.question, F.pad(last, (1, 0)))  # [B, 2, D]
        with torch.autocast(ends.device.type, enabled=False):
            context, ends = (F.layer_norm(x.float(), (self.width,)) for x in (states.context, ends))
            return context @ ends.mT * self.width**-0.5


class LinearHead(nn.Module):
    """Devlin et al. (2018): one vector for starts and one for ends."""

    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        self.output = Logits(width, 2)

    def forward(self, states: States) -> Tensor:
        return self.output(states.context)


class ConvHead(nn.Module):
    """Two convolutions over three tokens each, then the linear layer."""

    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3 * each, config.hidden) for each in (width, config.hidden))
        self.dropout = Dropout(config.dropout)
        self.output = Logits(config.hidden, 2)

    def forward(self, states: States) -> Tensor:
        x = states.context
        for layer in self.layers:
            # As a product over shifted copies, it needs no new kernel for each length.
            x = F.pad(x * states.context_mask[..., None], (0, 0, 1, 1))
            x = self.dropout(F.gelu(layer(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], -1))))
        return self.output(x)
