"""A robot's visible shapes: from its model, from the policy that holds them, or from its size."""

import functools
import hashlib
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import Piece, block, cylinder
from tandem.robots.appearance.model_files import SUFFIXES, read_model
from tandem.robots.robot_type import RobotType, Size

SHIPPED = Path(__file__).parents[1] / "types"
MAX_SIZE_RATIO = 1.35
"""A model may be this many times larger or smaller than the robot's size."""
_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254}


@functools.lru_cache(maxsize=32)
def pieces_of(robot: RobotType) -> Sequence[Piece]:
    """In metres, standing on the origin and facing along x."""
    if not robot.model:
        return _default_model(robot)
    path = SHIPPED / robot.model  # a user's own is absolute
    if robot.model_digest and path.suffix.lower() not in SUFFIXES:
        return _unpacked(path, robot)
    turn = _turn(robot.model_turn_deg)
    pieces = [p._replace(vertices=p.vertices @ turn.T * robot.model_scale) for p in _read(path)]
    lift = 0.0 if path.parent == SHIPPED else _points(pieces)[:, 2].min()
    return [
        piece._replace(vertices=(piece.vertices - (0, 0, lift)).astype(np.float32))
        for piece in pieces
    ]


def measured(robot: RobotType) -> RobotType:
    """With what its model says filled in, once that is seen to fit its size."""
    pieces = pieces_of(robot)
    points = _points(pieces)
    sides = np.ptp(points, axis=0)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    name = Path(robot.model or "").name
    if not _fits(sides, robot.size):
        found = " x ".join(f"{side:.3g}" for side in sides)
        raise TandemError(
            f"the model {name} measures {found} m but size is {robot.size}; {_advice(sides, robot)}"
        )
    if (np.abs(middle[:2]) > 0.45 * sides[:2]).any():
        raise TandemError(
            f"the middle of the model {name} is at x {middle[0]:.3g}, y {middle[1]:.3g} m; "
            "move it so that its origin is under the robot's centre"
        )
    digest = hashlib.sha256(b"".join(part.tobytes() for piece in pieces for part in piece[:2]))
    radius = robot.radius or round(float(np.hypot(*points[:, :2].T).max()), 4)
    return robot.model_copy(update={"radius": radius, "model_digest": digest.hexdigest()[:16]})


def packed(robot: RobotType) -> dict[str, np.ndarray]:
    """A user's model as arrays, so that a policy can hold it."""
    return {
        f"model.{robot.model_digest}.{index}.{part}": np.asarray(values)
        for index, piece in enumerate(pieces_of(robot) if robot.model_digest else ())
        for part, values in piece._asdict().items()
    }


def _unpacked(path: Path, robot: RobotType) -> list[Piece]:
    try:
        arrays = safetensors.numpy.load_file(path)
        pieces: list[Piece] = []
        while f"{(key := f'model.{robot.model_digest}.{len(pieces)}')}.faces" in arrays:
            vertices, faces, colour = (arrays[f"{key}.{part}"] for part in Piece._fields)
            faces = np.arange(len(vertices), dtype=np.int32)[faces].reshape(-1, 3)
            pieces.append(Piece(vertices.reshape(-1, 3), faces, tuple(colour.reshape(3).tolist())))
        _points(pieces)
    except (OSError, LookupError, ValueError, safetensors.SafetensorError) as error:
        raise TandemError(
            f"{path} holds no whole model of {robot.name} ({error}); copy or train it again"
        ) from error
    return pieces


@functools.lru_cache(maxsize=8)
def _read(path: Path) -> Sequence[Piece]:
    return read_model(path)


def _points(pieces: Sequence[Piece]) -> np.ndarray:
    return np.concatenate([piece.vertices for piece in pieces])


def _turn(degrees: Sequence[float]) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()


def _fits(sides: np.ndarray, size: Size) -> bool:
    return bool(
        (np.abs(np.log(np.maximum(sides, 1e-12) / size.sides)) < math.log(MAX_SIZE_RATIO)).all()
    )


def _advice(sides: np.ndarray, robot: RobotType) -> str:
    """The unit and the turn, if any, with which a model of these `sides` would fit."""
    units = {"": 1.0, **_UNITS, "metres, and scaled twice": 1000.0}
    turns = (0, 0, 0), (0, 0, 90), (90, 0, 0), (90, 0, 90)
    for turn, (unit, scale) in itertools.product(turns, units.items()):
        if _fits(np.abs(_turn(turn) @ sides) * scale, robot.size):
            scale *= float(np.mean(robot.model_scale))
            advice = [f"it seems to be in {unit}, so set `model_scale: {scale:g}`"] * bool(unit)
            advice += [f"it seems turned, so try `model_turn_deg: {list(turn)}`"] * any(turn)
            return "; ".join(advice)
    return "correct size, which is in metres, or set model_scale"


def _default_model(robot: RobotType) -> list[Piece]:
    """A dark base and a paler body that fill its size, under a turret."""
    length, width, height = robot.size.sides
    dark = 0.1, 0.1, 0.1
    solid = cylinder if robot.outer_radius < 0.55 * max(length, width) else block
    layers = [
        (0.94, 0.04, 0.3, dark),
        (1.0, 0.3, 0.38, (0.85, 0.85, 0.85)),
        (0.94, 0.38, 0.8, (0.35, 0.45, 0.6)),
        (0.4, 0.8, 1.0, dark),
    ]
    return [
        solid((share * length / 2, share * width / 2, height * (top - low) / 2), colour).moved(
            (0, 0, height * (top + low) / 2)
        )
        for share, low, top, colour in layers
    ]
