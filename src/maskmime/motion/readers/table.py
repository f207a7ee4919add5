"""Tables, however a spreadsheet saved them."""

import csv
from collections.abc import Callable, Iterator

from maskmime.errors import InputError

_MOST_TITLE_LINES = 50
_LONGEST_LINE = 100_000


def _cells(content: str, separator: str, line: int) -> list[str]:
    if len(content) > _LONGEST_LINE:
        raise InputError(f"line {line}: past the limit of {_LONGEST_LINE} characters")
    if separator == " " or '"' not in content:
        return [cell.strip() for cell in content.split(None if separator == " " else separator)]
    try:
        # A line at a time, so that a stray quote cannot swallow the rows below it.
        return [cell.strip() for cell in next(csv.reader([content], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"line {line}: not a row of a table: {error}") from error


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's error value, such as #N/A, at the start of a full row is not one."""
    return cells[0].startswith(("# ", "```")) or (cells[0].startswith("#") and not any(cells[1:]))


def read_table(
    text: str, is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header, and each row below it with its line number. Titles, comments and empty rows are left out."""
    lines = text.split("\n")

    def rows(first: int, separator: str, header: list[str]) -> Iterator[tuple[int, list[str]]]:
        for line, content in enumerate(lines[first:], first + 1):
            if any(cells := _cells(content, separator, line)) and cells != header and not _is_comment(cells):
                yield line, cells

    for line, content in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for separator in "\t;,| ":
            if is_header(header := _cells(content.lstrip("# "), separator, line)):
                return header, rows(line, separator, header)
    raise InputError(f"line 1: no header row with {wanted}" if text.strip() else "the file is empty")
