"""Bayesian search of training settings with Optuna, judged on the select half alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState, create_trial

from qa_lib.analysis.metrics import evaluate
from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.errors import UnavailableError, spelled
from qa_lib.parts import digest_of
from qa_lib.storage import cache_dir, exclusive, remove
from qa_lib.training.cluster import workers_at
from qa_lib.training.published import Published
from qa_lib.training.runs import UNFINISHED, Run, run_key
from qa_lib.training.train import train

Space = Mapping[str, BaseDistribution]


@dataclass(frozen=True)
class Search:
    space: Space
    outcomes: list[dict[str, Any]]  # each trial's settings, its curve of F1, and its f1 unless it was pruned
    best: Run

    @property
    def trials(self) -> pd.DataFrame:
        """Each trial's number, state, F1 and settings. A pruned one has its last evaluation's F1."""
        return pd.DataFrame(
            {"number": number}
            | {"state": "pruned" if each["f1"] is None else "complete"}
            | {"f1": each["curve"][-1] if each["f1"] is None else each["f1"], **each["settings"]}
            for number, each in enumerate(self.outcomes)
        )

    @property
    def importances(self) -> dict[str, float]:
        study, finished = optuna.create_study(), [each for each in self.outcomes if each["f1"] is not None]
        if len({each["f1"] for each in finished}) < 2:
            return {}
        for each in finished:
            study.add_trial(
                create_trial(value=each["f1"], params=each["settings"], distributions=dict(self.space))
            )
        judge = optuna.importance.MeanDecreaseImpurityImportanceEvaluator(seed=0)
        return optuna.importance.get_param_importances(study, evaluator=judge)


def search(
    config: Config,
    space: Space,
    train_data: Dataset | Published,
    dev_data: Dataset,
    trials: int,
    scheduler: str | None = None,
) -> Search:
    """Vary `config` over `space`. Optuna keeps the trials, so a search resumes or extends an earlier one."""
    if isinstance(train_data, Published):
        for run in train_data.runs:
            if (
                len(run.provenance.get("trials", ())) == trials
                and train_data.differences(run, config).keys() <= space.keys()
            ):
                return Search(space, run.provenance["trials"], run)
        raise UnavailableError(f"No such search is published. To run it, set {spelled('profile', 'cpu')}.")

    key = digest_of([run_key(config, train_data), dev_data.digest, repr(space)])
    journal = cache_dir() / "searches" / f"{key}.journal"
    with exclusive(journal), workers_at(scheduler) as workers:
        while todo := _next_trials(journal, space, config.training.seed, trials, len(workers)):
            for wait in workers.start(
                [partial(run_trial, config, train_data, dev_data, journal, n) for n in todo]
            ):
                wait()
        found = _study(journal).trials[:trials]
    outcomes = [
        {"settings": each.params, "curve": list(each.intermediate_values.values())}
        | {"f1": each.value if each.state == TrialState.COMPLETE else None}
        for each in found
    ]
    winner = max(
        (each for each in found if each.state == TrialState.COMPLETE), key=lambda each: each.value or 0
    )
    return Search(space, outcomes, train(config.but(**winner.params), train_data, dev_data))


def _study(journal: Path, seed: int = 0) -> optuna.Study:
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(journal))),
        study_name="search",
        load_if_exists=True,
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed, constant_liar=True),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )


def _next_trials(journal: Path, space: Space, seed: int, trials: int, at_once: int) -> list[int]:
    """The numbers of those that an interruption left running, and of new ones."""
    known = _study(journal).trials
    todo = [
        each.number
        for each in known[:trials]
        if not each.state.is_finished() and each.params.keys() == space.keys()
    ]
    for number in range(len(known), min(trials, len(known) + at_once - len(todo))):
        todo.append(_study(journal, seed + number).ask(dict(space)).number)
    return todo


def run_trial(base: Config, train_data: Dataset, dev_data: Dataset, journal: Path, number: int) -> None:
    study = _study(journal)
    trial = optuna.Trial(study, number)  # in a journal of one study, a trial's id is its number
    config = base.but(**trial.params)

    def report(history: list[dict]) -> None:
        curve = [point["f1"] for point in history if point["split"] == "dev"]
        for step in range(len(study.trials[number].intermediate_values), len(curve)):
            trial.report(curve[step], step)

    def prune_if_behind(history: list[dict]) -> None:
        report(history)
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        run = train(config, train_data, dev_data, watcher=prune_if_behind)
    except optuna.TrialPruned:
        remove(cache_dir() / "runs" / (run_key(config, train_data) + UNFINISHED))
        study.tell(trial, state=TrialState.PRUNED)
    else:
        report(run.history.to_dict("records"))
        study.tell(trial, evaluate(dev_data.split()[0], run.predictions)["best_f1"])
