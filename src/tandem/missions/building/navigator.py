"""A mission in a building: each robot observes, decides and acts in its own time."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Protocol

import numpy as np

from tandem.missions.building.drive.trips import RoutedTrips
from tandem.missions.building.floor import to_xy
from tandem.missions.building.plan.problem import FINISH, GO, action_names
from tandem.missions.building.rules import BLOCKED, NOWHERE, Episode
from tandem.missions.building.site import Building
from tandem.missions.executor import Executor, Outcome
from tandem.missions.navigator import START_TIMEOUT, Clock, HaltError, Navigator
from tandem.missions.poses.amcl import AmclPose
from tandem.missions.poses.source import PoseSource
from tandem.missions.poses.tracked import CheckedPose
from tandem.robots.occupancy import FREE

LATE_START_TIMEOUT = 10.0
"""Seconds for which robots that are ready wait for the others."""
RECOVERY_TIMEOUT = 30.0
"""Seconds for which a mission that has nothing else to do waits for a failed robot."""
SURE_ENOUGH = 0.99
"""The chance of the goal, by real sensors, at which the mission ends."""
STUCK_ADVICE = {
    "tandem": "it does not get on, though its scan shows nothing in the way; is it stuck?",
    "nav2": "its Nav2 takes no goal; start it in the robot's namespace, and see that it is active",
}
TOPIC_ADVICE = (
    "its pose and its odometry disagree; check that both are of the same robot, with x ahead, and "
    "that it is not stuck"
)


class TripExecutor(Executor[complex], Protocol):
    """Its goals are points in `map`."""

    def park(self, robot: int) -> None:
        """The robot has no more to do, so it may be sent out of the others' way."""

    def cancel(self, robot: int) -> None:
        """The robot has failed, and must stand until its next trip."""

    def route(self, robot: int) -> np.ndarray:
        """The points of its present one, as far as that is known."""


MakeExecutor = Callable[[Building, Sequence[PoseSource], Clock], TripExecutor]


class BuildingNavigator(Navigator):
    executor: TripExecutor

    def __init__(
        self,
        building: Building,
        horizon: int | None,
        seed: int = 0,
        drive: MakeExecutor = RoutedTrips,
    ) -> None:
        """`horizon` counts seconds. `seed` draws what no sensor tells."""
        mission = building.mission
        actions = action_names(building.rules, tuple(building.places))
        super().__init__(mission, dict.fromkeys(building.starts, actions), horizon)
        self.building = building
        self.episode = Episode(building.rules, seed, sensed=bool(mission.sensor))
        self.sources = {name: pose_source(building, name) for name in self.names}
        self.executor = drive(building, list(self.sources.values()), self.clock)
        self.failed: dict[str, str] = {}
        """Why each robot that cannot go on now cannot."""
        self.seconds = 0.0
        """Since the robots set off."""
        self._failed_at: dict[str, float] = {}
        self._given_up: dict[str, str] = {}
        self._goals: dict[str, complex] = {}
        self._finished: set[str] = set()
        self._visitors: dict[str, str] = {}
        """For each place that has been reached, the last robot to do so."""
        self._blocked: set[str] = set()

    @property
    def goal(self) -> str | None:
        return self.building.task.goal

    @property
    def uncovered(self) -> list[str]:
        """Places that no robot reached. With no goal, also those that none reaches any more."""
        visitors = self._visitors
        lapsed = self._blocked | {place for place in visitors if visitors[place] in self.failed}
        covered = visitors.keys() if self.goal else visitors.keys() - lapsed
        return [place for place in self.building.places if place not in covered]

    @property
    def failures(self) -> str:
        return "; ".join(f"{name} failed ({why})" for name, why in self.failed.items())

    def waits_for_driver(self) -> str:
        return ""  # only that robot waits

    def verdict(self) -> tuple[bool | None, str]:
        success, reason = super().verdict()
        if success and not self.goal and (self.failed or self._blocked):
            success = False
            reason = "it went on, but not everywhere"
        parts = [reason, self.failures] if self.failed else [reason]
        if blocked := [place for place in self.building.places if place in self._blocked]:
            parts.append(f"the way was blocked to {', '.join(blocked)}")
        if self.started and self.uncovered and (len(parts) > 1 or not success):
            parts.append(f"not covered: {', '.join(self.uncovered)}")
        return success, "; ".join(parts)

    def _fault_of(self, name: str) -> str:
        fault = pose_fault(self.building, self.sources[name], self.clock.now)
        return self._given_up.get(name) or fault or self.driver_faults.get(name, "")

    def _check_poses(self) -> None:
        """A robot with a fault stands. If the fault ends, it goes on with what it was doing."""
        for robot, name in enumerate(self.names):
            if fault := self._fault_of(name):
                if name not in self.failed:
                    self._failed_at[name] = self.clock.elapsed
                    self.executor.cancel(robot)
                self.failed[name] = fault
            elif self.failed.pop(name, None):
                if name in self._goals:
                    self.executor.start(robot, self._goals[name])
                elif name in self._finished:
                    self.executor.park(robot)

    def _run(self) -> Iterator[None]:
        def ready() -> list[bool]:
            return [not self._fault_of(name) for name in self.names]

        yield from self.clock.wait(START_TIMEOUT, lambda: any(ready()))
        if not any(ready()):
            faults = "; ".join(map(self._fault_of, self.names))
            raise HaltError(f"no robot was ready within {START_TIMEOUT:g} s: {faults}")
        yield from self.clock.wait(LATE_START_TIMEOUT, lambda: all(ready()))
        self.started = True
        self.status = "going from place to place"
        self._check_poses()
        began = self.clock.elapsed
        scripts = {name: self._act(robot, name) for robot, name in enumerate(self.names)}
        while not self.ended:
            self.seconds = self.clock.elapsed - began
            self.episode.advance_to(self.seconds)
            for name in (name for name in self.names if name not in self.failed):
                try:
                    next(scripts[name], None)
                except HaltError as halt:
                    self._given_up[name] = str(halt)
            self._check_end()
            yield

    def _check_end(self) -> None:
        chance = self.episode.goal_chance if self.goal else 0.0
        waited = {name for name in self.failed if self._is_beyond_hope(name)}
        idle = len(self._finished | waited) == len(self.names)
        out_of_time = self.horizon and self.seconds >= self.horizon
        if chance >= SURE_ENOUGH or (chance and (idle or out_of_time)):
            self._end_by_chance(chance)
        elif len(waited) == len(self.names):
            self._end(False, "no robot can go on")
        elif (idle or out_of_time) and self.goal:
            self._end(False, f"the policy did not reach the goal in {self.seconds:.0f} s")
        elif idle or out_of_time:
            self._end(True, f"the policy has run its {self.seconds:.0f} s")

    def _is_beyond_hope(self, name: str) -> bool:
        return (
            name in self._given_up or self.clock.elapsed - self._failed_at[name] > RECOVERY_TIMEOUT
        )

    def _act(self, robot: int, name: str) -> Iterator[None]:
        """One robot's whole mission."""
        rules = self.building.rules
        place = NOWHERE
        observation = "start"
        for number in itertools.count():
            [action] = yield from self._ask_planners([name], number, [observation])
            if action == FINISH:
                break
            if action.startswith(GO):
                place = yield from self._travel(robot, name, action.removeprefix(GO))
            else:
                if action not in self.mission.services:
                    yield from self.clock.wait(rules.seconds[rules.actions.index(action)])
                elif place != NOWHERE:
                    yield from self._call_services({name: action})
                self.episode.act(place, action)
                if self.goal and self.episode.goal_chance >= SURE_ENOUGH:
                    break
            observation = yield from self._observe(name, place)
        self._finished.add(name)
        self.executor.park(robot)

    def _travel(self, robot: int, name: str, place: str) -> Generator[None, None, int]:
        """Returns the index of the place where the robot is afterwards."""
        self._goals[name] = self.building.places[place]
        self.executor.start(robot, self._goals[name])
        while not (outcome := self.executor.outcome(robot)):
            yield
        del self._goals[name]
        if outcome is Outcome.STUCK:
            raise HaltError(STUCK_ADVICE[self.building.mission.drive])
        if outcome is Outcome.BLOCKED:
            self.decisions[name][-1].blocked = True
            self._blocked.add(place)
            return NOWHERE
        self._blocked.discard(place)
        self._visitors[place] = name
        return list(self.building.places).index(place)

    def _observe(self, name: str, place: int) -> Generator[None, None, str]:
        if place == NOWHERE:
            return BLOCKED
        if not self.mission.sensor:
            return self.episode.observe(place)
        [reading] = yield from self._read_sensors({name: self.building.task.observations})
        self.episode.update_belief(place, reading)
        return reading


def pose_fault(building: Building, source: PoseSource, now: float) -> str:
    """Why a robot must not drive by its pose, if so."""
    if fault := source.missing(now) or source.fault():
        return fault
    if building.floor.map.value_at(to_xy(source.pose.point)) != FREE:
        x, y, _ = source.pose.array
        return f"{source.name} is lost: its pose ({x:.2f}, {y:.2f}) is not on the map's free floor"
    return ""


def pose_source(building: Building, name: str) -> PoseSource:
    if (kind := building.mission.pose) == "amcl":
        return AmclPose(name)
    return CheckedPose(name, building.body, TOPIC_ADVICE if kind == "topic" else "")
