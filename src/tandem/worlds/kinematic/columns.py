"""Compiled cameras for scenes of upright cylinders.

A level camera sees a cylinder as one span in each image column, and a camera overhead sees it as
discs, so the share of a pixel that each edge covers is known without supersampling. Small pitch
and roll errors are drawn as a shift and a shear of the image. Canvases are float32 (column, row),
with pixel i covering [i, i + 1).

It is one file because numba renews a cached function only when that function's own file changes.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numba
import numpy as np

from tandem.robots.motion import compose
from tandem.vision.camera import Camera
from tandem.worlds.kinematic.records import GROUND
from tandem.worlds.kinematic.textures import LEVELS, SIZE
from tandem.worlds.scene import Tape

_jit: Any = functools.partial(numba.njit, cache=True, fastmath=True, error_model="numpy")
_compiled = _jit(nogil=True)
# Painters allocate nothing, and counting references to their arrays would cost more than painting.
_painter = _jit(_nrt=False)
_inlined = _jit(inline="always")

_LINE_MAP_SIZE, _FINEST_LINE_MAP = 512, 256.0  # cells, and cells per metre
_NOISE_LENGTH = 2**16


class Renderer:
    """Draws what one robot's camera sees."""

    def __init__(self, camera: Camera, textures: np.ndarray, tapes: Sequence[Tape]) -> None:
        self._camera = camera
        self._textures = textures
        self._line_map = _line_map(tuple(tape.points.astype(float).tobytes() for tape in tapes))
        pixels = camera.width * camera.height
        self._noise = np.random.default_rng(0).standard_normal(_NOISE_LENGTH + pixels, np.float32)

    def draw(
        self, scenes: np.ndarray, robots: np.ndarray, viewer: int, grains: np.ndarray | None = None
    ) -> np.ndarray:
        """For each scene, the grey image from robot `viewer` among `robots` (scene, robot, 3).

        `grains`, in [0, 1), choose the sensor's noise.
        """
        camera = self._camera
        count = len(scenes)
        mount = robots[:, viewer] + (0, 0, camera.yaw)
        ahead, left, up = scenes["mount_error"].T.astype(float)
        offset = np.column_stack(
            [ahead + camera.mount_ahead, left + camera.mount_left, scenes["yaw_error"]]
        )
        x, y, yaw = compose(mount, offset).T
        eyes = np.column_stack([x, y, camera.mount_height + up, yaw])
        canvases = np.empty((count, camera.width, camera.height), np.float32)
        paint = _fronts if camera.view == "front" else _tops
        focal = camera.focal_length
        paint(canvases, scenes, robots, viewer, eyes, focal, self._textures, self._line_map)
        starts = (np.zeros(count) if grains is None else grains * _NOISE_LENGTH).astype(int)
        return _develop(canvases, scenes, self._noise, starts)


@functools.lru_cache(maxsize=4)
def _line_map(tapes: tuple[bytes, ...]) -> tuple[np.ndarray, float]:
    """Metres from the middle of each floor cell to the nearest tape, and cells per metre."""
    lines = [np.frombuffer(tape).reshape(-1, 2) for tape in tapes]
    fine = 4
    reach = max((1.05 * np.abs(line).max() for line in lines), default=1.0)
    scale = float(min(_LINE_MAP_SIZE / 2 / reach, _FINEST_LINE_MAP))
    canvas = np.ones((_LINE_MAP_SIZE * fine,) * 2, np.uint8)
    points = [
        ((line * scale + _LINE_MAP_SIZE / 2) * fine).round().astype(np.int32) for line in lines
    ]
    cv2.polylines(canvas, points, False, (0,))
    distance = cv2.distanceTransform(canvas, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return (distance[::fine, ::fine] / (scale * fine)).astype(np.float32), scale


@_inlined
def _bilinear(grid: np.ndarray, x: float, y: float, size: int) -> np.floating:
    """A square grid's value between its cells. It repeats, and `size` is a power of two."""
    x, y = x + 64 * size, y + 64 * size  # so that int() rounds down
    column, row = int(x), int(y)
    across, down = np.float32(x - column), np.float32(y - row)
    left, right = np.uint32(column & (size - 1)), np.uint32((column + 1) & (size - 1))
    upper, lower = np.uint32(row & (size - 1)), np.uint32((row + 1) & (size - 1))
    a, b = np.float32(grid[upper, left]), np.float32(grid[upper, right])
    c, d = np.float32(grid[lower, left]), np.float32(grid[lower, right])
    above, below = a + across * (b - a), c + across * (d - c)
    return above + down * (below - above)


@_inlined
def _sheet(surface: np.record, textures: np.ndarray, footprint: float) -> np.ndarray:
    """The surface's texture, blurred to suit pixels that cover `footprint` metres of it."""
    level = 0
    texels = footprint * surface.texels_per_metre
    while texels > 1.5 and level < LEVELS - 1:
        level = level + 1
        texels = texels / 2
    return textures[surface.texture, level]


@_inlined
def _albedo(surface: np.record, sheet: np.ndarray, x: float, y: float) -> float:
    if surface.contrast == 0:
        return surface.shade
    scale = surface.texels_per_metre
    shift = surface.shift
    texel = _bilinear(sheet, x * scale + shift, y * scale + 1.7 * shift, SIZE)
    return max(surface.shade + surface.contrast * (texel - 128) * (1 / 128), 0.0)


@_inlined
def _floor(
    scene: np.record, sheet: np.ndarray, line_map: tuple, x: float, y: float, footprint: float
) -> float:
    shade = _albedo(scene.floor, sheet, x, y)
    (distances, scale) = line_map
    middle = _LINE_MAP_SIZE / 2
    if scene.line_width == 0 or max(abs(x), abs(y)) * scale >= middle:
        return shade
    column, row = x * scale + middle, y * scale + middle
    if distances[np.uint32(row), np.uint32(column)] > scene.line_width + footprint + 1.5 / scale:
        return shade
    off_line = _bilinear(distances, column, row, _LINE_MAP_SIZE) - scene.line_width / 2
    covered = min(max(0.5 - off_line / footprint, 0.0), 1.0, scene.line_width / footprint)
    return shade + covered * (scene.line_shade - shade)


@_inlined
def _covered(pixel: int, start: float, end: float) -> float:
    return max(min(end, pixel + 1.0) - max(start, float(pixel)), 0.0)


@_inlined
def _rows(start: float, end: float, height: int) -> range:
    """The rows that a span touches; unsigned, so that indexing needs no test for negatives."""
    return range(np.uint32(max(start, 0.0)), np.uint32(max(min(math.ceil(end), height), 0)))


@_inlined
def _edge(position: float, steps: float) -> float:
    return position if steps == 0 else math.floor(position * steps + 0.5) / steps


@_inlined
def _eye(row: np.ndarray) -> tuple:
    """A camera's x, y, height and yaw."""
    return row[0], row[1], row[2], row[3]


@_compiled
def _placed(scene: np.record, robots: np.ndarray, eye: tuple) -> np.ndarray:
    """For each part: metres ahead of the eye, to its right, its owner's distance, and its yaw."""
    placed = np.empty((scene.part_count, 4))
    eye_x, eye_y, _, eye_yaw = eye
    cos, sin = math.cos(eye_yaw), math.sin(eye_yaw)
    for index in range(scene.part_count):
        part = scene.parts[index]
        if part.owner == GROUND:
            x, y, yaw = owner_x, owner_y, _ = np.float64(part.x), np.float64(part.y), 0.0
        else:
            owner_x, owner_y = robots[part.owner, 0], robots[part.owner, 1]
            yaw = robots[part.owner, 2]
            x = owner_x + part.x * math.cos(yaw) - part.y * math.sin(yaw)
            y = owner_y + part.x * math.sin(yaw) + part.y * math.cos(yaw)
        placed[index, 0] = (x - eye_x) * cos + (y - eye_y) * sin
        placed[index, 1] = (x - eye_x) * sin - (y - eye_y) * cos
        placed[index, 2] = math.hypot(owner_x - eye_x, owner_y - eye_y)
        placed[index, 3] = yaw
    return placed


@_compiled
def _fronts(
    canvases: np.ndarray,
    scenes: np.ndarray,
    robots: np.ndarray,
    viewer: int,
    eyes: np.ndarray,
    focal_length: float,
    textures: np.ndarray,
    line_map: tuple,
) -> None:
    count, width, height = canvases.shape
    horizons = np.empty(width)
    clear = np.empty((width, height), np.float32)
    for shot in range(count):
        canvas = canvases[shot]
        scene = scenes[shot]
        eye = _eye(eyes[shot])
        focal = focal_length * scene.zoom
        for column in range(width):
            tilt = focal * scene.pitch_error + scene.roll_error * (column + 0.5 - width / 2)
            horizons[column] = height / 2 + tilt
        # Painting near to far, with the share of each pixel still clear, skips what is hidden.
        canvas.fill(0)
        clear.fill(1)
        placed = _placed(scene, robots[shot], eye)
        for _ in range(scene.part_count):
            index = 0
            for other in range(scene.part_count):
                # The last of equals, since an owner's parts are stored back to front.
                index = other if placed[other, 2] <= placed[index, 2] else index
            part = scene.parts[index]
            placed[index, 2] = 1e9
            if part.owner != viewer:
                _cylinder(canvas, clear, scene, part, placed[index], eye, focal, horizons, textures)
        _room(canvas, clear, scene, eye, focal, horizons, textures, line_map)


@_painter
def _room(
    canvas: np.ndarray,
    clear: np.ndarray,
    scene: np.record,
    eye: tuple,
    focal: float,
    horizons: np.ndarray,
    textures: np.ndarray,
    line_map: tuple,
) -> None:
    """Paint the walls and the floor. Depths are along the optical axis."""
    width, height = canvas.shape
    eye_x, eye_y, eye_height, yaw = eye
    cos, sin = math.cos(yaw), math.sin(yaw)
    room_cos, room_sin = math.cos(scene.room[2]), math.sin(scene.room[2])
    east, north = eye_x - scene.room[0], eye_y - scene.room[1]
    along = east * room_cos + north * room_sin
    across = north * room_cos - east * room_sin
    for column in range(width):
        right = (column + 0.5 - width / 2) / focal
        ray_x, ray_y = cos + right * sin, sin - right * cos
        ray_along = ray_x * room_cos + ray_y * room_sin + 1e-9
        ray_across = ray_y * room_cos - ray_x * room_sin + 1e-9
        to_end = (math.copysign(scene.room_reach[0], ray_along) - along) / ray_along
        to_side = (math.copysign(scene.room_reach[1], ray_across) - across) / ray_across
        depth = max(min(to_end, to_side), 0.02)
        on_wall = along + across + depth * (ray_along + ray_across)
        light = 1.0 if to_end < to_side else 1.0 - 0.5 * scene.side_light
        horizon = horizons[column]
        footprint = depth / focal
        pixels = canvas[column]
        showing = clear[column]
        foot = horizon + eye_height / footprint
        crown = horizon
        crown -= (scene.wall_height - eye_height) / footprint
        wall = _sheet(scene.wall, textures, footprint)
        above = _sheet(scene.above_wall, textures, footprint)
        for row in _rows(0.0, foot, height):
            if showing[row] == 0:
                continue
            down = (row + 0.5 - horizon) * footprint
            shade = 0.0
            beyond = _covered(row, -1.0, crown)
            if beyond < 1:
                shade = (1 - beyond) * light * _albedo(scene.wall, wall, on_wall, down)
            if beyond > 0:
                shade += beyond * _albedo(scene.above_wall, above, on_wall, down)
            pixels[row] += showing[row] * min(foot - row, 1.0) * shade
        floor = wall
        sharpen_at = -1.0
        spread = eye_height * math.sqrt(focal)
        for row in _rows(foot, height, height):
            if showing[row] == 0:
                continue
            below = max(row + 0.5 - horizon, 0.5)
            nearness = np.float32(1) / np.float32(below)
            reach = focal * eye_height * nearness
            # A floor pixel is far longer than it is wide; this is the mean of the two.
            footprint = spread * nearness * np.sqrt(nearness)
            if below > sharpen_at:
                floor = _sheet(scene.floor, textures, footprint)
                sharpen_at = 1.4 * below
            x, y = eye_x + reach * ray_x, eye_y + reach * ray_y
            shade = _floor(scene, floor, line_map, x, y, footprint)
            pixels[row] += showing[row] * min(row + 1.0 - foot, 1.0) * shade


@_painter
def _cylinder(
    canvas: np.ndarray,
    clear: np.ndarray,
    scene: np.record,
    part: np.record,
    placed: np.ndarray,
    eye: tuple,
    focal: float,
    horizons: np.ndarray,
    textures: np.ndarray,
) -> None:
    """Paint one part, as a level camera sees it."""
    width, height = canvas.shape
    ahead = placed[0]
    aside = placed[1]
    part_yaw = placed[3]
    _, _, eye_height, eye_yaw = eye
    distance = math.hypot(ahead, aside)
    surface = part.surface
    steps = scene.edge_steps
    if distance <= part.radius:
        return
    bearing = math.atan2(aside, ahead)
    spread = math.asin(part.radius / distance)
    if abs(bearing) - spread > 1.4:
        return
    start = _edge(width / 2 + focal * math.tan(max(bearing - spread, -1.5)), steps)
    end = _edge(width / 2 + focal * math.tan(min(bearing + spread, 1.5)), steps)
    sheet = _sheet(surface, textures, (distance - part.radius / 2) / focal)
    for column in range(max(int(start), 0), min(math.ceil(end), width)):
        right = ((max(start, column) + min(end, column + 1)) / 2 - width / 2) / focal
        stretch = 1 + right * right
        closest = (ahead + right * aside) / stretch
        chord = math.sqrt(max(closest**2 - (distance**2 - part.radius**2) / stretch, 0.0))
        near, far = max(closest - chord, 1e-3), max(closest + chord, 1e-3)
        # The surface's normal here, as a yaw in `map`.
        normal = eye_yaw - math.atan2(near * right - aside, near - ahead)
        facing = chord * math.sqrt(stretch) / part.radius
        lit = max(math.cos(normal - scene.light_direction), 0.0)
        light = 1 + scene.side_light * (lit - 0.6) + scene.head_light * (facing - 0.8)
        glint = scene.gloss * (lit * facing) ** 8 * part.opacity
        around = ((normal - part_yaw) % (2 * math.pi)) * part.radius
        horizon = horizons[column]
        pixels = canvas[column]
        showing = clear[column]
        over = focal * (eye_height - part.top)
        under = focal * (eye_height - part.bottom)
        side_top = horizon + over / near
        side_bottom = horizon + under / near
        top = _edge(min(side_top, horizon + over / far), steps)
        bottom = _edge(max(side_bottom, horizon + under / far), steps)
        cap = surface.shade * (scene.cap_light if over > 0 else 0.4)
        opacity = part.opacity * _covered(column, start, end)
        # Rows wholly on a plain side are all alike, and the compiler vectorises them.
        first = np.ceil(max(side_top, top))
        last = np.floor(min(side_bottom, bottom))
        if surface.contrast != 0 or first >= last:
            first = last = np.floor(bottom)
        plain = np.float32(opacity * (light * surface.shade + glint))
        hides = np.float32(opacity)
        for row in _rows(first, last, height):
            pixels[row] += showing[row] * plain
            showing[row] *= np.float32(1) - hides
        for row in _rows(top, bottom, height):
            if showing[row] == 0 or first <= row < last:
                continue
            covered = _covered(row, top, bottom)
            side = min(_covered(row, side_top, side_bottom), covered)
            paint = (covered - side) * cap
            if side > 0:
                down = (row + 0.5 - horizon) * near / focal
                paint += side * (light * _albedo(surface, sheet, around, down) + glint)
            pixels[row] += showing[row] * opacity * paint
            showing[row] *= 1 - opacity * covered


@_compiled
def _tops(
    canvases: np.ndarray,
    scenes: np.ndarray,
    robots: np.ndarray,
    viewer: int,
    eyes: np.ndarray,
    focal_length: float,
    textures: np.ndarray,
    line_map: tuple,
) -> None:
    for shot in range(len(canvases)):
        scene = scenes[shot]
        eye = _eye(eyes[shot])
        placed = _placed(scene, robots[shot], eye)
        _top(canvases[shot], scene, placed, eye, focal_length * scene.zoom, textures, line_map)


@_painter
def _top(
    canvas: np.ndarray,
    scene: np.record,
    placed: np.ndarray,
    eye: tuple,
    focal: float,
    textures: np.ndarray,
    line_map: tuple,
) -> None:
    width, height = canvas.shape
    eye_x, eye_y, eye_height, yaw = eye
    cos, sin = math.cos(yaw), math.sin(yaw)
    middle_x = width / 2 + focal * scene.roll_error
    middle_y = height / 2 + focal * scene.pitch_error
    footprint = eye_height / focal
    floor = _sheet(scene.floor, textures, footprint)
    for column in range(width):
        right = (column + 0.5 - middle_x) * footprint
        for row in range(height):
            ahead = (middle_y - row - 0.5) * footprint
            x, y = eye_x + ahead * cos + right * sin, eye_y + ahead * sin - right * cos
            canvas[column, row] = _floor(scene, floor, line_map, x, y, footprint)
    for index in range(scene.part_count):
        part = scene.parts[index]
        turned = placed[index, 3] - yaw
        # The disc at its foot stands in for the side, which shows away from the image's middle.
        for face in range(0 if part.top - part.bottom > 0.004 else 1, 2):
            scale = focal / max(eye_height - (part.top if face else part.bottom), 0.05)
            centre = (middle_x + scale * placed[index, 1], middle_y - scale * placed[index, 0])
            light = scene.cap_light if face else 1 - 0.6 * scene.side_light
            _disc(canvas, part, centre, scale, turned, light, textures)


@_painter
def _disc(
    canvas: np.ndarray,
    part: np.record,
    centre: tuple,
    scale: float,
    turned: float,
    light: float,
    textures: np.ndarray,
) -> None:
    """Paint one face of a part from above, at `scale` pixels per metre."""
    width, height = canvas.shape
    (centre_x, centre_y) = centre
    radius = part.radius * scale
    sheet = _sheet(part.surface, textures, 1 / scale)
    cos, sin = math.cos(turned) / scale, math.sin(turned) / scale
    rows = range(max(int(centre_y - radius - 1), 0), min(int(centre_y + radius + 2), height))
    for column in range(max(int(centre_x - radius - 1), 0), min(int(centre_x + radius + 2), width)):
        for row in rows:
            right, up = column + 0.5 - centre_x, centre_y - row - 0.5
            covered = min(radius + 0.5 - math.sqrt(right * right + up * up), 1.0, 2 * radius)
            if covered > 0:
                x, y = up * cos - right * sin, up * sin + right * cos
                shade = light * _albedo(part.surface, sheet, x, y)
                canvas[column, row] += part.opacity * covered * (shade - canvas[column, row])


@_compiled
def _develop(
    canvases: np.ndarray, scenes: np.ndarray, noise: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """What lens and sensor make of the light: uint8 (scene, row, column)."""
    count, width, height = canvases.shape
    images = np.empty((count, height, width), np.uint8)
    levels = np.empty(height, np.uint8)
    blurred = np.empty(height + 2, np.float32)
    falloff = np.empty(height, np.float32)
    for shot in range(count):
        canvas = canvases[shot]
        scene = scenes[shot]
        image = images[shot]
        start = starts[shot]
        beside = scene.blur
        own = np.float32(1 - 2 * scene.blur)
        tone = scene.tone
        exposure = 255 * (1 + scene.flicker * noise[start])
        grain = np.float32(255 * scene.noise)
        for row in range(height):
            down = (row + 0.5) / height - 0.5
            falloff[row] = exposure * down * (scene.light_slope[1] - scene.vignette * down)
        for column in range(width):
            left, right = canvas[max(column - 1, 0)], canvas[min(column + 1, width - 1)]
            pixels = canvas[column]
            grains = noise[start + column * height :]
            for row in range(height):
                blurred[row + 1] = own * pixels[row] + beside * (left[row] + right[row])
            blurred[0], blurred[-1] = blurred[1], blurred[-2]
            across = (column + 0.5) / width - 0.5
            slope = across * (scene.light_slope[0] - scene.vignette * across)
            gain = np.float32(exposure * (1 + slope))
            for row in range(height):
                light = own * blurred[row + 1] + beside * (blurred[row] + blurred[row + 2])
                level = light * (gain + falloff[row]) + grain * grains[row] + np.float32(0.5)
                levels[row] = np.uint8(min(max(level, np.float32(0)), np.float32(255)))
            for row in range(height):
                image[row, column] = tone[levels[row]]
    return images
