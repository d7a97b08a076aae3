"""Layers that embedders and heads share."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.cuda import side_by_side
from qa_lib.models.states import MASKED


class Logits(nn.Linear):
    """An output layer that stays in fp32: bf16 would round many different scores to one."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


def masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    return scores.masked_fill(~mask, MASKED).softmax(dim)


def rows_at(x: Tensor, positions: Tensor) -> Tensor:
    """x[b, positions[b]] for [B, T, D] states, with a gradient that is the same on every run."""
    offsets = torch.arange(x.shape[0], device=x.device)[:, None] * x.shape[1]
    return x.flatten(0, 1).index_select(0, (positions + offsets).flatten()).unflatten(0, positions.shape)


def reversal(mask: Tensor) -> Tensor:
    """Positions that reverse each row's real tokens and leave its padding last."""
    positions = torch.arange(mask.shape[1], device=mask.device)
    return torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)


class BiRNN(nn.Module):
    """A bidirectional LSTM or GRU that padding can't reach.

    Packed sequences would do the same, but miss oneDNN's kernels. Reversing each row keeps them.
    """

    def __init__(
        self, width: int, hidden: int, dropout: float, layers: int = 1, cell: type = nn.LSTM
    ) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.forwards = nn.ModuleList(cell(each, hidden, batch_first=True) for each in widths)
        self.backwards = nn.ModuleList(cell(each, hidden, batch_first=True) for each in widths)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:  # [B, T, width] -> [B, T, 2 * hidden]
        reverse = reversal(mask)
        # Autocast would run cuDNN's RNNs in fp16, whose small gradients vanish. They stay in fp32.
        with torch.autocast("cuda", enabled=False) if x.is_cuda else nullcontext():
            x = x.float() if x.is_cuda else x
            for pair in zip(self.forwards, self.backwards, strict=True):
                x = self.dropout(_both_ways(x, reverse, *pair))
        return x


def _both_ways(x: Tensor, reverse: Tensor, forward: nn.Module, backward: nn.Module) -> Tensor:
    ways = (lambda: forward(x)[0], lambda: rows_at(backward(rows_at(x, reverse))[0], reverse))
    return torch.cat(side_by_side(*ways, x.device), -1)


class Highway(nn.Module):
    """Srivastava et al. (2015)."""

    def __init__(self, width: int, shut: bool, layers: int = 2) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))
        for layer in self.layers if shut else ():  # so that the input passes almost unchanged
            nn.init.constant_(layer.get_parameter("bias")[width:], -3)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            changed, gate = layer(x).chunk(2, -1)
            x = torch.lerp(x.to(gate.dtype), changed.relu(), gate.sigmoid())
        return x


def with_words(states: Tensor, words: Tensor) -> Tensor:
    """Add each word's vector to its state, and normalise, so that like words start with like states."""
    return F.layer_norm(states + words.repeat(1, 1, states.shape[2] // words.shape[2]), states.shape[2:])


class LayerMix(nn.Module):
    """A learned softmax-weighted sum of layers (Peters et al., 2018), each normalised first."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(layers))
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        weights = self.scale * self.weights.softmax(0)
        first, *others = (w * F.layer_norm(x, x.shape[-1:]) for w, x in zip(weights, layers, strict=True))
        return sum(others, first)
