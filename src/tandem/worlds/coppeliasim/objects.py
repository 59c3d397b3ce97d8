"""Making CoppeliaSim's objects. Each is placed in the frame of the one that it is fixed `on`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import Piece
from tandem.vision.arena import Anchor, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.markers.dictionaries import marker_image, patterns
from tandem.worlds.coppeliasim.client import Sim

TYRES, GROUNDED, SOLID = 0x0101, 0x0202, 0x0404
"""Collision masks. Two shapes collide if they share one. The user's own shapes have all."""
_EXPLICIT, _PERSPECTIVE, _NO_FRUSTUM = 1, 2, 4
SENSOR_AXES = np.diag([-1, -1, 1])
"""A vision sensor has y up in its image, and x to the left."""

Vector = Sequence[float] | np.ndarray


class Physics(NamedTuple):
    """What makes a shape take part in the physics."""

    mask: int
    friction: float = 0.0
    mass: float | None = None
    """Without one, it does not move."""


def yawed(yaw: float) -> Rotation:
    return Rotation.from_rotvec([0, 0, yaw])


def pose_list(at: Vector, turn: Rotation | None = None) -> list[float]:
    return _floats([*at, *(turn or yawed(0)).as_quat()])


class Objects:
    def __init__(self, sim: Sim) -> None:
        self.sim = sim
        # Removing the sensor that rendered first takes with it a GL context that later ones share,
        # and the next run would crash the simulator.
        first = sim.createVisionSensor(
            _EXPLICIT | _PERSPECTIVE, [1, 1, 0, 0], [0.1, 1, 1, 0.01] + [0.0] * 7
        )
        sim.handleVisionSensor(first)
        sim.removeObjects([first])

    def fix(
        self, handle: int, on: int, at: Vector = (0, 0, 0), turn: Rotation | None = None
    ) -> int:
        self.sim.setObjectPose(handle, pose_list(at, turn))
        self.sim.setObjectParent(handle, on, False)
        return handle

    def frame(
        self, on: int, name: str, at: Vector = (0, 0, 0), turn: Rotation | None = None
    ) -> int:
        """An invisible object to fix others on."""
        handle = self.fix(self.sim.createDummy(0.001), on, at, turn)
        self.sim.setObjectAlias(handle, name)
        return handle

    def shape(
        self,
        on: int,
        kind: str,
        size: Vector,
        at: Vector,
        turn: Rotation | None = None,
        colour: Vector | None = None,
        physics: Physics | None = None,
    ) -> int:
        """A `cuboid`, `cylinder` or `spheroid`. Without a colour it is invisible."""
        sim = self.sim
        shape = sim.createPrimitiveShape(getattr(sim, f"primitiveshape_{kind}"), _floats(size), 0)
        self._finish(self.fix(shape, on, at, turn), colour, physics)
        return shape

    def mesh(self, on: int, piece: Piece) -> None:
        vertices = _floats(piece.vertices.ravel())
        shape = self.sim.createShape(0, math.radians(30), vertices, piece.faces.ravel().tolist())
        self.sim.setObjectParent(shape, on, False)
        self._finish(shape, piece.colour, None)

    def motor(self, on: int, kind: str, at: Vector, axis: Vector, force: float) -> int:
        """A `revolute` or `prismatic` joint that keeps its target velocity, up to a force."""
        sim = self.sim
        joint = sim.createJoint(getattr(sim, f"joint_{kind}_subtype"), sim.jointmode_dynamic, 0)
        sim.setObjectInt32Param(joint, sim.objintparam_visibility_layer, 0)
        sim.setObjectInt32Param(joint, sim.jointintparam_dynctrlmode, sim.jointdynctrl_velocity)
        sim.setJointInterval(joint, kind == "revolute", [-500.0, 1000.0])
        sim.setJointTargetForce(joint, float(force))
        sim.setJointTargetVelocity(joint, 0.0)
        return self.fix(joint, on, at, Rotation.align_vectors([axis], [(0, 0, 1)])[0])

    def marker(
        self, on: int, dictionary: str, marker: Anchor | RobotMarker, at: Vector, yaw: float
    ) -> None:
        cells = patterns(dictionary).shape[1]
        # A side that is a power of two is never rescaled by the simulator.
        image = cv2.resize(
            marker_image(dictionary, marker.id), (128, 128), interpolation=cv2.INTER_AREA
        )
        size = [marker.size * (cells + 2) / cells] * 2
        # Not as a decal: a texture that has no file is clear, and a clear decal shows nothing.
        plane, texture, *_ = self.sim.createTexture("", 0, size, size, [0.0] * 3, 0, [128, 128])
        self.sim.writeTexture(texture, 0, image[::-1].repeat(3).tobytes())
        self.fix(plane, on, at, yawed(yaw - math.pi / 2))

    def camera(self, on: int, lens: Calibration, at: Vector, axes: np.ndarray, near: float) -> int:
        """`lens` must be a centred pinhole. `axes` are its image's right and down, and ahead."""
        angle = 2 * math.atan(max(lens.size) / 2 / lens.camera_matrix[0])  # across the longer side
        options = _EXPLICIT | _PERSPECTIVE | _NO_FRUSTUM
        optics = [near, 2000 * near, angle, 0.005]
        sensor = self.sim.createVisionSensor(options, [*lens.size, 0, 0], optics + [0.0] * 7)
        return self.fix(sensor, on, at, Rotation.from_matrix(axes @ SENSOR_AXES))

    def image(self, sensor: int) -> np.ndarray:
        self.sim.handleVisionSensor(sensor)
        data, (width, height) = self.sim.getVisionSensorImg(sensor)
        if len(data) != 3 * width * height:
            raise TandemError(f"CoppeliaSim gave {len(data)} bytes for a {width}x{height} image")
        return np.frombuffer(data, np.uint8).reshape(height, width, 3)[::-1].copy()

    def _finish(self, shape: int, colour: Vector | None, physics: Physics | None) -> None:
        sim = self.sim
        if colour is None:
            sim.setObjectInt32Param(shape, sim.objintparam_visibility_layer, 0)
        else:
            sim.setShapeColor(shape, None, sim.colorcomponent_ambient_diffuse, _floats(colour))
        sim.setObjectInt32Param(
            shape, sim.shapeintparam_static, int(not (physics and physics.mass))
        )
        sim.setObjectInt32Param(
            shape, sim.shapeintparam_respondable, int(bool(physics and physics.mask))
        )
        if physics:
            sim.setObjectInt32Param(shape, sim.shapeintparam_respondable_mask, physics.mask)
            sim.setEngineFloatParam(sim.bullet_body_oldfriction, shape, float(physics.friction))
        if physics and physics.mass:
            sim.setShapeMass(shape, float(physics.mass))


def _floats(numbers: Vector) -> list[float]:
    return list(map(float, numbers))
