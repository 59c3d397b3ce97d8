"""Where a person is: from their box, and more exactly from a scan or a depth image.

Places are complex numbers: metres ahead of the robot's centre, and to its left.
"""

import math
from typing import NamedTuple

import numpy as np

from tandem.follow.people.legs import clusters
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

WIDEST_CLUSTER = 0.7
"""Metres across two legs in a scan. Walls are longer."""
LONGEST_STRIDE = 0.9
LEG_RADIUS, CHEST_DEPTH = 0.05, 0.1
"""From what a scan or a depth image hits, to the person's middle."""
RANGE_STD = 0.08
GATE = 3.0
"""A range must agree with the box within so many standard deviations, or it is something else's."""
LEAST_ERROR = 0.1
"""As a share of the distance. People's heights differ more than one person's box does."""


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
        self._origin = complex(*mount.position[:2])
        self._height = mount.mount_height

    def from_boxes(self, boxes: np.ndarray) -> list[Estimate]:
        return [self._from_box(*pair) for pair in zip(boxes, self._rays(boxes), strict=True)]

    def box_at(self, place: complex) -> np.ndarray | None:
        """Round a person at `place`. None if that is behind the lens."""
        way = place - self._origin
        sides = way + np.array([0.5j, -0.5j]) * BOX_WIDTH * way / max(abs(way), NEAREST)
        heights = np.array([BOX_HEIGHT, 0]) - self._height
        points = np.column_stack([sides.real, sides.imag, heights]) @ self._axes
        return self.lens.project(points).ravel() if (points[:, 2] > 0.1).all() else None

    def scaled(self, estimate: Estimate, factor: float) -> Estimate:
        """For a person who is `factor` times the usual height."""
        return estimate._replace(place=self._origin + factor * (estimate.place - self._origin))

    def distance(self, estimate: Estimate) -> float:
        """From the lens, along the floor."""
        return abs(estimate.place - self._origin)

    def from_scan(self, box: np.ndarray, seen: Estimate, scan: np.ndarray) -> Estimate | None:
        """The legs in a `scan` of places, in the order of its beams, that lie behind the box."""
        left, right = self._rays(box[None])[0, 2:, :2] @ [1, 1j]
        ahead = left / abs(left) + right / abs(right)
        half_angle = abs(np.angle(left / right)) / 2
        expected = self.distance(seen)
        legs = []
        for cluster in clusters(scan):
            if abs(cluster[-1] - cluster[0]) < WIDEST_CLUSTER:
                way = complex(cluster.mean()) - self._origin
                if abs(np.angle(way / ahead)) < half_angle and self._agrees(seen, abs(way)):
                    legs.append(way)
        if not legs:
            return None
        best = min(legs, key=lambda way: abs(way - (seen.place - self._origin)))
        both = [abs(way) for way in legs if abs(way - best) < LONGEST_STRIDE]
        distance = (min(both) + max(both)) / 2 + LEG_RADIUS
        return Estimate(self.scaled(seen, distance / expected).place, RANGE_STD)

    def from_depth(self, box: np.ndarray, seen: Estimate, depth: np.ndarray) -> Estimate | None:
        """`depth` is in metres along the lens's axis, and aligned with the image at any scale."""
        across = np.linspace(box[0], box[2], 15)[4:-4]
        down = np.linspace(box[1], box[3], 21)[3:-3]
        pixels = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        columns, rows = (pixels / self.lens.size * depth.shape[::-1]).astype(int).T
        along_floor = np.hypot(*(self.lens.rays(pixels) @ self._axes.T)[:, :2].T)
        distances = depth[rows, columns] * along_floor
        usable = distances[self._agrees(seen, distances)]
        if len(usable) < len(pixels) / 5:
            return None
        # What is not the person is mostly behind them, as between their legs.
        distance = float(np.quantile(usable, 0.3)) + CHEST_DEPTH
        return Estimate(self.scaled(seen, distance / self.distance(seen)).place, RANGE_STD)

    def _agrees(self, seen: Estimate, distances: np.ndarray | float) -> np.ndarray:
        expected = self.distance(seen)
        ratio = math.exp(GATE * max(seen.std / expected, LEAST_ERROR))
        return np.asarray((distances > expected / ratio) & (distances < expected * ratio))

    def _rays(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, 4, 3): through the middles of the top, bottom, left and right, robot's axes."""
        left, top, right, bottom = boxes.T - 0.5
        x = (left + right) / 2
        y = (top + bottom) / 2
        pixels = np.array([[x, top], [x, bottom], [left, y], [right, y]]).transpose(2, 0, 1)
        if not len(boxes):
            return np.zeros((0, 4, 3))
        return np.nan_to_num(self.lens.rays(pixels), nan=1.0) @ self._axes.T

    def _from_box(self, box: np.ndarray, rays: np.ndarray) -> Estimate:
        """Each cue gives the inverse of the distance, in which its error is nearly Gaussian."""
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
        place = self._origin + distance * direction / abs(direction)
        return Estimate(complex(place), float(error * distance**2), bool(has_head and has_feet))
