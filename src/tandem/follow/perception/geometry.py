"""From where a robot appears in the image to where it is on the floor, and back."""

import math
from typing import Any

import numpy as np

from tandem.follow.perception.detector import Box
from tandem.follow.perception.views import turned_to
from tandem.follow.task.definition import Task
from tandem.robots.appearance.looks import Look

TOP_SIZE_TOLERANCE = 0.25
"""From above, every robot is equally far away. What differs more than this in size is no robot."""


def middle_height(look: Look, from_above: bool) -> float:
    """The height of the point that a spot marks."""
    return look.height if from_above else look.height / 2


def apparent_size(look: Look, distance: float) -> float:
    """The size of the spot of a robot that is `distance` metres from the lens."""
    return math.tan(math.asin(min(look.radius / distance, 0.99)))


class Geometry:
    """A place is a complex number: metres ahead of the follower's centre, and to its left."""

    def __init__(self, task: Task) -> None:
        camera, self._look = task.mounted, task.look
        self._camera = camera
        self._from_above, self.axes = camera.view == "top", camera.axes
        self.lens, self._ahead = complex(*camera.position[:2]), camera.mount_ahead
        self.drop = camera.mount_height - middle_height(self._look, self._from_above)

    def place(self, spot: np.ndarray) -> complex | None:
        """None if no leader can be there."""
        x, y, size = spot.tolist()
        way = complex(*(self.axes @ (x, y, 1))[:2])
        if not self._from_above:
            # By its size, since a pitch of a few degrees makes its height in the image useless.
            distance = self._look.radius * math.hypot(1, 1 / size)
            return self.lens + math.sqrt(max(distance**2 - self.drop**2, 1e-6)) * way / abs(way)
        place = self.lens + self.drop * way
        expected = apparent_size(self._look, self.drop * math.hypot(1, x, y))
        itself = abs(place) < self._look.radius
        return None if itself or abs(math.log(size / expected)) > TOP_SIZE_TOLERANCE else place

    def sensitivity(self, gap: Any) -> Any:
        """The metres of gap that an error of one whole radius in a spot stands for."""
        return self._look.radius if self._from_above else abs(gap - self._ahead)

    def spot(self, place: complex) -> np.ndarray | None:
        """None if it is behind the lens."""
        seen = place - self.lens
        x, y, depth = (seen.real, seen.imag, -self.drop) @ self.axes
        size = apparent_size(self._look, math.hypot(abs(seen), self.drop, 1e-6))
        return np.array([x / depth, y / depth, size]) if depth >= 1e-3 else None

    def box(self, spot: np.ndarray) -> Box:
        """The box round a robot at `spot`, in the pixels of the task's camera."""
        camera = self._camera
        sides = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]]) * self.outline(spot[2])
        rays = np.column_stack([sides, np.ones(4)]) @ turned_to(spot).T
        offsets = camera.focal_length * rays[range(4), [0, 0, 1, 1]] / rays[:, 2].clip(0.2)
        left, right, top, bottom = offsets.tolist()
        return Box(camera.width / 2 + left, camera.height / 2 + top, right - left, bottom - top)

    def outline(self, size: float) -> tuple[float, float]:
        """Half the width and the height of the box round a spot of `size`, as tangents."""
        look, (length, width, _) = self._look, self._look.robot.size.sides
        distance, half = look.radius * math.hypot(1, 1 / size), (length + width) / 4
        if look.robot.reach > 1.1 * half:  # from a slant it shows two sides
            half *= 1.15
        wide = math.tan(math.asin(min(half / distance, 0.99)))
        along = math.sqrt(max(distance**2 - self.drop**2, 1e-6))
        ranges = np.maximum(along + np.array([[-half], [half]]), 1e-3)
        dips = np.arctan2(self.drop + np.array([-0.5, 0.5]) * look.height, ranges)
        return wide, wide if self._from_above else math.tan(min(np.ptp(dips) / 2, 1.5))
