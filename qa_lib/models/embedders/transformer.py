"""Any transformers encoder or GPT, reading the question and the context as one sequence."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import nn

from qa_lib.config import Config, EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError, UnavailableError
from qa_lib.models.embedders.base import Batch, Embedder, Tokens, mask_of, padded
from qa_lib.models.heads.simple import LinearHead
from qa_lib.models.kernels import BERT_LIKE, tune_for_cpu
from qa_lib.models.layers import Dropout, LayerMix, rows_at
from qa_lib.models.states import States

DROPOUTS = (  # each family's names for them
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout"),
    *("embd_pdrop", "resid_pdrop", "attn_pdrop"),
)


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' progress bars and its reports on unused weights, which we check ourselves."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_checkpoint(source: str, dropout: float) -> tuple[Any, Any, nn.Linear | None]:
    """A checkpoint's tokenizer, its body and, if it was fine-tuned to find spans, its output layer."""
    safely = {"trust_remote_code": False}
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(source, **safely)
            config.update(
                {name: dropout for name in DROPOUTS if hasattr(config, name)} | {"use_cache": False}
            )
            reads = any(name.endswith("ForQuestionAnswering") for name in config.architectures or ())
            kind = transformers.AutoModelForQuestionAnswering if reads else transformers.AutoModel
            model, report = kind.from_pretrained(
                source, config=config, dtype=torch.float32, output_loading_info=True, **safely
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **safely)
    except (OSError, ValueError, SafetensorError) as error:
        raise UnavailableError(
            f"The transformer {source!r} can't be loaded. Check the name and the connection, or give a "
            f"folder that holds it. ({str(error).splitlines()[0]})"
        ) from error
    if config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{source!r} must be an encoder or a GPT, with a tokenizer that gives offsets.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of a folder without one
        raise InputError(f"{source!r} has no tokenizer files.")
    missing = [name for name in report["missing_keys"] if "pooler" not in name]
    if body := [name for name in missing if "qa_outputs" not in name]:
        raise InputError(f"{source!r} lacks weights that its architecture needs, such as {min(body)}.")
    return tokenizer, model.base_model, None if missing else getattr(model, "qa_outputs", None)


class Transformer(Embedder):
    joint = True
    cpu_batch_tokens = 3072
    saved_apart = ("model.",)

    def __init__(self, config: EmbedderConfig, source: str) -> None:
        super().__init__()
        self.tokenizer, self.model, output = load_checkpoint(source, config.transformer_dropout)
        self.trained_head = output.state_dict() if output is not None else None
        self.width = self.model.config.hidden_size
        self.quantises = self.model.config.model_type in BERT_LIKE
        depth = self.model.config.num_hidden_layers
        self.mix = LayerMix(depth + 1) if config.layers == "mix" else None
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = None
        for module in self.model.modules():
            if type(module) is nn.Dropout:
                module.__class__ = Dropout
        tune_for_cpu(self.model)
        self._freeze(config, depth)

        self.backend = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        self.backend.no_truncation()
        self.backend.no_padding()
        self._learn_layout(config)
        self.backend.encode_special_tokens = True  # a "[SEP]" in the user's text is text
        self.backend.post_processor = None  # it trims offsets for some families only; `tokenize` does for all
        reserved = getattr(getattr(self.model, "embeddings", None), "padding_idx", -1) + 1  # RoBERTa's
        self.longest = self.model.config.max_position_embeddings - reserved

    @classmethod
    def create(cls, config: Config, train: Dataset) -> Self:
        folder = Path(config.embedder.name).expanduser()
        return cls(config.embedder, str(folder) if folder.is_dir() else config.embedder.name)

    @classmethod
    def restore(cls, config: Config, folder: Path) -> Self:
        return cls(config.embedder, str(folder))

    def _freeze(self, config: EmbedderConfig, depth: int) -> None:
        if config.frozen:
            self.model.requires_grad_(False)
        elif config.frozen_layers:
            stacks = (m for m in self.model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
            if config.frozen_layers >= depth or (stack := next(stacks, None)) is None:
                raise InputError(f"frozen_layers must be fewer than the separate layers of {config.name!r}.")
            self.model.requires_grad_(False)
            stack[config.frozen_layers :].requires_grad_(True)

    def _learn_layout(self, config: EmbedderConfig) -> None:
        """Find the special tokens before, between and after the two texts, and the no-answer slot."""
        if self.tokenizer.cls_token_id is None:
            # A GPT's position sees only what precedes it, so the slot that has seen everything is the last.
            mark = [self.tokenizer.eos_token_id or self.tokenizer.unk_token_id or 0]
            self.null_first = config.null_slot == "first"
            self.specials = (mark, mark, []) if self.null_first else ([], mark, mark)
            self.types = None
        else:
            pair = self.backend.encode("a", "b")
            question, context = ([i for i, s in enumerate(pair.sequence_ids) if s == side] for side in (0, 1))
            ids = pair.ids
            self.specials = (ids[: question[0]], ids[question[-1] + 1 : context[0]], ids[context[-1] + 1 :])
            self.null_first = ids[0] == self.tokenizer.cls_token_id
            typed = getattr(self.model.config, "type_vocab_size", 0) > 1
            self.types = pair.type_ids[context[0]] if typed else None
        self.special_tokens = sum(map(len, self.specials))

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        encodings = self.backend.encode_batch(list(texts), add_special_tokens=False)
        lengths = np.array([len(encoding) for encoding in encodings])
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int32)
        pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
        offsets = np.fromiter(chain.from_iterable(pairs), np.int32).reshape(-1, 2)

        # Byte-level tokens take in the blank before a word. Move each start past it, in all texts at once.
        characters = np.frombuffer(("".join(texts) + ".").encode("utf-32-le"), "<U1")
        ink = np.flatnonzero(~np.strings.isspace(characters))
        origins = np.repeat(np.cumsum([0, *map(len, texts)])[:-1], lengths)
        offsets[:, 0] = np.minimum(ink[ink.searchsorted(offsets[:, 0] + origins)] - origins, offsets[:, 1])
        ends = lengths.cumsum().tolist()
        return [Tokens(ids[a:b], offsets[a:b]) for a, b in zip([0, *ends], ends, strict=False)]

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        before, between, after = self.specials
        rows = [
            np.concatenate([before, q, between, c, after]) for q, c in zip(questions, contexts, strict=True)
        ]
        lengths = list(map(len, rows))
        firsts = np.array([len(before) + len(question) + len(between) for question in questions])[:, None]
        context_mask = mask_of([1 + len(context) for context in contexts])
        positions = np.minimum(firsts - 1 + np.arange(context_mask.shape[1]), max(lengths) - 1)
        positions[:, 0] = 0 if self.null_first else np.array(lengths) - 1
        batch = {
            "input_ids": padded(rows, self.tokenizer.pad_token_id or 0),
            "question_mask": mask_of(list(map(len, questions))),
            "context_mask": context_mask,
            "positions": torch.from_numpy(positions),
        }
        if min(lengths) < max(lengths):
            batch["attention_mask"] = mask_of(lengths).long()
        if self.types is not None:
            batch["token_type_ids"] = torch.from_numpy((np.arange(max(lengths)) >= firsts) * self.types)
        return batch

    def forward(self, batch: Batch) -> States:
        inputs = {
            name: batch[name] for name in ("input_ids", "attention_mask", "token_type_ids") if name in batch
        }
        output = self.model(**inputs, output_hidden_states=self.mix is not None)
        hidden = self.mix(output.hidden_states) if self.mix else output.last_hidden_state  # [B, T, D]
        question = hidden.narrow(1, len(self.specials[0]), batch["question_mask"].shape[1])
        return States(
            question, batch["question_mask"], rows_at(hidden, batch["positions"]), batch["context_mask"]
        )

    def save(self, folder: Path, head: nn.Module) -> None:
        """With a linear head, the folder is also a question-answering checkpoint for plain transformers."""
        model, config = self.model, copy.deepcopy(self.model.config)
        config.num_labels = 2
        plain = type(config) in transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING
        with quietly():
            if plain and type(head) is LinearHead and self.mix is None:
                with torch.device("meta"):
                    reader = transformers.AutoModelForQuestionAnswering.from_config(config)
                setattr(reader, reader.base_model_prefix, self.model)
                reader.qa_outputs = head.output
                if not any(weight.is_meta for weight in reader.parameters()):  # some have a deeper head
                    model = reader
            model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
