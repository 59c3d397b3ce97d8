"""Rooms for MuJoCo: floor, line, walls, furniture and lights, different for every seed.

Nothing here is shared with the training world, so that a score in these rooms tests transfer.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from tandem.robots.appearance.meshes import Piece
from tandem.util.egl import mujoco
from tandem.worlds.scene import Scene

VISUAL_ONLY = {"contype": 0, "conaffinity": 0, "mass": 0}
FRICTIONLESS = {"condim": 1}
INVISIBLE = {"group": 3}
TAPE_HEIGHT = 3e-4

_SHAPE = mujoco.mjtGeom
_SIZE = 256
_Y, _X = np.mgrid[:_SIZE, :_SIZE] / _SIZE


def random_colour(rng: np.random.Generator, darkest: float = 0.05) -> np.ndarray:
    """A random RGBA."""
    return np.append(np.clip(rng.uniform(darkest, 0.95) + rng.normal(0, 0.15, 3), 0, 1), 1)


def add_mesh(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, piece: Piece) -> None:
    """Only to be seen."""
    mesh = spec.add_mesh(name=name, uservert=piece.vertices.ravel(), userface=piece.faces.ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    body.add_geom(type=_SHAPE.mjGEOM_MESH, meshname=name, rgba=(*piece.colour, 1), **VISUAL_ONLY)


def add_room(spec: mujoco.MjSpec, scene: Scene, rng: np.random.Generator) -> None:
    """The scene's floor, tape and walls. Where a robot has a camera, a furnished room as well."""
    room = spec.worldbody.add_body(pos=(scene.middle.real, scene.middle.imag, 0))
    half_side = scene.clear + scene.scale * rng.uniform(0.25, 0.7)
    floor: dict[str, object] = {"rgba": random_colour(rng, 0.25)}
    if scene.has_cameras:
        pattern = _FLOORS[rng.integers(len(_FLOORS))]
        floor = {
            "material": _material(spec, "floor", pattern, rng, rng.uniform(1.5, 5) / scene.scale)
        }
    # Wheels have less friction than any floor, and the greater of the two counts.
    friction = rng.uniform(0.4, 1.0), 0, 0
    room.add_geom(type=_SHAPE.mjGEOM_PLANE, size=[half_side] * 3, friction=friction, **floor)
    ink = tuple(rng.uniform(0, 0.15, 3))
    paint = random_colour(rng, 0.3)
    for index, tape in enumerate(scene.tapes):
        add_mesh(spec, spec.worldbody, f"tape{index}", tape.mesh(TAPE_HEIGHT, ink))
    for (x, y, yaw), size, _ in scene.walls:
        frame = {"pos": (x, y, size[2] / 2), "euler": (0, 0, math.degrees(yaw))}
        spec.worldbody.add_geom(
            type=_SHAPE.mjGEOM_BOX, size=np.divide(size, 2), rgba=paint, **frame, **FRICTIONLESS
        )
    if scene.has_cameras:
        _furnish(spec, room, scene, half_side, rng)
    _add_lights(spec, room, scene, rng)


def _furnish(
    spec: mujoco.MjSpec,
    room: mujoco.MjsBody,
    scene: Scene,
    half_side: float,
    rng: np.random.Generator,
) -> None:
    scale = scene.scale
    height = scale * rng.uniform(0.1, 0.6)
    for side in range(4):
        if posters := scene.posters:
            poster = np.dstack([posters[rng.integers(len(posters))].clip(0, 255) / 255] * 3)
            wall = _tiled(spec, f"wall{side}", poster, rng.uniform(2, 6) / scale)
        else:
            wall = _material(spec, f"wall{side}", _WALLS[rng.integers(len(_WALLS))], rng, 2 / scale)
        cos, sin = math.cos(side * math.pi / 2), math.sin(side * math.pi / 2)
        # A 2-D texture lies along a box's own z axis, so that axis faces the room.
        frame = {
            "pos": (half_side * cos, half_side * sin, height / 2),
            "xyaxes": (sin, -cos, 0, 0, 0, 1),
        }
        room.add_geom(
            type=_SHAPE.mjGEOM_BOX, size=(half_side, height / 2, 0.01), material=wall, **frame
        )
    for _ in range(rng.integers(4, 12)):
        size = scale * rng.uniform(0.02, (0.07, 0.07, 0.15))
        angle = rng.uniform(0, math.tau)
        distance = rng.uniform(scene.clear + 0.1 * scale, half_side)
        x, y = distance * math.cos(angle), distance * math.sin(angle)
        if rng.random() < 0.4:
            shape = {"type": _SHAPE.mjGEOM_CYLINDER, "size": (size[0], size[2], 0)}
        else:
            shape = {"type": _SHAPE.mjGEOM_BOX, "size": size, "euler": (0, 0, rng.uniform(0, 90))}
        room.add_geom(pos=(x, y, size[2]), rgba=random_colour(rng), **shape)
    sky = {
        "type": mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        "builtin": mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
    }
    spec.add_texture(
        name="sky",
        width=32,
        height=192,
        rgb1=random_colour(rng)[:3],
        rgb2=random_colour(rng)[:3],
        **sky,
    )


def _add_lights(
    spec: mujoco.MjSpec, room: mujoco.MjsBody, scene: Scene, rng: np.random.Generator
) -> None:
    """With only an overhead camera, one lamp that casts no shadow, which is far quicker."""
    varied = scene.has_cameras
    headlight = spec.visual.headlight
    headlight.ambient = [rng.uniform(0.15 if varied else 0.3, 0.45)] * 3
    headlight.diffuse = [rng.uniform(0, 0.3) * varied] * 3
    headlight.specular = [0] * 3
    for shadow in (rng.random() < 0.5, False) if varied else (False,):
        direction = np.append(rng.normal(0, 0.6 if varied else 0.4, 2), -1)
        room.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            pos=-1.6 * scene.clear * direction / np.linalg.norm(direction),
            dir=direction,
            diffuse=rng.uniform(0.15, 0.55) * rng.uniform(0.85, 1.15, 3),
            specular=[rng.uniform(0, 0.3) * varied] * 3,
            castshadow=shadow,
        )


_Pattern = Callable[[np.random.Generator], np.ndarray]


def _material(
    spec: mujoco.MjSpec, name: str, pattern: _Pattern, rng: np.random.Generator, repeats: float
) -> str:
    """A material that blends two random colours by `pattern`."""
    blend = np.clip(pattern(rng), 0, 1)[..., None]
    image = blend * random_colour(rng, 0.4)[:3] + (1 - blend) * random_colour(rng)[:3]
    return _tiled(spec, name, image, repeats)


def _tiled(spec: mujoco.MjSpec, name: str, image: np.ndarray, repeats: float) -> str:
    """`image` is RGB from 0 to 1, and is shown `repeats` times in a metre."""
    pixels = (255 * image).astype(np.uint8)
    return add_picture(spec, name, pixels, texrepeat=(repeats, repeats), texuniform=True)


def add_picture(spec: mujoco.MjSpec, name: str, image: np.ndarray, **options: object) -> str:
    """A material that shows an RGB uint8 image. Returns its name."""
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
    texture.height, texture.width = image.shape[:2]
    texture.data = image.tobytes()
    material = spec.add_material(name=name, **options)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name


def _noise(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    coarse = rng.uniform(-1, 1, (rows, columns))
    return cv2.resize(coarse, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)


def _planks(rng: np.random.Generator) -> np.ndarray:
    plank = rng.uniform(0.4, 0.9, 4)[(4 * _Y).astype(int)]
    return (plank + 0.2 * np.sin(150 * _Y + 4 * _noise(rng, 12, 3))) * (4 * _Y % 1 > 0.03)


def _carpet(rng: np.random.Generator) -> np.ndarray:
    return 0.5 + 0.4 * _noise(rng, 128, 128) + 0.15 * _noise(rng, 8, 8)


def _terrazzo(rng: np.random.Generator) -> np.ndarray:
    return 0.8 - 0.7 * (_noise(rng, 40, 40) > 0.45) + 0.1 * _noise(rng, 5, 5)


def _marble(rng: np.random.Generator) -> np.ndarray:
    swirl = 2.5 * _noise(rng, 5, 5) + 0.6 * _noise(rng, 20, 20)
    return np.abs(np.sin(2 * math.pi * (_X + _Y) + swirl)) ** 0.5


def _bricks(rng: np.random.Generator) -> np.ndarray:
    course = np.floor(8 * _Y)
    mortar = (8 * _Y % 1 < 0.12) | ((4 * _X + course / 2) % 1 < 0.06)
    return np.where(mortar, 1, 0.25 + 0.25 * _noise(rng, 30, 30))


def _paint(rng: np.random.Generator) -> np.ndarray:
    return 0.9 + 0.04 * _noise(rng, 6, 6)


def _poster(rng: np.random.Generator) -> np.ndarray:
    sheet = np.full((_SIZE, _SIZE), 255, np.uint8)
    for baseline in range(30, _SIZE, 36):
        text = "".join(rng.choice(list("abcdefghkmnrstuw AEHR"), 16))
        cv2.putText(sheet, text, (4, baseline), cv2.FONT_HERSHEY_DUPLEX, 0.9, (0,), 2, cv2.LINE_AA)
    return sheet / 255


_FLOORS = (_planks, _carpet, _terrazzo, _marble, _bricks, _paint)
_WALLS = (_bricks, _paint, _poster, _planks, _marble)
