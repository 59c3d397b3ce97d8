"""Bundle adjustment: fitting a lens and the board's poses together.

OpenCV's fisheye solver often diverges from its own first guess and gives no covariance, so SciPy's
serves every model, on OpenCV's projections and their derivatives.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.optimize import least_squares

from tandem.vision.calibration import Calibration

FOCAL_GUESSES = (0.25, 0.4, 0.6, 0.9, 1.4, 2.2)
"""In image widths."""
MAX_STEPS = 100

View = tuple[np.ndarray, np.ndarray]
"""Points on the board (n, 3), and their pixels (n, 2)."""


@dataclass(frozen=True)
class LensFit:
    lens: Calibration
    normals: np.ndarray
    """(views, 3): the board's normal in the optical frame, pointing away from the camera."""
    errors_px: np.ndarray
    """(views,): RMS distance from the corners found to where the fit puts them."""
    focal_std: float
    """The focal length's standard deviation, as a fraction of it."""

    @property
    def rms_px(self) -> float:
        return float(np.sqrt(np.mean(self.errors_px**2)))


def fit_lens(views: Sequence[View], size: tuple[int, int], model: str, terms: int) -> LensFit:
    """Fit the first `terms` coefficients of `model`. Raises ValueError if no real lens results."""
    lens_count = 4 + terms  # fx, fy, cx, cy, and the distortion
    width, height = size
    guesses = [
        _guess(views, model, np.array([f, f, width / 2, height / 2, *[0] * terms]))
        for f in width * np.array(FOCAL_GUESSES)
    ]
    linearised = lru_cache(1)(lambda key: _linearise(views, model, np.frombuffer(key)))
    fit = least_squares(
        lambda values: linearised(values.tobytes())[:, -1],
        min(guesses, key=lambda guess: np.square(linearised(guess.tobytes())[:, -1]).sum()),
        lambda values: linearised(values.tobytes())[:, :-1],
        x_scale="jac",
        ftol=1e-6,
        max_nfev=MAX_STEPS,
    )
    values = fit.x
    squares = np.square(fit.fun).reshape(len(views), -1).sum(axis=1)
    counts = np.array([len(points) for points, _ in views])
    variance = np.linalg.inv(fit.jac.T @ fit.jac)[0, 0] * squares.sum() / (2 * counts.sum())
    poses = values[lens_count:].reshape(-1, 6)
    normals = np.array([cv2.Rodrigues(pose[:3])[0][:, 2] for pose in poses])
    normals *= np.sign((normals * poses[:, 3:]).sum(axis=1, keepdims=True))
    return LensFit(
        _lens(values[:lens_count], size, model),
        normals,
        np.sqrt(squares / counts),
        float(np.sqrt(abs(variance)) / values[0]),
    )


def _matrix(intrinsics: np.ndarray) -> np.ndarray:
    fx, fy, cx, cy = intrinsics[:4]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _lens(intrinsics: np.ndarray, size: tuple[int, int], model: str) -> Calibration:
    coefficients = intrinsics[4:].tolist()
    if model == "plumb_bob":  # ROS expects all five
        coefficients += [0.0] * (5 - len(coefficients))
    return Calibration(
        image_width=size[0],
        image_height=size[1],
        camera_matrix=tuple(_matrix(intrinsics).ravel().tolist()),
        distortion_model=model,
        distortion_coefficients=tuple(coefficients),
    )


def _guess(views: Sequence[View], model: str, intrinsics: np.ndarray) -> np.ndarray:
    """`intrinsics`, followed by each view's rotation vector and translation under them."""
    values = [intrinsics]
    for points, pixels in views:
        normalised = (pixels - intrinsics[2:4]) / intrinsics[:2]
        if model == "equidistant":
            angle = np.clip(np.linalg.norm(normalised, axis=1, keepdims=True), 1e-9, 1.4)
            normalised *= np.tan(angle) / angle
        _, rotation, translation = cv2.solvePnP(points, normalised, np.eye(3), np.zeros(5))
        values += [rotation.ravel(), translation.ravel()]
    return np.concatenate(values)


def _linearise(views: Sequence[View], model: str, values: np.ndarray) -> np.ndarray:
    """The Jacobian, with the reprojection errors as its last column.

    Each view's rows are reduced by QR, which keeps every sum of squares in a tenth of the rows.
    """
    lens_count = len(values) - 6 * len(views)
    # The two projections order their derivatives differently. Here the lens's come first.
    fisheye = model == "equidistant"
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    columns = np.arange(lens_count + 6) if fisheye else np.roll(np.arange(lens_count + 6), -6)
    rows = np.zeros((len(views), lens_count + 7, len(values) + 1))
    for index, (points, pixels) in enumerate(views):
        pose = np.arange(6) + lens_count + 6 * index
        rotation, translation = values[pose].reshape(2, 3)
        projected, jacobian = project(
            points[:, None], rotation, translation, _matrix(values), values[4:lens_count]
        )
        both = np.column_stack([jacobian[:, columns], projected.ravel() - pixels.ravel()])
        rows[index][:, np.r_[:lens_count, pose, -1]] = np.linalg.qr(both, mode="r")
    return np.nan_to_num(rows.reshape(-1, len(values) + 1), nan=np.inf)
