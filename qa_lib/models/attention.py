"""Where each context token looks in the question."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from qa_lib.data.dataset import Dataset, Example
from qa_lib.errors import InputError
from qa_lib.models.model import Model


@torch.no_grad()
def attention_map(model: Model, question: str, context: str) -> pd.DataFrame:
    """The head's attention if it has one, or else the transformer's. Each row sums to 1."""
    head: Any = model.head
    embedder: Any = model.embedder
    if not (hasattr(head, "to_question") or hasattr(embedder, "to_question")):
        raise InputError(
            f"{model.config.embedder.name} + {model.config.head.name} has no attention to show. "
            "A head of your own shows one through a method to_question(states)."
        )
    windows = model.cut(Dataset([Example("question", "", question, context)], labelled=False))
    asked = [question[a:b] for a, b in embedder.tokenize([question])[0].offsets] or ["?"]
    asked = asked[-len(windows.questions[0]) :]
    weights = np.zeros((len(windows.contexts[0].ids), len(asked)))
    for row in reversed(range(len(windows))):  # so that a token's first window has the last word
        batch, first, size = model.pack(windows, np.array([row])), windows.first[row], windows.size[row]
        with model.autocast():
            found = (
                head.to_question(embedder(batch))
                if hasattr(head, "to_question")
                else embedder.to_question(batch)
            )
        weights[first : first + size] = (
            found[0, 1 : 1 + size, : len(asked)].float().cpu()
        )  # position 0 is "no answer"
    weights /= weights.sum(1, keepdims=True).clip(1e-30)
    tokens = [context[a:b] for a, b in windows.contexts[0].offsets]
    return pd.DataFrame(weights, pd.Index(tokens, name="context"), pd.Index(asked, name="question"))
