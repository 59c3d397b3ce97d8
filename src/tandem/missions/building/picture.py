"""A building's map with its places, for refusals, plans and reports."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tandem.missions.building.floor import Floor, to_xy
from tandem.robots.occupancy import FREE, OCCUPIED
from tandem.util import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BORDER = 1.0
"""Metres shown round the known floor."""


def floor_picture(
    floor: Floor,
    places: Mapping[str, complex],
    starts: Mapping[str, complex],
    routes: Mapping[str, np.ndarray] | None = None,
    refused: Sequence[complex] = (),
) -> "Figure":
    """`routes` are by the robot's name. With any `refused` points, it shows where robots fit."""
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    occupancy = floor.map
    points = to_xy(np.array([*floor.nodes, *places.values(), *starts.values()]))
    low, high = points.min(axis=0) - BORDER, points.max(axis=0) + BORDER
    width, height = high - low
    figure = Figure((9, 1 + 8 * min(height / width, 1.3)), layout="constrained")
    axes = figure.subplots()
    greys = np.select([occupancy.cells == FREE, occupancy.cells == OCCUPIED], [1.0, 0.1], 0.8)
    rows, columns = np.multiply(greys.shape, occupancy.resolution)
    to_map = Affine2D().rotate(occupancy.origin[2]).translate(*occupancy.origin[:2])
    image = axes.imshow(greys, "gray", vmin=0, vmax=1, origin="lower", extent=(0, columns, 0, rows))
    image.set_transform(to_map + axes.transData)
    if refused:
        reachable = to_xy(floor.nodes[floor.reachable_from(next(iter(starts.values())))])
        axes.plot(*reachable.T, "s", color="#cdeccd", markersize=2, label="within reach")
        axes.plot(*to_xy(np.array(refused)).T, "rx", markersize=14, mew=3, label="refused")
    for index, (name, start) in enumerate(starts.items()):
        axes.plot(start.real, start.imag, "s", color=f"C{index}", label=name)
        if routes and name in routes:
            axes.plot(*to_xy(routes[name]).T, color=f"C{index}", alpha=0.8)
    for name, point in places.items():
        axes.plot(point.real, point.imag, "ko", markerfacecolor="white")
        axes.annotate(
            name,
            (point.real, point.imag),
            (0, 6),
            textcoords="offset points",
            ha="center",
            parse_math=False,
        )
    axes.set(xlabel="x in map (m)", ylabel="y in map (m)", facecolor="0.8")
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    return figure


def save_picture(figure: "Figure", path: Path) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    files.write_bytes(path, png.getvalue())
