"""The one way in to all the solvers."""

from tandem.errors import TandemError, suggest
from tandem.plan import es, gradient, graph, learn
from tandem.plan.limits import TooLargeError
from tandem.plan.problem import Problem, checked_discount
from tandem.plan.progress import Budget, Report, Solution
from tandem.plan.simulation import Capabilities, Simulator, simulator

SOLVERS = ("graph", "gradient", "learn", "es")


def solve(
    problem: Problem,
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
    es_settings: es.EsSettings | None = None,
) -> Solution:
    """Search for `seconds`, or with none given until it converges. A `horizon` of None is
    infinite, and a `solver` of None is the one that fits.

    It ends sooner on reaching `target` or the upper bound, and on Ctrl-C. The best policy so far is
    returned in every case. Compiling and tabulating come first and are not timed.

    A `repeatable` search has one thread, and counts its work in place of seconds. So the seed
    decides its policy, however fast or busy the computer is.
    """
    discount = checked_discount(problem, horizon, discount)
    budget = Budget(seconds, target, seed, threads, report, repeatable)
    solver = solver or fitting_solver(problem)
    if solver not in SOLVERS:
        raise TandemError(f"there is no solver '{solver}'; {suggest(solver, SOLVERS)}")
    if solver == "es":
        if repeatable and seconds:
            raise TandemError("es repeats only if it ends by itself; give generations, not seconds")
        return es.solve(
            problem,
            horizon,
            discount,
            es_settings,
            seconds=seconds,
            target=target,
            seed=seed,
            threads=threads,
            report=report,
        )
    if es_settings:
        raise TandemError(f"the settings of es do not apply to {solver}; ask for that solver")
    if solver == "graph":
        return graph.search(problem, horizon, discount, budget)
    simulator(problem)
    return (learn if solver == "learn" else gradient).search(problem, horizon, discount, budget)


def fitting_solver(problem: Problem) -> str:
    try:
        problem.tabulate()
    except TooLargeError:
        if not isinstance(problem, Simulator):
            return "es"
        return "learn" if Capabilities.of(problem).slow and learn.fits(problem) else "gradient"
    return "graph"
