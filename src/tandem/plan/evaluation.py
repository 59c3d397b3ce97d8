"""What a team policy is worth. The exact value shares no code with the solvers or the sampling."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array, identity
from scipy.sparse.linalg import bicgstab

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.model import Model
from tandem.plan.policy import TeamPolicy
from tandem.plan.problem import (
    MISSING,
    Floats,
    Ints,
    Problem,
    Teams,
    checked_discount,
    steps_that_matter,
)
from tandem.plan.simulation import Capabilities, returns

EPISODES = 100_000  # section IV.A
CHECKING_STEPS = 2_000_000  # where the sample only checks an exact value
AGENT_STEPS = 300_000_000
SLOW_STEPS = 300_000  # of a simulator that is stepped in Python
IGNORED_TAIL = 1e-6  # of an infinite horizon
PROOF_TOLERANCE = 1e-7  # a gap of this share of the value is rounding


@dataclass(frozen=True)
class Sample:
    """The returns of some episodes."""

    mean: float
    deviation: float
    episodes: int

    @classmethod
    def of(cls, returns: Floats) -> Self:
        return cls(float(returns.mean()), float(returns.std(ddof=1)), len(returns))

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true mean 95 times in 100."""
        margin = 1.96 * self.deviation / math.sqrt(self.episodes)
        return self.mean - margin, self.mean + margin


@dataclass(frozen=True)
class Evaluation:
    horizon: int | None  # None is infinite
    discount: float
    sample: Sample
    exact: float | None  # None where the problem is too large
    upper_bound: float | None

    @property
    def value(self) -> float:
        return self.sample.mean if self.exact is None else self.exact

    @property
    def gap(self) -> float | None:
        """The most that a better policy could add."""
        return None if self.upper_bound is None else max(0.0, self.upper_bound - self.value)

    @property
    def optimal(self) -> bool:
        """Whether it is proved that no policy is better."""
        if self.exact is None or self.gap is None:
            return False
        return self.gap <= PROOF_TOLERANCE * abs(self.exact)


def evaluate(
    problem: Problem,
    policy: TeamPolicy,
    horizon: int | None,
    discount: float | None = None,
    episodes: int | None = None,
    seed: int = 0,
    bound: float | None = None,
) -> Evaluation:
    """A `horizon` of None is infinite. `bound` is a solver's, in place of the fully observed one.

    Unless given, `episodes` is 100,000, or fewer where they are long or only check an exact value.
    """
    discount = checked_discount(problem, horizon, discount)
    steps = steps_that_matter(horizon, discount, IGNORED_TAIL)
    teams = policy.arrays(problem)
    exact = None
    with suppress(limits.TooLargeError):
        model = problem.tabulate()
        bound = upper_bound(model, horizon, discount) if bound is None else bound
        exact = exact_value(model, policy, horizon, discount)
    if exact is None:
        _require_complete(problem, teams, steps)
    if episodes is None:
        sampled = (
            SLOW_STEPS if Capabilities.of(problem).slow else AGENT_STEPS // len(problem.actions)
        )
        episodes = min(EPISODES, (sampled if exact is None else CHECKING_STEPS) // steps)
    limits.check_episodes(episodes)
    [own] = returns(problem, teams, steps, discount, episodes, np.random.default_rng(seed))
    return Evaluation(horizon, discount, Sample.of(own), exact, bound)


def exact_value(model: Model, policy: TeamPolicy, horizon: int | None, discount: float) -> float:
    """Carry the joint distribution of the state and the agents' nodes forward, step by step."""
    chain = _Chain(model, policy.arrays(model))
    if horizon is None:
        return chain.endless_value(discount)
    nodes = chain.teams.start[None]  # [joint node, agent]
    occupancy = csr_array(model.start[None]).tocoo()  # [joint node, state]
    value = 0.0
    for step in range(horizon):
        value += discount**step * float(occupancy.data @ chain.rewards(nodes, occupancy))
        if step < horizon - 1:
            nodes, _, after = chain.advance(nodes, occupancy, step)
            occupancy = after.tocsr().tocoo()
    return value


class _Chain:
    """The Markov chain that a team policy makes of a model."""

    def __init__(self, model: Model, teams: Teams) -> None:
        self.teams = teams
        self._model = model
        self._agents = np.arange(len(model.actions))
        self._transition_counts = np.diff(model.transition.indptr)
        self._observation_counts = np.diff(model.observation.indptr)

    def rewards(self, nodes: Ints, occupancy: coo_array) -> Floats:
        """For each entry of `occupancy`, whose rows are those of `nodes[row, agent]`."""
        return self._model.reward.flat[self._blocks(nodes)[occupancy.row] + occupancy.col]

    def advance(self, nodes: Ints, occupancy: coo_array, step: int) -> tuple[Ints, Ints, coo_array]:
        """The next joint nodes, and each outcome: the row that it came from, and its entry."""
        model = self._model
        block = self._blocks(nodes)
        states = occupancy.shape[1]
        rows = block[occupancy.row] + occupancy.col
        moves = min(int(self._transition_counts[rows].sum()), len(nodes) * states)
        limits.require_at_most(moves, limits.MAX_ENTRIES, "outcomes of one step")
        shape = (len(nodes), model.transition.shape[0])
        acting = csr_array((occupancy.data, (occupancy.row, rows)), shape=shape)
        arrived = (acting @ model.transition).tocoo()
        rows = block[arrived.row] + arrived.col
        rows = rows if model.observation_rows is None else model.observation_rows[rows]
        sights = int(self._observation_counts[rows].sum())
        limits.require_at_most(sights, limits.MAX_ENTRIES, "outcomes of one step")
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
            raise _dead_end(model, agent, origin[edge, agent], observed[edge, agent], step)
        nodes, node_of = _distinct_rows(following)
        entries = arrived.data[seen.row] * seen.data, (node_of[edge_of], arrived.col[seen.row])
        return nodes, arrived.row[seen.row], coo_array(entries, shape=(len(nodes), states))

    def endless_value(self, discount: float) -> float:
        """Solve V = R + discount * P V over every joint node and state that can be reached."""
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
            limits.stop_past(
                sum(map(len, probabilities)), limits.MAX_ENTRIES, "outcomes of the policy"
            )
            done = count

        entries = np.concatenate(probabilities), (np.concatenate(sources), np.concatenate(targets))
        onward = discount * csr_array(entries, shape=(done, done))
        reward = np.concatenate(rewards)
        with np.errstate(all="ignore"):
            guess, failed = bicgstab(identity(done) - onward, reward, atol=0, maxiter=300)
        values = reward if failed else guess
        # The residual bounds the error, whatever the guess was.
        while (
            np.abs(change := reward + onward @ values - values).max() > 1e-13 * np.abs(values).max()
        ):
            values = values + change
        return float(start[start > 0] @ values[: np.count_nonzero(start)])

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


def _require_complete(problem: Problem, teams: Teams, horizon: int) -> None:
    """Without tables there is no telling which observations can come, so all need a successor."""
    for agent, names in enumerate(problem.observations):
        layer = np.union1d(teams.start[agent], teams.first[agent])
        met = set[int]()
        for step in range(horizon - 1):
            following = teams.successor[agent, layer, : len(names)]
            for node, observation in np.argwhere(following == MISSING)[:1]:
                raise _dead_end(problem, agent, layer[node], observation, step)
            met.update(layer.tolist())
            layer = np.array(sorted({*following.ravel().tolist()} - met), np.int64)


def _dead_end(problem: Problem, agent: int, node: int, observation: int, step: int) -> TandemError:
    name = problem.observations[agent][observation]
    return TandemError(
        f"node {node} of agent {agent + 1} has no '{name}' under next, which can come after step "
        f"{step + 1}; add it, or give a shorter horizon"
    )
