"""A team task from the rules for one robot. Its Dec-POMDP follows from them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tandem.errors import TandemError
from tandem.missions import answers
from tandem.missions.task import Chances, Facts, Situation, TeamTask
from tandem.plan import limits
from tandem.plan.grids import MOVES, Cell
from tandem.plan.grids.task_problem import TaskProblem
from tandem.plan.grids.task_tables import TaskTables
from tandem.plan.model import check_names
from tandem.plan.problem import Names

USUAL_PLACES = 4
"""If a map marks none, so many are taken, far from the robots and each other."""
MAX_FACTS = 2_000
MAX_RULES = 5_000_000
"""Facts times cells times actions."""


class GridTask(TeamTask):
    """Robots move exactly, and never share a cell: in their order, each moves if it finds room.

    In a step each robot in turn does its action, the robots move, the facts drift, and each robot
    senses. Once `achieved`, nothing changes or pays.
    """

    observations: ClassVar[Names] = ()
    discount: ClassVar[float] = 1.0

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
    def places(self) -> tuple[Cell, ...]:
        return self.layout.places or self.layout.far_cells(USUAL_PLACES)

    @cached_property
    def problem(self) -> TaskProblem:
        if self.props:
            raise TandemError(f"the map has a box, and {self.name} has none; take out the B")
        actions = (*MOVES, *self.jobs)
        for key, names in ("jobs", actions), ("observations", self.observations):
            try:
                check_names(names if isinstance(getattr(self, key), tuple | list) else ())
            except TandemError as error:
                raise answers.slip(self, f"{key}: {error}, in a tuple") from error
        with answers.blamed(self):
            rules = self._rules(actions)
        known = tuple(self.observations)
        return TaskProblem(self.name, self.layout, actions, known, rules, self.discount)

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

    def chance(self, policy: Any, horizon: int) -> float:
        return self.problem.chance_of_goal(policy.arrays(self.problem), horizon)

    def _indices(self, now: Situation, actions: Sequence[str]) -> tuple[Any, Any]:
        cells = np.array([[*map(self.layout.index, now.cells)]]).T
        return cells, np.array([[*map(self.problem.own_actions.index, actions)]]).T

    def _rules(self, actions: Names) -> TaskTables:
        """Ask the rules about every cell and action, for all the facts that they lead to."""
        cells, first = self.layout.cells, answers.chances(self.begin)
        facts: list[Facts] = []
        index: dict[Facts, int] = {}

        def numbered(one: Facts) -> int:
            if one not in index:
                index[one] = len(facts)
                facts.append(one)
                limits.stop_past(len(facts), MAX_FACTS, f"different facts of {self.name}")
                limits.stop_past(len(facts) * len(cells) * len(actions), MAX_RULES, "rules")
            return index[one]

        for one in first | answers.chances(self.truth):
            numbered(one)
        after, pays, senses, drifts, upkeep, goals = [], [], [], [], [], []
        for now in facts:  # the list grows meanwhile
            goals.append(over := bool(self.achieved(now)))
            done = [(now, 0) if over else self._do(now, c, a) for c in cells for a in actions]
            after.append([numbered(one) for one, _ in done])
            pays.append([pay for _, pay in done])
            later = {now: 1.0} if over else answers.chances(self.drift, now)
            drifts.append({numbered(one): chance for one, chance in later.items()})
            upkeep.append(0.0 if over else self.reward(now))
            if not answers.is_number(upkeep[-1]):
                raise answers.fault(self.reward, f"gave {upkeep[-1]!r}; give a number")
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
            action_reward=np.reshape(pays, shape).astype(float),
            step_reward=np.array(upkeep, float),
            drift=drift,
            sense=np.reshape(senses, shape),
            goal=np.array(goals),
        )

    def _do(self, facts: Facts, cell: Cell, action: str) -> tuple[Facts, float]:
        done: Any = self.do(facts, cell, action)
        if not (isinstance(done, tuple) and len(done) == 2 and answers.is_number(done[1])):
            raise answers.fault(self.do, f"gave {done!r} for '{action}'; give facts and a reward")
        return answers.hashable(self.do, done[0]), done[1]
