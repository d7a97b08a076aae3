"""The opt-in fast mode: a BERT-like encoder's linear layers in 8-bit integers.

An input's scale is fixed or belongs to its own token, so an answer doesn't depend on the rest of the batch.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from qa_lib.data.dataset import Dataset
from qa_lib.data.demo import load_demo
from qa_lib.models.cpu.kernels import THEN_GELU, Forward, linear_layers
from qa_lib.models.cpu.tuning import passes

HEADROOM = 1.2  # for inputs beyond those of the calibration


def calibration_data() -> Dataset:
    """A few demo questions, each on three passages joined, as real passages are longer."""
    train = load_demo()[0]
    joined = (
        (train[n], " ".join(train[n - 6 * back].context for back in range(3)))
        for n in range(0, len(train), 29)
    )
    return Dataset(
        (example._replace(context=context, answers=()) for example, context in joined), labelled=False
    )


@cache
def largest_weight() -> int:
    """0 if there are no kernels. Without VNNI, they add pairs of products in 16 bits, which 127 overflows."""
    ones = torch.ones(64, 64)

    def is_exact(largest: int) -> bool:
        return passes(lambda: _product(ones, ones[0], largest=largest)(127 * ones).allclose(ones * 8129))

    return next(filter(is_exact, (127, 63)), 0)


def int8_forwards(model: Any, calibrate: Callable[[], object]) -> dict[nn.Module, Forward]:
    peaks: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = inputs[0].flatten(0, -2).abs().amax(0).float()
        peaks[layer] = torch.maximum(peak, peaks.get(layer, peak))

    layers = list(linear_layers(model))
    hooks = [layer.register_forward_pre_hook(watch) for layer, _ in layers]
    calibrate()
    for hook in hooks:
        hook.remove()
    forwards = {}
    for layer, owner in layers:
        after_gelu = layer.in_features > model.config.hidden_size
        forwards[owner] = (
            _by_token(layer) if after_gelu else _by_channel(layer, peaks[layer], owner is not layer)
        )
    return forwards


def _product(weight: Tensor, bias: Tensor | None, gelu: bool = False, largest: int = 0) -> Forward:
    """Multiplies inputs that are already whole numbers from -127 to 127."""
    scales = weight.abs().amax(1).clamp(min=1e-12) / (largest or largest_weight())
    packed = torch.ops.onednn.qlinear_prepack(
        (weight / scales[:, None]).round().to(torch.int8), [1024, weight.shape[1]]
    )
    zeros = torch.zeros(len(weight), dtype=torch.long)

    def product(x: Tensor) -> Tensor:
        unsigned = x.to(torch.int8).view(torch.uint8).bitwise_xor_(128)  # signed inputs miss the fast kernel
        return torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, packed, scales, zeros, bias, 1.0, 0, x.dtype, *THEN_GELU[gelu]
        )

    return product


def _by_channel(layer: nn.Linear, peak: Tensor, gelu: bool) -> Forward:
    """A few channels are always large. Move half of their size into the weights (Xiao et al., 2023)."""
    smooth = peak.clamp(min=1e-3).sqrt()
    gain = (127 / (HEADROOM * smooth.max() * smooth)).bfloat16()
    product = _product(layer.weight.detach() / gain, layer.bias.detach(), gelu)
    return lambda x: product((x * gain).round_().clamp_(-127, 127))


def _by_token(layer: nn.Linear) -> Forward:
    """After GELU a few tokens are large, and nothing is below -0.2."""
    product, bias = _product(layer.weight.detach(), None), layer.bias.detach()

    def forward(x: Tensor) -> Tensor:
        scale = x.amax(-1, keepdim=True).clamp_(min=0.2) / 126
        return torch.addcmul(bias.to(x.dtype), product(x.div_(scale).round_()), scale)

    return forward
