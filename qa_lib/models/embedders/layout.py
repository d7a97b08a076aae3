"""How a question and a context form a transformer's one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch

from qa_lib.models.embedders.base import Batch, mask_of, padded

SEGMENTED = ("xlnet", "funnel")  # they tell the two texts apart by type, but state no number of types
INPUTS = ("input_ids", "attention_mask", "token_type_ids", "global_attention_mask")


@dataclass(frozen=True)
class Layout:
    """Five parts: special tokens, the question, special tokens, the context, special tokens."""

    specials: list[list[int]]
    null_first: bool  # whether "no answer" is the first position, or the last
    padding: int
    types: list[list[int]] | None = None  # of each part's tokens; one for all of a text
    global_question: bool = False  # Longformer's: every token attends to the question

    @classmethod
    def with_slot(cls, tokenizer: Any, null_first: bool) -> Self:
        """Ours, for a GPT. A position sees only what precedes it, so only the last has seen everything."""
        mark = [tokenizer.eos_token_id or tokenizer.unk_token_id or 0]
        return cls(
            [mark, mark, []] if null_first else [[], mark, mark], null_first, tokenizer.pad_token_id or 0
        )

    @classmethod
    def of_tokenizer(cls, tokenizer: Any, pair: Any, config: Any, global_question: bool) -> Self:
        """As the tokenizer has laid out a `pair`. Without [CLS], "no answer" is the first token."""
        question, context = ([i for i, s in enumerate(pair.sequence_ids) if s == side] for side in (0, 1))
        bounds = [0, question[0], question[-1] + 1, context[0], context[-1] + 1, len(pair)]
        ids, types = ([each[a:b] for a, b in pairwise(bounds)] for each in (pair.ids, pair.type_ids))
        asked = config.model_type in SEGMENTED or "token_type_ids" in tokenizer.model_input_names
        typed = getattr(config, "type_vocab_size", 2 * asked) > 1
        null_first = tokenizer.cls_token_id in (None, pair.ids[0])
        return cls(
            ids[::2], null_first, tokenizer.pad_token_id or 0, types if typed else None, global_question
        )

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        before, between, after = self.specials
        rows: list[Any] = [(before, q, between, c, after) for q, c in zip(questions, contexts, strict=True)]
        lengths = [sum(map(len, row)) for row in rows]
        asked = np.array([len(before) + len(question) for question in questions])[:, None]
        context_mask = mask_of([1 + len(context) for context in contexts])
        positions = np.minimum(asked + len(between) - 1 + np.arange(context_mask.shape[1]), max(lengths) - 1)
        positions[:, 0] = 0 if self.null_first else np.array(lengths) - 1
        batch = {
            "input_ids": padded(list(map(np.concatenate, rows)), self.padding),
            "question_mask": mask_of(list(map(len, questions))),
            "context_mask": context_mask,
            "positions": torch.from_numpy(positions),
        }
        if min(lengths) < max(lengths):
            batch["attention_mask"] = mask_of(lengths).long()
        if self.types is not None:
            types = (zip(self.types, map(len, row), strict=True) for row in rows)
            batch["token_type_ids"] = padded(
                [np.concatenate([np.resize(*part) for part in row]) for row in types]
            )
        if self.global_question:
            batch["global_attention_mask"] = torch.from_numpy(np.arange(max(lengths)) < asked).long()
        return batch
