"""One sweep: trace a policy and some variations on it, then plan backwards for all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.plan.graph.layers import UNSEEN, Candidate, Layers, Trajectories
from tandem.plan.graph.open_loop import random_cycle
from tandem.plan.graph.sweeps.backward import ABSENT, BackwardBuffers, BackwardOptions, improve
from tandem.plan.graph.sweeps.forward import ForwardBuffers, TraceOptions, trace
from tandem.plan.graph.sweeps.sizes import TRACES, SweepProblem
from tandem.plan.problem import Ints
from tandem.plan.progress import ARRAY_CALL, Progress

VARIATION_MIN_PROBABILITY = 3e-4  # variations only suggest nodes, so they can be coarse
RESTARTS = (0.2, 0.5, 1)  # of each game, on average; a sweep takes one of these
LONGEST_SHIFT = 40
GREEDY_NOISES = 0, 0.05, 0.3, 1  # a restart draws one
LONGEST_CYCLE = 16
CYCLE_SWEEPS = 10
ARRAY_CALLS = 3  # in one sweep: two forward passes and the backward one


class SweepOptions(NamedTuple):
    """How finely a sweep works."""

    width: int  # nodes that the policy's own trajectory may add to a layer
    min_gain: float  # what a node must earn, as a share of the span of the rewards
    min_probability: float  # less likely entries of an occupancy are resampled


class Sweeper:
    """One thread's buffers and random choices. The probabilities are tuned on benchmarks."""

    def __init__(self, problem: SweepProblem, rng: np.random.Generator, progress: Progress) -> None:
        self._problem = problem
        self._rng = rng
        self._progress = progress
        self._tables = problem.model.tables
        rows = TRACES * problem.horizon
        self._store = Trajectories.empty(self._tables, rows, problem.width, problem.entries)
        self._forward = ForwardBuffers.empty(self._tables, problem.width)
        self._backward = BackwardBuffers.empty(self._tables, problem.width)

    def start(self, options: SweepOptions) -> Candidate:
        """From greedy play with no noise. Where that is optimal, it is the plainest policy too."""
        return self._from_greedy_play(self._problem.horizon, options, noise=0.0)

    def restart(self, options: SweepOptions) -> Candidate:
        """A new policy: from greedy play, from a random cycle, or from a short plan repeated."""
        horizon = self._problem.horizon
        draw = self._rng.random()
        noise = self._rng.choice(GREEDY_NOISES)
        if draw < 0.3:
            return self._from_greedy_play(horizon, options, noise)
        if draw < 0.6 or horizon < 8:
            return self.sweep(random_cycle(self._tables, horizon, self._rng), options)
        steps = int(self._rng.integers(2, min(horizon // 2, LONGEST_CYCLE) + 1))
        cycle = self._from_greedy_play(steps, options, noise)
        for _ in range(CYCLE_SWEEPS):
            cycle = self.sweep(cycle.layers, options)
        return self.sweep(cycle.layers.repeated(horizon), options)

    def sweep(
        self, policy: Layers, options: SweepOptions, optima: Sequence[Layers] = ()
    ) -> Candidate:
        """Improve on `policy`, perhaps with parts of earlier local `optima`."""
        own = self.trace(0, policy, 2 * options.width, options.min_probability)
        return self.plan([own, *self._variations(policy, options, optima)], options)

    def _from_greedy_play(self, steps: int, options: SweepOptions, noise: float) -> Candidate:
        blank = Layers.empty(self._tables, steps, 1)
        own = self.trace(0, blank, 2 * options.width, options.min_probability, 0, noise)
        return self.plan([own, *self._variations(blank, options, ())], options)

    def plan(self, rows: list[Ints], options: SweepOptions) -> Candidate:
        """The backward pass, for the trajectories in `rows`. The first is the policy's own."""
        problem = self._problem
        # Keep a share of the layer for the variations, or the search is plain policy iteration.
        own_room = min(options.width, (problem.width + 1) // 2)
        sweep = BackwardOptions(
            rows=np.array(rows),
            room=np.array([own_room] + [max(1, own_room * 2 // 3)] * (len(rows) - 1)),
            reachable=problem.reachable,
            restarts=float(self._rng.choice(RESTARTS)),
            min_gain=options.min_gain * problem.reward_span,
            negligible=1e-12 * problem.reward_span,
            discount=problem.discount,
            seed=self._seed(),
        )
        policy = Layers.empty(self._tables, len(rows[0]), problem.width)
        node_of = np.full((len(rows), *policy.action.shape[1:]), UNSEEN, np.int32)
        stop = self._progress.flag
        improve(self._tables, self._store, sweep, policy, node_of, self._backward, stop)
        if stop[0]:
            return Candidate(-np.inf, policy)
        self._progress.count(ARRAY_CALLS * ARRAY_CALL + self._operations(sweep.rows, policy))
        return Candidate(self._choose_root(policy), policy)

    def _choose_root(self, policy: Layers) -> float:
        """Move the best joint node of the first layer to nodes 0, and return its value."""
        start = self._tables.start
        joint_nodes = policy.width[0].prod()
        values = self._backward.values[0, : joint_nodes * len(self._problem.model.start)]
        at_start = start.probability @ values.reshape(-1, joint_nodes)[start.column]
        root = np.arange(len(policy.width[0])), np.unravel_index(at_start.argmax(), policy.width[0])
        policy.action[0, :, 0] = policy.action[0][root]
        policy.successor[0, :, 0] = policy.successor[0][root]
        policy.width[0] = 1
        return float(at_start.max())

    def _operations(self, rows: Ints, policy: Layers) -> float:
        """How often the innermost loops of the backward pass have run."""
        model = self._problem.model
        games = rows[rows != ABSENT]
        outcomes = model.transition.nnz / model.reward.size
        outcomes += model.observation.nnz / model.observation.shape[0] - 1
        entries = (self._store.span[games, 1] - self._store.span[games, 0]).sum()
        payoffs = outcomes * sum(model.action_counts) * entries
        choices = max(model.action_counts) * max(model.observation_counts)
        responses = choices * self._store.types.width[games].sum()
        reachable = self._problem.reachable.sum(axis=1)
        states = reachable.take(np.arange(len(policy.width)), mode="clip")
        values = outcomes * (policy.width.prod(axis=1) @ states) + len(states) * len(model.start)
        return float(policy.width.mean() * (payoffs + responses) + values)

    def _variations(
        self, policy: Layers, options: SweepOptions, optima: Sequence[Layers]
    ) -> list[Ints]:
        """The rows of other trajectories, whose plans the policy may then switch into."""
        rng = self._rng
        steps = len(policy.width)
        # Try every time shift of a periodic policy. Only narrow policies can afford so many.
        joint_types = self._store.types.width[:steps].prod(axis=1).mean()
        shifts = min(steps, int(LONGEST_SHIFT / joint_types))
        if shifts > LONGEST_SHIFT // 4 and rng.random() < 0.15:
            earliest = rng.choice([-shifts, -shifts // 2, 0])
            return [_shifted(steps, by) for by in range(earliest, earliest + shifts + 1) if by]

        rows = []
        slots = list(range(1, TRACES))
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
            draw = rng.random()
            if draw < 0.1:
                rows.append(self._loop(steps))
            elif draw < 0.65 or not slots:
                most = min(steps, 3 if rng.random() < 0.6 else LONGEST_SHIFT)
                by = rng.integers(1, most + 1) * rng.choice([-1, 1])
                rows.append(_shifted(steps, by))
            else:
                rows.append(self._other_trajectory(slots.pop(), policy, options.width, optima))
        return rows

    def _other_trajectory(
        self, slot: int, policy: Layers, types: int, optima: Sequence[Layers]
    ) -> Ints:
        rng = self._rng
        steps = len(policy.width)
        greedy_from, noise = steps, 0.0
        if optima and rng.random() < 0.5:
            policy = optima[rng.integers(len(optima))]
            greedy_from = len(policy.width)
        elif rng.random() < 0.25:
            policy = random_cycle(self._tables, steps, rng)
        else:
            greedy_from = rng.choice([0, rng.integers(steps), steps])
            noise = rng.choice([0.02, 0.1, 0.3])
        return self.trace(slot, policy, types, VARIATION_MIN_PROBABILITY, greedy_from, noise)

    def _loop(self, steps: int) -> Ints:
        """A stretch of the policy's own trajectory over and over, to spread what works there."""
        first = self._rng.integers(steps)
        length = self._rng.integers(1, min(steps - first, LONGEST_CYCLE) + 1)
        return first + (np.arange(steps) - first) % length

    def trace(
        self,
        slot: int,
        policy: Layers,
        types: int,
        min_probability: float,
        greedy_from: int | None = None,
        noise: float = 0,
    ) -> Ints:
        """The forward pass, into one of the slots of the store. Returns its rows."""
        problem = self._problem
        steps = len(policy.width)
        greedy_from = steps if greedy_from is None else int(greedy_from)
        types = min(types, problem.width)
        stop = self._progress.flag
        tracing = TraceOptions(
            slot * steps, greedy_from, float(noise), types, min_probability, self._seed()
        )
        trace(self._tables, policy, problem.q_values, tracing, self._store, self._forward, stop)
        return slot * steps + np.arange(steps)

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def _shifted(steps: int, by: int) -> Ints:
    """The rows of the policy's own trajectory, `by` steps early."""
    rows = np.arange(steps) + by
    return np.where((rows >= 0) & (rows < steps), rows, ABSENT)
