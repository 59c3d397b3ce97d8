"""The MuJoCo engine, which scenarios call `physics`."""

from typing import Any

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.util.egl import Offscreen, mujoco
from tandem.worlds.mujoco import bodies, overhead
from tandem.worlds.mujoco.room import add_room
from tandem.worlds.scene import Scene
from tandem.worlds.simulator import WALL, Contacts, Engine, contacts_among


class MujocoEngine(Engine):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        rng, spec = np.random.default_rng([scene.seed, 3]), mujoco.MjSpec()
        _set_quality(spec, scene)
        add_room(spec, scene, rng)
        self._robots: list[bodies.Wheeled | bodies.Gliding] = []
        for index, robot in enumerate(scene.robots):
            kind = bodies.Gliding if robot.type.sideways else bodies.Wheeled
            self._robots.append(body := kind(spec, f"robot{index}", robot.type))
            bodies.add_looks(spec, body.looks, robot.type, rng)
            if robot.camera:
                bodies.add_camera(body.looks, f"robot{index}", robot.camera)
        self._things: list[bodies.Wheeled | bodies.Sliding] = [*self._robots]
        for index, (block, pushers) in enumerate(scene.props):
            self._things.append(bodies.Pushed(spec, f"prop{index}", block, scene.friction(pushers)))
        if scene.arena:
            overhead.add_markers(spec, scene.arena, [thing.looks for thing in self._things])
        if scene.overhead:
            self.overhead_camera = overhead.add_camera(spec, scene.overhead, rng)

        self._substeps = round(scene.period / min(thing.TIME_STEP for thing in self._things))
        spec.option.timestep = scene.period / self._substeps
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        for thing, pose in zip(self._things, scene.poses, strict=True):
            thing.attach(self._model, self._data)
            thing.place(pose)
        self._owners = {0: WALL} | {
            robot.hull.id: index for index, robot in enumerate(self._robots)
        }
        self._offscreens: dict[tuple[int, int, bool], Offscreen] = {}
        self._shown = False

    def poses(self) -> np.ndarray:
        return np.array([thing.pose() for thing in self._things])

    def place(self, thing: int, pose: np.ndarray) -> None:
        super().place(thing, pose)
        self._things[thing].place(pose)
        self._shown = False

    def contacts(self) -> Contacts:
        pairs = self._model.geom_bodyid[self._data.contact.geom]
        return contacts_among(self._owners, pairs.tolist())

    def render(self, robot: int) -> np.ndarray:
        own = self.scene.robots[robot]
        assert own.camera
        return self._render(f"robot{robot}", (own.camera.width, own.camera.height), own.near)

    def render_overhead(self) -> np.ndarray:
        if not (self.overhead_camera and self.scene.overhead):
            raise TandemError("this scene has no overhead camera")
        near = self.scene.overhead.height / 4
        image = self._render(overhead.CAMERA, self.overhead_camera.size, near)
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    def close(self) -> None:
        while self._offscreens:
            self._offscreens.popitem()[1].close()

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        for robot, velocity in zip(self._robots, velocities, strict=True):
            robot.drive(velocity, self.scene.period)
        mujoco.mj_step(self._model, self._data, self._substeps)
        self._shown = False
        return np.array([robot.travel() for robot in self._robots])

    def _render(self, camera: str, size: tuple[int, int], near: float) -> np.ndarray:
        plain = camera == overhead.CAMERA
        if (key := (*size, plain)) not in self._offscreens:
            _set_effects(self._model.vis.quality, self.scene, plain)
            self._offscreens[key] = Offscreen(self._model, *size, sky=not plain)
        if not self._shown:  # a step leaves the bodies' drawn positions one substep behind
            for robot, drive in zip(self._robots, self._drives, strict=True):
                robot.show(drive.rock)
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_camlight(self._model, self._data)
            self._shown = True
        self._model.vis.map.znear = near / self._model.stat.extent
        return self._offscreens[key].render(self._data, camera)


def _set_quality(spec: mujoco.MjSpec, scene: Scene) -> None:
    spec.stat.extent, spec.stat.center = (
        1.1 * scene.clear,
        (scene.middle.real, scene.middle.imag, 0),
    )
    spec.visual.map.zfar, quality = 30, spec.visual.quality
    quality.numquads, quality.numslices, quality.numstacks = 1, 32, 4


def _set_effects(quality: Any, scene: Scene, plain: bool) -> None:
    """For the next renderer that is made. The overhead camera's is `plain`, since its images are
    large, and markers are textures with a margin, whose edges are smooth as they are."""
    # Shadows are most of the cost of a frame, and only from above does their outline show.
    top = any(robot.camera and robot.camera.view == "top" for robot in scene.robots)
    quality.shadowsize, quality.offsamples = (0, 0) if plain else (1024 if top else 512, 4)
