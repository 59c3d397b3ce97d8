"""Robots and props for MuJoCo. Each has its origin on the floor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.robots.appearance.meshes import Piece, by_colour
from tandem.robots.appearance.models import pieces_of
from tandem.robots.robot_type import RobotType
from tandem.util.egl import mujoco
from tandem.vision.camera import Camera
from tandem.worlds.mujoco.room import LOOKS_ONLY, SLIPPERY, add_mesh, colour
from tandem.worlds.scene import GRIP, Block

_SHAPE = mujoco.mjtGeom
_UNSEEN = {"group": 3}


class Wheeled:
    """A body on two driven wheels, with skids fore and aft. `looks` carries what is drawn."""

    TIME_STEP = 0.0025

    def __init__(self, spec: Any, name: str, robot: RobotType) -> None:
        self._joints = [name, f"{name}/left", f"{name}/right"]
        self.looks = self.hull = body = spec.worldbody.add_body(name=name)
        body.add_freejoint(name=name)
        reach, height, mass, wheels = robot.reach, robot.size.height, robot.weight, robot.axle
        hull = {"size": (reach, 0.4 * height, 0), "pos": (0, 0, 0.52 * height), "mass": 0}
        body.add_geom(type=_SHAPE.mjGEOM_CYLINDER, **hull, **_UNSEEN)
        # Its weight lies low, so that no robot's guessed figures can tip it over.
        ballast = {"size": (reach / 2, reach / 2, reach / 9), "pos": (0, 0, reach / 3)}
        body.add_geom(type=_SHAPE.mjGEOM_BOX, **ballast, **_UNSEEN, **LOOKS_ONLY | {"mass": mass})
        for ahead in -reach / 1.2, reach / 1.2:
            skid = {"size": (reach / 18, 0, 0), "pos": (ahead, 0, reach / 18 + 1e-4), "mass": 0}
            body.add_geom(type=_SHAPE.mjGEOM_SPHERE, priority=1, **skid, **SLIPPERY, **_UNSEEN)
        for joint, left in zip(self._joints[1:], (0.5, -0.5), strict=True):
            wheel = body.add_body(pos=(0, left * wheels.axle, wheels.radius))
            load = mass / 2 * wheels.radius**2
            wheel.add_joint(name=joint, axis=(0, 1, 0), armature=7 * load)  # a geared motor's
            # A thin ellipsoid touches the floor at one point, as a tyre nearly does.
            tyre = {"size": np.array([1, 0.1, 1]) * wheels.radius, "friction": (0.1, 0, 0)}
            wheel.add_geom(type=_SHAPE.mjGEOM_ELLIPSOID, mass=mass / 15, **tyre, **_UNSEEN)
            _add_motor(spec, joint, 8.2 * load / robot.motor_lag)
        half = wheels.axle / 2
        self._to_wheels = np.array([[1, 1], [0, 0], [-half, half]]) / wheels.radius
        self._from_wheels = np.linalg.pinv(self._to_wheels)

    def attach(self, model: Any, data: Any) -> None:
        """To the compiled model."""
        self._free, *self._wheels = map(data.joint, self._joints)
        self._motors = [data.actuator(joint) for joint in self._joints[1:]]

    def pose(self) -> np.ndarray:
        x, y, _, w, i, j, k = self._free.qpos.tolist()
        return np.array([x, y, np.arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k))])

    def place(self, pose: np.ndarray) -> None:
        x, y, yaw = pose
        self._free.qpos = x, y, 0, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        for joint in self._free, *self._wheels:
            joint.qvel = 0

    def drive(self, velocity: np.ndarray, seconds: float) -> None:
        self._before = self._turns()
        for motor, rate in zip(self._motors, velocity @ self._to_wheels, strict=True):
            motor.ctrl = rate

    def travel(self) -> np.ndarray:
        """Since `drive`, as its wheels measured it."""
        return (self._turns() - self._before) @ self._from_wheels

    def show(self, rock: float) -> None:
        pass

    def _turns(self) -> np.ndarray:
        return np.array([wheel.qpos[0] for wheel in self._wheels])


class Sliding:
    """A body that slides and turns on the floor's plane, and does not touch the floor."""

    TIME_STEP = 0.005

    def __init__(self, spec: Any, name: str) -> None:
        self._joints = [f"{name}/{axis}" for axis in ("x", "y", "yaw")]
        self.looks = self.hull = spec.worldbody.add_body(name=name)
        kinds = *[mujoco.mjtJoint.mjJNT_SLIDE] * 2, mujoco.mjtJoint.mjJNT_HINGE
        for joint, kind, axis in zip(self._joints, kinds, np.eye(3), strict=True):
            self.hull.add_joint(name=joint, type=kind, axis=axis)

    def attach(self, model: Any, data: Any) -> None:
        first = model.joint(self._joints[0])
        self._pose, self._velocity = (
            data.qpos[first.qposadr[0] :][:3],
            data.qvel[first.dofadr[0] :][:3],
        )

    def pose(self) -> np.ndarray:
        return self._pose.copy()

    def place(self, pose: np.ndarray) -> None:
        self._pose[:], self._velocity[:] = pose, 0


class Gliding(Sliding):
    """An omnidirectional or a walking robot, as a driven cylinder. What is drawn of it can rock."""

    def __init__(self, spec: Any, name: str, robot: RobotType) -> None:
        super().__init__(spec, name)
        reach, half, mass = robot.reach, robot.size.height / 2, robot.weight
        hull = {"size": (reach, half - 0.002, 0), "pos": (0, 0, half), "mass": mass}
        self.hull.add_geom(type=_SHAPE.mjGEOM_CYLINDER, **hull, **SLIPPERY, **_UNSEEN)
        for joint in self._joints[:2]:
            motor = _add_motor(spec, joint, mass / robot.motor_lag)
            motor.forcelimited, motor.forcerange = True, (-GRIP * mass, GRIP * mass)
        _add_motor(spec, self._joints[2], mass * reach**2 / 2 / robot.motor_lag)
        self.looks = spec.worldbody.add_body(name=f"{name}/looks", mocap=True)

    def attach(self, model: Any, data: Any) -> None:
        super().attach(model, data)
        self._motors = data.ctrl[model.actuator(self._joints[0]).id :][:3]
        mocap = model.body(self.looks.name).mocapid[0]
        self._shown_at, self._shown_turned = data.mocap_pos[mocap], data.mocap_quat[mocap]

    def drive(self, velocity: np.ndarray, seconds: float) -> None:
        self._before, (forward, left, turn) = self.pose(), velocity
        self._midway = np.exp(1j * (self._before[2] + turn * seconds / 2))
        on_map = complex(forward, left) * self._midway
        self._motors[:] = on_map.real, on_map.imag, turn

    def travel(self) -> np.ndarray:
        east, north, turn = self._pose - self._before
        shift = complex(east, north) / self._midway
        return np.array([shift.real, shift.imag, turn])

    def show(self, rock: float) -> None:
        self._shown_at[:2] = self._pose[:2]
        mujoco.mju_euler2Quat(self._shown_turned, np.array([self._pose[2], 0, rock]), "zyx")


class Pushed(Sliding):
    """A block that slides under more than `friction` newtons."""

    def __init__(self, spec: Any, name: str, block: Block, friction: float) -> None:
        super().__init__(spec, name)
        length, width, height = np.divide(block.size, 2)
        for joint, arm in zip(self.hull.joints, (1, 1, length), strict=True):
            joint.frictionloss = friction * arm
            joint.solimp_friction = (0.9999, 0.9999, 0.001, 0.5, 2)  # or it creeps under any load
        box = {"size": (length, width, height - 0.002), "pos": (0, 0, height)}
        looks = {"mass": friction / 3 / GRIP, "rgba": (*block.colour, 1)}
        self.hull.add_geom(type=_SHAPE.mjGEOM_BOX, **box, **looks, **SLIPPERY)


def add_looks(spec: Any, body: Any, robot: RobotType, rng: np.random.Generator) -> None:
    """A robot that comes in many colours gets new ones, except on its black parts."""
    pieces: Sequence[Piece] = by_colour(pieces_of(robot))
    for index, piece in enumerate(pieces):
        repainted = robot.look == "epuck" and max(piece.colour) > 0.1
        rgba = colour(rng) if repainted else (*piece.colour, 1)
        add_mesh(spec, body, f"{body.name}/{index}", piece.vertices, piece.faces, rgba)


def add_camera(body: Any, name: str, camera: Camera) -> None:
    # MuJoCo's looks along -z, with y up.
    x, y, z, w = Rotation.from_matrix(camera.axes * (1, -1, -1)).as_quat()
    body.add_camera(name=name, pos=camera.position, quat=(w, x, y, z), fovy=camera.vertical_fov_deg)


def _add_motor(spec: Any, joint: str, gain: float) -> Any:
    motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.set_to_velocity(kv=gain)
    return motor
