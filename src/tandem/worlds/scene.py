"""What a task asks a simulator for. Everything is in `map`, in metres and seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.robots.appearance.meshes import Colour, Piece, ribbon
from tandem.robots.occupancy import OccupancyMap
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import RobotType
from tandem.settings import Settings
from tandem.vision.arena import Arena, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera

MAX_PIXELS_ACROSS = 2560
OVERHEAD_MARGIN = 1.06
"""The overhead camera covers this much more than its rectangle."""
ROBOT_IDS = (*range(10, 17), 49, *range(18, 49))
"""Marker ids in DICT_4X4_50. Id 17 is left out: any white blot on black can be taken for it."""
TRACTION = 3.0
"""Newtons for each kilogram that a robot can push with before it stalls."""
WALL_HEIGHT = 2.4
"""Of a map's walls."""


class Existing(Settings):
    """A robot on two wheels that is already in CoppeliaSim's open scene."""

    body: str
    """The path of its model, such as /ePuck[1]."""
    left: str = "leftJoint"
    right: str = "rightJoint"
    """Its wheels' joints: a name within the body, or a path that begins with a slash."""
    camera: str | None = None
    """Its vision sensor. Without one, Tandem adds the policy's camera for the run."""


class Robot(NamedTuple):
    type: RobotType
    pose: np.ndarray
    camera: Camera | None = None
    existing: Existing | None = None
    """Only CoppeliaSim heeds this. The other engines build every robot."""

    @property
    def near_plane(self) -> float:
        """The depth from which its camera draws. A front camera's lies beyond its own shell."""
        camera = self.camera
        assert camera
        least = self.type.outer_radius / 3
        if camera.view == "top":
            return least
        pitch = math.radians(camera.pitch_deg)
        shell = (1.05 * self.type.outer_radius - camera.mount_ahead) * math.cos(pitch)
        return max(shell + camera.mount_height * math.sin(max(pitch, 0)) / 2, least)


class Block(NamedTuple):
    """A box that stands on the floor."""

    pose: np.ndarray
    size: tuple[float, float, float]
    colour: Colour = (0.55, 0.55, 0.6)


class Prop(NamedTuple):
    """A block that slides when so many robots push one side of it together."""

    block: Block
    pushers: int


class Obstacle(NamedTuple):
    """A fixed block that is on no map, such as a crate."""

    block: Block
    appears: float = 0.0
    """At this time, or as soon after as no robot stands in its place."""


class Tape(NamedTuple):
    """A dark line on the floor."""

    points: np.ndarray
    width: float

    def mesh(self, height: float, colour: Colour) -> Piece:
        # Given a line that ends where it began, OpenCV leaves out the stretch that closes it.
        corners = cv2.approxPolyDP(self.points[:-1].astype(np.float32), self.width / 30, False)
        return ribbon(np.vstack([corners[:, 0], self.points[-1]]), self.width, height, colour)


class Overhead(NamedTuple):
    """A camera that looks down on a rectangle of floor."""

    pose: np.ndarray
    """Of the rectangle's middle."""
    size: complex
    height: float
    pixels_per_metre: float
    """On the floor."""

    def lens(self) -> Calibration:
        sides = self.size.real, self.size.imag
        scale = OVERHEAD_MARGIN * self.pixels_per_metre
        across, down = (16 * math.ceil(side * scale / 16) for side in sides)
        if max(across, down) > MAX_PIXELS_ACROSS:
            raise TandemError(
                f"one simulated camera cannot cover {sides[0]:.1f} x {sides[1]:.1f} m; use an "
                f"arena under {MAX_PIXELS_ACROSS / scale:.0f} m across, or the kinematic backend"
            )
        return Calibration.pinhole(across, down, self.pixels_per_metre * self.height)


@dataclass(frozen=True)
class Scene:
    period: float
    """Of one step."""
    robots: Sequence[Robot]
    middle: complex
    clear: float
    """The radius of floor round `middle` that the task needs. Engines furnish what is beyond."""
    walls: Sequence[Block] = ()
    props: Sequence[Prop] = ()
    tapes: Sequence[Tape] = ()
    arena: Arena | None = None
    """The markers: its anchors, and one on each robot and prop in order."""
    overhead: Overhead | None = None
    seed: int = 0
    """Chooses the room, the colours and each robot's odometry errors."""
    posters: Sequence[np.ndarray] = ()
    """Grey pictures for the room's walls."""
    map: OccupancyMap | None = None
    """A building, in place of the engine's own room. Its occupied cells are walls."""
    obstacles: Sequence[Obstacle] = ()
    walkers: int = 0
    """How many other people there are, if robot 0 is a person."""
    route: Sequence[complex] = ()
    """The loop that they walk, as evenly spaced points."""

    @property
    def floor(self) -> tuple[complex, float]:
        """`middle` and `clear`, or with a map those of a circle that holds it and the robots."""
        if not self.map:
            return self.middle, self.clear
        corners = self.map.corners @ [1, 1j]
        points = np.append(corners, self.poses @ [1, 1j, 0])
        return corners.mean(), np.abs(points - corners.mean()).max()

    @property
    def map_walls(self) -> list[Block]:
        rectangles = self.map.rectangles if self.map else ()
        return [Block(r[:3], (r[3], r[4], WALL_HEIGHT), (0.85, 0.83, 0.78)) for r in rectangles]

    @property
    def poses(self) -> np.ndarray:
        """Where the robots start, and then the props."""
        props = [prop.block.pose for prop in self.props]
        return np.array([robot.pose for robot in self.robots] + props, float)

    def friction(self, pushers: int) -> float:
        """Newtons that a prop resists with: too much for one robot fewer, even at its end."""
        return (pushers - 0.3) * TRACTION * max(robot.type.weight for robot in self.robots)

    @property
    def has_cameras(self) -> bool:
        """Whether any robot has one, so that it matters how the room looks."""
        return any(robot.camera for robot in self.robots)

    @property
    def scale(self) -> float:
        """How many times larger its largest robot is than an e-puck."""
        largest = max(max(robot.type.size.sides) for robot in self.robots)
        return largest / shipped("epuck").size.length


def markers_on(names: Sequence[str], types: Sequence[RobotType]) -> list[RobotMarker]:
    return [
        RobotMarker(name=name, id=number, size=robot.marker_size, height=robot.marker_height)
        for number, name, robot in zip(ROBOT_IDS[: len(names)], names, types, strict=True)
    ]
