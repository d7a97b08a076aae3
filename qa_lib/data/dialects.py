"""One record of any tool, as a question with the answers that it gives."""

import ast
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import zip_longest
from numbers import Real
from typing import Any, NamedTuple

from qa_lib.data.files import CUT_OFF, column_name
from qa_lib.errors import InputError, some

# Each field's names, the preferred one first
ID = ("id", "qid", "question_id")
CONTEXT = ("context", "text", "data")
ANSWER = ("answers", "answer", "answer_text", "answers_text")
START = ("answer_start", "answers_answer_start", "answer_offset", "start_offset", "start_char", "start")
END = ("answer_end", "end_offset", "end_char", "end")
KNOWN = frozenset({*ID, *CONTEXT, *START, *END, "question", "title", "is_impossible"})

NO_ANSWER_MARKERS = ("ANSWERNOTFOUND", "CANNOTANSWER")  # SubjQA's and QuAC's
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
TRUTHS |= {word[0]: truth for word, truth in TRUTHS.items()}
PRINTED = re.compile(r"""\[\s*([\[{"'].*|[\d\s,.]*)\]|\{["'].*\}""", re.DOTALL)
PRINTED_PART = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|dtype=\S+?\)|-?\d+|None|[][{}:]""")

Fields = dict[str, Any]


class Question(NamedTuple):
    place: str
    id: str  # blank if the record has none
    title: str
    question: str
    context: str
    answers: list[tuple[str, int | None]]  # as given
    has_answer_field: bool
    impossible: bool | None  # what is_impossible, or a marker in the answer's place, declares
    annotated: bool | None  # by Label Studio's account
    one_of_several: bool  # whether further records may add answers to it
    document: str | None  # tells apart the uses of an id that its tool repeats; None if the id must be unique
    unread: Fields  # where an answer might be, if no field is known to hold it
    source: str = ""  # the document that it names


def named(record: Fields) -> Fields:
    """A JSON object's fields, named as a table's columns are. A key that is already so wins."""
    names = _names(tuple(record))
    return record if names is None else dict(zip(names, record.values(), strict=True)) | record


@lru_cache
def _names(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    names = tuple(key if key.startswith("_") else column_name(key) for key in keys)
    return None if names == keys else names


def question_in(place: str, row: Fields) -> Question:
    annotated = None
    row.pop("", None)  # a column without a name, such as pandas' index
    if isinstance(row.get("data"), dict):
        row, annotated = _label_studio_task(row)
    elif "annotation_id" in row and "annotator" in row:  # its JSON-MIN and CSV
        annotated = bool(_text(row, "annotation_id", ""))
    if isinstance(meta := row.get("meta") or row.get("metadata"), dict) and "question" not in row:  # doccano
        row = named(meta) | row

    field = _answer_field(row, from_a_tool=annotated is not None or "context" not in row)
    passage = next((name for name in CONTEXT if name in row and name != field), "context")
    question, context, impossible = _text(row, "question"), _text(row, passage), _impossible(row)
    if row.get(field) is CUT_OFF and not impossible:
        raise InputError(f"the row ends before its {field!r}. End it with a separator if there is no answer.")
    value = _unprinted(row.get(field), context)
    if field in START:
        value = [{name: row[name] for name in (*START, *END) if name in row}]
    answers = list(
        _mrqa_answers(row, context) if "detected_answers" in row else _answers(value, row, context)
    )
    if any(text.strip() in NO_ANSWER_MARKERS for text, _ in answers):
        answers, impossible = [each for each in answers if each[0].strip() not in NO_ANSWER_MARKERS], True

    key = "qid" if "detected_answers" in row and "qid" in row else _first(row, ID) or "id"
    repeats = key != "id" or "document_id" in row  # Haystack asks one question of many documents
    return Question(
        *(place, _text(row, key, "").strip(), _text(row, "title", ""), question, context, answers),
        has_answer_field=bool(field),
        impossible=impossible,
        annotated=annotated,
        one_of_several=bool(annotated or (answers and isinstance(value, str | Real))),
        document=_text(row, "document_id", "") if repeats else None,
        unread={} if field else {name: x for name, x in row.items() if name not in KNOWN and x},
    )


def _first(row: Fields, names: tuple[str, ...]) -> str:
    return next((name for name in names if name in row), "")


def _label_studio_task(task: Fields) -> tuple[Fields, bool]:
    """The task's own fields with every annotator's answers, and whether anyone has annotated it."""
    try:
        made = task.get("annotations") or task.get("completions") or ()
        kept = [each["result"] for each in made if not (each.get("was_cancelled") or each.get("skipped"))]
        results = [(each.get("from_name", ""), each.get("value", {})) for result in kept for each in result]
        spans = [value for _, value in results if "start" in value]
        typed = [
            value["text"]
            for name, value in results
            if "start" not in value and "answer" in name and "text" in value
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError("its 'annotations' aren't in Label Studio's form.") from error
    answers = spans or [text for texts in typed for text in _listed(texts)]
    return {"id": task.get("id")} | named(task["data"]) | {"answers": answers}, bool(kept)


def _answer_field(row: Fields, from_a_tool: bool) -> str:
    if field := _first(row, ANSWER):
        return field
    if from_a_tool:  # whose user names the field: label, entities and so on
        for name, value in row.items():
            spans = name not in KNOWN and _unprinted(value, "")
            if isinstance(spans, list) and spans and _is_span(spans[0]):
                return name
    start = _first(row, START)
    if "text" in row and (start or "is_impossible" in row):
        return "text"
    if start == "answer_start" and "answer_end" in row:
        return start
    if near := _like_answer(tuple(row)):
        raise InputError(f"there is no 'answer', but there is {near[0]!r}. Rename it.")
    return ""


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return bool(_first(item, START))
    return isinstance(item, list) and [type(each) for each in item[:2]] == [int, int]


@lru_cache
def _like_answer(fields: tuple[str, ...]) -> list[str]:
    """A misnamed answer column would otherwise pass for an unlabelled file."""
    return [
        name for name in fields if name.endswith("_answer") or get_close_matches(name, ["answer"], 1, 0.7)
    ]


def _answers(value: Any, row: Fields, context: str) -> Iterator[tuple[str, int | None]]:
    """The texts that aren't blank, with their offsets as given."""
    value = named(value) if isinstance(value, dict) else value
    if isinstance(value, dict) and "text" in value:  # Hugging Face's parallel lists
        value, row = value["text"], value
    texts, field = _listed(value), _first(row, START)
    for item, start in zip_longest(texts, _listed(_unprinted(row.get(field), ""))[: len(texts)]):
        if isinstance(item, dict):
            item = named(item)
            text, start = _span(item, context)
        elif _is_span(item):
            text, start = _span({"start": item[0], "end": item[1]}, context)
        else:
            text, start = _text({"answer": item}, "answer", ""), _offset(field, start)
        if text.strip():
            yield text, start


def _span(item: Fields, context: str) -> tuple[str, int | None]:
    """doccano gives offsets without their text, and Label Studio may escape the text's line breaks."""
    start, end = (_offset(name := _first(item, names), item.get(name)) for names in (START, END))
    if "text" in item or not _first(item, END):
        text = _text(item, "text", "" if "text" in item else None)
        return text if end is None or text in context else text.replace("\\n", "\n"), start
    if start is None or end is None or start >= end:
        return "", None
    if start < 0 or end > len(context):
        raise InputError(f"the answer from {start} to {end} lies outside its context.")
    return context[start:end], start


def _mrqa_answers(row: Fields, context: str) -> Iterator[tuple[str, int | None]]:
    """`answers` are what scores, and `detected_answers` says where they are, with inclusive ends."""
    try:
        found = row["detected_answers"]
        if isinstance(found, dict):  # Hugging Face's copy
            pairs = zip(found["text"], (spans["start"] for spans in found["char_spans"]), strict=True)
        else:
            pairs = ((each["text"], [span[0] for span in each["char_spans"]]) for each in found)  # type: ignore[assignment]
        places = {text: starts for text, starts in pairs if len(starts)}
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise InputError("its 'detected_answers' aren't in MRQA's form.") from error
    for text in dict.fromkeys([*places, *(text for text, _ in _answers(row.get("answers"), {}, context))]):
        yield from ((text, _offset("answer_start", start)) for start in places.get(text, [None]))


def _unprinted(cell: Any, context: str) -> Any:
    """The list or dict that a table's cell holds as JSON, or as Python or numpy prints it."""
    if not isinstance(cell, str) or not PRINTED.fullmatch(cell) or cell in context:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    parts = [part for part in PRINTED_PART.findall(cell) if not part.startswith("dtype")]
    commas = (
        before not in "[{:" and part not in "]}:" for before, part in zip(["[", *parts], parts, strict=False)
    )
    try:
        return ast.literal_eval(
            "".join("," * comma + part for comma, part in zip(commas, parts, strict=True))
        )
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise InputError(f"{cell!r:.40} looks like a list of answers, but is broken.") from error


def _text(row: Fields, field: str, default: str | None = None) -> str:
    value = row.get(field)
    if isinstance(value, str):
        return value
    if isinstance(value, Real):  # an integer id, or a year that pandas made a float of
        return "" if value != value else str(value).removesuffix(".0")  # NaN is pandas' blank
    if value is not None and value is not CUT_OFF:
        raise InputError(f"{field!r} must be text, not {value!r:.90}.")
    if default is None:
        raise InputError(f"{field!r} is blank." if field in row else f"no {field!r} among {some(row, 10)}.")
    return default


def _impossible(row: Fields) -> bool | None:
    return TRUTHS.get(_text(row, "is_impossible", "").strip().lower())


def _listed(value: Any) -> list[Any]:
    """The items of a list or an array, or the one value."""
    return list(value) if isinstance(value, list | tuple) or getattr(value, "shape", None) else [value]


def _offset(field: str, value: Any) -> int | None:
    if value is None or value is CUT_OFF:
        return None
    if type(value) is int:
        return value
    with suppress(ValueError):
        number = float(str(value).strip().removesuffix(",0") or "nan")  # spreadsheets write 12.0 or 12,0
        if number.is_integer() or math.isnan(number):
            return None if math.isnan(number) else int(number)
    if field in ("start", "end"):  # names that a date may have too
        return None
    raise InputError(f"{field!r} must be a whole number, not {value!r:.40}.")
