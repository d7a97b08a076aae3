"""fp32 products through NumPy. On an AMD CPU, its OpenBLAS is a third faster than torch's MKL."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qa_lib.models.cpu.tuning import passes


@cache
def gains_by_numpy() -> bool:
    return torch.backends.mkl.is_available() and passes(
        lambda: "AMD" in torch.cpu.get_capabilities()["cpu_name"]
    )


def _product(a: Tensor, b: Tensor) -> Tensor:
    result = a.new_empty(*a.shape[:-1], b.shape[1])
    with np.errstate(all="ignore"):  # the training loop reports a loss that isn't finite
        np.matmul(a.flatten(0, -2).numpy(force=True), b.numpy(force=True), result.flatten(0, -2).numpy())
    return result


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight.T).add_(bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        (x, weight), rows = context.saved_tensors, gradient.flatten(0, -2)
        of_x, of_weight, of_bias = context.needs_input_grad
        return (
            _product(gradient, weight) if of_x else None,
            _product(rows.T, x.flatten(0, -2)) if of_weight else None,
            rows.sum(0) if of_bias else None,
        )


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        plain = x.is_cpu and x.ndim > 1 and self.bias is not None and not torch.is_autocast_enabled("cpu")
        if plain and not torch.compiler.is_compiling() and gains_by_numpy():
            return _Affine.apply(x, self.weight, self.bias)
        return super().forward(x)
