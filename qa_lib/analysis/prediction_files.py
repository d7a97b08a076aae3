"""Read other systems' prediction files."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa_lib.analysis.predictions import NO_SPAN_MARGIN, STORED, Predictions, Span, checked_score
from qa_lib.data.dialects import NO_ANSWER_MARKERS, named
from qa_lib.data.files import CUT_OFF, FORMULA, Row, read_records, unique
from qa_lib.errors import InputError, some

TEXT = ("predicted", "prediction_text", "prediction")  # as the course and `evaluate` name the answer


def load_predictions(path: str | Path, null_odds: str | Path | None = None) -> Predictions:
    """Read a system's answers, in any form of docs/files.md, at the threshold where it decides itself."""
    path = Path(path).expanduser()
    stored = path.is_dir() or path.name == STORED
    predictions = (
        Predictions.saved_in(path / STORED if path.is_dir() else path) if stored else _load_answers(path)
    )
    if null_odds is None:
        return predictions
    return _with_odds(
        predictions, path, _by_id(Path(null_odds).expanduser()), null_odds, keeps_threshold=stored
    )


def _with_odds(
    predictions: Predictions, path: Path, odds: dict[str, Any], source: object, keeps_threshold: bool = False
) -> Predictions:
    if missing := [key for key in predictions.spans if key not in odds]:
        raise InputError(f"{source} lacks {len(missing):,} of the ids in {path}: {some(missing)}.")
    margins = {key: checked_score(f"{source}, id {key!r}", odds[key]) for key in predictions.spans}
    answered = [margins[key] for key, spans in predictions.spans.items() if spans]
    probabilities = all(0 <= margin <= 1 for margin in margins.values())
    threshold = predictions.threshold if keeps_threshold else 0.5 * probabilities
    blank = [x for key, x in margins.items() if not predictions.spans[key] and x != NO_SPAN_MARGIN]
    if len(blank) > len(margins) / 100:  # a stray blank span is no sign of a threshold
        advice = "To move the threshold both ways, load the n-best file or the saved folder."
        warnings.warn(f"{path} is already thresholded: {len(blank):,} spans are lost. {advice}", stacklevel=3)
        if max(answered, default=threshold) <= min(blank):  # the file's own answers stand
            threshold = max([threshold, *answered])
    return replace(predictions, margins=margins, threshold=threshold)


def _by_id(path: Path) -> dict[str, Any]:
    """A JSON object as it is; or each record of a list or a table, as a Row under its id."""
    pairs: list[tuple[str, Any]] = []
    probabilities: dict[str, Any] = {}
    for place, record in (found for each in read_records(path, [["id"], TEXT]) for found in _records(*each)):
        fields = named(record) if isinstance(record, dict) else {}
        unsure = (
            () if "question" in fields else ("answer", "probability")
        )  # beside a question, it is the gold
        if "id" in fields and fields.keys() & {*TEXT, *unsure}:
            if isinstance(record, Row):
                fields = {name: _unescaped(cell) for name, cell in record.items()}
            if fields["id"] is None:
                raise InputError(f"{place}: the id is blank.")
            key = str(fields["id"]).strip()
            if fields.keys() == {"id", "probability"}:  # the second of simpletransformers' two lists
                probabilities[key] = fields["probability"]
            else:
                pairs.append((key, Row(fields)))
        elif isinstance(record, dict) and not pairs:
            pairs += record.items()
        else:
            raise InputError(
                f"{place}: expected one JSON object with the ids as its keys, or records with an 'id'."
            )
    if not pairs:
        raise InputError(f"{path} has no predictions.")
    by_id = unique(path, pairs)
    return by_id | {key: Row(by_id[key], probability=x) for key, x in probabilities.items() if key in by_id}


def _records(place: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _records(f"{place}[{index}]", item)
    else:
        yield place, value


def _unescaped(cell: Any) -> Any:
    if isinstance(cell, str):
        return re.sub(f"^'{FORMULA}", "", cell)
    return None if cell is CUT_OFF else cell


def _load_answers(path: Path) -> Predictions:
    spans, nulls, odds = {}, {}, {}
    for key, value in _by_id(path).items():
        if isinstance(value, Row) and (given := value.get("no_answer_probability")) is not None:
            odds[key] = _number(given)
        candidates = _candidates(f"{path}, id {key!r}", value)
        candidates = [
            span._replace(text="") if span.text in NO_ANSWER_MARKERS else span for span in candidates
        ]
        spans[key] = tuple(span for span in candidates if span.text)
        if blanks := [span.score for span in candidates if not span.text and span.score is not None]:
            nulls[key] = blanks[0]
    if any(odds.values()):  # scripts that have no such figure write 0 for all
        return _with_odds(Predictions(spans), path, odds, f"'no_answer_probability' in {path}")
    if not nulls:
        return Predictions(spans)
    margins = dict.fromkeys(spans, NO_SPAN_MARGIN)
    for key, found in spans.items():
        if scores := [span.score or 0.0 for span in found]:
            margins[key] = nulls.get(key, scores[-1]) - scores[0]  # an unlisted null ranked lower still
    return Predictions(spans, margins)


def _candidates(place: str, value: Any) -> list[Span]:
    """One text, or an n-best list in which the null answer is the blank text."""
    if isinstance(row := value, Row):
        value = next((row[name] for name in (*TEXT, "answer") if name in row), None)
        if isinstance(value, list) and all(isinstance(text, str) for text in value):
            return _ranked_texts(place, value, row.get("probability"))
        value = str(value) if type(value) is int else value  # as a workbook holds a year
    if value is None or isinstance(value, str):
        return [Span(value or "")]
    spans = []
    for entry in value if isinstance(value, list) else [None]:
        if not isinstance(entry, dict) or not isinstance(entry.get("text"), str):
            raise InputError(f"{place}: expected an answer's text or an n-best list, not {value!r:.40}.")
        logits = [entry.get(f"{end}_logit", entry.get(f"{end}_log_prob")) for end in ("start", "end")]
        spans.append(Span(entry["text"], score=sum(checked_score(place, logit) for logit in logits)))
    placeholder = Span("empty", score=0)  # what transformers writes when it finds no span
    return sorted((span for span in spans if span != placeholder), key=lambda span: -(span.score or 0))


def _ranked_texts(place: str, texts: list[str], probabilities: Any) -> list[Span]:
    """simpletransformers' answers, best first. It writes "empty" when it finds no span."""
    texts = ["" if text == "empty" else text for text in texts]
    if probabilities is None:
        return [Span(text) for text in texts if texts[0]]
    if not isinstance(probabilities, list) or len(probabilities) != len(texts):
        raise InputError(f"{place}: expected one probability for each answer, not {probabilities!r:.40}.")
    scores = (math.log(max(checked_score(place, each), 1e-300)) for each in probabilities)
    return [Span(text, score=score) for text, score in zip(texts, scores, strict=True)]


def _number(cell: Any) -> Any:
    """A table's cell as a number, with a decimal point or comma, if it is one."""
    with suppress(ValueError):
        return float(str(cell).replace(",", "."))
    return cell
