"""Make a run's folder: build the model, train it, predict, and store it all at once."""

import json
import threading
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from qa_lib.config import Config, configure
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError
from qa_lib.folders import stored_folder
from qa_lib.models.hardware import find_device, uses_bf16
from qa_lib.models.model import Model
from qa_lib.models.reader import Reader, reader_folder, stored_settings
from qa_lib.storage import exclusive, remove
from qa_lib.training.group import Group
from qa_lib.training.loop import Watcher, fit
from qa_lib.training.runs import UNFINISHED, Run, write_predictions
from qa_lib.training.teaching import Lesson

ONE_AT_A_TIME = threading.Lock()  # threads would draw from each other's random numbers


def make_run(
    folder: Path,
    config: Config,
    train: Dataset,
    dev: Dataset,
    watcher: Watcher | None,
    lessons: dict[str, Lesson],
) -> str:
    """Says whether the run was "trained", "resumed", or made by another process and so "reused"."""
    group = Group(find_device(config.training.device))
    checkpoints = folder.with_suffix(UNFINISHED)
    with ONE_AT_A_TIME, exclusive(folder) if group.leads else nullcontext():
        group.wait()
        origin = "reused" if folder.exists() else "resumed" if any(checkpoints.glob("step-*")) else "trained"
        if origin != "reused":
            torch.manual_seed(config.training.seed)
            model = first_model(config, train).to(group.device)
            progress = fit(model, train, dev, group, checkpoints, watcher, lessons)
            if group.leads:
                model.zero_grad()
                reader = Reader(model)
                predictions = reader.predict(dev)
                facts = provenance(model, train, dev, progress.seconds) | {
                    "processes": group.size,
                    "untrained_questions": progress.untrained,
                    "taught_questions": len(lessons),
                }
                with stored_folder(
                    folder, "run", {"config": config.portable(), "provenance": facts}
                ) as draft:
                    write_predictions(draft, predictions)
                    (draft / "history.json").write_text(json.dumps(progress.history, indent=1) + "\n")
                    reader.save(draft / "reader")
                remove(checkpoints)
    group.wait()
    return origin


def first_model(config: Config, train: Dataset) -> Model:
    if config.training.start_from is None:
        model = Model.create(config, train)
        if not (config.training.epochs or model.head_is_pretrained):
            raise InputError(f"epochs must be at least 1: {config.embedder.name} has no such trained head.")
        return model
    parent = configure(**stored_settings(config.training.start_from))
    if (parent.embedder.family, parent.head.name) != (config.embedder.family, config.head.name) or (
        parent.embedder.name != config.embedder.name and not Path(config.embedder.name).is_dir()
    ):
        raise InputError(
            f"start_from holds {parent.embedder.name} + {parent.head.name}: configure the same pair."
        )
    return Model.restore(config, reader_folder(config.training.start_from))


def provenance(model: Model, train: Dataset, dev: Dataset, seconds: float) -> dict[str, Any]:
    parent = model.config.training.start_from
    if parent and (Path(parent).expanduser() / "run.json").exists():
        seconds += Run(parent).provenance["train_seconds"]
    return {
        "train": Path(train.name).name,
        "train_questions": len(train) if model.config.training.epochs else 0,
        "train_digest": train.digest,
        "train_seconds": round(seconds, 1),
        "dev": Path(dev.name).name,
        "dev_digest": dev.digest,
        "device": model.device_name,
        "precision": "bf16" if uses_bf16(model.precision, model.device) else "fp32",
        "versions": {package: version(package) for package in ("torch", "transformers")},
        **model.embedder.facts(dev),
    }
