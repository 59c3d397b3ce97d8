"""Typed settings, and the one place that reads them from YAML."""

import io
import json
import re
import reprlib
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import Reader

from tandem.errors import TandemError, suggest
from tandem.util import files

MAX_YAML_BYTES = 100_000
MAX_EXPANDED, MAX_DEPTH = 1_000_000, 50
"""Characters and levels, with every alias written out."""
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000]"


class Settings(BaseModel):
    """Immutable, checked on entry. Keys and fixed choices may be typed in any letter case."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,  # a process uses few of the classes that it imports
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        tidy = {}
        for typed, value in data.items():
            key = _key(typed)
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{typed}'; {suggest(key, cls.model_fields)}")
            if key in tidy:
                raise ValueError(f"'{key}' is given twice; keep one")
            kind = _without_none(cls.model_fields[key].annotation)
            if isinstance(value, bool) and kind in (int, float):
                raise ValueError(f"'{key}' is {value}; give a number")
            if get_origin(kind) is Literal:
                choices = {str(choice).lower(): choice for choice in get_args(kind)}
                if isinstance(value, str):
                    value = choices.get(value.strip().lower(), value)
            tidy[key] = value
        return tidy


Model = TypeVar("Model", bound=BaseModel)


def parse(model: type[Model], data: Any, source: object) -> Model:
    """Check `data` against `model`. Errors name `source`, the key and the value."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            cause = "is missing"
        elif fault["input"] is None:
            choices = fault.get("ctx", {}).get("expected")
            cause = f"is empty; give {choices or 'a value'}, or leave it out"
        else:
            cause = f"found {reprlib.repr(fault['input'])}; {fault['msg']}"
        raise TandemError(f"{source}: {where + ': ' if where else ''}{cause}") from error


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section."""
    merged = {_key(typed): value for typed, value in base.items()}
    for typed, value in changes.items():
        key = _key(typed)
        below = merged.get(key)
        both = isinstance(below, Mapping) and isinstance(value, Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Keys such as "task.period", as sections."""
    sections: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        sections = merge(sections, value)
    return sections


def flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """Scalars as they are, and sections and lists as text that `parse_yaml` reads back."""
    return {
        key: json.dumps(value) if isinstance(value, dict | list | tuple) else value
        for key, value in values.items()
        if value is not None
    }


def read_yaml(path: Path) -> dict[str, Any]:
    """The keys and values of a YAML file."""
    return parse_yaml(files.read_bytes(path, MAX_YAML_BYTES), path)


def parse_yaml(text: str | bytes, source: object) -> dict[str, Any]:
    """The keys and values of a YAML text, with the top-level keys in lower case."""
    try:
        characters = Reader(text).prefix(len(text)).rstrip("\0")
        _check_spaces(characters, source)
        yaml = YAML(typ="safe", pure=True)
        if (root := yaml.compose(characters)) is not None:
            _measure(root, {}, source)
        data = root and yaml.constructor.construct_document(root)
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise TandemError(f"{source}{line}: not valid YAML: {cause}") from error
    if not isinstance(data, dict):
        found = "nothing" if data is None else reprlib.repr(data)
        raise TandemError(f"{source}: found {found}; expected lines of 'key: value'")
    keyed = {_key(key): value for key, value in data.items()}
    if len(keyed) < len(data):
        raise TandemError(f"{source}: a key is given twice, in different letter case; keep one")
    return keyed


def _check_spaces(text: str, source: object) -> None:
    """Text copied from a web page has spaces that YAML takes for letters."""
    for number, line in enumerate(text.splitlines(), start=1):
        bare = re.sub(r""""[^"]*"|'[^']*'|(^|[ \t\ufeff])#.*""", "", line)
        if odd := re.search(rf"(?<!\w){_ODD_SPACE}|{_ODD_SPACE}(?!\w)", bare):
            raise TandemError(
                f"{source}, line {number}: found a non-breaking or other special space "
                f"(U+{ord(odd[0]):04X}); type a plain space in its place"
            )


def _measure(node: Node, known: dict[int, tuple[int, int]], source: object) -> tuple[int, int]:
    """A node's size and depth with its aliases written out, which may be refused as too large."""
    if isinstance(node, ScalarNode):
        return len(node.value) + 1, 0
    if id(node) not in known:
        known[id(node)] = (MAX_EXPANDED, 0)  # for one that holds itself
        parts = chain(*node.value) if isinstance(node, MappingNode) else node.value
        sizes, depths = zip((1, 0), *(_measure(part, known, source) for part in parts), strict=True)
        known[id(node)] = size, depth = sum(sizes), max(depths) + 1
        if size > MAX_EXPANDED or depth > MAX_DEPTH:
            raise TandemError(
                f"{source}, line {node.start_mark.line + 1}: with aliases (*) written out, this is "
                f"over the limit of {MAX_EXPANDED:,} characters or {MAX_DEPTH} levels; nest less"
            )
    return known[id(node)]


def write_yaml(path: Path, data: Mapping[str, Any]) -> None:
    """Replace `path` with `data`, keys in the order given."""
    text = io.BytesIO()
    YAML().dump(dict(data), text)
    files.write_bytes(path, text.getvalue())


def _without_none(kind: Any) -> Any:
    """X, for `X | None`."""
    parts = get_args(kind)
    return parts[0] if parts[1:] == (type(None),) else kind


def _key(typed: object) -> str:
    return str(typed).strip().lower().replace("-", "_")
