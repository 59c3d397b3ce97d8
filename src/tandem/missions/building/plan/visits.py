"""What one robot does at each stop of its tour: read again, do a job, or go on, and where to.

This is a POMDP for one agent whose actions take time, solved by point-based backups from the last
stop to the first. A value is a vector over the facts. Passes forward find the beliefs to back up.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.missions.building.rules import Rules
from tandem.plan.problem import Floats, Ints

MAX_ACTIONS = 12
"""In one visit."""
BELIEFS_PER_ACTION = 16
PASSES = 3
BLOCKED_CHANCE = 0.02
"""That a trip fails. It makes a place worth another try, even with a perfect sensor."""
UNEXPECTED = 1e-6
"""The weight of facts that a belief rules out, so that every observation has a sensible answer."""
_TIE = 1e-9


class Visit(NamedTuple):
    """A policy graph for one stop. Its first nodes leave for `exits`, and the rest have `actions`.

    A node leads only to nodes before it.
    """

    exits: Sequence[int]
    """Later stops. One past the last stop is to finish."""
    actions: list[int]
    successors: list[Ints]
    """For each of `actions`, the next node by the observation."""
    arrival: Ints
    """The first node, by the observation on arriving."""


class VisitSolver:
    def __init__(self, rules: Rules, group: int, rate: Floats, reward: Floats) -> None:
        """`rate` and `reward` are this robot's share of those of the `rules`, for one `group`."""
        self._rules = rules
        self._start = rules.start[group]
        self._open = ~rules.goal[group]
        self._drift = rules.drift[group] if rules.drifts else None
        self._rate = rate
        self._reward = reward
        self._passing = functools.cache(self._drift_and_reward)

    def solve(
        self, places: Sequence[int], trips: Floats, fixed: int, horizon: float
    ) -> list[Visit]:
        """A visit for each of `places`. No trip skips any of the first `fixed` ones.

        `trips` are the seconds [from, to] by the stops. To finish is to stand for the `horizon`.
        """
        beliefs = np.tile(self._open / self._open.sum(), (len(places), 1))
        for _ in range(PASSES):
            visits = self._backward(places, trips, fixed, horizon, beliefs)
            beliefs = self._forward(places, trips, visits)
        return visits

    def _backward(
        self, places: Sequence[int], trips: Floats, fixed: int, horizon: float, beliefs: Floats
    ) -> list[Visit]:
        last = len(places)
        on_arrival = np.zeros_like(beliefs)
        finishing = self._value_before(horizon, np.zeros_like(self._rate))
        visits = []
        for stop in reversed(range(last)):
            exits = [stop + 1] if stop + 1 < fixed else range(stop + 1, last + 1)
            values = [
                self._value_before(trips[stop, to], on_arrival[to]) if to < last else finishing
                for to in exits
            ]
            visit, on_arrival[stop] = self._visit(places[stop], beliefs[stop], exits, values)
            visits.append(visit)
        return visits[::-1]

    def _visit(
        self, place: int, belief: Floats, exits: Sequence[int], exit_values: list[Floats]
    ) -> tuple[Visit, Floats]:
        """The best graph for a robot that arrives with `belief`, and its value."""
        rules = self._rules
        values = np.array(exit_values)
        actions: list[int] = []
        successors: list[Ints] = []
        for beliefs in reversed(self._reachable(place, belief)):
            options = [
                self._backup(place, action, beliefs, values) for action in range(len(rules.actions))
            ]
            worth = np.array([(beliefs * value).sum(axis=1) for _, value in options])
            gains = worth.max(axis=0) > (beliefs @ values.T).max(axis=1) + _TIE
            new = {}
            for row in np.flatnonzero(gains):
                action = int(worth[:, row].argmax())
                nodes, value = options[action]
                new[action, *nodes[row]] = value[row]
            actions += [action for action, *_ in new]
            successors += [np.array(nodes) for _, *nodes in new]
            values = np.vstack([values, *new.values()])
        [arrival], [value] = self._best_successors(place, belief[None], values)
        return Visit(exits, actions, successors, arrival), value

    def _reachable(self, place: int, belief: Floats) -> list[Floats]:
        """The likeliest beliefs after arriving, after one action there, after two, and so on."""
        layers = []
        masses = belief[None]
        for _ in range(MAX_ACTIONS):
            masses = (masses[:, None] * self._rules.sense[place] * self._open).reshape(
                -1, len(belief)
            )
            masses = masses[masses.sum(axis=1) > 0]
            chances = masses.sum(axis=1)
            beliefs = masses / chances[:, None]
            signatures = (np.log(beliefs + 1e-300) @ np.sqrt(np.arange(2, 2 + len(belief)))).round(
                4
            )
            _, first, which = np.unique(signatures, return_index=True, return_inverse=True)
            chances = np.bincount(which, chances)
            kept = np.argsort(-chances)[:BELIEFS_PER_ACTION]
            layers.append(beliefs[first[kept]])
            masses = layers[-1] * chances[kept, None]
            masses = np.vstack(
                [self._acted(place, a, masses) for a in range(len(self._rules.actions))]
            )
        return layers

    def _backup(
        self, place: int, action: int, beliefs: Floats, values: Floats
    ) -> tuple[Ints, Floats]:
        """For each belief, the best nodes to follow `action`, and the value of doing so."""
        nodes, later = self._best_successors(place, self._acted(place, action, beliefs), values)
        done = self._reward[place, action] + later[:, self._rules.after[place, action]]
        return nodes, self._value_before(self._rules.seconds[action], done)

    def _best_successors(self, place: int, beliefs: Floats, values: Floats) -> tuple[Ints, Floats]:
        """[belief, observation]: the best node by `values`. And the value before observing."""
        sense = self._rules.sense[place]
        nodes = ((beliefs[:, None] * sense) @ values.T).argmax(axis=2)
        return nodes, (values[nodes] * sense).sum(axis=1)

    def _forward(self, places: Sequence[int], trips: Floats, visits: Sequence[Visit]) -> Floats:
        """The belief on arriving at each stop."""
        arriving = np.zeros((len(places) + 1, len(self._start)))
        arriving[0] = self._start
        for stop, (place, visit) in enumerate(zip(places, visits, strict=True)):
            sense = self._rules.sense[place] * self._open
            masses = np.zeros((len(visit.exits) + len(visit.actions), len(self._start)))
            np.add.at(masses, visit.arrival, arriving[stop] * sense)
            for index in reversed(range(len(visit.actions))):
                if (mass := masses[len(visit.exits) + index]).any():
                    [done] = self._acted(place, visit.actions[index], mass[None])
                    np.add.at(masses, visit.successors[index], done * sense)
            masses[0] += BLOCKED_CHANCE * arriving[stop]
            for to, mass in zip(visit.exits, masses, strict=False):
                if to < len(places) and mass.any():
                    arriving[to] += self._belief_after(trips[stop, to], mass)
        beliefs = arriving[:-1] / arriving[:-1].sum(axis=1, keepdims=True).clip(1e-300)
        return beliefs + UNEXPECTED * self._open / self._open.sum()

    def _acted(self, place: int, action: int, beliefs: Floats) -> Floats:
        after = np.zeros_like(beliefs)
        later = self._belief_after(self._rules.seconds[action], beliefs)
        np.add.at(after.T, self._rules.after[place, action], later.T)
        return after

    def _belief_after(self, seconds: float, beliefs: Floats) -> Floats:
        return beliefs if self._drift is None else beliefs @ self._passing(round(seconds))[0]

    def _value_before(self, seconds: float, values: Floats) -> Floats:
        if self._drift is None:
            return values + seconds * self._rate
        drift, reward = self._passing(round(seconds))
        return values @ drift.T + reward

    def _drift_and_reward(self, seconds: int) -> tuple[Floats, Floats]:
        """Over so many seconds. The reward rides along as one more row and column."""
        assert self._drift is not None
        step = np.block([[self._drift, self._rate[:, None]], [np.zeros(len(self._rate)), 1]])
        power = np.linalg.matrix_power(step, seconds)
        return power[:-1, :-1], power[:-1, -1]
