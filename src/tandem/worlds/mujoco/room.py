"""Rooms for MuJoCo: floor, line, walls, furniture and lights, different for every seed.

Nothing here is shared with the training world, so that a score in these rooms tests transfer.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from tandem.robots.appearance.meshes import Piece
from tandem.util.egl import mujoco
from tandem.worlds.scene import WALL_HEIGHT, Block, Scene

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


def add_block(body: mujoco.MjsBody, block: Block, **options: object) -> None:
    (x, y, yaw), size, _ = block
    frame = {"pos": (x, y, size[2] / 2), "euler": (0, 0, math.degrees(yaw))}
    body.add_geom(
        type=_SHAPE.mjGEOM_BOX, size=np.divide(size, 2), **frame, **FRICTIONLESS, **options
    )


def add_room(spec: mujoco.MjSpec, scene: Scene, rng: np.random.Generator) -> None:
    """The scene's floor, tape and walls. With cameras and no map, a furnished room as well."""
    middle, radius = scene.floor
    room = spec.worldbody.add_body(pos=(middle.real, middle.imag, 0))
    half_side = radius + scene.scale * rng.uniform(0.25, 0.7)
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
    for wall in scene.walls:
        add_block(spec.worldbody, wall, rgba=paint)
    for wall in scene.map_walls:
        add_block(spec.worldbody, wall, **INVISIBLE)
    if scene.map and len(scene.map.rectangles):
        _add_wall_faces(spec, scene.map.rectangles, rng)
    if scene.has_cameras and not scene.map:
        _furnish(spec, room, scene, half_side, rng)
    if scene.has_cameras:
        _add_sky(spec, rng)
    _add_lights(spec, room, scene, rng)


def _add_wall_faces(spec: mujoco.MjSpec, rectangles: np.ndarray, rng: np.random.Generator) -> None:
    """What is seen of a map's walls, as one mesh: a SLAM map has too many blocks to draw singly."""
    x, y, yaw, length, width = rectangles.T[..., None]
    outline = length / 2 * [-1, 1, 1, -1] + 1j * width / 2 * [-1, -1, 1, 1]
    lefts = x + 1j * y + outline * np.exp(1j * yaw)
    rights = np.roll(lefts, -1, axis=1)
    feet = np.stack([lefts, rights, rights, lefts], axis=-1).reshape(-1, 4)
    heights = np.broadcast_to([0, 0, WALL_HEIGHT, WALL_HEIGHT], feet.shape)
    along = (feet * np.exp(-1j * np.angle(rights - lefts)).reshape(-1, 1)).real
    mesh = spec.add_mesh(
        name="walls",
        uservert=np.dstack([feet.real, feet.imag, heights]).ravel(),
        usertexcoord=np.dstack([along / WALL_HEIGHT, 1 - heights / WALL_HEIGHT]).ravel(),
        userface=(4 * np.arange(len(feet))[:, None] + [0, 1, 2, 0, 2, 3]).ravel(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    material = add_picture(spec, "walls", _wall_picture(rng), emission=0.25)
    spec.worldbody.add_geom(
        type=_SHAPE.mjGEOM_MESH, meshname=mesh.name, material=material, **VISUAL_ONLY
    )


def _wall_picture(rng: np.random.Generator) -> np.ndarray:
    """A square of wall from floor to ceiling, with a skirting board, a poster and a low socket."""
    image = _blend(_WALLS[rng.integers(len(_WALLS))], rng)
    image[_Y > 0.965] = random_colour(rng)[:3]
    poster = (np.abs(_X - 0.3) < 0.15) & (np.abs(_Y - 0.55) < 0.18)
    image[poster] = _blend(_poster, rng)[poster]
    image[(np.abs(_X - 0.8) < 0.02) & (np.abs(_Y - 0.88) < 0.02)] = 0.95
    return (255 * image).astype(np.uint8)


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


def _add_sky(spec: mujoco.MjSpec, rng: np.random.Generator) -> None:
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
            pos=-1.6 * scene.floor[1] * direction / np.linalg.norm(direction),
            dir=direction,
            diffuse=rng.uniform(0.15, 0.55) * rng.uniform(0.85, 1.15, 3),
            specular=[rng.uniform(0, 0.3) * varied] * 3,
            castshadow=shadow and not scene.map,  # a building has lamps under its ceiling
        )


_Pattern = Callable[[np.random.Generator], np.ndarray]


def _material(
    spec: mujoco.MjSpec, name: str, pattern: _Pattern, rng: np.random.Generator, repeats: float
) -> str:
    return _tiled(spec, name, _blend(pattern, rng), repeats)


def _blend(pattern: _Pattern, rng: np.random.Generator) -> np.ndarray:
    """Two random colours, mixed by `pattern`."""
    share = np.clip(pattern(rng), 0, 1)[..., None]
    return share * random_colour(rng, 0.4)[:3] + (1 - share) * random_colour(rng)[:3]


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
