"""From a box that was drawn round the leader, to its spot and its outline."""

import math

import cv2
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


def foreground(pixels: np.ndarray, half_sides: np.ndarray, core: tuple[float, float]) -> np.ndarray:
    """The opacity (H, W, 1) of what is in a box at the middle of an RGB image, by GrabCut.

    `core` is the width and height, over the box's, of an ellipse that is surely on it.
    """
    down, across = (np.abs(np.arange(side) - (side - 1) / 2) for side in pixels.shape[:2])
    across = across / half_sides[0]
    down = down[:, None] / half_sides[1]
    regions = [np.hypot(across / core[0], down / core[1]) < 1, np.maximum(across, down) < 1]
    kinds = np.select(regions, [cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)
    outside, inside = np.zeros((2, 1, 65))  # its models of their colours
    cv2.grabCut(pixels, kinds, (0, 0, 1, 1), outside, inside, 2, cv2.GC_INIT_WITH_MASK)
    on_it = np.isin(kinds, [cv2.GC_FGD, cv2.GC_PR_FGD]).astype(np.float32)
    return cv2.GaussianBlur(on_it, (0, 0), 0.5)[..., None]


def circle_across(box: np.ndarray) -> np.ndarray:
    """The spot whose rim touches the box's left and right."""
    left, right = np.arctan(box[:2])
    x = math.tan((left + right) / 2)
    y = box[2:].mean()
    # Off the horizon of the image, the same angle across spans less of the sphere.
    half_width = math.tan(abs(right - left) / 2) * math.hypot(1, x) / math.hypot(1, x, y)
    return views.limited(np.array([x, y, half_width]))
