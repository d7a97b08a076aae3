"""Find the run for some settings, or make it."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

from qa_lib.analysis.predictions import Predictions
from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.data.sources import for_training
from qa_lib.errors import InputError
from qa_lib.models.reader import stored_settings
from qa_lib.storage import cache_dir
from qa_lib.training.published import Published
from qa_lib.training.runs import Run, run_key
from qa_lib.training.teaching import taught


def train(
    config: Config,
    train_data: Dataset | Published,
    dev_data: Dataset,
    *,
    teacher: Predictions | None = None,
    watcher: Callable[[list[dict]], None] | None = None,
    cache: str | Path | None = None,
) -> Run:
    """The run for these settings and training data: reused if finished, resumed if interrupted, or trained.

    `dev_data` gives the run's predictions, and the history of a run that is trained now. A `teacher`'s
    predictions for the training questions are soft labels, beside the gold ones where there are any.
    """
    if not isinstance(config, Config):
        raise InputError(f"Training needs a configuration from qa.configure, not a {type(config).__name__}.")
    if isinstance(train_data, Published):
        return train_data.find(config)
    for data in (train_data, dev_data):
        if not isinstance(data, Dataset):
            raise InputError(f"Training needs data from qa.load_squad, not a {type(data).__name__}.")
    train_data, lessons = (train_data, {}) if teacher is None else taught(train_data, teacher, config)
    train_data.require_labels()
    dev_data.require_labels()
    if shared := len(set(train_data.passages) & set(dev_data.passages)):
        warnings.warn(
            f"{shared:,} passage(s) of the dev data ({dev_data.name}) are in the training data too "
            f"({train_data.name}), so the scores will flatter. data.split() gives parts that share none.",
            stacklevel=2,
        )
    if config.training.start_from:  # weights only work in the form that they were trained in
        parent = stored_settings(config.training.start_from)
        config = config.but(matching=parent["matching"], unmatched=parent["unmatched"])
    train_data = for_training(train_data)
    folder = Path(cache or cache_dir()) / "runs" / run_key(config, train_data, lessons)
    in_a_group = int(os.environ.get("WORLD_SIZE", 1)) > 1  # whose processes must decide together
    origin = "reused"
    if in_a_group or not folder.exists():
        from qa_lib.training.trainer import make_run  # which imports torch

        origin = make_run(folder, config, train_data, for_training(dev_data), watcher, lessons)
    run = Run(folder, dev_data)
    run.config, run.origin = config, origin  # with the device, and the code of any own parts
    return run
