"""An update: the schedule, clipping, the optimizer's step and the moving average of weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from qa_lib.config import TrainingConfig


class Optimizer:
    def __init__(self, model: nn.Module, config: TrainingConfig, steps: int) -> None:
        self.config, self.steps = config, steps
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.average = {
            name: weight.detach().clone() for name, weight in self.weights.items() if config.average
        }
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.weights.items():
            new = name.startswith(("head.", "embedder.mix."))
            rate = (new and config.head_learning_rate) or config.learning_rate
            decay = config.weight_decay if weight.ndim > 1 else 0.0  # not for biases and norms
            groups.setdefault((rate, decay), []).append(weight)
        settings = [
            {"params": each, "peak": rate, "weight_decay": decay} for (rate, decay), each in groups.items()
        ]
        self.inner = (
            torch.optim.AdamW(settings, fused=True)
            if config.optimizer == "adamw"
            else torch.optim.Adadelta(settings, foreach=True)
        )

    def schedule(self, step: int) -> float:
        """The share of the peak learning rate: up and down in straight lines, or constant for Adadelta."""
        if self.config.optimizer == "adadelta":
            return 1.0
        rising = round(self.config.warmup * self.steps)
        return (step + 1) / rising if step < rising else (self.steps - step) / (self.steps - rising)

    @torch.no_grad()
    def update(self, step: int) -> None:
        for group in self.inner.param_groups:
            group["lr"] = group["peak"] * self.schedule(step)
        nn.utils.clip_grad_norm_(self.weights.values(), self.config.clip)
        self.inner.step()
        decay = min(self.config.average, (1 + step) / (10 + step))  # a short run forgets its random start
        if self.average:
            get_ema_multi_avg_fn(decay)(list(self.average.values()), list(self.weights.values()), None)

    @torch.no_grad()
    def swap_average(self) -> None:
        for name, average in self.average.items():
            self.average[name] = self.weights[name].clone()
            self.weights[name].copy_(average)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        self.swap_average()
        yield
        self.swap_average()

    def state(self) -> dict[str, Tensor]:
        """All that updates have changed, as "part/weight's name"."""
        state = {f"average/{name}": average for name, average in self.average.items()}
        for name, weight in self.weights.items():
            state |= {
                f"{part}/{name}": x
                for part, x in {"weight": weight, **self.inner.state.get(weight, {})}.items()
            }
        return {key: x.detach().cpu().contiguous() for key, x in state.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        for key, x in state.items():
            part, name = key.split("/", 1)
            weight = self.weights[name]
            if part in ("weight", "average"):
                (weight if part == "weight" else self.average[name]).copy_(x)
            else:
                on_host = part == "step" and self.config.optimizer == "adadelta"  # where torch keeps it
                self.inner.state[weight][part] = x.to("cpu" if on_host else weight.device, copy=True)
