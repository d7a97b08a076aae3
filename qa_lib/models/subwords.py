"""A transformer's tokens, and how those of a question and a context form its one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from qa_lib.models.tokens import Batch, Packer, Tokens, mask_of, padded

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

    def pack(
        self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray], multiple: int = 1
    ) -> Batch:
        before, between, after = (np.array(each, int) for each in self.specials)
        rows = [(before, q, between, c, after) for q, c in zip(questions, contexts, strict=True)]
        parts = list(chain.from_iterable(rows))
        sizes = np.array(list(map(len, parts))).reshape(-1, 5)
        ends = sizes.cumsum(1)
        real, context_mask = mask_of(ends[:, 4], multiple), mask_of(1 + sizes[:, 3], multiple)
        width = real.shape[1]
        positions = np.minimum(ends[:, 2:3] - 1 + np.arange(context_mask.shape[1]), width - 1)
        positions[:, 0] = 0 if self.null_first else ends[:, 4] - 1
        batch = {
            "input_ids": padded(np.concatenate(parts), real, self.padding),
            "question_mask": mask_of(sizes[:, 1], multiple)[:, : width - len(before)],
            "context_mask": context_mask,
            "positions": positions,
        }
        if multiple > 1 or not real.all():
            batch["attention_mask"] = real.astype(np.int64)
        if self.types is not None:
            first, asked, middle, read, last = self.types
            types = ((first, asked[:1] * q, middle, read[:1] * c, last) for q, c in sizes[:, 1::2].tolist())
            batch["token_type_ids"] = padded(list(chain.from_iterable(chain.from_iterable(types))), real)
        if self.global_question:
            batch["global_attention_mask"] = (np.arange(width) < ends[:, 1:2]).astype(np.int64)
        return batch


class Subwords(Packer):
    joint = True

    def reads(self, backend: Any, layout: Layout, longest: int) -> Self:
        """With this tokenizer of the `tokenizers` library."""
        self.backend, self.layout, self.longest = backend, layout, longest
        self.special_tokens = sum(map(len, layout.specials))
        backend.encode_special_tokens = True  # a "[SEP]" in the user's text is text
        backend.post_processor = None  # it trims offsets for some families only; `tokenize` does for all
        return self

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
        return self.layout.pack(questions, contexts, self.multiple)
