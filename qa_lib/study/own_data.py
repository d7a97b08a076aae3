"""The study on a user's own questions: compare readers, fine-tune one, and keep the best."""

import sys
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lib.analysis.prediction_files import STORED, load_predictions
from qa_lib.analysis.thresholds import tune_threshold
from qa_lib.config import configure
from qa_lib.data.dataset import Dataset
from qa_lib.data.demo import load_demo
from qa_lib.data.downloads import squad_file
from qa_lib.data.questions import load_squad
from qa_lib.errors import UnavailableError
from qa_lib.storage import cache_dir
from qa_lib.study.parameters import listed
from qa_lib.study.places import slug
from qa_lib.study.study import Study
from qa_lib.training.runs import Run, train

if TYPE_CHECKING:
    from qa_lib.models.reader import Reader

DEFAULT_READER = "deepset/roberta-base-squad2"
TRAINING_SHARE = 0.6
PREDICTION_FILES = (".json", ".jsonl", ".csv", ".tsv", ".gz")


class OwnStudy(Study):
    """Without `data`, it compares two of the demo's runs on the demo corpus."""

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        super().__init__(notebook, namespace)
        self.device = self.parameters.device or "auto"
        self.sources: dict[str, Run | str] = {}  # of the systems that can answer new questions

    @property
    def label(self) -> str:
        return Path(self.whole.name).name if self.parameters.data else "demo"

    @cached_property
    def whole(self) -> Dataset:
        if not self.parameters.data:
            return load_demo()[1]
        path = Path(self.parameters.data).expanduser()
        data = load_squad(squad_file("dev", path) if path.is_dir() else path)
        data.require_labels()
        return data

    @cached_property
    def train(self) -> Dataset:
        return self.whole.split(TRAINING_SHARE)[0] if self.parameters.data else load_demo()[0]

    @cached_property
    def dev(self) -> Dataset:
        """The questions that no reader here was trained on."""
        gives_training_data = self.parameters.data and self.parameters.fine_tune
        held_out = self.whole.split(TRAINING_SHARE)[1] if gives_training_data else self.whole
        return held_out.sample(self.parameters.dev_questions)

    def get_runs(self) -> None:
        readers = listed(self.parameters.readers)
        if not readers and not self.parameters.fine_tune:
            if self.parameters.data:
                readers = [DEFAULT_READER]
            else:
                super().get_runs()
        # Files first: a mistake in one should show before a model has run for an hour.
        for source in sorted(readers, key=lambda source: not _holds_predictions(source)):
            print(source, file=sys.stderr, flush=True)
            if _holds_predictions(source):
                self.add(source, load_predictions(*listed(source, " + ")[:2]), "reference")
            else:
                try:
                    self._add_reader(source)
                except UnavailableError as error:
                    self._record(source, kind="not run", note=str(error))
        if self.parameters.fine_tune:
            self._fine_tune(self.parameters.fine_tune)
        for name, run in self.runs.items():
            self._add_reader(name, run)
        self.require_results()

    def _add_reader(self, name: str, run: Run | None = None) -> None:
        """Predict with it and time that. A run has its predictions already, so a sample is enough."""
        from qa_lib.models.hardware import device_name
        from qa_lib.models.reader import Reader

        reader = Reader.load(run or name, device=self.device)
        questions = self.dev.sample(100) if run else self.dev
        began = time.perf_counter()
        predictions = reader.predict(questions)
        speed = len(questions) / (time.perf_counter() - began)
        if run:
            self._record(name, questions_per_second=speed)
        else:
            pair = {"embedder": reader.config.embedder.name, "head": reader.config.head.name}
            self.add(
                name,
                predictions,
                "reference",
                **pair,
                device=device_name(reader.model.device),
                questions_per_second=speed,
            )
        self.sources[name] = run or name

    def _fine_tune(self, source: str) -> None:
        from qa_lib.models.reader import reader_folder, stored_settings

        given = {
            name: getattr(self.parameters, name) for name in ("epochs", "batch_size", "learning_rate", "seed")
        }
        stored = (reader_folder(source) / "reader.json").exists()
        base: dict[str, Any] = (
            stored_settings(source) | {"start_from": source} if stored else {"embedder": source}
        )
        settings = {name: value for name, value in given.items() if value is not None}
        config = configure(**base).but(monitor_questions=50, device=self.device, **settings)
        print(f"fine-tuning {source}", file=sys.stderr, flush=True)
        self.add_run(
            f"{source}, fine-tuned",
            train(config, self.train.sample(self.parameters.train_questions), self.dev),
        )

    @cached_property
    def chosen(self) -> str:
        """The best on the select half, among those that can be saved if there are any."""
        return max(self.sources or self.systems, key=lambda name: self.records[name]["select_f1"])

    def choose_threshold(self) -> float:
        """With `max_error`, replace the chosen system's best-F1 threshold by one with a guarantee."""
        predictions = self.systems[self.chosen]
        if self.parameters.max_error:
            threshold = tune_threshold(self.select, predictions, max_error=self.parameters.max_error)
            self._score(self.chosen, predictions.at(threshold))
        return self.systems[self.chosen].threshold

    def save_reader(self) -> tuple[Reader, Path] | None:
        """The chosen reader at its threshold, and its folder. None if there are only prediction files."""
        if self.chosen not in self.sources:
            return None
        from qa_lib.models.reader import Reader

        predictions = self.systems[self.chosen]
        # Named after the reader and the data, so that trying another never replaces one that is in use.
        name = slug(f"{Path(self.chosen).name}-{self.whole.digest[:8]}")
        folder = Path(self.parameters.save_to or Path(self.parameters.out or cache_dir()) / "readers" / name)
        reader = Reader.load(self.sources[self.chosen], device=self.device).at(predictions.threshold)
        reader.save(folder)
        self._record(self.chosen, saved=str(folder.expanduser().absolute()))
        return reader, folder


def _holds_predictions(source: str) -> bool:
    path = Path(listed(source, " + ")[0]).expanduser()
    return path.suffix.lower() in PREDICTION_FILES or (path / STORED).is_file()
