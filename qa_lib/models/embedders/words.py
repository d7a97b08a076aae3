"""What word-level embedders share: the tokenizer, the character CNN and the match features."""

import re
from collections.abc import Sequence
from itertools import chain
from sys import intern

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.config import EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.models.embedders.base import Embedder
from qa_lib.models.states import States
from qa_lib.models.tokens import Batch, Tokens, mask_of, padded

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese, Chinese: one token a character
WORD = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{UNSPACED}]+|['’]s\b|\S")
SIDES = ("question", "context")


def paragraph_words(data: Dataset) -> list[list[str]]:
    return [WORD.findall(context) for context in dict.fromkeys(example.context for example in data)]


def training_words(data: Dataset) -> list[list[str]]:
    """Paragraphs and questions. A few paragraphs may never say "why" or "?"."""
    return paragraph_words(data) + [WORD.findall(example.question) for example in data]


class CharacterCNN(nn.Module):
    """Kim (2014): convolve a word's letters, and keep each filter's best match."""

    letters, kernel, width = 16, 5, 100

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(256, 16, padding_idx=0)
        self.filters = nn.Linear(16 * self.kernel, self.width)

    @classmethod
    def spell(cls, words: Sequence[str]) -> np.ndarray:
        """UTF-8 bytes, always padded to one length, so that a word's neighbours in the batch can't matter."""
        spelled = np.array([word.encode() for word in words], f"S{cls.letters}")
        return spelled.view(np.uint8).reshape(-1, cls.letters).astype(np.int64)

    def forward(self, spelled: Tensor) -> Tensor:  # [words, letters] -> [words, width]
        return self.filters(self.embedding(spelled).unfold(1, self.kernel, 1).flatten(2)).max(1).values.tanh()


class WordEmbedder(Embedder):
    """Reads the question and the context apart. Its token ids are the words, so any word can be read."""

    def __init__(self, config: EmbedderConfig, width: int) -> None:
        super().__init__()
        self.characters = CharacterCNN() if config.characters else None
        self.features = config.features
        self.width = width + CharacterCNN.width * config.characters + 5 * config.features
        self.null = nn.Parameter(torch.randn(self.width) * 0.1)

    def encode(self, batch: Batch, side: str) -> Tensor:
        """[B, T, width] for the "question" or "context" side."""
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        tokens = []
        for text in texts:
            found = list(WORD.finditer(text))
            offsets = np.fromiter(chain.from_iterable(map(re.Match.span, found)), np.int32).reshape(-1, 2)
            tokens.append(Tokens(np.array([intern(match[0]) for match in found], object), offsets))
        return tokens

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        """Each distinct word is embedded once; the two sides hold positions in that list."""
        texts = {"question": [q.tolist() for q in questions], "context": [c.tolist() for c in contexts]}
        words = list(dict.fromkeys(chain([""], *texts["question"], *texts["context"])))
        position = {word: index for index, word in enumerate(words)}.__getitem__
        words += [""] * (-len(words) % self.multiple**2)
        batch: Batch = {"words": words, "texts": texts}
        for side in SIDES:
            real = mask_of(list(map(len, texts[side])), self.multiple)
            batch[side] = padded(list(map(position, chain(*texts[side]))), real)
        batch["question_mask"] = batch["question"] > 0
        batch["context_mask"] = np.insert(batch["context"] > 0, 0, True, 1)
        if self.characters:
            batch["spelled"] = self.characters.spell(words)
        if self.features:
            batch["shape"] = np.array([(w[:1].isupper(), w.isupper(), w[:1].isdigit()) for w in words])
            folded: dict[str, int] = {}
            batch["folded"] = np.array([folded.setdefault(word.lower(), len(folded)) for word in words])
        return batch

    def forward(self, batch: Batch) -> States:
        letters = self.characters(batch["spelled"]).float() if self.characters else None
        states = []
        for side, other in (SIDES, SIDES[::-1]):
            parts = [self.encode(batch, side)]
            if letters is not None:
                parts.append(F.embedding(batch[side], letters))
            if self.features:  # whether the other side has the word, as written and in any case; its shape
                written, folded = (
                    (batch[side], batch[other]),
                    [batch["folded"][batch[s]] for s in (side, other)],
                )
                parts += [(a[..., None] == b[:, None]).any(2, keepdim=True) for a, b in (written, folded)]
                parts.append(batch["shape"][batch[side]])
            states.append(torch.cat(parts, -1))
        question, context = states
        context = torch.cat([self.null.expand(len(context), 1, -1), context], 1)
        return States(question, batch["question_mask"], context, batch["context_mask"])
