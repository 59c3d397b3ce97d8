"""The arena file: which markers lie on the floor, and which ride on robots."""

import difflib
import logging
import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from tandem import settings
from tandem.vision.markers import dictionaries

SQUARE = np.array([0.5 + 0.5j, 0.5 - 0.5j, -0.5 - 0.5j, -0.5 + 0.5j])
"""A unit marker's corners as x + iy, clockwise from its top left, with its top edge facing +x."""


def _radians(angle: float) -> float:
    if abs(angle) > 2 * math.pi + 0.01:
        raise ValueError(f"{angle:g} looks like degrees; give radians ({math.radians(angle):.4f})")
    return angle


def _metres(limit: float) -> AfterValidator:
    def check(length: float) -> float:
        if abs(length) > limit:
            raise ValueError(f"{length:g} is over the limit of {limit:g}; give metres")
        return length

    return AfterValidator(check)


Radians = Annotated[float, AfterValidator(_radians)]


class _Extensible(settings.Settings):
    """Other programs may add keys to the file. One that resembles ours is taken for a typo."""

    @classmethod
    def _foreign(cls, key: object) -> bool:
        word = str(key).strip().lower()
        return word.isidentifier() and not difflib.get_close_matches(word, cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _skip_foreign_keys(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        for key in filter(cls._foreign, data):
            known = ", ".join(cls.model_fields)
            logging.getLogger(__name__).warning("arena: '%s' is not read, only %s", key, known)
        return {key: value for key, value in data.items() if not cls._foreign(key)}


class Anchor(_Extensible):
    """A marker that lies on the floor at a known place in `map`."""

    id: int = Field(ge=0)
    x: Annotated[float, _metres(100)]
    y: Annotated[float, _metres(100)]
    yaw: Radians = 0.0
    """The way that the marker's top edge faces."""
    size: Annotated[float, _metres(2)] = Field(gt=0)
    """The black square's side."""

    @property
    def corners(self) -> np.ndarray:
        """(4, 3) in `map`, clockwise from the marker's top left."""
        points = complex(self.x, self.y) + self.size * np.exp(1j * self.yaw) * SQUARE
        return np.column_stack([points.real, points.imag, np.zeros(4)])


class RobotMarker(_Extensible):
    """The level marker on top of a robot, or of anything else that moves, such as the box."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=64)
    id: int = Field(ge=0)
    size: Annotated[float, _metres(2)] = Field(gt=0)
    """The black square's side."""
    height: Annotated[float, _metres(5)] = Field(ge=0)
    """Of the marker above the floor."""
    offset: tuple[Annotated[float, _metres(2)], Annotated[float, _metres(2)]] = (0.0, 0.0)
    """The marker's centre, ahead of the robot's centre and to its left."""
    turn: Radians = 0.0
    """From the robot's heading to the way that the marker's top edge faces, anticlockwise."""

    def corners(self, x: float, y: float, yaw: float) -> np.ndarray:
        """(4, 3) in `map` when the robot has this pose, clockwise from the marker's top left."""
        on_robot = complex(*self.offset) + self.size * np.exp(1j * self.turn) * SQUARE
        points = complex(x, y) + np.exp(1j * yaw) * on_robot
        return np.column_stack([points.real, points.imag, np.full(4, self.height)])


class Arena(_Extensible):
    """Every marker that the tracker looks for. Metres and radians in `map`, z up."""

    version: Literal[1] = 1
    dictionary: str = "DICT_4X4_50"
    anchors: tuple[Anchor, ...] = Field(min_length=1, max_length=64)
    robots: tuple[RobotMarker, ...] = ()
    max_fit_mm: float = Field(20.0, gt=0)
    """No poses are given while the anchors fit worse than this."""

    @field_validator("dictionary")
    @classmethod
    def _known_dictionary(cls, name: str) -> str:
        return dictionaries.proper_name(name)

    @property
    def markers(self) -> tuple[Anchor | RobotMarker, ...]:
        return self.anchors + self.robots

    @model_validator(mode="after")
    def _check(self) -> Self:
        ids = [marker.id for marker in self.markers]
        names = [robot.name for robot in self.robots]
        for kind, values in (("id", ids), ("name", names)):
            for value, count in Counter[object](values).items():
                if count > 1:
                    raise ValueError(f"{kind} {value} is given {count} times; each needs its own")
        dictionaries.check_id(self.dictionary, max(ids))
        return self


def read_arena(path: Path) -> Arena:
    return settings.parse(Arena, settings.read_yaml(path), path)
