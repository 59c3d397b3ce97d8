"""A Dec-POMDP with macro-actions (Amato, Konidaris and Kaelbling, 2014).

A robot's action is a trip to a place, or something done there. It observes, and its policy moves
to its next node, when that action ends. So the horizon and the discount count seconds, not steps.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tandem.missions.building.rules import NOWHERE, Rules
from tandem.plan import limits
from tandem.plan.model import Model
from tandem.plan.problem import Flags, Floats, Ints, Names, Teams

FINISH = "finish"
"""The action after which a robot does nothing more."""
GO = "go to "
TRIP_SPREAD = 0.1
"""The standard deviation of a trip's time, as a share of it."""


class Samples(NamedTuple):
    returns: Floats  # [episode]
    reached: Flags  # [episode]
    seconds: Floats  # [episode]: until the goal, or else the horizon


def action_names(rules: Rules, places: Names) -> Names:
    return (*rules.actions, FINISH, *(GO + place for place in places))


@dataclass(frozen=True, eq=False)
class BuildingProblem:
    """A `Problem` that can be sampled. Robots are taken never to delay each other."""

    name: str
    places: Names
    rules: Rules
    trip_seconds: Floats
    """[from, to]: from each place and then from each robot's start, to each place."""
    discount: float = 1.0

    @property
    def robots(self) -> int:
        return len(self.trip_seconds) - len(self.places)

    @property
    def finish(self) -> int:
        """That action's index. Those before it are done on the spot, and the rest are trips."""
        return len(self.rules.actions)

    def trip_to(self, place: int) -> int:
        return self.finish + 1 + place

    @property
    def actions(self) -> tuple[Names, ...]:
        return (action_names(self.rules, self.places),) * self.robots

    @property
    def observations(self) -> tuple[Names, ...]:
        return (self.rules.observations,) * self.robots

    @cached_property
    def fingerprint(self) -> str:
        rules = self.rules
        digest = hashlib.sha256(repr((self.actions, self.observations)).encode())
        tables = rules.seconds, rules.start, rules.rate, rules.drift, rules.after, rules.reward
        for table in *tables, rules.sense, self.trip_seconds.round():
            digest.update(np.asarray(table, np.float32).tobytes())
        return digest.hexdigest()[:16]

    def inputs(self, agent: int) -> Floats:
        count = len(self.rules.observations)
        return np.eye(count + 1, count, k=-1)

    def tabulate(self) -> Model:
        raise limits.TooLargeError("actions that take different times have no tables by the step")

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        seed = rng.integers(2**63)
        runs = (
            self.sample(teams._replace(action=own[None]), horizon, episodes, int(seed), discount)
            for own in teams.action
        )
        return np.array([run.returns for run in runs])

    def sample(
        self, teams: Teams, horizon: int, episodes: int, seed: int, discount: float = 1.0
    ) -> Samples:
        """Run the first of `teams`, second by second."""
        rules = self.rules
        rng = np.random.default_rng(seed)
        groups = np.arange(len(rules.start))[:, None]
        facts = np.array([rng.choice(len(own), episodes, p=own) for own in rules.start])
        robots = [_Robots(self, teams, robot, episodes, rng) for robot in range(self.robots)]
        unchanged = rules.drift.diagonal(axis1=1, axis2=2)
        returns, seconds = np.zeros(episodes), np.zeros(episodes)
        running = ~rules.goal[groups, facts].all(axis=0)
        for second in range(1, horizon + 1):
            rewards = rules.rate[groups, facts].sum(axis=0)
            seconds += running
            if (unchanged < 1).any():
                changing = np.nonzero(rng.random(facts.shape) > unchanged[groups, facts])
                others = rules.drift[changing[0], facts[changing]]
                others[np.arange(len(others)), facts[changing]] = 0
                facts[changing] = _drawn(others, rng)
            for robot in robots:
                if len(due := np.flatnonzero((robot.due <= second) & running)):
                    rewards[due] += robot.end_action(due, facts)
            returns += discount ** (second - 1) * rewards
            running &= ~rules.goal[groups, facts].all(axis=0)
            if not running.any():
                break
        return Samples(returns, ~running, seconds)


class _Robots:
    """One robot, in every episode."""

    def __init__(
        self,
        problem: BuildingProblem,
        teams: Teams,
        robot: int,
        episodes: int,
        rng: np.random.Generator,
    ) -> None:
        self._problem = problem
        self._rng = rng
        self._action = teams.action[0, robot]
        self._successor = np.broadcast_to(
            teams.successor[robot], (len(self._action), teams.successor.shape[-1])
        )
        places = len(problem.places)
        self._trip_seconds = problem.trip_seconds[[*range(places), places + robot]]
        self._node = np.full(episodes, teams.start[robot])
        self._place = np.full(episodes, NOWHERE)
        self.due = np.zeros(episodes)
        """When its present action ends."""
        self._begin_action(np.arange(episodes))

    def end_action(self, episodes: Ints, facts: Ints) -> Floats:
        """Change `facts` by it, observe, and begin the next. Returns its rewards."""
        rules = self._problem.rules
        place = self._place[episodes]
        action = self._action[self._node[episodes]]
        own = rules.group[place], episodes
        on_the_spot = action < self._problem.finish
        entry = place, np.where(on_the_spot, action, 0), facts[own]
        facts[own] = np.where(on_the_spot, rules.after[entry], facts[own])
        seen = _drawn(rules.sense[place, :, facts[own]], self._rng)
        self._node[episodes] = self._successor[self._node[episodes], seen]
        self._begin_action(episodes)
        return rules.reward[entry] * on_the_spot

    def _begin_action(self, episodes: Ints) -> None:
        action = self._action[self._node[episodes]]
        seconds = np.append(self._problem.rules.seconds, np.inf).take(action, mode="clip")
        leaving = action > self._problem.finish
        travellers = episodes[leaving]
        goals = action[leaving] - self._problem.trip_to(0)
        spread = self._rng.lognormal(0, TRIP_SPREAD, len(goals))
        seconds[leaving] = self._trip_seconds[self._place[travellers], goals] * spread
        self._place[travellers] = goals
        self.due[episodes] += seconds


def _drawn(weights: Floats, rng: np.random.Generator) -> Ints:
    """A column for each row."""
    totals = weights.cumsum(axis=1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
