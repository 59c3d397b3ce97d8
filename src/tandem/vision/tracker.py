"""Robots' poses in `map`, from the images of a fixed overhead camera."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.vision.arena import SQUARE, Arena, RobotMarker
from tandem.vision.calibration import Calibration
from tandem.vision.extrinsics.anchoring import Anchoring, CameraEstimate
from tandem.vision.extrinsics.camera_pose import AnchorView, CameraPose
from tandem.vision.markers.alignment import side_lengths
from tandem.vision.markers.detection import MIRRORED, MarkerDetector, Sighting

MAX_SIZE_ERROR = 0.03
"""How much larger or smaller than its `size` a marker may seem."""
MAX_SIZE_ERROR_SCALED = 0.01
"""With a calibration for another image size: the camera may have cropped, and not scaled."""
SIZE_NOISE_PX = 0.15
MAX_SHIFT_MM = 10.0
"""A marker that seems the wrong size gives no pose, if the cause may shift it by more than this."""
MIRROR_EVERY = 30
"""Images between looks at the mirror image, while the camera's pose is unknown."""
BUMPED = "the camera was bumped"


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
    def problems_by_kind(self) -> dict[str, str]:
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
        self.detector = MarkerDetector(arena.dictionary)
        self._lens = self._calibration
        self._anchoring = Anchoring(arena)
        self._images_without_pose = 0
        self._mirrored = False

    def track(self, image: np.ndarray) -> Tracking:
        """Track in a uint8 image, grey (H, W) or RGB (H, W, 3).

        Raises TandemError if the calibration does not fit the image's size.
        """
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if grey.shape[::-1] != self._lens.size or not self._lens.size_known:
            self._lens = self._calibration.resized(*grey.shape[::-1])
            self._anchoring = Anchoring(self.arena)
        sightings = self.detector(grey, self._lens)
        counts = Counter(sighting.id for sighting in sightings)
        unique = {
            sighting.id: sighting.corners for sighting in sightings if counts[sighting.id] == 1
        }
        duplicates = tuple(marker.id for marker in self.arena.markers if counts[marker.id] > 1)
        anchors = {
            anchor.id: unique[anchor.id] for anchor in self.arena.anchors if anchor.id in unique
        }

        estimate, bumped = self._anchoring.update(self._lens, anchors)
        problems = [
            f"id {id_} is seen {counts[id_]} times, so it is not used" for id_ in duplicates
        ]
        self._images_without_pose = 0 if estimate.camera else self._images_without_pose + 1
        if self._images_without_pose % MIRROR_EVERY == 1:
            self._mirrored = self._anchors_in(cv2.flip(grey, 1)) > len(anchors)
        mirrored = self._mirrored and not estimate.camera
        problems += [MIRRORED] if mirrored else estimate.problems
        poses: dict[str, Pose] = {}
        fit_mm = estimate.fit_mm
        if estimate.camera:
            lens = self._lens.rectified() if estimate.rectified else self._lens
            if used := [a for a in self.arena.anchors if a.id in anchors and a.id in estimate.used]:
                pixels = np.array([anchors[anchor.id] for anchor in used])
                fit_mm = AnchorView(lens, used, pixels).fit_mm(estimate.camera)
            poses, size_problems = self._locate_robots(estimate, lens, unique)
            problems += size_problems
        return Tracking(
            poses=poses,
            sightings=tuple(sightings),
            duplicates=duplicates,
            anchors=tuple(anchors),
            anchor_fit_mm=fit_mm,
            camera=estimate.camera,
            bumped=bumped,
            problems=tuple(problems),
        )

    def _locate_robots(
        self, estimate: CameraEstimate, lens: Calibration, seen: dict[int, np.ndarray]
    ) -> tuple[dict[str, Pose], list[str]]:
        """The poses that can be trusted, and the problems with markers' sizes."""
        assert estimate.camera
        robots = [robot for robot in self.arena.robots if robot.id in seen]
        all_rays = lens.rays(np.reshape([seen[robot.id] for robot in robots], (-1, 4, 2)))
        poses = {}
        problems = []
        trusted = True
        for robot, rays in zip(robots, all_rays, strict=True):
            corners = estimate.camera.intersect(rays, robot.height)
            if not np.isfinite(corners).all():
                continue
            outward = corners.mean() - complex(*estimate.camera.position[:2])
            size = _size_across(corners, outward)
            if error := self._size_error(size / robot.size, estimate, seen[robot.id]):
                problems.append(self._size_problem(robot, size))
            if 1000 * error * abs(outward) <= MAX_SHIFT_MM:
                poses[robot.name] = _pose(robot, corners)
            elif self._scaled:  # a crop shifts them all
                trusted = False
        return poses if trusted else {}, problems

    def _anchors_in(self, grey: np.ndarray) -> int:
        found = {sighting.id for sighting in self.detector(grey, self._lens)}
        return sum(anchor.id in found for anchor in self.arena.anchors)

    @property
    def _scaled(self) -> bool:
        return self._calibration.size_known and self._lens.size != self._calibration.size

    def _size_error(self, scale: float, estimate: CameraEstimate, pixels: np.ndarray) -> float:
        """How far `scale` is from 1, or zero if noise or the anchors' printer explains that.

        A wrong height or focal length scales the marker and its distance from the camera alike.
        """
        error = max(scale - max(1, estimate.print_scale), min(1, estimate.print_scale) - scale)
        # Two anchors leave the scale itself in doubt.
        strict = self._scaled and len(estimate.used) > 2
        allowed = MAX_SIZE_ERROR_SCALED if strict else MAX_SIZE_ERROR
        return error if error > allowed + SIZE_NOISE_PX / side_lengths(pixels).mean() else 0.0

    def _size_problem(self, robot: RobotMarker, size: float) -> str:
        advice = "measure both; if they are right, the calibration's focal length is not"
        if self._scaled:
            advice = (
                "if both are right, this sensor mode is cropped and not scaled from the "
                "calibration's; calibrate at {}x{}".format(*self._lens.size)
            )
        return (
            f"{robot.name}'s marker would be {size:.3f} m wide at height {robot.height:g}, but its "
            f"size is {robot.size:g}; {advice}"
        )


def _pose(robot: RobotMarker, corners: np.ndarray) -> Pose:
    """The pose that puts a robot's marker nearest to `corners`, given as x + iy."""
    heading = np.exp(1j * (np.angle(np.vdot(SQUARE, corners)) - robot.turn))
    centre = complex(corners.mean() - heading * complex(*robot.offset))
    return Pose(centre.real, centre.imag, float(np.angle(heading)))


def _size_across(corners: np.ndarray, outward: complex) -> float:
    """A marker's side, as measured at right angles to `outward`, where no tilt foreshortens it."""
    across = (corners * np.exp(-1j * np.angle(outward))).imag
    return float(abs(across @ SQUARE))
