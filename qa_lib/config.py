"""A run's settings, checked before any work and without torch."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from qa_lib.errors import InputError, unknown
from qa_lib.parts import Part

STATIC = ("word2vec", "glove")
WORD_LEVEL = (*STATIC, "elmo")
Head = Literal["none", "linear", "conv", "bidaf", "qanet", "aoa", "aoa-rescale"]


def bounded(default: Any, low: float, high: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class EmbedderConfig:
    name: str
    # word2vec, GloVe and ELMo, whose own weights stay fixed
    vectors: str | None = None  # a published name, a path, or "train"
    characters: bool = False
    features: bool = False  # exact match and letter case
    # transformers
    frozen: bool = False
    frozen_layers: int = bounded(0, 0)  # this many of the lowest layers, and the embeddings below them
    layers: Literal["last", "mix"] = "last"
    null_slot: Literal["last", "first"] = "last"  # for models without a [CLS] token
    transformer_dropout: float = bounded(0.0, 0, 0.9)

    @property
    def family(self) -> str:
        return self.name if self.name in WORD_LEVEL else "transformer"


@dataclass(frozen=True)
class HeadConfig:
    name: str = "linear"  # a `Head`, or that of the user's class
    hidden: int = bounded(100, 4, 4096)
    dropout: float = bounded(0.1, 0, 0.9)
    contextual: bool = False  # bidaf's LSTM, or aoa's GRU, below the attention
    matching: bool = False  # whether bidaf or qanet starts out attending to like words
    unmatched: bool = False  # whether bidaf's "no answer" weighs the question's unmatched words
    blocks: int = bounded(7, 1, 64)  # qanet's model encoder
    scaling: Literal["attention", "unshrunk", "scaled", "shrink-only"] = "attention"  # aoa-rescale


@dataclass(frozen=True)
class WindowConfig:
    """Lengths in the embedder's tokens."""

    window: int = bounded(384, 8)
    overlap: int = bounded(128, 0)
    max_question: int | None = bounded(None, 1)  # None leaves both to the window
    max_answer: int | None = bounded(None, 1)
    passages_read: int = bounded(5, 1, 1000)  # of those that a search of documents ranks best


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int = bounded(2, 0)  # 0 scores a fine-tuned checkpoint as it is
    batch_size: int = bounded(12, 1)  # windows, over all processes
    accumulation: int = bounded(1, 1)  # batches in one update
    optimizer: Literal["adamw", "adadelta"] = "adamw"
    learning_rate: float = bounded(3e-5, 1e-12)
    head_learning_rate: float | None = bounded(None, 1e-12)  # when it differs from the embedder's
    warmup: float = bounded(0.1, 0, 1)  # AdamW's share of rising updates; the rest fall to zero
    weight_decay: float = bounded(0.01, 0, 1)
    clip: float = bounded(1.0, 1e-6)
    average: float = bounded(0.0, 0, 1)  # decay of the moving average of weights; 0 keeps none
    made_up: float = bounded(0.0, 0, 1)  # the share of answerable questions that get an unanswerable twin
    teacher_share: float = bounded(0.5, 0, 1)  # of the loss, for a question that has a gold label too
    temperature: float = bounded(1.0, 0.01, 100)  # a higher one spreads a teacher's probabilities
    seed: int = bounded(0, 0, 2**31 - 1)
    precision: Literal["auto", "fp32", "bf16", "int8"] = "auto"  # int8 trains as auto does
    device: str = "auto"  # or cpu, cuda, cuda:1, mps
    start_from: str | None = None  # a run's or reader's folder
    evaluations: int = bounded(1, 1)  # points of history in each epoch
    monitor_questions: int = bounded(1000, 1)  # dev questions behind each point


@dataclass(frozen=True)
class Parts:
    """The user's own code, in place of ours."""

    embedder: Part | None = None
    head: Part | None = None
    attention: Part | None = None  # inside bidaf
    loss: Part | None = None

    def given(self) -> dict[str, Part]:
        return {setting: part for setting, part in vars(self).items() if part}


@dataclass(frozen=True)
class Config:
    embedder: EmbedderConfig
    head: HeadConfig
    windows: WindowConfig
    training: TrainingConfig
    parts: Parts = Parts()

    def settings(self) -> dict[str, Any]:
        """The arguments with which `configure` returns this configuration."""
        sections = (self.embedder, self.head, self.windows, self.training)
        flat = {name: value for part in sections for name, value in vars(part).items()}
        del flat["name"]
        return {"embedder": self.embedder.name, "head": self.head.name, **flat} | self.parts.given()

    def portable(self) -> dict[str, Any]:
        """The settings that are stored, and that name a run: it must open on a machine with other devices."""
        settings = {name: value for name, value in self.settings().items() if name != "device"}
        return settings | {setting: part.stored() for setting, part in self.parts.given().items()}

    def but(self, **settings: Any) -> "Config":
        """This configuration with some settings changed."""
        return configure(**self.settings() | settings)


SECTIONS = (EmbedderConfig, HeadConfig, WindowConfig, TrainingConfig)
SETTINGS = {f.name: f for part in SECTIONS for f in fields(part) if f.name != "name"}
PUBLISHED_VECTORS = {
    "word2vec": "word2vec-google-news-300",
    "glove": "glove-wiki-gigaword-300",
    "elmo": "small",
}
WORD_LEVEL_ONLY = ("vectors", "characters", "features")
TRANSFORMER_ONLY = ("frozen", "frozen_layers", "layers", "null_slot", "transformer_dropout")


def configure(
    embedder: Any, head: Any = "linear", *, attention: Any = None, loss: Any = None, **settings: Any
) -> Config:
    """A configuration whose unnamed settings suit the embedder and the head.

    Those two are names, or classes of your own. `attention` is a class too, and `loss` a function.
    """
    own = {"embedder": embedder, "head": head}
    own = {name: x for name, x in own.items() if callable(x) or isinstance(x, Part | Mapping)}
    own |= {name: x for name, x in {"attention": attention, "loss": loss}.items() if x is not None}
    parts = Parts(**{name: Part.of(name, x) for name, x in own.items()})
    name = parts.embedder.name if parts.embedder else typed("embedder", embedder, str)
    name = name.lower() if name.lower() in WORD_LEVEL and not parts.embedder else name
    head = parts.head.name if parts.head else typed("head", head, Head)
    if parts.attention and head != "bidaf":
        raise InputError(
            f"The setting 'attention' replaces a layer of the head 'bidaf', and not of {head!r}."
        )
    given = checked(settings, SETTINGS)
    if "device" in given:
        given["device"] = checked_device(given["device"])
    for setting in TRANSFORMER_ONLY if name in WORD_LEVEL else WORD_LEVEL_ONLY:
        if not parts.embedder and setting in given and given[setting] != SETTINGS[setting].default:
            raise InputError(f"The setting {setting!r} doesn't apply to the embedder {name!r}.")
    if name in WORD_LEVEL and given.get("precision") == "int8":
        raise InputError(f"precision='int8' doesn't apply to the embedder {name!r}.")
    if name == "glove" and given.get("vectors") == "train":
        raise InputError('GloVe can\'t be trained here: give its vectors, or use embedder="word2vec".')
    values = _defaults(name, head, given, parts) | given
    first, second, third, fourth = (
        {f.name: values[f.name] for f in fields(part) if f.name in values} for part in SECTIONS
    )
    return Config(
        EmbedderConfig(name, **first),
        HeadConfig(head, **second),
        WindowConfig(**third),
        TrainingConfig(**fourth),
        parts,
    )


def checked_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|(cuda|mps|xpu)(:\d+)?", word := name.strip().lower()):
        raise InputError(f"device must be auto, cpu, cuda, mps, or one GPU such as cuda:1, not {name!r}.")
    return word


def _defaults(embedder: str, head: str, given: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
    values: dict[str, Any] = {"hidden": 128} if head == "qanet" else {}
    if embedder in WORD_LEVEL or parts.embedder:
        values |= {"vectors": PUBLISHED_VECTORS.get(embedder), "contextual": embedder != "elmo"}
        values |= {"epochs": 10, "batch_size": 64, "learning_rate": 2e-3, "dropout": 0.2, "clip": 5.0}
        values |= {"matching": head in ("bidaf", "qanet"), "unmatched": head == "bidaf"}
        values |= {"optimizer": "adadelta"} if head == "bidaf" else {}
    elif given.get("frozen"):
        values |= {"learning_rate": 1e-3}
    elif parts.head or head in ("conv", "bidaf", "qanet", "aoa"):  # new layers need larger steps
        values |= {"head_learning_rate": 1e-3}
    if given.get("optimizer", values.get("optimizer")) == "adadelta":  # report 1's BiDAF recipe
        values |= {"epochs": 30, "learning_rate": 0.5, "average": 0.999, "weight_decay": 0.0}
        values |= {"head_learning_rate": None}
    return values


def checked(values: Mapping[str, Any], known: Mapping[str, Any], kind: str = "setting") -> dict[str, Any]:
    """`values`, each converted to the type of its dataclass field in `known` and within its range."""
    result = {}
    for name, value in values.items():
        if name not in known:
            raise unknown(kind, name, known)
        result[name] = value = typed(name, value, known[name].type)
        low, high = known[name].metadata.get("range", (None, None))
        if low is not None and value is not None and not low <= value <= high:
            allowed = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise InputError(f"{name} must be {allowed}, not {value!r}.")
    return result


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`. Text is converted, since papermill and YAML pass "false" and "3e-5" as such."""
    if NoneType in get_args(kind):
        (kind,) = set(get_args(kind)) - {NoneType}
        if value is None or value == "":
            return None
    word = str(value).strip().lower()
    if get_origin(kind) is Literal:
        if word not in get_args(kind):
            raise unknown(name, value, get_args(kind))
        return word
    if kind is bool and word in ("true", "false"):
        return word == "true"
    if kind is str and isinstance(value, str | os.PathLike) and word:
        return os.fspath(value)
    if kind in (int, float) and isinstance(value, str | Real):
        try:
            if math.isfinite(number := float(word)) and kind(number) == number:
                return kind(number)
        except ValueError:
            pass
    expected = {bool: "true or false", int: "a whole number", float: "a number", str: "a name or a path"}
    raise InputError(f"{name} must be {expected[kind]}, not {value!r}.")
