"""The words of a .dpomdp file: statements, numbers, and names or indices."""

import io
import math
import reprlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError, suggest
from tandem.plan.dpomdp.assignments import Selection
from tandem.plan.problem import Floats, Ints, Names


class LineError(TandemError):
    """A fault on a line other than its statement's first."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Statement(NamedTuple):
    """A line with a colon, and the lines without one that follow it."""

    line: int
    keyword: str
    fields: list[str]
    below: list[tuple[int, str]]

    def rows(self, first_field: int = 0) -> list[tuple[int, list[str]]]:
        """The words from `first_field` on, line by line, with each line's number."""
        lines = [(self.line, ":".join(self.fields[first_field:])), *self.below]
        return [(line, words) for line, text in lines if (words := text.split())]

    def words(self, first_field: int = 0) -> list[str]:
        return [word for _, words in self.rows(first_field) for word in words]


def statements(text: str) -> Iterator[Statement]:
    current = None
    for line, typed in enumerate(io.StringIO(text.replace('"', ""), newline=None), start=1):
        content = typed.partition("#")[0].strip()
        if ":" in content:
            if current:
                yield current
            keyword, *fields = content.split(":")
            current = Statement(line, " ".join(keyword.lower().split()), fields, [])
        elif content and current:
            current.below.append((line, content))
        elif content:
            found = reprlib.repr(content)
            raise LineError(f"found {found}; expected 'agents:' or a # comment, in UTF-8", line)
    if current:
        yield current


def is_index(word: str) -> bool:
    return word.isdecimal() and len(word) < 100  # int() refuses thousands of digits


def number(word: str, line: int, probability: bool) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        found = reprlib.repr(word.strip())
        raise LineError(f"found {found}; expected a number such as 0.25", line)
    if probability and not 0 <= value <= 1 + 1e-9:
        raise LineError(f"the probability is {value:g}; give 0 to 1", line)
    return value


def numbers(
    rows: Sequence[tuple[int, list[str]]], shape: Sequence[int], probability: bool
) -> tuple[Floats, Ints]:
    """A row or a matrix, flattened, and the line of each number. Rows may be wrapped."""
    values = [number(word, line, probability) for line, words in rows for word in words]
    if len(values) != math.prod(shape):
        message = f"found {len(values)} numbers; expected {' rows of '.join(map(str, shape))}"
        for line, words in rows:
            if len(words) != shape[-1]:
                raise LineError(message, line)
        raise TandemError(message)
    return np.array(values), np.repeat([line for line, _ in rows], [len(w) for _, w in rows])


class Vocabulary:
    """The states, or one agent's actions or observations."""

    def __init__(self, kind: str, names: Names) -> None:
        self.kind = kind
        self.names = names
        self._index = {name: index for index, name in enumerate(names)}
        self._in_any_case: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._in_any_case.setdefault(name.lower(), []).append(index)

    def index(self, word: str) -> int:
        if word in self._index:
            return self._index[word]
        if is_index(word):
            return _within(int(word), len(self.names), self.kind)
        if len(matches := self._in_any_case.get(word.lower(), [])) == 1:
            return matches[0]
        word = word[:100]
        raise TandemError(f"unknown {self.kind} '{word}'; {suggest(word, self.names)}")


class Axis:
    """One field of a T, O or R entry: a state, a joint action or a joint observation."""

    def __init__(self, kind: str, parts: Sequence[Vocabulary]) -> None:
        self.kind = kind
        self.parts = parts
        self.size = math.prod(len(part.names) for part in parts)
        self._known: dict[str, Selection] = {}

    def select(self, field: str) -> Selection:
        if field not in self._known:
            self._known[field] = self._select(field.split())
        return self._known[field]

    def _select(self, words: list[str]) -> Selection:
        if words in (["*"], ["*"] * len(self.parts)):
            return None
        if len(words) == len(self.parts):
            joint = [0]
            for word, part in zip(words, self.parts, strict=True):
                own = range(len(part.names)) if word == "*" else [part.index(word)]
                joint = [before * len(part.names) + index for before in joint for index in own]
            return joint
        if len(words) == 1 and is_index(words[0]):
            return [_within(int(words[0]), self.size, self.kind)]
        each = f" for each of the {len(self.parts)} agents" if len(self.parts) > 1 else ""
        found = reprlib.repr(" ".join(words))
        raise TandemError(f"found {found} as the {self.kind}; give one name, index or *{each}")


def _within(index: int, count: int, kind: str) -> int:
    if index >= count:
        raise TandemError(f"{kind} {index} is out of range; use 0 to {count - 1}")
    return index
