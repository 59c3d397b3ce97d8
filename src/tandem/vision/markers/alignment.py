"""Fitting a marker's whole pattern to the image, through the lens.

Corner detectors use a few pixels each, and blur and glare pull their corners inwards. Here every
edge of every cell counts, and because white lies on both sides of the inner edges, that pull
cancels. Markers are handled in batches: the first axis of every array runs over them.

A marker's own coordinates run from -1 to 1 across the black square, u to its right and v down.
A homography takes (u, v, 1) to a ray in the optical frame.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tandem.vision.calibration import Calibration

CORNERS = np.array([[-1.0, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]])
MARGIN = 0.5
"""Cells of white paper around the black square that are compared too."""
SAMPLES_PER_CELL = 5
MAX_STEPS = 10
SETTLED_PX = 0.03
MAX_BLUR = 0.7
"""In cells. Beyond this, one code cannot be told from the next."""
MAX_RESIDUAL = 0.2
"""Where black to white is 1. What still differs this much after a few steps is not the marker."""
CAUCHY_SCALE = 0.25
"""The residual at which a sample counts half."""
MAX_STEP_CELLS = 0.4
MAX_LOG_BLUR_STEP = 0.3
_NODES = 5


def homographies(rays: np.ndarray) -> np.ndarray:
    """(m, 3, 3), from the rays (m, 4, 3) through the corners, clockwise from the top left."""
    basis = rays[:, :3].transpose(0, 2, 1)
    weights = np.linalg.solve(basis, rays[:, 3, :, None]).transpose(0, 2, 1)
    return (basis * weights * [1, -1, 1]) @ np.linalg.inv(CORNERS[:3].T)


def side_lengths(corners: np.ndarray) -> np.ndarray:
    """(..., 4), from corners (..., 4, 2)."""
    return np.linalg.norm(corners - np.roll(corners, 1, axis=-2), axis=-1)


class Grid:
    """Sample points on a marker: the same `ticks` along u and along v."""

    def __init__(self, ticks: np.ndarray) -> None:
        self.ticks = ticks.astype(np.float32)
        # Perspective and lens are smooth over a marker, so a few nodes go through them and a
        # polynomial fills in the rest.
        nodes = np.linspace(ticks[0], ticks[-1], _NODES)
        self._nodes = np.dstack([*np.meshgrid(nodes, nodes), np.ones((_NODES, _NODES))])
        self._interpolation = np.vander(ticks, _NODES) @ np.linalg.inv(np.vander(nodes))

    def pixels(self, lens: Calibration, homography: np.ndarray) -> np.ndarray:
        """(m, 2, rows, columns): each sample's x and y in the image."""
        nodes = lens.project(self._nodes @ homography.transpose(0, 2, 1)[:, None])
        pixels = self._interpolation @ np.moveaxis(nodes, -1, 1) @ self._interpolation.T
        return pixels.astype(np.float32)


@dataclass(frozen=True)
class Alignment:
    rays: np.ndarray
    """(m, 4, 3), through the corners."""
    corners: np.ndarray
    """(m, 4, 2) pixels."""
    cell_errors: np.ndarray
    """(m, n, n): how far each cell is from the pattern's, where black to white is 1."""
    residual: np.ndarray
    """(m,): the RMS difference between image and model, on the same scale."""
    blur: np.ndarray
    """(m,): the image's blur, as a standard deviation in cells."""
    paper: np.ndarray
    """(m,): the level around the black square, where its black is 0 and its white 1."""


class Aligner:
    """Gauss-Newton on a blurred, unevenly lit print of markers that are `cells` wide."""

    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._cell = 2 / cells
        count = round((cells + 2 * MARGIN) * SAMPLES_PER_CELL)
        self._grid = Grid((np.arange(count) - (count - 1) / 2) * self._cell / SAMPLES_PER_CELL)
        self._edges = np.linspace(-1, 1, cells + 1, dtype=np.float32)

    def __call__(
        self, grey: np.ndarray, lens: Calibration, homography: np.ndarray, patterns: np.ndarray
    ) -> Alignment:
        """Improve each rough `homography`, given its marker's cells (m, n, n), true for white."""
        homography = homography.copy()
        white = patterns.astype(np.float32)
        corners = lens.project(CORNERS @ homography.transpose(0, 2, 1))
        half_side = side_lengths(corners).mean(axis=1) / 2
        spacing_px = half_side * self._cell / SAMPLES_PER_CELL
        patches = [_Patch(grey, *marker) for marker in zip(corners, spacing_px, strict=True)]
        blur = np.hypot(0.9, 0.7 * spacing_px) / half_side
        blur = np.column_stack([blur, blur]).astype(np.float32)
        weights = np.ones((len(white), len(self._grid.ticks), len(self._grid.ticks)), np.float32)
        errors = np.zeros_like(weights)
        paper = np.zeros(len(white))
        active = np.arange(len(white))
        for step in range(MAX_STEPS):
            pixels = self._grid.pixels(lens, homography[active])
            samples = np.array(
                [patches[i].sample(*xy) for i, xy in zip(active, pixels, strict=True)]
            )
            inside = np.isfinite(samples)
            warp, log_blur_step, errors[active], paper[active] = self._step(
                np.where(inside, samples, 0), weights[active] * inside, white[active], blur[active]
            )
            errors[active] *= inside
            # Cauchy's weights, so that a glint or something lying across a corner counts little.
            weights[active] = 1 / (1 + np.square(errors[active] / CAUCHY_SCALE))
            shift = np.abs(warp).max(axis=(1, 2))
            warp *= np.minimum(1, MAX_STEP_CELLS * self._cell / (shift + 1e-9))[:, None, None]
            homography[active] = homography[active] @ (np.eye(3) + warp)
            blur[active] *= np.exp(np.clip(log_blur_step, -MAX_LOG_BLUR_STEP, MAX_LOG_BLUR_STEP))
            blur = np.clip(blur, 0.4 * self._cell / SAMPLES_PER_CELL, MAX_BLUR * self._cell)
            residual = np.sqrt(np.square(errors).mean(axis=(1, 2)))
            converging = (residual[active] < MAX_RESIDUAL) | (step < 3)
            active = active[converging & (shift * half_side[active] > SETTLED_PX)]
            if not len(active):
                break
        across, down = (self._deconvolution(self._profiles(blur[:, axis])[0]) for axis in (0, 1))
        cell_errors = down @ errors @ across.transpose(0, 2, 1)
        rays = CORNERS @ homography.transpose(0, 2, 1)
        blur_cells = blur.max(axis=1) / self._cell
        return Alignment(rays, lens.project(rays), cell_errors, residual, blur_cells, paper)

    def _profiles(self, blur: np.ndarray) -> np.ndarray:
        """Each blurred cell at each tick, and its derivatives by position and by log blur."""
        distance = (self._grid.ticks[:, None] - self._edges) / blur[:, None, None]
        distance = np.clip(distance, -5, 5)
        step = np.tanh(distance * (0.798 + 0.0357 * distance**2)) / 2  # a Gaussian's integral
        gaussian = 0.399 * np.exp(-(distance**2) / 2)
        return -np.diff([step, gaussian / blur[:, None, None], -gaussian * distance], axis=-1)

    def _deconvolution(self, profiles: np.ndarray) -> np.ndarray:
        """The matrices that take a row of samples back to the cells that were blurred into it."""
        rows = profiles.transpose(0, 2, 1)
        return np.linalg.solve(rows @ profiles + 0.1 * np.eye(self._cells), rows)

    def _shading(
        self, samples: np.ndarray, model: np.ndarray, inside: np.ndarray, blur: np.ndarray
    ) -> np.ndarray:
        """How much brighter than `model` the image is around each sample, as under a shadow.

        It is kept far smoother than the image's blur, or it could explain away a wrong cell.
        """
        sigma = np.maximum(0.5 * self._cell, 2.5 * blur.max(axis=1))[:, None, None]
        distances = (self._grid.ticks[:, None] - self._grid.ticks) / sigma
        # The exponent is capped, because denormal numbers are slow.
        kernel = np.exp(-np.minimum(distances**2 / 2, 20))
        model = np.maximum(model, 1) * inside
        gain = (kernel @ (samples * model) @ kernel + 1) / (kernel @ model**2 @ kernel + 1)
        return np.clip(gain, 0.3, 3)

    def _step(
        self, samples: np.ndarray, weights: np.ndarray, white: np.ndarray, blur: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The changes of homography and log blur, each sample's error, and the paper's level."""
        across, across_slope, across_by_blur = self._profiles(blur[:, 0]).transpose(0, 1, 3, 2)
        down, down_slope, down_by_blur = self._profiles(blur[:, 1])
        u, v = self._grid.ticks[None, :], self._grid.ticks[:, None]

        # Levels first. The surround has its own, since it may be floor and not paper, and the
        # last term stands for gamma and glare, which widen whatever is white.
        inner = down @ white @ across
        surround = 1 - down.sum(axis=2, keepdims=True) * across.sum(axis=1, keepdims=True)
        printed = inner + surround
        glare = printed - printed**2
        levels = [inner, surround, np.ones_like(inner), printed * u, printed * v, glare]
        gains, errors = _least_squares(levels, samples, weights)
        samples = samples / self._shading(samples, samples - errors, weights > 0, blur)
        contrast = np.maximum(gains[:, 0, None, None], 1)
        paper = gains[:, 1, None, None] / contrast

        ink = white - paper
        du, dv = down @ ink @ across_slope, down_slope @ ink @ across
        outward = du * u + dv * v
        shape = [du * u, du * v, du, dv * u, dv * v, dv, -outward * u, -outward * v]
        blur_terms = [down @ ink @ across_by_blur, down_by_blur @ ink @ across]
        change, errors = _least_squares(shape + blur_terms + levels, samples / contrast, weights)
        warp = -np.pad(change[:, :8], ((0, 0), (0, 1))).reshape(-1, 3, 3)
        return warp, change[:, 8:10], errors, paper.ravel()


class _Patch:
    """The image around one marker, smoothed so that samples `spacing_px` apart do not alias."""

    def __init__(self, grey: np.ndarray, corners: np.ndarray, spacing_px: float) -> None:
        margin = 8 * spacing_px + 4
        size = np.array(grey.shape[::-1])
        self._left, self._top = np.clip(corners.min(axis=0) - margin, 0, size - 1).astype(int)
        right, bottom = np.clip(corners.max(axis=0) + margin, 1, size).astype(int)
        patch = grey[self._top : bottom, self._left : right].astype(np.float32)
        self._patch = cv2.GaussianBlur(patch, (0, 0), 0.55 * spacing_px)

    def sample(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """NaN outside the image."""
        x, y = x - float(self._left), y - float(self._top)
        return cv2.remap(self._patch, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,))


def _least_squares(
    terms: list[np.ndarray], target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each marker, the coefficients of `terms` that fit `target`, and the errors."""
    columns = np.stack([*terms, target], axis=1).reshape(len(target), len(terms) + 1, -1)
    weighted = columns[:, :-1] * weights.reshape(len(target), 1, -1)
    normal = (weighted @ columns.transpose(0, 2, 1)).astype(float)
    coefficients = np.linalg.solve(normal[..., :-1] + 1e-3 * np.eye(len(terms)), normal[..., -1:])
    coefficients = coefficients.astype(np.float32).transpose(0, 2, 1)
    return coefficients[:, 0], target - (coefficients @ columns[:, :-1]).reshape(target.shape)
