"""Where a person is, by their box in the image.

Places are complex numbers: metres ahead of the robot's centre, and to its left.
"""

import math
from typing import NamedTuple

import numpy as np

from tandem.robots.person import PERSON
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

BOX_HEIGHT = PERSON.size.height
BOX_WIDTH = 0.6
"""Metres, of the box round a walking adult."""
HEIGHT_ERROR, WIDTH_ERROR = 0.06, 0.25
"""Their standard deviations, as shares."""
PITCH_ERROR = 0.025
"""Radians, by which a robot rocks and a box's edge is out."""
EDGE = 0.02
"""A box within this share of the image's edge may be cut by it."""
NEAREST, FURTHEST = 0.3, 50.0


class Estimate(NamedTuple):
    place: complex
    std: float
    """Of its distance, in metres."""
    whole: bool = False
    """Whether it is from a box that shows both the head and the feet."""


class PersonGeometry:
    """`mount` says where the camera is, and `lens` describes its images."""

    def __init__(self, mount: Camera, lens: Calibration) -> None:
        self.lens = lens
        self._axes = mount.axes
        self.origin = complex(*mount.position[:2])
        """The lens's place."""
        self._height = mount.mount_height

    def from_boxes(self, boxes: np.ndarray) -> list[Estimate]:
        if not len(boxes):
            return []
        left, top, right, bottom = boxes.T - 0.5
        x = (left + right) / 2
        y = (top + bottom) / 2
        edges = np.array([[x, top], [x, bottom], [left, y], [right, y]]).transpose(2, 0, 1)
        return [self._from_box(*pair) for pair in zip(boxes, self.rays(edges), strict=True)]

    def box_at(self, place: complex) -> np.ndarray | None:
        """Round a person at `place`. None if that is behind the lens."""
        way = place - self.origin
        sides = way + np.array([0.5j, -0.5j]) * BOX_WIDTH * way / max(abs(way), NEAREST)
        heights = np.array([BOX_HEIGHT, 0]) - self._height
        points = np.column_stack([sides.real, sides.imag, heights]) @ self._axes
        return self.lens.project(points).ravel() if (points[:, 2] > 0.1).all() else None

    def distance(self, place: complex) -> float:
        """From the lens, along the floor."""
        return abs(place - self.origin)

    def at_distance(self, place: complex, distance: float) -> complex:
        """On the same line of sight."""
        return self.origin + (place - self.origin) * distance / self.distance(place)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """In the robot's axes. Each is one metre long along the lens's axis."""
        return np.asarray(np.nan_to_num(self.lens.rays(pixels), nan=1.0) @ self._axes.T)

    def _from_box(self, box: np.ndarray, rays: np.ndarray) -> Estimate:
        """`rays` go through the middles of the box's top, bottom, left and right.

        Each cue gives the inverse of the distance, in which its error is nearly Gaussian.
        """
        top, bottom, left, right = (rays[:, :2] @ [1, 1j]).tolist()
        rise = rays[0, 2] / abs(top)
        drop = -rays[1, 2] / abs(bottom)
        width, height = self.lens.size
        has_head = box[1] > EDGE * height
        has_feet = box[3] < (1 - EDGE) * height
        inverse = (rise + drop) / BOX_HEIGHT
        error = HEIGHT_ERROR * inverse
        if not (has_head and has_feet):
            by_width = abs(np.angle(left / right)) / BOX_WIDTH
            has_sides = box[0] > EDGE * width and box[2] < (1 - EDGE) * width
            cues = [(by_width, by_width * (WIDTH_ERROR if has_sides else 1.0))]
            if has_feet:
                cues.append((drop / self._height, PITCH_ERROR / self._height))
            if has_head and abs(above := BOX_HEIGHT - self._height) > 0.1:
                rise_error = math.hypot(PITCH_ERROR, HEIGHT_ERROR * BOX_HEIGHT * by_width)
                cues.append((rise / above, rise_error / abs(above)))
            values, errors = np.array(cues).T
            # One who does not fit in the image is no further than one who just does.
            inverse = max(np.average(values, weights=errors**-2), inverse)
            error = (errors**-2).sum() ** -0.5
        distance = min(max(1 / max(inverse, 1e-6), NEAREST), FURTHEST)
        direction = left / abs(left) + right / abs(right)
        place = self.origin + distance * direction / abs(direction)
        return Estimate(complex(place), float(error * distance**2), bool(has_head and has_feet))
