"""The best policy so far, where policies can be judged only by sampled episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tandem.plan.evaluation import returns
from tandem.plan.policy import TeamPolicy
from tandem.plan.policy_graph import PolicyGraph, team_policy, teams_of
from tandem.plan.problem import Floats, Problem, Teams, steps_that_matter
from tandem.plan.progress import AT_TARGET, Budget, Progress
from tandem.plan.simulation import seconds_for

HEATS = (1, 1, 2, 4, 8, 16, 32)  # a contest goes on while it is close, in these units of episodes
DECISIVE = 3.0  # standard errors
UNPLANNED_WEIGHT = 0.01  # of an infinite horizon


@dataclass(eq=False)
class Entry:
    """A team policy, and its returns in the heats that it has run."""

    graphs: Sequence[PolicyGraph]
    teams: Teams
    heats: list[Floats] = field(default_factory=list)
    value: float = -math.inf


class Contest:
    """Every policy meets the same random events, so that a small difference shows soon."""

    def __init__(
        self,
        problem: Problem,
        horizon: int | None,
        discount: float,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.problem, self.discount, self.progress = problem, discount, progress
        self.steps = steps_that_matter(horizon, discount, UNPLANNED_WEIGHT)
        self.openings = getattr(problem, "openings", None)
        self.episodes = int(np.clip(0.1 / seconds_for(problem, 1000, self.steps) * 1000, 20, 1000))
        """As many as can be sampled at little cost."""
        self.won_at = 0.0
        """When the best policy was last clearly bettered."""
        self.horizon, self._budget = horizon, budget
        self.best = self._entry(
            [
                PolicyGraph(np.zeros(1, np.int64), np.zeros((1, len(own)), np.int64))
                for own in problem.observations
            ]
        )

    def enter(self, graphs: Sequence[PolicyGraph]) -> Entry:
        """Run a policy against the best, whose place it takes if it earns more.

        Its `value` is the best one's, plus the difference between the two.
        """
        entry, best = self._entry(graphs), self.best
        for heat in range(len(HEATS)):
            own, theirs = self._returns(entry, heat), self._returns(best, heat)
            lead, error = (own - theirs).mean(), (own - theirs).std() / math.sqrt(len(own))
            if abs(lead) >= DECISIVE * error or self.progress.stopped:
                break
        entry.value = float(np.concatenate(best.heats).mean() + lead)
        if best is not self.best:  # another thread's has won meanwhile
            return self.enter(graphs) if lead > error else entry
        if lead > error:
            self.best = entry
            self.won_at = self.progress.clock if lead >= DECISIVE * error else self.won_at
        self.progress.record(self.best.value if lead > error else entry.value - float(lead))
        if self._budget.target is not None and self._surely_earns(self.best, self._budget.target):
            self.progress.halt(AT_TARGET)
        return entry

    def policy(self, solver: str) -> TeamPolicy:
        return team_policy(
            self.problem,
            solver,
            self.horizon,
            self.discount,
            self.best.graphs,
            None,
            self.openings,
        )

    def _surely_earns(self, entry: Entry, target: float) -> bool:
        for heat in range(len(HEATS)):
            own = self._returns(entry, heat)
            if abs(own.mean() - target) >= DECISIVE * own.std() / math.sqrt(len(own)):
                break
        return bool(own.mean() >= target)

    def _entry(self, graphs: Sequence[PolicyGraph]) -> Entry:
        return Entry(graphs, teams_of(graphs, opened=self.openings is not None))

    def _returns(self, entry: Entry, heat: int) -> Floats:
        """Those of all heats up to this one."""
        if heat == len(entry.heats):
            episodes, rng = (
                HEATS[heat] * self.episodes,
                np.random.default_rng([self._budget.seed, heat, 1]),
            )
            [own] = returns(self.problem, entry.teams, self.steps, self.discount, episodes, rng)
            entry.heats[heat : heat + 1] = [own]
            self.progress.count(seconds_for(self.problem, episodes, self.steps) / 2)
        return np.concatenate(entry.heats[: heat + 1])
