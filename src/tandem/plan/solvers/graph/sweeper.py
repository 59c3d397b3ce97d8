"""One sweep: trace a policy and some variations on it, then plan backwards for all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.problem import Ints
from tandem.plan.progress import Progress
from tandem.plan.solvers.graph.backward import ABSENT, Sweep, Workspace, improve
from tandem.plan.solvers.graph.blind import habit
from tandem.plan.solvers.graph.forward import Course, Scratch, trace
from tandem.plan.solvers.graph.layers import UNSEEN, Candidate, Layers, Trajectories
from tandem.plan.solvers.graph.setting import TRACES, Setting

VARIATION_FLOOR = 3e-4  # variations only suggest nodes, so they can be coarse
RESTARTS = (0.2, 0.5, 1)  # of each game, on average; a sweep takes one of these
LONGEST_SHIFT = 40
LONGEST_REFRAIN = 16
REFRAIN_SWEEPS = 10

# Seconds for each, fitted to the public benchmarks on one core of a server.
SWEEP, PAYOFF, VALUE, STATE, CHOICE = 3e-4, 4e-8, 8e-9, 1e-8, 4e-8


class Effort(NamedTuple):
    """How finely a sweep works."""

    width: int  # nodes that the policy's own trajectory may add to a layer
    price: float  # what a node must earn, as a share of the span of the rewards
    floor: float  # lighter entries of an occupancy are thinned out


class Sweeper:
    """One thread's working memory and random choices. The odds were tuned on public benchmarks."""

    def __init__(self, setting: Setting, rng: np.random.Generator, progress: Progress) -> None:
        self._setting, self._rng, self._progress = setting, rng, progress
        self._tables = setting.model.tables
        rows = TRACES * setting.horizon
        self._store = Trajectories.empty(self._tables, rows, setting.width, setting.entries)
        self._forward = Scratch.empty(self._tables, setting.width)
        self._backward = Workspace.empty(self._tables, setting.width)

    def open(self, effort: Effort, greedy: bool = False) -> Candidate:
        """A fresh policy: from greedy play, from a blind habit, or from a short plan repeated."""
        horizon, draw = self._setting.horizon, self._rng.random()
        if greedy or draw < 0.3:
            return self._from_greedy_play(horizon, effort)
        if draw < 0.6 or horizon < 8:
            return self.sweep(habit(self._tables, horizon, self._rng), effort)
        steps = int(self._rng.integers(2, min(horizon // 2, LONGEST_REFRAIN) + 1))
        refrain = self._from_greedy_play(steps, effort)
        for _ in range(REFRAIN_SWEEPS):
            refrain = self.sweep(refrain.layers, effort)
        return self.sweep(refrain.layers.repeated(horizon), effort)

    def sweep(self, policy: Layers, effort: Effort, rivals: Sequence[Layers] = ()) -> Candidate:
        """Improve on `policy`, perhaps with parts of `rivals`."""
        own = self.trace(0, policy, 2 * effort.width, effort.floor)
        return self.plan([own, *self._variations(policy, effort, rivals)], effort)

    def _from_greedy_play(self, steps: int, effort: Effort) -> Candidate:
        blank = Layers.empty(self._tables, steps, 1)
        noise = self._rng.choice([0, 0.05, 0.3, 1])
        own = self.trace(0, blank, 2 * effort.width, effort.floor, greedy_from=0, noise=noise)
        return self.plan([own, *self._variations(blank, effort, ())], effort)

    def plan(self, rows: list[Ints], effort: Effort) -> Candidate:
        """The backward pass, for the trajectories in `rows`. The first is the policy's own."""
        setting = self._setting
        # Keep a share of the layer for the variations, or the search is plain policy iteration.
        own_room = min(effort.width, (setting.width + 1) // 2)
        sweep = Sweep(
            rows=np.array(rows),
            room=np.array([own_room] + [max(1, own_room * 2 // 3)] * (len(rows) - 1)),
            reachable=setting.reachable,
            restarts=float(self._rng.choice(RESTARTS)),
            price=effort.price * setting.reward_span,
            negligible=1e-12 * setting.reward_span,
            discount=setting.discount,
            seed=self._seed(),
        )
        policy = Layers.empty(self._tables, len(rows[0]), setting.width)
        node_of = np.full((len(rows), *policy.action.shape[1:]), UNSEEN, np.int32)
        stop = self._progress.flag
        improve(self._tables, self._store, sweep, policy, node_of, self._backward, stop)
        if stop[0]:
            return Candidate(-np.inf, policy)
        self._progress.count(self._seconds(sweep.rows, policy))
        return Candidate(self._choose_root(policy), policy)

    def _choose_root(self, policy: Layers) -> float:
        """Move the best joint node of the first layer to nodes 0, and return its value."""
        start, joint_nodes = self._tables.start, policy.width[0].prod()
        values = self._backward.values[0, : joint_nodes * len(self._setting.model.start)]
        at_start = start.chance @ values.reshape(-1, joint_nodes)[start.column]
        root = np.arange(len(policy.width[0])), np.unravel_index(at_start.argmax(), policy.width[0])
        policy.action[0, :, 0], policy.successor[0, :, 0] = (
            policy.action[0][root],
            policy.successor[0][root],
        )
        policy.width[0] = 1
        return float(at_start.max())

    def _seconds(self, rows: Ints, policy: Layers) -> float:
        """What a sweep is expected to take, within a factor of about two."""
        setting, model, games = self._setting, self._setting.model, rows[rows != ABSENT]
        arrivals = model.transition.nnz / model.reward.size
        arrivals += model.observation.nnz / model.observation.shape[0] - 1
        entries = (self._store.span[games, 1] - self._store.span[games, 0]).sum()
        steps = np.minimum(np.arange(len(policy.width)), len(setting.reachable) - 1)
        choices = max(model.action_counts) * max(model.observation_counts)
        return float(
            SWEEP
            + PAYOFF * arrivals * sum(model.action_counts) * entries
            + VALUE * arrivals * (policy.width.prod(axis=1) @ setting.reachable.sum(axis=1)[steps])
            + STATE * len(steps) * len(model.start)
            + CHOICE * choices * self._store.types.width[games].sum()
        )

    def _variations(self, policy: Layers, effort: Effort, rivals: Sequence[Layers]) -> list[Ints]:
        """The rows of other trajectories, whose plans the policy may then switch into."""
        rng, steps = self._rng, len(policy.width)
        # A fan of shifts lets a rhythm drift by a whole beat. Only narrow policies can afford one.
        fan = min(steps, int(LONGEST_SHIFT / self._store.types.width[:steps].prod(axis=1).mean()))
        if fan > LONGEST_SHIFT // 4 and rng.random() < 0.15:
            earliest = rng.choice([-fan, -fan // 2, 0])
            return [_shifted(steps, by) for by in range(earliest, earliest + fan + 1) if by]

        rows, slots = [], list(range(1, TRACES))
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
            draw = rng.random()
            if draw < 0.1:
                rows.append(self._loop(steps))
            elif draw < 0.65 or not slots:
                most = min(steps, 3 if rng.random() < 0.6 else LONGEST_SHIFT)
                by = rng.integers(1, most + 1) * rng.choice([-1, 1])
                rows.append(_shifted(steps, by))
            else:
                rows.append(self._detour(slots.pop(), policy, effort.width, rivals))
        return rows

    def _detour(self, slot: int, policy: Layers, types: int, rivals: Sequence[Layers]) -> Ints:
        rng, steps = self._rng, len(policy.width)
        if rivals and rng.random() < 0.5:
            return self.trace(slot, rivals[rng.integers(len(rivals))], types, VARIATION_FLOOR)
        if rng.random() < 0.25:
            return self.trace(slot, habit(self._tables, steps, self._rng), types, VARIATION_FLOOR)
        greedy_from = rng.choice([0, rng.integers(steps), steps])
        noise = rng.choice([0.02, 0.1, 0.3])
        return self.trace(slot, policy, types, VARIATION_FLOOR, greedy_from, noise)

    def _loop(self, steps: int) -> Ints:
        """A stretch of the policy's own trajectory over and over, to spread what works there."""
        first = self._rng.integers(steps)
        length = self._rng.integers(1, min(steps - first, LONGEST_REFRAIN) + 1)
        return first + (np.arange(steps) - first) % length

    def trace(
        self,
        slot: int,
        policy: Layers,
        types: int,
        floor: float,
        greedy_from: int | None = None,
        noise: float = 0,
    ) -> Ints:
        """The forward pass, into one of the slots of the store. Returns its rows."""
        setting, steps = self._setting, len(policy.width)
        greedy_from = steps if greedy_from is None else int(greedy_from)
        types, stop = min(types, setting.width), self._progress.flag
        course = Course(slot * steps, greedy_from, float(noise), types, floor, self._seed())
        trace(self._tables, policy, setting.q_values, course, self._store, self._forward, stop)
        return slot * steps + np.arange(steps)

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def _shifted(steps: int, by: int) -> Ints:
    """The rows of the policy's own trajectory, `by` steps early."""
    rows = np.arange(steps) + by
    return np.where((rows >= 0) & (rows < steps), rows, ABSENT)
