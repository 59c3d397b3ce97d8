"""Robots and props for MuJoCo. Each has its origin on the floor."""

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.robots.appearance.meshes import by_colour
from tandem.robots.appearance.models import pieces_of
from tandem.robots.robot_type import RobotType
from tandem.util.egl import mujoco
from tandem.vision.camera import Camera
from tandem.worlds.drive import displacement, in_map_axes, wheel_matrix, yaw_of
from tandem.worlds.mujoco.room import FRICTIONLESS, INVISIBLE, VISUAL_ONLY, add_mesh, random_colour
from tandem.worlds.scene import TRACTION, Block

_SHAPE = mujoco.mjtGeom


class Wheeled:
    """A body on two driven wheels, with skids fore and aft. `visual` carries what is drawn."""

    TIME_STEP = 0.0025

    def __init__(self, spec: mujoco.MjSpec, name: str, robot: RobotType) -> None:
        self._joints = [name, f"{name}/left", f"{name}/right"]
        self.visual = self.hull = body = spec.worldbody.add_body(name=name)
        body.add_freejoint(name=name)
        radius = robot.outer_radius
        height = robot.size.height
        wheels = robot.axle
        hull = {"size": (radius, 0.4 * height, 0), "pos": (0, 0, 0.52 * height), "mass": 0}
        body.add_geom(type=_SHAPE.mjGEOM_CYLINDER, **hull, **INVISIBLE)
        # Its weight lies low, so that no robot's guessed figures can tip it over.
        ballast = {"size": (radius / 2, radius / 2, radius / 9), "pos": (0, 0, radius / 3)}
        body.add_geom(
            type=_SHAPE.mjGEOM_BOX, **ballast, **INVISIBLE, **VISUAL_ONLY | {"mass": robot.weight}
        )
        for ahead in -radius / 1.2, radius / 1.2:
            skid = {"size": (radius / 18, 0, 0), "pos": (ahead, 0, radius / 18 + 1e-4), "mass": 0}
            body.add_geom(
                type=_SHAPE.mjGEOM_SPHERE, priority=1, **skid, **FRICTIONLESS, **INVISIBLE
            )
        for joint, left in zip(self._joints[1:], (0.5, -0.5), strict=True):
            wheel = body.add_body(pos=(0, left * wheels.axle, wheels.radius))
            load = robot.weight / 2 * wheels.radius**2
            wheel.add_joint(name=joint, axis=(0, 1, 0), armature=7 * load)  # a geared motor's
            # A thin ellipsoid touches the floor at one point, as a tyre nearly does.
            tyre = {"size": np.array([1, 0.1, 1]) * wheels.radius, "friction": (0.1, 0, 0)}
            wheel.add_geom(
                type=_SHAPE.mjGEOM_ELLIPSOID, mass=robot.weight / 15, **tyre, **INVISIBLE
            )
            _add_motor(spec, joint, 8.2 * load / robot.motor_lag)
        self._to_wheels = wheel_matrix(wheels.radius, wheels.axle)
        self._from_wheels = np.linalg.pinv(self._to_wheels)

    def attach(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """To the compiled model."""
        self._free, *self._wheels = map(data.joint, self._joints)
        self._motors = [data.actuator(joint) for joint in self._joints[1:]]

    def pose(self) -> np.ndarray:
        x, y, _, *quaternion = self._free.qpos.tolist()
        return np.array([x, y, yaw_of(*quaternion)])

    def place(self, pose: np.ndarray) -> None:
        x, y, yaw = pose
        self._free.qpos = x, y, 0, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        for joint in self._free, *self._wheels:
            joint.qvel = 0

    def drive(self, velocity: np.ndarray, seconds: float) -> None:
        self._before = self._wheel_angles()
        for motor, rate in zip(self._motors, velocity @ self._to_wheels, strict=True):
            motor.ctrl = rate

    def displacement(self) -> np.ndarray:
        """Since `drive`, as its wheels measured it."""
        return (self._wheel_angles() - self._before) @ self._from_wheels

    def show(self, roll: float) -> None:
        pass

    def _wheel_angles(self) -> np.ndarray:
        return np.array([wheel.qpos[0] for wheel in self._wheels])


class Sliding:
    """A body that slides and turns on the floor's plane, and does not touch the floor."""

    TIME_STEP = 0.005

    def __init__(self, spec: mujoco.MjSpec, name: str) -> None:
        self._joints = [f"{name}/{axis}" for axis in ("x", "y", "yaw")]
        self.visual = self.hull = spec.worldbody.add_body(name=name)
        kinds = *[mujoco.mjtJoint.mjJNT_SLIDE] * 2, mujoco.mjtJoint.mjJNT_HINGE
        for joint, kind, axis in zip(self._joints, kinds, np.eye(3), strict=True):
            self.hull.add_joint(name=joint, type=kind, axis=axis)

    def attach(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        first = model.joint(self._joints[0])
        self._pose = data.qpos[first.qposadr[0] :][:3]
        self._velocity = data.qvel[first.dofadr[0] :][:3]

    def pose(self) -> np.ndarray:
        return self._pose.copy()

    def place(self, pose: np.ndarray) -> None:
        self._pose[:] = pose
        self._velocity[:] = 0


class Holonomic(Sliding):
    """An omnidirectional or a walking robot, as a driven cylinder. What is drawn of it can roll."""

    def __init__(self, spec: mujoco.MjSpec, name: str, robot: RobotType) -> None:
        super().__init__(spec, name)
        half = robot.size.height / 2
        mass = robot.weight
        hull = {"size": (robot.outer_radius, half - 0.002, 0), "pos": (0, 0, half), "mass": mass}
        self.hull.add_geom(type=_SHAPE.mjGEOM_CYLINDER, **hull, **FRICTIONLESS, **INVISIBLE)
        for joint in self._joints[:2]:
            motor = _add_motor(spec, joint, mass / robot.motor_lag)
            motor.forcelimited = True
            motor.forcerange = (-TRACTION * mass, TRACTION * mass)
        _add_motor(spec, self._joints[2], mass * robot.outer_radius**2 / 2 / robot.motor_lag)
        self.visual = spec.worldbody.add_body(name=f"{name}/visual", mocap=True)

    def attach(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        super().attach(model, data)
        self._motors = data.ctrl[model.actuator(self._joints[0]).id :][:3]
        mocap = model.body(self.visual.name).mocapid[0]
        self._visual_position = data.mocap_pos[mocap]
        self._visual_quaternion = data.mocap_quat[mocap]

    def drive(self, velocity: np.ndarray, seconds: float) -> None:
        self._before = self.pose()
        self._motors[:] = in_map_axes(velocity, self._pose[2], seconds)

    def displacement(self) -> np.ndarray:
        return displacement(self._before, self._pose)

    def show(self, roll: float) -> None:
        self._visual_position[:2] = self._pose[:2]
        mujoco.mju_euler2Quat(self._visual_quaternion, np.array([self._pose[2], 0, roll]), "zyx")


class Pushable(Sliding):
    """A block that slides under more than `friction` newtons."""

    def __init__(self, spec: mujoco.MjSpec, name: str, block: Block, friction: float) -> None:
        super().__init__(spec, name)
        length, width, height = np.divide(block.size, 2)
        for joint, arm in zip(self.hull.joints, (1, 1, length), strict=True):
            joint.frictionloss = friction * arm
            joint.solimp_friction = (0.9999, 0.9999, 0.001, 0.5, 2)  # or it creeps under any load
        box = {"size": (length, width, height - 0.002), "pos": (0, 0, height)}
        material = {"mass": friction / 3 / TRACTION, "rgba": (*block.colour, 1)}
        self.hull.add_geom(type=_SHAPE.mjGEOM_BOX, **box, **material, **FRICTIONLESS)


def add_looks(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, robot: RobotType, rng: np.random.Generator
) -> None:
    """A robot that comes in many colours gets new ones, except on its black parts."""
    for index, piece in enumerate(by_colour(pieces_of(robot))):
        repainted = robot.look == "epuck" and max(piece.colour) > 0.1
        colour = tuple(random_colour(rng)[:3]) if repainted else piece.colour
        add_mesh(spec, body, f"{body.name}/{index}", piece._replace(colour=colour))


def add_camera(body: mujoco.MjsBody, name: str, camera: Camera) -> None:
    # MuJoCo's camera looks along -z, with y up.
    x, y, z, w = Rotation.from_matrix(camera.axes * (1, -1, -1)).as_quat()
    body.add_camera(name=name, pos=camera.position, quat=(w, x, y, z), fovy=camera.vertical_fov_deg)


def _add_motor(spec: mujoco.MjSpec, joint: str, gain: float) -> mujoco.MjsActuator:
    motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.set_to_velocity(kv=gain)
    return motor
