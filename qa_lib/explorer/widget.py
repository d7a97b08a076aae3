"""The explorer's Python side: the chosen model and the thresholds, kept in step with the browser."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from qa_lib.analysis.checks import Systems, named
from qa_lib.analysis.metrics import evaluate
from qa_lib.analysis.predictions import Predictions, checked_threshold
from qa_lib.analysis.rules import rule_name
from qa_lib.data.dataset import Dataset
from qa_lib.errors import InputError, unknown
from qa_lib.explorer.pages import SCRIPT, STYLE, offline_page, summary
from qa_lib.explorer.tables import as_text, tables
from qa_lib.storage import atomic


class Explorer(anywidget.AnyWidget):
    """Made by `explore`. `model` and its `threshold` can be read, set and observed."""

    _esm = SCRIPT
    _css = STYLE
    _tables = traitlets.Bytes().tag(sync=True)  # gzipped JSON
    # One for each system, so that a change of model and a change of threshold can't cross on the wire.
    _thresholds = traitlets.List(traitlets.Unicode()).tag(sync=True)
    model = traitlets.Unicode().tag(sync=True)
    threshold = traitlets.Any()

    def __init__(
        self, data: Dataset, systems: dict[str, Predictions], title: str, tuned: Mapping[str, float]
    ) -> None:
        self._data, self._systems, self._title = data, systems, title
        content = tables(data, systems, tuned) | {
            "title": title,
            "data": data.name,
            "rule": rule_name(data.language),
        }
        super().__init__(
            _tables=gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0),
            _thresholds=[as_text(predictions.threshold) for predictions in systems.values()],
            model=next(iter(systems)),
        )

    @property
    def predictions(self) -> Predictions:
        """The chosen model's predictions at the slider's threshold."""
        return self._current()[self.model]

    def html(self) -> str:
        """The explorer as it stands, as one page that needs no kernel and no network."""
        return offline_page(self._title, {"model": self.model, "_thresholds": self._thresholds}, self._tables)

    def save(self, path: str | Path) -> Path:
        path = Path(path).expanduser()
        if path.is_dir():
            raise InputError(f"{path} is a folder. The explorer is saved as one file, such as errors.html.")
        with atomic(path) as draft:
            draft.write_text(self.html(), encoding="utf-8")
        return path

    def __repr__(self) -> str:
        return f"<Explorer: {len(self._data):,} questions, {', '.join(self._systems)}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict, dict] | None:
        if bundle := super()._repr_mimebundle_(**kwargs):
            scores = {
                name: (None if each.margins is None else each.threshold, evaluate(self._data, each))
                for name, each in self._current().items()
            }
            bundle[0]["text/html"] = summary(
                f"{self._title}: {len(self._data):,} questions, scored by {rule_name(self._data.language)}",
                scores,
            )
        return bundle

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
) -> Explorer:
    """An error explorer for one system or several, each starting at its own threshold.

    `tuned` marks thresholds chosen elsewhere. A system without one gets the best for F1 on `data` marked.
    """
    data.require_labels()
    given = {"model": predictions} if isinstance(predictions, Predictions) else predictions
    systems = {str(name): each.covering(data) for name, each in named(given, "predictions").items()}
    if not isinstance(tuned, Mapping | None):
        raise InputError(f"tuned must be a dict of thresholds by model name, not {tuned!r}.")
    marks = {str(name): checked_threshold(threshold) for name, threshold in (tuned or {}).items()}
    for name in marks.keys() - systems.keys():
        raise unknown("model", name, systems)
    return Explorer(data, systems, title or "Error explorer", marks)
