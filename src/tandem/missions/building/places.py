"""Checking a mission's places against its map, and proposing some where none are given."""

import math
from collections.abc import Mapping

import numpy as np

from tandem.missions.building.floor import Floor, to_xy
from tandem.robots.occupancy import FREE, OCCUPIED

MAX_PLACES = 100
VIEW_RANGE = 5.0
"""Metres that a proposed place is taken to cover, where no wall is in the way."""
USUAL_MAX_PLACES = 40
"""On a floor that would need more, each covers more."""
MAX_DOOR_WIDTH = 1.25
MIN_ROOM = 0.3
"""Square metres that are over half that width from any wall, so a room of 1.8 x 1.8 m counts."""
MIN_UNSEEN = 2.0
"""Square metres. Less than this gets no place of its own."""


def fault_of(floor: Floor, point: complex, starts: Mapping[str, complex]) -> str:
    """Why robots that begin at `starts` cannot all stand at `point`, if so."""
    if (value := floor.map.value_at(to_xy(point))) != FREE:
        return "is in a wall" if value == OCCUPIED else "is in unknown space, or off the map"
    node = floor.nearest(point)
    clearance = float(floor.clearance(point))
    if clearance < floor.radius or abs(floor.nodes[node] - point) > 2 * floor.spacing:
        return (
            f"is {clearance:.2f} m from a wall or unknown space, where the robot needs "
            f"{floor.min_clearance:.2f} m"
        )
    for name, start in starts.items():
        if not floor.reachable_from(start)[node]:
            return (
                f"cannot be reached from {name}'s start by any way that is mapped and "
                f"{2 * floor.min_clearance:.2f} m wide"
            )
    return ""


def propose_places(floor: Floor, start: complex) -> dict[str, complex]:
    """Points that between them see the floor which can be reached from `start`.

    Each is the point furthest from any wall that the earlier ones do not see. None is taken to see
    into another room. So rooms get one in the middle, and corridors one at a junction.
    """
    unseen = floor.reachable_from(start)
    area = floor.spacing**2
    view_range = max(VIEW_RANGE, math.sqrt(unseen.sum() * area / USUAL_MAX_PLACES))
    rooms = floor.rooms(MAX_DOOR_WIDTH)
    unvisited = set(np.flatnonzero(np.bincount(rooms) * area >= MIN_ROOM)) - {0}
    candidates = unseen.copy()
    points: list[complex] = []
    while candidates.any() and len(points) < MAX_PLACES:
        node = np.argmax(floor.clearances * candidates)
        seen = floor.seen_from(floor.nodes[node], view_range) & np.isin(rooms, (0, rooms[node]))
        if not points or rooms[node] in unvisited or (seen & unseen).sum() * area >= MIN_UNSEEN:
            points.append(floor.nodes[node])
            unvisited.discard(rooms[node])
            unseen &= ~seen
        candidates &= ~seen
    points.sort(key=lambda point: (round(point.real), point.imag))
    return {
        f"place{number}": complex(round(point.real, 2), round(point.imag, 2))
        for number, point in enumerate(points, start=1)
    }
