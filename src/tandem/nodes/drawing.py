"""Markers in `map`, from plain values. RViz and the viewer both draw from these.

A marker that is given a pose is `frame_locked`. If that is a robot's, the viewer moves it with the
robot until the next picture, and lengthens a line in the group `paths` that ends there.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from tandem.nodes.messages import to_header, to_pose
from tandem.view.colours import Colour, robot_colour

WHITE = (1.0, 1.0, 1.0)
GREY = (0.5, 0.5, 0.5)
DARK_GREY = (0.25, 0.25, 0.25)
GREEN = (0.17, 0.63, 0.17)
RED = (0.84, 0.15, 0.16)


def solid(
    group: str, index: int, kind: int, pose: np.ndarray, size: Sequence[float], colour: Colour
) -> Marker:
    """A shape of `size` (x, y, z) that stands on the floor."""
    return placed(_marker(group, index, kind, size, colour), pose, size[2] / 2)


def line(
    group: str, index: int, points: Iterable[np.ndarray], width: float, colour: Colour
) -> Marker:
    """A line on the floor through the (x, y) that each of `points` starts with."""
    marker = _marker(group, index, Marker.LINE_STRIP, (width, 0, 0), colour)
    marker.points = [to_point(point) for point in points]
    return marker


def dots(
    group: str, index: int, points: Iterable[np.ndarray], size: float, colour: Colour
) -> Marker:
    """A dot on the floor at the (x, y) that each of `points` starts with, as for a scan."""
    marker = _marker(group, index, Marker.POINTS, (size, size, 0), colour)
    marker.points = [to_point(point) for point in points]
    return marker


def walls(occupied: np.ndarray, resolution: float, origin: Sequence[float] | np.ndarray) -> Marker:
    """The outlines of a map's occupied cells.

    Rows of `occupied` run along y. `origin` is the pose (x, y, yaw) of its first cell's corner.
    """
    contours, _ = cv2.findContours(occupied.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    marker = _marker("walls", 0, Marker.LINE_LIST, (resolution, 0, 0), DARK_GREY)
    marker.pose = to_pose(np.asarray(origin, float))
    for contour in contours:
        # A slanting wall is a staircase of cells, and would take a segment for each.
        cells = cv2.approxPolyDP(contour, epsilon=0.75, closed=True).reshape(-1, 2)
        corners = [to_point(centre) for centre in (cells + 0.5) * resolution]
        for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
            marker.points += [start, end]
    return marker


def place(
    index: int, name: str, centre: Sequence[float] | np.ndarray, radius: float, colour: Colour
) -> list[Marker]:
    """A disc on the floor, with its name."""
    pose = np.array([centre[0], centre[1], 0.0])
    disc = solid("places", index, Marker.CYLINDER, pose, (2 * radius, 2 * radius, 0.002), colour)
    return [disc, label("place_names", index, pose, 0.0, name)]


def to_point(position: Sequence[float] | np.ndarray) -> Point:
    return Point(x=float(position[0]), y=float(position[1]))


def placed(marker: Marker, pose: np.ndarray, height: float | None = None) -> Marker:
    """The same marker, moved to `pose`."""
    marker.pose = to_pose(pose, marker.pose.position.z if height is None else height)
    marker.frame_locked = True
    return marker


def robot(index: int, pose: np.ndarray, radius: float, height: float) -> list[Marker]:
    """A cylinder with an arrow on top."""
    colour = robot_colour(index)
    body = solid("robots", index, Marker.CYLINDER, pose, (2 * radius, 2 * radius, height), colour)
    arrow = _marker("headings", index, Marker.ARROW, (radius, radius / 4, radius / 4), WHITE)
    return [body, placed(arrow, pose, height)]


def label(group: str, index: int, pose: np.ndarray, height: float, text: str) -> Marker:
    """Text that floats at `height` and faces the viewer."""
    marker = _marker(group, index, Marker.TEXT_VIEW_FACING, (0, 0, 0.1), WHITE)
    marker.text = text
    return placed(marker, pose, height)


def _marker(group: str, index: int, kind: int, size: Sequence[float], colour: Colour) -> Marker:
    x, y, z = map(float, size)
    red, green, blue = map(float, colour)
    return Marker(
        header=to_header(0, "map"),
        ns=group,
        id=index,
        type=kind,
        scale=Vector3(x=x, y=y, z=z),
        color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
    )
