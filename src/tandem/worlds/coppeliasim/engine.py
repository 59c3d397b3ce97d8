"""The CoppeliaSim engine: it drives joints, and reads poses, contacts and images back."""

import itertools
import math

import numpy as np

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import by_colour
from tandem.robots.appearance.models import pieces_of
from tandem.robots.motion import relative
from tandem.vision.calibration import Calibration
from tandem.vision.camera import looking
from tandem.worlds.coppeliasim import existing
from tandem.worlds.coppeliasim.bodies import Body, Gliding, Wheeled
from tandem.worlds.coppeliasim.objects import GROUNDED, SOLID, TYRES, Matter, Objects, yawed
from tandem.worlds.coppeliasim.session import Session
from tandem.worlds.scene import Block, Robot, Scene
from tandem.worlds.simulator import WALL, Contacts, Engine, contacts_among

SHEET = 3e-4
"""Between the floor, the tape and the anchors, so that each shows above the last."""
NEAR = 1.2
"""Contacts cost many calls to read, so they are read only once something is within these radii."""


class CoppeliaEngine(Engine):
    def __init__(self, scene: Scene, address: str) -> None:
        super().__init__(scene)
        self._session = session = Session(address, scene.period)
        self._sim = sim = session.sim
        self._cameras: dict[int, tuple[int, Calibration]] = {}
        self._poses, self._velocities = scene.poses, np.zeros((len(scene.robots), 3))
        with session.building():
            self._objects = objects = Objects(sim)
            if not all(robot.existing for robot in scene.robots):  # the one that ours are made for
                engine = sim.intparam_dynamic_engine
                session.change(
                    "setInt32Param", engine, sim.getInt32Param(engine), sim.physics_bullet
                )
            self._robots = [self._add_robot(*pair) for pair in enumerate(scene.robots)]
            self._things: list[Body] = [*self._robots]
            for block, pushers in scene.props:
                self._things.append(
                    Gliding.pushed(sim, objects, session.root, block, scene.friction(pushers))
                )
            if not any(robot.existing for robot in scene.robots):
                self._add_room()
            self._walls = {self._add_block(wall, Matter(SOLID)) for wall in scene.walls}
            self._add_markers()
            session.start()
            for thing, pose in zip(self._things, self._poses, strict=True):
                thing.place(pose)
            self._step()

    @property
    def paused(self) -> bool:
        return self._session.paused

    def poses(self) -> np.ndarray:
        return self._poses.copy()

    def place(self, thing: int, pose: np.ndarray) -> None:
        super().place(thing, pose)
        self._things[thing].place(pose)
        self._poses[thing], self._velocities[thing : thing + 1] = pose, 0

    def contacts(self) -> Contacts:
        if not self._anything_near():
            return set()
        owners = {shape: index for index, body in enumerate(self._robots) for shape in body.shapes}
        owners |= dict.fromkeys(self._walls, WALL)
        listed = (self._sim.getContactInfo(0, self._sim.handle_all, i) for i in itertools.count())
        pairs = (contact[0] for contact in itertools.takewhile(lambda one: one and one[0], listed))
        return contacts_among(owners, pairs)

    def lens(self, robot: int) -> Calibration:
        return self._cameras[robot][1]

    def render(self, robot: int) -> np.ndarray:
        return self._objects.image(self._cameras[robot][0])

    def render_overhead(self) -> np.ndarray:
        if not self.overhead_camera:
            raise TandemError("this scene has no overhead camera")
        return self._objects.image(self._overhead)

    def close(self) -> None:
        self._session.close()

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        # Its motors take a velocity at once, so they are given the mean of a lagging one's.
        period, before = self.scene.period, self.poses()
        lags = np.array([[robot.type.motor_lag] for robot in self.scene.robots])
        behind, kept = self._velocities - velocities, np.exp(-period / lags)
        means, self._velocities = (
            velocities + behind * lags / period * (1 - kept),
            velocities + behind * kept,
        )
        for robot, drive, mean, pose in zip(
            self._robots, self._drives, means, before, strict=False
        ):
            robot.drive(mean, pose, period)
            robot.rock(drive.rock)
        self._step()
        moves = zip(self._robots, before, self._poses, strict=False)
        return np.array([robot.travel(start, end) for robot, start, end in moves])

    def _step(self) -> None:
        self._session.step()
        self._poses = np.array([thing.pose() for thing in self._things])

    def _anything_near(self) -> bool:
        reaches = NEAR * np.array([robot.type.reach for robot in self.scene.robots])
        poses = self._poses[: len(reaches)]
        apart = np.abs(np.subtract.outer(*[poses @ [1, 1j, 0]] * 2))
        near = (apart < np.add.outer(reaches, reaches)).sum() > len(reaches)
        for pose, size, _ in self.scene.walls:
            outside = np.abs(relative(pose, poses)[:, :2]) - np.divide(size[:2], 2)
            near |= (outside.max(axis=1) < reaches).any()
        return bool(near)

    def _add_robot(self, index: int, robot: Robot) -> Wheeled | Gliding:
        session, objects, camera = self._session, self._objects, robot.camera
        body: Wheeled | Gliding
        if robot.existing:
            body = existing.take_robot(session, objects, robot.existing)
            if camera and (name := robot.existing.camera):
                self._cameras[index] = existing.take_sensor(
                    session, body, name, camera, robot.type.reach
                )
        else:
            make = Gliding.built if robot.type.sideways else Wheeled.built
            body = make(self._sim, objects, session.root, robot.type)
            self._sim.setObjectAlias(body.root, f"robot{index}")
            for piece in by_colour(pieces_of(robot.type)):
                objects.mesh(body.frame, piece)
        if camera and index not in self._cameras:
            lens = Calibration.of(camera)
            self._cameras[index] = (
                objects.camera(body.frame, lens, camera.position, camera.axes, robot.near),
                lens,
            )
        return body

    def _add_room(self) -> None:
        scene, root = self.scene, self._session.root
        side, height = 2 * scene.clear + 0.6 * scene.scale, 0.3 * scene.scale
        floor = np.array([scene.middle.real, scene.middle.imag, 0])
        ground = Matter(TYRES | GROUNDED, 1)
        self._objects.shape(
            root, "cuboid", (side, side, 0.2), np.subtract(floor, (0, 0, 0.1)), matter=ground
        )
        self._add_block(Block(floor, (side, side, SHEET), (0.84, 0.84, 0.82)))
        for tape in scene.tapes:
            self._objects.mesh(root, tape.mesh(2 * SHEET, (0.1, 0.1, 0.1)))
        for yaw in np.arange(4 * scene.filmed) * math.pi / 2:
            pose = np.add(floor, (side / 2 * math.cos(yaw), side / 2 * math.sin(yaw), yaw))
            self._add_block(Block(pose, (0.02, side, height), (0.75, 0.73, 0.68)), Matter(SOLID))

    def _add_block(self, block: Block, matter: Matter | None = None) -> int:
        (x, y, yaw), size, colour = block
        return self._objects.shape(
            self._session.root, "cuboid", size, (x, y, size[2] / 2), yawed(yaw), colour, matter
        )

    def _add_markers(self) -> None:
        arena, above, objects, root = (
            self.scene.arena,
            self.scene.overhead,
            self._objects,
            self._session.root,
        )
        if arena:
            for anchor in arena.anchors:
                objects.marker(
                    root, arena.dictionary, anchor, (anchor.x, anchor.y, 3 * SHEET), anchor.yaw
                )
            for marker, thing in zip(arena.robots, self._things, strict=True):
                objects.marker(
                    thing.frame,
                    arena.dictionary,
                    marker,
                    (*marker.offset, marker.height),
                    marker.turn,
                )
        if above:
            self.overhead_camera, (x, y, yaw) = above.lens(), above.pose
            axes = looking(yaw + math.pi / 2, math.pi / 2)
            self._overhead = objects.camera(
                root, self.overhead_camera, (x, y, above.height), axes, above.height / 4
            )
