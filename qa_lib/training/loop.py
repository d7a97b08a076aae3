"""The one training loop."""

import math
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from qa_lib.analysis.metrics import evaluate
from qa_lib.config import TrainingConfig
from qa_lib.data.dataset import Dataset
from qa_lib.data.made_up import with_made_up
from qa_lib.errors import InputError, some
from qa_lib.models.model import Model
from qa_lib.models.windows import Windows
from qa_lib.progress import progress_of
from qa_lib.training.checkpoints import Checkpoints, Progress, deferred_interrupt
from qa_lib.training.gradient import Gradient
from qa_lib.training.group import Group
from qa_lib.training.optimizer import Optimizer
from qa_lib.training.teaching import Lesson, with_lessons

POOL = 100  # batches are cut from this many batches' worth of shuffled windows, sorted by length

Watcher = Callable[[list[dict]], None]  # sees the history so far, and may raise to end the run


def fit(
    model: Model,
    train: Dataset,
    dev: Dataset,
    group: Group,
    folder: Path,
    watcher: Watcher | None,
    lessons: Mapping[str, Lesson] | None = None,
) -> Progress:
    """Train `model`, going on from the checkpoint in `folder` if there is one."""
    config = model.config.training
    began = time.monotonic()
    samples = monitored(train, dev, config.monitor_questions)
    if config.made_up:
        train = with_made_up(train, config.made_up, config.seed)
    windows = with_lessons(model.cut(train), train, lessons) if lessons else model.cut(train)
    rows = np.flatnonzero(windows.trainable)
    if not len(rows):
        raise InputError(f"{train.name} can't be trained on: each answer is absent, or longer than a window.")
    untrained = [train.ids[n] for n in np.setdiff1d(np.arange(len(train)), windows.example[rows])]
    if untrained:
        warnings.warn(
            f"{len(untrained):,} question(s) of {train.name} don't train, as no window holds their whole "
            f"answer: {some(untrained)}. If it is in the context, a larger window or overlap may hold it.",
            stacklevel=1,
        )
    if not config.epochs or not any(parameter.requires_grad for parameter in model.parameters()):
        return Progress(history=measure(model, samples, step=0, epoch=0.0, seconds=0.0))

    per_epoch = math.ceil(len(rows) / (config.batch_size * config.accumulation))
    evaluated = {math.ceil(per_epoch * (n + 1) / config.evaluations) for n in range(config.evaluations)}
    gradient = Gradient(model, windows, group)
    optimizer = Optimizer(model, config, steps=per_epoch * config.epochs)
    checkpoints = Checkpoints(folder, optimizer)
    progress = checkpoints.resume()
    progress.untrained = len(untrained)
    with torch.no_grad(), model.autocast():
        model.embedder.precompute([text for side in windows.tokens(rows) for text in side])

    bar = progress_of("training", initial=progress.step, total=optimizer.steps, disable=not group.leads)
    with bar, deferred_interrupt(group.size == 1) as interrupted:
        for epoch in range(progress.step // per_epoch, config.epochs):
            for batch in epoch_batches(windows, rows, config, epoch)[progress.step % per_epoch :]:
                loss = gradient.of(batch, progress.step)
                optimizer.update(progress.step)
                progress.step += 1
                progress.seconds += time.monotonic() - began

                evaluates = progress.step - epoch * per_epoch in evaluated
                saves = group.leads and checkpoints.due(last=progress.step == optimizer.steps)
                if bar.update() or evaluates or saves:  # reading the loss makes a GPU wait
                    require_finite(loss, progress.step)
                    bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
                if evaluates and group.leads:
                    when = {
                        "step": progress.step,
                        "epoch": progress.step / per_epoch,
                        "seconds": progress.seconds,
                    }
                    with optimizer.averaged():
                        progress.history += measure(model, samples, **when)
                    if watcher and progress.step < optimizer.steps:
                        watcher(progress.history)
                if saves or interrupted():
                    checkpoints.save(progress)
                if interrupted():
                    raise KeyboardInterrupt
                began = time.monotonic()
    optimizer.swap_average()
    return progress


def epoch_batches(windows: Windows, rows: np.ndarray, config: TrainingConfig, epoch: int) -> list[np.ndarray]:
    """Every window once, in batches of like length, so that little of the work is padding."""
    size = config.batch_size * config.accumulation
    random = np.random.default_rng([config.seed, epoch])
    rows = random.permutation(rows)
    pools = min(3, config.epochs)  # at least; with one pool, every epoch would see the same batches
    pool = size * min(POOL, math.ceil(len(rows) / size / pools))
    rows = rows[np.lexsort((windows.length[rows], np.arange(len(rows)) // pool))]
    return [rows[first : first + size] for first in random.permutation(np.arange(0, len(rows), size))]


def require_finite(loss: Tensor, step: int) -> None:
    if not loss.isfinite():
        raise InputError(f"Training diverged: the loss at step {step} isn't finite. Lower learning_rate.")


def monitored(train: Dataset, dev: Dataset, size: int) -> dict[str, Dataset]:
    """The samples behind the history. People choose by it, so the report half stays out."""
    select = dev.split()[0] if len(set(dev.articles)) > 1 else dev
    return {"train": train.sample(max(1, size // 4)), "dev": select.sample(size)}


def measure(model: Model, samples: dict[str, Dataset], **when: float) -> list[dict]:
    points = []
    with model.for_prediction():
        for split, data in samples.items():
            predictions, nll = model.predict(data, top_k=1)
            scores = evaluate(data, predictions)
            points.append(
                {**when, "split": split, "nll": nll} | {m: scores[m] for m in ("exact", "f1", "avna")}
            )
    return points
