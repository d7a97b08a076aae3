"""What every embedder provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.models.states import States
from qa_lib.models.tokens import Batch, Packer


class Embedder(nn.Module, Packer):
    """Owns a tokenizer and a way to pack tokens, and turns a packed batch into states."""

    width: int
    quantises = False  # whether it can predict in int8
    recordable = (
        False  # whether a GPU can replay its work: that needs no value from the GPU, and heeds `multiple`
    )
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

    def forward(self, batch: Batch) -> States:
        raise NotImplementedError

    def precompute(self, texts: Sequence[np.ndarray]) -> None:
        """A chance to do once the work that every epoch would repeat on these questions and contexts."""

    def facts(self, data: Dataset) -> dict[str, Any]:
        """What a run should record about the embedder."""
        return {}


def as_tensors(batch: Batch, device: torch.device) -> Batch:
    """From pinned memory, a copy to a GPU doesn't wait for the work before it."""
    tensors = {
        name: torch.as_tensor(x) for name, x in batch.items() if isinstance(x, np.ndarray | torch.Tensor)
    }
    pins = device.type == "cuda"
    return batch | {
        name: (x.pin_memory() if pins else x).to(device, non_blocking=pins) for name, x in tensors.items()
    }
