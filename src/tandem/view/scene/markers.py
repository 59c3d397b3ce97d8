"""RViz's markers as plain shapes, and what a topic's markers add up to at some time."""

import math
from enum import IntEnum
from typing import NamedTuple

from tandem.bags.decoding import Decoded
from tandem.view.timeline import SECOND, Timeline

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
DELETE = 2
DELETE_ALL = 3


class Kind(IntEnum):
    """As visualization_msgs/Marker numbers them."""

    ARROW, CUBE, SPHERE, CYLINDER, LINE_STRIP, LINE_LIST = range(6)
    CUBE_LIST, SPHERE_LIST, POINTS, TEXT = range(6, 10)
    TRIANGLE_LIST = 11


class Look(NamedTuple):
    kind: int
    size: Vector
    colour: tuple[float, float, float, float]
    points: tuple[Vector, ...] = ()
    text: str = ""


class Shape(NamedTuple):
    look: Look
    position: Vector = (0, 0, 0)
    wxyz: Quaternion = (1, 0, 0, 0)


class Key(NamedTuple):
    topic: str
    group: str
    number: int


Shapes = dict[Key, Shape]


class MarkerHistory:
    """As in RViz, a marker stays until it is replaced or deleted, or its lifetime ends."""

    def __init__(self, timeline: Timeline, topic: str) -> None:
        self._timeline = timeline
        self._topic = topic
        self._read_until = -1
        self._markers: dict[Key, tuple[Shape, float]] = {}

    def at(self, time: int) -> Shapes:
        if time < self._read_until:
            self._markers.clear()
            self._read_until = -1
        for arrived, message in self._timeline.between(self._topic, self._read_until, time):
            for marker in getattr(message, "markers", [message]):
                self._apply(marker, arrived)
        self._read_until = time
        return {key: shape for key, (shape, end) in self._markers.items() if time <= end}

    def _apply(self, marker: Decoded, arrived: int) -> None:
        key = Key(self._topic, marker.ns, marker.id)
        if marker.action == DELETE_ALL:
            spared = {other for other in self._markers if marker.ns not in ("", other.group)}
            self._markers = {other: self._markers[other] for other in spared}
        elif marker.action == DELETE:
            self._markers.pop(key, None)
        else:
            lifetime = marker.lifetime.sec * SECOND + marker.lifetime.nanosec
            self._markers[key] = shape_of(marker), arrived + (lifetime or math.inf)


def shape_of(marker: Decoded) -> Shape:
    colour = marker.colors[0] if marker.colors else marker.color
    rgba = colour.r, colour.g, colour.b, colour.a
    look = Look(marker.type, xyz(marker.scale), rgba, tuple(map(xyz, marker.points)), marker.text)
    return Shape(look, xyz(marker.pose.position), wxyz(marker.pose.orientation))


def xyz(point: Decoded) -> Vector:
    return point.x, point.y, point.z


def wxyz(orientation: Decoded) -> Quaternion:
    """RViz takes a quaternion of zeros for no rotation."""
    parts = orientation.w, orientation.x, orientation.y, orientation.z
    return parts if any(parts) else (1, 0, 0, 0)
