"""The `Executor` of `drive: tandem`: each robot reserves a route to its goal, and follows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tandem.missions.building.drive.follower import LOOKAHEAD_POINTS, RouteFollower
from tandem.missions.building.drive.obstacles import Obstacles
from tandem.missions.building.drive.router import Router
from tandem.missions.building.drive.traffic import Traffic
from tandem.missions.building.floor import length_of, to_points
from tandem.missions.building.site import Building
from tandem.missions.executor import Outcome
from tandem.missions.navigator import Clock
from tandem.missions.poses.source import PoseSource
from tandem.robots.motion import Velocity
from tandem.robots.scan import obstacles_among

RETRY_PERIOD = 1.0
OBSTACLE_PERIOD = 0.4
MAKE_WAY_AFTER = 2.0
"""Seconds for which a robot hopes that those in its way will leave of themselves."""
SMALL_DELAY = 2.0
DELAY_PER_WAIT = 4.0
"""A robot takes a route that loses at most the small delay, plus so many times its wait so far."""
BLOCKED_TIMEOUT = 15.0
"""Seconds for an obstacle, such as a person, to clear the only way."""
TRIP_TIMEOUT = 180.0
"""Seconds that a trip may take beyond three times its driving time."""
STALL_TIMEOUT = 6.0
MAX_STALLS = 3
MAX_ROUTE_ERROR = 3.0
"""Radii. A robot that is further from its route, as after a jump of its pose, takes a new one."""
MAX_SCAN_TURN_RATE = 0.6
"""rad/s. In a faster turn, a scan is too smeared to tell obstacles from walls."""


@dataclass
class _Trip:
    goal: complex
    deadline: float
    waiting_since: float
    next_try: float
    under_way: bool = False
    """Its reserved route leads to the goal, and not aside for another robot."""
    blocked_since: float = math.inf
    stalls: int = 0


class RoutedTrips:
    """Times are those of the mission, which stand still during a stop."""

    def __init__(self, building: Building, sources: Sequence[PoseSource], clock: Clock) -> None:
        self._building = building
        self._floor = floor = building.floor
        self._sources = sources
        self._clock = clock
        self._points = [start.point for start in building.starts.values()]
        self._traffic = Traffic(self._points, floor.radius)
        self._followers = [
            RouteFollower(building.body, building.speed, floor.spacing) for _ in sources
        ]
        self._obstacles = [Obstacles(floor) for _ in sources]
        self._trips: dict[int, _Trip] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._failed = set(range(len(sources)))
        """Those that cannot move. A robot is among them until its first trip."""
        self._parked: set[int] = set()
        self._in_the_way: set[int] = set()
        self._advanced_at = [0.0] * len(sources)
        self._last_tick = self._last_look = 0.0
        for place in building.places.values():  # so that no tick waits for these searches
            floor.route(place, place)

    def start(self, robot: int, goal: complex) -> None:
        now = self._clock.elapsed
        self._activate(robot)
        self._parked.discard(robot)
        self._outcomes.pop(robot, None)
        self._obstacles[robot].forget()
        length = length_of(self._floor.route(self._points[robot], goal))
        deadline = now + TRIP_TIMEOUT + 3 * length / self._building.speed
        # One that would stay where it is first gives a waiting robot the chance to send it aside.
        lingers = robot in self._in_the_way and length < self._traffic.separation
        self._in_the_way.discard(robot)
        self._trips[robot] = _Trip(goal, deadline, now, now + 2 * RETRY_PERIOD * lingers)

    def outcome(self, robot: int) -> Outcome | None:
        return self._outcomes.get(robot)

    def park(self, robot: int) -> None:
        self._activate(robot)
        self._parked.add(robot)

    def cancel(self, robot: int) -> None:
        self._trips.pop(robot, None)
        self._failed.add(robot)
        self._withdraw(robot)

    def route(self, robot: int) -> np.ndarray:
        return self._traffic.routes[robot]

    def add_scan(self, robot: int, points: np.ndarray, when: float) -> None:
        offsets = to_points(obstacles_among(points, self._building.body))
        self._obstacles[robot].add_scan(offsets, self._sources[robot].pose_at(when))

    def pause(self) -> None:
        for follower in self._followers:
            follower.stop()

    def commands(self) -> list[Velocity]:
        now = self._clock.elapsed
        working = [robot for robot in range(len(self._points)) if robot not in self._failed]
        for robot in working:
            self._points[robot] = self._sources[robot].pose.point
        for robot in working:
            self._track(robot)
        if now - self._last_look >= OBSTACLE_PERIOD:
            self._last_look = now
            for robot in working:
                self._look_ahead(robot)
        for robot, trip in list(self._trips.items()):
            if now > min(trip.deadline, trip.blocked_since + BLOCKED_TIMEOUT):
                self._end(robot, Outcome.BLOCKED)
        # Searches take milliseconds, so one robot has its turn in each tick.
        due = {r: trip.next_try for r, trip in self._trips.items() if self._traffic.stands(r)}
        if due and min(due.values()) <= now:
            self._find_route(min(due, key=due.__getitem__))
        seconds = now - self._last_tick
        self._last_tick = now
        return [self._command(robot, seconds) for robot in range(len(self._points))]

    def _activate(self, robot: int) -> None:
        self._points[robot] = self._sources[robot].pose.point
        if robot in self._failed:
            self._failed.remove(robot)
            self._withdraw(robot)

    def _router(self) -> Router:
        return Router(self._floor, self._traffic, self._points, self._obstacles, self._failed)

    def _command(self, robot: int, seconds: float) -> Velocity:
        traffic = self._traffic
        follower = self._followers[robot]
        if traffic.stands(robot):
            return follower.stop()
        permitted = traffic.permitted(robot) - traffic.progress[robot]
        pose = self._sources[robot].pose
        scan = self._obstacles[robot].scan
        return follower.follow(pose, traffic.ahead(robot), permitted, scan, seconds)

    def _track(self, robot: int) -> None:
        """Note how far along its route the robot is, and whether it has arrived, or gone astray."""
        traffic = self._traffic
        now = self._clock.elapsed
        point = self._points[robot]
        ahead = traffic.ahead(robot)
        permitted = traffic.permitted(robot) - traffic.progress[robot]
        advance = min(self._followers[robot].progress(point, ahead), permitted)
        traffic.progress[robot] += advance
        if advance or not permitted:
            self._advanced_at[robot] = now
        trip = self._trips.get(robot)
        if abs(point - ahead[advance]) > MAX_ROUTE_ERROR * self._floor.radius:
            self._withdraw(robot)
        elif trip and trip.under_way and traffic.stands(robot):
            self._end(robot, Outcome.ARRIVED)
        elif now - self._advanced_at[robot] > STALL_TIMEOUT + self._turning_time:
            if trip and trip.under_way and len(ahead) <= LOOKAHEAD_POINTS:
                # It is as near to a place by a wall as its guard lets it come.
                self._end(robot, Outcome.ARRIVED)
            else:
                self._stalled(robot)

    @property
    def _turning_time(self) -> float:
        return math.pi / self._building.body.max_turn_rate + 3 * self._building.body.delay

    def _stalled(self, robot: int) -> None:
        """Whatever its scan shows close by is an obstacle, however near it is to a wall."""
        obstacles = self._obstacles[robot]
        close = obstacles.scan[
            np.abs(obstacles.scan - self._points[robot]) < 2 * self._floor.radius
        ]
        obstacles.points = np.append(obstacles.points, close)
        self._withdraw(robot)
        if trip := self._trips.get(robot):
            trip.stalls += 1
            if trip.stalls >= MAX_STALLS:
                self._end(robot, Outcome.BLOCKED if len(close) else Outcome.STUCK)

    def _look_ahead(self, robot: int) -> None:
        if abs(self._followers[robot].velocity.turn) > MAX_SCAN_TURN_RATE:
            return
        teammates = [point for other, point in enumerate(self._points) if other != robot]
        self._obstacles[robot].update(self._points[robot], teammates)
        ahead = self._traffic.ahead(robot)
        if len(ahead) > 1 and not self._router().is_passable(robot, ahead):
            self._withdraw(robot)

    def _withdraw(self, robot: int) -> None:
        for stopped in self._traffic.withdraw(robot, self._points):
            if (trip := self._trips.get(stopped)) and trip.under_way:
                trip.under_way = False
                trip.waiting_since = trip.next_try = self._clock.elapsed

    def _end(self, robot: int, outcome: Outcome) -> None:
        del self._trips[robot]
        self._outcomes[robot] = outcome
        if not self._traffic.stands(robot):
            self._withdraw(robot)

    def _find_route(self, robot: int) -> None:
        now = self._clock.elapsed
        trip = self._trips[robot]
        traffic = self._traffic
        router = self._router()
        trip.next_try = now + RETRY_PERIOD
        if (route := router.best_alone(robot, trip.goal)) is None:
            trip.blocked_since = min(trip.blocked_since, now)
            return
        trip.blocked_since = math.inf
        waited = now - trip.waiting_since
        tick = self._floor.spacing / self._building.speed
        undisturbed = len(self._floor.route(self._points[robot], trip.goal))
        schedules = [traffic.schedule(robot, route)]
        if not schedules[0] or (schedules[0].arrival - len(route)) * tick > SMALL_DELAY:
            schedules += [traffic.schedule(robot, one) for one in router.detours(robot, trip.goal)]
        best = min(filter(None, schedules), key=lambda one: one.arrival, default=None)
        if best and (best.arrival - undisturbed) * tick <= SMALL_DELAY + DELAY_PER_WAIT * waited:
            traffic.reserve(robot, best)
            trip.under_way = True
        elif waited >= MAKE_WAY_AFTER and (blockers := router.blockers(robot, route)):
            self._in_the_way.update(blockers)
            idle = self._parked | self._trips.keys()
            if all(other in idle and traffic.stands(other) for other in blockers):
                self._traffic = router.make_way(robot, route) or traffic
                trip.under_way = self._traffic is not traffic
