"""Keeping a fixed camera's pose from image to image, and judging whether it can be trusted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tandem.vision.arena import Arena
from tandem.vision.calibration import Calibration
from tandem.vision.extrinsics.camera_pose import AnchorView, CameraPose

BUMP_PX = 0.75
"""An anchor whose corners are this far from where they were has moved, or the camera has."""
SETTLING_IMAGES = 16
"""Each anchor is averaged over this many images and then fixed, so that creep shows as a bump."""
GOOD_FIT_MM = 2.0
"""Above this, a better explanation is sought: a rectified image, or one misplaced anchor."""
MISPLACED_MM = 10.0
MAX_STRETCH = 0.015
MAX_FOCAL_ERROR = 0.05
FOCAL_ERROR_SIGMAS = 3.5
RECTIFIED_GAIN = 4
"""So many times better must the anchors fit without distortion, for the image to be rectified."""
OUTLIER_GAIN = 2.5
"""So many times better must the fit be without one anchor than without any other."""
MAX_UNCERTAINTY_MM = 20.0
"""At the arena's worst spot. A lone anchor, which nothing else checks, is allowed half."""


@dataclass(frozen=True)
class CameraEstimate:
    """The camera's pose, or in `problems` why there is none."""

    camera: CameraPose | None = None
    used: frozenset[int] = frozenset()
    """The anchors that the pose rests on."""
    fit_mm: float | None = None
    rectified: bool = False
    """The anchors show that the image has been undistorted already."""
    problems: tuple[str, ...] = ()
    print_scale: float = 1.0
    """How large the anchors seem against their `size`, as when a printer has shrunk the page."""


def estimate_camera(
    arena: Arena, lens: Calibration, corners: Mapping[int, np.ndarray]
) -> CameraEstimate:
    """The pose that anchors' corners, in pixels by id, give the camera."""
    anchors = [anchor for anchor in arena.anchors if anchor.id in corners]
    if not anchors:
        ids = _listed(anchor.id for anchor in arena.anchors)
        return _unknown(f"no anchor is in sight; looked for {ids} of {arena.dictionary}")
    view = AnchorView(lens, anchors, np.array([corners[anchor.id] for anchor in anchors]))
    poses = view.candidates()
    rectified = False
    notes = []
    if not poses:
        return _unknown("the anchors fit no camera above the floor; check the arena file")

    if view.fit_mm(poses[0]) > GOOD_FIT_MM and any(lens.distortion_coefficients):
        undistorted = AnchorView(lens.rectified(), anchors, view.pixels)
        refitted = undistorted.candidates()
        if refitted and RECTIFIED_GAIN * undistorted.fit_mm(refitted[0]) < view.fit_mm(poses[0]):
            view, poses = undistorted, refitted
            rectified = True
            notes.append("the image is rectified already, so the lens's distortion is not applied")
    if (outlier := _outlier(view, poses[0])) is not None:
        others = view.without(outlier)
        poses = others.candidates() or poses
        error_mm = 1000 * np.abs(view.floor_errors(poses[0])[outlier]).mean()
        view = others
        notes.append(
            f"anchor {anchors[outlier].id} is left out: its corners are {error_mm:.0f} mm from "
            "where the others put them; check its x, y, yaw and size"
        )

    fit_mm = view.fit_mm(poses[0])
    if refusal := _refusal(arena, view, poses):
        return _unknown(refusal, fit_mm)
    used = frozenset(anchor.id for anchor in view.anchors)
    return CameraEstimate(
        poses[0], used, fit_mm, rectified, tuple(notes), view.print_scale(poses[0])
    )


def _unknown(problem: str, fit_mm: float | None = None) -> CameraEstimate:
    return CameraEstimate(fit_mm=fit_mm, problems=(problem,))


def _outlier(view: AnchorView, camera: CameraPose) -> int | None:
    """The index of the one anchor that disagrees with three or more others, if there is one."""
    if len(view.anchors) < 4 or view.fit_mm(camera) < GOOD_FIT_MM:
        return None
    subsets = [view.without(index) for index in range(len(view.anchors))]
    poses = [(subset.candidates() or [camera])[0] for subset in subsets]
    fits = [subset.fit_mm(pose) for subset, pose in zip(subsets, poses, strict=True)]
    best, second = np.argsort(fits)[:2]
    error_mm = 1000 * np.abs(view.floor_errors(poses[best])[best]).mean()
    stands_out = fits[best] < fits[second] / OUTLIER_GAIN and error_mm > MISPLACED_MM
    return int(best) if stands_out else None


def _refusal(arena: Arena, view: AnchorView, poses: list[CameraPose]) -> str | None:
    """Why the best of `poses` cannot be trusted, if so."""
    camera = poses[0]
    ids = _listed(anchor.id for anchor in view.anchors)
    fit_mm = view.fit_mm(camera)
    stretch = view.stretch_ratio(camera)
    if fit_mm > arena.max_fit_mm:
        return (
            f"anchors {ids} fit to {fit_mm:.0f} mm, over max_fit_mm ({arena.max_fit_mm:g}); check "
            "their x, y, yaw and size, and that the calibration is this camera's"
        )
    if stretch > MAX_STRETCH:
        return (
            f"the calibration does not fit the image: anchors {ids} come out {stretch:.1%} out of "
            "square; if they lie flat where the arena says, calibrate this camera at this size"
        )
    focal_error, focal_std = view.focal_error(camera)
    if abs(focal_error) > max(MAX_FOCAL_ERROR, FOCAL_ERROR_SIGMAS * focal_std):
        return (
            f"the calibration does not fit the image: anchors {ids} show a "
            f"{'longer' if focal_error > 0 else 'shorter'} focal length, as if one of the two were "
            "cropped or zoomed; if they lie where the arena says, calibrate in this sensor mode"
        )
    height = max((robot.height for robot in arena.robots), default=0.0)
    if height >= camera.position[2]:
        return (
            f"the camera is {camera.position[2]:.2f} m up, which is not above a marker at height "
            f"{height:g}; give heights in metres"
        )
    middle = complex(camera.intersect(np.array([0.0, 0, 1]), height))
    places = [(anchor.x, anchor.y, height) for anchor in arena.anchors]
    places += [(middle.real, middle.imag, height)] if np.isfinite(middle) else []
    uncertainty_mm = view.uncertainty_mm(poses, np.array(places))
    if uncertainty_mm > MAX_UNCERTAINTY_MM * min(len(view.anchors) / 2, 1):
        return (
            f"the anchors in sight ({ids}) leave positions uncertain by {uncertainty_mm:.0f} mm; "
            "show the camera more anchors, spread around the arena"
        )
    return None


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(map(str, ids))


class Anchoring:
    """Remembers where each anchor lies in the image, so that any of them may be hidden later."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._history: dict[int, list[np.ndarray]] = {}
        self._estimate = CameraEstimate()
        self._camera_moved = False

    def update(
        self, lens: Calibration, seen: Mapping[int, np.ndarray]
    ) -> tuple[CameraEstimate, bool]:
        """The estimate after one more image, and whether the camera was just bumped."""
        shifts = {
            id_: np.linalg.norm(seen[id_] - np.mean(past, axis=0), axis=1).mean()
            for id_, past in self._history.items()
            if id_ in seen
        }
        moved = [id_ for id_, shift in shifts.items() if shift > BUMP_PX]
        still = sum(shift < BUMP_PX / 2 for shift in shifts.values())
        was_known = self._estimate.camera is not None and not self._camera_moved
        if shifts:
            # If enough anchors have stayed put, so has the camera, and it is the others that moved.
            self._camera_moved = bool(still < min(len(moved), 2))
        bumped = was_known and self._camera_moved

        if self._camera_moved:
            # One anchor may have been kicked or half covered, so it does not replace several.
            if len(seen) < min(2, len(self._history)):
                problem = "the camera or an anchor has moved; show it two anchors to tell which"
                return _unknown(problem), bumped
            self._history.clear()
            moved.clear()
            self._camera_moved = False

        for id_ in set(moved) - self._estimate.used:  # a misplaced one may just have been put right
            del self._history[id_]
            moved.remove(id_)
        self._accumulate(lens, {id_: corners for id_, corners in seen.items() if id_ not in moved})
        notes = tuple(f"anchor {id_} has moved or is partly covered" for id_ in moved)
        return replace(self._estimate, problems=self._estimate.problems + notes), bumped

    def _accumulate(self, lens: Calibration, seen: Mapping[int, np.ndarray]) -> None:
        refit = not self._history
        for id_, corners in seen.items():
            past = self._history.setdefault(id_, [])
            if len(past) < SETTLING_IMAGES:
                past.append(corners)
                refit |= len(past) in (1, 4, SETTLING_IMAGES)
        if refit:
            means = {id_: np.mean(past, axis=0) for id_, past in self._history.items()}
            self._estimate = estimate_camera(self._arena, lens, means)
