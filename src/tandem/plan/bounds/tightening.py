"""An upper bound that tightens with time.

A team that shares its observations every few steps earns at least as much as one that never does.
Each pass of value iteration bounds such a team, and the next pass lets it share less often.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from tandem.plan.bounds import beliefs, mdp
from tandem.plan.bounds.beliefs import BeliefGraph
from tandem.plan.bounds.branching import FREE, Lookahead, Stack, branch_and_bound
from tandem.plan.model import Model
from tandem.plan.problem import Flags, Floats
from tandem.plan.progress import ARRAY_CALL, OPERATIONS_PER_SECOND, Progress
from tandem.plan.tabular.tables import Rows

MAX_DEPTH = 12
LONGEST_PERIOD = 12
FEW_CHOICES = 1000  # with up to this many inner beliefs times joint actions, each is searched
FIRST_BUDGET = 200_000  # the work for one search in the first pass
ROOT_BUDGET = 100  # times as much for the search from the start, which gives the bound itself
ANNOUNCED_DEPTH = 5  # with every reset announced, a deeper search gains next to nothing
ANNOUNCED_STAGES = 3  # the last of a deeper search, in which resets are announced
MIN_GAIN = 0.003  # a pass ends once it can gain only this share of the gap
SORTING = 20  # operations for each item that is sorted


class UpperBound:
    """`bound` is never below the value of any policy."""

    def __init__(self, model: Model, horizon: int | None, discount: float) -> None:
        self._model = model
        self._horizon = horizon
        self._discount = discount
        self._reachable = mdp.reachable_states(model, horizon)
        self._resets = _resets(model)
        self._state_q = mdp.final_q(model, horizon, discount)  # [joint action, state]
        self.bound = float((self._state_q @ model.start).max())
        self._cut_short = 0

    def compile(self, stopped: Flags) -> None:
        lookahead = self._lookahead(BeliefGraph.of(self._model, 0, False), 1, 1)
        branch_and_bound(lookahead, 0, FREE, 0.0, 0, *Stack.empty(lookahead), stopped)

    @property
    def has_resets(self) -> bool:
        return bool(self._resets.any())

    @property
    def possible(self) -> bool:
        """Whether there is room for more beliefs than the states themselves."""
        return 2 * self._model.reward.size < beliefs.MAX_CHOICES

    def tighten(
        self, progress: Progress, seconds: float, achieved: Callable[[], float]
    ) -> Iterator[None]:
        """Work for about `seconds`, and yield whenever `bound` may have fallen.

        `achieved` gives the value of the best known policy, below which no bound is looked for.
        """
        self._progress = progress
        self._achieved = achieved
        self._deadline = progress.own_work + seconds
        depth = min(2, self._horizon or 2)
        budget = FIRST_BUDGET
        while self._has_time and depth <= MAX_DEPTH:
            graph = BeliefGraph.of(self._model, depth - 1, from_states=depth != self._horizon)
            progress.count(SORTING * graph.outcomes)
            self._cut_short = 0
            yield from self._value_iteration(graph, depth, budget)
            if depth == self._horizon and not self._cut_short:
                return
            budget *= 4
            depth += depth != self._horizon

    @property
    def _seconds_left(self) -> float:
        return self._deadline - self._progress.own_work

    @property
    def _has_time(self) -> bool:
        return self._seconds_left > 0 and not self._progress.stopped

    def _value_iteration(self, graph: BeliefGraph, depth: int, budget: int) -> Iterator[None]:
        """Value iteration from the last step back, or without a horizon from the last pass."""
        horizon = self._horizon
        kept = depth + LONGEST_PERIOD
        lookahead = self._lookahead(graph, depth, kept if horizon else 2)
        # For each of the latest steps, [period, (least, most)].
        increases = deque[Floats](maxlen=depth)
        if not horizon:
            lookahead.q[0] = graph.beliefs @ self._state_q.T
        for left in range(1, (horizon or 10**6) + 1):
            if not self._has_time:
                return
            if horizon:
                tables = (left - np.arange(min(depth, left))) % kept
            else:
                tables = np.array([left] + [left - 1] * (depth - 1)) % 2
            step = horizon - left if horizon else None
            self._step(graph, lookahead._replace(table=tables), step, budget, left - 1)
            q = lookahead.q[tables[0]]
            gap = self.bound - self._achieved()
            if not horizon:
                self._state_q = q[: len(self._model.start)].T.copy()
                self.bound = min(self.bound, float(q[graph.start].max()))
                to_gain = (lookahead.q[tables[-1]] - q).max() / (1 - self._discount**depth)
            elif left == horizon:
                self.bound = min(self.bound, float(q[graph.start].max()))
                to_gain = 0
            elif self._discount == 1 and horizon > 2 * depth:
                to_gain = self._extrapolate(graph, lookahead.q, left, increases)
            else:
                continue
            yield
            if to_gain <= MIN_GAIN * gap and left >= depth:
                return

    def _step(
        self, graph: BeliefGraph, lookahead: Lookahead, step: int | None, budget: int, before: int
    ) -> None:
        """Fill the first stage's table: share observations at once, and then search for better."""
        states = len(self._model.start)
        actions = graph.reward.shape[1]
        q = lookahead.q[lookahead.table[0]]
        later = lookahead.q[before % len(lookahead.q)]
        q[:] = graph.reward + self._discount * (graph.edges @ later.max(axis=1)).reshape(q.shape)
        # At the frontier, the state is revealed.
        from_states = self._model.transition @ later[:states].max(axis=1)
        from_states = (self._model.reward + self._discount * from_states.reshape(actions, states)).T
        q[:states] = np.where(graph.inner[:states, None], q[:states], from_states)
        q[states:][~graph.inner[states:]] = np.inf
        if step is None:
            np.minimum(q, later, out=q)
        np.minimum(q, graph.beliefs @ q[:states], out=q)

        stack = Stack.empty(lookahead)
        lower_bound = self._achieved() if step == 0 else -np.inf
        for variant, searches in self._relaxations(graph, lookahead, step, before):
            for belief, action in searches:
                wanted = budget * (ROOT_BUDGET if step == 0 else 1)
                allowed = int(min(wanted, self._seconds_left * OPERATIONS_PER_SECOND))
                found, work = branch_and_bound(
                    variant, belief, action, lower_bound, allowed, *stack, self._progress.flag
                )
                which = slice(None) if action == FREE else action
                q[belief, which] = np.minimum(q[belief, which], found)
                self._cut_short += work > allowed
                self._progress.count(ARRAY_CALL / 10 + work)
                if not self._has_time:
                    return
        np.minimum(q, graph.beliefs @ q[:states], out=q)
        self._progress.count(q.size + graph.edges.nnz + graph.beliefs.nnz)

    def _relaxations(
        self, graph: BeliefGraph, lookahead: Lookahead, step: int | None, before: int
    ) -> Iterator[tuple[Lookahead, list[tuple[int, int]]]]:
        """What the team is told in each kind of search, and where those searches start."""
        depth = len(lookahead.table)
        if depth == 1:
            return
        searches = self._searches(graph, step)
        if self.has_resets:
            yield lookahead._replace(table=lookahead.table[:ANNOUNCED_DEPTH]), searches
        if self.has_resets and depth > ANNOUNCED_DEPTH:
            # Being told of every reset keeps the agents in step, which is worth much. So from the
            # beliefs that resets lead to, search again with the earlier ones kept secret.
            rows = graph.start * len(self._resets) + np.flatnonzero(self._resets)
            beliefs = np.unique(graph.edges[rows].indices).tolist()
            for stages in dict.fromkeys([ANNOUNCED_DEPTH + 1, depth]):
                late = lookahead._replace(
                    table=lookahead.table[:stages], announced_from=stages - ANNOUNCED_STAGES
                )
                yield late, [(belief, FREE) for belief in beliefs]
        if not self.has_resets or depth - 1 == before or step is None:
            yield lookahead._replace(announced=np.zeros_like(self._resets)), searches

    def _searches(self, graph: BeliefGraph, step: int | None) -> list[tuple[int, int]]:
        """The beliefs and first joint actions that are worth a search of their own."""
        if step == 0:
            return [(graph.start, FREE)]
        layer = self._reachable[-1 if step is None else min(step, len(self._reachable) - 1)]
        possible = graph.inner & (graph.beliefs @ ~layer == 0)
        possible[graph.start] |= step is None
        actions = graph.reward.shape[1]
        if possible.sum() * actions <= FEW_CHOICES:
            return list(itertools.product(np.flatnonzero(possible).tolist(), range(actions)))
        first_beliefs = possible[: max(len(layer), graph.start + 1)]
        return [(belief, FREE) for belief in np.flatnonzero(first_beliefs).tolist()]

    def _extrapolate(
        self, graph: BeliefGraph, q: Floats, left: int, increases: deque[Floats]
    ) -> float:
        """If no table that a search reads has risen by more than c over the last p steps, none will
        over any later p steps. Returns how much lower the rest of the pass could bring the bound.
        """
        assert self._horizon and increases.maxlen
        periods = range(1, min(LONGEST_PERIOD, left - 1) + 1)
        changes = (q[left % len(q)] - q[(left - period) % len(q)] for period in periods)
        increases.append(np.array([(change.min(), change.max()) for change in changes]))
        self._progress.count(len(periods) * q[0].size)
        to_gain = np.inf
        for period in range(1, len(increases[0]) + 1):
            recent = np.array([increase[period - 1] for increase in increases])
            repeats = -((left - self._horizon) // period)
            known = q[(self._horizon - repeats * period) % len(q), graph.start].max()
            self.bound = min(self.bound, float(known + repeats * recent[:, 1].max()))
            to_gain = min(to_gain, repeats * np.ptp(recent))
        return to_gain

    def _lookahead(self, graph: BeliefGraph, depth: int, tables: int) -> Lookahead:
        own = self._model.tables
        edges = graph.edges
        return Lookahead(
            edges=Rows(edges.indptr.astype(np.uint32), edges.indices.astype(np.uint32), edges.data),
            seen=own.seen[graph.observed],
            reward=graph.reward,
            announced=self._resets,
            announced_from=0,
            q=np.zeros((tables, *graph.reward.shape)),
            table=np.arange(depth),
            action_count=own.action_count,
            action_stride=own.action_stride,
            observations=int(own.observation_count.max()),
            discount=self._discount,
        )


def _resets(model: Model) -> Flags:
    """The joint actions after which the state before no longer matters, so that it costs little to
    tell everyone all that was seen.
    """
    projected = model.transition @ np.random.default_rng(0).random(len(model.start))
    return np.ptp(projected.reshape(model.reward.shape), axis=1) < 1e-12
