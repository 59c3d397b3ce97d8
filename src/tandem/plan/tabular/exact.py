"""The exact value of policy graphs. It shares no code with the solvers or with sampling."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf, prod
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import LinearOperator, bicgstab

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.problem import MISSING, Floats, Ints, Problem, Teams

if TYPE_CHECKING:
    from tandem.plan.model import Model

MAX_DENSE = 5_000_000  # joint nodes times states, for valuing every one of them
MAX_DENSE_WORK = 500_000_000  # operations in one backup of them all
FEW_OUTCOMES = 1_000_000  # up to so many, it is quicker to list those that can be reached


def fits_densely(model: Model, nodes: Sequence[int]) -> bool:
    """Whether every joint node can be valued in every state, given each agent's count of nodes."""
    entries = prod(nodes) * len(model.states)
    outcomes = model.transition.nnz / model.reward.size + np.diff(model.observation.indptr).mean()
    loops = len(model.reward) * model.observation.shape[1]
    return entries <= MAX_DENSE and entries * outcomes + 1000 * loops <= MAX_DENSE_WORK


class Chain:
    """The Markov chain that a team policy makes of a model."""

    def __init__(self, model: Model, teams: Teams, seconds: float = inf) -> None:
        """It gives up after `seconds`, with a `TooLargeError`."""
        self._deadline = time.monotonic() + seconds
        self._max_outcomes = limits.MAX_ENTRIES
        self.teams = teams
        self._model = model
        self._agents = np.arange(len(model.actions))
        self._transition_counts = np.diff(model.transition.indptr)
        self._observation_counts = np.diff(model.observation.indptr)

    def value(self, horizon: int, discount: float) -> float:
        """Carry the joint distribution of the state and the agents' nodes forward, step by step."""
        nodes = self.teams.start[None]  # [joint node, agent]
        occupancy = csr_array(self._model.start[None]).tocoo()  # [joint node, state]
        value = 0.0
        for step in range(horizon):
            value += discount**step * float(occupancy.data @ self.rewards(nodes, occupancy))
            if step < horizon - 1:
                nodes, _, after = self.advance(nodes, occupancy, step)
                occupancy = after.tocsr().tocoo()
        return value

    def endless_value(self, discount: float, nodes: Sequence[int]) -> float:
        """Solve V = R + discount * P V. `nodes` is how many each agent has."""
        counts = zip(self.teams.successor, nodes, self._model.observation_counts, strict=True)
        complete = all((own[:count, :seen] != MISSING).all() for own, count, seen in counts)
        if not (complete and fits_densely(self._model, nodes)):
            return self._value_of_reachable(discount)
        self._max_outcomes = FEW_OUTCOMES
        with suppress(limits.TooLargeError):
            return self._value_of_reachable(discount)
        return self._value_of_all(discount, nodes)

    def rewards(self, nodes: Ints, occupancy: coo_array) -> Floats:
        """For each entry of `occupancy`, whose rows are those of `nodes[row, agent]`."""
        return self._model.reward.flat[self._blocks(nodes)[occupancy.row] + occupancy.col]

    def advance(self, nodes: Ints, occupancy: coo_array, step: int) -> tuple[Ints, Ints, coo_array]:
        """The next joint nodes, and each outcome: the row that it came from, and its entry."""
        self._check_time()
        model = self._model
        block = self._blocks(nodes)
        states = occupancy.shape[1]
        rows = block[occupancy.row] + occupancy.col
        move_count = min(int(self._transition_counts[rows].sum()), len(nodes) * states)
        limits.require_at_most(move_count, self._max_outcomes, "outcomes of one step")
        shape = (len(nodes), model.transition.shape[0])
        acting = csr_array((occupancy.data, (occupancy.row, rows)), shape=shape)
        arrived = (acting @ model.transition).tocoo()
        rows = block[arrived.row] + arrived.col
        rows = rows if model.observation_rows is None else model.observation_rows[rows]
        observed_count = int(self._observation_counts[rows].sum())
        limits.require_at_most(observed_count, self._max_outcomes, "outcomes of one step")
        seen = model.observation[rows].tocoo()
        seen.eliminate_zeros()

        # An edge is a joint node and a joint observation.
        sizes = (len(nodes), *model.observation_counts)
        keys = arrived.row[seen.row].astype(np.int64) * seen.shape[1] + seen.col
        edges, edge_of = np.unique(keys, return_inverse=True)
        parts = np.transpose(np.unravel_index(edges, sizes))
        origin = nodes[parts[:, 0]]
        observed = parts[:, 1:]
        following = self.teams.successor[self._agents, origin, observed]
        for edge, agent in np.argwhere(following == MISSING)[:1]:
            raise dead_end(model, agent, origin[edge, agent], observed[edge, agent], step)
        nodes, node_of = _distinct_rows(following)
        entries = arrived.data[seen.row] * seen.data, (node_of[edge_of], arrived.col[seen.row])
        return nodes, arrived.row[seen.row], coo_array(entries, shape=(len(nodes), states))

    def _value_of_reachable(self, discount: float) -> float:
        """With P as a sparse matrix, over the joint nodes and states that can be reached."""
        start = self._model.start
        found = np.array([[*self.teams.start, state] for state in np.flatnonzero(start)])
        rewards = list[Floats]()
        sources = []
        targets = []
        probabilities = []
        done = 0
        while done < len(found):
            nodes = found[done:, :-1]
            count = len(found)
            certain = np.ones(len(nodes)), (np.arange(len(nodes)), found[done:, -1])
            each = coo_array(certain, shape=(len(nodes), len(start)))
            nodes_after, source, after = self.advance(nodes, each, len(rewards))
            rewards.append(self.rewards(nodes, each))
            arrivals = np.column_stack([nodes_after[after.row], after.col])
            distinct, label = _distinct_rows(np.vstack([found, arrivals]))
            number = np.full(len(distinct), -1)
            number[label[:count]] = range(count)
            found = np.vstack([found, distinct[number < 0]])
            number[number < 0] = range(count, len(found))
            sources.append(done + source)
            targets.append(number[label[count:]])
            probabilities.append(after.data)
            outcomes = sum(map(len, probabilities))
            limits.stop_past(outcomes, self._max_outcomes, "outcomes of the policy")
            done = count

        entries = np.concatenate(probabilities), (np.concatenate(sources), np.concatenate(targets))
        onward = discount * csr_array(entries, shape=(done, done))
        reward = np.concatenate(rewards)
        values = self._solve(onward.__matmul__, reward)
        return float(start[start > 0] @ values[: np.count_nonzero(start)])

    def _value_of_all(self, discount: float, counts: Sequence[int]) -> float:
        """Over every joint node and state. P is applied from the tables, and never stored."""
        model = self._model
        states = len(model.states)
        nodes = np.indices(counts).reshape(len(counts), -1).T  # [joint node, agent]
        blocks = self._blocks(nodes)
        groups = []
        for block in np.unique(blocks):
            members = np.flatnonzero(blocks == block)
            rows = np.arange(block, block + states)
            shared = rows if model.observation_rows is None else model.observation_rows[rows]
            observation = model.observation[shared].tocsc()
            groups.append((members, model.transition[rows], observation))

        def onward(flat: Floats) -> Floats:
            values = flat.reshape(-1, states)
            expected = np.empty_like(values)
            for members, transition, observation in groups:
                on_arrival = np.zeros((len(members), states))
                for joint in np.flatnonzero(np.diff(observation.indptr)):
                    seen = np.unravel_index(joint, model.observation_counts)
                    after = self.teams.successor[self._agents, nodes[members], seen]
                    following = np.ravel_multi_index(tuple(after.T), counts)
                    column = slice(*observation.indptr[joint : joint + 2])
                    arrivals = observation.indices[column]
                    later = values[following[:, None], arrivals]
                    on_arrival[:, arrivals] += later * observation.data[column]
                expected[members] = on_arrival @ transition.T
            return discount * expected.ravel()

        values = self._solve(onward, model.reward[blocks // states].ravel())
        first = np.ravel_multi_index(tuple(self.teams.start), counts)
        return float(model.start @ values.reshape(-1, states)[first])

    def _solve(self, onward: Callable[[Floats], Floats], reward: Floats) -> Floats:
        """V = reward + onward(V). The residual bounds the error, whatever was guessed."""

        def left_side(values: Floats) -> Floats:
            self._check_time()
            return values - onward(values)

        system = LinearOperator((len(reward),) * 2, left_side, dtype=float)
        values = reward
        guesses = 3  # each gains five digits; value iteration does the rest
        while np.abs(residual := reward - left_side(values)).max() > 1e-13 * np.abs(values).max():
            if guesses:
                size = np.abs(residual).max()
                with np.errstate(all="ignore"):
                    guess, failed = bicgstab(system, residual / size, atol=0, maxiter=300)
                guesses = 0 if failed else guesses - 1
                residual = residual if failed else size * guess
            values = values + residual
        return values

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise limits.TooLargeError("an exact value would take longer than the time allowed")

    def _blocks(self, nodes: Ints) -> Ints:
        """Where the rows of each joint node's joint action begin."""
        actions = self.teams.action[0, self._agents, nodes]
        joint = np.ravel_multi_index(tuple(actions.T), self._model.action_counts)
        return len(self._model.states) * joint


def _distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """As `np.unique(rows, axis=0, return_inverse=True)`, which is many times slower."""
    label = np.zeros(len(rows), np.int64)
    for column in rows.T:
        keys = label * (column.max() + 1) + column
        _, first, label = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], label


def require_complete(problem: Problem, teams: Teams, horizon: int) -> None:
    """Without tables there is no telling which observations can come, so all need a successor."""
    for agent, names in enumerate(problem.observations):
        layer = np.union1d(teams.start[agent], teams.first[agent])
        met = set[int]()
        for step in range(horizon - 1):
            following = teams.successor[agent, layer, : len(names)]
            for node, observation in np.argwhere(following == MISSING)[:1]:
                raise dead_end(problem, agent, layer[node], observation, step)
            met.update(layer.tolist())
            layer = np.array(sorted({*following.ravel().tolist()} - met), np.int64)


def dead_end(problem: Problem, agent: int, node: int, observation: int, step: int) -> TandemError:
    name = problem.observations[agent][observation]
    return TandemError(
        f"node {node} of agent {agent + 1} has no '{name}' under next, which can come after step "
        f"{step + 1}; add it, or give a shorter horizon"
    )
