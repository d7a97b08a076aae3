"""The explorer's Python side: the model, the thresholds and the edits, kept in step with the browser."""

import gzip
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import traitlets

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import evaluate
from qa_lib.analysis.predictions import Predictions, checked_threshold
from qa_lib.analysis.rules import rule_name
from qa_lib.data.dataset import Dataset, Gold
from qa_lib.errors import InputError, unknown
from qa_lib.explorer.ask import Asking, Reader
from qa_lib.explorer.pages import SCRIPT, offline_page, summary
from qa_lib.explorer.tables import as_text, tables
from qa_lib.storage import atomic


class Explorer(Asking):
    """Made by `explore`. `model` and its `threshold` can be read, set and observed."""

    _esm = f"{SCRIPT}\nexport default {{ render: renderExplorer }};"
    _tables = traitlets.Bytes().tag(sync=True)  # gzipped JSON
    # One for each system, so that a change of model and a change of threshold can't cross on the wire.
    _thresholds = traitlets.List(traitlets.Unicode()).tag(sync=True)
    # By a question's position, each version of its gold answers since the original, for undoing.
    _edits = traitlets.Dict().tag(sync=True)
    _digest = traitlets.Unicode().tag(sync=True)  # under which the browser remembers the edits
    _view = traitlets.Dict().tag(sync=True)  # the list and its filters, kept here to outlast a reload
    _askable = traitlets.List(traitlets.Unicode()).tag(sync=True)  # the models that have a reader
    model = traitlets.Unicode().tag(sync=True)
    threshold = traitlets.Any()

    def __init__(
        self,
        data: Dataset,
        systems: dict[str, Predictions],
        title: str,
        tuned: Mapping[str, float],
        readers: Mapping[str, Reader],
        slices: dict[str, list[str]],
    ) -> None:
        self._data, self._systems, self._title, self._readers = data, systems, title, readers
        content = tables(data, systems, tuned, slices) | {"title": title}
        text = json.dumps(content, separators=(",", ":"), default=int)  # an offset may be numpy's
        super().__init__(
            data.origin.documents,
            _tables=gzip.compress(text.encode(), 6, mtime=0),
            _thresholds=[as_text(predictions.threshold) for predictions in systems.values()],
            _digest=data.digest,
            _askable=list(readers),
            model=next(iter(systems)),
        )

    @property
    def data(self) -> Dataset:
        """The questions with their edited labels. The data set that was given stays as it is."""
        data, examples = self._data, list(self._data)
        for at, versions in self._edits.items():
            if versions:
                answers = tuple(Gold(*gold) for gold in versions[-1])
                examples[int(at)] = examples[int(at)]._replace(answers=answers)
        edited = Dataset(examples, data.name, language=data.language, origin=data.origin)
        return data if edited.examples == data.examples else edited

    @property
    def predictions(self) -> Predictions:
        """The chosen model's predictions at the slider's threshold."""
        return self._current()[self.model]

    def html(self) -> str:
        """The explorer as it stands, as one page that needs no kernel and no network."""
        state = self.get_state(["model", "_thresholds", "_edits"]) | {"_digest": self.data.digest}
        return offline_page(self._title, state, self._tables)

    def save(self, path: str | Path) -> Path:
        path = Path(path).expanduser()
        if path.is_dir():
            raise InputError(f"{path} is a folder. The explorer is saved as one file, such as errors.html.")
        with atomic(path) as draft:
            draft.write_text(self.html(), encoding="utf-8")
        return path

    def __repr__(self) -> str:
        return f"<Explorer: {len(self._data):,} questions, {', '.join(self._systems)}>"

    def _stand_in(self) -> str:
        data = self.data
        scores = {
            name: (None if each.margins is None else each.threshold, evaluate(data, each))
            for name, each in self._current().items()
        }
        return summary(
            f"{self._title}: {len(data):,} questions, scored by {rule_name(data.language)}", scores
        )

    def _reader(self) -> Reader:
        reader: Any = self._readers[self.model]
        movable = self.predictions.margins is not None and hasattr(reader, "at")
        return reader.at(self.threshold) if movable else reader

    def _current(self) -> dict[str, Predictions]:
        return {
            name: each if each.margins is None else each.at(float(threshold))
            for (name, each), threshold in zip(self._systems.items(), self._thresholds, strict=True)
        }

    @traitlets.validate("model")
    def _check_model(self, proposal: Any) -> str:
        if proposal.value not in self._systems:
            raise unknown("model", proposal.value, self._systems)
        return proposal.value

    @traitlets.validate("threshold")
    def _check_threshold(self, proposal: Any) -> float:
        threshold = checked_threshold(proposal.value)
        if threshold != self.predictions.threshold:
            self.predictions.require_scores()
        return threshold

    @traitlets.observe("model", "_thresholds")
    def _follow(self, _: Any) -> None:
        self.threshold = self.predictions.threshold

    @traitlets.observe("threshold")
    def _lead(self, _: Any) -> None:
        if self.threshold != self.predictions.threshold:  # else it came from the browser: send nothing back
            thresholds = dict(zip(self._systems, self._thresholds, strict=True))
            self._thresholds = list((thresholds | {self.model: as_text(self.threshold)}).values())


def explore(
    data: Dataset,
    predictions: Predictions | Systems,
    *,
    title: str = "",
    tuned: Mapping[str, float] | None = None,
    reader: Reader | Mapping[str, Reader] | None = None,
    slices: Mapping[str, Iterable[Any]] | None = None,
) -> Explorer:
    """An error explorer for one system or several, each starting at its own threshold.

    `tuned` marks thresholds chosen elsewhere. A system without one gets the best for F1 on `data` marked.
    `reader` is the one that made the first system's predictions, or a dict of readers by system.
    `slices` adds ways to group the questions: for each one's name, a label for each question.
    """
    data.require_labels()
    given = {"model": predictions} if isinstance(predictions, Predictions) else predictions
    systems = {str(name): each.covering(data) for name, each in named(given, "predictions").items()}
    if not isinstance(tuned, Mapping | None):
        raise InputError(f"tuned must be a dict of thresholds by model name, not {tuned!r}.")
    marks = {str(name): checked_threshold(threshold) for name, threshold in (tuned or {}).items()}
    if not (reader is None or callable(reader) or isinstance(reader, Mapping)):
        raise InputError(f"reader must be a Reader, or a dict of those by model name, not {reader!r:.40}.")
    readers = {next(iter(systems)): reader} if callable(reader) else reader or {}
    for name in {*marks, *readers} - systems.keys():
        raise unknown("model", name, systems)
    if not isinstance(slices, Mapping | None):
        raise InputError(f"slices must be a dict of lists of labels, not {slices!r:.40}.")
    labels = {str(kind) or "slice": list(map(str, each)) for kind, each in (slices or {}).items()}
    for kind in (kind for kind, each in labels.items() if len(each) != len(data)):
        raise InputError(f"The slice {kind!r} has {len(labels[kind]):,} labels for {len(data):,} questions.")
    return Explorer(data, systems, title or "Error explorer", marks, readers, labels)
