"""The kinematic engine: motion without forces, in one plain room with no overhead camera."""

import cv2
import numpy as np

from tandem.robots.motion import advance, relative
from tandem.worlds.drive import displacement
from tandem.worlds.kinematic.plain import PlainView
from tandem.worlds.scene import Prop, Scene
from tandem.worlds.simulator import Engine


class KinematicEngine(Engine):
    """Robots pass through walls and each other, which a task's judge counts. Props stop them."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._poses = scene.poses
        self._velocities = np.zeros_like(self._poses)
        self._lags = np.array([[robot.type.motor_lag] for robot in scene.robots])
        self._radii = np.array([robot.type.reach for robot in scene.robots])
        robots = enumerate(scene.robots)
        self._views = {index: PlainView(scene, index) for index, robot in robots if robot.camera}

    def poses(self) -> np.ndarray:
        return self._poses.copy()

    def place(self, body: int, pose: np.ndarray) -> None:
        super().place(body, pose)
        self._poses[body] = pose
        self._velocities[body] = 0

    def render(self, robot: int) -> np.ndarray:
        return cv2.cvtColor(self._views[robot].draw(self._poses[None])[0], cv2.COLOR_GRAY2RGB)

    def _move(self, velocities: np.ndarray) -> np.ndarray:
        robots = slice(len(velocities))
        before = self._poses[robots].copy()
        self._poses[robots], self._velocities[robots] = advance(
            before, self._velocities[robots], velocities, self.scene.period, self._lags
        )
        for prop, pose in zip(self.scene.props, self._poses[robots.stop :], strict=True):
            self._push(prop, pose, self._poses[robots])
        return displacement(before, self._poses[robots])

    def _push(self, prop: Prop, pose: np.ndarray, robots: np.ndarray) -> None:
        """On each side, it gives way as far as enough robots have pressed in. Changes the poses."""
        for quarter in range(4):
            depth, width = np.roll(prop.block.size[:2], quarter) / 2
            yaw = pose[2] + quarter * np.pi / 2
            ahead, aside, _ = relative(np.append(pose[:2], yaw), robots).T
            overlaps = (ahead + depth + self._radii).clip(0)
            overlaps *= (np.abs(aside) < width) & (ahead < -depth)
            shift = np.sort(overlaps)[-prop.pushers] if len(robots) >= prop.pushers else 0.0
            direction = np.array([np.cos(yaw), np.sin(yaw), 0])
            pose += shift * direction
            robots -= (overlaps - shift).clip(0)[:, None] * direction
