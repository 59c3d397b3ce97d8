"""The CoppeliaSim engine: it drives joints, and reads poses, contacts and images back."""

import itertools
import math

import numpy as np

from tandem.robots.appearance.meshes import by_colour
from tandem.robots.appearance.models import pieces_of
from tandem.vision.arena import Arena
from tandem.vision.calibration import Calibration
from tandem.vision.camera import looking
from tandem.worlds.coppeliasim import existing
from tandem.worlds.coppeliasim.bodies import Body, Holonomic, Wheeled
from tandem.worlds.coppeliasim.objects import GROUNDED, SOLID, TYRES, Objects, Physics, yawed
from tandem.worlds.coppeliasim.session import Session
from tandem.worlds.scene import Block, Overhead, Robot, Scene
from tandem.worlds.simulator import WALL, Contacts, Engine, contacts_among

LAYER = 3e-4
"""Between the floor, the tape and the anchors, so that each shows above the last."""
PHYSICS_STEP = 0.005
"""CoppeliaSim's default. In a scene that has a longer one, our wheels would slip and bounce."""
NEAR = 1.2
"""Contacts cost many calls to read, so they are read only once something is within these radii."""


class CoppeliaEngine(Engine):
    def __init__(self, scene: Scene, address: str) -> None:
        super().__init__(scene)
        self._session = session = Session(address, scene.period)
        self._sim = sim = session.sim
        self._cameras: dict[int, tuple[int, Calibration]] = {}
        self._poses = scene.poses
        self._velocities = np.zeros((len(scene.robots), 3))
        with session.building():
            self._objects = objects = Objects(sim)
            if not all(robot.existing for robot in scene.robots):  # ours are made for Bullet
                engine = sim.intparam_dynamic_engine
                session.change(
                    "setInt32Param", engine, sim.getInt32Param(engine), sim.physics_bullet
                )
                step = sim.floatparam_physicstimestep
                session.change("setFloatParam", step, sim.getFloatParam(step), PHYSICS_STEP)
            self._robots = [self._add_robot(*pair) for pair in enumerate(scene.robots)]
            self._bodies: list[Body] = [*self._robots]
            for block, pushers in scene.props:
                friction = scene.friction(pushers)
                self._bodies.append(Holonomic.pushable(objects, session.root, block, friction))
            if not any(robot.existing for robot in scene.robots):
                self._add_room()
            walls = *scene.walls, *scene.map_walls
            self._walls = {self._add_block(wall, Physics(SOLID)) for wall in walls}
            if scene.arena:
                self._add_markers(scene.arena)
            if scene.overhead:
                self._add_overhead_camera(scene.overhead)
            self._add_due_obstacles()
            session.start()
            for body, pose in zip(self._bodies, self._poses, strict=True):
                body.place(pose)
            self._step()

    @property
    def paused(self) -> bool:
        return self._session.paused

    def poses(self) -> np.ndarray:
        return self._poses.copy()

    def place(self, body: int, pose: np.ndarray) -> None:
        super().place(body, pose)
        self._bodies[body].place(pose)
        self._poses[body] = pose
        self._velocities[body : body + 1] = 0  # a prop has none

    def contacts(self) -> Contacts:
        if not (self._robots_within(NEAR) or (self.clearances() < (NEAR - 1) * self._radii).any()):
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
        return self._objects.image(self._overhead)

    def close(self) -> None:
        self._session.close()

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        # Its motors take a velocity at once, so they are given the mean of a lagging one's.
        period = self.scene.period
        before = self.poses()
        lags = np.array([[robot.type.motor_lag] for robot in self.scene.robots])
        error = self._velocities - velocities
        decay = np.exp(-period / lags)
        means = velocities + error * lags / period * (1 - decay)
        self._velocities = velocities + error * decay
        for index, robot in enumerate(self._robots):
            robot.drive(means[index], before[index], period)
            robot.roll(self._drives[index].roll)
        self._step()
        moves = zip(self._robots, before, self._poses, strict=False)
        return np.array([robot.displacement(start, end) for robot, start, end in moves])

    def _step(self) -> None:
        self._session.step()
        self._poses = np.array([body.pose() for body in self._bodies])

    def _show_obstacle(self, index: int) -> None:
        self._walls.add(self._add_block(self.scene.obstacles[index].block, Physics(SOLID)))

    def _add_robot(self, index: int, robot: Robot) -> Wheeled | Holonomic:
        objects = self._objects
        camera = robot.camera
        body: Wheeled | Holonomic
        if robot.existing:
            body = existing.take_robot(self._session, objects, robot.existing)
            if camera and (name := robot.existing.camera):
                radius = robot.type.outer_radius
                self._cameras[index] = existing.take_sensor(
                    self._session, body, name, camera, radius
                )
        else:
            make = Holonomic.built if robot.type.sideways else Wheeled.built
            body = make(objects, self._session.root, robot.type)
            self._sim.setObjectAlias(body.root, f"robot{index}")
            for piece in by_colour(pieces_of(robot.type)):
                objects.mesh(body.frame, piece)
        if camera and index not in self._cameras:
            lens = Calibration.of(camera)
            sensor = objects.camera(
                body.frame, lens, camera.position, camera.axes, robot.near_plane
            )
            self._cameras[index] = sensor, lens
        return body

    def _add_room(self) -> None:
        scene = self.scene
        root = self._session.root
        middle, radius = scene.floor
        side = 2 * radius + 0.6 * scene.scale
        height = 0.3 * scene.scale
        floor = np.array([middle.real, middle.imag, 0])
        ground = Physics(TYRES | GROUNDED, 1)
        self._objects.shape(
            root, "cuboid", (side, side, 0.2), np.subtract(floor, (0, 0, 0.1)), physics=ground
        )
        self._add_block(Block(floor, (side, side, LAYER), (0.84, 0.84, 0.82)))
        for tape in scene.tapes:
            self._objects.mesh(root, tape.mesh(2 * LAYER, (0.1, 0.1, 0.1)))
        for yaw in np.arange(4 * scene.has_cameras) * math.pi / 2:
            pose = np.add(floor, (side / 2 * math.cos(yaw), side / 2 * math.sin(yaw), yaw))
            self._add_block(Block(pose, (0.02, side, height), (0.75, 0.73, 0.68)), Physics(SOLID))

    def _add_block(self, block: Block, physics: Physics | None = None) -> int:
        (x, y, yaw), size, colour = block
        return self._objects.shape(
            self._session.root, "cuboid", size, (x, y, size[2] / 2), yawed(yaw), colour, physics
        )

    def _add_markers(self, arena: Arena) -> None:
        for anchor in arena.anchors:
            at = anchor.x, anchor.y, 3 * LAYER
            self._objects.marker(self._session.root, arena.dictionary, anchor, at, anchor.yaw)
        for marker, body in zip(arena.robots, self._bodies, strict=True):
            at = *marker.offset, marker.height
            self._objects.marker(body.frame, arena.dictionary, marker, at, marker.turn)

    def _add_overhead_camera(self, overhead: Overhead) -> None:
        self.overhead_camera = lens = overhead.lens()
        x, y, yaw = overhead.pose
        axes = looking(yaw + math.pi / 2, math.pi / 2)
        near = overhead.height / 4
        self._overhead = self._objects.camera(
            self._session.root, lens, (x, y, overhead.height), axes, near
        )
