"""What every engine provides, and the part that they share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from tandem.robots.motion import Velocity
from tandem.vision.calibration import Calibration
from tandem.worlds.drive import Drive
from tandem.worlds.scene import Scene

Commands = Sequence[Velocity] | np.ndarray
"""A `Velocity` for each robot."""
WALL = -1
Contacts = set[tuple[int, int]]
"""Pairs that touch, the lower first: two robots, or WALL and a robot."""


class Simulator(Protocol):
    """Runs a `Scene`. A `body` is an index into its robots, followed by its props."""

    overhead_camera: Calibration | None
    """None if the scene has none, or if this engine cannot draw it."""

    @property
    def paused(self) -> bool:
        """Whether its user has paused it, so that it should not be stepped."""

    def poses(self) -> np.ndarray:
        """The true (x, y, yaw) of each body."""

    def place(self, body: int, pose: np.ndarray) -> None:
        """Set it down at rest."""

    def step(self, commands: Commands) -> Sequence[Velocity]:
        """Let one period pass. Returns each robot's mean velocity, as its odometry measured it."""

    def contacts(self) -> Contacts:
        """Those that its physics found in the last step."""

    def lens(self, robot: int) -> Calibration:
        """That of its camera."""

    def render(self, robot: int) -> np.ndarray:
        """The image from its camera, RGB uint8."""

    def render_overhead(self) -> np.ndarray:
        """Grey or RGB uint8, if it has an `overhead_camera`."""

    def close(self) -> None: ...


class Engine:
    """Puts each robot's `Drive` between its commands and a subclass's `_move`."""

    overhead_camera: Calibration | None = None

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        generators = np.random.default_rng([scene.seed, 9]).spawn(len(scene.robots))
        self._drives = [
            Drive(robot.type, scene.period, rng)
            for robot, rng in zip(scene.robots, generators, strict=True)
        ]

    @property
    def paused(self) -> bool:
        return False

    def contacts(self) -> Contacts:
        return set()

    def lens(self, robot: int) -> Calibration:
        camera = self.scene.robots[robot].camera
        assert camera
        return Calibration.of(camera)

    def place(self, body: int, pose: np.ndarray) -> None:
        if body < len(self._drives):
            self._drives[body].halt()

    def step(self, commands: Commands) -> Sequence[Velocity]:
        pairs = zip(self._drives, commands, strict=True)
        moved = self._move(np.array([drive.act(Velocity(*command)) for drive, command in pairs]))
        return list(map(Drive.measure, self._drives, moved.tolist()))

    def render_overhead(self) -> np.ndarray:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        """Drive for one period. Returns how far each robot went ahead, to its left and round."""
        raise NotImplementedError


def contacts_among(owners: Mapping[int, int], pairs: Iterable[Sequence[int]]) -> Contacts:
    """From pairs of an engine's own shapes. `owners` gives the robot or WALL of a shape."""
    known = ([owners[a], owners[b]] for a, b in pairs if a in owners and b in owners)
    return {(min(pair), max(pair)) for pair in known if pair[0] != pair[1]}
