"""What a notebook works with: its data, its budget, its runs, and their scores on the two halves."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from qa_lib.analysis.metrics import abstaining_f1, evaluate
from qa_lib.analysis.predictions import Predictions
from qa_lib.analysis.rules import rule_name
from qa_lib.analysis.thresholds import tune_threshold
from qa_lib.config import Config, typed
from qa_lib.data.dataset import Dataset
from qa_lib.data.demo import load_demo
from qa_lib.data.downloads import squad_file
from qa_lib.data.questions import load_squad
from qa_lib.errors import UNDER_COMMAND, UnavailableError, spelled
from qa_lib.progress import say
from qa_lib.study import places
from qa_lib.study.claims import SEED, Claim, Finding
from qa_lib.study.parameters import Parameters, listed
from qa_lib.study.profiles import extras_of, profile_of, row_named, settings_of
from qa_lib.study.report import Report
from qa_lib.training.cluster import workers_at
from qa_lib.training.published import Published
from qa_lib.training.runs import Run
from qa_lib.training.train import train

Rows = Mapping[str, Config]


class Study:
    """Opened as `Study(notebook, globals())`, which checks the notebook's parameters first."""

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        self.notebook = os.environ.get(UNDER_COMMAND, notebook)  # names the outputs; a copy may be renamed
        self.parameters, self.declared = Parameters.of_notebook(namespace), set(namespace)
        self.profile = self.parameters.profile
        sizes = profile_of(self.parameters)
        self.words, self.encoder = sizes["words"], sizes["encoder"]  # the embedders of most rows
        self.twins: dict[str, str] = sizes.get("twins", {})
        self.trials: int = self.parameters.trials or sizes["trials"]
        self.runs: dict[str, Run] = {}
        self.systems: dict[str, Predictions] = {}  # each at the threshold that the select half chose
        self.records: dict[str, dict[str, Any]] = {}  # the rows of results.csv

    @property
    def label(self) -> str:
        """What every table and figure says about where its numbers come from."""
        return "demo" if self.profile == "demo" else f"{self.profile} profile"

    @cached_property
    def train(self) -> Dataset | Published:
        if self.profile == "published":
            runs = [
                Run(path.parent, self.whole) for path in sorted(places.NOTEBOOKS.glob("results/*/run.json"))
            ]
            return Published(runs, self.settings("glove", "linear")["vectors"])
        return (
            load_demo()[0]
            if self.profile == "demo"
            else load_squad(squad_file("train", self.parameters.data))
        )

    @cached_property
    def whole(self) -> Dataset:
        return (
            load_demo()[1] if self.profile == "demo" else load_squad(squad_file("dev", self.parameters.data))
        )

    @cached_property
    def dev(self) -> Dataset:
        return self.whole.sample(self.parameters.dev_questions)

    @cached_property
    def select(self) -> Dataset:
        return self.dev.split()[0]

    @cached_property
    def report(self) -> Dataset:
        return self.dev.split()[1]

    @cached_property
    def show(self) -> Report:
        out = Path(self.parameters.out).expanduser() if self.parameters.out else None
        return Report(
            self.notebook, self.label, self.report, self.systems, self.records, out, self.parameters.changed
        )

    @property
    def select_abstain_f1(self) -> float:
        """What never answering scores on the select half, where histories and trials are measured."""
        return abstaining_f1(self.select)

    @property
    def best(self) -> str:
        """The system that the select half prefers."""
        return max(self.systems, key=lambda name: self.records[name]["select_f1"])

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these parameters that are set."""
        return {name: value for name in names if (value := getattr(self.parameters, name)) is not None}

    def settings(self, embedder: str, head: str, *sizes: str) -> dict[str, Any]:
        """`qa.configure`'s arguments for an embedder's short name and a head, within the profile's budget."""
        return settings_of([embedder, head, *sizes], self.parameters)

    @staticmethod
    def with_seeds(rows: Rows, count: int) -> dict[str, Config]:
        """Each row, and copies of it with the next seeds. Tables and claims take their mean."""
        return dict(rows) | {
            f"{name} + seed={config.training.seed + n}": config.but(seed=config.training.seed + n)
            for name, config in rows.items()
            for n in range(1, count)
            if config.training.epochs and not SEED.search(name)
        }

    def with_luck(self, rows: Rows, *names: str) -> dict[str, Config]:
        """The rows, with three seeds for these where the profile can afford it. Verdicts heed their range."""
        count = 3 if self.profile in ("cpu", "published") else 1
        return {**rows, **self.with_seeds({name: rows[name] for name in names}, count)}

    def plan(self, rows: Rows) -> Iterator[tuple[str, Config, Dataset | Published]]:
        """Each row's name, configuration and training questions. It starts the study afresh.

        The parameter `runs` picks other rows. With a scheduler, all are trained on its workers first.
        """
        names = [" + ".join(listed(name, "+")) for name in listed(self.parameters.runs)] or list(rows)
        rows = {name: rows.get(name) or row_named(name, self.parameters) for name in names}
        rows = self.with_seeds(rows, self.parameters.seeds or 1)
        for each in self.runs, self.systems, self.records, self.show.findings:
            each.clear()
        if self.parameters.scheduler:
            self._train_on_cluster(rows)
        for number, (name, config) in enumerate(rows.items(), 1):
            say(f"[{number}/{len(rows)}] {name}")
            self.records[name] = {"name": name, "embedder": config.embedder.name, "head": config.head.name}
            if job := self._ready(name, config):
                yield name, *job
        self.require_results()

    def _train_on_cluster(self, rows: Rows) -> None:
        """Rows that start from another's weights come last, so that they find those."""
        with workers_at(self.parameters.scheduler) as workers:
            for later in False, True:
                names = [name for name in rows if ("after" in extras_of(name, self.parameters)) == later]
                jobs = filter(None, (self._ready(name, rows[name]) for name in names))
                for wait in workers.start([partial(train, *job, self.dev) for job in jobs]):
                    with suppress(UnavailableError):  # the notebook's own call will meet it again
                        wait()

    def _ready(self, name: str, config: Config) -> tuple[Config, Dataset | Published] | None:
        """With the weights that it starts from, and its questions; None if it can't run."""
        extras, embedder = extras_of(name, self.parameters), name.partition(" + ")[0]
        with self.trying(name):
            if extras.get("supplied"):
                raise UnavailableError(
                    f"The demo downloads no vectors. Supply them: {spelled(embedder, 'FILE')}."
                )
            if self.profile == "published" and getattr(self.parameters, embedder, None):
                raise UnavailableError(f"To train on your own {embedder}, set {spelled('profile', 'cpu')}.")
            if after := extras.get("after"):
                parent = self._ready(after, row_named(after, self.parameters))
                config = config.but(start_from=train(*parent, self.dev)) if parent else config
            return config, self.questions(name)
        return None

    def questions(self, name: str = "") -> Dataset | Published:
        """The training questions that the profile gives a row of this name."""
        size = extras_of(name or "row", self.parameters).get("train_questions")
        return self.train.sample(typed("train_questions", size, int | None))

    def run_of(self, name: str) -> Run:
        """The run of another notebook's row. It is trained now if that notebook hasn't run."""
        return train(row_named(name, self.parameters), self.questions(name), self.dev)

    def at_precision(self, config: Config) -> Run:
        """A reader's run at the parameter `precision`, for other questions than the dev ones."""
        if not (given := self.given("precision")) or self.profile == "published":
            return train(config, self.questions(), self.dev)
        return train(config.but(**given), self.questions(), self.dev.sample(20))  # it is never scored

    def run_from(self, notebook: str, name: str) -> Run:
        """The run of a row that only its own notebook can train."""
        with suppress(UnavailableError):
            for row in self.verdicts().get(notebook, {}).get("rows", ()):
                if row["name"] == name:
                    whole = self.profile == "published"
                    return Run(places.NOTEBOOKS / "results" / row["run"], self.whole if whole else self.dev)
        raise UnavailableError(f"Only the {notebook} notebook trains it, and that has no such run.")

    def measured(self, measure: Callable[[], pd.DataFrame], part: str = "scores") -> pd.DataFrame:
        """The table that `measure` makes, or else the one that was published from it."""
        name = f"measured/{self.notebook}/{places.slug(part)}.parquet"
        if self.profile != "published":
            self.show.save(name, (rows := measure()).to_parquet(compression="zstd"))
            return rows
        if self.given("checkpoint", "precision") or not (places.NOTEBOOKS / name).exists():
            raise UnavailableError(f"No such results are published. Set {spelled('profile', 'cpu')}.")
        return pd.read_parquet(places.NOTEBOOKS / name)

    def lacks(self, parameter: str, what: str) -> UnavailableError:
        return UnavailableError(f"{self.notebook} needs {what}: {spelled(parameter, 'PATH')}.")

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """A row whose weights, library or results can't be had is marked "not run", and the others go on."""
        try:
            yield
        except UnavailableError as error:
            alias, reason = name.partition(" + ")[0], str(error)
            if alias in self.declared and "transformer" in reason:
                reason += f" Supply a copy: {spelled(alias, 'FOLDER')}."
            say("   not run")
            for kept in self.runs, self.systems:
                kept.pop(name, None)
            known = self.records.get(name, {"name": name})
            self.records[name] = {key: known[key] for key in ("name", "embedder", "head") if key in known}
            self._record(name, kind="not run", note=reason)

    def require_results(self) -> None:
        if not self.systems:
            reasons = {record.get("note", ""): name for name, record in reversed(self.records.items())}
            said = " ".join(f"{name}: {note}" for note, name in list(reversed(reasons.items()))[:2])
            raise UnavailableError(f"No row of {self.notebook} could run. {said}")

    def add(
        self,
        name: str,
        system: Run | Predictions,
        teacher: str = "",
        top_k: int | None = None,
        **provenance: Any,
    ) -> None:
        """Score a run at the threshold that the select half chooses, or an ensemble's predictions.

        A run is published with each question's `top_k` spans, and with `provenance` added to its own.
        """
        if isinstance(system, Predictions):
            self._keep(name, system, "ensemble")
            return
        self.runs[name], config, extras = system, system.config, extras_of(name, self.parameters)
        say(f"   {system.origin}")
        facts = {
            key: system.provenance.get(key)
            for key in ("device", "train_questions", "train_seconds", "coverage")
        }
        facts |= {"embedder": config.embedder.name, "head": config.head.name, "run": str(system.folder)}
        facts |= {"teacher": teacher} if teacher else {}
        facts |= {"top_k": top_k, "provenance": {"asked_for": extras.get("train_questions"), **provenance}}
        own = system.predictions.at(typed("threshold", extras.get("threshold", 0.0), float))
        self._keep(name, own, "trained" if config.training.epochs else "reference", **facts)

    def _keep(self, name: str, predictions: Predictions, kind: str, /, **facts: Any) -> None:
        self._record(name, kind=kind, **facts, untuned_select_f1=evaluate(self.select, predictions)["f1"])
        if kind != "ensemble":  # whose members' thresholds and fit were chosen on the select half already
            predictions = predictions.at(tune_threshold(self.select, predictions))
        self._score(name, predictions, predictions)

    def _score(self, name: str, predictions: Predictions, tested: Predictions) -> None:
        self.systems[name] = predictions
        select, report = evaluate(self.select, predictions), evaluate(self.report, tested)
        self._record(
            name,
            select_f1=select["f1"],
            report_f1=report["f1"],
            report_exact=report["exact"],
            threshold=None if predictions.margins is None else predictions.threshold,
            rule=rule_name(self.dev.language),
        )

    def _record(self, name: str, **facts: Any) -> None:
        self.records.setdefault(name, {"name": name}).update(facts)
        self.show.save_records()

    def history(self) -> pd.DataFrame:
        """Every run's scores over time, in one table. Further seeds are left out."""
        runs = {name: run for name, run in self.runs.items() if not SEED.search(name)} or self.runs
        return pd.concat([run.history.assign(name=name) for name, run in runs.items()], ignore_index=True)

    def claim(self, text: str, better: str, worse: str, **details: Any) -> Finding:
        """Judge that one system beats another on the report half. It is listed if both are among the rows."""
        claim = Claim(text, (better, worse), **details)
        finding = claim.judge(self.report, self.systems)
        if claim.rows <= self.records.keys():
            self.show.findings[text] = claim, finding
        return finding

    def observe(self, text: str, holds: bool | None, remark: str, **details: Any) -> None:
        """List a claim that is no comparison of two systems. None is for one that the runs can't settle."""
        verdict = "can't be told at this budget" if holds is None else "holds" if holds else "doesn't hold"
        self.note(text, Finding(verdict, remark=remark), **details)

    def note(self, text: str, finding: Finding, **details: Any) -> Finding:
        """List a claim that has been judged already."""
        self.show.findings[text] = Claim(text, **details), finding
        return finding

    def verdicts(self) -> dict[str, dict[str, Any]]:
        """What each notebook found under this profile: when it last ran here, or else as it is published."""
        found = {}
        shipped = [places.NOTEBOOKS] * (self.profile == "published")
        for path in (
            path for folder in (*shipped, self.show.home) for path in sorted(folder.glob("verdicts/*.json"))
        ):
            stored = json.loads(path.read_bytes())
            if stored["study"] == self.label and not (shipped and stored["changed"]):
                found[path.stem] = stored
        if not found:
            raise UnavailableError(f"No notebook has run with the {self.label} yet. Run the others first.")
        return dict(sorted(found.items(), key=lambda item: [*places.ORDER, item[0]].index(item[0])))
