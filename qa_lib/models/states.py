"""What passes between embedders and heads.

Shapes, here and in every model: B windows, Q question tokens, C context tokens, D the embedder's width,
H the head's hidden size, T any sequence.
"""

from typing import NamedTuple

from torch import Tensor

MASKED = -1e9  # a logit that no softmax notices, yet finite in every sum


class States(NamedTuple):
    question: Tensor  # [B, Q, D]
    question_mask: Tensor  # [B, Q], True at real tokens, which come first
    context: Tensor  # [B, 1 + C, D]; position 0 is the state for "no answer"
    context_mask: Tensor  # [B, 1 + C]
