"""Turn nested or flat question records into a Dataset, repairing their offsets."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import zip_longest
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lib.data.dataset import Dataset, Example, Gold
from qa_lib.data.files import Records, column_names, read_records
from qa_lib.errors import InputError, some

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = ("question", "context")
ANSWER_FIELDS = ("answers", "answer", "answer_text")
LEVELS = ("data", "paragraphs", "qas")
PRINTED_LIST = re.compile(r"""\[?\{["'](text|answer_start)["']:|\[(["'].*["'])?\]$""")  # as to_csv writes one


def load_squad(source: "str | Path | DataFrame") -> Dataset:
    """Read SQuAD JSON, JSON Lines, Parquet, CSV or TSV, gzipped or not, or a DataFrame."""
    if isinstance(source, str | Path):
        data = _dataset(read_records(Path(source).expanduser(), COLUMNS), Path(source).name)
    else:
        data = _dataset(_frame_records(source), "DataFrame")
    if data.moved or data.absent:
        warnings.warn(
            f"{data.name}: {data.moved:,} answer(s) had a wrong offset and moved to the nearest occurrence; "
            f"{data.absent:,} are absent from their context, and will score but not train.",
            stacklevel=2,
        )
    return data


def _frame_records(frame: "DataFrame") -> Records:
    if not hasattr(frame, "itertuples"):
        raise InputError(f"Questions come from a path or a DataFrame, not a {type(frame).__name__}.")
    names = column_names("DataFrame", frame.columns, COLUMNS)
    frame = frame.dropna(how="all").astype(object)
    for index, *cells in frame.where(frame.notna(), None).itertuples(name=None):
        yield f"DataFrame, row {index}", dict(zip(names, cells, strict=True))


def _flatten(place: str, node: Any, inherited: dict[str, Any]) -> Records:
    """Each question under `node`, with the title and the context of the levels above it."""
    if isinstance(node, list):
        for index, child in enumerate(node):
            yield from _flatten(f"{place}[{index}]", child, inherited)
    elif not isinstance(node, dict):
        raise InputError(f"{place}: expected an object with questions, not {node!r:.40}.")
    elif "question" not in node and (levels := [key for key in LEVELS if isinstance(node.get(key), list)]):
        above = inherited | {key: node[key] for key in ("title", "context") if key in node}
        yield from _flatten(f"{place}, {levels[0]}", node[levels[0]], above)
    else:
        yield place, inherited | node


def _dataset(records: Records, name: str) -> Dataset:
    examples: list[Example] = []
    shared: dict[str, str] = {}  # flat files repeat a passage for each of its questions
    labelled, moved = False, 0
    for place, row in (found for record in records for found in _flatten(*record, {})):
        try:
            question, context = _text(row, "question"), _text(row, "context")
            key, title = _text(row, "id", "").strip(), _text(row, "title", "")
            given = list(_answers(row))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        title, context = shared.setdefault(title, title), shared.setdefault(context, context)
        golds = []
        for text, start in given:
            golds.append(gold := _locate(context, text, start))
            moved += start is not None and gold.start not in (start, None)
        labelled = labelled or bool(golds) or row.get("is_impossible") is not None
        key = key or f"question-{len(examples) + 1}"
        examples.append(Example(key, title, question, context, tuple(golds)))
    if not examples:
        raise InputError(f"{name} has no questions.")
    return Dataset(examples, name, labelled, moved)


def _text(row: dict[str, Any], field: str, default: str | None = None) -> str:
    value = row.get(field)
    if isinstance(value, str):
        return value
    if isinstance(value, Real):  # an integer id, or a year that pandas made a float of
        return "" if value != value else str(value).removesuffix(".0")  # NaN is pandas' blank
    if value is not None:
        raise InputError(f"{field!r} must be text, not {value!r:.40}.")
    if default is None:
        raise InputError(f"{field!r} is blank." if field in row else f"no {field!r} among {some(row, 10)}.")
    return default


def _answers(row: dict[str, Any]) -> Iterator[tuple[str, int | None]]:
    """The texts that aren't blank, with their offsets as given."""
    field = next((field for field in ANSWER_FIELDS if field in row), None)
    if field is None and (near := _like_answer(tuple(row))):
        raise InputError(f"there is no 'answer', but there is {near[0]!r}. Rename it.")
    value = row.get(field or "")
    if isinstance(value, str) and PRINTED_LIST.match(value) and value not in _text(row, "context"):
        raise InputError(f"{field!r} holds a printed list. Give one answer as plain text, or use JSON Lines.")
    if isinstance(value, dict) and "text" in value:  # Hugging Face's parallel lists
        texts, starts = _listed(value["text"]), _listed(value.get("answer_start"))
    else:
        texts, starts = _listed(value), _listed(row.get("answer_start"))
    for item, start in zip_longest(texts, starts[: len(texts)]):
        answer = item if isinstance(item, dict) else {"text": item, "answer_start": start}
        if item is not None and (text := _text(answer, "text")).strip():
            yield text, _offset(answer.get("answer_start"))


@lru_cache
def _like_answer(fields: tuple[str, ...]) -> list[str]:
    """A misnamed answer column would otherwise pass for an unlabelled file."""
    return [
        name for name in fields if name.endswith("_answer") or get_close_matches(name, ["answer"], 1, 0.7)
    ]


def _listed(value: Any) -> list[Any]:
    """The items of a list or an array, or the one value."""
    return list(value) if isinstance(value, list | tuple) or getattr(value, "shape", None) else [value]


def _offset(value: Any) -> int | None:
    if value is None or type(value) is int:
        return value
    with suppress(ValueError):
        number = float(str(value).strip().removesuffix(",0") or "nan")  # spreadsheets write 12.0 or 12,0
        if number.is_integer() or math.isnan(number):
            return None if math.isnan(number) else int(number)
    raise InputError(f"'answer_start' must be a whole number, not {value!r:.40}.")


def _locate(context: str, text: str, start: int | None) -> Gold:
    """The occurrence nearest to `start`. The context is never altered."""
    if start is None:
        return Gold(text.strip(), _first_occurrence(context, text.strip()))
    start = max(start, 0)
    if context.startswith(text, start):
        return Gold(text, start)
    text = text if text in context else text.strip()
    around = {context.rfind(text, 0, start + len(text)), context.find(text, start)} - {-1}
    return Gold(text, min(sorted(around), key=lambda at: abs(at - start), default=None))


def _first_occurrence(context: str, text: str) -> int | None:
    """Whole words win, so that `7` isn't found inside `1871`."""
    at = first = context.find(text)
    while at >= 0 and (
        context[at - 1 : at].isalnum() or context[at + len(text) : at + len(text) + 1].isalnum()
    ):
        at = context.find(text, at + 1)
    return None if first < 0 else max(at, first)
