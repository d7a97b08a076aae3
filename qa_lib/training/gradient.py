"""The gradient of a batch's mean loss: each process takes its share, in passes that fit the device."""

import math
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from qa_lib.models.cuda import Replays
from qa_lib.models.model import Model
from qa_lib.models.tokens import Batch
from qa_lib.models.windows import Windows
from qa_lib.parts import patches
from qa_lib.training.group import Group, unaveraged


class Gradient:
    def __init__(self, model: Model, windows: Windows, group: Group) -> None:
        self.model, self.windows, self.group = model, windows, group
        # QANet drops layers at random, and the user's code may do anything.
        varies = (
            model.config.head.name == "qanet" or model.config.parts.given() or patches("qa_lib.models.heads")
        )
        self.shared = group.share(model, skips_layers=bool(varies))
        records = group.device.type == "cuda" and group.size == 1 and model.embedder.recordable and not varies
        self.backward = partial(_backward, model, self.shared)
        self.replays = Replays(self.backward, model.device) if records else None
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]

    def of(self, batch: np.ndarray, step: int) -> Tensor:
        """Leave the gradient on the weights, and return the loss."""
        if not self.model.training:
            self.model.train()
        while True:
            # In a group, the others may have averaged already.
            with suppress(torch.OutOfMemoryError) if self.group.size == 1 else nullcontext():
                self._start(step)
                return self._passes(batch)
            self.replays = None  # records keep their memory to themselves, and an update needs some too
            self.model.halve_batches()

    def _start(self, step: int) -> None:
        """Seeding each step makes dropout depend on where the run is, not on how it got there."""
        sequence = np.random.SeedSequence([self.model.config.training.seed, step, self.group.rank])
        torch.default_generator.manual_seed(seed := int(sequence.generate_state(1)[0]))
        if self.group.device.type != "cpu":
            torch.get_device_module(self.group.device).manual_seed(seed)
        if not self.replays:
            self.model.zero_grad()
        elif gradients := [weight.grad for weight in self.weights if weight.grad is not None]:
            torch._foreach_zero_(gradients)  # a record adds to these very tensors

    def _passes(self, batch: np.ndarray) -> Tensor:
        model, share = self.model, batch[self.group.rank :: self.group.size]
        weight = self.group.size / len(batch)  # DDP averages over processes
        if not len(share):  # an idle process must still join the averaging
            share, weight = batch[:1], 0.0
        needed = math.ceil(len(share) * self.windows.length[share].max() / max(1, model.batch_tokens))
        passes = np.array_split(share, min(len(share), max(needed, model.config.training.accumulation)))
        total = torch.zeros((), device=model.device)
        for rows in passes:
            inputs = model.pack(self.windows, rows) | {"weight": total.new_full((), weight)}
            with nullcontext() if rows is passes[-1] else unaveraged(self.shared):
                total += (self.replays or self.backward)(inputs)
        return total


def _backward(model: Model, shared: nn.Module, inputs: Batch) -> Tensor:
    loss = model.loss(shared(inputs), inputs["labels"], inputs.get("shares")) * inputs["weight"]
    loss.backward()
    return loss.detach()
