"""What the navigator of any mission does: keep time, and ask sensors, planners and services.

Its steps are generators that yield once for each tick in which they wait.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tandem.errors import TandemError, suggest
from tandem.missions.executor import Executor
from tandem.missions.mission import Mission
from tandem.missions.poses.source import PoseSource
from tandem.plan.problem import Names
from tandem.robots.motion import STILL, Velocity

START_TIMEOUT = SENSOR_TIMEOUT = 30.0
PLANNER_TIMEOUT = SERVICE_TIMEOUT = 120.0
"""A planner may have to solve its problem first."""
SETTLING_TIME = 0.2
"""Seconds that a robot takes to come to rest, besides its delay."""
KEPT_DECISIONS = 1000
"""For each robot of an endless mission, the last."""
MAX_STOPPED_SHARE = 0.5


class HaltError(Exception):
    """The reason why a robot, or the team, cannot go on."""


@dataclass
class Decision:
    """One robot's observation, and its planner's answer."""

    number: int
    seconds: float
    observation: str
    action: str | None = None
    blocked: bool = False
    """There was no way to where the action led."""


class Clock:
    def __init__(self) -> None:
        self.now = -math.inf
        """The caller's time."""
        self.elapsed = 0.0
        """Seconds of the mission, by which its time limits count."""
        self.stopped = 0.0
        """Seconds for which the team was held. They are no part of `elapsed`."""

    def tick(self, now: float, held: bool) -> None:
        passed = now - self.now if math.isfinite(self.now) else 0.0
        self.now = now
        if held:
            self.stopped += passed
        else:
            self.elapsed += passed

    def wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> Iterator[None]:
        deadline = self.elapsed + seconds
        while not until() and self.elapsed < deadline - 1e-6:
            yield


class Navigator(ABC):
    """Give `sources` poses and odometry as they come, and call `commands` at 10 Hz or more."""

    executor: Executor[Any]
    sources: Mapping[str, PoseSource]
    """Each robot's, and each prop's."""

    def __init__(self, mission: Mission, actions: Mapping[str, Names], horizon: int | None) -> None:
        """`actions` are those of each robot, by its name. With no `horizon` there is no end."""
        self.mission = mission
        self.body = mission.body()
        self.names = list(actions)
        self.horizon = horizon
        self.clock = Clock()
        self.decisions = {
            name: deque[Decision](maxlen=horizon or KEPT_DECISIONS) for name in actions
        }
        self.calls: dict[str, str] = {}
        """The job that each robot's service is to do now. `add_service_answer` ends it."""
        self.driver_faults: dict[str, str] = {}
        """Why each robot's driver keeps it still, if it does: for a rival on its cmd_vel, say."""
        self.status = "waiting for poses and odometry"
        self.started = self.ended = self.paused = False
        self.succeeded: bool | None = None
        """Once it has ended, and `status` says why. None if the sensors leave that open."""
        self._actions = actions
        self._readings: dict[str, str] = {}
        self._service_faults: dict[str, str] = {}
        self._ended_at = math.inf
        self._script = self._run()

    @property
    @abstractmethod
    def goal(self) -> str | None:
        """The task's."""

    @abstractmethod
    def _run(self) -> Iterator[None]:
        """The whole mission. It calls `_end`, or raises `HaltError`."""

    @abstractmethod
    def _check_poses(self) -> None:
        """Called in each tick of a mission that has started."""

    @property
    def at_rest(self) -> bool:
        """It has ended, and the robots have had time to stop."""
        return self.clock.now - self._ended_at > self.body.delay + SETTLING_TIME

    @property
    def awaits_planners(self) -> bool:
        return any(own and own[-1].action is None for own in self.decisions.values())

    def waits_for_driver(self) -> str:
        """The robot and the cause, if the team must wait. A robot that is unheard is a fault."""
        for name, fault in self.driver_faults.items():
            if fault and not self.sources[name].missing(self.clock.now):
                return f"{name}, which is {fault}"
        return ""

    def commands(self, now: float, held: bool = False) -> list[Velocity]:
        """A velocity for each robot. While `held`, the mission and its time limits stand still."""
        self.paused = held = held or bool(self.waits_for_driver())
        self.clock.tick(now, held)
        velocities = [STILL] * len(self.names)
        if not (self.ended or held):
            try:
                if self.started:
                    self._check_poses()
                next(self._script, None)
                if self.started and not self.ended:
                    velocities = self.executor.commands()
            except (HaltError, TandemError) as halt:
                self._end(False, str(halt))
        if self.ended or held:
            self.executor.pause()
        for name, velocity in zip(self.names, velocities, strict=True):
            self.sources[name].add_command(any(velocity), now)
        return velocities

    def verdict(self) -> tuple[bool | None, str]:
        """Whether the mission has succeeded if the run ends now, and why."""
        if self.ended:
            return self.succeeded, self.status
        if self.goal or self.horizon or not any(len(own) > 1 for own in self.decisions.values()):
            return False, f"the run was ended while {self.status}"
        share = self.clock.stopped / (self.clock.stopped + self.clock.elapsed)
        if share > MAX_STOPPED_SHARE:
            return False, f"the team was stopped for {share:.0%} of the run"
        return True, "it went on until the run was ended"

    def add_action(self, name: str, number: int, action: str) -> None:
        """A planner's answer. One to an earlier observation is ignored."""
        own = self.decisions[name]
        if not own or own[-1].number != number or own[-1].action is not None:
            return
        if action not in (known := self._actions[name]):
            raise TandemError(f"{name}'s planner chose '{action}'; {suggest(action, known)}")
        own[-1].action = action

    def add_sensor_reading(self, name: str, reading: str) -> None:
        """What a robot's own sensor node says. The first after the robot has stopped counts."""
        self._readings.setdefault(name, reading.strip())

    def add_service_answer(self, name: str, done: bool, message: str) -> None:
        if self.calls.pop(name, None) and not done:
            self._service_faults[name] = message or "it gave no reason"

    def _end(self, succeeded: bool | None, reason: str) -> None:
        self.ended = True
        self.succeeded = succeeded
        self.status = reason
        self._ended_at = self.clock.now

    def _end_by_chance(self, chance: float) -> None:
        """`chance` is that of the goal having been reached."""
        if chance == 1:
            self._end(True, str(self.goal))
        else:
            self._end(
                None, f"by the sensors, the chance that {self.goal} is {min(chance, 0.999):.1%}"
            )

    def _read_sensors(self, observations: Mapping[str, Names]) -> Generator[None, None, list[str]]:
        """A new reading from each robot in `observations`, which lists those that it may give."""
        readings = self._readings
        topic = self.mission.sensor
        for name in observations:
            readings.pop(name, None)
        yield from self.clock.wait(SENSOR_TIMEOUT, lambda: readings.keys() >= observations.keys())
        for name, known in observations.items():
            if name not in readings:
                raise HaltError(f"no String on /{name}/{topic} for {SENSOR_TIMEOUT:g} s")
            if (read := readings[name]) not in known:
                raise HaltError(f"/{name}/{topic} gave {read[:80]!r}; {suggest(read[:80], known)}")
        return [readings[name] for name in observations]

    def _ask_planners(
        self, names: Sequence[str], number: int, observations: Sequence[str]
    ) -> Generator[None, None, list[str]]:
        asked = [Decision(number, self.clock.elapsed, seen) for seen in observations]
        for name, decision in zip(names, asked, strict=True):
            self.decisions[name].append(decision)
        yield from self.clock.wait(PLANNER_TIMEOUT, lambda: all(one.action for one in asked))
        for name, decision in zip(names, asked, strict=True):
            if not decision.action:
                raise HaltError(f"no action from {name}'s planner for {PLANNER_TIMEOUT:g} s")
        return [str(decision.action) for decision in asked]

    def _call_services(self, actions: Mapping[str, str]) -> Iterator[None]:
        """Those that do any of `actions`, which are by the robot's name."""
        services = self.mission.services
        jobs = {name: action for name, action in actions.items() if action in services}
        self.calls |= jobs
        yield from self.clock.wait(SERVICE_TIMEOUT, lambda: not jobs.keys() & self.calls.keys())
        for name, job in jobs.items():
            if self.calls.pop(name, None):
                raise HaltError(f"no answer from /{name}/{services[job]} for {SERVICE_TIMEOUT:g} s")
            if fault := self._service_faults.pop(name, ""):
                raise HaltError(f"{name}'s service for '{job}' failed: {fault}")
