"""What each profile can afford, and rows that are given by name."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from qa_lib.config import WORD_LEVEL, Config, configure
from qa_lib.errors import InputError, unknown
from qa_lib.study.parameters import Parameters, listed

PROFILES = tomllib.loads((files(__package__) / "profiles.toml").read_text("utf-8"))
OVERRIDES = ("train_questions", "epochs", "batch_size", "learning_rate", "seed", "device")
NO_SETTINGS = ("train_questions", "threshold", "after", "supplied")  # what else a budget may say


def profile_of(parameters: Parameters) -> dict[str, Any]:
    return PROFILES["cpu" if parameters.profile == "published" else parameters.profile]


def budget(parts: Sequence[str], parameters: Parameters) -> dict[str, Any]:
    """All that the profile and the parameters say about an embedder, a head and any named sizes."""
    embedder, head, *_ = parts
    found = {"head": head, **PROFILES["embedders"].get(embedder, {"embedder": embedder})}
    words = found["embedder"] in WORD_LEVEL
    tags = {*parts, "all", "words" if words else "transformer"}
    for key, values in profile_of(parameters)["budgets"].items():
        if tags.issuperset(listed(key, "+")):
            found |= values
    overrides = OVERRIDES if found.get("epochs") != 0 else ("device",)  # a reference stays as it is
    found |= {each: value for each in overrides if (value := getattr(parameters, each)) is not None}
    if own := embedder in PROFILES["embedders"] and getattr(parameters, embedder, None):
        found |= {"vectors" if words else "embedder": own, "supplied": False}
    return found


def settings_of(parts: Sequence[str], parameters: Parameters) -> dict[str, Any]:
    return {name: value for name, value in budget(parts, parameters).items() if name not in NO_SETTINGS}


def row_named(name: str, parameters: Parameters) -> Config:
    """The configuration for a name such as "glove + bidaf + characters + hidden=64"."""
    parts = listed(name, "+")
    if len(parts) < 2:
        raise InputError(f'A run is named "embedder + head", with any variants after that, not {name!r}.')
    if lesson := split_lesson(name)[1]:
        raise InputError(f"Only the rows that self_training lists have a lesson such as {lesson!r}.")
    embedder, _, *variants = parts
    if embedder not in PROFILES["embedders"] and "/" not in embedder and not Path(embedder).is_dir():
        raise unknown("embedder", embedder, PROFILES["embedders"])
    settings = settings_of(parts, parameters)
    known = {size: {} for size in profile_of(parameters)["sizes"]} | PROFILES["variants"]
    for variant in variants:
        setting, sign, value = map(str.strip, variant.partition("="))
        if not sign and variant not in known:
            raise unknown("variant", variant, known)
        settings |= {setting: value} if sign else known[variant]
    return configure(**{name: value for name, value in settings.items() if name not in NO_SETTINGS})


def split_lesson(name: str) -> tuple[str, str]:
    """The parts of a row's name that give its settings, and those that say what it learns from."""
    parts, lessons = listed(name, "+"), PROFILES["lessons"]
    return " + ".join(x for x in parts if x not in lessons), " + ".join(x for x in parts if x in lessons)


def model_of(name: str, parameters: Parameters) -> str:
    """A row's short name, for sentences: its embedder, its head and any named sizes."""
    embedder, head, *rest = listed(name, "+")
    return " + ".join([embedder, head, *(x for x in rest if x in profile_of(parameters)["sizes"])])


def extras_of(name: str, parameters: Parameters) -> dict[str, Any]:
    """What a row's name says beyond its settings, such as its number of training questions."""
    parts = [*listed(name, "+"), ""]
    given = {key.strip(): x.strip() for key, sign, x in (part.partition("=") for part in parts) if sign}
    return {key: x for key, x in (budget(parts, parameters) | given).items() if key in NO_SETTINGS}
