"""Turn a row's name into its settings, by the rules of profiles.toml."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from qa_lib.config import WORD_LEVEL, Config, configure, typed
from qa_lib.errors import InputError, unknown
from qa_lib.study.parameters import Parameters, listed

PROFILES = tomllib.loads((files(__package__) / "profiles.toml").read_text("utf-8"))
OVERRIDES = ("train_questions", "epochs", "batch_size", "learning_rate", "seed")


@dataclass(frozen=True)
class Row:
    name: str
    config: Config
    train_questions: int | None
    threshold: float
    after: str | None
    lacking: str | None  # why it can't run


def profile_of(parameters: Parameters) -> dict[str, Any]:
    return PROFILES["cpu" if parameters.profile == "published" else parameters.profile]


def rows_of(notebook: str, parameters: Parameters) -> list[Row]:
    names = listed(parameters.runs) or profile_of(parameters)["notebooks"].get(notebook, [])
    return [row_named(name, parameters) for name in names]


def row_named(name: str, parameters: Parameters) -> Row:
    parts = listed(name, "+")
    if len(parts) < 2:
        raise InputError(f'A run is named "embedder + head", with any variants after that, not {name!r}.')
    embedder, head, *variants = parts
    if embedder not in PROFILES["embedders"] and "/" not in embedder and not Path(embedder).is_dir():
        raise unknown("embedder", embedder, PROFILES["embedders"])
    settings = {"head": head, **PROFILES["embedders"].get(embedder, {"embedder": embedder})}
    words = settings["embedder"] in WORD_LEVEL
    rules = [*PROFILES["settings"].items(), *profile_of(parameters)["settings"].items()]
    tags = {*parts, "all", "words" if words else "transformer"}
    for key, values in rules:
        if tags.issuperset(listed(key, "+")):
            settings |= values

    if settings.get("epochs") != 0:  # a reference stays as it is
        settings |= {each: value for each in OVERRIDES if (value := getattr(parameters, each)) is not None}
    settings["device"] = parameters.device or "auto"
    if own := embedder in PROFILES["embedders"] and getattr(parameters, embedder, None):
        settings |= {"vectors" if words else "embedder": own, "supplied": False}
    for variant in variants:
        if "=" in variant:
            setting, _, value = variant.partition("=")
            settings[setting.strip()] = value.strip()
        elif variant not in dict(rules):
            raise unknown("variant", variant, dict(rules))

    questions = typed("train_questions", settings.pop("train_questions", None), int | None)
    threshold, after = typed("threshold", settings.pop("threshold", 0.0), float), settings.pop("after", None)
    lacking = (
        f"The demo downloads no vectors. Supply them: -p {embedder} FILE."
        if settings.pop("supplied", False)
        else None
    )
    return Row(" + ".join(parts), configure(**settings), questions, threshold, after, lacking)
