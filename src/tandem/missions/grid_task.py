"""A team task from the rules for one robot. Its Dec-POMDP follows from them."""

import copy
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from tandem.errors import TandemError
from tandem.missions import answers
from tandem.missions.task import Chances, Facts, Situation, TeamTask
from tandem.plan import limits
from tandem.plan.grids import MOVES, Cell
from tandem.plan.grids.task_problem import TaskProblem
from tandem.plan.grids.task_tables import TaskTables
from tandem.plan.model import check_names
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import Ints, Names

DEFAULT_PLACES = 4
"""If a map marks none, so many are taken, far from the robots and each other."""
MAX_FACTS = 2_000
MAX_RULES = 5_000_000
"""Facts times cells times actions."""


class GridTask(TeamTask):
    """Robots move exactly, and never share a cell: in their order, each moves if it finds room.

    In a step each robot in turn does its action, the robots move, the facts drift, and each robot
    senses. Once `achieved`, nothing changes or pays.

    In a building, a cell is the name of a place, and `reward` is paid each second.
    """

    observations: ClassVar[Names] = ()
    discount: ClassVar[float] = 1.0
    job_seconds: ClassVar[float] = 2.0
    """How long a job takes in a building."""
    drift_seconds: ClassVar[float] = 1.0
    """In a building the facts drift at random times, on average so many seconds apart."""
    independent_places: ClassVar[bool] = False
    """Each place has facts of its own, and the rewards add up. In a building the rules are then
    asked about one place at a time, so their combinations set no limit."""

    @abstractmethod
    def sense(self, facts: Facts, cell: Cell) -> str | Chances:
        """The observation of a robot in `cell`, or the chance of each."""

    @abstractmethod
    def do(self, facts: Facts, cell: Cell, action: str) -> tuple[Facts, float]:
        """The facts after one robot's action in `cell`, and what that pays."""

    def drift(self, facts: Facts) -> Facts | Chances:
        """The facts after a step's time has passed."""
        return facts

    def reward(self, facts: Facts) -> float:
        """What a step that begins with these facts pays."""
        return 0.0

    def achieved(self, facts: Facts) -> bool:
        return False

    @cached_property
    def places(self) -> tuple[Any, ...]:
        return self.layout.places or self.layout.far_cells(DEFAULT_PLACES)

    @cached_property
    def problem(self) -> TaskProblem:
        if self.props:
            raise TandemError(f"the map has a box, and {self.name} has none; take out the B")
        actions = (*MOVES, *self.jobs)
        tables = self.tabulate(self.layout.cells, actions)
        known = tuple(self.observations)
        return TaskProblem(self.name, self.layout, actions, known, tables, self.discount)

    @property
    def endless(self) -> bool:
        return type(self).horizon == "inf"

    def at_places(self, names: Sequence[str]) -> Self:
        """The same task, at a building's places."""
        task = copy.copy(self)
        task.places = tuple(names)
        return task

    def observe(self, now: Situation, robot: int) -> str | Chances:
        return self.sense(now.facts, now.cells[robot])

    def reached(self, now: Situation) -> bool:
        return self.achieved(now.facts)

    def move(self, now: Situation, actions: Sequence[str]) -> Situation:
        cells = self.problem.moved(*self._indices(now, actions)).ravel()
        return replace(now, cells=tuple(self.layout.cells[cell] for cell in cells))

    def change(self, now: Situation, actions: Sequence[str]) -> Chances:
        rules = self.problem.tables
        before = np.array([rules.facts.index(now.facts)])
        [done], _ = self.problem.done(before, *self._indices(now, actions))
        return {rules.facts[to]: rules.drift[done, to] for to in rules.drift[done].nonzero()[0]}

    def chance(self, policy: TeamPolicy, horizon: int) -> float | None:
        if policy.has_networks:
            return None
        return self.problem.chance_of_goal(policy.arrays(self.problem), horizon)

    def _indices(self, now: Situation, actions: Sequence[str]) -> tuple[Ints, Ints]:
        cells = np.array([[*map(self.layout.index, now.cells)]]).T
        return cells, np.array([[*map(self.problem.own_actions.index, actions)]]).T

    def tabulate(self, cells: Sequence[Hashable], actions: Names) -> TaskTables:
        """Ask the rules about every cell and action, for all the facts that they lead to."""
        for key, names in ("jobs", actions), ("observations", self.observations):
            try:
                check_names(names if isinstance(getattr(self, key), tuple | list) else ())
            except TandemError as error:
                raise answers.class_fault(self, f"{key}: {error}, in a tuple") from error
        with answers.blamed(self):
            return self._tables(cells, actions)

    def _tables(self, cells: Sequence[Any], actions: Names) -> TaskTables:
        facts: list[Facts] = []
        index: dict[Facts, int] = {}

        def numbered(one: Facts) -> int:
            if one not in index:
                index[one] = len(facts)
                facts.append(one)
                limits.stop_past(len(facts), MAX_FACTS, f"different facts of {self.name}")
                limits.stop_past(len(facts) * len(cells) * len(actions), MAX_RULES, "rules")
            return index[one]

        first = answers.chances(self.begin)
        for one in first | answers.chances(self.truth):
            numbered(one)
        after, action_rewards, senses, drifts, step_rewards, goals = [], [], [], [], [], []
        for now in facts:  # the list grows meanwhile
            over = bool(self.achieved(now))
            goals.append(over)
            done = [(now, 0) if over else self._do(now, c, a) for c in cells for a in actions]
            after.append([numbered(one) for one, _ in done])
            action_rewards.append([reward for _, reward in done])
            later = {now: 1.0} if over else answers.chances(self.drift, now)
            drifts.append({numbered(one): chance for one, chance in later.items()})
            step_rewards.append(0.0 if over else self.reward(now))
            if not answers.is_number(step_rewards[-1]):
                raise answers.fault(self.reward, f"gave {step_rewards[-1]!r}; give a number")
            for cell in cells:
                seen = answers.chances(self.sense, now, cell, observations=self.observations)
                senses.append([seen.get(name, 0.0) for name in self.observations])
        drift = np.zeros((len(facts), len(facts)))
        for row, later in zip(drift, drifts, strict=True):
            row[list(later)] = list(later.values())
        shape = len(facts), len(cells), -1
        return TaskTables(
            facts=tuple(facts),
            start=np.array([first.get(one, 0.0) for one in facts]),
            after=np.reshape(after, shape),
            action_reward=np.reshape(action_rewards, shape).astype(float),
            step_reward=np.array(step_rewards, float),
            drift=drift,
            sense=np.reshape(senses, shape),
            goal=np.array(goals),
        )

    def _do(self, facts: Facts, cell: Cell, action: str) -> tuple[Facts, float]:
        done: Any = self.do(facts, cell, action)
        if not (isinstance(done, tuple) and len(done) == 2 and answers.is_number(done[1])):
            raise answers.fault(self.do, f"gave {done!r} for '{action}'; give facts and a reward")
        return answers.hashable(self.do, done[0]), done[1]
