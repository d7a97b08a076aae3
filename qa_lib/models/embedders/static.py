"""word2vec and GloVe: one fixed vector for each word."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from qa_lib.config import Config, EmbedderConfig
from qa_lib.data.dataset import Dataset
from qa_lib.models.embedders.vectors import load_vectors
from qa_lib.models.embedders.words import WordEmbedder, paragraph_words
from qa_lib.models.tokens import Batch


class StaticVectors(WordEmbedder):
    recordable = True

    def __init__(self, config: EmbedderConfig, words: list[str], vectors: Tensor) -> None:
        super().__init__(config, vectors.shape[1])
        self.words = words
        self.rows = {word: row for row, word in enumerate(words, 1)}
        self.vectors = nn.Buffer(F.pad(vectors, (0, 0, 1, 0)))  # row 0, all zeros, is the unknown word

    @classmethod
    def create(cls, config: Config, train: Dataset) -> Self:
        words, vectors = load_vectors(config.embedder, train)
        return cls(config.embedder, words, torch.from_numpy(vectors))

    @classmethod
    def restore(cls, config: Config, folder: Path) -> Self:
        saved = json.loads((folder / "vocabulary.json").read_bytes())
        return cls(config.embedder, saved["words"], torch.empty(len(saved["words"]), saved["width"]))

    def save(self, folder: Path, head: nn.Module) -> None:
        (folder / "vocabulary.json").write_text(
            json.dumps({"width": self.vectors.shape[1], "words": self.words})
        )

    def row(self, word: str) -> int:
        return self.rows.get(word) or self.rows.get(word.lower().replace("’", "'"), 0)

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        batch = super().pack(questions, contexts)
        return batch | {"rows": np.array(list(map(self.row, batch["words"])))}

    def encode(self, batch: Batch, side: str) -> Tensor:
        return F.embedding(batch["rows"][batch[side]], self.vectors)

    def facts(self, data: Dataset) -> dict[str, Any]:
        counts = Counter(chain.from_iterable(paragraph_words(data)))
        return {
            "coverage": 100 * sum(n for word, n in counts.items() if self.row(word)) / max(1, counts.total())
        }
