"""What lies between a command and the floor: limits, delay, a walker's sway, odometry's errors."""

import cmath
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from tandem.robots.motion import STILL, Velocity, wrap
from tandem.robots.robot_type import RobotType

SWAY_RISE = 0.4
"""The share of its remaining change that a walker's sway makes in each step."""


class Drive:
    def __init__(self, robot: RobotType, period: float, rng: np.random.Generator) -> None:
        self._robot = robot
        self._period = period
        self._rng = rng
        bias = robot.odometry.bias
        self._scale = 1 + complex(*rng.normal(0, (bias, bias / 2)))
        self._turn_scale = 1 + rng.normal(0, bias)
        self._drift_per_metre = rng.normal(0, 2 * bias)
        self._phase = rng.uniform(0, math.tau)
        self.halt()

    @property
    def roll(self) -> float:
        """Radians by which a walker has rolled about its feet."""
        return -math.asin(self._amplitude * math.sin(self._phase) / self._robot.size.height)

    def halt(self) -> None:
        self._planned = deque([STILL] * round(self._robot.delay / self._period))
        self._velocity = STILL
        self._amplitude = 0.0

    def act(self, command: Velocity) -> Velocity:
        """The velocity to move at during this period."""
        self._planned.append(self._robot.limit(command))
        velocity = self._robot.ramp(self._velocity, self._planned.popleft(), self._period)
        self._velocity = velocity
        if gait := self._robot.gait:
            self._phase += math.pi * self._period / gait.step_period
            self._amplitude += SWAY_RISE * (gait.sway * (velocity != STILL) - self._amplitude)
        return velocity

    def measure(self, moved: Sequence[float]) -> Velocity:
        """What odometry reports of one period's displacement: ahead, to the left and its turn."""
        shift = complex(*moved[:2])
        slip = self._robot.odometry.slip * math.sqrt(abs(shift))
        ahead, aside, around = self._rng.normal(0, slip, 3).tolist()
        turn = self._turn_scale * moved[2] + self._drift_per_metre * abs(shift) + around
        shift = (self._scale * shift + complex(ahead, aside)) / self._period
        return Velocity(shift.real, shift.imag * self._robot.sideways, turn / self._period)


def wheel_matrix(radius: float, axle: float) -> np.ndarray:
    """A `Velocity` times this is the left and the right wheel's rate, in rad/s."""
    return np.array([[1, 1], [0, 0], [-axle / 2, axle / 2]]) / radius


def in_map_axes(velocity: np.ndarray, yaw: float, seconds: float) -> list[float]:
    """A `Velocity` along the map's x and y, as the robot faces half way through `seconds`."""
    forward, left, turn = velocity.tolist()
    along = complex(forward, left) * cmath.exp(1j * (yaw + turn * seconds / 2))
    return [along.real, along.imag, turn]


def displacement(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Between two poses: ahead and to the left as the robot faced half way, and its turn."""
    east, north, turn = (after - before).T
    shift = (east + 1j * north) * np.exp(-1j * (before[..., 2] + wrap(turn) / 2))
    return np.stack([shift.real, shift.imag, wrap(turn)], axis=-1)


def yaw_of(w: float, x: float, y: float, z: float) -> float:
    """Of a quaternion."""
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
