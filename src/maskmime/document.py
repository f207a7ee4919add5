"""YAML or plain data as a tree of places, so that whatever is wrong can be named with its file and line."""

import difflib
import json
import math
import numbers
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np
import yaml

from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_text

MAX_BYTES = 4 * MEGABYTE
MAX_DEPTH = 16
MAX_VALUES = 200_000
"""With aliases expanded."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
"""How JSON escapes an emoji, which YAML forbids. An escaped backslash is matched too, so that it begins nothing."""

_Word = TypeVar("_Word", bound=str)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 40 else f"{text[:37]}..."


def plain(word: str) -> str:
    """As keys and choices are compared."""
    return re.sub(r"[\s-]", "_", unicodedata.normalize("NFKC", word).strip().lower())


@dataclass(frozen=True)
class Node:
    """A value with its place. Each method reads it as one type, or fails with an `InputError` that says where."""

    value: "dict[str, Node] | list[Node] | str | float | None"
    origin: str
    """The file and line."""
    path: str

    def fail(self, problem: str) -> NoReturn:
        raise InputError(": ".join(part for part in (self.origin, self.path, problem) if part))

    def _found(self) -> str:
        kinds = {dict: "keys", list: "a list", type(None): "nothing"}
        return kinds.get(type(self.value)) or _shown(self.value)

    def refuse_word(self, noun: str, word: str, choices: Sequence[str]) -> NoReturn:
        guess = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(word[:40], choices, 1))
        self.fail(f"unknown {noun} {_shown(word)}{guess}; choose from {', '.join(choices)}")

    def fields(self, allowed: Sequence[str], required: Sequence[str] = (), noun: str = "key") -> "dict[str, Node]":
        """The entries that have a value."""
        if not isinstance(self.value, dict):
            self.fail(f"expected keys from {', '.join(allowed)}, but found {self._found()}")
        for key, node in self.value.items():
            if key not in allowed:
                Node(None, node.origin, self.path).refuse_word(noun, key, allowed)
        given = {key: node for key, node in self.value.items() if node.value is not None}
        if missing := [key for key in required if key not in given]:
            self.fail(f"needs {' and '.join(missing)}")
        return given

    def check_version(self, newest: int) -> None:
        version = self.value.get("format_version") if isinstance(self.value, dict) else None
        if version and version.whole(1, 10**6) > newest:
            version.fail("is newer than this maskmime; upgrade it")

    def items(self) -> "list[Node]":
        if not isinstance(self.value, list):
            self.fail(f"expected a list, but found {self._found()}")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            self.fail(f"expected text, but found {self._found()}")
        return self.value

    def label(self) -> str:
        """A name of the user's own, in the form in which `choice` looks it up."""
        return plain(self.text() if isinstance(self.value, str | list | dict) else str(self.value))

    def choice(self, noun: str, choices: Sequence[_Word]) -> _Word:
        word = plain(self.value) if isinstance(self.value, str) else self._found()
        return next((known for known in choices if known == word), None) or self.refuse_word(noun, word, choices)

    def flag(self) -> bool:
        return self.choice("value", ("true", "false", "yes", "no")) in ("true", "yes")

    def number(self, low: float, high: float) -> float:
        try:
            if not isinstance(self.value, str | int | float):
                raise ValueError
            number = float(self.value.replace(",", ".") if isinstance(self.value, str) else self.value)
        except (ValueError, OverflowError):
            number = math.nan
        if not low <= number <= high:
            self.fail(f"expected a finite number from {low:g} to {high:g}, but found {self._found()}")
        return number

    def whole(self, low: int, high: int) -> int:
        digits = str(self.value).removesuffix(".0")
        if not (digits.isascii() and digits.isdigit() and len(digits) < 30 and low <= int(digits) <= high):
            self.fail(f"expected a whole number from {low} to {high}, but found {self._found()}")
        return int(digits)

    def numbers(self, limit: float, *counts: int) -> list[float]:
        if not isinstance(self.value, list) or len(self.value) not in counts:
            found = f"{len(self.value)}" if isinstance(self.value, list) else self._found()
            self.fail(f"expected a list of {' or '.join(map(str, counts))} numbers, but found {found}")
        return [item.number(-limit, limit) for item in self.value]


class _Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.count = 0

    def place(self, line: int | None, path: str, depth: int) -> Node:
        place = Node(None, self.name if line is None else f"{self.name}: line {line + 1}", path)
        self.count += 1
        if depth > MAX_DEPTH or self.count > MAX_VALUES:
            Node(None, place.origin, "").fail(f"past the limits of {MAX_DEPTH} levels and {MAX_VALUES} values")
        return place

    def from_yaml(self, node: yaml.Node, path: str = "", depth: int = 0) -> Node:
        place = self.place(node.start_mark.line, path, depth)
        if isinstance(node, yaml.SequenceNode):
            items = [self.from_yaml(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(node.value)]
            return Node(items, place.origin, path)
        if not isinstance(node, yaml.MappingNode):
            return Node(None if node.tag.endswith(":null") else str(node.value), place.origin, path)
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key_node, value_node in node.value:
            key = plain(self.from_yaml(key_node, path, depth + 1).text())
            child = self.from_yaml(value_node, path if key == "<<" else f"{path}.{key[:40]}".lstrip("."), depth + 1)
            child = Node(child.value, f"{self.name}: line {key_node.start_mark.line + 1}", child.path)
            if key == "<<":
                for source in child.value if isinstance(child.value, list) else [child]:
                    merged = (source.value if isinstance(source.value, dict) else source.fields(())) | merged
            elif own.setdefault(key, child) is not child:
                child.fail("is given twice; keep one")
        return Node(merged | own, place.origin, path)

    def from_data(self, data: Any, path: str = "", depth: int = 0) -> Node:
        origin = self.place(None, path, depth).origin
        data = data.tolist() if isinstance(data, np.ndarray | np.generic) else data
        if isinstance(data, Mapping):
            keyed = {plain(str(key)): value for key, value in data.items()}
            return Node(
                {k: self.from_data(v, f"{path}.{k}".lstrip("."), depth + 1) for k, v in keyed.items()}, origin, path
            )
        if isinstance(data, list | tuple):
            return Node([self.from_data(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(data)], origin, path)
        is_number = isinstance(data, numbers.Real) and not isinstance(data, bool)
        return Node(data if data is None or is_number else str(data), origin, path)


def from_data(data: Any, name: str) -> Node:
    return _Builder(name).from_data(data)


def _tidied(text: str, tab: int) -> Iterator[str]:
    """Without what editors and chat windows leave and YAML forbids: indenting tabs, hard spaces and code fences."""
    for line in text.replace("\N{NO-BREAK SPACE}", " ").split("\n"):
        body = line.lstrip(" \t")
        yield "" if line.startswith("```") else line[: len(line) - len(body)].expandtabs(tab) + body


def read_document(path: Path) -> Node:
    text = read_text(path, MAX_BYTES)
    text = _SURROGATE_PAIR.sub(lambda match: json.loads(f'"{match[1].lower()}"') if match[1] else match[0], text)
    # Where tabs and spaces are mixed, only the right width of tab lines them up.
    for tab in (4, 2, 8) if "\t" in text else ():
        with suppress(InputError):
            return _parse(path, "\n".join(_tidied(text, tab)))
    return _parse(path, "\n".join(_tidied(text, 4)))


def _parse(path: Path, text: str) -> Node:
    builder = _Builder(str(path))
    try:
        # The limits are checked on the flat stream of events first, since building the tree recurses.
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.NodeEvent):
                builder.place(event.start_mark.line if event.start_mark else None, "", depth)
        root = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: {line}not valid YAML: {error.problem} {error.context or ''}".rstrip()) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not a text file in YAML: {str(error).splitlines()[0]}") from error
    return _Builder(str(path)).from_yaml(root) if root else Node(None, str(path), "")
