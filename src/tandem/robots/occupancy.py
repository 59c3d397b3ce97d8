"""A building's occupancy map, as Nav2's map_server reads it. Points are (x, y) in `map`."""

import dataclasses
import functools
import io
import math
import warnings
from pathlib import Path
from typing import Literal, Self

import numpy as np
import scipy  # which loads its parts when they are used: every node imports this module
from PIL import Image
from pydantic import ConfigDict, Field, model_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.util import files

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
"""A cell's values, as in nav_msgs/OccupancyGrid."""
MAX_CELLS = 25_000_000
"""250 m square at the usual 0.05 m."""
MAX_IMAGE_BYTES = 110_000_000
UNKNOWN_GREY = 205
"""How map savers draw unknown space. Their usual `free_thresh` of 0.25 would read it as free."""
_CROSSINGS_AT_ONCE = 32


class MapFile(settings.Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    image: str = Field(min_length=1)
    """Its path, from the YAML file's folder."""
    resolution: float = Field(ge=0.001, le=1)
    """Metres in a pixel."""
    origin: tuple[float, float, float]
    """The x, y and yaw of the image's bottom left corner."""
    negate: bool = False
    """White is occupied, and black is free."""
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.25, gt=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError(
                f"free_thresh is {self.free_thresh:g}, above occupied_thresh of "
                f"{self.occupied_thresh:g}; the usual values are 0.25 and 0.65"
            )
        return self


@dataclasses.dataclass(frozen=True, eq=False)
class OccupancyMap:
    """Its occupied cells are walls. Unknown cells are not, until `unknown_as_walls`."""

    cells: np.ndarray
    """int8 (rows, columns). From the origin, columns run along its x and rows along its y."""
    resolution: float
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @functools.cached_property
    def occupied(self) -> np.ndarray:
        return self.cells == OCCUPIED

    @property
    def corners(self) -> np.ndarray:
        """(4, 2), anticlockwise from the origin."""
        rows, columns = self.cells.shape
        return self._from_grid(np.array([(0, 0), (columns, 0), (columns, rows), (0, rows)]))

    def unknown_as_walls(self) -> Self:
        """For planning: unknown cells are occupied, and so is a new border of one cell."""
        cells = np.where(self.cells == FREE, np.int8(FREE), np.int8(OCCUPIED))
        x, y = self._from_grid(np.array([-1, -1])).tolist()
        bordered = np.pad(cells, 1, constant_values=OCCUPIED)
        return type(self)(bordered, self.resolution, (x, y, self.origin[2]))

    def cell_of(self, points: np.ndarray) -> np.ndarray:
        """The (row, column) of each point, which may be off the map."""
        return np.floor(self._to_grid(points)[..., ::-1]).astype(int)

    def centre_of(self, cells: np.ndarray) -> np.ndarray:
        """The point in the middle of each (row, column)."""
        return self._from_grid(np.asarray(cells)[..., ::-1] + 0.5)

    def value_at(self, points: np.ndarray) -> np.ndarray:
        """FREE, OCCUPIED or UNKNOWN for each point. Off the map is UNKNOWN."""
        return self._values(*np.moveaxis(self.cell_of(points), -1, 0))

    @functools.cached_property
    def clearances(self) -> np.ndarray:
        """Metres from each cell's middle to the nearest wall, at most a quarter of a cell over."""
        if not self.occupied.any():
            return np.full(self.cells.shape, np.inf)
        return (scipy.ndimage.distance_transform_edt(~self.occupied) - 0.5).clip(
            0
        ) * self.resolution

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Metres from each point to the nearest wall: 0 inside one."""
        tree = self._wall_surface
        if not tree.n:
            return np.full(np.shape(points)[:-1], np.inf)
        grid = self._to_grid(points)
        # The cell with the nearest edge is among those with the nearest middles.
        _, nearest = tree.query(grid, k=range(1, min(tree.n, 6) + 1))
        outside = (np.abs(tree.data[nearest] - grid[..., None, :]) - 0.5).clip(0)
        distances = np.linalg.norm(outside, axis=-1).min(axis=-1) * self.resolution
        return np.where(self.value_at(points) == OCCUPIED, 0.0, distances)

    def cast(self, start: np.ndarray, angles: np.ndarray, max_range: float) -> np.ndarray:
        """Metres from the point `start` to the first wall at each angle, or else infinity."""
        if self.value_at(start) == OCCUPIED:
            return np.zeros(len(angles))
        grid_angles = np.asarray(angles) - self.origin[2]
        directions = np.column_stack([np.cos(grid_angles), np.sin(grid_angles)])
        longest = min(max_range, np.linalg.norm(self.corners - start, axis=1).max())
        no_hit = longest / self.resolution
        lengths = np.full(len(directions), no_hit)
        for axis in 0, 1:
            self._shorten_rays(self._to_grid(start), directions, axis, lengths)
        return np.where(lengths < no_hit, lengths * self.resolution, np.inf)

    @functools.cached_property
    def rectangles(self) -> np.ndarray:
        """The walls as few rectangles (n, 5): the x, y and yaw of each, its length and its width.

        Each is a run of occupied cells in a row, joined with the same run in the next rows.
        """
        edges = np.diff(self.occupied, axis=1, prepend=False, append=False)
        rows, columns = np.nonzero(edges)
        runs = np.column_stack([columns[::2], columns[1::2], rows[::2]])
        runs = runs[np.lexsort(runs.T[::-1])]
        begins = (np.diff(runs, axis=0, prepend=[[-1, -1, -1]]) != (0, 0, 1)).any(axis=1)
        low = runs[begins][:, [0, 2]]
        high = runs[np.roll(begins, -1)][:, [1, 2]] + (0, 1)
        yaws = np.full(len(low), self.origin[2])
        sizes = (high - low) * self.resolution
        return np.column_stack([self._from_grid((low + high) / 2), yaws, sizes])

    def _shorten_rays(
        self, start: np.ndarray, directions: np.ndarray, axis: int, lengths: np.ndarray
    ) -> None:
        """End each ray where it first enters a wall across a grid line of one axis. In cells."""
        rays = np.flatnonzero(np.abs(directions[:, axis]) > 1e-9)
        crossings = np.arange(1, _CROSSINGS_AT_ONCE + 1)
        while len(rays):
            along = directions[rays, axis, None]
            entered = math.floor(start[axis]) + np.where(along > 0, crossings, -crossings)
            travelled = (entered + (along < 0) - start[axis]) / along
            beside = np.floor(start[1 - axis] + travelled * directions[rays, 1 - axis, None])
            rows_and_columns = (entered, beside) if axis else (beside, entered)
            hits = np.where(self._values(*rows_and_columns) == OCCUPIED, travelled, np.inf)
            lengths[rays] = np.minimum(lengths[rays], hits.min(axis=1))
            rays = rays[travelled[:, -1] < lengths[rays]]
            crossings += _CROSSINGS_AT_ONCE

    def _values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        height, width = self.cells.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        flat = np.where(inside, rows * width + columns, 0).astype(int)
        return np.where(inside, self.cells.take(flat), UNKNOWN)

    @functools.cached_property
    def _wall_surface(self) -> "scipy.spatial.KDTree":
        """The middles of the occupied cells that are not deep in a wall."""
        surface = self.occupied & ~scipy.ndimage.binary_erosion(self.occupied)
        return scipy.spatial.KDTree(np.argwhere(surface)[:, ::-1] + 0.5)

    @property
    def _axes(self) -> np.ndarray:
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])

    def _to_grid(self, points: np.ndarray) -> np.ndarray:
        """To cells along the origin's x and y."""
        return np.subtract(points, self.origin[:2]) @ self._axes / self.resolution

    def _from_grid(self, grid: np.ndarray) -> np.ndarray:
        return grid * self.resolution @ self._axes.T + self.origin[:2]


def read_map(path: Path) -> OccupancyMap:
    """From its YAML file. A cell that is neither surely free nor surely occupied is unknown."""
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise TandemError(f"{path} is a map's image; give its YAML file, which has its resolution")
    # Other tools add keys of their own, which map_server passes over.
    keys = {key: v for key, v in settings.read_yaml(path).items() if key in MapFile.model_fields}
    given = settings.parse(MapFile, keys, path)
    grey, opaque = _read_image(path.parent / given.image, path)
    if given.mode == "raw":
        occupancy = grey / 100
        known = grey <= 100
    else:
        darkness = grey if given.negate else 255 - grey
        occupancy = darkness / 255
        known = opaque & (darkness != 255 - UNKNOWN_GREY)
    cells = np.full(grey.shape, UNKNOWN, np.int8)
    cells[known & (occupancy < given.free_thresh)] = FREE
    cells[known & (occupancy > given.occupied_thresh)] = OCCUPIED
    if not (cells == FREE).any():
        raise TandemError(f"{path}: the map has no free cell; check negate, mode and free_thresh")
    return OccupancyMap(cells[::-1].copy(), given.resolution, given.origin)


def _read_image(path: Path, named_in: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mean of red, green and blue, from 0 to 255, and whether it is opaque."""
    if not path.is_file():
        raise TandemError(
            f"{named_in}: the image {path} is missing; give its path from this file's folder"
        )
    too_large = TandemError(
        f"{path} is over the limit of {MAX_CELLS:,} cells for a map; crop it, or make it coarser"
    )
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(files.read_bytes(path, MAX_IMAGE_BYTES)))
        if image.width * image.height > MAX_CELLS:
            raise too_large
        if image.mode.startswith("I"):  # 16 bits
            return np.asarray(image, np.float32) / 257, np.array(True)
        pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError, SyntaxError) as error:
        raise TandemError(f"{path} is not a whole image; save the map as PGM or PNG") from error
    return pixels[..., :3].mean(axis=-1, dtype=np.float32), pixels[..., 3] == 255
