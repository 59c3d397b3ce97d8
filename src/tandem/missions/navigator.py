"""A whole mission, step by step: observe, wait for every robot's action, and move."""

import itertools
import math
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

from tandem.errors import TandemError, suggest
from tandem.missions import manoeuvres
from tandem.missions.episode import Episode
from tandem.missions.floor import YAWS, Place
from tandem.missions.manoeuvres import Commands
from tandem.missions.mission import Site
from tandem.missions.task import Situation
from tandem.missions.team import HaltError, Team
from tandem.plan.grids import Cell
from tandem.robots.motion import Velocity

STARTING_PATIENCE = SENSOR_PATIENCE = 30.0
PLANNER_PATIENCE = SERVICE_PATIENCE = 120.0
"""A planner may have to solve its problem first."""
KEPT_STEPS = 1000
"""Of an endless mission, the last."""
Points = tuple[complex, ...]


@dataclass
class Step:
    number: int
    observations: list[str]
    actions: list[str | None]
    waited: tuple[str, ...] = ()
    """Robots that had no room to move."""

    @property
    def decided(self) -> bool:
        return None not in self.actions


class Navigator:
    """Give `team` poses and odometry as they come, and call `commands` at 10 Hz or more."""

    def __init__(
        self, site: Site, names: Sequence[str], horizon: int | None, seed: int = 0
    ) -> None:
        """With no `horizon`, only the goal ends it. `seed` draws what no sensor tells."""
        self.site, self.team, self._horizon = site, Team(site, names), horizon
        self.episode = Episode(site.task, seed, sensed=bool(site.mission.sensor))
        self.steps: deque[Step] = deque(maxlen=horizon or KEPT_STEPS)
        self.calls: dict[str, str] = {}
        """The job that each robot's service is to do now. `served` tells when it has."""
        self.status = "waiting for poses and odometry"
        self.started = self.ended = False
        self.succeeded: bool | None = None
        """Once it has ended, and `status` says why. None if the sensors leave that open."""
        self.at_rest = False
        """It has ended, and the robots have had time to stop."""
        self._traffic, self._readings = site.traffic(), dict[str, str]()
        self._ticked, self._halted_at = False, math.inf
        self._script = self._mission()
        self.stopped_seconds = 0.0
        self._stopped_at: list[Place] = []
        self._going_back: Commands = iter(())

    def decide(self, name: str, number: int, action: str) -> None:
        """A planner's answer. One for another step than the present is ignored."""
        if not self.steps or self.steps[-1].number != number or self.steps[-1].decided:
            return
        robot = self.team.names.index(name)
        if action not in (known := self.site.task.problem.actions[robot]):
            raise TandemError(f"{name}'s planner chose '{action}'; {suggest(action, known)}")
        self.steps[-1].actions[robot] = action

    def sensed(self, name: str, reading: str) -> None:
        """What a robot's own sensor node says. The first after the team has stopped counts."""
        self._readings.setdefault(name, reading.strip())

    def served(self, name: str, done: bool, message: str) -> None:
        job = self.calls.pop(name)
        if not done:
            self._halt(f"{name}'s service for '{job}' failed: {message or 'it gave no reason'}")

    def commands(self, now: float, held: bool = False) -> list[Velocity]:
        """A velocity for each robot. While `held`, the mission and its time limits stand still."""
        team, velocities = self.team, self.team.still
        passed = now - team.now if self._ticked else 0.0
        team.now, self._ticked = now, True
        if held:
            self.stopped_seconds += passed
            if self.started and not self._stopped_at:
                self._stopped_at = team.foreseen()
                self._going_back = manoeuvres.go_back(team, self._stopped_at)
        else:
            team.elapsed += passed
            self._stopped_at = []
        if not (self.ended or held):
            try:
                if self.started:
                    team.check_tracking()
                velocities = next(self._going_back, None) or next(self._script)
            except StopIteration:
                self.ended = self.at_rest = True
            except (HaltError, TandemError) as halt:
                self._halt(str(halt))
        self.at_rest |= now - self._halted_at > self.site.body.delay + manoeuvres.SETTLING
        for name, steering, velocity in zip(team.names, team.steering, velocities, strict=True):
            steering.sent(velocity, now)
            team.estimators[name].commanded(any(velocity), now)
        return velocities

    def _halt(self, reason: str) -> None:
        if not self.ended:
            self.ended, self.succeeded, self.status = True, False, reason
            self._halted_at, self.team.pushing = self.team.now, ()

    def _mission(self) -> Commands:
        team, episode, goal = self.team, self.episode, self.site.task.goal
        yield from manoeuvres.stand(team, STARTING_PATIENCE, lambda: not team.unheard())
        if unheard := team.unheard():
            raise HaltError(f"{unheard} within {STARTING_PATIENCE:g} s of the start")
        self.started, self.status = True, "averaging the tracker's readings"
        yield from manoeuvres.make_sure(team, self._traffic.widest)
        now, points = self._start(), tuple(place.point for place in team.places())

        for number in itertools.count():
            if (chance := episode.chance(now) if goal else 0) == 1 or number == self._horizon:
                break
            observations = yield from self._observe(now)
            step = Step(number, observations, [None] * len(points))
            yield from self._ask(step)
            actions = list(map(str, step.actions))
            wanted = episode.intend(now, actions)
            yield from self._serve(actions)
            episode.act(now, actions)
            now, points = yield from self._move(step, now, wanted, points)
        if goal and not chance:
            raise HaltError(f"the policy did not reach the goal in {number} steps")
        self.succeeded, self.status = True, goal or f"the policy has run its {number} steps"
        if goal and chance < 1:
            self.succeeded = None
            self.status = f"by the sensors, the chance that {goal} is {min(chance, 0.999):.1%}"

    def _observe(self, now: Situation) -> Generator[list[Velocity], None, list[str]]:
        team, readings, topic = self.team, self._readings, self.site.mission.sensor
        if not topic:
            return self.episode.observe(now)
        readings.clear()
        self.status = "waiting for the sensors"
        yield from manoeuvres.stand(team, SENSOR_PATIENCE, lambda: len(readings) == len(team.names))
        for name, known in zip(team.names, self.site.task.problem.observations, strict=True):
            if name not in readings:
                raise HaltError(f"no String on /{name}/{topic} for {SENSOR_PATIENCE:g} s")
            if (read := readings[name]) not in known:
                raise HaltError(f"/{name}/{topic} gave {read[:80]!r}; {suggest(read[:80], known)}")
        self.episode.weigh(now, observations := [readings[name] for name in team.names])
        return observations

    def _ask(self, step: Step) -> Commands:
        self.steps.append(step)
        self.status = "waiting for the planners"
        yield from manoeuvres.stand(self.team, PLANNER_PATIENCE, lambda: step.decided)
        if not step.decided:
            name = self.team.names[step.actions.index(None)]
            raise HaltError(f"no action from {name}'s planner for {PLANNER_PATIENCE:g} s")

    def _serve(self, actions: Sequence[str]) -> Commands:
        services, chosen = self.site.mission.services, zip(self.team.names, actions, strict=True)
        self.calls = {name: job for name, job in chosen if job in services}
        self.status = "waiting for the robots' services"
        yield from manoeuvres.stand(self.team, SERVICE_PATIENCE, lambda: not self.calls)
        for name, job in self.calls.items():
            raise HaltError(f"no answer from /{name}/{services[job]} for {SERVICE_PATIENCE:g} s")

    def _move(
        self, step: Step, now: Situation, wanted: Situation, points: Points
    ) -> Generator[list[Velocity], None, tuple[Situation, Points]]:
        team, cells = self.team, now.cells
        for shove in self.site.shoves(now, wanted):
            self.status = f"pushing the {shove.prop}"
            yield from manoeuvres.push(team, shove, points)
            cells = self._read(cells)
            points = tuple(
                self.site.floor.centre(cells[robot]) if robot in shove.pushers else point
                for robot, point in enumerate(points)
            )
        plan = self._traffic.arrange(points, cells, wanted.cells, sum(wanted.props, ()))
        granted = zip(team.names, plan.cells, wanted.cells, strict=True)
        step.waited = tuple(name for name, cell, wish in granted if cell != wish)
        self.status = "averaging the tracker's readings"
        yield from manoeuvres.make_sure(team, plan.margin)
        self.status = "moving"
        yield from manoeuvres.carry_out(
            team, plan, dict(enumerate(YAWS[h] for h in wanted.headings))
        )
        return replace(wanted, cells=self._read(cells)), plan.points

    def _read(self, before: Sequence[Cell]) -> tuple[Cell, ...]:
        points = (place.point for place in self.team.places())
        return tuple(map(self.site.floor.read, points, before))

    def _start(self) -> Situation:
        """Where the team is, which must be where the task starts unless that is unknown."""
        site, team = self.site, self.team
        team.check_tracking()
        for name, cells in site.task.props.items():
            team.check_prop(name, cells)
        found = site.situation([estimator.place for estimator in team.estimators.values()])
        start = site.start(0) if site.task.known_start else found
        for robot, name in enumerate(team.names):
            is_at, should_be = (_described(situation, robot) for situation in (found, start))
            if is_at != should_be:
                raise HaltError(
                    f"{name} is in {is_at}, but the policy starts it in {should_be}; "
                    "put it there, or draw it on the map where it stands"
                )
        return replace(found, props=start.props)


def _described(situation: Situation, robot: int) -> str:
    facing = f" facing {situation.headings[robot]}" if situation.headings else ""
    return f"cell {tuple(situation.cells[robot])}{facing}"
