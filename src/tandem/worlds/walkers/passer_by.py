"""Someone who walks the leader's route, either way, and crosses from side to side of it."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from tandem.robots.occupancy import OccupancyMap
from tandem.robots.person import PERSON
from tandem.worlds.walkers.figure import Figure, Looks

SPEEDS = 0.7, 1.4
WIDEST_OFFSET = 0.9
"""Metres from the route."""
CROSSING_SECONDS = 3.0, 9.0
"""Between changes of side."""
LOOKAHEAD = 1.2
PERSONAL_SPACE = 0.35
"""Metres between rims within which they step aside."""
LEAST_ROOM = 0.08
"""They take no step that comes nearer than this to anyone."""
SIDESTEPS = 0.0, 0.6, -0.6, 1.2, -1.2
"""Radians by which they turn a step that has no room, and so edge along a wall or a robot."""
PATIENCE = 1.0
"""Seconds without getting on, after which they turn back."""
TURN_RATE = 4.0


class PasserBy(Figure):
    def __init__(
        self,
        looks: Looks,
        route: np.ndarray,
        start: int,
        floor: OccupancyMap | None,
        rng: np.random.Generator,
    ) -> None:
        """`route` is a closed loop of evenly spaced complex points, and `start` an index of it."""
        super().__init__(looks, np.array([route[start].real, route[start].imag, 0]))
        self._route = route
        self._floor = floor
        self._route_clearances = _clearances(floor, route)
        self._index = start
        self._rng = rng
        self._direction = int(rng.choice([-1, 1]))
        self._speed = rng.uniform(*SPEEDS)
        self._lookahead = math.ceil(LOOKAHEAD / abs(route[1] - route[0]))
        self._velocity = 0j
        self._offset = 0.0
        self._until_crossing = 0.0
        self._held_up = 0.0

    def step(self, others: Sequence[tuple[complex, float]], seconds: float) -> None:
        """`others` are the middle and the radius of each robot and each other person."""
        self._until_crossing -= seconds
        if self._until_crossing < 0:
            self._until_crossing = self._rng.uniform(*CROSSING_SECONDS)
            self._offset = self._rng.choice([-1, 1]) * self._rng.uniform(0.5, 1) * WIDEST_OFFSET
        way = self._target() - self.position
        ahead = way / max(abs(way), 1e-6)
        wanted = self._speed * ahead
        for middle, radius in others:
            away = self.position - middle
            room = abs(away) - radius - PERSON.outer_radius
            wanted += self._speed * max(1 - room / PERSONAL_SPACE, 0) * away / max(abs(away), 1e-6)
        self._velocity += (wanted - self._velocity) * min(4 * seconds, 1)
        tries = (self._velocity * cmath.rect(math.cos(angle), angle) for angle in SIDESTEPS)
        free = (one for one in tries if self._has_room(self.position + one * seconds, others))
        self._velocity = next(free, 0j)
        self.walk(self._velocity, seconds)
        if self._velocity:
            turn = math.remainder(cmath.phase(self._velocity) - self.heading, math.tau)
            self.heading += min(max(turn, -TURN_RATE * seconds), TURN_RATE * seconds)
        gets_on = (self._velocity / ahead).real > self._speed / 4
        self._held_up = 0.0 if gets_on else self._held_up + seconds
        if self._held_up > PATIENCE:
            self._direction *= -1
            self._held_up = 0.0

    def _target(self) -> complex:
        route = self._route
        nearby = (self._index + np.arange(-self._lookahead, self._lookahead + 1)) % len(route)
        self._index = int(nearby[np.abs(route[nearby] - self.position).argmin()])
        coming = (self._index + self._direction * np.arange(self._lookahead + 1)) % len(route)
        room = max(self._route_clearances[coming].min() - 1.5 * PERSON.outer_radius, 0)
        along = route[coming[-1]] - route[coming[-1] - 1]
        left = 1j * along / max(abs(along), 1e-6)
        return complex(route[coming[-1]] + left * min(max(self._offset, -room), room))

    def _has_room(self, place: complex, others: Sequence[tuple[complex, float]]) -> bool:
        there, here = _clearances(self._floor, np.array([place, self.position]))
        if there < min(PERSON.outer_radius, here):
            return False
        return all(
            abs(place - middle)
            >= min(radius + PERSON.outer_radius + LEAST_ROOM, abs(self.position - middle))
            for middle, radius in others
        )


def _clearances(floor: OccupancyMap | None, places: np.ndarray) -> np.ndarray:
    """Metres from each place to the nearest wall."""
    if floor is None:
        return np.full(len(places), math.inf)
    cells = floor.cell_of(np.column_stack([places.real, places.imag]))
    return np.asarray(floor.clearances[tuple(cells.clip(0, np.subtract(floor.cells.shape, 1)).T)])
