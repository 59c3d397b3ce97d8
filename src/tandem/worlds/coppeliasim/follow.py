"""A line of e-pucks in CoppeliaSim. It draws and steps them; their motion is ideal."""

import math

import cv2
import numpy as np

from tandem.follow import path
from tandem.follow.task import Task
from tandem.robots.bodies import EPUCK
from tandem.vision.arena import Arena
from tandem.vision.calibration import Calibration
from tandem.worlds.coppeliasim.scene import (
    FLOOR_HEIGHT,
    LOOKING_AHEAD,
    LOOKING_DOWN,
    Scene,
    yawed,
)
from tandem.worlds.ideal import IdealEpucks
from tandem.worlds.markers import FOLLOW_REACH

FLOOR_PIXELS, WALL_HEIGHT = 1024, 0.3
OVERHEAD_HEIGHT, OVERHEAD_PIXELS_PER_METRE = 2.0, 420
# From the floor up: radius, top and colour.
_LAYERS = [
    (EPUCK.radius, 0.033, (0.35, 0.4, 0.45)),
    (EPUCK.rim_radius, 0.036, (0.1, 0.45, 0.2)),
    (EPUCK.radius, 0.044, (0.8, 0.8, 0.8)),
    (EPUCK.radius, EPUCK.height, (0.1, 0.3, 0.15)),
]


class CoppeliaSimulator(IdealEpucks):
    def __init__(self, address: str, task: Task, robots: int, arena: Arena | None = None) -> None:
        super().__init__(task, robots)
        self._scene = Scene(address, task.period)
        swing = task.formation.swing(robots)
        with self._scene.building():
            self._add_room(np.abs(path.POSES[:, :2]).max() + task.formation.gap + swing + 0.4)
            self._bodies = [self._add_epuck(f"ePuck{robot}") for robot in range(robots)]
            self._cameras = [self._add_camera(body) for body in self._bodies]
            self.overhead_camera: Calibration | None = None
            if arena:
                self._scene.markers(arena, self._bodies)
                view = 2 * (FOLLOW_REACH + swing + 0.08) * (1 + 1j)
                self._overhead, self.overhead_camera = self._scene.overhead(
                    0j, view, OVERHEAD_HEIGHT, OVERHEAD_PIXELS_PER_METRE
                )

    def place(self, robot: int, pose: np.ndarray) -> None:
        super().place(robot, pose)
        self._scene.move(self._bodies[robot], pose)

    def step(self, commands: np.ndarray) -> None:
        super().step(commands)
        for body, pose in zip(self._bodies, self._poses, strict=True):
            self._scene.move(body, pose)
        self._scene.step()

    def render(self, robot: int) -> np.ndarray:
        return self._scene.image(self._cameras[robot])

    def render_overhead(self) -> np.ndarray:
        return self._scene.image(self._overhead)

    def close(self) -> None:
        self._scene.close()

    def _add_room(self, reach: float) -> None:
        scale, floor = FLOOR_PIXELS / 2 / reach, np.full((FLOOR_PIXELS,) * 2, 215, np.uint8)
        pixels = (path.POSES[:, :2] * (1, -1) + reach) * scale - 0.5
        points, width = (16 * pixels).round().astype(np.int32), round(path.LINE_WIDTH * scale)
        cv2.polylines(floor, [points], True, (25,), max(width, 1), cv2.LINE_AA, shift=4)
        self._scene.picture(floor, (2 * reach, 2 * reach), (0, 0, FLOOR_HEIGHT))
        for yaw in np.arange(4) * math.pi / 2:
            at = reach * math.cos(yaw), reach * math.sin(yaw), WALL_HEIGHT / 2
            size = 0.02, 2 * reach, WALL_HEIGHT
            self._scene.shape("cuboid", size, at, (0.75, 0.73, 0.68), yaw=yaw)

    def _add_epuck(self, name: str) -> int:
        body, bottom = -1, 0.002
        for radius, top, colour in _LAYERS:
            size, at = (2 * radius, 2 * radius, top - bottom), (0, 0, (top + bottom) / 2)
            layer = self._scene.shape("cylinder", size, at, colour, on=body)
            body, bottom = layer if body < 0 else body, top
        self._scene.name(body, name)
        return body

    def _add_camera(self, body: int) -> int:
        camera, yaw = self._task.camera, yawed(self._task.camera_yaw)
        turn = LOOKING_AHEAD if camera.view == "front" else yawed(-math.pi / 2) * LOOKING_DOWN
        at = yaw.apply([camera.mount_ahead, 0, camera.mount_height])
        # The near plane lies beyond the robot's own shell, which the front camera sits inside.
        return self._scene.camera(Calibration.of(camera), at, yaw * turn, near=0.012, on=body)
