"""Scaled dot-product attention, by the fastest route for the device."""

from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from qa_lib.models.cpu.tuning import Dropout
from qa_lib.models.states import MASKED

# Not cuDNN's, which plans anew for each shape of batch
ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def in_cpu_bf16(x: Tensor) -> bool:
    return x.is_cpu and torch.is_autocast_enabled("cpu")


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool = False,
    scale: float | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """[B, heads, T, D] to [B, T, heads, D]. `mask`, [B, 1, 1, T], is false at the padding, which is last."""
    mask = None if causal else mask  # no real token sees the padding anyway
    if not in_cpu_bf16(query):
        with sdpa_kernel(ANY_SHAPE) if query.is_cuda else nullcontext():
            states = F.scaled_dot_product_attention(query, key, value, mask, dropout, causal, scale=scale)
        return states.transpose(1, 2)
    # At a window's length, two bf16 products beat the CPU's flash kernel threefold.
    batch, heads, length, width = query.shape
    spare = -length % 16  # softmax is up to twice as fast on whole vectors of 16
    key, value = (F.pad(x, (0, 0, 0, spare)).flatten(0, 1) for x in (key, value))
    if causal:
        seen = torch.ones(length, length, dtype=torch.bool).tril()
    elif mask is None:
        seen = torch.ones(length, dtype=torch.bool)
    else:
        seen = mask.expand(batch, heads, 1, -1).flatten(0, 1)
    bias = torch.where(F.pad(seen, (0, spare)), 0, MASKED).to(query.dtype)
    weights = torch.baddbmm(bias, query.flatten(0, 1), key.mT, alpha=scale or width**-0.5).softmax(-1)
    return (Dropout(dropout)(weights) @ value).unflatten(0, (batch, heads)).transpose(1, 2)
