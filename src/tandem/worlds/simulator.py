"""What every engine provides, and the part that they share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from tandem.robots.motion import Velocity, compose
from tandem.robots.scan import Scan
from tandem.vision.calibration import Calibration
from tandem.worlds.drive import Drive
from tandem.worlds.geometry import Boxes, cast_at_discs
from tandem.worlds.scene import Scene

Commands = Sequence[Velocity] | np.ndarray
"""A `Velocity` for each robot."""
WALL = -1
"""Stands for any wall or obstacle."""
Contacts = set[tuple[int, int]]
"""Pairs that touch, the lower first: two robots, or WALL and a robot."""
SCAN_ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
SCAN_RANGE = 0.05, 12.0
SCAN_NOISE = 0.005
"""The standard deviation of each range, in metres."""


class Simulator(Protocol):
    """Runs a `Scene`. A `body` is an index into its robots, followed by its props."""

    scene: Scene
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
        """Those of the last step."""

    def clearances(self) -> np.ndarray:
        """Metres from each robot's hull to the nearest wall or obstacle. Infinite with none."""

    def scan(self, robot: int) -> Scan:
        """From its type's `lidar`, in that lidar's frame."""

    def lens(self, robot: int) -> Calibration:
        """That of its camera."""

    def render(self, robot: int) -> np.ndarray:
        """The image from its camera, RGB uint8."""

    def render_overhead(self) -> np.ndarray:
        """Grey or RGB uint8, if it has an `overhead_camera`."""

    def close(self) -> None: ...


class Engine:
    """Puts each robot's `Drive` between its commands and a subclass's `_move`.

    Scans and clearances are worked out here, from the true poses, so all engines give the same.
    """

    overhead_camera: Calibration | None = None

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        generators = np.random.default_rng([scene.seed, 9]).spawn(len(scene.robots))
        self._drives = [
            Drive(robot.type, scene.period, rng)
            for robot, rng in zip(scene.robots, generators, strict=True)
        ]
        self._radii = np.array([robot.type.outer_radius for robot in scene.robots])
        self._steps = 0
        self._blocks = list(scene.walls)
        """The scene's walls, and the obstacles that have appeared."""
        self._boxes = Boxes(self._blocks)
        self._hidden_obstacles = dict(enumerate(scene.obstacles))

    @property
    def paused(self) -> bool:
        return False

    def poses(self) -> np.ndarray:
        raise NotImplementedError

    def clearances(self) -> np.ndarray:
        return self._wall_distance(self.poses()[: len(self._radii), :2]) - self._radii

    def scan(self, robot: int) -> Scan:
        scene = self.scene
        own = scene.robots[robot].type
        assert own.lidar
        poses = self.poses()
        mount = np.array([own.lidar.ahead, own.lidar.left, math.radians(own.lidar.yaw_deg)])
        lidar = compose(poses[robot], mount)
        start = lidar[:2]
        angles = lidar[2] + SCAN_ANGLES
        others = [
            index
            for index, other in enumerate(scene.robots)
            if index != robot and other.type.size.height >= own.lidar_height
        ]
        props = zip(scene.props, poses[len(scene.robots) :], strict=True)
        boxes = Boxes([*self._blocks, *(prop.block._replace(pose=pose) for prop, pose in props)])
        ranges = np.minimum(
            boxes.cast(start, angles, own.lidar_height),
            cast_at_discs(start, angles, poses[others, :2], self._radii[others]),
        )
        if scene.map:
            ranges = np.minimum(ranges, scene.map.cast(start, angles, SCAN_RANGE[1]))
        # Seeded by the step, so that it does not matter how often a scan is asked for.
        rng = np.random.default_rng([scene.seed, 11, robot, self._steps])
        ranges += rng.normal(0, SCAN_NOISE, len(ranges))
        ranges[ranges > SCAN_RANGE[1]] = np.inf
        return Scan(ranges, -math.pi, math.tau / len(ranges), *SCAN_RANGE)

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
        self._steps += 1
        self._add_due_obstacles()
        return list(map(Drive.measure, self._drives, moved.tolist()))

    def render_overhead(self) -> np.ndarray:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        """Drive for one period. Returns how far each robot went ahead, to its left and round."""
        raise NotImplementedError

    def _show_obstacle(self, index: int) -> None:
        """Put one of the scene's obstacles in the engine's own world."""

    def _add_due_obstacles(self) -> None:
        """A subclass calls this once it is built, for those that are there from the start."""
        now = (self._steps + 0.5) * self.scene.period
        for index, (block, appears) in list(self._hidden_obstacles.items()):
            robots = self.poses()[: len(self._radii), :2]
            if appears <= now and (Boxes([block]).distance(robots) > self._radii).all():
                del self._hidden_obstacles[index]
                self._blocks.append(block)
                self._boxes = Boxes(self._blocks)
                self._show_obstacle(index)

    def _wall_distance(self, points: np.ndarray) -> np.ndarray:
        distances = self._boxes.distance(points)
        if self.scene.map:
            return np.minimum(distances, self.scene.map.clearance(points))
        return distances

    def _robots_within(self, margin: float) -> Contacts:
        """The pairs whose middles are nearer than `margin` times the sum of their radii."""
        points = self.poses()[: len(self._radii)] @ [1, 1j, 0]
        near = np.abs(points[:, None] - points) < margin * (self._radii[:, None] + self._radii)
        return {(first, second) for first, second in np.argwhere(near).tolist() if first < second}


def contacts_among(owners: Mapping[int, int], pairs: Iterable[Sequence[int]]) -> Contacts:
    """From pairs of an engine's own shapes. `owners` gives the robot or WALL of a shape."""
    known = ([owners[a], owners[b]] for a, b in pairs if a in owners and b in owners)
    return {(min(pair), max(pair)) for pair in known if pair[0] != pair[1]}
