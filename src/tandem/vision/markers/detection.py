"""Finding markers in a grey image: dark quadrilaterals, then their codes, then exact corners."""

from dataclasses import dataclass

import cv2
import numpy as np

from tandem.vision.calibration import Calibration
from tandem.vision.markers import dictionaries
from tandem.vision.markers.alignment import (
    MAX_BLUR,
    MAX_RESIDUAL,
    Aligner,
    Alignment,
    Grid,
    homographies,
    side_lengths,
)

WINDOW_PX = 7
MAX_NOISE = 8
"""Grey levels. Contrast above this is never taken for the image's noise."""
MIN_SIDE_PX = 7
MIN_CONTRAST = 8
"""Grey levels between a marker's black and white."""
MIN_CORRELATION = 0.65
"""The correlation with some marker from which an outline is worth aligning."""
MAX_OUTLINES = 20_000
MAX_CANDIDATES = 600
MAX_CELL_ERROR = 0.32
"""Where black to white is 1. In a blurred image a wrong cell shows as little as 0.38."""
CLEAR_CELL_ERROR = 0.15
MIN_PAPER, MAX_PAPER = 0.25, 2.0
"""The level around the black square, on the same scale. A marker's white is its paper's, whereas
the rings that sharpening leaves in a plain dark square are far fainter than its surround."""
MAX_TAPER = 0.12
"""How much opposite sides may differ in length, beyond what perspective explains."""
WINNING_RATIO = 0.85
WINNING_RATIO_IF_BOTH_FIT = 0.65
"""Of two codes for one outline, the winner's residual is at most this times the other's."""
MIRRORED = "the image is mirrored, so its markers cannot be read; turn off the camera's flip"


@dataclass(frozen=True)
class Sighting:
    """One marker in one image."""

    id: int
    corners: np.ndarray
    """(4, 2) pixels, clockwise from the marker's top left. Pixel centres are whole numbers."""

    @property
    def side_px(self) -> float:
        """The mean length of the black square's sides."""
        return float(side_lengths(self.corners).mean())


class MarkerDetector:
    """Finds the markers of one of OpenCV's dictionaries."""

    def __init__(self, dictionary: str) -> None:
        self._patterns = dictionaries.patterns(dictionary)
        cells = self._patterns.shape[1]
        self._aligner = Aligner(cells)
        self._centres = Grid((np.arange(-1, cells + 1) + 0.5) * 2 / cells - 1)
        """Of the cells, and of the margin around them."""
        turned = np.stack([np.rot90(self._patterns, -turns, (1, 2)) for turns in range(4)], axis=1)
        self._codes = _normalised(turned.reshape(-1, cells, cells))
        """Row 4 i + k is marker i with its top left at an outline's corner k."""
        # OpenCV's own share of what the code can correct: more would invent markers.
        self._wrong_cells = int(0.6 * dictionaries.dictionary(dictionary).maxCorrectionBits)

    def __call__(self, grey: np.ndarray, lens: Calibration) -> list[Sighting]:
        """Every marker in the image, by rising id. `lens` is for an image of this size."""
        quads = _dark_quads(grey)[-MAX_OUTLINES:]
        rays = lens.rays(quads)
        usable = np.isfinite(rays).all(axis=(1, 2))
        quads, rays = quads[usable], rays[usable]
        if not len(quads):
            return []
        levels = self._cell_levels(grey, lens, rays)
        scores = _normalised(levels[:, 1:-1, 1:-1]) @ self._codes.T
        codes = scores.argmax(axis=1)
        correlation = scores.max(axis=1)
        contrast = np.ptp(levels[:, 2:-2, 2:-2], axis=(1, 2))
        # Blur leaves a small marker's code with less contrast than its margin, but not this little.
        contrasty = contrast > np.maximum(MIN_CONTRAST, 0.25 * np.ptp(levels, axis=(1, 2)))
        likely = np.flatnonzero((correlation > MIN_CORRELATION) & contrasty)
        likely = likely[np.argsort(-correlation[likely])][:MAX_CANDIDATES]
        sightings: list[Sighting] = []
        # A marker usually gives several outlines. The others get a turn if its best one fails.
        while len(likely):
            leading = ~np.tril(_overlap(quads[likely], quads[likely]), -1).any(axis=1)
            batch, likely = likely[leading], likely[~leading]
            found, corners = self._confirm(grey, lens, rays[batch], codes[batch])
            sightings += map(Sighting, found.tolist(), corners)
            likely = likely[~_overlap(quads[likely], corners).any(axis=1)]
        return sorted(sightings, key=lambda sighting: sighting.id)

    def _cell_levels(self, grey: np.ndarray, lens: Calibration, rays: np.ndarray) -> np.ndarray:
        """(m, n + 2, n + 2): the image at the middle of each cell in and around each outline."""
        pixels = self._centres.pixels(lens, homographies(rays))
        x, y = pixels.swapaxes(0, 1).reshape(2, -1, pixels.shape[-1] ** 2)
        levels = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return levels.reshape(pixels[:, 0].shape).astype(np.float32)

    def _confirm(
        self, grey: np.ndarray, lens: Calibration, rays: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids and exact corners of those outlines that do hold a marker."""
        ids, fit, good = self._align(grey, lens, rays, codes)
        corners = fit.corners
        # Blur or a shadow can make a rough outline read as the wrong code. So where the cells are
        # not plainly right, the next likeliest code is aligned too, and one must clearly win.
        correlation = _normalised(self._patterns[ids] + fit.cell_errors) @ self._codes.T
        correlation[np.arange(len(ids)), 4 * ids] = -1
        clear = np.abs(fit.cell_errors).max(axis=(1, 2)) < CLEAR_CELL_ERROR
        promising = good | (correlation.max(axis=1) > MIN_CORRELATION)
        ambiguous = np.flatnonzero(~clear & promising & _stayed_near(lens, fit.corners, rays))
        if len(ambiguous):
            second_codes = correlation[ambiguous].argmax(axis=1)
            second_ids, second, second_good = self._align(
                grey, lens, fit.rays[ambiguous], second_codes
            )
            ratio = np.where(
                good[ambiguous] & second_good, WINNING_RATIO_IF_BOTH_FIT, WINNING_RATIO
            )
            wins = second_good & (second.residual < ratio * fit.residual[ambiguous])
            good[ambiguous] &= fit.residual[ambiguous] < ratio * second.residual
            won = ambiguous[wins]
            ids[won] = second_ids[wins]
            corners[won] = second.corners[wins]
            good[won] = True
        return ids[good], corners[good]

    def _align(
        self, grey: np.ndarray, lens: Calibration, rays: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, Alignment, np.ndarray]:
        """Each code's id, its fit to the image, and whether that is good enough for a marker."""
        ids, top_left = np.divmod(codes, 4)
        upright = rays[np.arange(len(rays))[:, None], (np.arange(4) + top_left[:, None]) % 4]
        fit = self._aligner(grey, lens, homographies(upright), self._patterns[ids])
        wrong = (np.abs(fit.cell_errors) > MAX_CELL_ERROR).sum(axis=(1, 2))
        good = (wrong <= self._wrong_cells) & (fit.residual < MAX_RESIDUAL)
        good &= (fit.paper > MIN_PAPER) & (fit.paper < MAX_PAPER) & (fit.blur < 0.97 * MAX_BLUR)
        good &= _could_be_square(lens, fit.corners) & self._in_view(lens, fit.corners)
        return ids, fit, good & _stayed_near(lens, fit.corners, rays)

    def _in_view(self, lens: Calibration, corners: np.ndarray) -> np.ndarray:
        """Whether the image has the middle of every cell, and some paper beyond every side.

        What is out of sight agrees with any code, and the image's edge can stand in for a side.
        """
        cell = 1 / self._patterns.shape[1]
        centre = corners.mean(axis=1, keepdims=True)
        offsets = corners - centre
        sides = (offsets + np.roll(offsets, 1, axis=1)) / 2
        points = centre + np.hstack([offsets * (1 - cell), sides * (1 + cell)]) + 0.5
        return ((points > 0) & (points < (lens.image_width, lens.image_height))).all(axis=(1, 2))


def _could_be_square(lens: Calibration, corners: np.ndarray) -> np.ndarray:
    """A square tapers only as much as it is large in the view. Warped more, a blot fits a code."""
    sides = side_lengths(corners) + 1e-9
    taper = np.abs(np.log(sides[:, :2] / sides[:, 2:])).max(axis=1)
    return taper < MAX_TAPER + 3 * sides.max(axis=1) / lens.matrix[0, 0]


def _stayed_near(lens: Calibration, corners: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Whether each alignment ended near the outline that it began at, and kept its shape."""
    return np.diag(_overlap(corners, lens.project(rays))) & _well_shaped(corners)


def _well_shaped(quads: np.ndarray) -> np.ndarray:
    """Whether each is clockwise and convex, with neither a sliver's shape nor a flat corner."""
    edges = np.diff(quads, axis=1, append=quads[:, :1]) @ [1, 1j]
    cross_products = (edges.conj() * np.roll(edges, -1, axis=1)).imag
    return cross_products.min(axis=1) > 0.1 * np.abs(edges).max(axis=1) ** 2


def _normalised(cells: np.ndarray) -> np.ndarray:
    """Each of (m, n, n) as a row with mean 0 and length 1, so that products are correlations."""
    rows = cells.reshape(len(cells), -1)
    centred = (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def _overlap(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """(m, k): whether two quadrilaterals have much the same centre."""
    apart = np.linalg.norm(these.mean(axis=1)[:, None] - those.mean(axis=1), axis=-1)
    return apart < 0.5 * np.minimum.outer(*(side_lengths(q).min(axis=1) for q in (these, those)))


def _dark_quads(grey: np.ndarray) -> np.ndarray:
    """(m, 4, 2) clockwise outlines of dark patches, from each level of an image pyramid."""
    quads = []
    scale = 1
    while min(grey.shape) >= 4 * WINDOW_PX:
        dark = _dark(grey)
        for outline in cv2.findContours(dark, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            if len(outline) >= 3 * MIN_SIDE_PX and (quad := _quad(outline)) is not None:
                quads.append((quad + 0.5) * scale - 0.5)
        height, width = (size // 2 for size in grey.shape)
        grey = cv2.resize(grey[: 2 * height, : 2 * width], (width, height))
        scale *= 2
    found = np.reshape(quads, (-1, 4, 2))
    return found[_well_shaped(found)]


def _dark(grey: np.ndarray) -> np.ndarray:
    """The pixels below the mean of the window around them, where that window has contrast."""
    window = (WINDOW_PX, WINDOW_PX)
    mean = cv2.blur(grey, window)
    contrast = cv2.blur(cv2.absdiff(grey, mean), window)
    # Specks of noise or carpet would cost more time than everything else together.
    noise = np.minimum(contrast[::8, ::8], MAX_NOISE).mean()
    textured = cv2.threshold(contrast, 1.8 * noise + 1, 255, cv2.THRESH_BINARY)[1]
    below = cv2.compare(grey, cv2.addWeighted(mean, 1, contrast, -0.1, 0), cv2.CMP_LT)
    return cv2.bitwise_and(below, textured)


def _quad(outline: np.ndarray) -> np.ndarray | None:
    # Outlines of dark patches run one way round, and those of holes in them the other.
    area = -cv2.contourArea(outline, oriented=True)
    if area < 0.4 * MIN_SIDE_PX**2:
        return None
    hull = cv2.convexHull(outline)
    hull_area = cv2.contourArea(hull)
    if len(hull) < 4 or hull_area < MIN_SIDE_PX**2 or area < 0.4 * hull_area:
        return None
    # This extends the sides, so it restores corners that blur rounded or the image's edge cut.
    quad = cv2.approxPolyN(hull.astype(np.float32), 4, ensure_convex=False).reshape(-1, 2)
    if len(quad) != 4 or cv2.contourArea(quad) > 1.2 * hull_area:
        return None
    return quad
