"""From where a robot appears in the image to where it is on the floor, and back."""

import math

import numpy as np

from tandem.follow.networks.graph import Tensor
from tandem.follow.perception.detector import Box
from tandem.follow.perception.views import turned_to
from tandem.follow.task.definition import Task
from tandem.robots.appearance.looks import Look
from tandem.robots.robot_type import RobotType

TOP_SIZE_TOLERANCE = 0.25
"""From above, every robot is equally far away. What differs more than this in size is no robot."""
SLANT_WIDENING = 1.15
"""A robot with corners mostly shows two of its sides."""


def middle_height(look: Look, from_above: bool) -> float:
    """The height of the point that a spot marks."""
    return look.height if from_above else look.height / 2


def apparent_size(look: Look, distance: Tensor) -> Tensor:
    """The size of the spot of a robot that is `distance` metres from the lens."""
    sine = np.minimum(look.radius / distance, 0.99)
    return sine / (1 - sine * sine) ** 0.5


def half_side(robot: RobotType) -> float:
    """From its centre to its side or its near face, over all the ways that it may be turned."""
    half = (robot.size.length + robot.size.width) / 4
    return half * SLANT_WIDENING if robot.outer_radius > 1.1 * half else half


class Geometry:
    """A place is a complex number: metres ahead of the follower's centre, and to its left."""

    def __init__(self, task: Task, distance_scale: float = 1.0) -> None:
        self._scale = distance_scale
        self._camera = camera = task.mounted
        self._look = task.look
        self._from_above = camera.view == "top"
        self._axes = camera.axes
        self._lens = complex(*camera.position[:2])
        self._drop = camera.mount_height - middle_height(self._look, self._from_above)

    def place(self, spot: np.ndarray) -> complex | None:
        """None if no leader can be there."""
        ahead, left, possible = self.places(*spot.tolist())
        return complex(ahead, left) if possible else None

    def places(self, x: Tensor, y: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Metres ahead and to the left, and whether a leader can be there, for any spots."""
        radius = self._look.radius
        ray_ahead, ray_left = (a * x + b * y + c for a, b, c in self._axes[:2].tolist())
        if self._from_above:
            length = self._drop
        else:  # by its size, since a pitch of a few degrees makes its height in the image useless
            along_floor_squared = np.maximum(radius**2 * (1 + size**-2) - self._drop**2, 1e-6)
            length = self._scale * (along_floor_squared / (ray_ahead**2 + ray_left**2)) ** 0.5
        ahead = self._lens.real + length * ray_ahead
        left = self._lens.imag + length * ray_left
        if not self._from_above:
            return ahead, left, size > 0
        usual = apparent_size(self._look, self._drop * (1 + x * x + y * y) ** 0.5)
        not_itself = ahead**2 + left**2 >= radius**2
        return ahead, left, not_itself & (abs(np.log(size / usual)) <= TOP_SIZE_TOLERANCE)

    def sensitivity(self, gap: Tensor) -> Tensor:
        """The metres of gap that an error of one whole radius in a spot stands for."""
        return self._look.radius if self._from_above else abs(gap - self._camera.mount_ahead)

    def spot(self, place: complex) -> np.ndarray | None:
        """None if it is behind the lens."""
        seen = (place - self._lens) / self._scale
        x, y, depth = (seen.real, seen.imag, -self._drop) @ self._axes
        size = apparent_size(self._look, math.hypot(abs(seen), self._drop, 1e-6))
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
        look = self._look
        distance = look.radius * math.hypot(1, 1 / size)
        half = half_side(look.robot)
        half_width = math.tan(math.asin(min(half / distance, 0.99)))
        if self._from_above:
            return half_width, half_width
        along_floor = math.sqrt(max(distance**2 - self._drop**2, 1e-6))
        dips = [
            math.atan2(self._drop + up * look.height, max(along_floor + further, 1e-3))
            for up in (-0.5, 0.5)
            for further in (-half, half)
        ]
        return half_width, math.tan(min((max(dips) - min(dips)) / 2, 1.5))
