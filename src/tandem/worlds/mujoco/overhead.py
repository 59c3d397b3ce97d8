"""An overhead camera and printed markers, for MuJoCo."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from tandem.util.egl import mujoco
from tandem.vision.arena import Anchor, Arena, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.markers.dictionaries import marker_image, patterns
from tandem.worlds.mujoco.room import VISUAL_ONLY, add_picture
from tandem.worlds.scene import Overhead

CAMERA = "overhead"
MAX_TILT = math.radians(5)
MARKER_THICKNESS = 4e-4
ANCHOR_HEIGHT = 5e-4


def add_camera(spec: mujoco.MjSpec, overhead: Overhead, rng: np.random.Generator) -> Calibration:
    """Hang it a little askew."""
    lens = overhead.lens()
    x, y, yaw = overhead.pose
    askew = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * (MAX_TILT, MAX_TILT, 0.015))
    turn = Rotation.from_rotvec([0, 0, yaw]) * askew
    spec.worldbody.add_camera(
        name=CAMERA,
        pos=np.add((x, y, 0), turn.apply([0, 0, overhead.height])),
        quat=np.roll(turn.as_quat(), 1),
        fovy=math.degrees(2 * math.atan(lens.image_height / 2 / lens.camera_matrix[0])),
    )
    return lens


def add_markers(spec: mujoco.MjSpec, arena: Arena, bodies: Sequence[mujoco.MjsBody]) -> None:
    """The anchors, and a marker on each of `bodies` in the arena's order."""
    for anchor in arena.anchors:
        position = anchor.x, anchor.y, ANCHOR_HEIGHT
        _add_marker(spec, spec.worldbody, arena.dictionary, anchor, position, anchor.yaw)
    for marker, body in zip(arena.robots, bodies, strict=True):
        _add_marker(
            spec, body, arena.dictionary, marker, (*marker.offset, marker.height), marker.turn
        )


def _add_marker(
    spec: mujoco.MjSpec,
    body: mujoco.MjsBody,
    dictionary: str,
    marker: Anchor | RobotMarker,
    position: tuple[float, float, float],
    yaw: float,
) -> None:
    """Lay a marker, with its white margin, face up at a pose in `body`'s frame."""
    cells = patterns(dictionary).shape[1]
    half = marker.size / 2 * (cells + 2) / cells
    printed = 20 + (0.85 * marker_image(dictionary, marker.id)).astype(np.uint8)
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=(half, half, MARKER_THICKNESS / 2),
        pos=np.subtract(position, (0, 0, MARKER_THICKNESS / 2)),
        euler=(0, 0, math.degrees(yaw) - 90),  # a texture's top edge faces +y
        material=add_picture(spec, f"marker{marker.id}", np.dstack([printed] * 3), specular=0),
        **VISUAL_ONLY,
    )
