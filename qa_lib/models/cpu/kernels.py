"""Faster routes to a transformer's results on the CPU. Its classes and weights stay as they are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.models.openai import modeling_openai

from qa_lib.models.cpu.attention import attend, in_cpu_bf16
from qa_lib.models.cpu.tuning import Dropout, passes

# Encoders whose attention is plain, and whose layers end in a LayerNorm that keeps states small.
BERT_LIKE = ("bert", "roberta", "xlm-roberta", "distilbert", "electra", "camembert")
# oneDNN's arguments for what follows a product: the exact GELU, or nothing
THEN_GELU: dict[bool, tuple[str, list, str]] = {True: ("gelu", [], "none"), False: ("none", [], "")}

Forward = Callable[[Tensor], Tensor]


def attention(
    module: nn.Module, *inputs: Any, scaling: float | None = None, dropout: float = 0.0, **_: Any
) -> tuple[Tensor, None]:
    query, key, value, mask = inputs
    return attend(query, key, value, mask, getattr(module, "is_causal", False), scaling, dropout), None


def key_mask(attention_mask: Tensor | None = None, **options: Any) -> Tensor | None:
    """One row for all queries. transformers' own mask has them all, and makes a GPU wait to look at it."""
    return None if attention_mask is None else attention_mask[:, None, None].bool()


AttentionInterface.register("qa_lib", attention)
AttentionMaskInterface.register("qa_lib", key_mask)


class GPT1Attention(modeling_openai.Attention):
    """transformers offers GPT-1 no choice of attention, and masks its scores in several fp32 passes."""

    def _attn(self, q: Tensor, k: Tensor, v: Tensor, mask: Any = None, shown: bool = False) -> list[Tensor]:  # type: ignore[override]
        if shown:
            return super()._attn(q, k, v, mask, shown)
        return [
            attend(q, k.mT, v, None, causal=True, dropout=self.attn_dropout.p * self.training).transpose(1, 2)
        ]


def _to_bf16(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.bfloat16() if in_cpu_bf16(output) else output


def tune_for_cpu(model: Any) -> None:
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = Dropout
        if type(getattr(module, "act", None)).__name__ == "NewGELUActivation":  # GPT's, in eight passes
            module.act = nn.GELU("tanh")
    if model.config.model_type == "gpt2":
        model.set_attn_implementation("qa_lib")
    elif model.config.model_type == "openai-gpt":
        for block in model.h:
            block.attn.__class__ = GPT1Attention
        model.drop.register_forward_hook(_to_bf16)
    elif model.config.model_type in BERT_LIKE and not getattr(model.config, "is_decoder", False):
        model.set_attn_implementation("qa_lib")
        # Autocast alone leaves the residual stream in fp32, and converts it again for every product.
        model.embeddings.register_forward_hook(_to_bf16)


def linear_layers(model: nn.Module) -> Iterator[tuple[Any, nn.Module]]:
    """Each linear layer, and the module that a kernel can stand in for: itself, or it with its GELU."""
    for parent in model.modules():
        gelu = type(getattr(parent, "intermediate_act_fn", None)).__name__ == "GELUActivation"
        fuses = gelu and type(parent).__name__.endswith("Intermediate")
        for layer in parent.children():
            if type(layer).__name__ in ("Linear", "Conv1D") and layer.bias is not None:
                yield layer, parent if fuses else layer


def _packed(weight: Tensor, bias: Tensor, gelu: bool) -> Forward:
    weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach().bfloat16().contiguous(), 1024)
    bias = bias.detach().bfloat16()
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.bfloat16(), weight, bias, *THEN_GELU[gelu])


def packed_forwards(model: nn.Module) -> dict[nn.Module, Forward]:
    """For prediction: each weight is put in bf16 and in oneDNN's layout once, not for each batch."""
    ones = torch.ones(16, 16)
    if not passes(lambda: _packed(ones, ones[0], gelu=True)(ones).eq(17).all()):
        return {}
    return {
        # GPT's Conv1D keeps its weight transposed.
        owner: _packed(
            layer.weight if isinstance(layer, nn.Linear) else layer.weight.T, layer.bias, owner is not layer
        )
        for layer, owner in linear_layers(model)
    }


@contextmanager
def standing_in(forwards: dict[nn.Module, Forward]) -> Iterator[None]:
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward
