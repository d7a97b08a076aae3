"""What a notebook works with: its data, its runs, and their scores on the two halves."""

import os
import sys
import warnings
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from qa_lib.analysis.metrics import abstaining_f1, evaluate
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import rule_name
from qa_lib.analysis.thresholds import tune_threshold
from qa_lib.data.dataset import Dataset
from qa_lib.data.demo import load_demo
from qa_lib.data.downloads import squad_file
from qa_lib.data.questions import load_squad
from qa_lib.errors import UnavailableError
from qa_lib.storage import cache_dir
from qa_lib.study.parameters import Parameters
from qa_lib.study.places import published_run
from qa_lib.study.profiles import Row, profile_of, row_named, rows_of
from qa_lib.study.report import Report
from qa_lib.training.cluster import workers_at
from qa_lib.training.runs import Run, train

if TYPE_CHECKING:
    from qa_lib.training.search import Search


class Study:
    """Opened as `Study(notebook, globals())`, which checks the notebook's parameters first."""

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        # Python's own format quotes the cell and its temporary path, which would end up in shared pages.
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
        self.notebook = os.environ.get("QA_NOTEBOOK", notebook)  # names the outputs; a copy may be renamed
        self.parameters = Parameters.of_notebook(namespace)
        self.declared = set(namespace)
        self.rows = rows_of(notebook, self.parameters)
        profile = profile_of(self.parameters)
        self.static, self.transformer = profile["static"], profile["transformer"]  # what most rows use
        self.trials: int = self.parameters.trials or profile["trials"]
        self.runs: dict[str, Run] = {}
        self.systems: dict[str, Predictions] = {}  # each at the threshold that the select half chose
        self.records: dict[str, dict[str, Any]] = {}  # the rows of results.csv

    @cached_property
    def select(self) -> Dataset:
        return self.dev.split()[0]

    @cached_property
    def report(self) -> Dataset:
        return self.dev.split()[1]

    @property
    def label(self) -> str:
        """What every table and figure says about where its numbers come from."""
        return "demo" if self.parameters.profile == "demo" else f"{self.parameters.profile} profile"

    @cached_property
    def train(self) -> Dataset:
        demo = self.parameters.profile == "demo"
        return load_demo()[0] if demo else load_squad(squad_file("train", self.parameters.data))

    @cached_property
    def dev(self) -> Dataset:
        demo = self.parameters.profile == "demo"
        whole = load_demo()[1] if demo else load_squad(squad_file("dev", self.parameters.data))
        return whole.sample(self.parameters.dev_questions)

    @cached_property
    def show(self) -> Report:
        out = self.parameters.out
        return Report(
            self.notebook, self.label, self.report, self.systems, self.records, Path(out) if out else None
        )

    @property
    def select_abstain_f1(self) -> float:
        """What never answering scores on the select half, where histories and trials are measured."""
        return abstaining_f1(self.select)

    @property
    def best(self) -> str:
        """The system that the select half prefers."""
        return max(self.systems, key=lambda name: self.records[name]["select_f1"])

    def get_runs(self) -> None:
        """Train each row, or reuse its finished run. A row whose weights can't be had is marked "not run"."""
        stored = self.parameters.profile == "published"
        with workers_at(self.parameters.scheduler) as workers:
            jobs = [
                partial(_published, row.name, self.dev) if stored else self._job(row) for row in self.rows
            ]
            for number, (row, result) in enumerate(zip(self.rows, workers.start(jobs), strict=True), 1):
                if not stored:
                    print(f"[{number}/{len(self.rows)}] {row.name}", file=sys.stderr, flush=True)
                try:
                    self.add_run(row.name, result(), row.threshold)
                except UnavailableError as error:
                    self.skip(row, str(error))
        self.require_results()

    def search(self, row: Row | None = None) -> Search:
        """Search around `row`, or the notebook's first, and add the best trial as a system."""
        from qa_lib.training.search import Search, search  # Optuna is slow to import

        row = row or self.rows[0]
        name = f"{row.name}, best of {self.trials} trials"
        if self.parameters.profile == "published":
            best = _published(name, self.dev)
            found = Search(best.provenance["trials"], best)
        else:
            sample = self.train.sample(row.train_questions)
            found = search(row.config, sample, self.dev, self.trials, self.parameters.scheduler)
        self.add_run(name, found.best)
        self._record(name, provenance={"trials": found.outcomes})
        return found

    def _job(self, row: Row) -> partial[Run]:
        lineage = [row]
        while lineage[0].after:
            lineage.insert(0, row_named(lineage[0].after, self.parameters))
        return partial(_train_lineage, lineage, self.train, self.dev, cache_dir())

    def require_results(self) -> None:
        if not self.systems:
            reasons = " ".join(f"{name}: {record['note']}" for name, record in self.records.items())
            raise UnavailableError(f"No row of {self.notebook} could run. {reasons}")

    def skip(self, row: Row, reason: str) -> None:
        alias = row.name.split(" + ")[0]
        if row.config.embedder.family == "transformer" and alias in self.declared:
            reason += f" Supply a copy: -p {alias} FOLDER." * (self.parameters.profile != "published")
        pair = {"embedder": row.config.embedder.name, "head": row.config.head.name}
        self._record(row.name, kind="not run", **pair, note=reason)

    def add_run(self, name: str, run: Run, threshold: float = 0.0) -> None:
        self.runs[name] = run
        facts = {
            key: run.provenance.get(key) for key in ("device", "train_questions", "train_seconds", "coverage")
        }
        pair = {"embedder": run.config.embedder.name, "head": run.config.head.name}
        kind = "trained" if run.config.training.epochs else "reference"
        self.add(name, run.predictions.at(threshold), kind, **pair, **facts, run=str(run.folder))

    def add(self, name: str, predictions: Predictions, kind: str, /, **facts: Any) -> None:
        """Score a system: choose its threshold on the select half, then read off both halves."""
        if predictions.margins is not None:
            facts |= {"untuned_select_f1": evaluate(self.select, predictions)["f1"]}
            if kind != "ensemble":  # its members' thresholds and its fit were chosen there already
                predictions = predictions.at(tune_threshold(self.select, predictions))
        self._record(name, kind=kind, **facts)
        self._score(name, predictions, predictions)

    def _score(self, name: str, predictions: Predictions, tested: Predictions) -> None:
        self.systems[name] = predictions
        select, report = evaluate(self.select, predictions), evaluate(self.report, tested)
        threshold = None if predictions.margins is None else predictions.threshold
        self._record(
            name,
            select_f1=select["f1"],
            report_f1=report["f1"],
            report_exact=report["exact"],
            threshold=threshold,
            rule=rule_name(self.dev.language),
        )

    def _record(self, name: str, **facts: Any) -> None:
        self.records.setdefault(name, {"name": name}).update(facts)
        self.show.save_records()

    def history(self) -> pd.DataFrame:
        """Every run's scores over time, in one table."""
        return pd.concat(
            [run.history.assign(name=name) for name, run in self.runs.items()], ignore_index=True
        )


def _train_lineage(rows: list[Row], train_data: Dataset, dev: Dataset, cache: Path) -> Run:
    """The last row's run; each starts from the weights of the one before."""
    *ancestors, row = rows
    if row.lacking:
        raise UnavailableError(row.lacking)
    config = row.config
    if ancestors:
        config = config.but(start_from=_train_lineage(ancestors, train_data, dev, cache))
    return train(config, train_data.sample(row.train_questions), dev, cache=cache)


def _published(name: str, dev: Dataset) -> Run:
    if not published_run(name).is_dir():
        raise UnavailableError("No run of it is published. Train it with --profile cpu.")
    return Run(published_run(name), dev)
