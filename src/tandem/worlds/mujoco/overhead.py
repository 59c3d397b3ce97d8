"""An overhead camera and printed markers, for MuJoCo."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.util.egl import mujoco
from tandem.vision.arena import Anchor, Arena, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.markers.dictionaries import marker_image, patterns
from tandem.worlds.scene import Overhead

CAMERA = "overhead"
MAX_TILT = math.radians(5)


def add_camera(spec: Any, overhead: Overhead, rng: np.random.Generator) -> Calibration:
    """Hang it a little askew."""
    lens, (x, y, yaw) = overhead.lens(), overhead.pose
    askew = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (MAX_TILT, MAX_TILT, 0.015))
    turn = Rotation.from_rotvec([0, 0, yaw]) * askew
    spec.worldbody.add_camera(
        name=CAMERA,
        pos=np.add((x, y, 0), turn.apply([0, 0, overhead.height])),
        quat=np.roll(turn.as_quat(), 1),
        fovy=math.degrees(2 * math.atan(lens.image_height / 2 / lens.camera_matrix[0])),
    )
    return lens


def add_markers(spec: Any, arena: Arena, bodies: Sequence[Any]) -> None:
    """The anchors, and a marker on each of `bodies` in the arena's order."""
    for anchor in arena.anchors:
        _add_marker(spec, spec.worldbody, arena.dictionary, anchor, anchor.x, anchor.y, anchor.yaw)
    for marker, body in zip(arena.robots, bodies, strict=True):
        _add_marker(spec, body, arena.dictionary, marker, *marker.offset, marker.turn)


def _add_marker(
    spec: Any,
    body: Any,
    dictionary: str,
    marker: Anchor | RobotMarker,
    x: float,
    y: float,
    yaw: float,
) -> None:
    """Lay a marker, with its white margin, at a pose in `body`'s frame."""
    name, cells = f"marker{marker.id}", patterns(dictionary).shape[1]
    sheet = 20 + (0.85 * marker_image(dictionary, marker.id)).astype(np.uint8)
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
    texture.height, texture.width = sheet.shape
    texture.data = sheet.repeat(3).tobytes()
    material = spec.add_material(name=name, specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    half, thickness = marker.size / 2 * (cells + 2) / cells, 2e-4
    height = marker.height if isinstance(marker, RobotMarker) else 5e-4
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(half, half, thickness),
        pos=(x, y, height - thickness),
        euler=(0, 0, math.degrees(yaw) - 90),  # a texture's top edge faces +y
        material=name,
        contype=0,
        conaffinity=0,
        mass=0,
    )
