"""Robots and props as CoppeliaSim's dynamic bodies. Each has a `frame` on the floor, x ahead."""

import math
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.errors import TandemError
from tandem.robots.motion import wrap
from tandem.robots.robot_type import RobotType
from tandem.worlds.coppeliasim.objects import (
    GROUNDED,
    SOLID,
    TYRES,
    Objects,
    Physics,
    Vector,
    pose_list,
    yawed,
)
from tandem.worlds.coppeliasim.session import ROOT
from tandem.worlds.drive import displacement, in_map_axes, wheel_matrix, yaw_of
from tandem.worlds.scene import TRACTION, Block


class Body:
    """A tree of dynamic shapes under `root`, which is free to move."""

    def __init__(self, objects: Objects, root: int, frame: int) -> None:
        self._sim = sim = objects.sim
        self.root = root
        self.frame = frame
        self._root_in_frame = sim.getObjectPose(root, frame)
        self.shapes = set(sim.getObjectsInTree(root))

    def pose(self) -> np.ndarray:
        x, y, _, i, j, k, w = self._sim.getObjectPose(self.frame)
        return np.array([x, y, yaw_of(w, i, j, k)])

    def place(self, pose: np.ndarray) -> None:
        turn = yawed(pose[2])
        own = self._root_in_frame
        at = turn.apply(own[:3]) + np.append(pose[:2], 0)
        self._sim.setObjectPose(self.root, pose_list(at, turn * Rotation.from_quat(own[3:])))
        self._sim.resetDynamicObject(self.root + self._sim.handleflag_model)


class Wheeled(Body):
    """Any robot on two driven wheels. Its geometry is measured from their joints."""

    def __init__(self, objects: Objects, root: int, left: int, right: int) -> None:
        sim = objects.sim
        self._joints = left, right
        poses = np.array([sim.getObjectPose(joint) for joint in self._joints])
        across = poses[0, :3] - poses[1, :3]
        radius = poses[:, 2].mean()
        axle = float(np.linalg.norm(across))
        signs = Rotation.from_quat(poses[:, 3:]).apply((0, 0, 1)) @ across / max(axle, 1e-9)
        if (np.abs(signs) < 0.99).any() or not 0.002 < radius < 2 * axle:
            raise TandemError(
                "its left and right joints are not on one axle just above the floor, which must "
                "be at height 0; name the joints of its two driven wheels"
            )
        yaw = math.atan2(-across[0], across[1])
        frame = objects.frame(-1, ROOT, (*poses[:, :2].mean(axis=0), 0), yawed(yaw))
        sim.setObjectParent(frame, root, True)
        super().__init__(objects, root, frame)
        # Its height in the scene may include a drop, which its wheel's own size does not.
        wheel = sim.getObjectsInTree(left, sim.object_shape_type)
        radius = np.max(sim.getShapeBB(wheel[0])[0]) / 2 if wheel else radius
        self._to_wheels = wheel_matrix(radius, axle) * np.sign(signs)
        self._from_wheels = np.linalg.pinv(self._to_wheels)
        self._angles = self._joint_positions()

    @classmethod
    def built(cls, objects: Objects, on: int, robot: RobotType) -> Self:
        """A hull that slides without friction, between two balls for wheels."""
        wheels = robot.axle
        # A squat hull, so that no robot's guessed figures can tip it over.
        size = (
            robot.diameter,
            robot.diameter,
            min(0.8 * robot.size.height, robot.outer_radius),
        )
        middle = robot.outer_radius / 200 + size[2] / 2
        sliding = Physics(GROUNDED | SOLID, 0, robot.weight / 2)
        hull = objects.shape(on, "cylinder", size, (0, 0, middle), physics=sliding)
        gripping = Physics(TYRES, 1, robot.weight / 4)
        torque = 2 * TRACTION * robot.weight * wheels.radius
        joints = []
        for left in wheels.axle / 2, -wheels.axle / 2:
            hub = 0, left, wheels.radius - middle
            joints.append(joint := objects.motor(hull, "revolute", hub, (0, 1, 0), torque))
            objects.shape(joint, "spheroid", [2 * wheels.radius] * 3, (0, 0, 0), physics=gripping)
        return cls(objects, hull, *joints)

    def place(self, pose: np.ndarray) -> None:
        self.drive(np.zeros(3), pose, 0)
        super().place(pose)

    def drive(self, velocity: np.ndarray, pose: np.ndarray, seconds: float) -> None:
        self._expected = seconds * (rates := velocity @ self._to_wheels)
        for joint, rate in zip(self._joints, rates.tolist(), strict=True):
            self._sim.setJointTargetVelocity(joint, rate)

    def displacement(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Since `drive`, as its wheels measured it."""
        earlier = self._angles
        self._angles = self._joint_positions()
        return (self._expected + wrap(self._angles - earlier - self._expected)) @ self._from_wheels

    def roll(self, angle: float) -> None:
        pass

    def _joint_positions(self) -> np.ndarray:
        return np.array([self._sim.getJointPosition(joint) for joint in self._joints])


class Holonomic(Body):
    """A hull on three motors of limited force: along x, along y and round."""

    def __init__(
        self, objects: Objects, on: int, kind: str, size: Vector, mass: float, force: float
    ) -> None:
        half = size[2] / 2
        hull = (
            (size[0], size[1], size[2] - 0.008),
            (0, 0, half),
        )  # clear of the floor and its marker
        link = root = objects.shape(on, kind, *hull, physics=Physics(0))
        self._joints = []
        for motion, axis in zip(("prismatic", "prismatic", "revolute"), np.eye(3), strict=True):
            joint = objects.motor(link, motion, (0, 0, 0), axis, force * (size[0] / 2) ** axis[2])
            link = objects.shape(
                on, kind, *hull, physics=Physics(SOLID * int(axis[2]), 0, mass / 3)
            )
            objects.sim.setObjectParent(link, joint, True)
            self._joints.append(joint)
        self._upright = objects.frame(link, "feet", (0, 0, -half))
        super().__init__(objects, root, objects.frame(self._upright, "looks"))
        self._rolled = 0.0

    @classmethod
    def built(cls, objects: Objects, on: int, robot: RobotType) -> Self:
        """An omnidirectional or a walking robot."""
        size = robot.diameter, robot.diameter, robot.size.height
        return cls(objects, on, "cylinder", size, robot.weight, TRACTION * robot.weight)

    @classmethod
    def pushable(cls, objects: Objects, on: int, block: Block, friction: float) -> Self:
        """A prop, whose motors are its friction. Bullet's own would let it creep under any load."""
        body = cls(objects, on, "cuboid", block.size, friction / TRACTION, friction)
        length, width, height = block.size
        size = length, width, height - 0.002
        middle = 0, 0, height / 2 - 0.001
        objects.shape(body.frame, "cuboid", size, middle, colour=block.colour)
        return body

    def place(self, pose: np.ndarray) -> None:
        """Its rails stay along x and y, and begin where it is set down."""
        for joint, position in zip(self._joints, (0.0, 0.0, float(wrap(pose[2]))), strict=True):
            self._sim.setJointTargetVelocity(joint, 0.0)
            self._sim.setJointPosition(joint, position)
        super().place(pose * (1, 1, 0))

    def drive(self, velocity: np.ndarray, pose: np.ndarray, seconds: float) -> None:
        for joint, rate in zip(self._joints, in_map_axes(velocity, pose[2], seconds), strict=True):
            self._sim.setJointTargetVelocity(joint, rate)

    def displacement(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return displacement(before, after)

    def roll(self, angle: float) -> None:
        if angle != self._rolled:
            self._rolled = angle
            pose = pose_list((0, 0, 0), Rotation.from_rotvec([angle, 0, 0]))
            self._sim.setObjectPose(self.frame, pose, self._upright)
