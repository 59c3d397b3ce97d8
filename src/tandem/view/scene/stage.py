"""Shapes in viser's scene, changed only where they have, and cameras that see them all."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import viser
from viser.transforms import SO3

from tandem.view.scene.markers import Key, Kind, Look, Shape, Shapes
from tandem.view.scene.shapes import ROBOTS

MIN_SPAN = 0.5
MAX_SPAN = 20_000.0
"""Metres. What is further than this from the robots is in another frame, and is not looked at."""
MARGIN = 0.08
"""Round what is shown, as a fraction of its span."""
THINNEST = 1 / 400
"""Of the span. Thinner lines and dots would vanish on a large floor."""
LABEL_SIZE = 0.25, 0.06
"""About a label's width and height, as fractions of the span."""
MAX_LABELS = 100
FLOOR_LINES = 225, 225, 225
TO_CAMERA = np.array([0.0, -0.5, 0.866])
FIELD_OF_VIEW = math.radians(40)
_LINES = Kind.LINE_STRIP, Kind.LINE_LIST


class _Drawn(NamedTuple):
    look: Look
    handle: viser.SceneNodeHandle | None
    anchor: np.ndarray
    """The point of the shape that viser takes for its origin."""


class Stage:
    """A browser draws in 32 bits, which UTM's millions of metres would leave steps of 0.5 m.

    So each shape's points are sent from its first one, and its position from the stage's origin.
    """

    def __init__(self, server: viser.ViserServer) -> None:
        self._server = server
        self._scene = server.scene
        self._drawn: dict[Key, _Drawn] = {}
        self._numbers = itertools.count()
        self._origin = np.zeros(3)
        self._half_extent = np.zeros(2)
        self._topics: set[str] = set()
        self._aimed: dict[int, float] = {}
        self._scene.configure_default_lights(cast_shadow=False)
        self._scene.configure_environment_map(None)
        self._scene.add_light_ambient("/light", intensity=1.1)

    def show(self, shapes: Shapes) -> None:
        shapes = {key: shape for key, shape in shapes.items() if _is_finite(shape)}
        robots = [shape for key, shape in shapes.items() if key.group == ROBOTS]
        robots = [one for one in robots if math.dist(one.position, robots[0].position) < MAX_SPAN]
        topics = {key.topic for key in shapes}
        if topics - self._topics or not all(map(self._is_in_view, robots)):
            self._topics |= topics
            self._frame(shapes, robots)
        for key in self._drawn.keys() - shapes.keys():
            self._remove(key)
        for key, shape in (shapes | self._labels_apart(shapes)).items():
            self._place(self._draw(key, shape.look), shape)

    def aim_cameras(self) -> None:
        """Each browser's, when it is new, when its shape changes and when the stage has grown."""
        for number, client in self._server.get_clients().items():
            camera = client.camera
            aspect = round(camera.image_width / max(camera.image_height, 1), 2)
            if not (aspect and self._half_extent.any()) or self._aimed.get(number) == aspect:
                continue
            self._aimed[number] = aspect
            across, along = self._half_extent
            _, backwards, upwards = np.abs(TO_CAMERA)
            half_height = max(across / aspect, along * upwards)
            distance = half_height / math.tan(FIELD_OF_VIEW / 2) + along * backwards
            with client.atomic():
                camera.fov = FIELD_OF_VIEW
                camera.near, camera.far = distance / 200, distance * 50
                camera.position = distance * TO_CAMERA
                camera.look_at = np.zeros(3)

    @property
    def _span(self) -> float:
        return 2 * float(self._half_extent.max())

    def _width(self, look: Look) -> float:
        return max(look.size[0], THINNEST * self._span)

    def _is_in_view(self, robot: Shape) -> bool:
        offset = np.abs(robot.position - self._origin)[:2]
        return bool((offset < self._half_extent - MARGIN * self._span / 2).all())

    def _labels_apart(self, shapes: Shapes) -> Shapes:
        """Each label moved up the screen, until it covers none of those below it."""
        width, height = np.multiply(LABEL_SIZE, self._span)
        labels = [item for item in shapes.items() if item[1].look.kind == Kind.TEXT][:MAX_LABELS]
        _, backwards, upwards = np.abs(TO_CAMERA)
        taken: list[tuple[float, float]] = []
        moved = {}

        def screen_y(label: Shape) -> float:
            return label.position[1] + label.position[2] * backwards / upwards

        for key, label in sorted(labels, key=lambda item: screen_y(item[1])):
            x, y, z = label.position
            below = [other_y + height for other_x, other_y in taken if abs(other_x - x) < width]
            lifted = max([screen_y(label), *below])
            taken.append((x, lifted))
            moved[key] = label._replace(position=(x, y + lifted - screen_y(label), z))
        return moved

    def _frame(self, shapes: Shapes, robots: list[Shape]) -> None:
        """Lay a floor under all that there is."""
        points = np.concatenate([_outline(shape) for shape in (*robots, *shapes.values())])
        if not len(points):
            return
        points = points[np.abs(points - points[0]).max(axis=1) < MAX_SPAN]
        low, high = points.min(axis=0), points.max(axis=0)
        body = max((max(robot.look.size) for robot in robots), default=0.0)
        span = max(float((high - low).max()), MIN_SPAN, 4 * body)
        self._origin = np.append((low + high) / 2, 0)
        self._half_extent = np.maximum(high - low, span / 2) / 2 + MARGIN * span + body / 2
        self._aimed.clear()
        for key in list(self._drawn):  # how thin a line may be has changed
            self._remove(key)
        # Plain lines, since viser's own grid is very slow in a browser that has no GPU.
        cell = 10.0 ** np.floor(np.log10(span / 2.5))
        first = np.floor((self._origin[:2] - self._half_extent) / cell)
        last = np.ceil((self._origin[:2] + self._half_extent) / cell)
        xs, ys = (cell * np.arange(first[i], last[i] + 1) - self._origin[i] for i in (0, 1))
        z = -0.01 * span
        lines = [[(x, ys[0], z), (x, ys[-1], z)] for x in xs]
        lines += [[(xs[0], y, z), (xs[-1], y, z)] for y in ys]
        self._scene.add_line_segments(
            "/floor", np.array(lines), FLOOR_LINES, thickness=1, thickness_units="screen"
        )

    def _draw(self, key: Key, look: Look) -> _Drawn:
        before = self._drawn.get(key)
        if before and before.look == look:
            return before
        points = np.array(look.points, float).reshape(-1, 3)
        points = points[np.isfinite(points).all(axis=1)]
        if look.kind == Kind.TRIANGLE_LIST:
            points *= look.size
        anchor = points[0] if len(points) else np.zeros(3)
        points = (points - anchor).astype(np.float32)
        handle = before.handle if before else None
        same_style = before and before.look._replace(points=look.points, text=look.text) == look
        if same_style and isinstance(handle, viser.MeshHandle) and _is_level_line(look, points):
            handle.vertices, handle.faces = _ribbon(_segments(look.kind, points), self._width(look))
        elif same_style and isinstance(handle, viser.PointCloudHandle) and len(points):
            handle.points = points
        elif same_style and isinstance(handle, viser.LabelHandle):
            handle.text = look.text
        else:
            self._remove(key)
            handle = self._add(look, points)
        self._drawn[key] = _Drawn(look, handle, anchor)
        return self._drawn[key]

    def _place(self, drawn: _Drawn, shape: Shape) -> None:
        if not drawn.handle:
            return
        position = shape.position - self._origin
        if drawn.anchor.any():
            position += SO3(np.array(shape.wxyz, float)).normalize() @ drawn.anchor
        if shape.look.kind in _LINES:  # so that a wide one does not hide a thin one along it
            position[2] -= 0.6 * self._width(shape.look)
        drawn.handle.position = position
        drawn.handle.wxyz = shape.wxyz

    def _remove(self, key: Key) -> None:
        if (drawn := self._drawn.pop(key, None)) and drawn.handle:
            drawn.handle.remove()

    def _add(self, look: Look, points: np.ndarray) -> viser.SceneNodeHandle | None:
        """None for what cannot be drawn, such as a mesh in a file."""
        scene = self._scene
        name = f"/shape{next(self._numbers)}"
        width = self._width(look)
        red, green, blue, alpha = np.clip(look.colour, 0, 1).tolist()
        colour = round(255 * red), round(255 * green), round(255 * blue)
        opacity = alpha if alpha < 1 else None
        match look.kind:
            case Kind.CUBE:
                return scene.add_box(name, colour, look.size, opacity=opacity)
            case Kind.CYLINDER:
                return scene.add_cylinder(name, 0.5, 1.0, colour, scale=look.size, opacity=opacity)
            case Kind.SPHERE:
                return scene.add_icosphere(name, 0.5, colour, scale=look.size, opacity=opacity)
            case Kind.ARROW:
                # With points, RViz reads the size as the shaft's and the head's diameters.
                length, shaft, _ = look.size
                ends = np.array([[0, 0, 0], [length, 0, 0]])
                if len(points) > 1:
                    ends, shaft = points[:2], look.size[0]
                return scene.add_arrows(
                    name,
                    ends[None],
                    colour,
                    shaft_radius=shaft / 2,
                    head_radius=shaft,
                    head_length=0.3 * float(np.linalg.norm(ends[1] - ends[0])),
                )
            case _ if _is_level_line(look, points):
                vertices, faces = _ribbon(_segments(look.kind, points), width)
                return scene.add_mesh_simple(name, vertices, faces, color=colour)
            case Kind.LINE_STRIP | Kind.LINE_LIST if len(points) > 1:
                segments = _segments(look.kind, points)
                return scene.add_line_segments(name, segments, colour, thickness=width)
            case Kind.CUBE_LIST | Kind.SPHERE_LIST | Kind.POINTS if len(points):
                return scene.add_point_cloud(
                    name, points, colour, point_size=width, precision="float32"
                )
            case Kind.TRIANGLE_LIST if len(points) > 2:
                faces = np.arange(len(points) // 3 * 3).reshape(-1, 3)
                return scene.add_mesh_simple(
                    name, points, faces, color=colour, opacity=opacity, side="double"
                )
            case Kind.TEXT:
                return scene.add_label(name, look.text, anchor="bottom-center")
        return None


def _is_finite(shape: Shape) -> bool:
    return math.isfinite(sum((*shape.position, *shape.wxyz, *shape.look.size, *shape.look.colour)))


def _outline(shape: Shape) -> np.ndarray:
    """(n, 2): points on the floor that span it."""
    look = shape.look
    points = np.array(look.points or np.outer([-0.5, 0.5], look.size), float)
    points = SO3(np.array(shape.wxyz, float)).normalize() @ points[np.isfinite(points).all(axis=1)]
    return (points + shape.position)[:, :2]


def _is_level_line(look: Look, points: np.ndarray) -> bool:
    return look.kind in _LINES and len(points) > 1 and not points[:, 2].any()


def _ribbon(segments: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of a flat rectangle round each segment.

    Without a GPU, viser's own lines take seconds a frame for a map's thousands of walls.
    """
    starts, ends = (segments @ [1, 1j, 0]).T
    along = width / 2 * np.exp(1j * np.angle(ends - starts))
    corners = np.column_stack([starts, ends, ends, starts])
    corners += np.outer(along, [-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    vertices = np.column_stack([corners.real.ravel(), corners.imag.ravel(), np.zeros(corners.size)])
    faces = 4 * np.arange(len(segments))[:, None, None] + [[0, 1, 2], [0, 2, 3]]
    return vertices.astype(np.float32), faces.reshape(-1, 3).astype(np.uint32)


def _segments(kind: int, points: np.ndarray) -> np.ndarray:
    if kind == Kind.LINE_LIST:
        return points[: len(points) // 2 * 2].reshape(-1, 2, 3)
    return np.stack([points[:-1], points[1:]], axis=1)
