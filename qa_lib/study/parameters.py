"""The notebooks' parameters, checked before any work."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, Literal

from qa_lib.config import bounded, checked
from qa_lib.errors import unknown

INJECTED = "# Parameters\n"  # how the cell that papermill adds begins


@dataclass(frozen=True)
class Parameters:
    profile: Literal["demo", "cpu", "paper", "published"] = "demo"
    data: str | None = None
    out: str | None = None
    scheduler: str | None = None
    runs: str | None = None
    # For every row
    train_questions: int | None = bounded(None, 1)
    dev_questions: int | None = bounded(None, 20)
    epochs: int | None = bounded(None, 1)
    batch_size: int | None = bounded(None, 1)
    learning_rate: float | None = bounded(None, 1e-12)
    seed: int | None = bounded(None, 0, 2**31 - 1)
    device: str | None = None
    # Weights in place of the published ones
    word2vec: str | None = None
    glove: str | None = None
    elmo: str | None = None
    minilm: str | None = None
    bert: str | None = None
    gpt1: str | None = None
    gpt2: str | None = None
    # For single notebooks
    trials: int | None = bounded(None, 1)
    max_error: float | None = bounded(None, 0.001, 0.999)
    min_overlap: float | None = bounded(None, 0.01, 1)
    max_answer: int | None = bounded(None, 1)
    precision: Literal["auto", "fp32", "bf16", "int8"] | None = None
    language: str | None = None
    readers: str | None = None
    fine_tune: str | None = None
    save_to: str | None = None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Parameters:
        return cls(**checked(values, FIELDS, "parameter"))

    @classmethod
    def of_notebook(cls, namespace: Mapping[str, Any]) -> Parameters:
        """Bare papermill only warns of a name that the notebook lacks, so look at what it injected."""
        cells = namespace.get("In", [])
        for declared, injected in pairwise(cells):
            if injected.startswith(INJECTED) and declared:
                for name in set(assigned(injected)) - set(assigned(declared)):
                    raise unknown("parameter", name, assigned(declared))
        return cls.of({name: namespace[name] for name in FIELDS if name in namespace})


FIELDS = {field.name: field for field in fields(Parameters)}


def assigned(source: str) -> list[str]:
    """The names that a cell sets."""
    nodes = ast.walk(ast.parse(source))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def listed(text: str | None, separator: str = ",") -> list[str]:
    return [part.strip() for part in (text or "").split(separator) if part.strip()]
