"""The one way in to all the solvers."""

import importlib.util
import logging
import time
from dataclasses import replace

from tandem.errors import TandemError, suggest
from tandem.plan import es, graph
from tandem.plan.environment import Environment
from tandem.plan.evaluation import Scorer
from tandem.plan.gradient import solver as gradient
from tandem.plan.learn import solver as learn
from tandem.plan.limits import TooLargeError
from tandem.plan.load import ProblemSource, load_problem
from tandem.plan.policy import TeamPolicy
from tandem.plan.policy_graph import team_policy
from tandem.plan.problem import Problem, checked_discount
from tandem.plan.progress import AT_TARGET, OPTIMAL, Budget, Report, Solution
from tandem.plan.sampling.simple_plans import SimplePlan, best_simple_plan
from tandem.plan.simulation import Capabilities, Simulator, operations, simulator
from tandem.plan.vdn import solver as vdn
from tandem.util import extras

SOLVERS = ("graph", "gradient", "learn", "vdn", "ppo", "es")
# The result is compared with the best simple plan. Each of the two is sampled for at most:
CHECKING_SHARE = 0.05  # of the time
CHECKING_OPERATIONS = 2_500_000


def solve(
    problem: ProblemSource,
    horizon: int | None,
    discount: float | None = None,
    *,
    solver: str | None = None,
    seconds: float | None = None,
    target: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    report: Report | None = None,
    repeatable: bool = False,
    memory: int | None = None,
    es_settings: es.EsSettings | None = None,
) -> Solution:
    """As `tandem plan solve`, without the scoring. It takes `seconds` apart from compiling, or with
    none given until it converges. A `horizon` of None is infinite, and a `solver` of None is the
    one that fits.

    It ends sooner on reaching `target` or the upper bound, and on Ctrl-C. The best policy so far is
    returned in every case, or the best simple plan if that is better.

    A `repeatable` search has one thread, and counts its work in place of seconds. So the seed
    decides its policy, however fast or busy the computer is.
    """
    budget = Budget(seconds, target, seed, threads, report, repeatable)
    problem = load_problem(problem)
    discount = checked_discount(problem, horizon, discount)
    chosen = solver or fitting_solver(problem)
    if chosen not in SOLVERS:
        raise TandemError(f"there is no solver '{chosen}'; {suggest(chosen, SOLVERS)}")
    if es_settings and chosen != "es":
        raise TandemError(f"the settings of es do not apply to {chosen}; ask for that solver")
    if memory is not None and chosen not in ("vdn", "ppo"):
        raise TandemError(f"memory is a setting of vdn and ppo, not of {chosen}; ask for one")
    if chosen == "es":
        return es.search(problem, horizon, discount, budget, es_settings)

    began = time.monotonic()
    simple = best_simple_plan(problem, horizon, discount, seed)
    budget.began -= time.monotonic() - began  # checking the result will take about as long again
    try:
        solution = _search(chosen, problem, horizon, discount, budget, memory)
    except TooLargeError as error:
        if solver or not any(Capabilities.of(problem).simple_plans(horizon, discount)):
            raise
        policy = team_policy(problem, "simple", horizon, discount, simple.graphs)
        solution = Solution(policy, (), time.monotonic() - began, f"too large to search: {error}")
    else:
        if solution.stopped not in (OPTIMAL, AT_TARGET):
            solution = _no_worse_than(simple, solution, problem, discount, budget)
    return replace(solution, policy=_with_variables(solution.policy, problem))


def fitting_solver(problem: Problem) -> str:
    if isinstance(problem, Environment):
        if problem.listed and learn.fits(problem):
            return "learn"
        return "gradient" if problem.discrete else _network_solver(problem)
    try:
        problem.tabulate()
    except TooLargeError:
        if not isinstance(problem, Simulator):
            return "es"
        return "learn" if Capabilities.of(problem).slow and learn.fits(problem) else "gradient"
    return "graph"


def _network_solver(problem: Environment) -> str:
    """Q-learning gets more from each step where most steps pay, and PPO where few do."""
    if not problem.rare_rewards:
        return "vdn"
    if importlib.util.find_spec("stable_baselines3"):
        return "ppo"
    logging.getLogger(__name__).warning(
        f"{problem.name} seldom pays, and ppo learns such problems faster than vdn. "
        f"To get it, run `{extras.install_command('ppo')}`"
    )
    return "vdn"


def _search(
    solver: str,
    problem: Problem,
    horizon: int | None,
    discount: float,
    budget: Budget,
    memory: int | None,
) -> Solution:
    if solver == "graph":
        return graph.search(problem, horizon, discount, budget)
    simulator(problem)  # the others need one
    if solver == "vdn":
        return vdn.search(problem, horizon, discount, budget, memory)
    if solver == "ppo":
        try:
            from tandem.plan.ppo import solver as ppo
        except ImportError as error:
            raise extras.missing(error.name, "ppo") from error
        return ppo.search(problem, horizon, discount, budget, memory)
    if isinstance(problem, Environment) and not all(own.finite for own in problem.variables):
        raise TandemError(
            f"{problem.name} observes real numbers, and {solver} needs finite observations; "
            "leave out --solver, or give vdn, ppo or es"
        )
    return (learn if solver == "learn" else gradient).search(problem, horizon, discount, budget)


def _no_worse_than(
    simple: SimplePlan, solution: Solution, problem: Problem, discount: float, budget: Budget
) -> Solution:
    horizon = solution.policy.horizon
    scorer = Scorer(problem, horizon, discount, budget.seed)
    each = operations(problem, 1000, scorer.steps) / 1000
    episodes = int(min(max(CHECKING_OPERATIONS / each, 4), 10_000))
    seconds = None if budget.repeatable else budget.seconds and CHECKING_SHARE * budget.seconds
    found = scorer.quickly("the result", solution.policy, episodes, seconds)
    if found.lead_over(scorer.simple(simple, episodes, seconds)) >= 0:
        return solution
    policy = team_policy(problem, "simple", horizon, discount, simple.graphs)
    return replace(solution, policy=policy)


def _with_variables(policy: TeamPolicy, problem: Problem) -> TeamPolicy:
    """So that a `Controller` can read the environment's own observations."""
    if not isinstance(problem, Environment) or problem.discrete:
        return policy
    agents = [
        own.model_copy(update={"variables": variables})
        for own, variables in zip(policy.agents, problem.variables, strict=True)
    ]
    return policy.model_copy(update={"version": 2, "agents": agents})
