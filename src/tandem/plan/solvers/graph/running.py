"""The search as a whole: sweeps, best responses and the proof, sharing the threads."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.bounds.prover import Prover
from tandem.plan.limits import TooLargeError
from tandem.plan.model import Model
from tandem.plan.policy_graph import PolicyGraph, team_policy
from tandem.plan.problem import Problem, checked_discount, steps_that_matter
from tandem.plan.progress import SETTLED, Budget, Progress, Report, Solution
from tandem.plan.simulation import suggested
from tandem.plan.solvers.graph.chain import endless_traffic, traffic
from tandem.plan.solvers.graph.compiling import compile_kernels
from tandem.plan.solvers.graph.equilibria import Equilibria
from tandem.plan.solvers.graph.folding import fold
from tandem.plan.solvers.graph.incumbent import Incumbent
from tandem.plan.solvers.graph.ladder import Ladder
from tandem.plan.solvers.graph.setting import Setting, widest_layer

NARROW = 6  # sweeps need layers at least this wide, or else best responses work alone
WIDE = 16  # with layers this wide and one or two agents, sweeps work alone
RESPONSE_WIDTH = 10
BRIEF_PROOF = 0.7  # seconds, in a search that was given no time
UNPLANNED_WEIGHT = 1e-4  # of an infinite horizon
MOST_UNROLLED = 250  # steps, likewise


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
    plan = Search(problem, model, horizon, discount)
    compile_kernels(plan.sweeps, plan.prover.possible)
    progress = plan.run(budget)
    graphs, edges = plan.graphs(), None
    with suppress(TooLargeError):
        if horizon is None:
            edges = endless_traffic(model.tables, graphs, discount).edges
        else:
            edges = traffic(model.tables, graphs, horizon, 1.0).edges
    policy = team_policy(problem, "graph", horizon, discount, graphs, edges)
    return progress.finish(policy, plan.prover.bound)


class Search:
    """An infinite horizon is searched as a long one."""

    def __init__(
        self, problem: Problem, model: Model, horizon: int | None, discount: float
    ) -> None:
        self.steps = horizon or min(
            MOST_UNROLLED, steps_that_matter(None, discount, UNPLANNED_WEIGHT)
        )
        self.prover = Prover(model, horizon, discount)
        self._model, self._discount, self._endless = model, discount, horizon is None
        self._bound = (
            upper_bound(model, self.steps, discount) if self._endless else self.prover.bound
        )
        width, self._setting, self._equilibria = widest_layer(model, self.steps), None, None
        if width >= NARROW:
            self._setting = Setting.of(model, self.steps, discount)
        if width < WIDE or len(model.actions) > 2:
            room = min(width, RESPONSE_WIDTH) if self._setting else RESPONSE_WIDTH
            suggestions = suggested(problem, horizon, discount)
            self._equilibria = Equilibria(model, self.steps, discount, room, suggestions)

    @property
    def sweeps(self) -> bool:
        return self._setting is not None

    def graphs(self) -> list[PolicyGraph]:
        """The best policy that was found."""
        tables = self._model.tables
        graphs = self.incumbent.best.layers.graphs(tables)
        return fold(tables, graphs, self.steps, self._discount) if self._endless else graphs

    def run(self, budget: Budget, prove: bool = True) -> Progress:
        progress, generators = budget.start(), budget.generators()
        self.incumbent = Incumbent(self._model, self.steps, self._bound, budget.target, progress)
        self._ladder = self._setting and Ladder(self._setting, self.incumbent)
        self._patient, self._threads = budget.seconds is not None, len(generators)
        self._unproved = prove and self.prover.possible
        progress.run(
            lambda thread: self._work(thread, generators[thread]), self._threads, self._threads
        )
        return progress

    def _work(self, thread: int, rng: np.random.Generator) -> None:
        """Take turns between the methods. The first thread also turns to the proof, once."""
        incumbent, progress, methods = (
            self.incumbent,
            self.incumbent.progress,
            list[Iterator[None]](),
        )
        if self._equilibria:
            methods.append(self._equilibria.responses(incumbent, rng))
        if self._ladder:
            methods.append(self._ladder.sweeps(rng, greedy=thread == 0))
        spent = dict.fromkeys(methods[:: -1 if thread % 2 else 1], 0.0)
        due = progress.limit / 2 if self._patient else BRIEF_PROOF / 2
        while not progress.stopped:
            if not spent:  # responses do not fit, which leaves sweeps however narrow
                setting = Setting.of(self._model, self.steps, self._discount)
                spent[Ladder(setting, incumbent).sweeps(rng, greedy=True)] = 0.0
            method, began = min(spent, key=spent.__getitem__), progress.own_work
            if next(method, True):
                del spent[method]
                continue
            spent[method] += progress.own_work - began
            if thread == 0 and self._unproved and (incumbent.settled or progress.clock > due):
                self._prove()
            if not (self._patient or self._unproved) and incumbent.settled:
                progress.halt(SETTLED)

    def _prove(self) -> None:
        incumbent, progress = self.incumbent, self.incumbent.progress
        left = (progress.limit - progress.clock) * (math.inf if self._threads > 1 else 0.6)
        seconds, began = left if self._patient else BRIEF_PROOF, progress.clock
        for _ in self.prover.tighten(progress, seconds, lambda: incumbent.best.value):
            if not self._endless:
                incumbent.cap(self.prover.bound)
        incumbent.pause((progress.clock - began) / self._threads)
        self._unproved = False
