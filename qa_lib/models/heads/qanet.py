"""QANet (Yu et al., 2018): convolutions and self-attention in place of BiDAF's LSTMs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.config import HeadConfig
from qa_lib.models.cpu.attention import attend
from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.heads.bidaf import BidirectionalAttention, Projection
from qa_lib.models.layers import Logits, with_words
from qa_lib.models.states import States

LAST_LAYER_DROPOUT = 0.1  # the paper's; it rises to this from 0 at the first layer


class SeparableConvolution(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, (1, kernel), padding="same", groups=width, bias=False)
        self.pointwise = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # [B, T, H] already is a one-row image with its channels last, so nothing is copied.
        image = (x * mask[..., None])[:, None].permute(0, 3, 1, 2)
        return self.pointwise(self.depthwise(image)[:, :, 0].mT).relu()


class SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = next(heads for heads in (4, 2, 1) if width % heads == 0)
        self.inputs, self.output = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.inputs(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.output(attend(query, key, value, mask[:, None, None]).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner, self.outer = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.outer(self.inner(x).relu())


def sinusoids(x: Tensor) -> Tensor:
    """The position signal for [B, T, H] states."""
    channels = torch.arange(x.shape[2], device=x.device)
    angles = torch.arange(x.shape[1], device=x.device)[:, None] / 10_000 ** (channels // 2 * 2 / x.shape[2])
    return (angles + channels % 2 * torch.pi / 2).sin().to(x.dtype)


class Encoder(nn.Module):
    """Blocks of residual layers: convolutions, self-attention, feed-forward."""

    def __init__(self, config: HeadConfig, blocks: int, convolutions: int, kernel: int) -> None:
        super().__init__()
        width = config.hidden
        self.layers = nn.ModuleList()
        for _ in range(blocks):
            self.layers.extend(SeparableConvolution(width, kernel) for _ in range(convolutions))
            self.layers.extend([SelfAttention(width), FeedForward(width)])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.layers)
        self.block_size = convolutions + 2
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        positions = sinusoids(x)
        for index, (norm, layer) in enumerate(zip(self.norms, self.layers, strict=True)):
            if index % self.block_size == 0:
                x = x + positions
            dropping = self.training and self.dropout.p
            survival = 1 - LAST_LAYER_DROPOUT * (index + 1) / len(self.layers) if dropping else 1
            if survival == 1 or torch.rand(()) < survival:
                x = torch.add(x, self.dropout(layer(norm(x), mask)), alpha=1 / survival)
        return F.layer_norm(x, x.shape[-1:])


class QANetHead(nn.Module):
    def __init__(self, width: int, config: HeadConfig) -> None:
        super().__init__()
        hidden = config.hidden
        self.projection = Projection(width, config)
        self.embedding_encoder = Encoder(config, blocks=1, convolutions=4, kernel=7)
        self.attention, self.matching = BidirectionalAttention(hidden, coattention=True), config.matching
        if self.matching:
            self.attention.favour_like_states()
        self.resize = nn.Linear(4 * hidden, hidden)
        self.model_encoder = Encoder(config, config.blocks, convolutions=2, kernel=5)
        self.start, self.end = Logits(2 * hidden, 1), Logits(2 * hidden, 1)

    def encode(self, states: States) -> States:
        def side(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
            x = self.embedding_encoder(words := self.projection(x), mask)
            return with_words(x, 3 * words) if self.matching else x, mask  # to outweigh the position signal

        return States(*side(*states[:2]), *side(*states[2:]))

    def to_question(self, states: States) -> Tensor:
        return self.attention.similarity(self.encode(states)).softmax(2)

    def forward(self, states: States) -> Tensor:
        mask = states.context_mask
        attended = self.resize(self.attention(self.encode(states)))
        first = self.model_encoder(attended, mask)  # the same weights, three times
        second = self.model_encoder(first, mask)
        third = self.model_encoder(second, mask)
        return torch.cat(
            [self.start(torch.cat([first, second], -1)), self.end(torch.cat([first, third], -1))], -1
        )
