"""Rounds of sampling, fitting a model, planning on it, and testing the plan on the simulator."""

import itertools
from math import prod

import numpy as np

from tandem.plan import limits
from tandem.plan.graph.compiling import compile_kernels
from tandem.plan.graph.solver import GraphSearch
from tandem.plan.learn.events import Events, Experience
from tandem.plan.learn.hmm import count_transitions, fit, model_of
from tandem.plan.problem import Problem, Teams
from tandem.plan.progress import CONVERGED, INTERRUPTED, Budget, Solution
from tandem.plan.sampling.comparison import Comparison
from tandem.plan.simulation import operations

MAX_JOINT_CHOICES = 20_000  # joint actions times joint observations
CLONES = (4, 12, 8, 20, 2, 16)  # for each view, round by round
MAX_STATES = 1500
MAX_COUNTS = 5_000_000
MAX_STEPS = 3_000_000  # that are remembered
SAMPLING = 3.0  # the most seconds of it in a round
PLANNING = 2.0  # likewise
FEWEST_ROUNDS = 4  # that the time is cut into
FRUITLESS_ROUNDS = 4  # without a clear gain, which end a search that has no time limit


def fits(problem: Problem) -> bool:
    return _joint_choices(problem) <= MAX_JOINT_CHOICES


def _joint_choices(problem: Problem) -> int:
    return prod(map(len, (*problem.actions, *problem.observations)))


def search(problem: Problem, horizon: int | None, discount: float, budget: Budget) -> Solution:
    choices = _joint_choices(problem)
    limits.require_at_most(choices, MAX_JOINT_CHOICES, "joint actions times joint observations")
    with budget.untimed():
        compile_kernels(sweeps=True, proof=False)
        nothing = np.ones((1, 1, 1))
        count_transitions(np.zeros((0, 1), np.int64), nothing, np.ones((4, 1)), nothing)
    comparison = Comparison(problem, horizon, discount, budget)
    progress = comparison.progress
    progress.run(lambda _: _rounds(comparison, horizon, budget), 1, 1)
    return progress.finish(comparison.policy("learn"))


def _rounds(comparison: Comparison, horizon: int | None, budget: Budget) -> None:
    problem = comparison.problem
    progress = comparison.progress
    observes_first = comparison.observes_first
    episodes, steps = comparison.episodes, comparison.steps
    rng = np.random.default_rng(budget.seed)
    parts = list[Experience]()
    fruitless = 0
    share = min(1, progress.limit / FEWEST_ROUNDS / 2 / (SAMPLING + PLANNING))
    latest: Teams | None = None

    def check(*_: float) -> None:
        """Ends the planning within a round, once the whole search has been stopped."""
        if progress.stopped:
            raise KeyboardInterrupt

    for number, clones in enumerate(itertools.cycle(CLONES)):
        # The latest plan is where the last model was most optimistic, and so perhaps wrong.
        until = progress.clock + share * SAMPLING
        for teams in itertools.cycle([latest, None, latest and comparison.best.teams]):
            parts.append(Experience.gather(problem, teams, episodes, steps, rng))
            progress.count(operations(problem, episodes, steps))
            if progress.clock >= until or progress.stopped:
                break
        if progress.stopped:
            return
        del parts[: -max(1, MAX_STEPS // parts[0].reward.size)]
        events = Events.of(experience := Experience.joined(parts), timed=False)
        # Some simulators go by a clock of their own.
        if horizon and number % 4 == 3 and len(events.seen) * horizon * 4 <= MAX_STATES:
            events = Events.of(experience, timed=True)
            clones = min(clones, 6)
        room = min(MAX_STATES // len(events.seen), (MAX_COUNTS / len(events.reward)) ** 0.5)
        counts = fit(events, max(1, min(clones, int(room))), rng, progress)
        if progress.stopped:
            return
        model = model_of(problem, events, counts, observes_first)
        plan = GraphSearch(model, model, horizon and horizon + observes_first, comparison.discount)
        seed = int(rng.integers(2**31))
        brief = Budget(share * PLANNING, None, seed, budget.threads, check, budget.repeatable)
        progress.count(plan.run(brief, tighten_bound=False).operations)
        if progress.stopped == INTERRUPTED:
            return
        improved_at = comparison.improved_at
        latest = comparison.challenge(plan.graphs()).teams
        fruitless = 0 if comparison.improved_at > improved_at else fruitless + 1
        if budget.seconds is None and fruitless >= FRUITLESS_ROUNDS:
            progress.halt(CONVERGED)
        if progress.stopped:
            return
