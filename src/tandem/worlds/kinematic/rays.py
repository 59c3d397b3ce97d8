"""A compiled ray caster that draws solids and meshes on a clear ground."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from tandem.robots.appearance.solids import BALL, BOX, Mesh, Shape, Solid
from tandem.worlds.kinematic.textures import SIZE

_jit: Any = functools.partial(numba.njit, cache=True, fastmath=True, error_model="numpy")

PAINT = np.dtype([(name, "f8") for name in ("shade", "opacity", "pattern", "gloss")])
SOLID = np.dtype(
    [
        ("shape", "i4"),
        ("centre", "f8", 3),
        ("halves", "f8", 3),
        ("paint", PAINT),
        ("yaw", "f8"),
        ("roll", "f8"),
        ("taper", "f8"),
    ]
)
LIGHT = np.dtype(
    [
        ("direction", "f8", 3),  # towards the lamp
        ("ambient", "f8"),
        ("diffuse", "f8"),
        ("head", "f8"),  # from the eye
        ("texels", "f8"),  # per metre
        ("shadow", "f8"),  # the share of the floor's light that it takes
        ("shadow_reach", "f8", 2),  # where on the floor the shadow of the top falls
        ("shadow_radius", "f8"),
        ("shadow_blur", "f8"),
    ]
)
_FAR = 1e9


class Eye(NamedTuple):
    place: np.ndarray
    axes: np.ndarray
    """Columns that point right, down and ahead."""
    reach: float
    """The tangent of half the view's width."""
    size: tuple[int, int]


def draw(shapes: Sequence[Shape], eye: Eye, light: np.void, textures: np.ndarray) -> np.ndarray:
    """float32 (row, column, 2): brightness times opacity, and opacity."""
    (width, height) = eye.size
    place = eye.place.astype(float)
    axes = eye.axes.astype(float)
    image = np.zeros((height, width, 2), np.float32)
    depths = np.full((height, width), _FAR)
    step = 2 * eye.reach / width
    # From (column, row, 1) to a ray.
    rays = axes @ [[step, 0, step * (1 - width) / 2], [0, step, step * (1 - height) / 2], [0, 0, 1]]
    for index, mesh in enumerate(shape for shape in shapes if isinstance(shape, Mesh)):
        paint = np.array([mesh.paint], PAINT)[0]
        texture = textures[index % len(textures)]
        corners = mesh.vertices, (mesh.vertices - place) @ axes, mesh.faces
        _rasterise(image, depths, *corners, paint, place, rays, step, light, texture)

    def drawing_order(solid: Solid) -> tuple[bool, float]:
        clear = solid.paint.opacity < 1
        away = math.dist(solid.centre, place)
        return clear, -away if clear else away

    solids = sorted((shape for shape in shapes if isinstance(shape, Solid)), key=drawing_order)
    _cast(image, depths, np.array(solids, SOLID), place, axes, rays, step, light, textures)
    return image


@_jit(nogil=True)
def _cast(
    image: np.ndarray,
    depths: np.ndarray,
    solids: np.ndarray,
    eye: np.ndarray,
    axes: np.ndarray,
    rays: np.ndarray,
    step: float,
    light: np.record,
    textures: np.ndarray,
) -> None:
    """Opaque solids must come first, and then clear ones from far to near."""
    for index in range(len(solids)):
        texture = textures[index % len(textures)]
        _draw(image, depths, solids[index], eye, axes, rays, step, light, texture)
    if light.shadow > 0:
        _shade_floor(image, eye, rays, light)


@_jit(nogil=True)
def _rasterise(
    image: np.ndarray,
    depths: np.ndarray,
    vertices: np.ndarray,
    seen: np.ndarray,
    faces: np.ndarray,
    paint: np.record,
    eye: np.ndarray,
    rays: np.ndarray,
    step: float,
    light: np.record,
    texture: np.ndarray,
) -> None:
    """`seen` are the vertices in the eye's own axes. Each face is flat, and has two sides."""
    height, width = depths.shape
    for face in faces:
        a, b, c = _point(seen, face[0]), _point(seen, face[1]), _point(seen, face[2])
        nearest = min(a[2], b[2], c[2])
        left = 0.0
        right = 1.0 * width
        top = 0.0
        bottom = 1.0 * height
        if nearest > 1e-4:
            xs, ys = (
                (a[0] / a[2], b[0] / b[2], c[0] / c[2]),
                (a[1] / a[2], b[1] / b[2], c[1] / c[2]),
            )
            left, right = min(xs) / step + width / 2 + 0.5, max(xs) / step + width / 2 + 0.5
            top, bottom = min(ys) / step + height / 2 + 0.5, max(ys) / step + height / 2 + 0.5
        left, right, top, bottom = max(left, 0), min(right, width), max(top, 0), min(bottom, height)
        if max(a[2], b[2], c[2]) <= 0 or int(left) >= int(right) or int(top) >= int(bottom):
            continue
        # A ray meets the face where it is a sum of the three corners with no negative weight.
        for_a, for_b, for_c = _cross(b, c), _cross(c, a), _cross(a, b)
        volume = _dot(a, for_a)
        p, q, r = _point(vertices, face[0]), _point(vertices, face[1]), _point(vertices, face[2])
        normal = _cross(
            (q[0] - p[0], q[1] - p[1], q[2] - p[2]), (r[0] - p[0], r[1] - p[1], r[2] - p[2])
        )
        if volume == 0 or _dot(normal, normal) == 0:
            continue
        side = math.copysign(1.0, volume)
        unit = -side / math.sqrt(_dot(normal, normal))
        lit = max(
            unit * _dot(normal, (light.direction[0], light.direction[1], light.direction[2])), 0.0
        )
        facing = min(abs(volume * unit) / math.sqrt(_dot(a, a)), 1.0)
        for row in range(int(top), int(bottom)):
            for column in range(int(left), int(right)):
                ray = step * (column + 0.5 - width / 2), step * (row + 0.5 - height / 2), 1.0
                u, v, w = side * _dot(ray, for_a), side * _dot(ray, for_b), side * _dot(ray, for_c)
                depth = abs(volume) / (u + v + w)
                if min(u, v, w) < 0 or depth >= depths[row, column]:
                    continue
                x = eye[0] + depth * (rays[0, 0] * column + rays[0, 1] * row + rays[0, 2])
                y = eye[1] + depth * (rays[1, 0] * column + rays[1, 1] * row + rays[1, 2])
                z = eye[2] + depth * (rays[2, 0] * column + rays[2, 1] * row + rays[2, 2])
                level = abs(normal[2] * unit) > 0.9
                image[row, column, 0] = _shade(paint, light, texture, (x, y, z), level, lit, facing)
                image[row, column, 1] = 1
                depths[row, column] = depth


@_jit(inline="always")
def _point(points: np.ndarray, index: int) -> tuple:
    return float(points[index, 0]), float(points[index, 1]), float(points[index, 2])


@_jit(inline="always")
def _cross(a: tuple, b: tuple) -> tuple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_jit(inline="always")
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_jit(inline="always")
def _shade(
    paint: np.record,
    light: np.record,
    texture: np.ndarray,
    at: tuple,
    level: bool,
    lit: float,
    facing: float,
) -> float:
    """`lit` and `facing` are the cosines from the surface's normal to the lamp and to the eye."""
    (x, y, z) = at
    shade = paint.shade
    if paint.pattern > 0:
        u, v = int((x + 0.7 * y) * light.texels + 4096), int((z + 0.05 * x) * light.texels)
        if level:
            u, v = int(x * light.texels + 4096), int(y * light.texels + 4096)
        texel = texture[(v + 4096) & (SIZE - 1), u & (SIZE - 1)]
        shade = max(shade + paint.pattern * (texel - 128.0) / 100, 0.0)
    shade *= light.ambient + light.diffuse * lit + light.head * facing
    return shade + paint.gloss * (lit * facing) ** 6


@_jit
def _draw(
    image: np.ndarray,
    depths: np.ndarray,
    solid: np.record,
    eye: np.ndarray,
    axes: np.ndarray,
    rays: np.ndarray,
    step: float,
    light: np.record,
    texture: np.ndarray,
) -> None:
    cos, sin = math.cos(solid.yaw), math.sin(solid.yaw)
    level, tipped = math.cos(solid.roll), math.sin(solid.roll)
    own = np.array(
        [[cos, sin, 0], [-sin * level, cos * level, tipped], [sin * tipped, -cos * tipped, level]]
    )
    # In the solid's own frame, scaled so that it reaches from -1 to 1.
    a, b, c = solid.halves[0], solid.halves[1], solid.halves[2]
    local = np.zeros((3, 3))
    start = np.zeros(3)
    lamp = np.zeros(3)
    for i in range(3):
        for k in range(3):
            start[i] += own[i, k] * (eye[k] - solid.centre[k]) / solid.halves[i]
            lamp[i] += own[i, k] * light.direction[k]
            for j in range(3):
                local[i, j] += own[i, k] * rays[k, j] / solid.halves[i]
    x0, y0, z0 = start[0], start[1], start[2]
    paint = solid.paint
    shape = solid.shape
    taper = solid.taper
    left, right, top, bottom = _bounds(solid, own, eye, axes, step, depths.shape)
    for row in range(top, bottom):
        for column in range(left, right):
            dx = local[0, 0] * column + local[0, 1] * row + local[0, 2]
            dy = local[1, 0] * column + local[1, 1] * row + local[1, 2]
            dz = local[2, 0] * column + local[2, 1] * row + local[2, 2]
            if shape == BOX:
                depth, nx, ny, nz = _hit_box(x0, y0, z0, dx, dy, dz)
            elif shape == BALL:
                depth, nx, ny, nz = _hit_ball(x0, y0, z0, dx, dy, dz)
            else:
                depth, nx, ny, nz = _hit_cylinder(x0, y0, z0, dx, dy, dz, taper)
            if not 0 < depth < depths[row, column]:
                continue
            nx, ny, nz = nx / a, ny / b, nz / c
            unit = 1 / math.sqrt(nx * nx + ny * ny + nz * nz)
            lit = max(unit * (nx * lamp[0] + ny * lamp[1] + nz * lamp[2]), 0.0)
            facing = max(-unit * (nx * dx * a + ny * dy * b + nz * dz * c), 0.0)
            at = a * (x0 + depth * dx), b * (y0 + depth * dy), c * (z0 + depth * dz)
            shade = _shade(paint, light, texture, at, abs(nz * unit) > 0.9, lit, facing)
            image[row, column, 0] += paint.opacity * (shade - image[row, column, 0])
            image[row, column, 1] += paint.opacity * (1 - image[row, column, 1])
            if paint.opacity == 1:
                depths[row, column] = depth


@_jit
def _bounds(
    solid: np.record, own: np.ndarray, eye: np.ndarray, axes: np.ndarray, step: float, shape: tuple
) -> tuple[int, int, int, int]:
    """The columns and rows that the solid's box can touch."""
    height, width = shape
    left = _FAR
    right = -_FAR
    top = _FAR
    bottom = -_FAR
    wide = 1 + abs(solid.taper)
    for corner in range(8):
        x = y = z = 0.0
        for k in range(3):
            point = solid.centre[k] - eye[k]
            for i in range(3):
                half = solid.halves[i] * (wide if i < 2 else 1.0)
                point += own[i, k] * (half if corner >> i & 1 else -half)
            x, y, z = x + point * axes[k, 0], y + point * axes[k, 1], z + point * axes[k, 2]
        if z < 1e-4:
            return 0, width, 0, height
        x, y = x / z / step + width / 2, y / z / step + height / 2
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    return (
        int(max(left, 0)),
        int(min(right + 1, width)),
        int(max(top, 0)),
        int(min(bottom + 1, height)),
    )


@_jit(inline="always")
def _hit_box(x: float, y: float, z: float, dx: float, dy: float, dz: float) -> tuple:
    """Each of these gives the depth at which a ray enters, or -1, and the normal there."""
    over_x, over_y, over_z = 1 / (dx + 1e-12), 1 / (dy + 1e-12), 1 / (dz + 1e-12)
    in_x, in_y = -x * over_x - abs(over_x), -y * over_y - abs(over_y)
    in_z = -z * over_z - abs(over_z)
    depth = max(in_x, in_y, in_z)
    if depth > min(in_x + 2 * abs(over_x), in_y + 2 * abs(over_y), in_z + 2 * abs(over_z)):
        return -1.0, 0.0, 0.0, 0.0
    if depth == in_x:
        return depth, -dx, 0.0, 0.0
    return (depth, 0.0, -dy, 0.0) if depth == in_y else (depth, 0.0, 0.0, -dz)


@_jit(inline="always")
def _hit_ball(x: float, y: float, z: float, dx: float, dy: float, dz: float) -> tuple:
    square = dx * dx + dy * dy + dz * dz
    middle = x * dx + y * dy + z * dz
    chord = middle * middle - square * (x * x + y * y + z * z - 1)
    if chord < 0:
        return -1.0, 0.0, 0.0, 0.0
    depth = (-middle - math.sqrt(chord)) / square
    return depth, x + depth * dx, y + depth * dy, z + depth * dz


@_jit(inline="always")
def _hit_cylinder(
    x: float, y: float, z: float, dx: float, dy: float, dz: float, taper: float
) -> tuple:
    if abs(z) > 1:
        end = math.copysign(1.0, z)
        depth = (end - z) / (dz + 1e-12)
        if (x + depth * dx) ** 2 + (y + depth * dy) ** 2 <= (1 + taper * end) ** 2:
            return depth, 0.0, 0.0, end
    radius = 1 + taper * z
    growth = taper * dz
    square = dx * dx + dy * dy - growth * growth
    middle = x * dx + y * dy - radius * growth
    chord = middle * middle - square * (x * x + y * y - radius * radius)
    if chord < 0:
        return -1.0, 0.0, 0.0, 0.0
    depth = (-middle - math.sqrt(chord)) / square
    if abs(z + depth * dz) > 1:
        return -1.0, 0.0, 0.0, 0.0
    return depth, x + depth * dx, y + depth * dy, -taper


@_jit
def _shade_floor(image: np.ndarray, eye: np.ndarray, rays: np.ndarray, light: np.record) -> None:
    """A disc's shadow, drawn out away from the lamp. It fades towards the image's sides."""
    height, width = image.shape[:2]
    east, north = light.shadow_reach[0], light.shadow_reach[1]
    for row in range(height):
        for column in range(width):
            down = rays[2, 0] * column + rays[2, 1] * row + rays[2, 2]
            if down > -1e-6 or image[row, column, 1] == 1:
                continue
            depth = -eye[2] / down
            x = eye[0] + depth * (rays[0, 0] * column + rays[0, 1] * row + rays[0, 2])
            y = eye[1] + depth * (rays[1, 0] * column + rays[1, 1] * row + rays[1, 2])
            along = min(max((x * east + y * north) / (east**2 + north**2 + 1e-12), 0.0), 1.0)
            outside = math.hypot(x - along * east, y - along * north) - light.shadow_radius
            dark = min(max(0.5 - outside / light.shadow_blur, 0.0), 1.0)
            dark *= min(min(column, width - 1 - column, row, height - 1 - row) * 16 / width, 1.0)
            image[row, column, 1] += light.shadow * dark * (1 - image[row, column, 1])
