"""Rounds of sampling, fitting a model, planning on it, and testing the plan on the simulator."""

import itertools
from math import prod

import numpy as np

from tandem.plan import limits
from tandem.plan.problem import Problem, Teams
from tandem.plan.progress import INTERRUPTED, SETTLED, Budget, Solution
from tandem.plan.simulation import seconds_for
from tandem.plan.solvers.contest import Contest
from tandem.plan.solvers.graph.compiling import compile_kernels
from tandem.plan.solvers.graph.running import Search
from tandem.plan.solvers.learn.clones import count_moves, fit, model_of
from tandem.plan.solvers.learn.events import Events, Experience

MOST_JOINT_CHOICES = 20_000  # joint actions times joint observations
CLONES = (4, 12, 8, 20, 2, 16)  # for each sight, round by round
MOST_STATES = 1500
MOST_COUNTS = 5_000_000
MOST_STEPS = 3_000_000  # that are remembered
SAMPLING, PLANNING = 3.0, 2.0  # seconds of each in a round, at most
FEWEST_ROUNDS = 4  # that the time is cut into
QUIET_ROUNDS = 4  # without a clear gain, which end a search that was given no time


def fits(problem: Problem) -> bool:
    return _joint_choices(problem) <= MOST_JOINT_CHOICES


def _joint_choices(problem: Problem) -> int:
    return prod(map(len, (*problem.actions, *problem.observations)))


def search(problem: Problem, horizon: int | None, discount: float, budget: Budget) -> Solution:
    choices = _joint_choices(problem)
    limits.require_at_most(
        choices, MOST_JOINT_CHOICES, "pairs of a joint action and a joint observation for learn"
    )
    compile_kernels(sweeps=True, proof=False)
    count_moves(np.zeros((0, 1), np.int64), np.ones((1, 1, 1)), np.ones((4, 1)), np.ones((1, 1, 1)))
    contest = Contest(problem, horizon, discount, budget, progress := budget.start())
    progress.run(lambda _: _rounds(contest, horizon, budget), 1, 1)
    return progress.finish(contest.policy("learn"))


def _rounds(contest: Contest, horizon: int | None, budget: Budget) -> None:
    problem, progress, opened = contest.problem, contest.progress, contest.openings is not None
    rng, parts, quiet = np.random.default_rng(budget.seed), list[Experience](), 0
    share = min(1, progress.limit / FEWEST_ROUNDS / 2 / (SAMPLING + PLANNING))
    latest: Teams | None = None
    for number, clones in enumerate(itertools.cycle(CLONES)):
        # The latest plan is where the last model was most hopeful, and so perhaps wrong.
        until = progress.clock + share * SAMPLING
        for teams in itertools.cycle([latest, None, latest and contest.best.teams]):
            parts.append(Experience.gather(problem, teams, contest.episodes, contest.steps, rng))
            progress.count(seconds_for(problem, contest.episodes, contest.steps) / 2)
            if progress.clock >= until or progress.stopped:
                break
        if progress.stopped:
            return
        del parts[: -max(1, MOST_STEPS // parts[0].reward.size)]
        events = Events.of(experience := Experience.joined(parts), timed=False)
        # Some simulators go by a clock of their own.
        if horizon and number % 4 == 3 and len(events.seen) * horizon * 4 <= MOST_STATES:
            events, clones = Events.of(experience, timed=True), min(clones, 6)
        room = min(MOST_STATES // len(events.seen), (MOST_COUNTS / len(events.reward)) ** 0.5)
        counts = fit(events, max(1, min(clones, int(room))), rng, progress)
        if progress.stopped:
            return
        model = model_of(problem, events, counts, opened)
        plan = Search(model, model, horizon and horizon + opened, contest.discount)
        brief = Budget(
            share * PLANNING,
            None,
            int(rng.integers(2**31)),
            budget.threads,
            lambda *_: _check(contest),
            budget.repeatable,
        )
        progress.count(plan.run(brief, prove=False).clock)
        if progress.stopped == INTERRUPTED:
            return
        won_at, latest = contest.won_at, contest.enter(plan.graphs()).teams
        quiet = 0 if contest.won_at > won_at else quiet + 1
        if budget.seconds is None and quiet >= QUIET_ROUNDS:
            progress.halt(SETTLED)
        if progress.stopped:
            return


def _check(contest: Contest) -> None:
    """Ends the planning within a round, once the whole search has been stopped."""
    if contest.progress.stopped:
        raise KeyboardInterrupt
