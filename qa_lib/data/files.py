"""Read JSON, JSON Lines, Parquet and delimited text, gzipped or not, as records that know their place."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from qa_lib.errors import InputError, some

MAX_BYTES = 4 * 2**30  # once unpacked; 1.3 million questions as JSON Lines take about 1.3 GiB
MAX_ROWS = 20_000_000  # for Parquet, where a repeated row takes no bytes
MAX_GZIP_RATIO = 500  # text with repeated passages stays far below; a run of one byte reaches 1,000
HEADER_LINES = 50
SEPARATORS = ",\t;|"

Records = Iterator[tuple[str, Any]]  # a place to name in messages, and a JSON value or a Row


class Row(dict[str, Any]):
    """A table's cells by column name, as opposed to a JSON object."""


def read_records(path: Path, columns: Sequence[str] = ()) -> Records:
    """A file's JSON values, or the rows of its table, which must have these `columns`."""
    try:
        with path.open("rb") as raw:
            _check_size(path, path.stat().st_size)
            file = _unpacked(path, raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            head = file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n")
            file.seek(0)
            if head.startswith(b"PK\x03\x04"):
                raise InputError(f"{path} is a workbook or a zip archive. Save it as CSV, or unpack it.")
            if head.startswith(b"PAR1"):
                yield from _parquet(path, file, columns)
            elif head.startswith(b"{") or {".json", ".jsonl"} & {suffix.lower() for suffix in path.suffixes}:
                yield from _json(path, file)
            else:
                with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
                    yield from _delimited(path, text, columns)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end]
        raise InputError(f"{path} is not UTF-8 text, near {near!r}. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, RecursionError) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}.") from error


def column_names(place: str, header: Iterable[Any], required: Sequence[str]) -> list[str]:
    """The header in lower case, with `_` between words."""
    names = list(map(_column_name, header))
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{place}: there is no column {some(missing)}. Found: {some(names, 10)}.")
    if repeated := _repeated(filter(None, names)):
        raise InputError(f"{place}: more than one column is named {some(repeated)}.")
    return names


def unique(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict, unless it would silently keep only the last of a repeated key."""
    if len(fields := dict(pairs)) < len(pairs):
        keys = _repeated(key for key, _ in pairs)
        raise InputError(f"{path}: {len(keys)} id(s) or key(s) are duplicates: {some(keys)}.")
    return fields


def _column_name(cell: Any) -> str:
    return "_".join(re.findall(r"[^\W_]+", str(cell).lower()))[:60]


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it.")


def _unpacked(path: Path, raw: IO[bytes]) -> Any:
    """Measure the content first, keeping none of it, so that a bomb costs no memory."""
    file = gzip.GzipFile(fileobj=raw)
    while file.read(2**22):
        _check_size(path, file.tell())
        if file.tell() > 2**25 + MAX_GZIP_RATIO * raw.tell():
            raise InputError(f"{path} unpacks to more than the limit of {MAX_GZIP_RATIO} times its size.")
    file.seek(0)
    return file


def _json(path: Path, file: IO[bytes]) -> Records:
    """JSON Lines if the first line is a whole value: Hugging Face writes those to `.json` files too."""

    def parse(text: bytes, line: int | None = None) -> Any:
        try:
            return json.loads(text, object_pairs_hook=partial(unique, path))
        except json.JSONDecodeError as error:
            place = f"{path}, line {line or error.lineno}, column {error.colno}"
            raise InputError(f"{place}: broken JSON ({error.msg.removesuffix(' at')}).") from error

    lines = ((number, line.rstrip()) for number, line in enumerate(file, 1) if not line.isspace())
    number, line = next(lines, (1, b""))
    try:
        value = parse(line)
    except ValueError:
        file.seek(0)
        yield str(path), parse(file.read())
        return
    yield f"{path}, line {number}", value
    for number, line in lines:
        yield f"{path}, line {number}", parse(line, number)


def _parquet(path: Path, file: IO[bytes], columns: Sequence[str]) -> Records:
    from pyarrow import ArrowException, parquet

    try:
        table = parquet.ParquetFile(file)
        _check_size(
            path, sum(table.metadata.row_group(i).total_byte_size for i in range(table.num_row_groups))
        )
        if table.metadata.num_rows > MAX_ROWS:
            raise InputError(f"{path} holds more than the limit of {MAX_ROWS:,} rows. Split it.")
        names = column_names(str(path), table.schema_arrow.names, columns)
        rows = (row for batch in table.iter_batches(1024) for row in batch.rename_columns(names).to_pylist())
        yield from ((f"{path}, row {number}", Row(row)) for number, row in enumerate(rows, 1))
    except ArrowException as error:
        raise InputError(f"{path}: broken Parquet ({' '.join(str(error).split())})") from error


def _header(path: Path, text: IO[str], columns: Sequence[str]) -> tuple[int, str, str]:
    """The number, text and separator of the first line that best matches `columns`, below any title."""
    candidates = [
        (number, line, separator)
        for number, line in enumerate(islice(text, HEADER_LINES), 1)
        for separator in SEPARATORS
        if line.strip()
    ]
    if not candidates:
        raise InputError(f"{path} is empty, or starts with {HEADER_LINES} empty lines.")
    return max(candidates, key=lambda at: len({*map(_column_name, at[1][:10_000].split(at[2]))} & {*columns}))


def _delimited(path: Path, text: IO[str], columns: Sequence[str]) -> Records:
    """Cells stay text, as typed; a blank one is None."""
    first, line, separator = _header(path, text, columns)
    text.seek(0)
    csv.field_size_limit(2**31 - 1)  # a passage may be a whole book
    spaced = f"{separator} " in line  # otherwise a leading blank belongs to the passage
    rows = csv.reader(
        islice(text, first - 1, None), delimiter=separator, skipinitialspace=spaced, strict=True
    )
    place = f"{path}, line {first}"
    try:
        names = column_names(place, header := next(rows), columns)
        width = max((index for index, name in enumerate(names, 1) if name), default=0)
        place = f"{path}, line {first + rows.line_num}"
        for row in rows:
            cells = [cell if cell.strip() else None for cell in row]
            if any(cells[width:]):
                raise InputError(
                    f"{place} has more cells than the header. Quote text that holds {separator!r}."
                )
            if any(cells) and row != header:  # joined files repeat their header
                yield place, Row(zip(names, cells + [None] * len(names), strict=False))
            place = f"{path}, line {first + rows.line_num}"
    except csv.Error as error:
        raise InputError(f'{place}: a quote is out of place. Inside "…", write each " twice.') from error
