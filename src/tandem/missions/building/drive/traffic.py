"""Who goes first, where robots' routes come close.

Each robot has reserved a route, which for one that stands is a single point, and may stay at its
end for ever. A new route is fitted into the timetable of the others. Only the order of passing is
kept from that, not the times, so no delay can bring two robots together or make a deadlock. This is
an action dependency graph (Hönig and others, 2019).
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

SEPARATION = 3.4
"""Between the centres of two robots, in radii."""
TIGHT_SEPARATION = 2.2
CLOSER_BY = 0.3
"""Robots that stand closer than the separation may, while they part, come this much closer yet."""
PARTING_POINTS = 12
_WHOLE_ROUTE = 10**9


class Schedule(NamedTuple):
    route: np.ndarray
    ticks: np.ndarray
    """When each point is reached. In a tick, a robot can go on by one point."""

    @property
    def arrival(self) -> int:
        return int(self.ticks[-1])


class Traffic:
    def __init__(self, points: Sequence[complex], radius: float) -> None:
        self._radius = radius
        self.separation = SEPARATION * radius
        self.routes = [np.array([point]) for point in points]
        self.progress = np.zeros(len(points), int)
        """The point of its route that each robot has reached."""
        self._waits = [np.zeros((1, len(points)), int) for _ in points]
        """[robot][point, other robot]: the progress that the other must have made first."""

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def stands(self, robot: int) -> bool:
        return self.progress[robot] == len(self.routes[robot]) - 1

    def ahead(self, robot: int) -> np.ndarray:
        """What is left of its route."""
        return self.routes[robot][self.progress[robot] :]

    def permitted(self, robot: int) -> int:
        """The last point of its route that it may drive to now."""
        at = self.progress[robot]
        held = (self._waits[robot][at + 1 :] > self.progress).any(axis=1)
        return int(at + (held.argmax() if held.any() else len(held)))

    def conflicts(self, route: np.ndarray, other: np.ndarray) -> np.ndarray:
        """[point of `route`, point of `other`]: whether two robots there are too close."""
        distances = np.abs(np.subtract.outer(route, other))
        limits = np.full(distances.shape, self.separation)
        first = distances[0, 0]
        tight = min(TIGHT_SEPARATION * self._radius, 0.999 * first)
        parting = max(first - CLOSER_BY * self._radius, tight)
        limits[:PARTING_POINTS, :PARTING_POINTS] = min(parting, self.separation)
        return distances < limits

    def schedule(self, robot: int, route: np.ndarray) -> Schedule | None:
        """The earliest arrival that delays nobody, for a robot that stands. None if it has none."""
        timetable = self._timetable() - self.progress
        taken = np.zeros((len(timetable), len(route)), bool)
        for other in self._others(robot):
            taken |= self.conflicts(route, self.ahead(other)).T[timetable[:, other]]
        # A tick's margin each way, so that one robot has left before the next sets off.
        padded = np.pad(taken, ((1, 1), (0, 0)), "edge")
        free = ~(padded[:-2] | taken | padded[2:])
        if not free[-1, -1]:
            return None
        end_taken_until = max(np.flatnonzero(~free[:, -1]), default=-1)

        reachable = [np.arange(len(route)) == 0]
        while not (reachable[-1][-1] and len(reachable) - 1 > end_taken_until):
            before = reachable[-1]
            now = (before | np.append(False, before[:-1])) & free[
                min(len(reachable), len(free) - 1)
            ]
            if len(reachable) >= len(free) and (now == before).all():
                return None
            reachable.append(now)
        ticks = np.zeros(len(route), int)
        point = len(route) - 1
        for tick in reversed(range(1, len(reachable))):
            if not reachable[tick - 1][point]:
                ticks[point] = tick
                point -= 1
        return Schedule(route, ticks)

    def reserve(self, robot: int, schedule: Schedule) -> None:
        timetable = self._timetable()
        self._replace(robot, schedule.route)
        for other in self._others(robot):
            points = np.arange(self.progress[other], len(self.routes[other]))
            their_ticks = timetable[:, other].searchsorted(points)
            conflicts = self.conflicts(schedule.route, self.ahead(other))
            goes_first = np.less_equal.outer(schedule.ticks, their_ticks)
            past_own = np.arange(len(schedule.route))[:, None] + 1
            self._waits[robot][:, other] = ((conflicts & ~goes_first) * (points + 1)).max(axis=1)
            self._waits[other][points, robot] = ((conflicts & goes_first) * past_own).max(axis=0)

    def withdraw(self, robot: int, points: Sequence[complex]) -> list[int]:
        """Stop a robot at its one of `points`, and any whose way that blocks. Returns them all."""
        stopped = [robot]
        self._replace(robot, np.array([points[robot]]))
        for other in self._others(robot):
            ahead = self.ahead(other)
            if len(ahead) > 1 and self.conflicts(ahead, self.routes[robot]).any():
                stopped += self.withdraw(other, points)
        return stopped

    def _others(self, robot: int) -> list[int]:
        return [other for other in range(len(self.routes)) if other != robot]

    def _replace(self, robot: int, route: np.ndarray) -> None:
        for waits in self._waits:
            waits[:, robot] = 0
        self.routes[robot] = route
        self.progress[robot] = 0
        self._waits[robot] = np.zeros((len(route), len(self.routes)), int)

    def _timetable(self) -> np.ndarray:
        """[tick, robot]: the progress of each, if all go on whenever they may, until all stand."""
        robots = np.arange(len(self.routes))
        waits = np.full((len(robots), max(map(len, self.routes)) + 1, len(robots)), _WHOLE_ROUTE)
        for padded, own in zip(waits, self._waits, strict=True):
            padded[: len(own)] = own
        rows = [self.progress]
        while (moving := (waits[robots, rows[-1] + 1] <= rows[-1]).all(axis=1)).any():
            rows.append(rows[-1] + moving)
        return np.array(rows)
