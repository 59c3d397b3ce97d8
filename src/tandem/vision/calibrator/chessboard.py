"""Finding a plain chessboard. A lens depends on neither the number nor the size of its squares."""

import cv2
import numpy as np

MIN_CORNERS = (4, 4)
SEARCH_PX = (960, 600)
"""The image's longer side in each search, until one succeeds."""
_CRITERIA = (cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 30, 0.01)


def find_chessboard(grey: np.ndarray) -> np.ndarray | None:
    """The pixels (rows, columns, 2) of the inner corners in view. NaN at the image's edge."""
    for side in SEARCH_PX:
        scale = min(side / max(grey.shape), side / 320)
        if (grid := _search(grey, scale)) is not None:
            break
    else:
        return None
    square = min(np.linalg.norm(np.diff(grid, axis=axis), axis=-1).min() for axis in (0, 1))
    radius = int(np.clip(0.45 * square, 2, 12 / min(scale, 1)))
    # The window around a corner has to be in the image, or the corner is pulled inwards.
    inside = ((grid > radius) & (grid + radius + 1 < grey.shape[::-1])).all(axis=-1)
    if inside.sum() < np.prod(MIN_CORNERS):
        return None
    grid[inside] = cv2.cornerSubPix(grey, grid[inside], (radius, radius), (-1, -1), _CRITERIA)
    return np.where(inside[..., None], grid, np.nan).astype(float)


def _search(grey: np.ndarray, scale: float) -> np.ndarray | None:
    if min(grey.shape) * scale < 64:
        return None
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    searched = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=method)
    found, corners, meta = cv2.findChessboardCornersSBWithMeta(
        searched, MIN_CORNERS, cv2.CALIB_CB_LARGER
    )
    if not found:
        return None
    grid = ((corners + 0.5) / scale - 0.5).reshape(*meta.shape, 2)
    return grid if _alternates(grey, grid) else None


def _alternates(grey: np.ndarray, grid: np.ndarray) -> bool:
    """Whether every cell of `grid` is one square. OpenCV sometimes joins corners that skip some."""
    corners = np.array([grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]])
    probes = ((corners + corners.mean(axis=0)) / 2).round().astype(int)
    x, y = np.moveaxis(probes.clip(0, np.subtract(grey.shape[::-1], 1)), -1, 0)
    signed = grey[y, x] * (-1.0) ** np.indices(x.shape[1:]).sum(axis=0)
    # Of two cells side by side, all four probes of one are darker than all four of the other.
    sums = [signed[:, None, 1:] + signed[:, :-1], signed[:, None, :, 1:] + signed[:, :, :-1]]
    return len(np.unique(np.sign(np.concatenate([part.ravel() for part in sums])))) == 1
