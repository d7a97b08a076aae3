"""Bayesian search of training settings with Optuna, judged on the select half alone."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from qa_lib.analysis.metrics import evaluate
from qa_lib.config import Config
from qa_lib.data.dataset import Dataset
from qa_lib.storage import atomic, cache_dir, exclusive, remove
from qa_lib.training.cluster import workers_at
from qa_lib.training.runs import UNFINISHED, Run, run_key, train

SPACE: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(1e-5, 4e-4, log=True),
    "head_learning_rate": FloatDistribution(2e-4, 5e-3, log=True),
    "dropout": FloatDistribution(0.0, 0.3, step=0.05),
    "hidden": IntDistribution(32, 128, step=32),
}

# A trial's settings, its F1 at each evaluation (curve), and its final f1 unless it was pruned
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Search:
    outcomes: list[Outcome]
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

    @cached_property
    def importances(self) -> dict[str, float]:
        if len({each["f1"] for each in self.outcomes} - {None}) < 2:
            return {}
        judge = optuna.importance.MeanDecreaseImpurityImportanceEvaluator(seed=0)
        return optuna.importance.get_param_importances(replay(self.outcomes), evaluator=judge)


def search(
    config: Config, train_data: Dataset, dev_data: Dataset, trials: int, scheduler: str | None = None
) -> Search:
    """Vary `config` over SPACE. Finished trials are kept, so a search resumes or extends an earlier one."""
    record = cache_dir() / "searches" / f"{run_key(config, train_data, dev_data)}.json"
    with exclusive(record), workers_at(scheduler) as workers:
        outcomes: list[Outcome] = json.loads(record.read_bytes()) if record.exists() else []
        while len(outcomes) < trials:
            # Seeded by its number, an interrupted trial is proposed again, and so finds its checkpoint.
            study = replay(outcomes, seed=config.training.seed + len(outcomes))
            proposals = [study.ask(SPACE).params for _ in range(min(len(workers), trials - len(outcomes)))]
            attempt = partial(run_trial, config, train_data, dev_data, list(outcomes), cache_dir())
            for result in workers.start([partial(attempt, settings) for settings in proposals]):
                outcomes.append(result())
                with atomic(record) as draft:
                    draft.write_text(json.dumps(outcomes))

    winner = config.but(**replay(outcomes[:trials]).best_params)
    return Search(outcomes[:trials], train(winner, train_data, dev_data))


def replay(outcomes: list[Outcome], seed: int = 0) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed, constant_liar=True),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    for outcome in outcomes:
        state = TrialState.PRUNED if outcome["f1"] is None else TrialState.COMPLETE
        curve = dict(enumerate(outcome["curve"]))
        study.add_trial(
            create_trial(
                state=state,
                value=outcome["f1"],
                params=outcome["settings"],
                distributions=SPACE,
                intermediate_values=curve,
            )
        )
    return study


def run_trial(
    base: Config,
    train_data: Dataset,
    dev_data: Dataset,
    earlier: list[Outcome],
    cache: Path,
    settings: dict[str, Any],
) -> Outcome:
    config = base.but(**settings)
    curve: list[float] = []
    trial = replay(earlier).ask()

    def prune_if_behind(history: list[dict]) -> None:
        for point in [point for point in history if point["split"] == "dev"][len(curve) :]:
            trial.report(point["f1"], len(curve))
            curve.append(point["f1"])
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        run = train(config, train_data, dev_data, watcher=prune_if_behind, cache=cache)
    except optuna.TrialPruned:
        remove(cache / "runs" / (run_key(config, train_data, dev_data) + UNFINISHED))
        return {"settings": settings, "curve": curve, "f1": None}
    f1 = evaluate(dev_data.split()[0], run.predictions)["best_f1"]
    return {"settings": settings, "curve": run.history.query("split == 'dev'").f1.tolist(), "f1": f1}
