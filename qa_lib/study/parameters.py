"""The notebooks' parameters, checked before any work."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from itertools import dropwhile
from typing import Any, Literal

from qa_lib.config import bounded, checked
from qa_lib.errors import InputError, in_notebook, unknown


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
    seeds: int | None = bounded(None, 1, 100)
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
    test: str | None = None
    trials: int | None = bounded(None, 1)
    max_error: float | None = bounded(None, 0.001, 0.999)
    min_overlap: float | None = bounded(None, 0.01, 1)
    max_answer: int | None = bounded(None, 1)
    precision: Literal["auto", "fp32", "bf16", "int8"] | None = None
    language: str | None = None
    readers: str | None = None
    fine_tune: str | None = None
    save_to: str | None = None
    documents: str | None = None
    passages_read: int | None = bounded(None, 1, 1000)
    long_questions: str | None = None
    checkpoint: str | None = None
    student: str | None = None
    generator: str | None = None
    generated_questions: int | None = bounded(None, 1)
    new_domain: str | None = None
    test_sets: str | None = None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Parameters:
        return cls(**checked(values, FIELDS, "parameter"))

    @classmethod
    def of_notebook(cls, namespace: Mapping[str, Any]) -> Parameters:
        """A value under a mistyped name would be ignored: bare papermill only warns of it.

        So every plain value between the first parameter and the import of `qa` must be a parameter, and no
        later one may have nearly a parameter's name.
        """
        declared = [name for name in namespace if name in FIELDS]
        names = list(dropwhile(lambda name: name not in FIELDS, namespace))
        above = names[: names.index("qa")] if "qa" in names else []
        for name in names:
            plain = isinstance(namespace[name], str | int | float) and name not in FIELDS and name[0] != "_"
            if plain and (name in above or get_close_matches(name, declared, 1, 0.85)):
                advice = " Then restart the kernel, which remembers it." * in_notebook()
                raise InputError(f"{unknown('parameter', name, declared)}{advice}")
        return cls.of({name: namespace[name] for name in declared})

    @property
    def changed(self) -> bool:
        """Whether any of them changes what the profile's rows give."""
        places = ("profile", "data", "out", "scheduler", "device", "test", "long_questions", "test_sets")
        neutral = {name: getattr(self, name) for name in places}
        return replace(self, max_error=None) != Parameters(**neutral)


FIELDS = {field.name: field for field in fields(Parameters)}


def listed(text: str | None, separator: str = ",") -> list[str]:
    return [part.strip() for part in (text or "").split(separator) if part.strip()]
