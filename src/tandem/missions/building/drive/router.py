"""Finding one robot a route among obstacles and its teammates, who may have to make way."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tandem.missions.building.drive.obstacles import Obstacles
from tandem.missions.building.drive.traffic import Schedule, Traffic
from tandem.missions.building.floor import Floor

OBSTACLE_CLEARANCE = 1.1
"""Radii. A route that passes an obstacle more closely is blocked."""
PLACE_RADIUS = 5.0
"""Radii. If something stands on a place, the nearest free spot within this serves for it."""
OFF_PLACE_COST = 6.0
IMPASSABLE = 300.0
ONCOMING_COST = 3.0
"""All three are for each metre, in metres of driving on an open floor."""


class Router:
    """It reads the robots' `points` and `obstacles`, and changes no reservation in `traffic`."""

    def __init__(
        self,
        floor: Floor,
        traffic: Traffic,
        points: Sequence[complex],
        obstacles: Sequence[Obstacles],
        failed: Collection[int],
    ) -> None:
        self._floor = floor
        self._traffic = traffic
        self._points = points
        self._obstacles = obstacles
        self._failed = failed
        self._berth = traffic.separation + floor.spacing / 2

    def is_passable(self, robot: int, route: np.ndarray) -> bool:
        """Clear of failed robots, and of obstacles but those that it starts near and leaves."""
        if not len(route):
            return False
        gaps = np.abs(np.subtract.outer(route, self._obstacles[robot].points))
        limits = np.minimum(
            OBSTACLE_CLEARANCE * self._floor.radius, gaps[0] - self._floor.spacing / 4
        )
        return not ((gaps < limits).any() or set(self.blockers(robot, route)) & set(self._failed))

    def blockers(self, robot: int, route: np.ndarray) -> list[int]:
        """The robots that stand on `route` or will, from the furthest along it to the nearest."""
        where = {}
        for other, theirs in enumerate(self._traffic.routes):
            ahead = self._traffic.ahead(other)[[0, -1]] if len(theirs) > 1 else theirs
            if other != robot and (hits := self._traffic.conflicts(route, ahead)[:, -1]).any():
                where[other] = hits.argmax()
        return sorted(where, key=where.__getitem__, reverse=True)

    def best_alone(self, robot: int, goal: complex) -> np.ndarray | None:
        """Its route if the working robots were not there. None if the way is blocked."""
        route = self._floor.route(self._points[robot], goal)
        if not self.is_passable(robot, route):
            route = self._to_place(robot, goal, self._fixed_cost(robot))
        return route if self.is_passable(robot, route) else None

    def detours(self, robot: int, goal: complex) -> Iterator[np.ndarray]:
        """One round where the others will stand, and one that also keeps out of their lanes."""
        traffic = self._traffic
        cost = self._fixed_cost(robot) + self._standing_cost(self._ends(traffic, robot))
        costs = [cost]
        if not all(map(traffic.stands, range(len(self._points)))):
            costs.append(cost + ONCOMING_COST * self._near_routes(traffic))
        routes = (self._to_place(robot, goal, one) for one in costs)
        return (route for route in routes if self.is_passable(robot, route))

    def make_way(self, robot: int, route: np.ndarray) -> Traffic | None:
        """The traffic with each blocker sent aside and `route` reserved, if that can be done."""
        traffic = self._traffic.copy()
        on_route = (
            self._floor.distances_to(route, 2 * self._berth) < self._berth + self._floor.spacing
        )
        blockers = self.blockers(robot, route)
        for blocker in blockers * 2:  # one may have to wait for another to go
            if blocker in blockers and (aside := self._aside(traffic, blocker, on_route)):
                traffic.reserve(blocker, aside)
                blockers.remove(blocker)
        if blockers or not (schedule := traffic.schedule(robot, route)):
            return None
        traffic.reserve(robot, schedule)
        return traffic

    def _aside(self, traffic: Traffic, robot: int, avoided: np.ndarray) -> Schedule | None:
        """To the nearest node that is not `avoided`, and is best out of everyone's way."""
        cost = self._fixed_cost(robot) + self._standing_cost(self._ends(traffic, robot))
        awkward = self._floor.cost_of(self._floor.clearances) / 3 + self._near_routes(traffic)
        end_cost = np.where(avoided | (cost >= IMPASSABLE), np.inf, awkward)
        route = self._floor.search(self._points[robot], cost, end_cost)
        return traffic.schedule(robot, route) if self.is_passable(robot, route) else None

    def _to_place(self, robot: int, goal: complex, cost: np.ndarray) -> np.ndarray:
        floor = self._floor
        usable = floor.seen_from(goal, PLACE_RADIUS * floor.radius) & (cost < IMPASSABLE)
        end_cost = np.where(usable, OFF_PLACE_COST * np.abs(floor.nodes - goal), np.inf)
        return floor.search(self._points[robot], cost, end_cost)

    def _ends(self, traffic: Traffic, robot: int) -> list[complex]:
        return [route[-1] for other, route in enumerate(traffic.routes) if other != robot]

    def _near_routes(self, traffic: Traffic) -> np.ndarray:
        routes = np.concatenate([traffic.ahead(robot)[1:] for robot in range(len(self._points))])
        return self._floor.distances_to(routes, self._berth) < self._berth

    def _fixed_cost(self, robot: int) -> np.ndarray:
        """Of what will not move out of the way."""
        floor = self._floor
        clearances = floor.distances_to(self._obstacles[robot].points, self._berth)
        cost = floor.cost_of(clearances) + IMPASSABLE * (clearances < floor.min_clearance)
        return cost + self._standing_cost([self._traffic.routes[one][-1] for one in self._failed])

    def _standing_cost(self, points: Sequence[complex]) -> np.ndarray:
        """It rises towards each robot, so that one which starts too near is led straight away."""
        distances = self._floor.distances_to(np.array(points), 2 * self._berth)
        depth = 1 - distances / self._berth
        hull = self._berth - self._floor.min_clearance
        return np.where(
            depth > 0, IMPASSABLE * (1 + 10 * depth), self._floor.cost_of(distances - hull) / 2
        )
