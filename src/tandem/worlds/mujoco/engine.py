"""The MuJoCo engine, which scenarios call `physics`."""

import cv2
import numpy as np

from tandem.util.egl import Offscreen, mujoco
from tandem.worlds.mujoco import bodies, overhead
from tandem.worlds.mujoco.room import INVISIBLE, add_block, add_room
from tandem.worlds.scene import Scene
from tandem.worlds.simulator import WALL, Contacts, Engine, contacts_among

SHOWN_GROUP, HIDDEN_GROUP = 0, INVISIBLE["group"]
HIDDEN_DEPTH = 100.0
"""An obstacle waits this far under the floor, since a compiled model takes no new body."""


class MujocoEngine(Engine):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        rng = np.random.default_rng([scene.seed, 3])
        spec = mujoco.MjSpec()
        _set_quality(spec, scene)
        add_room(spec, scene, rng)
        self._robots: list[bodies.Wheeled | bodies.Holonomic] = []
        for index, robot in enumerate(scene.robots):
            kind = bodies.Holonomic if robot.type.sideways else bodies.Wheeled
            self._robots.append(body := kind(spec, f"robot{index}", robot.type))
            bodies.add_looks(spec, body.visual, robot.type, rng)
            if robot.camera:
                bodies.add_camera(body.visual, f"robot{index}", robot.camera)
        self._bodies: list[bodies.Wheeled | bodies.Sliding] = [*self._robots]
        for index, (block, pushers) in enumerate(scene.props):
            self._bodies.append(
                bodies.Pushable(spec, f"prop{index}", block, scene.friction(pushers))
            )
        self._obstacles = []
        for block, _ in scene.obstacles:
            self._obstacles.append(spec.worldbody.add_body(mocap=True, pos=(0, 0, -HIDDEN_DEPTH)))
            add_block(self._obstacles[-1], block, rgba=(*block.colour, 1))
        if scene.arena:
            overhead.add_markers(spec, scene.arena, [body.visual for body in self._bodies])
        if scene.overhead:
            self.overhead_camera = overhead.add_camera(spec, scene.overhead, rng)

        self._substeps = round(scene.period / min(body.TIME_STEP for body in self._bodies))
        spec.option.timestep = scene.period / self._substeps
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        for movable, pose in zip(self._bodies, scene.poses, strict=True):
            movable.attach(self._model, self._data)
            movable.place(pose)
        self._owners = {robot.hull.id: index for index, robot in enumerate(self._robots)}
        self._owners |= {fixed.id: WALL for fixed in (spec.worldbody, *self._obstacles)}
        visuals = [robot.visual.id for robot in self._robots]
        drawn = self._model.geom_group == SHOWN_GROUP
        self._drawn_geoms = np.flatnonzero(drawn & np.isin(self._model.geom_bodyid, visuals))
        """Those of the robots."""
        self._offscreens: dict[tuple[int, int, bool], Offscreen] = {}
        self._drawable = False
        self._add_due_obstacles()

    def poses(self) -> np.ndarray:
        return np.array([body.pose() for body in self._bodies])

    def place(self, body: int, pose: np.ndarray) -> None:
        super().place(body, pose)
        self._bodies[body].place(pose)
        self._drawable = False

    def contacts(self) -> Contacts:
        pairs = self._model.geom_bodyid[self._data.contact.geom]
        return contacts_among(self._owners, pairs.tolist())

    def render(self, robot: int) -> np.ndarray:
        own = self.scene.robots[robot]
        assert own.camera
        return self._render(f"robot{robot}", (own.camera.width, own.camera.height), own.near_plane)

    def render_overhead(self) -> np.ndarray:
        assert self.overhead_camera and self.scene.overhead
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
        self._drawable = False
        return np.array([robot.displacement() for robot in self._robots])

    def _show_obstacle(self, index: int) -> None:
        self._data.mocap_pos[self._model.body_mocapid[self._obstacles[index].id]] = 0

    def _render(self, camera: str, size: tuple[int, int], near: float) -> np.ndarray:
        from_above = camera == overhead.CAMERA
        if (key := (*size, from_above)) not in self._offscreens:
            _set_effects(self._model, self.scene, from_above)
            self._offscreens[key] = Offscreen(self._model, *size, sky=not from_above)
        if not self._drawable:  # a step leaves the bodies' drawn positions one substep behind
            for robot, drive in zip(self._robots, self._drives, strict=True):
                robot.show(drive.roll)
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_camlight(self._model, self._data)
            self._drawable = True
        self._model.vis.map.znear = near / self._model.stat.extent
        shown = from_above or self._in_view(camera, size)
        self._model.geom_group[self._drawn_geoms] = np.where(shown, SHOWN_GROUP, HIDDEN_GROUP)
        return self._offscreens[key].render(self._data, camera)

    def _in_view(self, camera: str, size: tuple[int, int]) -> np.ndarray:
        """Which of the robots' geoms a camera may see, or see the shadow of (frustum culling).

        MuJoCo draws them all, and without a GPU that is most of the cost of a convoy's frame.
        """
        lens = self._data.camera(camera)
        centres = self._data.geom_xpos[self._drawn_geoms]
        radii = self._model.geom_rbound[self._drawn_geoms]
        rays = self._model.light_dir[self._model.light_castshadow.astype(bool)]
        shadow_tips = [centres + np.outer((centres[:, 2] + radii) / -ray[2], ray) for ray in rays]
        offsets = np.array([centres, *shadow_tips]) - lens.xpos
        right, _, behind = (offsets @ lens.xmat.reshape(3, 3)).T
        width, height = size
        half_fovy = np.radians(self._model.camera(camera).fovy[0]) / 2
        half_fovx = np.arctan(np.tan(half_fovy) * width / height)
        past_right_edge = behind * np.sin(half_fovx) + right * np.cos(half_fovx)
        past_left_edge = behind * np.sin(half_fovx) - right * np.cos(half_fovx)
        return (past_right_edge.min(axis=1) < radii) & (past_left_edge.min(axis=1) < radii)


def _set_quality(spec: mujoco.MjSpec, scene: Scene) -> None:
    middle, radius = scene.floor
    spec.stat.extent = 1.1 * radius
    spec.stat.center = middle.real, middle.imag, 0
    spec.visual.map.zfar = 30
    spec.visual.quality.numquads = 1
    spec.visual.quality.numslices = 32
    spec.visual.quality.numstacks = 4


def _set_effects(model: mujoco.MjModel, scene: Scene, from_above: bool) -> None:
    """Shadows and antialiasing, for the next renderer that is made.

    The overhead camera has neither: its images are large, and markers' edges are smooth already.
    """
    # Shadows are most of the cost of a frame, and only a top camera shows their outline.
    top = any(robot.camera and robot.camera.view == "top" for robot in scene.robots)
    model.vis.quality.shadowsize = 0 if from_above else 1024 if top else 512
    model.vis.quality.offsamples = 0 if from_above else 4
