"""Tables, however a spreadsheet or a script saved them."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from maskmime.errors import InputError

SEPARATORS = "\t;|, "
MAX_TITLE_LINES = 50
MAX_LINE_LENGTH = 100_000
MAX_LINES = 8_000_000
MAX_COLUMNS = 2000
_MAX_HEADER_LINES = 5
_MAX_VALUE = 1e19
"""Enough for a clock that counts nanoseconds."""
_FEWEST_NUMBERS = 8
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)
_RULE = re.compile(r"[-:=]{3}[-:= ]*")

RowTest = Callable[[list[str]], bool]


class Row(NamedTuple):
    """A row's cells, and the line of the file on which it begins."""

    line: int
    cells: list[str]


def is_numeric(cells: list[str]) -> bool:
    """Whether these are a sample of a motion, as against titles or notes."""
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) >= _FEWEST_NUMBERS


def finite_number(word: str, line: int, name: str) -> float:
    try:
        value = float(word.strip("'").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < _MAX_VALUE:
        raise InputError(f"line {line}: {name} is {repr(word[:40]) if word else 'missing'}, not a finite number")
    return value


def split_lines(text: str) -> list[str]:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"past the limit of {MAX_LINES:,} lines; split the table")
    return text.split("\n")


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _bounded(lines: Sequence[str], index: int, separator: str) -> str:
    if len(lines[index]) > MAX_LINE_LENGTH:
        raise InputError(f"line {index + 1}: past the limit of {MAX_LINE_LENGTH:,} characters")
    return (lines[index].strip() if separator == " " else lines[index]) + "\n"


def titles_at(lines: Sequence[str], index: int, separator: str) -> tuple[list[str], int]:
    """The cells that begin on a line, which may be commented out, and the index of the line after them."""
    indices = range(index, min(len(lines), index + _MAX_HEADER_LINES))
    contents = (_bounded(lines, at, separator).lstrip("# " if at == index else "") for at in indices)
    reader = csv.reader(contents, delimiter=separator, skipinitialspace=True)
    try:
        titles = next(reader, [])
    except csv.Error:
        return [], index + 1
    if len(titles) > MAX_COLUMNS:
        # A long caption is no wide table.
        if separator == " ":
            return [], index + 1
        raise InputError(f"line {index + 1}: past the limit of {MAX_COLUMNS:,} columns")
    return _stripped(titles), index + reader.line_num


def _is_comment(content: str, separator: str) -> bool:
    """A spreadsheet's error value, such as #N/A, at the start of a full row is not one."""
    first, _, rest = content.lstrip().partition(separator)
    return content.lstrip().startswith(("# ", "```")) or (first.startswith("#") and not rest.strip(separator + "\n"))


def rows_from(lines: Sequence[str], start: int, separator: str, is_row: RowTest) -> Iterator[Row]:
    """The rows from the line of index `start` on, without comments, rules and empty rows.

    A quoted cell may hold line breaks. If one of its lines passes `is_row`, a stray quote has swallowed that row.
    """
    begun: int | None = None

    def open_quote() -> InputError:
        return InputError(f'line {begun}: a quote is not closed in its cell; close it, or write "" for a quote in one')

    def contents() -> Iterator[str]:
        nonlocal begun
        for index in range(start, len(lines)):
            content = _bounded(lines, index, separator)
            if begun or not _is_comment(content, separator):
                begun = begun or index + 1
                yield content
        if begun:
            raise open_quote()

    try:
        for cells in csv.reader(contents(), delimiter=separator, skipinitialspace=True):
            if any(is_row(part.split(separator)) for cell in cells if "\n" in cell for part in cell.split("\n")):
                raise open_quote()
            row = Row(begun or 0, _stripped(cells))
            begun = None
            if not all(_RULE.fullmatch(cell) for cell in row.cells if cell):
                yield row
    except csv.Error as error:
        raise InputError(f"line {begun}: not a row of a table ({error}); is a quote left open?") from error


def without_trailing_blanks(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def read_table(
    text: str, count_known: Callable[[list[str]], int], wanted: str, is_row: RowTest
) -> tuple[list[str], Iterator[Row]]:
    """The header and the rows below it. The header is the opening line in which `count_known` finds most titles."""
    lines = split_lines(text)
    best, found = (0, 0), None
    for index, separator in product(range(min(len(lines), MAX_TITLE_LINES)), SEPARATORS):
        titles, after = titles_at(lines, index, separator)
        if (score := (count_known(titles), -len(titles))) > best:
            best, found = score, (titles, after, separator)
    if not found:
        raise InputError(f"line 1: no header row with {wanted}" if text.strip() else "the file is empty")
    header, after, separator = found
    return without_trailing_blanks(header), (
        row for row in rows_from(lines, after, separator, is_row) if row.cells != header
    )
