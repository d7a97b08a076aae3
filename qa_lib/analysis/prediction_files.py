"""Read and write prediction files."""

import csv
import io
import json
import re
import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_lib.analysis.predictions import NO_SPAN_MARGIN, Predictions, Span, checked_threshold
from qa_lib.data.files import Row, read_records, unique
from qa_lib.errors import InputError, some
from qa_lib.storage import FORMAT, atomic

STORED = "candidates.json"  # the one file of a saved folder that is read back; the others are exports
# Where a spreadsheet would start a formula, an apostrophe goes first. The scorer deletes ASCII punctuation.
FORMULA = r"(?='*[-=+@\t\r])"


def load_predictions(path: str | Path, null_odds: str | Path | None = None) -> Predictions:
    """Read the official JSON, an n-best file, an `Id,Predicted` CSV, or a folder from `Predictions.save`."""
    path = Path(path).expanduser()
    if path.is_dir() or path.name == STORED:
        predictions = _load_stored(path / STORED if path.is_dir() else path)
    else:
        predictions = _load_answers(path)
    if null_odds is None:
        return predictions
    odds = _by_id(Path(null_odds).expanduser())
    if missing := [key for key in predictions.spans if key not in odds]:
        raise InputError(f"{null_odds} lacks {len(missing):,} of the ids in {path}: {some(missing)}.")
    margins = {key: _score(f"{null_odds}, id {key!r}", odds[key]) for key in predictions.spans}
    blank = sum(not spans and margins[key] != NO_SPAN_MARGIN for key, spans in predictions.spans.items())
    if blank > len(margins) / 100:  # a stray blank span is no sign of a threshold
        advice = "Load the n-best file or the saved folder; .at(math.inf) gives this file's own answers."
        warnings.warn(f"{path} is already thresholded: {blank:,} spans are lost. {advice}", stacklevel=2)
    elif all(0 <= margin <= 1 for margin in margins.values()):
        warnings.warn(f"{null_odds} seems to hold probabilities. Try .at(0.5), not 0.", stacklevel=2)
    return replace(predictions, margins=margins)


def save_predictions(predictions: Predictions, folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Predictions are saved in a folder.")
    answers, table = predictions.answers(), io.StringIO()
    rows = [("Id", "Predicted"), *answers.items()]
    csv.writer(table).writerows(map(spreadsheet_text, row) for row in rows)
    documents = {
        STORED: {"format": FORMAT, **_stored(predictions)},
        "predictions.json": answers,
        "best_spans.json": {key: spans[0].text if spans else "" for key, spans in predictions.spans.items()},
        **({} if predictions.margins is None else {"null_odds.json": dict(predictions.margins)}),
    }
    texts = {
        name: json.dumps(value, default=lambda scalar: scalar.item()) for name, value in documents.items()
    }
    with ExitStack() as drafts:  # no file is replaced until all are written
        for name, text in (texts | {"submission.csv": table.getvalue()}).items():
            drafts.enter_context(atomic(folder / name)).write_bytes(text.encode(errors="replace"))
    if predictions.margins is None:
        (folder / "null_odds.json").unlink(missing_ok=True)  # an earlier save's


def _stored(predictions: Predictions) -> dict[str, Any]:
    return {
        "threshold": str(predictions.threshold),  # JSON has no number for infinity
        "spans": dict(predictions.spans),
        "margins": None if predictions.margins is None else dict(predictions.margins),
        "members": {name: _stored(member) for name, member in predictions.members.items()},
    }


def _restored(stored: dict[str, Any]) -> Predictions:
    spans = {key: tuple(Span(*span) for span in found) for key, found in stored["spans"].items()}
    odds = stored["margins"]
    margins = None if odds is None else {key: _score(f"id {key!r}", odds[key]) for key in spans}
    members = {name: _restored(member) for name, member in stored["members"].items()}
    return Predictions(spans, margins, checked_threshold(float(stored["threshold"])), members)


def _load_stored(path: Path) -> Predictions:
    stored = _by_id(path)
    try:
        if stored["format"] <= FORMAT:
            return _restored(stored)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
    raise InputError(f"{path} has format {stored['format']}, from a newer release. Upgrade qa-study.")


def _by_id(path: Path) -> dict[str, Any]:
    """A JSON object, or the course's table."""
    pairs: list[tuple[str, Any]] = []
    for place, record in read_records(path, ("id", "predicted")):
        if isinstance(record, Row):
            if record["id"] is None:
                raise InputError(f"{place}: the id is blank.")
            pairs.append((_unescaped(str(record["id"])).strip(), _unescaped(record["predicted"])))
        elif isinstance(record, dict) and not pairs:
            pairs += record.items()
        else:
            raise InputError(f"{place}: expected one JSON object, with the question ids as its keys.")
    if not pairs:
        raise InputError(f"{path} has no predictions.")
    return unique(path, pairs)


def spreadsheet_text(cell: str) -> str:
    return re.sub(f"^{FORMULA}", "'", cell)


def _unescaped(cell: Any) -> Any:
    return re.sub(f"^'{FORMULA}", "", cell) if isinstance(cell, str) else cell


def _load_answers(path: Path) -> Predictions:
    spans, nulls = {}, {}
    for key, value in _by_id(path).items():
        candidates = _candidates(f"{path}, id {key!r}", value)
        spans[key] = tuple(span for span in candidates if span.text)
        if blanks := [span.score for span in candidates if not span.text and span.score is not None]:
            nulls[key] = blanks[0]
    if not nulls:
        return Predictions(spans)
    margins = dict.fromkeys(spans, NO_SPAN_MARGIN)
    for key, found in spans.items():
        if scores := [span.score or 0.0 for span in found]:
            margins[key] = nulls.get(key, scores[-1]) - scores[0]  # an unlisted null ranked lower still
    return Predictions(spans, margins)


def _candidates(place: str, value: Any) -> list[Span]:
    """One text, or an n-best list in which the null answer is the blank text."""
    if value is None or isinstance(value, str):
        return [Span(value or "")]
    spans = []
    for entry in value if isinstance(value, list) else [None]:
        if not isinstance(entry, dict) or not isinstance(entry.get("text"), str):
            raise InputError(f"{place}: expected an answer's text or an n-best list, not {value!r:.40}.")
        logits = [entry.get(f"{end}_logit", entry.get(f"{end}_log_prob")) for end in ("start", "end")]
        spans.append(Span(entry["text"], score=sum(_score(place, logit) for logit in logits)))
    placeholder = Span("empty", score=0)  # what transformers writes when it finds no span
    return sorted((span for span in spans if span != placeholder), key=lambda span: -(span.score or 0))


def _score(place: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise InputError(f"{place}: a score must be a finite number, not {value!r:.40}.")
    return float(value)
