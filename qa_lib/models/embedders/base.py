"""What every embedder provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.models.states import States

Batch = dict[str, Any]


class Tokens(NamedTuple):
    ids: np.ndarray  # [T], in any form that the embedder's `pack` understands
    offsets: np.ndarray  # [T, 2]: each token's characters in the text, without blanks around them


class Embedder(nn.Module):
    """Owns a tokenizer and a way to pack tokens, and turns a packed batch into states."""

    width: int
    joint = False  # whether the question and the context form one sequence
    quantises = False  # whether it can predict in int8
    ignores_padding = True  # otherwise only windows of one length are predicted together
    special_tokens = 0  # added to each window
    longest = 2**31  # window that it can read
    cpu_batch_tokens = 8192  # more than this in one pass falls out of the cache
    saved_apart: tuple[str, ...] = ()  # prefixes of the weights that `save` writes itself

    @classmethod
    def create(cls, config: Config, train: Dataset) -> Self:
        """An embedder with its pretrained weights, ready to be trained on `train`."""
        return cls(config.embedder)

    @classmethod
    def restore(cls, config: Config, folder: Path) -> Self:
        """An embedder of the shape that `save` described. The reader then fills in its weights."""
        return cls(config.embedder)

    def save(self, folder: Path, head: nn.Module) -> None:
        """Write what `restore` needs besides the weights, such as a vocabulary."""

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        raise NotImplementedError

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        raise NotImplementedError

    def forward(self, batch: Batch) -> States:
        raise NotImplementedError

    def precompute(self, texts: Sequence[np.ndarray]) -> None:
        """A chance to do once the work that every epoch would repeat on these questions and contexts."""

    def facts(self, data: Dataset) -> dict[str, Any]:
        """What a run should record about the embedder."""
        return {}


def padded(rows: Sequence[Any], fill: int = 0, dtype: type = np.int64) -> Tensor:
    table: np.ndarray = np.full((len(rows), max(1, *map(len, rows))), fill, dtype)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(table)


def mask_of(lengths: Sequence[int]) -> Tensor:
    return torch.from_numpy(np.arange(max(1, *lengths)) < np.array(lengths)[:, None])
