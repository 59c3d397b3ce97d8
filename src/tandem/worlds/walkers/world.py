"""Any engine, with people in it. They are drawn over its images, and added to its scans."""

import cmath
import dataclasses
import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.robots.motion import Velocity, compose
from tandem.robots.person import PERSON
from tandem.robots.scan import Scan
from tandem.vision.calibration import Calibration
from tandem.vision.camera import looking
from tandem.worlds.geometry import cast_at_discs
from tandem.worlds.scene import Scene
from tandem.worlds.simulator import SCAN_ANGLES, WALL, Commands, Contacts, Simulator
from tandem.worlds.walkers.figure import Figure, random_looks
from tandem.worlds.walkers.passer_by import PasserBy

STANDING_SECONDS = 3.0
"""The leader first stands before the robot for so long, to be chosen."""
WAITING_BEYOND = 1.0, 2.0
"""The leader slows, and then waits, with the robot so many metres further off than at the start."""
CLEAR_START = 5.0
"""Metres from the leader within which nobody else starts."""


class WalkerWorld:
    """A `Simulator` whose robot 0 is a person. The engine within it has only the other robots.

    A robot that touches a passer-by counts as touching its leader.
    """

    overhead_camera: Calibration | None = None

    def __init__(self, scene: Scene, make_engine: Callable[[Scene], Simulator]) -> None:
        if scene.overhead:
            raise TandemError("a simulated person wears no marker; leave `tracker` out")
        self.scene = scene
        self._engine = make_engine(dataclasses.replace(scene, robots=scene.robots[1:], tapes=()))
        rng = np.random.default_rng([scene.seed, 13])
        leaders, *others = random_looks(1 + scene.walkers, rng)
        self._leader = Figure(leaders, scene.robots[0].pose)
        self._velocity = Velocity()
        self._seconds = 0.0
        self._first_gap = abs(self._robots()[0][0] - self._leader.position)
        route = np.array(scene.route)
        away = np.abs(route - self._leader.position)
        starts = np.flatnonzero(away >= min(CLEAR_START, away.max(initial=0) / 2))
        self._others = [
            PasserBy(looks, route, int(starts[index * len(starts) // len(others)]), scene.map, rng)
            for index, looks in enumerate(others)
        ]

    @property
    def people(self) -> list[Figure]:
        """The leader, and then the others."""
        return [self._leader, *self._others]

    @property
    def paused(self) -> bool:
        return self._engine.paused

    def poses(self) -> np.ndarray:
        leader = self._leader
        own = leader.position.real, leader.position.imag, leader.heading
        return np.vstack([own, self._engine.poses()])

    def place(self, body: int, pose: np.ndarray) -> None:
        if body:
            self._engine.place(body - 1, pose)
        else:
            self._leader = Figure(self._leader.looks, pose)

    def step(self, commands: Commands) -> Sequence[Velocity]:
        period = self.scene.period
        self._seconds += period
        self._lead(Velocity(*commands[0]), period)
        measured = self._engine.step(commands[1:])
        robots = self._robots()
        for walker in self._others:
            people = [
                (one.position, PERSON.outer_radius) for one in self.people if one is not walker
            ]
            walker.step([*robots, *people], period)
        return [self._velocity, *measured]

    def contacts(self) -> Contacts:
        own = {(a if a == WALL else a + 1, b + 1) for a, b in self._engine.contacts()}
        return own | {(0, 1 + int(robot)) for robot in np.flatnonzero(self.room_to_people() < 0)}

    def room_to_people(self) -> np.ndarray:
        """Metres from each robot's rim to the nearest person's."""
        people = np.array([one.position for one in self.people])
        rims = [np.abs(people - middle).min() - radius for middle, radius in self._robots()]
        return np.array(rims) - PERSON.outer_radius

    def clearances(self) -> np.ndarray:
        return np.append(math.inf, self._engine.clearances())

    def scan(self, robot: int) -> Scan:
        scan = self._engine.scan(robot - 1)
        own = self.scene.robots[robot].type
        assert own.lidar
        mount = np.array([own.lidar.ahead, own.lidar.left, math.radians(own.lidar.yaw_deg)])
        lidar = compose(self.poses()[robot], mount)
        hit = (one.discs_at(own.lidar_height) for one in self.people)
        discs = np.reshape([(at.real, at.imag, r) for places, r in hit for at in places], (-1, 3))
        ranges = cast_at_discs(lidar[:2], lidar[2] + SCAN_ANGLES, discs[:, :2], discs[:, 2])
        return scan._replace(ranges=np.minimum(scan.ranges, ranges))

    def lens(self, robot: int) -> Calibration:
        return self._engine.lens(robot - 1)

    def render(self, robot: int) -> np.ndarray:
        image = self._engine.render(robot - 1).copy()
        camera = self.scene.robots[robot].camera
        assert camera
        pose = self.poses()[robot]
        eye = np.append(compose(pose, np.append(camera.position[:2], 0))[:2], camera.mount_height)
        yaw = pose[2] + camera.yaw
        axes = looking(yaw, math.radians(camera.pitch_deg))
        walls = np.full(camera.width, math.inf)
        if self.scene.map:
            across = (np.arange(camera.width) - (camera.width - 1) / 2) / camera.focal_length
            walls = self.scene.map.cast(eye[:2], yaw - np.arctan(across), math.inf)
        ways = {one: (one.position - complex(*eye[:2])) / cmath.rect(1, yaw) for one in self.people}
        for person, way in sorted(ways.items(), key=lambda pair: -abs(pair[1])):
            hidden = walls < abs(way)
            if way.real > 0 and not hidden.all():
                before = image.copy()
                person.draw(image, eye, axes, camera.focal_length)
                cv2.copyTo(before, np.tile(hidden.view(np.uint8), (len(image), 1)), image)
        return image

    def render_overhead(self) -> np.ndarray:
        raise NotImplementedError

    def close(self) -> None:
        self._engine.close()

    def _lead(self, command: Velocity, period: float) -> None:
        """As a person who knows that a robot is following would."""
        leader = self._leader
        behind = abs(self._robots()[0][0] - leader.position) - self._first_gap
        share = float(np.interp(behind, WAITING_BEYOND, (1, 0)))
        wanted = command.scaled(share * (self._seconds > STANDING_SECONDS))
        self._velocity = forward, left, turn = PERSON.ramp(self._velocity, wanted, period)
        midway = cmath.rect(1, leader.heading + turn * period / 2)
        leader.walk(complex(forward, left) * midway, period)
        leader.heading += turn * period

    def _robots(self) -> list[tuple[complex, float]]:
        """The middle and the radius of each."""
        pairs = zip(self._engine.poses(), self.scene.robots[1:], strict=False)
        return [(complex(*pose[:2]), robot.type.outer_radius) for pose, robot in pairs]
