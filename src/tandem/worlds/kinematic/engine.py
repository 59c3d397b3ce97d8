"""The kinematic engine: motion without forces, in one plain room with no overhead camera."""

import cv2
import numpy as np

from tandem.robots.motion import advance, relative
from tandem.worlds.drive import displacement
from tandem.worlds.kinematic.plain import PlainView
from tandem.worlds.scene import Prop, Scene
from tandem.worlds.simulator import WALL, Contacts, Engine

STEP_AROUND = 1e-4 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
"""Offsets from a robot at which the direction away from a wall is measured."""


class KinematicEngine(Engine):
    """Robots slide along walls, and push props. They pass through each other, as a contact."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._poses = scene.poses
        self._velocities = np.zeros_like(self._poses)
        self._lags = np.array([[robot.type.motor_lag] for robot in scene.robots])
        robots = enumerate(scene.robots)
        self._views = {index: PlainView(scene, index) for index, robot in robots if robot.camera}
        self._at_walls: Contacts = set()
        self._add_due_obstacles()

    def poses(self) -> np.ndarray:
        return self._poses.copy()

    def place(self, body: int, pose: np.ndarray) -> None:
        super().place(body, pose)
        self._poses[body] = pose
        self._velocities[body] = 0

    def contacts(self) -> Contacts:
        return self._at_walls | self._robots_within(1)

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
        if self._blocks or self.scene.map:
            self._at_walls = {(WALL, int(robot)) for robot in np.flatnonzero(self.clearances() < 0)}
            for _, robot in self._at_walls:
                self._leave_wall(robot, before[robot])
        return displacement(before, self._poses[robots])

    def _show_obstacle(self, index: int) -> None:
        for view in self._views.values():
            view.add_block(self.scene.obstacles[index].block)

    def _leave_wall(self, robot: int, before: np.ndarray) -> None:
        """Move it straight out of the wall. In a corner, it stays where it was `before`."""
        point = self._poses[robot, :2]
        radius = self._radii[robot]
        around = self._wall_distance(point + STEP_AROUND)
        away = around[:2] - around[2:]
        point += (radius - around.mean()) * away / max(float(np.linalg.norm(away)), 1e-12)
        if self._wall_distance(point) < 0.999 * radius:
            point[:] = before[:2]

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
