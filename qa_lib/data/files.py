"""Read JSON, JSON Lines, Parquet, workbooks and delimited text as records that know their place."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any

from qa_lib.errors import InputError, some

MAX_BYTES = 4 * 2**30  # once unpacked; 1.3 million questions as JSON Lines take about 1.3 GiB
MAX_ROWS = 20_000_000  # for Parquet, where a repeated row takes no bytes
MAX_GZIP_RATIO = 500  # text with repeated passages stays far below; a run of one byte reaches 1,000
HEADER_LINES = 50
SEPARATORS = ",\t;|"

# Where a spreadsheet would start a formula, an apostrophe goes first. The scorer deletes ASCII punctuation.
FORMULA = r"(?='*[-=+@\t\r])"
CUT_OFF = ...  # stands for each cell that a row of text ends too early to have

Columns = Sequence[Sequence[str]]  # for each required column, the names that it may have
Records = Iterator[tuple[str, Any]]  # a place to name in messages, and a JSON value or a Row


class Row(dict[str, Any]):
    """A table's cells by column name, as opposed to a JSON object."""


class Formatted:
    """A workbook's cell that shows other text than its value, as 0.25 shows 25%."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"the date or formatted number {self.value}: format the column as text, and type it again"


def read_records(path: Path, columns: Columns = ()) -> Records:
    """A file's JSON values, or the rows of its table, which must have these `columns`."""
    try:
        with path.open("rb") as raw:
            _check_size(path, path.stat().st_size)
            file = _unpacked(path, raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            head = file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n")
            file.seek(0)
            if head.startswith(b"PK\x03\x04"):
                yield from _workbook(path, file, columns)
            elif head.startswith(b"PAR1"):
                yield from _parquet(path, file, columns)
            elif re.match(rb"\{|\[\s*[{\[]", head) or {".json", ".jsonl"} & {
                suffix.lower() for suffix in path.suffixes
            }:
                yield from _json(path, file)
            else:
                with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
                    yield from _delimited(path, text, columns)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end]
        raise InputError(f"{path} is not UTF-8 text, near {near!r}. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, RecursionError) as error:
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}.") from error


def column_names(place: str, header: Iterable[Any], required: Columns) -> list[str]:
    names = list(map(column_name, header))
    if missing := [choices[0] for choices in required if set(choices).isdisjoint(names)]:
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


def spreadsheet_text(cell: str) -> str:
    return re.sub(f"^{FORMULA}", "'", cell)


def column_name(cell: Any) -> str:
    """In lower case, with `_` between words."""
    return "_".join(re.findall(r"[^\W_]+", str("" if cell is None else cell).lower()))[:60]


def _matches(header: Iterable[Any], columns: Columns) -> int:
    names = set(map(column_name, header))
    return sum(not names.isdisjoint(choices) for choices in columns)


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Split it.")


def _check_unpacking(path: Path, packed: int, unpacked: int) -> None:
    _check_size(path, unpacked)
    if unpacked > 2**25 + MAX_GZIP_RATIO * packed:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_GZIP_RATIO} times its size.")


def _unpacked(path: Path, raw: IO[bytes]) -> Any:
    """Measure the content first, keeping none of it, so that a bomb costs no memory."""
    file = gzip.GzipFile(fileobj=raw)
    while file.read(2**22):
        _check_unpacking(path, raw.tell(), file.tell())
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


def _parquet(path: Path, file: IO[bytes], columns: Columns) -> Records:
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


def _workbook(path: Path, file: IO[bytes], columns: Columns) -> Records:
    """The one sheet that has these columns, below any title."""
    from openpyxl import load_workbook

    try:
        _check_unpacking(
            path, path.stat().st_size, sum(part.file_size for part in zipfile.ZipFile(file).filelist)
        )
        sheets = {
            sheet.title: _sheet_rows(sheet) for sheet in load_workbook(file, True, data_only=True).worksheets
        }
        tops = {title: list(islice(rows, HEADER_LINES)) or [[]] for title, rows in sheets.items()}
        headers = {title: max(rows, key=lambda row: _matches(row, columns)) for title, rows in tops.items()}
        title, *others = sorted(headers, key=lambda title: -_matches(headers[title], columns))
        if others and _matches(headers[others[0]], columns) == len(columns):
            raise InputError(f"{path} has such a table in {title!r} and in {others[0]!r}. Keep one sheet.")
        first = tops[title].index(header := headers[title]) + 1
        names = column_names(f"{path}, row {first}", header, columns)
        for number, row in enumerate(chain(tops[title][first:], sheets[title]), first + 1):
            if any(cell is not None for cell in row) and row != header:
                yield f"{path}, row {number}", Row(zip(names, chain(row, repeat(None)), strict=False))
    except InputError:
        raise
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{path} is a zip archive, but no .xlsx workbook. Save it as CSV, or unpack it."
        ) from error


def _sheet_rows(sheet: Any) -> Iterator[list[Any]]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if isinstance(cell.value, str):
            return unescape(cell.value) if cell.value.strip() else None
        plain = cell.value is None or cell.data_type == "b" or cell.number_format in ("General", "0", "@")
        return cell.value if plain else Formatted(cell.value)

    sheet.reset_dimensions()  # some programs state too few rows
    return ([value(cell) for cell in row] for row in sheet.iter_rows())


def _header(path: Path, text: IO[str], columns: Columns) -> tuple[int, str, str]:
    """The number, text and separator of the first line that best matches `columns`, below any title."""
    candidates = [
        (number, line, separator)
        for number, line in enumerate(islice(text, HEADER_LINES), 1)
        for separator in SEPARATORS
        if line.strip()
    ]
    if not candidates:
        raise InputError(f"{path} is empty, or starts with {HEADER_LINES} empty lines.")
    return max(candidates, key=lambda at: _matches(at[1][:10_000].split(at[2]), columns))


def _delimited(path: Path, text: IO[str], columns: Columns) -> Records:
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
                yield place, Row(zip(names, chain(cells, repeat(CUT_OFF)), strict=False))
            place = f"{path}, line {first + rows.line_num}"
    except csv.Error as error:
        raise InputError(f'{place}: a quote is out of place. Inside "…", write each " twice.') from error
