"""A grid mission, step by step: observe, wait for every robot's action, and move."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from tandem.missions.executor import Outcome
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.moves import CellGoal, CellMoves
from tandem.missions.grid.site import Site
from tandem.missions.grid.team import Team
from tandem.missions.navigator import START_TIMEOUT, HaltError, Navigator
from tandem.missions.task import Situation


class GridNavigator(Navigator):
    executor: CellMoves

    def __init__(
        self, site: Site, names: Sequence[str], horizon: int | None, seed: int = 0
    ) -> None:
        """`horizon` counts steps. `seed` draws the facts and observations that no sensor gives."""
        actions = dict(zip(names, site.task.problem.actions, strict=True))
        super().__init__(site.mission, actions, horizon)
        self.site = site
        self.episode = Episode(site.task, seed, sensed=bool(site.mission.sensor))
        self._team = Team(site, names, self.clock)
        self.sources = self._team.sources
        self.executor = CellMoves(self._team)

    @property
    def goal(self) -> str | None:
        return self.site.task.goal

    @property
    def pushing(self) -> tuple[str, ...]:
        return () if self.ended else self.executor.pushing

    def _check_poses(self) -> None:
        self._team.check_poses()

    def _run(self) -> Iterator[None]:
        now = yield from self._start()
        for step in itertools.count():
            chance = self.episode.goal_chance(now) if self.goal else 0
            if chance == 1 or step == self.horizon:
                break
            observations = yield from self._observe(now)
            self.status = "waiting for the planners"
            actions = yield from self._ask_planners(self.names, step, observations)
            wanted = self.episode.intend(now, actions)
            self.status = "waiting for the robots' services"
            yield from self._call_services(dict(zip(self.names, actions, strict=True)))
            self.episode.act(now, actions)
            now = yield from self._move(now, wanted)
        if not self.goal:
            self._end(True, f"the policy has run its {step} steps")
        elif chance:
            self._end_by_chance(chance)
        else:
            self._end(False, f"the policy did not reach the goal in {step} steps")

    def _start(self) -> Generator[None, None, Situation]:
        """Find the team, which must be where the task starts unless that is unknown."""
        site, team = self.site, self._team
        yield from self.clock.wait(START_TIMEOUT, lambda: not team.missing())
        if missing := team.missing():
            raise HaltError(f"{missing} within {START_TIMEOUT:g} s of the start")
        self.started = True
        self.status = "averaging the tracker's readings"
        yield from self.executor.locate()
        team.check_poses()
        for name, cells in site.task.props.items():
            team.check_prop(name, cells)
        found = site.situation(list(map(team.pose, self.sources)))
        start = site.start(0) if site.task.known_start else found
        for robot, name in enumerate(self.names):
            is_at, should_be = (_described(situation, robot) for situation in (found, start))
            if is_at != should_be:
                raise HaltError(
                    f"{name} is in {is_at}, but the policy starts it in {should_be}; "
                    "put it there, or draw it on the map where it stands"
                )
        return replace(found, props=start.props)

    def _observe(self, now: Situation) -> Generator[None, None, list[str]]:
        if not self.mission.sensor:
            return self.episode.observe(now)
        self.status = "waiting for the sensors"
        known = dict(zip(self.names, self.site.task.problem.observations, strict=True))
        readings = yield from self._read_sensors(known)
        self.episode.update_belief(now, readings)
        return readings

    def _move(self, now: Situation, wanted: Situation) -> Generator[None, None, Situation]:
        moves = self.executor
        pushes = {robot: push for push in self.site.pushes(now, wanted) for robot in push.pushers}
        for robot, cell in enumerate(wanted.cells):
            heading = wanted.headings[robot] if wanted.headings else None
            moves.start(robot, CellGoal(cell, heading, pushes.get(robot)))
        for robot, name in enumerate(self.names):
            while not (outcome := moves.outcome(robot)):
                yield
                self.status = moves.status
            self.decisions[name][-1].blocked = outcome is Outcome.BLOCKED
        return replace(wanted, cells=moves.cells)


def _described(situation: Situation, robot: int) -> str:
    facing = f" facing {situation.headings[robot]}" if situation.headings else ""
    return f"cell {tuple(situation.cells[robot])}{facing}"
