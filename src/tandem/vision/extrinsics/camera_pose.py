"""Where a camera is, from markers at known places on the floor: the perspective-n-point problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.optimize import least_squares

from tandem.vision.arena import SQUARE, Anchor
from tandem.vision.calibration import Calibration
from tandem.vision.markers.alignment import side_lengths

POSITION_WEIGHT = 0.5
"""A tape measure's error moves four corners as one, so it counts less than an error of shape."""
NOISE_PX = (0.07, 0.3)
"""The least and the most of a fit's residual that is put down to the corners' noise."""
TAPE_ERROR = 0.003
"""Metres by which an anchor may lie from where it was measured, as a standard deviation."""
_STEP = 1e-6
"""For derivatives by finite differences."""
_UNREACHED = 10.0
"""Metres of error that stand for a ray which never meets the floor."""
_TWIST = 0.35 * np.array([1, -1, 1, -1])
"""Takes a square's four corner errors to the part that no shift, turn or stretch explains."""


@dataclass(frozen=True)
class CameraPose:
    """The optical frame (x right, y down, z forward) in `map`."""

    rotation: np.ndarray
    """(3, 3). Its columns are the optical frame's axes."""
    position: np.ndarray

    def to_optical(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.rotation

    def intersect(self, rays: np.ndarray, height: float) -> np.ndarray:
        """Where rays (..., 3) of the optical frame reach `height`, as x + iy. NaN if never."""
        directions = rays @ self.rotation.T
        distance = (height - self.position[2]) / directions[..., 2]
        distance = np.where(distance > 0, distance, np.nan)
        level = directions[..., 0] + 1j * directions[..., 1]
        return complex(*self.position[:2]) + distance * level

    def perturbed(self, change: np.ndarray) -> Self:
        """Turned by the rotation vector `change[:3]` and moved by `change[3:]`."""
        return type(self)(self.rotation @ cv2.Rodrigues(change[:3])[0], self.position + change[3:])


class AnchorView:
    """Anchors, and their corners (n, 4, 2) in the image of one lens."""

    def __init__(self, lens: Calibration, anchors: Sequence[Anchor], pixels: np.ndarray) -> None:
        self.lens = lens
        self.anchors = tuple(anchors)
        self.pixels = pixels
        self._rays = lens.rays(pixels)
        self._points = np.array([anchor.corners for anchor in anchors])
        self._sizes = np.array([anchor.size for anchor in anchors])
        self._metres_per_pixel = float(np.mean(self._sizes / side_lengths(pixels).mean(axis=1)))

    def without(self, index: int) -> Self:
        anchors = self.anchors[:index] + self.anchors[index + 1 :]
        return type(self)(self.lens, anchors, np.delete(self.pixels, index, axis=0))

    def floor_errors(self, camera: CameraPose) -> np.ndarray:
        """(n, 4) as x + iy: from where each corner should lie on the floor to where it is seen."""
        floor_errors = camera.intersect(self._rays, 0) - self._points[..., :2] @ [1, 1j]
        return np.nan_to_num(floor_errors, nan=_UNREACHED)

    def fit_mm(self, camera: CameraPose) -> float:
        return 1000 * _rms(self.floor_errors(camera))

    def print_scale(self, camera: CameraPose) -> float:
        sides = np.abs(camera.intersect(self._rays, 0) @ SQUARE.conj()) / 2
        return float(np.median(sides / self._sizes))

    def stretch_ratio(self, camera: CameraPose) -> float:
        """How much the anchors seem stretched one way, beyond noise, as a fraction of their size.

        No error in an anchor's place, yaw or size does that, but a wrong lens does.
        """
        stretch = np.abs(self.floor_errors(camera) @ SQUARE) - NOISE_PX[1] * self._metres_per_pixel
        return float(np.median(stretch / self._sizes))

    def candidates(self) -> list[CameraPose]:
        """The local optima of the camera's pose that are above the floor, best first."""
        if not np.isfinite(self._rays).all():
            return []
        points = self._points.reshape(-1, 3)
        normalised = self._rays[..., :2].reshape(-1, 2).copy()
        # A plane seen from afar fits two poses, mirrored about the line of sight. IPPE gives both.
        _, rotation_vectors, translations, _ = cv2.solvePnPGeneric(
            points, normalised, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_IPPE
        )
        rotations = [cv2.Rodrigues(vector)[0].T for vector in rotation_vectors]
        starts = [
            CameraPose(r, -r @ t.ravel()) for r, t in zip(rotations, translations, strict=True)
        ]
        starts.append(self._straight_above())
        poses = [self.refine(start) for start in starts if start.position[2] > 0]
        return sorted(poses, key=lambda pose: _rms(self._residuals(pose)))

    def _straight_above(self) -> CameraPose:
        """The best pose with no tilt, which is where IPPE is unstable."""
        seen = self._rays[..., :2].reshape(-1, 2) @ [1, -1j]
        scale, centre = np.polyfit(seen, self._points[..., :2].reshape(-1, 2) @ [1, 1j], 1)
        rotation = cv2.Rodrigues(np.array([0, 0, np.angle(scale)]))[0]
        return CameraPose(rotation * [1, -1, -1], np.array([centre.real, centre.imag, abs(scale)]))

    def refine(self, start: CameraPose) -> CameraPose:
        fit = least_squares(
            lambda change: self._residuals(start.perturbed(change)),
            np.zeros(6),
            method="lm",
            ftol=1e-4,
            max_nfev=200,
        )
        return start.perturbed(fit.x)

    def uncertainty_mm(self, poses: Sequence[CameraPose], points: np.ndarray) -> float:
        """How far off the first of `poses` may put `points` (k, 3), which are all at one height.

        That is a standard deviation, or the distance under another pose that fits as well.
        """
        best = poses[0]
        height = points[0, 2]
        residuals = self._residuals(best)
        rays = best.to_optical(points)
        places = best.intersect(rays, height)
        # An anchor laid askew says nothing of the image's noise. Its stretch and twist do.
        shape_errors = self.floor_errors(best) @ np.column_stack([SQUARE / 2, _TWIST])
        noise_px = np.clip(_rms(shape_errors) / self._metres_per_pixel, *NOISE_PX)
        noise = noise_px * self._metres_per_pixel
        neighbours, jacobian = self._jacobian(best)
        gradients = np.array([pose.intersect(rays, height) - places for pose in neighbours]) / _STEP
        pose_covariance = np.linalg.pinv(jacobian @ jacobian.T)  # for a noise of 1
        variances = (gradients.conj() * (pose_covariance @ gradients)).sum(axis=0)
        deviations = [noise * np.sqrt(np.abs(variances))]
        for alternative in poses[1:]:
            if np.sum(self._residuals(alternative) ** 2 - residuals**2) < (4 * noise) ** 2:
                deviations.append(np.abs(alternative.intersect(rays, height) - places))
        return 1000 * float(np.nan_to_num(deviations, nan=_UNREACHED).max())

    def focal_error(self, camera: CameraPose) -> tuple[float, float]:
        """The fraction by which the focal length seems too short, and its standard deviation.

        Only a tilted camera or a distorting lens makes the focal length observable.
        """
        centre = self.lens.matrix[:2, 2]
        zoom = 1e-3
        longer = AnchorView(self.lens, self.anchors, centre + (self.pixels - centre) / (1 + zoom))
        residuals = self._residuals(camera)
        offsets = (self._points - self._points.mean(axis=1, keepdims=True)) @ [1, 1j, 0]
        turned = np.eye(len(offsets))[..., None] * 1j * offsets
        # Project out what another pose, a printer's scaling or a turned anchor would also explain.
        nuisances = np.vstack([offsets[None], turned]).view(float).reshape(-1, len(residuals))
        jacobian = np.vstack([self._jacobian(camera)[1], nuisances]).T
        sensitivity = (longer._residuals(camera) - residuals) / zoom
        sensitivity -= jacobian @ np.linalg.lstsq(jacobian, sensitivity, rcond=None)[0]
        weights = -sensitivity / (sensitivity @ sensitivity + 1e-18)
        by_place = POSITION_WEIGHT * TAPE_ERROR * weights.reshape(-1, 4, 2).sum(axis=1)
        by_corner = NOISE_PX[1] * self._metres_per_pixel * weights
        return float(weights @ residuals), float(np.linalg.norm([*by_place.ravel(), *by_corner]))

    def _jacobian(self, camera: CameraPose) -> tuple[list[CameraPose], np.ndarray]:
        """The poses a small step along each of six axes, and the residuals' Jacobian (6, 8 n)."""
        neighbours = [camera.perturbed(change) for change in _STEP * np.eye(6)]
        changes = np.array(list(map(self._residuals, neighbours))) - self._residuals(camera)
        return neighbours, changes / _STEP

    def _residuals(self, camera: CameraPose) -> np.ndarray:
        floor_errors = self.floor_errors(camera)
        shifts = floor_errors.mean(axis=1, keepdims=True)
        return (floor_errors - (1 - POSITION_WEIGHT) * shifts).view(float).ravel()


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))
