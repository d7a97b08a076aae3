"""Any transformers encoder or GPT, reading the question and the context as one sequence."""

import copy
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from qa_lib.config import Config, EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.models.cpu.kernels import BERT_LIKE, tune_for_cpu
from qa_lib.models.cuda import MULTIPLE
from qa_lib.models.embedders.base import Embedder, as_tensors
from qa_lib.models.embedders.checkpoint import head_weights, load_checkpoint, output_layer, quietly
from qa_lib.models.heads.simple import LinearHead
from qa_lib.models.layers import LayerMix, rows_at
from qa_lib.models.states import States
from qa_lib.models.subwords import INPUTS, Layout, Subwords
from qa_lib.models.tokens import Batch

TRIAL = ("Who won the race?", "Tom fell, and Mira won.")


class Reached(Exception):
    """Ends a stock reader's pass at its output layer, with the states that go in."""


def _stop(layer: nn.Module, inputs: tuple[Tensor]) -> None:
    raise Reached(inputs[0])


class Transformer(Embedder, Subwords):
    cpu_batch_tokens = 3072
    saved_apart = ("model.", "deep_reader.")

    def __init__(self, settings: Config, source: str) -> None:
        super().__init__()
        config = settings.embedder
        self.tokenizer, self.model, reader = load_checkpoint(source, config.transformer_dropout)
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = nn.Identity()  # unused, so it would get no gradient
        self.quantises = self.model.config.model_type in BERT_LIKE
        depth = self.model.config.num_hidden_layers
        self.mix = LayerMix(depth + 1) if config.layers == "mix" else None

        backend = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        backend.no_truncation()
        backend.no_padding()
        pair, fine_tuned = backend.encode(*TRIAL), bool(reader) and settings.head.name == "linear"
        self.reads(backend, self._layout(config, source, pair, fine_tuned), self._longest())

        # A span head with more than its output layer, as ModernBERT's, stays on the body as a part of it.
        output = reader and output_layer(reader)
        deep = output and len(head_weights(reader)) > len(list(output.parameters()))
        fits = output and (not deep or (settings.head.name == "linear" and self.mix is None))
        self.trained_head = {"bias": torch.zeros(2)} | output.state_dict() if fits else None
        self.deep_reader = reader if deep and fits else None
        self._try_out(source, pair, reader if fits else None)

        tune_for_cpu(self.model)
        self.recordable = self.model.config._attn_implementation == "qa_lib" and not self.longest % MULTIPLE
        self._freeze(config, depth)

    @classmethod
    def create(cls, config: Config, train: Dataset) -> Self:
        folder = Path(config.embedder.name).expanduser()
        return cls(config, str(folder) if folder.is_dir() else config.embedder.name)

    @classmethod
    def restore(cls, config: Config, folder: Path) -> Self:
        return cls(config, str(folder))

    def _freeze(self, config: EmbedderConfig, depth: int) -> None:
        if config.frozen:
            self.model.requires_grad_(False)
        elif config.frozen_layers:
            stacks = (m for m in self.model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
            if config.frozen_layers >= depth or (stack := next(stacks, None)) is None:
                raise InputError(f"frozen_layers must be fewer than the separate layers of {config.name!r}.")
            self.model.requires_grad_(False)
            stack[config.frozen_layers :].requires_grad_(True)

    def _longest(self) -> int:
        positions = getattr(self.model.config, "max_position_embeddings", 0)
        if positions <= 0:  # XLNet has no limit
            return self.longest
        first = getattr(
            getattr(self.model, "embeddings", None), "padding_idx", None
        )  # RoBERTa counts from it
        return positions if first is None else positions - first - 1

    def _layout(self, config: EmbedderConfig, source: str, pair: Any, fine_tuned: bool) -> Layout:
        """The tokenizer's, unless it has no slot for "no answer" and no head has been trained on it."""
        stated, has_slot = self.model.config, self.tokenizer.cls_token_id is not None
        if not hasattr(stated, "qa_stock_layout"):  # readers of format 1 lack it, and all have our own
            stated.qa_stock_layout = (has_slot or fine_tuned) and not Path(source, "reader.json").exists()
        if has_slot or stated.qa_stock_layout:
            takes_global = "global_attention_mask" in inspect.signature(self.model.forward).parameters
            return Layout.of_tokenizer(self.tokenizer, pair, stated, takes_global and stated.qa_stock_layout)
        return Layout.with_slot(self.tokenizer, config.null_slot == "first")

    @torch.no_grad()
    def _try_out(self, source: str, pair: Any, reader: Any) -> None:
        """Refuse a family that we would misread, and learn whether padding changes its states."""
        question, context = (tokens.ids for tokens in self.tokenize(TRIAL))
        windows = ([question], [context]), ([question] * 2, [context, np.tile(context, 2)])
        (batch, uneven), expected = (
            (as_tensors(self.pack(*each), self.model.device) for each in windows),
            None,
        )
        try:
            with quietly():
                if reader and self.model.config.qa_stock_layout:
                    types = {"token_type_ids": torch.tensor([pair.type_ids])} if self.layout.types else {}
                    output = reader(input_ids=torch.tensor([pair.ids]), **types, return_dict=True)
                    expected = torch.stack([output.start_logits, output.end_logits], -1)
                if self.deep_reader:
                    output_layer(reader).requires_grad_(False).register_forward_pre_hook(_stop)
                alone, _ = self._states(batch)
                beside, _ = self._states(uneven)
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{source!r} can't read a question and a passage alone. ({cause})") from error
        if expected is not None and self.trained_head:
            ours = nn.functional.linear(alone, **self.trained_head)
            ours, theirs = rows_at(ours, batch["positions"]), rows_at(expected, batch["positions"])
            if not torch.allclose(ours, theirs, atol=1e-3, equal_nan=True):
                raise InputError(
                    f"{source!r} would give other scores here than in transformers, so it is refused."
                )
        self.width = alone.shape[2]
        self.ignores_padding = torch.allclose(alone, beside[:1, : alone.shape[1]], atol=1e-4, rtol=1e-4)

    def _states(self, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
        """[B, T, D] at the top, and in each layer if those are mixed."""
        inputs = {name: batch[name] for name in INPUTS if name in batch}
        if self.deep_reader:
            try:
                self.deep_reader(**inputs)
            except Reached as reached:
                return reached.args[0], ()
        output = self.model(**inputs, output_hidden_states=self.mix is not None, return_dict=True)
        return output.last_hidden_state, output.hidden_states

    def forward(self, batch: Batch) -> States:
        top, layers = self._states(batch)
        hidden = self.mix(layers) if self.mix else top
        question = hidden.narrow(1, len(self.layout.specials[0]), batch["question_mask"].shape[1])
        return States(
            question, batch["question_mask"], rows_at(hidden, batch["positions"]), batch["context_mask"]
        )

    def to_question(self, batch: Batch) -> Tensor:
        """The mean attention of all layers and heads, from the context's tokens to the question's."""
        inputs, chosen = (
            {name: batch[name] for name in INPUTS if name in batch},
            self.model.config._attn_implementation,
        )
        with quietly():
            self.model.set_attn_implementation("eager")  # the only one that keeps its weights
            try:
                layers = self.model(**inputs, output_attentions=True, return_dict=True).get("attentions")
            finally:
                self.model.set_attn_implementation(chosen)
        length = batch["input_ids"].shape[1]
        if (
            not layers
            or self.layout.global_question
            or any(each.shape[2:] != (length, length) for each in layers)
        ):
            raise InputError(
                f"A {self.model.config.model_type} has no attention between all its tokens to show."
            )
        mean = rows_at(torch.stack(layers).mean((0, 2)), batch["positions"])
        return mean.narrow(2, len(self.layout.specials[0]), batch["question_mask"].shape[1])

    def save(self, folder: Path, head: nn.Module) -> None:
        """With a linear head, the folder is also a question-answering checkpoint for plain transformers."""
        with quietly():
            reads = type(head) is LinearHead and self.mix is None
            (self._as_reader(head.get_submodule("output")) if reads else self.model).save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def _as_reader(self, output: nn.Module) -> Any:
        """The body under transformers' own span head, with these output weights, if it has one that fits."""
        if self.deep_reader:
            output_layer(self.deep_reader).load_state_dict(output.state_dict())
            return self.deep_reader
        config = copy.deepcopy(self.model.config)
        config.num_labels = 2
        if type(config) not in transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING:
            return self.model
        with torch.device("meta"):
            reader = transformers.AutoModelForQuestionAnswering.from_config(config)
        setattr(reader, reader.base_model_prefix, self.model)
        reader.qa_outputs = output
        return self.model if any(weight.is_meta for weight in reader.parameters()) else reader
