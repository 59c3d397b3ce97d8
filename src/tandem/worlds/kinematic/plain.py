"""What a robot's camera sees of a scene in the kinematic world's one plain room."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.robots.appearance.meshes import Piece, block, by_colour
from tandem.robots.appearance.models import pieces_of
from tandem.robots.appearance.solids import Mesh, Paint, shade_of
from tandem.robots.motion import compose, relative
from tandem.robots.robot_type import RobotType
from tandem.vision.camera import Camera
from tandem.worlds.kinematic import rays
from tandem.worlds.kinematic.columns import Renderer
from tandem.worlds.kinematic.records import MAX_PARTS, SCENE, Part, Surface, set_parts
from tandem.worlds.kinematic.textures import texture_bank
from tandem.worlds.scene import WALL_HEIGHT, Block, Scene

SUPERSAMPLING = 2
"""Samples each way in a pixel, for what is drawn from meshes."""
WALL_COLOUR = 0.8, 0.8, 0.8


class PlainView:
    """E-pucks before a level camera are stacked cylinders, for speed. The rest is meshes."""

    def __init__(self, scene: Scene, viewer: int) -> None:
        camera = scene.robots[viewer].camera
        assert camera
        self._scene = scene
        self._viewer = viewer
        self._camera = camera
        self._textures = texture_bank(1)
        self._renderer = Renderer(camera, self._textures, scene.tapes)
        types = [robot.type for robot in scene.robots]
        stacked = all(one.look == "epuck" for one in types) and 3 * len(types) <= MAX_PARTS
        stacked &= not (
            camera.pitch_deg or scene.walls or scene.props or scene.map or scene.obstacles
        )
        self.record = _room(scene, camera, types if stacked else [])
        self._bodies: list[Sequence[Piece]] = []
        """The robots and props, and then the fixed blocks."""
        if not stacked:
            self._bodies += [by_colour(pieces_of(one)) for one in types]
            self._bodies += [[_mesh_of(prop.block)] for prop in scene.props]
        self._block_poses: list[np.ndarray] = []
        for wall in scene.walls:
            self.add_block(wall)
        self._light = np.zeros(1, rays.LIGHT)[0]
        self._light["direction"] = (0.6, 0, 0.8)
        self._light["ambient"] = 0.6
        self._light["diffuse"] = self._light["head"] = 0.3

    def add_block(self, fixed: Block) -> None:
        self._bodies.append([_mesh_of(fixed)])
        self._block_poses.append(fixed.pose)

    def draw(self, poses: np.ndarray) -> np.ndarray:
        """Grey images, for the robots and props at each of `poses` (images, bodies, 3)."""
        frames = self._renderer.draw(np.repeat(self.record, len(poses)), poses, self._viewer)
        for frame, own in zip(frames, poses if self._bodies else (), strict=False):
            shade, opacity = cv2.split(self._foreground(own))
            frame[:] = (255 * shade + (1 - opacity) * frame).clip(0, 255)
        return frames

    def _foreground(self, poses: np.ndarray) -> np.ndarray:
        camera = self._camera
        viewer = poses[self._viewer]
        pieces = [self._visible_walls(viewer)] if self._scene.map else []
        everything = np.array([*poses, *self._block_poses])
        for index, (x, y, yaw) in enumerate(relative(viewer, everything).tolist()):
            cos, sin = math.cos(yaw), math.sin(yaw)
            turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
            if index != self._viewer or camera.view == "top":
                pieces += [piece.moved((x, y, 0), turn) for piece in self._bodies[index]]
        meshes = [Mesh(v, faces, Paint(shade_of(colour))) for v, faces, colour in pieces]
        size = camera.width, camera.height
        reach = camera.width / 2 / camera.focal_length
        eye = rays.Eye(
            camera.position, camera.axes, reach, (SUPERSAMPLING * size[0], SUPERSAMPLING * size[1])
        )
        fine = rays.draw(meshes, eye, self._light, self._textures[:, 0].copy())
        return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)

    def _visible_walls(self, viewer: np.ndarray) -> Piece:
        """The map's walls in the viewer's frame, as a panel between each two rays that hit one.

        That takes the same time for any map, where a mesh of all its walls would not.
        """
        camera = self._camera
        assert self._scene.map
        half_view = math.radians(0.55 * camera.fov_deg + abs(camera.pitch_deg))
        half_view = math.pi if camera.view == "top" else half_view
        angles = math.radians(camera.yaw_deg or 0) + np.linspace(
            -half_view, half_view, camera.width
        )
        eye = compose(viewer, np.append(camera.position[:2], 0))
        ranges = self._scene.map.cast(eye[:2], viewer[2] + angles, math.inf)
        hit = np.isfinite(ranges)
        feet = complex(*camera.position[:2]) + np.where(hit, ranges, 0) * np.exp(1j * angles)
        heights = np.tile([0, WALL_HEIGHT], len(feet))
        vertices = np.column_stack([feet.real.repeat(2), feet.imag.repeat(2), heights])
        # A face is shaded by its first corner, so both of a panel's begin on the floor.
        faces = 2 * np.flatnonzero(hit[:-1] & hit[1:])[:, None] + [0, 1, 2, 2, 1, 3]
        return Piece(
            vertices.astype(np.float32), faces.reshape(-1, 3).astype(np.int32), WALL_COLOUR
        )


def _mesh_of(standing: Block) -> Piece:
    return block(np.divide(standing.size, 2), standing.colour).moved((0, 0, standing.size[2] / 2))


def _room(scene: Scene, camera: Camera, epucks: Sequence[RobotType]) -> np.void:
    """A dark line on a pale floor, and grey e-pucks, through a perfect camera."""
    record = np.zeros(1, SCENE)[0]
    record["floor"] = Surface(0.8)
    record["wall"] = Surface(0.6)
    record["above_wall"] = Surface(0.95)
    middle, radius = scene.floor
    record["room"] = middle.real, middle.imag, 0
    record["room_reach"] = max(1.5 * scene.scale, 1.2 * radius)
    record["wall_height"] = 0.2 * scene.scale
    record["line_shade"] = 0.1
    record["line_width"] = scene.tapes[0].width if scene.tapes else 0
    record["side_light"] = record["head_light"] = 0.3
    record["cap_light"] = 1.1
    record["zoom"] = 1
    record["tone"] = np.arange(256)
    record["pitch_error"] = -math.tan(math.radians(camera.pitch_deg))
    parts = [
        Part(robot, 0, 0, epuck.outer_radius - inset, bottom, top, 1, Surface(shade))
        for robot, epuck in enumerate(epucks)
        for inset, bottom, top, shade in (
            (0.001, 0.002, 0.034, 0.4),
            (0, 0.034, 0.038, 0.9),
            (0.001, 0.038, epuck.size.height, 0.2),
        )
    ]
    set_parts(record, parts, camera.mount_height)
    return record
