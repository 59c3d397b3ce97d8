"""The graph solver: sweeps and best responses take turns, while the upper bound is tightened."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.bounds.tightening import UpperBound
from tandem.plan.graph.chain import edge_visits, endless_edge_visits
from tandem.plan.graph.compiling import compile_kernels
from tandem.plan.graph.folding import fold
from tandem.plan.graph.incumbent import Incumbent
from tandem.plan.graph.jesp import Jesp
from tandem.plan.graph.sweeps.schedule import WidthSchedule
from tandem.plan.graph.sweeps.sizes import SweepProblem, widest_layer
from tandem.plan.limits import TooLargeError
from tandem.plan.model import Model
from tandem.plan.policy_graph import PolicyGraph, team_policy
from tandem.plan.problem import Problem, checked_discount, steps_that_matter
from tandem.plan.progress import CONVERGED, Budget, Progress, Report, Solution
from tandem.plan.simulation import Capabilities

NARROW = 6  # sweeps need layers at least this wide, or else best responses work alone
WIDE = 16  # with layers this wide and one or two agents, sweeps work alone
RESPONSE_WIDTH = 10
UNTIMED_BOUND_SECONDS = 0.7  # in a search that was given no time limit
LOOSE = 0.12  # a gap, as a share of the value
LOOSE_BOUND_SECONDS = 3.0  # for such a gap in a model with resets, where the next pass gains much
UNPLANNED_TAIL = 1e-4  # the share of an infinite horizon's discounted weight that is left out
MAX_UNROLLED = 250  # the most steps that stand for an infinite horizon
ENDLESS_SEARCH_SHARE = 0.75  # of the time; the rest is for folding
LONE_THREAD_BOUND_SHARE = 0.6  # of the time left, when no other thread goes on searching


def solve(
    problem: Problem,
    horizon: int | None,
    discount: float | None = None,
    *,
    seconds: float | None = None,
    target: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    report: Report | None = None,
    repeatable: bool = False,
) -> Solution:
    """As `tandem.plan.solving.solve`, with this solver."""
    budget = Budget(seconds, target, seed, threads, report, repeatable)
    return search(problem, horizon, checked_discount(problem, horizon, discount), budget)


def search(problem: Problem, horizon: int | None, discount: float, budget: Budget) -> Solution:
    try:
        model = problem.tabulate()
    except TooLargeError as error:
        raise TooLargeError(f"{error}; leave out --solver, for one that needs no tables") from error
    plan = GraphSearch(problem, model, horizon, discount)
    with budget.untimed():
        compile_kernels(plan.sweeps, plan.upper.possible)
    progress = plan.run(budget)
    graphs = plan.graphs(budget.deadline)
    edges = None
    with suppress(TooLargeError):
        if horizon is None:
            edges = endless_edge_visits(model.tables, graphs, discount).edges
        else:
            edges = edge_visits(model.tables, graphs, horizon, 1.0).edges
    policy = team_policy(problem, "graph", horizon, discount, graphs, edges)
    return progress.finish(policy, plan.upper.bound)


class GraphSearch:
    """An infinite horizon is searched as a long one."""

    def __init__(
        self, problem: Problem, model: Model, horizon: int | None, discount: float
    ) -> None:
        self.steps = horizon or min(MAX_UNROLLED, steps_that_matter(None, discount, UNPLANNED_TAIL))
        self.upper = UpperBound(model, horizon, discount)
        self._model = model
        self._discount = discount
        self._endless = horizon is None
        self._bound = self.upper.bound if horizon else upper_bound(model, self.steps, discount)
        width = widest_layer(model, self.steps)
        self._sweep_problem = None
        self._jesp = None
        if width >= NARROW:
            self._sweep_problem = SweepProblem.of(model, self.steps, discount)
        if width < WIDE or len(model.actions) > 2:
            declared = Capabilities.of(problem)
            room = min(width, RESPONSE_WIDTH) if self._sweep_problem else RESPONSE_WIDTH
            suggestions = itertools.chain(
                declared.suggestions(horizon, discount), declared.simple_plans(horizon, discount)
            )
            self._jesp = Jesp(model, self.steps, discount, room, suggestions)

    @property
    def sweeps(self) -> bool:
        return self._sweep_problem is not None

    def graphs(self, deadline: float = math.inf) -> list[PolicyGraph]:
        """The best policy that was found. Folding it ends at `deadline`, by `time.monotonic`."""
        graphs = self.incumbent.best.layers.graphs(self._model.tables)
        if self._endless:
            return fold(self._model, graphs, self.steps, self._discount, deadline)
        return graphs

    def run(self, budget: Budget, tighten_bound: bool = True) -> Progress:
        progress = budget.start(ENDLESS_SEARCH_SHARE if self._endless else 1)
        rngs = budget.generators()
        self.incumbent = Incumbent(self._model, self.steps, self._bound, budget, progress)
        self._schedule = self._sweep_problem and WidthSchedule(self._sweep_problem, self.incumbent)
        self._timed = budget.seconds is not None
        self._threads = len(rngs)
        self._bound_pending = tighten_bound and self.upper.possible
        progress.run(lambda thread: self._work(thread, rngs[thread]), len(rngs), len(rngs))
        return progress

    def _work(self, thread: int, rng: np.random.Generator) -> None:
        """Take turns between the methods. The first thread also tightens the bound, once."""
        incumbent = self.incumbent
        progress = self.incumbent.progress
        methods = list[Iterator[None]]()
        if self._jesp:
            methods.append(self._jesp.responses(incumbent, rng))
        if self._schedule:
            methods.append(self._schedule.sweeps(rng))
        if thread % 2:  # so that both methods begin at once
            methods.reverse()
        spent = dict.fromkeys(methods, 0.0)
        due = progress.limit / 2 if self._timed else UNTIMED_BOUND_SECONDS / 2
        while not progress.stopped:
            if not spent:  # responses do not fit, which leaves sweeps however narrow
                problem = SweepProblem.of(self._model, self.steps, self._discount)
                spent[WidthSchedule(problem, incumbent).sweeps(rng)] = 0.0
            method = min(spent, key=spent.__getitem__)
            began = progress.own_work
            if next(method, True):  # it has ended
                del spent[method]
                continue
            spent[method] += progress.own_work - began
            bound_is_due = self._bound_pending and (incumbent.converged or progress.clock > due)
            if thread == 0 and bound_is_due:
                self._tighten_bound()
            if not (self._timed or self._bound_pending) and incumbent.converged:
                progress.halt(CONVERGED)

    def _tighten_bound(self) -> None:
        incumbent = self.incumbent
        progress = self.incumbent.progress
        share = math.inf if self._threads > 1 else LONE_THREAD_BOUND_SHARE
        if self._timed:
            seconds = share * (progress.limit - progress.clock)
        else:
            seconds = LOOSE_BOUND_SECONDS if self.upper.has_resets else UNTIMED_BOUND_SECONDS
        began = progress.own_work
        for _ in self.upper.tighten(progress, seconds, lambda: incumbent.best.value):
            if not self._endless:
                incumbent.cap(self.upper.bound)
            loose = self.upper.bound - incumbent.best.value > LOOSE * abs(incumbent.best.value)
            if not (self._timed or loose) and progress.own_work - began > UNTIMED_BOUND_SECONDS:
                break
        incumbent.pause(progress.own_work - began)
        self._bound_pending = False
