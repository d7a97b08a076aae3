"""An embedder and a head, as one module that trains, predicts, saves and loads."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.models import cuda
from qa_lib.models.cpu.tuning import tune_memory
from qa_lib.models.embedders import embedder_class
from qa_lib.models.embedders.base import Embedder, as_tensors
from qa_lib.models.exported import require_weights
from qa_lib.models.hardware import device_name, find_device, gpu_batch_tokens, uses_bf16
from qa_lib.models.heads import HEADS
from qa_lib.models.predictor import Predictor
from qa_lib.models.states import MASKED
from qa_lib.models.tokens import Batch
from qa_lib.models.windows import Windows


class Model(nn.Module, Predictor):
    embedder: Embedder
    shortfalls = 0  # how often the device has run out of memory

    def __init__(self, config: Config, embedder: Embedder) -> None:
        super().__init__()
        tune_memory()
        self.config = config
        self.precision: str = config.training.precision
        if self.precision == "int8" and not embedder.quantises:
            raise InputError(
                f"precision='int8' needs a BERT-like encoder, and {config.embedder.name} is none."
            )
        self.embedder = embedder
        own = config.parts
        head: Any = own.head.require("head") if own.head else HEADS[config.head.name]
        layers = {"attention": own.attention.require("attention")} if own.attention else {}
        self.head = head(embedder.width, config.head, **layers)
        trained = getattr(embedder, "trained_head", None)
        self.head_is_pretrained = bool(trained) and config.head.name == "linear"
        if self.head_is_pretrained:
            self.head.get_submodule("output").load_state_dict(trained or {})
        self.eval()  # one mode for all parts: transformers loads its own in this one

    @classmethod
    def create(cls, config: Config, train: Dataset) -> "Model":
        return cls(config, embedder_class(config).create(config, train))

    @classmethod
    def restore(cls, config: Config, folder: Path) -> "Model":
        require_weights(folder, "Training")
        model = cls(config, embedder_class(config).restore(config, folder))
        weights = load_file(folder / "reader.safetensors")
        shapes = [{name: x.shape for name, x in each.items()} for each in (weights, model._own_weights())]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"The weights in {folder} don't fit these settings of the embedder and the head."
            )
        model.load_state_dict(weights, strict=False)
        return model

    def placed(self) -> "Model":
        """On the device that its settings name."""
        return self.to(find_device(self.config.training.device))

    def save(self, folder: Path) -> None:
        self.embedder.save(folder, self.head)
        weights = {name: x.cpu().contiguous().clone() for name, x in self._own_weights().items()}
        save_file(weights, folder / "reader.safetensors")

    def _own_weights(self) -> dict[str, Tensor]:
        apart = tuple(f"embedder.{prefix}" for prefix in self.embedder.saved_apart)
        return {name: x for name, x in self.state_dict().items() if not name.startswith(apart)}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def device_name(self) -> str:  # type: ignore[override]
        return device_name(self.device)

    @property
    def batch_tokens(self) -> int:
        on_cpu = self.device.type == "cpu"
        return (
            self.embedder.cpu_batch_tokens if on_cpu else gpu_batch_tokens(self.device)
        ) >> self.shortfalls

    def halve_batches(self) -> None:
        """For when the device has run out of memory."""
        if not self.batch_tokens:
            raise InputError(f"{self.device} has too little free memory. Choose a smaller window or model.")
        self.shortfalls += 1
        torch.cuda.empty_cache()

    def autocast(self) -> AbstractContextManager[Any]:
        bf16 = uses_bf16(self.precision, self.device)
        return torch.autocast(self.device.type, torch.bfloat16) if bf16 else nullcontext()

    def for_prediction(self) -> AbstractContextManager[None]:
        if not self.embedder.joint:
            return nullcontext()
        from qa_lib.models.cpu import int8, kernels  # they import transformers

        body: Any = self.embedder.model
        if self.precision == "int8":
            if self.device.type == "cpu" and int8.largest_weight():
                return kernels.standing_in(
                    int8.int8_forwards(body, lambda: self.predict(int8.calibration_data()))
                )
            warnings.warn(
                f'int8 has no kernels for {self.device_name}, so this reader runs as with precision="auto".',
                stacklevel=1,
            )
        packs = self.device.type == "cpu" and uses_bf16(self.precision, self.device)
        return kernels.standing_in(kernels.packed_forwards(body) if packs else {})

    def pack(self, windows: Windows, rows: np.ndarray) -> Batch:
        device = self.device
        self.embedder.multiple = cuda.MULTIPLE if device.type == "cuda" and self.embedder.recordable else 1
        labels = {name: x[rows] for name, x in (windows.soft or {"labels": windows.labels}).items()}
        return as_tensors(self.embedder.pack(*windows.tokens(rows)) | labels, device)

    def forward(self, batch: Batch) -> Tensor:
        """Start and end logits, [B, 1 + C, 2]."""
        with self.autocast():
            states = self.embedder(batch)
            logits = self.head(states)
        if getattr(logits, "shape", None) != (expected := (*states.context_mask.shape, 2)):
            raise InputError(
                f"The head {self.config.head.name} must return a start and an end logit for each context "
                f"state, of shape {list(expected)}, and not {list(getattr(logits, 'shape', ()))}."
            )
        return logits.float().masked_fill(~states.context_mask[..., None], MASKED)

    def loss(self, logits: Tensor, labels: Tensor, shares: Tensor | None = None) -> Tensor:
        """The sum over the windows. The user's own may give each window's loss, or their mean."""
        if shares is not None:  # several labels for each window
            return -(logits.log_softmax(1).gather(1, labels).sum(2) * shares).sum()
        if own := self.config.parts.loss:
            return own.require("loss")(logits, labels).mean() * len(labels)
        return span_nll(logits, labels).sum()

    def logits(self, windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Without dropout or gradients, and one batch behind, so that a GPU works while the caller does."""
        if self.training:
            self.eval()
        pending = []
        for rows, logits in self._passes(windows):
            pending.append((rows, cuda.to_host(logits)))
            yield from ((rows, fetch().numpy()) for rows, fetch in pending[:-1])
            del pending[:-1]
        yield from ((rows, fetch().numpy()) for rows, fetch in pending)

    def _passes(self, windows: Windows) -> Iterator[tuple[np.ndarray, Tensor]]:
        left = np.argsort(-windows.length, kind="stable")  # the order of the batches
        while len(left):
            with suppress(torch.OutOfMemoryError):
                for rows in windows.batches(left, self.batch_tokens, self.embedder.ignores_padding):
                    with torch.no_grad():
                        logits = self(self.pack(windows, rows))
                    left = left[len(rows) :]
                    yield rows, logits
            if len(left):
                self.halve_batches()


def span_nll(logits: Tensor, labels: Tensor) -> Tensor:
    """Each window's loss: that of the start plus that of the end."""
    return F.cross_entropy(logits, labels, reduction="none").sum(1)
