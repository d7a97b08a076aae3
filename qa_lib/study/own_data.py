"""The study on a user's own questions: compare readers, fine-tune one, and keep the best."""

import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_lib.analysis.guarantee import for_each
from qa_lib.analysis.metrics import evaluate
from qa_lib.analysis.prediction_files import load_predictions
from qa_lib.analysis.predictions import STORED, Predictions
from qa_lib.config import Config, configure
from qa_lib.data.dataset import Dataset
from qa_lib.data.demo import load_demo
from qa_lib.data.documents import load_documents
from qa_lib.data.downloads import squad_file
from qa_lib.data.questions import load_squad
from qa_lib.errors import InputError, spelled
from qa_lib.folders import require_replaceable
from qa_lib.progress import say
from qa_lib.storage import cache_dir
from qa_lib.study.choice import Candidate
from qa_lib.study.depth import Depth, depths, fewest_good
from qa_lib.study.outcome import CONFIDENCE, Outcome
from qa_lib.study.parameters import listed
from qa_lib.study.places import slug
from qa_lib.study.profiles import row_named
from qa_lib.study.study import Study
from qa_lib.training.generation import generate_questions
from qa_lib.training.runs import Run
from qa_lib.training.train import train

if TYPE_CHECKING:
    from qa_lib.models.reader import Reader

DEFAULT_READER = "deepset/roberta-base-squad2"
DEMO_ROWS = ("minilm + linear", "home-trained word2vec + bidaf + features")
TRAINING_SHARE = 0.6
GENERATED = 3000  # questions for a student
PREDICTION_FILES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet", ".gz")


class OwnStudy(Study):
    """Without `data`, it compares two of the demo's runs on the demo corpus."""

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        super().__init__(notebook, namespace)
        self.reading = self.given("device", "precision", "max_answer", "passages_read")
        self.sources: dict[str, Run | str] = {}  # of the systems that can answer new questions
        self.own: dict[str, Predictions] = {}  # each system at its own threshold
        self.depths: dict[str, list[Depth]] = {}  # each reader's scores for more and more passages

        # All that can be checked is checked here, before a model has run for an hour.
        if self.parameters.documents and not self.parameters.data:
            raise InputError(f"documents needs labelled questions about them: {spelled('data', 'FILE')}.")
        self.readers = listed(self.parameters.readers)
        if (
            self.parameters.data
            and not self.readers
            and (self.parameters.student or not self.parameters.fine_tune)
        ):
            self.readers = [DEFAULT_READER]
        self.select = self.report = self.dev  # cross-validation lets every question do both jobs
        self.files = {name: self._read(name) for name in self.readers if _holds_predictions(name)}
        for name in filter(
            None, {*self.readers, self.parameters.fine_tune, self.parameters.student} - self.files.keys()
        ):
            _require_findable(name)
        if self.parameters.student and not (self.parameters.data and set(self.readers) - self.files.keys()):
            raise InputError(
                "A student needs your questions as data, and among the readers a model to teach it."
            )
        if self.parameters.save_to:
            require_replaceable(Path(self.parameters.save_to).expanduser().absolute(), "reader")

    @property
    def label(self) -> str:
        return Path(self.whole.name).name if self.parameters.data else "demo"

    @cached_property
    def whole(self) -> Dataset:
        if not self.parameters.data:
            return load_demo()[1]
        path = Path(self.parameters.data).expanduser()
        documents = load_documents(folder) if (folder := self.parameters.documents) else None
        data = load_squad(
            squad_file("dev", path) if path.is_dir() else path, self.parameters.language, documents
        )
        data.require_labels()
        return data

    @cached_property
    def train(self) -> Dataset:
        return self.whole.split(TRAINING_SHARE)[0] if self.parameters.data else load_demo()[0]

    @cached_property
    def dev(self) -> Dataset:
        """The questions that no reader here was trained on."""
        gives_training_data = self.parameters.data and (self.parameters.fine_tune or self.parameters.student)
        held_out = self.whole.split(TRAINING_SHARE)[1] if gives_training_data else self.whole
        return held_out.sample(self.parameters.dev_questions)

    def _read(self, name: str) -> Predictions:
        predictions = load_predictions(*_parts(name))
        try:
            return predictions.covering(self.dev)
        except InputError as error:
            raise InputError(f"{name}: {str(error).partition(' Or score')[0]}") from None

    def get_runs(self) -> None:
        """Get every system's predictions, and then choose their thresholds and the best of them."""
        if not self.readers and not self.parameters.fine_tune:
            for name, config, questions in self.plan(
                {name: row_named(name, self.parameters) for name in DEMO_ROWS}
            ):
                with self.trying(name):
                    self.add(name, train(config, questions, self.dev))
        for name in self.readers:
            say(name)
            if name in self.files:
                self._keep(name, self.files[name], "reference")
            else:
                with self.trying(name):
                    self._add_reader(name)
        if source := self.parameters.fine_tune:
            say(f"fine-tuning {source}")
            questions = self.train.sample(self.parameters.train_questions)
            self.add(f"{source}, fine-tuned", train(self._config_of(source), questions, self.dev))
        if (source := self.parameters.student) and self.sources:
            self._teach(source, max(self.sources, key=lambda name: self.records[name]["untuned_select_f1"]))
        for name, run in self.runs.items():
            self._add_reader(name, run)
        self.require_results()
        self.outcome = self._choose()

    def _keep(self, name: str, predictions: Predictions, kind: str, /, **facts: Any) -> None:
        self.own[name] = self.systems[name] = predictions
        self._record(name, kind=kind, **facts, untuned_select_f1=evaluate(self.dev, predictions)["f1"])

    def _add_reader(self, name: str, run: Run | None = None) -> None:
        """Predict with it and time that. Where a run's own predictions serve, a sample is enough."""
        from qa_lib.models.reader import Reader

        reader = Reader.load(run or name, **self.reading)
        facts: dict[str, Any]
        if self.parameters.documents:
            self.depths[name] = list(depths(reader, self.dev, choose=not self.parameters.passages_read))
            count, predictions, seconds, _ = fewest_good(self.depths[name])
            facts = {"passages_read": count, "questions_per_second": 1 / seconds}
        else:
            predicted = run is not None and reader.config.portable() == run.config.portable()
            questions, began = self.dev.sample(100) if predicted else self.dev, time.perf_counter()
            predictions = reader.predict(questions)
            facts = {"questions_per_second": len(questions) / (time.perf_counter() - began)}
            predictions = self.own[name] if predicted else predictions
        if not run:
            facts |= {"embedder": reader.config.embedder.name, "head": reader.config.head.name}
            facts |= {"device": reader.model.device_name}
        self._keep(name, predictions, "trained" if run else "reference", **facts)
        self.sources[name] = run or name

    def _config_of(self, source: str, **defaults: Any) -> Config:
        from qa_lib.models.reader import reader_folder, stored_settings

        stored = (reader_folder(source) / "reader.json").exists()
        base: dict[str, Any] = (
            stored_settings(source) | {"start_from": source} if stored else {"embedder": source, **defaults}
        )
        settings = self.given("epochs", "batch_size", "learning_rate", "seed") | self.reading
        return configure(**base).but(monitor_questions=50, **settings)

    def _teach(self, source: str, teacher: str) -> None:
        """With questions that are written for the user's texts, except those that are scored."""
        from qa_lib.models.reader import Reader

        texts: Any = self.train
        if documents := self.whole.origin.documents:
            scored = {example.title for example in self.dev}
            texts = {name: documents[name] for name in documents if name not in scored}
        say(f"{teacher} teaches {source}")
        size = self.parameters.generated_questions or GENERATED
        questions = generate_questions(texts, size, **self.given("seed", "generator", "device"))
        labels = Reader.load(teacher, **self.reading).predict(questions)
        run = train(self._config_of(source, learning_rate=1e-4), questions, self.dev, teacher=labels)
        self.add(f"{source}, taught", run, teacher)

    def _choose(self) -> Outcome:
        """One rule sets every system's threshold, so that they are compared on equal terms."""
        limit, overlap, everything = (
            self.parameters.max_error,
            self.parameters.min_overlap,
            np.ones(len(self.dev), bool),
        )
        movable = {
            name: Candidate.of(self.dev, each, overlap) for name, each in self.own.items() if each.margins
        }
        choices = sum(len(self.depths.get(name, [name])) for name in movable)
        confidence = for_each(CONFIDENCE, max(1, choices))
        promised = {
            name: each.evidence.guaranteed(limit, confidence, each.ceiling) if limit else -math.inf
            for name, each in movable.items()
        }
        guaranteed = any(promised[name] > -math.inf for name in self.sources or movable)

        tested = dict(self.own)
        for name, each in movable.items():
            rule = partial(each.for_error, max_error=limit) if limit else each.for_f1
            self.systems[name] = each.predictions.at(promised[name] if guaranteed else rule(everything))
            tested[name] = self.systems[name] if guaranteed else each.cross_validated(rule)
        for name, system in self.systems.items():
            self._score(name, system, tested[name])
        self.show.tested = tested
        self.show.method = "at guaranteed thresholds" if guaranteed else "cross-validated by article"

        def merit(name: str) -> tuple[float, ...]:
            if not limit:
                return (self.records[name]["report_f1"],)
            if name not in movable:
                return (-math.inf,)
            answered = (evidence := movable[name].evidence).answered(self.systems[name].threshold)
            excess = max(0, evidence.wrong[answered].mean() - limit) if answered.any() else 1
            return -excess, answered.sum()

        chosen = max(self.sources or self.systems, key=merit)
        winner = max([chosen, *self.systems], key=merit)
        shortfall = ""
        if limit and chosen in movable and not guaranteed:
            shortfall = movable[chosen].evidence.shortfall(limit, confidence, movable[chosen].ceiling)
        return Outcome(
            *(self.dev, chosen, winner, chosen in self.sources, self.own[chosen], self.systems[chosen]),
            *(tested[chosen], limit, overlap, shortfall),
            self.records[chosen].get("passages_read"),
        )

    def save(self) -> tuple[Reader | None, list[str]]:
        """Keep the chosen system's predictions and, if it is one, the reader. Also says where they are."""
        outcome, home = self.outcome, Path(self.parameters.out or cache_dir()).expanduser().absolute()
        name = slug(f"{Path(outcome.chosen).name}-{self.whole.digest[:8]}")
        self._record(outcome.chosen, note=" ".join(outcome.sentences))
        reader, said = None, []
        if outcome.is_reader and outcome.can_answer:
            from qa_lib.models.reader import Reader

            reading = self.reading | ({"passages_read": outcome.passages} if outcome.passages else {})
            reader = Reader.load(self.sources[outcome.chosen], **reading).at(outcome.final.threshold)
            reader.note = " ".join(outcome.verdict)
            if self.parameters.save_to:
                reader.save(folder := Path(self.parameters.save_to).expanduser().absolute())
            elif not (folder := _own_folder(home / "readers" / name, reader.is_saved_in)).exists():
                reader.save(folder)
            self._record(outcome.chosen, saved=str(folder))
            said.append(f"The reader is saved. Load it with qa.Reader.load({str(folder)!r}).")
        folder = _own_folder(
            home / "predictions" / name, lambda path: load_predictions(path) == outcome.final
        )
        outcome.final.save(folder)
        self._record(outcome.chosen, predictions=str(folder))
        return reader, [*said, f"Its answers to your questions are in {folder}."]


def _own_folder(folder: Path, holds_the_same: Callable[[Path], bool]) -> Path:
    """`folder`, or the first of folder-2, folder-3 and so on that holds nothing else: it may be in use."""
    for number in count(1):
        path = folder.with_name(f"{folder.name}-{number}") if number > 1 else folder
        with suppress(InputError):
            if not path.exists() or holds_the_same(path):
                break
    return path


def _parts(name: str) -> list[str]:
    """A file of predictions, and perhaps one of null odds after a plus, which a name may hold too."""
    for sign in re.finditer(r"\s*\+\s*", name):
        first = Path(name[: sign.start()]).expanduser()
        if (first.suffix.lower() in PREDICTION_FILES or (first / STORED).is_file()) and not Path(
            name
        ).exists():
            return [name[: sign.start()], name[sign.end() :]]
    return [name]


def _holds_predictions(name: str) -> bool:
    path = Path(_parts(name)[0]).expanduser()
    return path.suffix.lower() in PREDICTION_FILES or (path / STORED).is_file()


def _require_findable(name: str) -> None:
    """A name that can only be a folder's must be one. Any other may be on the hub."""
    if (path := Path(name).expanduser()).is_dir():
        return
    near = get_close_matches(path.name, [each.name for each in path.parent.glob("*/")], 1, 0.8)
    if near or name.startswith((".", "/", "~")) or name.count("/") > 1:
        hint = f"Did you mean {str(path.parent / near[0])!r}?" if near else "Check its spelling."
        raise InputError(f"{name}: there is no such folder of a reader. {hint}")
