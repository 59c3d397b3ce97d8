"""One agent's best response to the others' policies, for large models and larger teams (JESP).

With the others fixed, the agent faces a POMDP over their nodes and the state. Only the points that
can be reached are made, and point-based value iteration solves it.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array, vstack

from tandem.plan import limits
from tandem.plan.graph.chain import Transition, first_points
from tandem.plan.graph.layers import Candidate, Layers
from tandem.plan.problem import Floats, Ints
from tandem.plan.progress import ARRAY_CALL, Progress
from tandem.plan.tabular.tables import Rows, Tables, acting

ROLLOUTS = 16  # sampled beliefs at each step, beside the policy's own
ROUNDS = 2  # of point-based value iteration
MAX_OUTCOMES = 30_000_000  # over all steps
ARRAY_CALLS = 30  # in one round, for each step


class PomdpStep(NamedTuple):
    """One step of the agent's POMDP."""

    reward: Floats  # [action, point]
    move: csr_array  # [action * points + point, arrival]
    observe: csr_array  # [arrival, observation * next points + next point]
    observations: int

    @classmethod
    def of(cls, reward: Floats, moved: Transition, agent: int, observations: int) -> "PomdpStep":
        """The next points are those of `moved`."""
        places = moved.arrival, moved.seen[:, agent] * len(moved.points) + moved.following
        shape = moved.move.shape[1], observations * len(moved.points)
        return cls(reward, moved.move, csr_array((moved.probability, places), shape), observations)

    def successors(self, beliefs: csr_array, action: Ints) -> csr_array:
        """[belief * observations + observation, next point], not normalised."""
        after = acting(beliefs, action, len(self.reward)) @ self.move @ self.observe
        return csr_array(after.reshape(len(action) * self.observations, -1))

    def values(self, nodes: Ints, future: Floats) -> Floats:
        """[point, node], for nodes that are rows of an action and its successors."""
        onward = future[:, nodes[:, 1:].T].swapaxes(0, 1).reshape(-1, len(nodes))
        later = (self.move @ (self.observe @ onward)).reshape(*self.reward.shape, len(nodes))
        return (self.reward[..., None] + later)[nodes[:, 0], :, np.arange(len(nodes))].T

    def best_nodes(self, beliefs: csr_array, future: Floats) -> Ints:
        """The point-based backup. An observation that cannot come leads where it mostly does."""
        count = beliefs.shape[0]
        actions = len(self.reward)
        belief, tried = np.divmod(np.arange(count * actions), actions)
        after = self.successors(beliefs[belief], tried)
        scores = (after @ future).reshape(count, actions, self.observations, -1)
        action = (beliefs @ self.reward.T + scores.max(axis=3).sum(axis=2)).argmax(axis=1)
        comes = after.sum(axis=1).reshape(scores.shape[:3])[np.arange(count), action] > 0
        chosen = scores[np.arange(count), action].argmax(axis=2)
        usual = scores.sum(axis=(0, 1)).argmax(axis=1)
        return np.column_stack([action, np.where(comes, chosen, usual)])


class BestResponder:
    """One thread's best responses, of at most `width` nodes a step."""

    def __init__(
        self, tables: Tables, discount: float, width: int, rng: Generator, progress: Progress
    ) -> None:
        self._tables = tables
        self._discount = discount
        self.width = width
        self._rng = rng
        self._progress = progress
        self._start = csr_array(tables.start.probability[None])

    def respond(self, policy: Layers, agent: int, min_gain: float) -> Candidate:
        """A node is kept only if it earns `min_gain`. The value is minus infinity if stopped."""
        layers = self._pomdp(policy, agent)
        seen = self._tables.observation_count[agent]
        rows = np.dstack([policy.action[:, agent], policy.successor[:, agent, :, :seen]])
        nodes = [own[:width] for own, width in zip(rows, policy.width[:, agent], strict=True)]
        nodes[-1][:, 1:] = 0
        value = -np.inf
        for _ in range(ROUNDS):
            if self._progress.stopped:
                return Candidate(-np.inf, policy)
            nodes, value = self._extract(layers, *self._plan(layers, nodes), min_gain)
        better = policy.widened(self.width)
        for step, own in enumerate(nodes):
            better.width[step, agent] = len(own)
            better.action[step, agent, : len(own)] = own[:, 0]
            better.successor[step, agent, : len(own), :seen] = own[:, 1:]
        return Candidate(value, better)

    def _pomdp(self, policy: Layers, agent: int) -> list[PomdpStep]:
        tables = self._tables
        points = first_points(self._tables)
        layers = list[PomdpStep]()
        outcomes = 0
        actions = tables.action_count[agent]
        seen = int(tables.observation_count[agent])
        for step in range(len(policy.width)):
            chosen, successor = policy.action[step].copy(), policy.successor[step].copy()
            chosen[agent] = successor[agent] = 0
            others = chosen[np.arange(len(chosen)), points[:, :-1]] @ tables.action_stride
            joint_action = np.add.outer(tables.action_stride[agent] * np.arange(actions), others)
            reward = self._discount**step * tables.reward[joint_action, points[:, -1]]
            if step == len(policy.width) - 1 or self._progress.stopped:
                nothing = csr_array((reward.size, 1)), csr_array((1, seen))
                return [*layers, PomdpStep(reward, *nothing, seen)]
            each = np.tile(points, (actions, 1))
            moved = Transition.of(tables, each, joint_action.ravel(), successor)
            layers.append(PomdpStep.of(reward, moved, agent, seen))
            points = moved.points
            size = moved.move.nnz + len(moved.probability) + seen * len(points)
            self._progress.count(ROUNDS * (ARRAY_CALLS * ARRAY_CALL + ROLLOUTS * size))
            limits.stop_past(outcomes := outcomes + size, MAX_OUTCOMES, "outcomes of a response")
        return layers

    def _plan(self, layers: list[PomdpStep], old: list[Ints]) -> tuple[list[Ints], list[Floats]]:
        """Candidate nodes for each step, and their values. The old nodes come first."""
        future = np.zeros((1, 1))
        nodes = []
        values = []
        steps = list(zip(layers, self._beliefs(layers, old), old, strict=True))
        for layer, beliefs, own in reversed(steps):
            both = np.vstack([own, layer.best_nodes(beliefs, future)])
            _, first = np.unique(both, axis=0, return_index=True)
            nodes.append(both[np.union1d(first, range(len(own)))])
            values.append(future := layer.values(nodes[-1], future))
        return nodes[::-1], values[::-1]

    def _beliefs(self, layers: list[PomdpStep], old: list[Ints]) -> list[csr_array]:
        """The beliefs to back up at each step: those of the old nodes, and of some rollouts.

        A rollout leaves the old policy at a random step. From there it takes the fully observed
        best action for a sampled point (forward search value iteration, FSVI).
        """
        rng = self._rng
        mdp_q: list[Floats] = []
        later = np.zeros(1)
        for layer in reversed(layers):
            onward = layer.move @ (layer.observe @ np.tile(later, layer.observations))
            mdp_q.insert(0, q := layer.reward + onward.reshape(layer.reward.shape))
            later = q.max(axis=0)
        leaves = rng.integers(len(layers), size=ROLLOUTS) * (rng.random(ROLLOUTS) < 0.7)
        noise = rng.choice([0, 0.1, 0.3], ROLLOUTS)
        node = np.zeros(ROLLOUTS, np.int64)
        point = Rows.of(self._start).sample(node, rng.random(ROLLOUTS))
        own = self._start
        rollouts = self._start[node]
        found = []
        for step, (layer, step_q, nodes) in enumerate(zip(layers, mdp_q, old, strict=True)):
            found.append(csr_array(vstack([own, rollouts])))
            if step == len(layers) - 1:
                break
            after = layer.successors(own, nodes[: own.shape[0], 0])
            own = _summed_by_group(after, nodes[: own.shape[0], 1:].ravel(), len(old[step + 1]))
            q = step_q[:, point]
            among_best = q >= q.max(axis=0) - 1e-9 * np.abs(q).max()
            action = (rng.random(q.shape) * among_best).argmax(axis=0)
            action = np.where(step < leaves, nodes[node, 0], action)
            exploring = rng.random(ROLLOUTS) < noise
            action = np.where(exploring, rng.integers(len(q), size=ROLLOUTS), action)
            arrival = _sample_rows(layer.move, action * step_q.shape[1] + point, rng)
            seen, point = np.divmod(_sample_rows(layer.observe, arrival, rng), own.shape[1])
            taken = np.arange(ROLLOUTS) * layer.observations + seen
            rollouts = layer.successors(rollouts, action)[taken]
            rollouts = csr_array(rollouts.multiply(1 / rollouts.sum(axis=1)[:, None]))
            node = nodes[node, 1 + seen]
        return found

    def _extract(
        self, layers: list[PomdpStep], nodes: list[Ints], values: list[Floats], min_gain: float
    ) -> tuple[list[Ints], float]:
        """Send each edge to the best of a few nodes, step by step. Returns those, and the value."""
        edges = self._start
        kept = list[Ints]()
        value = 0.0
        for layer, candidates, worth in zip(layers, nodes, values, strict=True):
            scores = edges @ worth
            chosen = best_columns(scores, self.width, min_gain)
            target = scores[:, chosen].argmax(axis=1)
            if kept:
                successors = kept[-1][:, 1:]
                planned = (successors.reshape(-1, 1) == chosen).argmax(axis=1)
                successors.flat[:] = np.where(np.diff(edges.indptr), target, planned)
            kept.append(candidates[chosen])
            beliefs = _summed_by_group(edges, target, len(chosen))
            action = candidates[chosen, 0]
            value += (beliefs @ layer.reward.T)[np.arange(len(chosen)), action].sum()
            edges = layer.successors(beliefs, action)
        return kept, float(value)


def best_columns(scores: Floats, room: int, min_gain: float) -> Ints:
    """Up to `room` columns in which the rows' best scores sum to much, chosen greedily."""
    if not scores.any():
        return np.zeros(1, np.int64)
    chosen = np.unique(scores[scores.any(axis=1)].argmax(axis=1))
    while len(chosen) > 1:
        own = scores[:, chosen]
        second, best = np.sort(own, axis=1)[:, -2:].T
        loss = np.bincount(own.argmax(axis=1), best - second, len(chosen))
        if len(chosen) <= room and loss.min() > min_gain:
            break
        chosen = np.delete(chosen, loss.argmin())
    return chosen


def _summed_by_group(rows: csr_array, group: Ints, groups: int) -> csr_array:
    member = np.ones(len(group)), (group, np.arange(len(group)))
    return csr_array(member, shape=(groups, len(group))) @ rows


def _sample_rows(table: csr_array, rows: Ints, rng: Generator) -> Ints:
    return Rows(table.indptr, table.indices, table.data).sample(rows, rng.random(len(rows)))
