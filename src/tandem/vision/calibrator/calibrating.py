"""Calibrating a camera from views of a board, and refusing views that cannot settle it."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.vision.calibration import Calibration
from tandem.vision.calibrator import board
from tandem.vision.calibrator.bundle import LensFit, fit_lens
from tandem.vision.calibrator.chessboard import find_chessboard
from tandem.vision.markers.detection import MIRRORED, MarkerDetector

MIN_VIEWS = 8
MAX_VIEWS = 40
MIN_MARKERS = 6
MIN_CHANGE = 0.03
"""A view is new if its corners are this fraction of the image's width away from every other's."""
MIN_COVERAGE = 0.6
MIN_TILT_DEG = 15.0
"""The least range of the board's tilt, in whichever direction it was tilted least."""
MAX_FOCAL_STD = 0.01
RICHER_MODEL_RATIO = 0.85
"""A model with more coefficients is taken only if its error is at most this times the other's."""

_BOARD_POINTS = np.concatenate([marker.corners for marker in board.MARKERS.values()])
_TILT_ADVICE = "tilt the board by about 30 degrees to each side, up and down"
_COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "equidistant": (4,), "rational_polynomial": (8,)}
"""How many coefficients each model may use, fewest first."""


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    views: int
    rms_px: float
    """From the corners found to where the calibration puts them."""
    coverage: float
    """The part of the image that the board's pattern has reached."""


@dataclass(frozen=True)
class _View:
    grey: np.ndarray
    points: np.ndarray
    """(n, 3) on the board."""
    pixels: np.ndarray
    """(n, 2)."""
    outline: np.ndarray
    """(4, 2) pixels: the board's corners."""
    covered: np.ndarray
    """(k, 2) pixels that span the pattern as it was seen, with a chessboard's outer squares."""

    @classmethod
    def of(
        cls, grey: np.ndarray, points: np.ndarray, pixels: np.ndarray, whole: np.ndarray
    ) -> Self:
        """`whole` has all of the board's points that are known, in view or not."""
        (left, top, _), (right, bottom, _) = whole.min(axis=0), whole.max(axis=0)
        corners = np.array([[[left, top], [right, top], [right, bottom], [left, bottom]]])
        homography = cv2.findHomography(points[:, :2], pixels)[0]
        return cls(grey, points, pixels, cv2.perspectiveTransform(corners, homography)[0], pixels)

    def distance_px(self, other: "_View") -> float:
        """Whichever corner comes first, since a chessboard looks the same when turned."""
        distances = np.linalg.norm(self.outline[:, None] - other.outline, axis=-1)
        return float(distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def _chessboard_view(grey: np.ndarray) -> _View | None:
    if (grid := find_chessboard(grey)) is None:
        return None
    rows, columns = np.nonzero(np.isfinite(grid[..., 0]))
    points = np.column_stack([rows, columns, 0 * rows]) * board.SIZE
    rim = np.pad(grid, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd").reshape(-1, 2)
    view = _View.of(grey, points, grid[rows, columns], points)
    return replace(view, covered=np.vstack([view.pixels, rim[np.isfinite(rim[:, 0])]]))


class Calibrator:
    """`add` a camera's images, then `solve`."""

    def __init__(self) -> None:
        self._detector = MarkerDetector(board.DICTIONARY)
        self._views: list[_View] = []
        self._size = (0, 0)
        self._images = self._boards = 0

    @property
    def views(self) -> int:
        return len(self._views)

    def add(self, image: np.ndarray, source: object = "an image") -> bool:
        """Look for Tandem's board or a chessboard in a grey or RGB image. True for a new view."""
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        height, width = grey.shape
        if self._views and (width, height) != self._size:
            raise TandemError(
                f"{source} is {width}x{height} but the views before it are "
                f"{self._size[0]}x{self._size[1]}; give views of one camera at one size"
            )
        self._size = (width, height)
        self._images += 1
        matrix = (width, 0, width / 2, 0, width, height / 2, 0, 0, 1)
        guess = Calibration(image_width=width, image_height=height, camera_matrix=matrix)
        view = self._board_view(grey, guess) or _chessboard_view(grey)
        if view is None:
            if not self._boards and self._board_view(cv2.flip(grey, 1), guess):
                raise TandemError(f"{source}: {MIRRORED}")
            return False
        self._boards += 1
        if any(view.distance_px(kept) < MIN_CHANGE * width for kept in self._views):
            return False
        self._views.append(view)
        if len(self._views) > MAX_VIEWS:
            self._drop_most_alike()
        return True

    def solve(self, model: str | None = None) -> Calibrated:
        """Fit `model`, or else whichever of plumb_bob and equidistant the lens needs."""
        self._check_count(self._views)
        models = [model] if model else ["plumb_bob", "equidistant"]
        fit = self._best_fit(self._views, models)
        self._check_tilt(fit)
        # Markers are aligned through the lens, so they are found again now that it is known.
        views = [self._board_view(view.grey, fit.lens) or view for view in self._views]
        fit = self._best_fit(views, models)
        # Motion blur and a rolling shutter spoil single views.
        if not (sharp := fit.errors_px < 3 * np.median(fit.errors_px) + 0.05).all():
            views = list(itertools.compress(views, sharp))
            self._check_count(views)
            fit = self._best_fit(views, models)
            self._check_tilt(fit)
        if (coverage := self._coverage(views)) < MIN_COVERAGE:
            raise TandemError(
                f"the views cover {coverage:.0%} of the image and {MIN_COVERAGE:.0%} is needed; "
                "take the board to the image's edges and corners, where the lens bends most"
            )
        if fit.rms_px > (limit := max(0.6, self._size[0] / 1000)):
            raise TandemError(
                f"the best {fit.lens.distortion_model} lens misses the corners by "
                f"{fit.rms_px:.2f} px, over the limit of {limit:.2f}; glue the board to something "
                "flat, and hold it still"
            )
        if not fit.focal_std <= MAX_FOCAL_STD:
            raise TandemError(
                f"the focal length is uncertain by {fit.focal_std:.1%}, over "
                f"{MAX_FOCAL_STD:.0%}; add views with the board nearer and tilted more"
            )
        return Calibrated(fit.lens, len(views), fit.rms_px, coverage)

    def _board_view(self, grey: np.ndarray, lens: Calibration) -> _View | None:
        found = [marker for marker in self._detector(grey, lens) if marker.id in board.MARKERS]
        if not len(found) == len({marker.id for marker in found}) >= MIN_MARKERS:
            return None
        points = np.concatenate([board.MARKERS[marker.id].corners for marker in found])
        pixels = np.concatenate([marker.corners for marker in found])
        return _View.of(grey, points, pixels, _BOARD_POINTS)

    def _drop_most_alike(self) -> None:
        """Drop the view that is nearest to two others."""
        distances = np.sort([[a.distance_px(b) for b in self._views] for a in self._views], axis=1)
        del self._views[int(distances[:, 1:3].sum(axis=1).argmin())]

    def _best_fit(self, views: list[_View], models: list[str]) -> LensFit:
        """Fewer coefficients are preferred, since many extrapolate badly beyond the views."""
        pairs = [(view.points, view.pixels) for view in views]
        best: LensFit | None = None
        for model in models:
            for terms in _COEFFICIENT_COUNTS[model]:
                with suppress(ValueError, cv2.error):
                    fit = fit_lens(pairs, self._size, model, terms)
                    if best is None or fit.rms_px < RICHER_MODEL_RATIO * best.rms_px:
                        best = fit
        if best is None:
            raise TandemError(f"no lens explains these views; {_TILT_ADVICE}")
        return best

    def _coverage(self, views: list[_View]) -> float:
        covered = np.concatenate([view.covered for view in views]).clip(0, self._size)
        hull = cv2.convexHull(covered.astype(np.float32))
        return cv2.contourArea(hull) / (self._size[0] * self._size[1])

    def _check_count(self, views: list[_View]) -> None:
        if len(views) < MIN_VIEWS:
            raise TandemError(
                f"{self._boards} of {self._images} images show a chessboard or the board from "
                f"`tandem markers`, in {len(views)} different, sharp views; at least {MIN_VIEWS} "
                "are needed, so move and tilt it, and bring it close enough to fill half the image"
            )

    def _check_tilt(self, fit: LensFit) -> None:
        # Parallel boards fit any focal length, at a distance to match.
        angles = np.linspace(0, np.pi, 36)
        ranges = np.ptp(fit.normals[:, :2] @ [np.cos(angles), np.sin(angles)], axis=0)
        if not (tilt := np.degrees(ranges.min())) >= MIN_TILT_DEG:
            raise TandemError(
                f"the board's tilt varies by only {tilt:.0f} degrees in one direction, which "
                f"leaves the focal length open; {_TILT_ADVICE}"
            )
