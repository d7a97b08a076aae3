"""Tokens, and batches of them as plain arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Batch = dict[str, Any]


class Tokens(NamedTuple):
    ids: np.ndarray  # [T], in any form that `pack` understands
    offsets: np.ndarray  # [T, 2]: each token's characters in the text, without blanks around them


class Packer:
    """Turns texts into tokens, and windows of them into a batch."""

    joint = False  # whether the question and the context form one sequence
    ignores_padding = True  # otherwise only windows of one length are predicted together
    special_tokens = 0  # added to each window
    longest = 2**31  # window that it can read
    multiple = 1  # that a batch's lengths are padded to

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        raise NotImplementedError

    def pack(self, questions: Sequence[np.ndarray], contexts: Sequence[np.ndarray]) -> Batch:
        raise NotImplementedError


def mask_of(lengths: Sequence[int] | np.ndarray, multiple: int = 1) -> np.ndarray:
    longest = max(1, *lengths)
    return np.arange(longest + -longest % multiple) < np.array(lengths)[:, None]


def padded(values: Any, mask: np.ndarray, fill: int = 0) -> np.ndarray:
    """A table with the `values` of all rows where `mask` is true."""
    table = np.full(mask.shape, fill, np.int64)
    table[mask] = values
    return table
