"""From a box that was drawn round the leader, to its spot."""

import math

import numpy as np

from tandem.follow.networks.sight import SightShape
from tandem.follow.perception import views
from tandem.follow.perception.geometry import Geometry, half_side
from tandem.follow.task.definition import Task


class BoxGeometry:
    """A box is its left, right, top and bottom, as shares of the focal length."""

    def __init__(self, task: Task) -> None:
        leader = task.leader_robot
        self.by_width = leader.diameter <= 1.05 * min(leader.size.length, leader.size.width)
        self._sizes = np.geomspace(views.LEAST_SPOT[2], views.MOST_SPOT[2], 200)
        self._outlines = np.maximum.accumulate(list(map(Geometry(task).outline, self._sizes)))

    def spot(self, box: np.ndarray, cut: bool) -> np.ndarray:
        """By its height, unless that is `cut` or it is round: a width changes as a robot turns."""
        x, y, half_width = circle_across(box)
        if cut or self.by_width:
            return np.array([x, y, np.interp(half_width, self._outlines[:, 0], self._sizes)])
        level = math.hypot(1, x)
        top, bottom = np.arctan(box[2:] / level)
        size = np.interp(math.tan((bottom - top) / 2), self._outlines[:, 1], self._sizes)
        return np.array([x, level * math.tan((top + bottom) / 2), size])


def for_boxes_alone(shape: SightShape, task: Task) -> SightShape:
    """The shape of a sight that learns a leader's size from the height of its boxes.

    That height says how far its near face is. A zoomed photograph does not show how much further
    its centre is, so the networks are not asked to know.
    """
    near_face = half_side(task.leader_robot)
    usual = task.formation.gap - task.camera.mount_ahead
    if BoxGeometry(task).by_width or task.camera.view == "top" or usual < 1.5 * near_face:
        return shape
    line = {"distance_gain": 1 - near_face / usual, "distance_offset": near_face / task.look.radius}
    return shape.model_copy(update=line)


def circle_across(box: np.ndarray) -> np.ndarray:
    """The spot whose rim touches the box's left and right."""
    left, right = np.arctan(box[:2])
    x = math.tan((left + right) / 2)
    y = box[2:].mean()
    # Off the horizon of the image, the same angle across spans less of the sphere.
    half_width = math.tan(abs(right - left) / 2) * math.hypot(1, x) / math.hypot(1, x, y)
    return views.limited(np.array([x, y, half_width]))
