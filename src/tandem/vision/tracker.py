"""Robots' poses in `map`, from the images of a fixed overhead camera."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.vision.anchoring import Anchoring
from tandem.vision.arena import SQUARE, Arena, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.camera_pose import AnchorView, CameraPose
from tandem.vision.detection import Detector, Sighting

MAX_SIZE_ERROR = 0.1
"""A marker that seems this much larger or smaller than its `size` is reported."""


class Pose(NamedTuple):
    """A robot's centre and heading in `map`, in metres and radians."""

    x: float
    y: float
    yaw: float


@dataclass(frozen=True)
class Tracking:
    """What one image shows."""

    poses: dict[str, Pose]
    """By name, for the robots seen exactly once in this image. Empty while `camera` is None."""
    sightings: tuple[Sighting, ...]
    """Every marker found, whether or not the arena lists it."""
    duplicates: tuple[int, ...]
    """The arena's ids that were seen more than once. None of their sightings is used."""
    anchors: tuple[int, ...]
    """The anchors seen in this image."""
    anchor_fit_mm: float | None
    """RMS distance on the floor from the anchors' corners to where the arena puts them."""
    camera: CameraPose | None
    """Kept while anchors are hidden. None while it is unknown, and `problems` then says why."""
    bumped: bool
    """The camera is not where it was in the image before."""
    problems: tuple[str, ...]
    """Sentences for the person at the bench. A robot that is out of sight is not among them."""

    @property
    def gists(self) -> dict[str, str]:
        """Each problem, by its text without the figures that change from frame to frame."""
        return {re.sub(r"[\d.]+(?= m|%)", "", problem): problem for problem in self.problems}

    @property
    def marker_px(self) -> dict[int, float]:
        """Each marker's side in pixels, by id."""
        return {sighting.id: sighting.side_px for sighting in self.sightings}


class Tracker:
    """Give `track` the images of one camera, in order.

    Set `rectified` for images that have been undistorted already. Where the lens bends enough to
    matter, the anchors show that too.
    """

    def __init__(self, arena: Arena, calibration: Calibration, rectified: bool = False) -> None:
        self.arena = arena
        self._calibration = calibration.rectified() if rectified else calibration
        self._detector = Detector(arena.dictionary)
        self._lens, self._anchoring = self._calibration, Anchoring(arena)

    def track(self, image: np.ndarray) -> Tracking:
        """Track in a uint8 image, grey (H, W) or RGB (H, W, 3).

        Raises TandemError if the calibration does not fit the image's size.
        """
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if grey.shape != (self._lens.image_height, self._lens.image_width):
            self._lens = self._calibration.resized(*grey.shape[::-1])
            self._anchoring = Anchoring(self.arena)
        sightings = self._detector(grey, self._lens)
        counts = Counter(sighting.id for sighting in sightings)
        once = {sighting.id: sighting.corners for sighting in sightings if counts[sighting.id] == 1}
        duplicates = tuple(marker.id for marker in self.arena.markers if counts[marker.id] > 1)
        anchors = {anchor.id: once[anchor.id] for anchor in self.arena.anchors if anchor.id in once}

        fix, bumped = self._anchoring.update(self._lens, anchors)
        problems = [
            f"id {id_} is seen {counts[id_]} times, so it is not used" for id_ in duplicates
        ]
        problems += fix.problems
        poses, fit_mm = {}, fix.fit_mm
        if fix.camera:
            lens = self._lens.rectified() if fix.rectified else self._lens
            if used := [a for a in self.arena.anchors if a.id in anchors and a.id in fix.used]:
                pixels = np.array([anchors[anchor.id] for anchor in used])
                fit_mm = AnchorView(lens, used, pixels).fit_mm(fix.camera)
            robots = [robot for robot in self.arena.robots if robot.id in once]
            all_rays = lens.rays(np.reshape([once[robot.id] for robot in robots], (-1, 4, 2)))
            for robot, rays in zip(robots, all_rays, strict=True):
                corners = fix.camera.cut(rays, robot.height)
                if np.isfinite(corners).all():
                    poses[robot.name] = _pose(robot, corners)
                    problems += _size_problems(robot, corners)
        return Tracking(
            poses=poses,
            sightings=tuple(sightings),
            duplicates=duplicates,
            anchors=tuple(anchors),
            anchor_fit_mm=fit_mm,
            camera=fix.camera,
            bumped=bumped,
            problems=tuple(problems),
        )


def _pose(robot: RobotMarker, corners: np.ndarray) -> Pose:
    """The pose that puts a robot's marker nearest to `corners`, given as x + iy."""
    heading = np.exp(1j * (np.angle(np.vdot(SQUARE, corners)) - robot.turn))
    centre = complex(corners.mean() - heading * complex(*robot.offset))
    return Pose(centre.real, centre.imag, float(np.angle(heading)))


def _size_problems(robot: RobotMarker, corners: np.ndarray) -> list[str]:
    size = abs(np.vdot(SQUARE, corners)) / 2
    if abs(size / robot.size - 1) <= MAX_SIZE_ERROR:
        return []
    return [
        f"{robot.name}'s marker would be {size:.2g} m wide at height {robot.height:g}, but its "
        f"size is {robot.size:g}; measure both, since a wrong height shifts the pose"
    ]
