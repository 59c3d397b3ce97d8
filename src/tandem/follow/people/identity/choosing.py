"""Whom to follow, if no box says: the person who stands in front of the robot for two seconds."""

import cmath
import math
from collections.abc import Mapping

from tandem.follow.people.identity.tracks import Track

STANDING_SECONDS = 2.0
WIDEST_BEARING = math.radians(22)
"""From the direction in which the leader is to be kept."""
FURTHEST, FURTHEST_GAPS = 5.0, 2.0
"""They may stand so many metres away, or so many gaps if that is more."""
STANDING_RADIUS = 0.25
STANDING_RANGE_ERROR = 0.15
"""They may seem to move so many metres, and this share of their distance to or from it."""
CLEARLY_BETTER = 1.25


class Chooser:
    def __init__(self) -> None:
        self._standing: dict[Track, tuple[complex, float]] = {}
        """Where each person in front began to stand, and how many seconds ago."""

    def update(
        self, places: Mapping[Track, complex], goal: complex, seconds: float
    ) -> Track | None:
        """Of two who stand there equally well, neither is chosen."""
        standing = {
            track: (place, time + seconds)
            for track, (place, time) in self._standing.items()
            if 0 < track.unseen < STANDING_SECONDS / 4 and track not in places
        }
        for track, place in places.items():
            if is_in_front(place, goal):
                start, time = self._standing.get(track, (place, -seconds))
                stays = _is_same_place(start, place)
                standing[track] = (start, time + seconds) if stays else (place, 0.0)
        self._standing = standing
        settled = {
            track: place for track, (place, time) in standing.items() if time > STANDING_SECONDS / 4
        }
        best = most_in_front(settled, goal)
        if best and best in places and standing[best][1] > STANDING_SECONDS - seconds / 2:
            return best
        return None


def is_in_front(place: complex, goal: complex) -> bool:
    near = abs(place) < max(FURTHEST, FURTHEST_GAPS * abs(goal))
    return near and abs(cmath.phase(place / goal)) < WIDEST_BEARING


def most_in_front(places: Mapping[Track, complex], goal: complex) -> Track | None:
    """The nearest and most central, if clearly so."""
    costs = {
        track: abs(place) * (1 + abs(cmath.phase(place / goal)) / WIDEST_BEARING)
        for track, place in places.items()
        if is_in_front(place, goal)
    }
    ranked = sorted(costs, key=costs.__getitem__)
    if len(ranked) > 1 and costs[ranked[1]] < CLEARLY_BETTER * costs[ranked[0]]:
        return None
    return ranked[0] if ranked else None


def _is_same_place(start: complex, place: complex) -> bool:
    moved = (place - start) * abs(start) / start
    along = STANDING_RADIUS + STANDING_RANGE_ERROR * abs(start)
    return abs(moved.imag) < STANDING_RADIUS + 0.03 * abs(start) and abs(moved.real) < along
