"""The beliefs that a team would hold if it shared its observations, as a graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, identity, vstack

from tandem.plan.model import Model
from tandem.plan.problem import Flags, Floats, Ints
from tandem.plan.tabular.tables import acting

MAX_CHOICES = 1_500_000  # beliefs times joint actions
MAX_OUTCOMES = 6_000_000  # worked through in all
RESOLUTION = 1e-12  # beliefs that are closer than this are one


class BeliefGraph(NamedTuple):
    """The first beliefs are each certain of one state. Those at the frontier have no edges."""

    beliefs: csr_array  # [belief, state]
    start: int
    reward: Floats  # [belief, joint action]
    edges: csr_array  # [belief * joint actions + joint action, next belief]: the probability
    observed: Ints  # [edge]: the joint observation. Two edges may lead to one belief.
    inner: Flags  # [belief]: not at the frontier
    outcomes: int  # the work that it took

    @classmethod
    def of(cls, model: Model, depth: int, from_states: bool) -> BeliefGraph:
        """Follow the start, and perhaps every state, for `depth` steps. The likeliest go first."""
        actions, states = model.reward.shape
        numbering = _Beliefs(states)
        numbering.number(csr_array(identity(states)))
        [start] = numbering.number(csr_array(model.start[None]))
        probability = np.zeros(len(numbering))
        probability[: states * from_states] = 1
        probability[start] = 2
        # What following a belief takes, for each state that it holds possible.
        observations = np.diff(model.observation.indptr).mean()
        moves = np.diff(model.transition.indptr).reshape(actions, states).sum(axis=0)
        operations = moves * observations
        inner = np.zeros(0, np.int64)
        found = []
        outcomes = 0.0
        for _ in range(depth):
            probability[inner] = 0
            waiting = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)]
            costs = outcomes + ((numbering.rows()[waiting] != 0) @ operations).cumsum()
            waiting = waiting[costs <= MAX_OUTCOMES]
            if not len(waiting):
                break
            row, observed, likelihood, after = _updates(model, numbering.rows()[waiting])
            # Whole beliefs are followed, for as long as the new ones have room.
            room = MAX_CHOICES // actions - len(numbering)
            fitting = numbering.fitting(after, room)
            waiting = waiting[: row[fitting] // actions if fitting < len(row) else None]
            kept = np.flatnonzero(row < len(waiting) * actions)
            origin = waiting[row[kept] // actions]
            following = numbering.number(after[kept])
            choice = origin * actions + row[kept] % actions
            found.append((choice, following, observed[kept], likelihood[kept]))
            inner = np.append(inner, waiting)
            outcomes += after.nnz
            reach = probability[origin] * likelihood[kept]
            probability = np.zeros(len(numbering))
            np.maximum.at(probability, following, reach)

        none = [(np.zeros(0, np.int64),) * 3 + (np.zeros(0),)]
        row, following, observed, likelihood = map(np.concatenate, zip(*found or none, strict=True))
        order = row.argsort(kind="stable")
        beliefs = numbering.rows()
        first = np.searchsorted(row[order], np.arange(len(numbering) * actions + 1))
        shape = len(numbering) * actions, len(numbering)
        edges = csr_array((likelihood[order], following[order], first), shape)
        reward = np.ascontiguousarray(beliefs @ model.reward.T)
        is_inner = np.isin(range(len(numbering)), inner)
        return cls(beliefs, int(start), reward, edges, observed[order], is_inner, int(outcomes))


def _updates(model: Model, beliefs: csr_array) -> tuple[Ints, Ints, Floats, csr_array]:
    """Bayes' rule. For each belief * joint actions + joint action, in order, and each joint
    observation that can follow: those two, the probability of the observation, and the new belief.
    """
    actions, states = model.reward.shape
    tables = model.tables
    belief, action = np.divmod(np.arange(beliefs.shape[0] * actions), actions)
    moved = (acting(beliefs[belief], action, actions) @ model.transition).tocoo()
    rows = tables.observation_row[moved.row % actions * states + moved.col]
    origin, observed, probability = tables.observation.entries(rows)
    keys = moved.row[origin].astype(np.int64) * len(tables.seen) + observed
    keys, edge = np.unique(keys, return_inverse=True)
    mass = moved.data[origin] * probability
    likelihood = np.bincount(edge, mass).astype(float)
    posterior = mass / likelihood[edge].clip(1e-300)
    after = csr_array((posterior, (edge, moved.col[origin])), shape=(len(keys), states))
    return keys // len(tables.seen), keys % len(tables.seen), likelihood, after


class _Beliefs(dict[complex, int]):
    """Numbers beliefs by two random projections."""

    def __init__(self, states: int) -> None:
        self._directions = np.random.default_rng(0).random((states, 2)) / RESOLUTION
        self._rows: list[csr_array] = []

    def rows(self) -> csr_array:
        self._rows = [csr_array(vstack(self._rows))] if len(self._rows) > 1 else self._rows
        return self._rows[0]

    def fitting(self, beliefs: csr_array, room: int) -> int:
        """How many of `beliefs`, from the first, hold at most `room` new ones."""
        keys, first, _ = self._distinct(beliefs)
        new = np.sort(first[[key not in self for key in keys]])
        return int(new[max(room, 0)]) if len(new) > max(room, 0) else beliefs.shape[0]

    def number(self, beliefs: csr_array) -> Ints:
        keys, first, which = self._distinct(beliefs)
        new = [index for index in first.argsort() if keys[index] not in self]
        for index in new:
            self[keys[index]] = len(self)
        self._rows.append(beliefs[first[new]])
        return np.array([self[key] for key in keys], np.int64)[which]

    def _distinct(self, beliefs: csr_array) -> tuple[list[complex], Ints, Ints]:
        projected = (beliefs @ self._directions).round() @ np.array([1, 1j])
        keys, first, which = np.unique(projected, return_index=True, return_inverse=True)
        return keys.tolist(), first, which
