"""Where a camera is, from one set of sightings of markers at known places on the floor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.optimize import least_squares

from tandem.vision.arena import SQUARE, Anchor
from tandem.vision.calibration import Calibration
from tandem.vision.markers.alignment import side_lengths

PLACING_WEIGHT = 0.5
"""A tape measure's error moves four corners as one, so it counts less than an error of shape."""
NOISE_PX = (0.07, 0.3)
"""The least and the most of a fit's residual that is put down to the corners' noise."""
TAPE_ERROR = 0.003
"""Metres by which an anchor may lie from where it was measured, as a standard deviation."""
_STEP = 1e-6


@dataclass(frozen=True)
class CameraPose:
    """The optical frame (x right, y down, z forward) in `map`."""

    rotation: np.ndarray
    """(3, 3). Its columns are the optical frame's axes."""
    position: np.ndarray

    def to_optical(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.rotation

    def cut(self, rays: np.ndarray, height: float) -> np.ndarray:
        """Where rays (..., 3) of the optical frame reach `height`, as x + iy. NaN if never."""
        along = rays @ self.rotation.T
        reach = (height - self.position[2]) / along[..., 2]
        reach = np.where(reach > 0, reach, np.nan)
        return complex(*self.position[:2]) + reach * (along[..., 0] + 1j * along[..., 1])

    def nudged(self, change: np.ndarray) -> Self:
        """Turned by the rotation vector `change[:3]` and moved by `change[3:]`."""
        return type(self)(self.rotation @ cv2.Rodrigues(change[:3])[0], self.position + change[3:])


class AnchorView:
    """Anchors, and their corners (n, 4, 2) in the image of one lens."""

    def __init__(self, lens: Calibration, anchors: Sequence[Anchor], pixels: np.ndarray) -> None:
        self.lens, self.anchors, self.pixels = lens, tuple(anchors), pixels
        self._rays = lens.rays(pixels)
        self._points = np.array([anchor.corners for anchor in anchors])
        self._sizes = np.array([anchor.size for anchor in anchors])
        self._pixel = float(np.mean(self._sizes / side_lengths(pixels).mean(axis=1)))
        """Metres of floor in a pixel."""

    def without(self, index: int) -> Self:
        anchors = self.anchors[:index] + self.anchors[index + 1 :]
        return type(self)(self.lens, anchors, np.delete(self.pixels, index, axis=0))

    def misses(self, camera: CameraPose) -> np.ndarray:
        """(n, 4) as x + iy: from where each corner should lie on the floor to where it is seen."""
        misses = camera.cut(self._rays, 0) - self._points[..., :2] @ [1, 1j]
        return np.nan_to_num(misses, nan=10.0)

    def fit_mm(self, camera: CameraPose) -> float:
        return 1000 * _rms(self.misses(camera))

    def print_scale(self, camera: CameraPose) -> float:
        sides = np.abs(camera.cut(self._rays, 0) @ SQUARE.conj()) / 2
        return float(np.median(sides / self._sizes))

    def out_of_square(self, camera: CameraPose) -> float:
        """How much the anchors seem stretched one way, beyond noise, as a part of their size.

        No error in an anchor's place, yaw or size does that, but a wrong lens does.
        """
        stretch = np.abs(self.misses(camera) @ SQUARE) - NOISE_PX[1] * self._pixel
        return float(np.median(stretch / self._sizes))

    def candidates(self) -> list[CameraPose]:
        """The poses above the floor that fit better than any near them, best first."""
        if not np.isfinite(self._rays).all():
            return []
        points, flat = self._points.reshape(-1, 3), self._rays[..., :2].reshape(-1, 2).copy()
        # A plane seen from afar fits two poses, mirrored about the line of sight. IPPE gives both.
        _, turns, shifts, _ = cv2.solvePnPGeneric(
            points, flat, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_IPPE
        )
        rotations = [cv2.Rodrigues(turn)[0].T for turn in turns]
        starts = [CameraPose(r, -r @ t.ravel()) for r, t in zip(rotations, shifts, strict=True)]
        starts.append(self._straight_above())
        poses = [self.refine(start) for start in starts if start.position[2] > 0]
        return sorted(poses, key=lambda pose: _rms(self._residuals(pose)))

    def _straight_above(self) -> CameraPose:
        """The best pose with no tilt, which is where IPPE is unstable."""
        seen = self._rays[..., :2].reshape(-1, 2) @ [1, -1j]
        scale, centre = np.polyfit(seen, self._points[..., :2].reshape(-1, 2) @ [1, 1j], 1)
        spin = cv2.Rodrigues(np.array([0, 0, np.angle(scale)]))[0]
        return CameraPose(spin * [1, -1, -1], np.array([centre.real, centre.imag, abs(scale)]))

    def refine(self, start: CameraPose) -> CameraPose:
        fit = least_squares(
            lambda change: self._residuals(start.nudged(change)),
            np.zeros(6),
            method="lm",
            ftol=1e-4,
            max_nfev=200,
        )
        return start.nudged(fit.x)

    def doubt_mm(self, poses: Sequence[CameraPose], points: np.ndarray) -> float:
        """How far off the first of `poses` may put `points` (k, 3), which are all at one height.

        That is a standard deviation, or the distance under another pose that fits as well.
        """
        best, height = poses[0], points[0, 2]
        residuals, rays = self._residuals(best), best.to_optical(points)
        places = best.cut(rays, height)
        # An anchor laid askew says nothing of the image's noise. Its stretch and twist do.
        misshapen = self.misses(best) @ np.column_stack([SQUARE / 2, [0.35, -0.35, 0.35, -0.35]])
        noise = np.clip(_rms(misshapen) / self._pixel, *NOISE_PX) * self._pixel
        near, slopes = self._slopes(best)
        drifts = np.array([pose.cut(rays, height) - places for pose in near]) / _STEP
        variances = (drifts.conj() * (np.linalg.pinv(slopes @ slopes.T) @ drifts)).sum(axis=0)
        doubts = [noise * np.sqrt(np.abs(variances))]
        for rival in poses[1:]:
            if np.sum(self._residuals(rival) ** 2 - residuals**2) < (4 * noise) ** 2:
                doubts.append(np.abs(rival.cut(rays, height) - places))
        return 1000 * float(np.nan_to_num(doubts, nan=10.0).max())

    def focal_error(self, camera: CameraPose) -> tuple[float, float]:
        """By what part the lens's focal length seems too short, and the doubt in that figure.

        The doubt is a standard deviation. Only tilt or distortion keeps it small.
        """
        centre, zoom = self.lens.matrix[:2, 2], 1e-3
        longer = AnchorView(self.lens, self.anchors, centre + (self.pixels - centre) / (1 + zoom))
        residuals = self._residuals(camera)
        spokes = (self._points - self._points.mean(axis=1, keepdims=True)) @ [1, 1j, 0]
        askew = np.eye(len(spokes))[..., None] * 1j * spokes
        # Less what another pose, a printer's scaling or an anchor laid askew would explain as well.
        slips = np.vstack([spokes[None], askew]).view(float).reshape(-1, len(residuals))
        slopes = np.vstack([self._slopes(camera)[1], slips]).T
        slope = (longer._residuals(camera) - residuals) / zoom
        slope -= slopes @ np.linalg.lstsq(slopes, slope, rcond=None)[0]
        weights = -slope / (slope @ slope + 1e-18)
        by_place = PLACING_WEIGHT * TAPE_ERROR * weights.reshape(-1, 4, 2).sum(axis=1)
        by_corner = NOISE_PX[1] * self._pixel * weights
        return float(weights @ residuals), float(np.linalg.norm([*by_place.ravel(), *by_corner]))

    def _slopes(self, camera: CameraPose) -> tuple[list[CameraPose], np.ndarray]:
        """The poses a small step along each of six axes, and the residuals' slopes (6, 8 n)."""
        near = [camera.nudged(change) for change in _STEP * np.eye(6)]
        return near, (np.array(list(map(self._residuals, near))) - self._residuals(camera)) / _STEP

    def _residuals(self, camera: CameraPose) -> np.ndarray:
        misses = self.misses(camera)
        return (misses - (1 - PLACING_WEIGHT) * misses.mean(axis=1)[:, None]).view(float).ravel()


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))
