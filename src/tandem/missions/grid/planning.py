"""The policy for a grid mission, checked by a dry run before any robot moves."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

from tandem.errors import TandemError
from tandem.missions import answers
from tandem.missions.grid.episode import Episode
from tandem.missions.grid.site import MAX_CELL, GridMission, Site
from tandem.missions.progress import announced
from tandem.missions.task import Horizon
from tandem.plan.policy import Controller, TeamPolicy, read_policy
from tandem.plan.problem import Problem
from tandem.plan.progress import INTERRUPTED
from tandem.plan.solving import solve

ENDLESS_DRY_RUN_STEPS = 200
ENDLESS_DISCOUNT = 0.95
"""For a problem that has none of its own."""
DRY_RUNS = 20
"""A task with chance in it is refused only if so many dry runs all fail."""


class GridPlan(NamedTuple):
    policy: TeamPolicy
    horizon: int | None
    """The most steps to take, if there is an end."""


def plan_mission(
    mission: GridMission, policy: str | None, horizon: Horizon | None, seed: int = 0
) -> GridPlan:
    """Read the `policy` file, or with none solve the problem. Cells too small are refused."""
    site = Site(mission)
    _check_props(site)
    given, steps = (
        _read_policy(site, policy, horizon) if policy else (None, horizon or site.task.horizon)
    )
    limit = None if steps == "inf" else int(steps)

    def attempt(cell: float) -> TeamPolicy | None:
        """The policy, unless cells of this size are what keeps it from the goal."""
        sized = Site(mission.model_copy(update={"cell": cell}))
        if not sized.traffic().passable:
            return None
        chosen, cramped = None, True
        for chosen in [given] if given else _solutions(sized, limit):
            reached, cramped = dry_run(sized, chosen, limit, seed)
            if reached:
                break
        return None if cramped else chosen

    if (chosen := attempt(cell := site.floor.cell)) is None:
        most = min(MAX_CELL, 4 * max(cell, 4 * site.body.outer_radius))
        sizes = (cm / 100 for cm in range(math.floor(100 * cell + 1e-6) + 1, int(100 * most)))
        smallest = next(filter(attempt, sizes), None)
        advice = f"the smallest cell that works is {smallest} m" if smallest else "use fewer robots"
        raise TandemError(
            f"cell is {cell:g} m, too small for {site.robots} robots {site.body.diameter:g} m "
            f"across to {'share' if site.task.crowd > 1 else 'pass through'}"
            f"{' where the policy leads' if given else ''}, "
            f"with {1000 * site.traffic().min_margin:.0f} mm to spare; {advice}"
        )
    tries = (dry_run(site, chosen, limit, seed + n).reached for n in range(DRY_RUNS))
    if not given and site.task.known_start and not any(tries):
        raise TandemError(
            f"no policy was found that reaches the goal of {site.task.name} in "
            f"{limit or ENDLESS_DRY_RUN_STEPS} steps; check that the map leaves a way, or "
            "raise horizon"
        )
    return GridPlan(chosen, limit)


def check_room(mission: GridMission) -> None:
    """As much of `plan_mission`'s refusals as needs no policy."""
    site = Site(mission)
    _check_props(site)
    if not site.traffic().passable:
        raise TandemError(
            f"cell is {site.floor.cell:g} m, too small for robots {site.body.diameter:g} m "
            "across; `tandem run --backend kinematic` names the smallest cell that works"
        )


def _check_props(site: Site) -> None:
    if any(size.imag > site.floor.cell for size in site.props.values()):
        raise TandemError(f"box_depth is {site.mission.box_depth} m; use at most the cell's side")


def _read_policy(site: Site, file: str, horizon: Horizon | None) -> tuple[TeamPolicy, Horizon]:
    policy = read_policy(file)
    try:
        policy.check(site.task.problem, 1, transfer=True)
    except TandemError as error:
        raise TandemError(f"{file}: {error}") from error
    ends = [agent.depth() for agent in policy.agents]
    asked = None if horizon == "inf" else horizon or policy.horizon
    return policy, min(filter(None, [asked, *ends]), default="inf")


class DryRun(NamedTuple):
    reached: bool
    """Or the task has no goal."""
    cramped: bool
    """It failed, and a robot was refused a cell for lack of room."""


def dry_run(site: Site, policy: TeamPolicy, horizon: int | None, seed: int) -> DryRun:
    """Run the policy with exact moves, by the navigator's own rules."""
    traffic = site.traffic()
    episode = Episode(site.task, seed)
    goal = site.task.goal
    now = site.start(seed)
    cramped = False
    points = list(map(site.floor.centre, now.cells))
    controllers = [Controller(agent) for agent in policy.agents]
    for step in range(horizon or ENDLESS_DRY_RUN_STEPS):
        if goal and episode.goal_chance(now):
            break
        for controller, seen in zip(controllers, episode.observe(now), strict=True):
            if step:
                controller.observe(seen)
        actions = [controller.action for controller in controllers]
        cells = list(now.cells)
        wanted = episode.intend(now, actions)
        episode.act(now, actions)
        for robot in (robot for push in site.pushes(now, wanted) for robot in push.pushers):
            cells[robot] = wanted.cells[robot]
            points[robot] = site.floor.centre(cells[robot])
        plan = traffic.arrange(points, cells, wanted.cells, sum(wanted.props, ()))
        # Robots that only want to swap cells have to wait in cells of any size.
        cramped |= plan.cells != wanted.cells and (
            plan.cells == now.cells or len(set(wanted.cells)) < site.robots
        )
        now = dataclasses.replace(wanted, cells=plan.cells)
        points = list(plan.points)
    reached = not goal or bool(episode.goal_chance(now))
    return DryRun(reached, cramped and not reached)


def _solutions(site: Site, horizon: int | None) -> Iterator[TeamPolicy]:
    task = site.task
    traffic = site.traffic()
    with answers.blamed(task):
        problems = list(task.problems(lambda cell: traffic.holds(cell, task.crowd)))
    return (_solve(problem, horizon) for problem in problems)


def _solve(problem: Problem, horizon: int | None) -> TeamPolicy:
    endless = None if horizon or problem.discount < 1 else ENDLESS_DISCOUNT
    with announced(f"Planning {problem.name}. The first run also compiles, for up to a minute"):
        solution = solve(problem, horizon, endless, repeatable=True)
    if solution.stopped == INTERRUPTED:  # no robot is to run what is left of a search
        raise KeyboardInterrupt
    return solution.policy
