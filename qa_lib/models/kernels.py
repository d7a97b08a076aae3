"""Faster routes to a transformer's results on the CPU. Its classes and weights stay as they are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from qa_lib.models.layers import Dropout
from qa_lib.models.states import MASKED

# Encoders whose attention is plain, and whose layers end in a LayerNorm that keeps states small.
BERT_LIKE = ("bert", "roberta", "xlm-roberta", "distilbert", "electra", "camembert")


def in_cpu_bf16(x: Tensor) -> bool:
    return x.is_cpu and torch.is_autocast_enabled("cpu")


def attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """At a window's length, two bf16 products beat the CPU's flash kernel threefold."""
    if not in_cpu_bf16(query):
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    batch, heads, length, width = query.shape
    bias = query.new_zeros(()) if mask is None else torch.where(mask[:, :, :1], 0, MASKED).to(query.dtype)
    scores = torch.baddbmm(
        bias.expand(batch, heads, 1, length).flatten(0, 1),
        query.flatten(0, 1),
        key.flatten(0, 1).mT,
        beta=mask is not None,
        alpha=options.get("scaling") or width**-0.5,
    )
    weights = scores.softmax(-1)
    if options.get("dropout"):
        weights = Dropout(options["dropout"])(weights)
    return (weights @ value.flatten(0, 1)).unflatten(0, (batch, heads)).transpose(1, 2), None


AttentionInterface.register("qa_lib", attention)
AttentionMaskInterface.register("qa_lib", sdpa_mask)


def _to_bf16(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.bfloat16() if in_cpu_bf16(output) else output


def tune_for_cpu(model: Any) -> None:
    for module in model.modules():
        if type(getattr(module, "act", None)).__name__ == "NewGELUActivation":  # GPT's, in eight passes
            module.act = nn.GELU("tanh")
    if model.config.model_type in BERT_LIKE and not model.config.is_decoder:
        model.set_attn_implementation("qa_lib")
        # Autocast alone leaves the residual stream in fp32, and converts it again for every product.
        model.embeddings.register_forward_hook(_to_bf16)


def _packed_bf16(weight: Tensor, bias: Tensor, gelu: bool) -> Callable[[Tensor], Tensor]:
    packed, bias = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), 1024), bias.bfloat16()
    then = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.bfloat16(), packed, bias, *then)


@contextmanager
def packed_weights(model: Any) -> Iterator[None]:
    """For prediction: put each weight in oneDNN's layout once, and fuse GELU into its product."""
    forwards: dict[nn.Module, Callable[[Tensor], Tensor]] = {}
    for parent in model.modules():
        gelu = type(getattr(parent, "intermediate_act_fn", None)).__name__ == "GELUActivation"
        for layer in parent.children():
            transposed = type(layer).__name__ == "Conv1D"  # GPT's linear layer
            if (transposed or type(layer) is nn.Linear) and layer.bias is not None:
                weight = (layer.weight.T if transposed else layer.weight).detach().contiguous()
                forwards[parent if gelu else layer] = _packed_bf16(weight, layer.bias.detach(), gelu)
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward
