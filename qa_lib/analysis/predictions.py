"""A system's answers, kept before any threshold is applied."""

import csv
import io
import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from qa_lib.data.dataset import Dataset, Example, Passage
from qa_lib.data.files import read_records, spreadsheet_text
from qa_lib.errors import InputError, some
from qa_lib.storage import FORMAT, replace_own

STORED = "candidates.json"  # the one file of a saved folder that is read back; the others are exports
NO_SPAN_MARGIN = 1e4  # the margin of a question without any span; finite, so that JSON can hold it


class Span(NamedTuple):
    """A candidate answer. Files of other systems may give the text alone."""

    text: str
    start: int | None = None
    end: int | None = None
    score: float | None = None


class Search(NamedTuple):
    """How a question about documents was answered. Its spans' offsets count the characters of their files."""

    read: tuple[Passage, ...]  # best first
    found_in: tuple[Passage, ...]  # for each span


def abstains(margin: Any, threshold: float) -> Any:
    """The one place where a threshold is applied, to a margin or an array of them."""
    return margin > threshold


def checked_threshold(threshold: float) -> float:
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise InputError(f"A threshold must be a number, not {threshold!r}.")
    return float(threshold)


def checked_score(place: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise InputError(f"{place}: a score must be a finite number, not {value!r:.40}.")
    return float(value)


@dataclass(frozen=True, repr=False)
class Predictions:
    spans: Mapping[str, tuple[Span, ...]]  # best first; empty when the system offers none
    margins: Mapping[str, float] | None = None  # the null score less the best span's; None without scores
    threshold: float = 0.0
    members: Mapping[str, "Predictions"] = field(default_factory=dict)  # an ensemble's voters
    searches: Mapping[str, Search] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.spans)

    def __repr__(self) -> str:
        scores = "no scores" if self.margins is None else f"threshold {self.threshold:g}"
        return f"<Predictions: {len(self):,} questions, {scores}>"

    def at(self, threshold: float) -> "Predictions":
        """The same predictions at another threshold."""
        self.require_scores()
        return replace(self, threshold=checked_threshold(threshold))

    def answers(self) -> dict[str, str]:
        """Each question's answer after the threshold; "" is an abstention."""
        margins = self.margins
        return {
            key: spans[0].text if spans and not (margins and abstains(margins[key], self.threshold)) else ""
            for key, spans in self.spans.items()
        }

    def sources(self) -> dict[str, str]:
        """For questions about documents, the file of each one's best span."""
        return {key: found[0].source if found else "" for key, (_, found) in self.searches.items()}

    def save(self, folder: str | Path) -> None:
        """Write the official script's files, the course's CSV, and all that `load_predictions` needs."""
        if (folder := Path(folder).expanduser()).is_file():
            raise InputError(f"{folder} is a file. Predictions are saved in a folder.")
        stored = json.dumps({"format": FORMAT, **self._stored()}, default=lambda scalar: scalar.item())
        files = self._restored(json.loads(stored))._exports() | {STORED: stored.encode()}
        earlier: dict[str, bytes] = {}
        with suppress(InputError):  # what an earlier save wrote follows from its stored file
            earlier = self.saved_in(folder / STORED)._exports() | {STORED: (folder / STORED).read_bytes()}
        replace_own(folder, files, earlier)

    @classmethod
    def saved_in(cls, path: Path) -> "Predictions":
        stored = next(read_records(path))[1]
        try:
            if stored["format"] <= FORMAT:
                return cls._restored(stored)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from error
        raise InputError(f"{path} has format {stored['format']}, from a newer release. Upgrade qa-study.")

    def _stored(self) -> dict[str, Any]:
        return {
            "threshold": str(self.threshold),  # JSON has no number for infinity
            "spans": dict(self.spans),
            "margins": None if self.margins is None else dict(self.margins),
            "members": {name: member._stored() for name, member in self.members.items()},
        } | ({"searches": dict(self.searches)} if self.searches else {})

    @classmethod
    def _restored(cls, stored: dict[str, Any]) -> "Predictions":
        spans = {key: tuple(Span(*span) for span in found) for key, found in stored["spans"].items()}
        odds = stored["margins"]
        margins = None if odds is None else {key: checked_score(f"id {key!r}", odds[key]) for key in spans}
        members = {name: cls._restored(member) for name, member in stored["members"].items()}
        searches = {
            key: Search(*(tuple(Passage(*each) for each in passages) for passages in search))
            for key, search in stored.get("searches", {}).items()
        }
        return cls(spans, margins, checked_threshold(float(stored["threshold"])), members, searches)

    def _exports(self) -> dict[str, bytes]:
        answers, table = self.answers(), io.StringIO()
        csv.writer(table).writerows(
            map(spreadsheet_text, row) for row in [("Id", "Predicted"), *answers.items()]
        )
        documents = {
            "predictions.json": answers,
            "best_spans.json": {key: spans[0].text if spans else "" for key, spans in self.spans.items()},
            **({} if self.margins is None else {"null_odds.json": self.margins}),
            **({"sources.json": self.sources()} if self.searches else {}),
        }
        texts = {name: json.dumps(x) for name, x in documents.items()} | {"submission.csv": table.getvalue()}
        return {name: text.encode(errors="replace") for name, text in texts.items()}

    def require_scores(self) -> None:
        if self.margins is None:
            raise InputError(
                "These predictions have no scores, so no threshold. Load them with null_odds=FILE."
            )

    def covering(self, data: Dataset) -> "Predictions":
        """These predictions, once they are seen to answer every question of `data` under its id."""
        missing = [key for key in data.ids if key not in self.spans]
        if not missing:
            return self
        if len(missing) < len(data):
            raise InputError(
                f"The predictions lack {len(missing):,} of the {len(data):,} questions in {data.name}: "
                f"{some(missing)}. Add a blank answer for each, which counts as abstaining. Or score the "
                f"other {len(data) - len(missing):,} alone: "
                "data.subset(set(data.ids) & set(predictions.spans))."
            )
        if self.spans.keys() & data.origin.numbered.keys():
            return self._renamed(data).covering(data)
        raise InputError(
            f"The predictions have none of the ids in {data.name}: theirs are {some(self.spans, 2)}, and its "
            f"are {some(missing, 2)}. Predict these questions, or give both files the same ids."
        )

    def _renamed(self, data: Dataset) -> "Predictions":
        """From the row numbers that release 0.1.0 took for ids, if the spans still fit those rows."""
        rows = data.origin.numbered
        if misfits := [key for key, spans in self.spans.items() if not _fit(spans, rows.get(key))]:
            raise InputError(
                f"The predictions go by row number, and {some(misfits)} no longer fit their rows in "
                f"{data.name}. Use the file as it was, or predict again."
            )
        return Predictions(
            {rows[key].id: spans for key, spans in self.spans.items()},
            self.margins and {rows[key].id: self.margins[key] for key in self.spans},
            self.threshold,
            {name: member._renamed(data) for name, member in self.members.items()},
        )


def _fit(spans: tuple[Span, ...], example: Example | None) -> bool:
    return example is not None and all(
        text in example.context if start is None else example.context.startswith(text, start)
        for text, start, *_ in spans
    )
