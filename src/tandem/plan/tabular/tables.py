"""A model's tables as plain arrays for compiled code, and draws from them."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tandem.plan.compiled import int64, kernel, subroutine
from tandem.plan.problem import Floats, Ints, Teams

if TYPE_CHECKING:
    from tandem.plan.model import Model

# Numba checks every signed index for being negative, which slows the innermost loops.
Indices = NDArray[np.uint32]


class Rows(NamedTuple):
    """Sparse distributions. Row `r` has the entries from `first[r]` up to `first[r + 1]`."""

    first: Indices
    column: Indices
    probability: Floats

    @classmethod
    def of(cls, table: csr_array | Floats) -> Rows:
        rows = csr_array(table, dtype=float)
        if not (rows.has_canonical_format and rows.data.all()):
            rows = rows.copy()
            rows.sum_duplicates()
            rows.eliminate_zeros()
        return cls(_unsigned(rows.indptr), _unsigned(rows.indices), rows.data)

    def entries(self, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """Those of all `rows`: each one's place in `rows`, its column and its probability."""
        first = self.first[rows].astype(np.int64)
        sizes = self.first[rows + 1] - first
        origin = np.arange(len(rows)).repeat(sizes)
        entry = np.arange(len(origin)) + (first + sizes - sizes.cumsum())[origin]
        return origin, self.column[entry].astype(np.int64), self.probability[entry]

    def sample(self, rows: Ints, uniform: Floats) -> Ints:
        """A column from each of `rows`, given a draw from 0 to 1 for each."""
        entry = self.first[rows].astype(np.int64)
        last = self.first[rows + 1] - 1
        left = uniform
        going = np.arange(len(rows))
        while len(going):
            left = left - self.probability[entry[going]]
            beyond = (left >= 0) & (entry[going] < last[going])
            going, left = going[beyond], left[beyond]
            entry[going] += 1
        return self.column[entry].astype(np.int64)


class Tables(NamedTuple):
    start: Rows
    transition: Rows
    observation: Rows
    observation_row: Indices  # [joint action * states + next state]
    reward: Floats  # [joint action, state]
    seen: Indices  # [joint observation, agent]: that agent's own observation
    action_count: Ints  # [agent]
    action_stride: Ints  # [agent]: what one of its actions adds to the joint action
    observation_count: Ints  # [agent]

    @classmethod
    def of(cls, model: Model) -> Tables:
        actions, observations = model.action_counts, model.observation_counts
        seen = np.unravel_index(np.arange(prod(observations)), observations)
        shared = model.observation_rows
        return cls(
            start=Rows.of(model.start[None]),
            transition=Rows.of(model.transition),
            observation=Rows.of(model.observation),
            observation_row=_unsigned(np.arange(model.reward.size) if shared is None else shared),
            reward=np.ascontiguousarray(model.reward, dtype=float),
            seen=np.stack(seen, axis=1).astype(np.uint32),
            action_count=np.array(actions),
            action_stride=np.array([prod(actions[agent + 1 :]) for agent in range(len(actions))]),
            observation_count=np.array(observations),
        )


def acting(beliefs: csr_array, action: Ints, actions: int) -> csr_array:
    """Each belief with its own action: [belief, action * points + point]."""
    points = beliefs.shape[1]
    columns = beliefs.indices + (points * action).repeat(np.diff(beliefs.indptr))
    return csr_array((beliefs.data, columns, beliefs.indptr), shape=(len(action), actions * points))


def _unsigned(indices: NDArray[np.integer]) -> Indices:
    return indices.astype(np.int32, copy=False).view(np.uint32)


@kernel
def play(
    tables: Tables, teams: Teams, discount: float, uniform: Floats, node: Ints, returns: Floats
) -> None:
    """Add to `returns[team, episode]`, given draws from 0 to 1, `uniform[episode, step, 2]`.

    `node` is room for each agent's node.
    """
    team_count, agents, _ = teams.action.shape
    episodes, horizon, _ = uniform.shape
    states = tables.reward.shape[1]
    for episode in range(episodes):
        for team in range(team_count):
            state = draw(tables.start, 0, uniform[episode, 0, 0])
            for agent in range(agents):
                node[agent] = teams.start[agent]
            weight = 1.0
            for step in range(1, horizon + 1):
                joint_action = 0
                for agent in range(agents):
                    action = teams.action[team, agent, node[agent]]
                    joint_action += action * tables.action_stride[agent]
                returns[team, episode] += weight * tables.reward[joint_action, state]
                if step == horizon:
                    break
                weight *= discount
                rows = joint_action * states
                state = draw(tables.transition, rows + state, uniform[episode, step, 0])
                row = int64(tables.observation_row[rows + state])
                observed = draw(tables.observation, row, uniform[episode, step, 1])
                for agent in range(agents):
                    seen = tables.seen[observed, agent]
                    node[agent] = follow(teams.successor, agent, node[agent], seen)


@subroutine
def follow(successor: Ints, agent: int, node: int, observation: int | np.uint32) -> int:
    """The node that `Teams.successor` leads to."""
    return successor[agent, node if successor.shape[1] > 1 else 0, observation]


@subroutine
def draw(rows: Rows, row: int, uniform: float) -> int:
    """One draw of `Rows.sample`."""
    entry = int64(rows.first[row])
    last = rows.first[row + 1] - 1
    while entry < last and uniform >= rows.probability[entry]:
        uniform -= rows.probability[entry]
        entry += 1
    return int64(rows.column[entry])
