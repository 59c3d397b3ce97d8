"""A way round what a scan shows on the trail. Points are complex, in the odometry's frame."""

import numpy as np

from tandem.follow.task.trail import Curve, Projection

MARGIN = 0.05
"""Metres to keep between the robot and anything else. The guard brakes a little nearer."""
WISHED_MARGIN = 0.14
"""It keeps this much where there is room."""
WIDEST = 5.0
"""The furthest that it leaves the trail, in its own radii."""
CELL = 0.15
"""Radii between the places that are tried."""
NEARNESS_COST, SWERVE_COST, OFFSET_COST = 3.0, 0.3, 0.04
"""Of a cell at MARGIN, of the square of the cells moved sideways, and of a cell of offset."""
BLOCKED = 1e6


def clearances(places: np.ndarray, obstacles: np.ndarray, radius: float) -> np.ndarray:
    """Metres from the rim of a robot at each of `places` to the nearest obstacle."""
    return np.abs(places[..., None] - obstacles).min(axis=-1, initial=np.inf) - radius


def plan_detour(
    trail: Curve,
    robot: Projection,
    length: float,
    obstacles: np.ndarray,
    radius: float,
    earlier: Curve | None,
) -> Curve | None:
    """The cheapest way beside the next `length` metres of `trail`, or None if there is no room.

    It is dynamic programming on a lattice: each row crosses the trail, and from a row the robot
    goes straight on to the next, and then sideways along that. It keeps near an `earlier` detour,
    so that the robot does not waver between the two sides of an obstacle.
    """
    cell = CELL * radius
    rows = robot.along + np.linspace(0, length, max(round(length / cell), 1) + 1)
    start = round(WIDEST / CELL) + round(robot.left / cell)
    offsets = robot.left + cell * (np.arange(2 * round(WIDEST / CELL) + 1) - start)
    if not 0 <= start < len(offsets):
        return None
    normals = 1j * np.exp(1j * trail.heading_at(rows))
    lattice = trail.point_at(rows)[:, None] + normals[:, None] * offsets
    near = np.abs(obstacles - lattice[0, start]) < length + (WIDEST + 2) * radius
    room = clearances(lattice.astype(np.complex64), _thinned(obstacles[near], cell / 2), radius)
    # A robot that is too near to something already must still be able to get away.
    least = min(MARGIN, room[0, start] - cell / 4)
    nearness = ((WISHED_MARGIN - room) / (WISHED_MARGIN - MARGIN)).clip(0) ** 2
    costs = NEARNESS_COST * nearness + BLOCKED * (room < least)
    off_course = np.broadcast_to(np.abs(offsets), lattice.shape)
    if earlier:
        off_course = off_course + 0.8 * clearances(lattice, earlier.points[::2], 0)

    columns = np.arange(len(offsets))
    first, last = np.minimum.outer(columns, columns), np.maximum.outer(columns, columns)
    swerves = SWERVE_COST * (columns - columns[:, None]) ** 2
    totals = np.where(columns == start, 0, np.inf)
    came_from = []
    for row, away in zip(costs, off_course, strict=True):
        passed = np.cumsum(row)
        options = totals[:, None] + swerves + passed[last] - passed[first] + row[first]
        came_from.append(options.argmin(axis=0))
        totals = options.min(axis=0) + OFFSET_COST * away / cell
    column = int(totals.argmin())
    if totals[column] >= BLOCKED:
        return None
    points = []
    for row, before in zip(lattice[::-1], came_from[::-1], strict=True):
        points += [row[column], row[before[column]]]
        column = before[column]
    return Curve(points[::-1])


def _thinned(points: np.ndarray, spacing: float) -> np.ndarray:
    """One of the points in each square of that size, since near a lidar they lie very close."""
    _, kept = np.unique(np.round(points / spacing), return_index=True)
    return points[kept].astype(np.complex64)
