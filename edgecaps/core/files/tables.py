"""Delimited text as people and spreadsheets save it."""

import csv
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from edgecaps.core.errors import InputError

MAX_TABLE_BYTES = 512 * 2**20
BOX_COLUMNS = {
    "x1": ("x1", "left", "xmin", "leftCol"),
    "y1": ("y1", "top", "ymin", "topRow"),
    "x2": ("x2", "right", "xmax", "rightCol"),
    "y2": ("y2", "bottom", "ymax", "bottomRow"),
}
TIME_COLUMN = {"time_s": ("time_s", "time", "seconds", "timestamp", "stamp", "datetime", "time_utc", "utc")}
EARLIEST_DATE_S = 9e8
"""A time after this, which is in 1998, is a date. No recording lasts for 28 years."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]")
_DELIMITERS = ";\t,| "
_TITLE_LINES = 20
_LONGEST_QUOTED_ROW = 4096
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|##+[,;\t])")
_GROUPED = re.compile(r"-?[1-9][.,]\d{3}")
_FRACTION = re.compile(r"-?\d*[.,]\d+")


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise InputError(f"{self.place} has no value for {column}. Fill it in or remove the line.")
        return self.cells[column]

    def number(self, column: str) -> float:
        text = self.text(column)
        # 1.024 may be a thousand or so, unless the row has other numbers that can only be fractions.
        if _GROUPED.fullmatch(text) and not any(
            _FRACTION.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in self.cells.values()
        ):
            raise InputError(
                f"{self.place}: {column} is {text!r}, which reads two ways. Save without thousands separators."
            )
        value = _number(text)
        if value is None:
            raise InputError(f"{self.place}: {column} is {text!r}, where a number belongs. Correct that line.")
        return value

    def fraction(self, column: str) -> float:
        """Return a number that is never in the thousands, so that 1.250 can only be a fraction."""
        if (value := _number(self.text(column))) is None:
            raise InputError(f"{self.place}: {column} is {self.text(column)!r}, where a number belongs. Correct it.")
        return value

    def seconds(self, column: str) -> float:
        """Return a time as seconds. It may be written as a player shows it, such as 1:02.5, or be a date.

        A date is in ISO 8601, or counts from 1970 in seconds or a finer unit. It is returned as seconds since then.
        """
        text = self.text(column)
        remedy = f"{self.place}: {column} is {text!r}. Give seconds, minutes:seconds, or 2026-05-04T12:00:00Z."
        if _DATE.match(text):
            try:
                date = _dates().validate_python(text.replace(",", "."))
            except ValidationError:
                raise InputError(remedy) from None
            return date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp()
        parts = [_number(part) for part in text.split(":")]
        if len(parts) > 3 or None in parts:
            raise InputError(remedy)
        seconds = sum((part or 0) * 60.0**place for place, part in enumerate(reversed(parts)))
        while seconds > 1000 * EARLIEST_DATE_S:
            seconds /= 1000
        return seconds

    def whole_number(self, column: str) -> int:
        value = self.number(column)
        if value < 0 or not value.is_integer():
            raise InputError(f"{self.place}: {column} is {self.text(column)!r}; it must be a whole number from 0 up.")
        return int(value)


def read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20} MB a table. Split it.")
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


class _Layout(NamedTuple):
    delimiter: str
    positions: dict[str, int]
    """Where each column is."""
    header: list[str] | None
    """The cells of the header line, or None if the table starts straight with a row."""


def parse_rows(
    lines: Iterable[str],
    name: str,
    columns: Mapping[str, Sequence[str]],
    headerless: bool = False,
    optional: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Row]:
    """Yield the rows under the first line that names all of `columns`, each by any of its spellings.

    With `headerless`, a table may instead start straight with the columns in order, all numbers but the first.
    `optional` columns are read if the header names them. Raises InputError if there is text but no such line.
    """
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(_DELIMITERS + '"\r\n\xa0'))
    if (start := _skip_titles(filled, name, columns, headerless)) is None:
        return
    layout, first = start
    if optional and layout.header:
        layout.positions.update(_positions(layout.header, optional))
    for number, line in itertools.chain([first], filled):
        while _ends_within_quotes(line, layout.delimiter) and (following := next(filled, None)):
            line += f" {following[1]}"
            if len(line) > _LONGEST_QUOTED_ROW:
                break
        if _ends_within_quotes(line, layout.delimiter):
            raise InputError(f"{name}, line {number}, opens a quotation that never ends. Add or remove a quote.")
        cells = _split(line, layout.delimiter)
        is_comment = line.startswith("#") and not _SPREADSHEET_ERROR.match(line)
        if cells != layout.header and not is_comment:  # files that were joined repeat their header
            yield Row(
                f"{name}, line {number}", {key: cells[at] for key, at in layout.positions.items() if at < len(cells)}
            )


def has_header(lines: Sequence[str], columns: Mapping[str, Sequence[str]]) -> bool:
    filled = (line for line in lines if line.strip(_DELIMITERS + '"\r\n\xa0'))
    return any(_find_layout(line, columns, headerless=False) for line in itertools.islice(filled, _TITLE_LINES + 1))


def other_columns(lines: Sequence[str], key: Sequence[str], columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the header's cells that are none of `columns`. It is the first line with a spelling of `key`."""
    filled = (line for line in lines if line.strip(_DELIMITERS + '"\r\n\xa0'))
    for line in itertools.islice(filled, _TITLE_LINES + 1):
        if (layout := _find_layout(line, {"key": key}, headerless=False)) and layout.header:
            known = _positions(layout.header, columns).values()
            return [cell for at, cell in enumerate(layout.header) if at not in known]
    return []


def _skip_titles(
    lines: Iterator[tuple[int, str]], name: str, columns: Mapping[str, Sequence[str]], headerless: bool
) -> tuple[_Layout, tuple[int, str]] | None:
    """Return the layout and the numbered line that showed it, or None if there are no lines."""
    title = None
    for number, line in itertools.islice(lines, _TITLE_LINES + 1):
        if (layout := _find_layout(line, columns, headerless)) is None:
            title = line
        # Rows under other column names may mean other things, such as a width in place of x2.
        elif layout.header is None and title is not None and _has_cells(title, len(columns)):
            break
        else:
            return layout, (number, line)
    if title is None:
        return None
    wanted = ", ".join(spellings[0] for spellings in columns.values())
    raise InputError(f"{name} has no header line with the columns {wanted}. Add the missing columns.")


def _has_cells(line: str, count: int) -> bool:
    return any(sum(map(bool, _split(line, delimiter))) >= count for delimiter in _DELIMITERS.strip(" "))


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [
            cell.strip() for cell in next(csv.reader([line.strip("\r\n")], delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error:
        return [line]


def _number(text: str) -> float | None:
    try:
        value = float(re.sub("[\xa0\u202f]", "", text).replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


@functools.cache
def _dates() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _positions(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    names = [_plain(cell) for cell in header]
    return {
        key: names.index(_plain(spelling))
        for key, spellings in columns.items()
        for spelling in reversed(spellings)
        if _plain(spelling) in names
    }


def _ends_within_quotes(line: str, delimiter: str) -> bool:
    """Whether a quoted cell goes on in the next line, as a spreadsheet writes one with a line break."""
    if '"' not in line or line.startswith("#"):
        return False
    try:
        return len(list(csv.reader([line.strip("\r\n"), "next"], delimiter=delimiter, skipinitialspace=True))) == 1
    except csv.Error:
        return False


def _find_layout(line: str, columns: Mapping[str, Sequence[str]], headerless: bool) -> _Layout | None:
    """Return the layout if this line is a header or a first row."""
    for delimiter in _DELIMITERS:
        cells = _split(line, delimiter)
        positions = _positions(cells, columns)
        if len(positions) == len(columns):
            return _Layout(delimiter, positions, cells)
        numbers = sum(_number(cell) is not None for cell in cells[1 : len(columns)])
        # A first row with a typo or a gap is still a row, to be reported, and not a title to be skipped.
        if headerless and numbers >= len(columns) - 2:
            return _Layout(delimiter, {key: at for at, key in enumerate(columns)}, None)
    return None
