"""A team policy for a building: share out the places, and then solve each robot's visits."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.errors import TandemError
from tandem.missions.building.plan import tours
from tandem.missions.building.plan.problem import BuildingProblem
from tandem.missions.building.plan.visits import Visit, VisitSolver
from tandem.missions.building.rules import NOWHERE
from tandem.missions.building.site import Building
from tandem.missions.task import Horizon
from tandem.plan import limits
from tandem.plan.policy import TeamPolicy, read_policy
from tandem.plan.policy_graph import PolicyGraph, team_policy
from tandem.plan.problem import MISSING

SOLVER = "tours"
BACKUP_SHARE = 0.02
"""The weight that a robot gives to facts which are another's to deal with: it may miss, or fail."""
BACKUP_ROUNDS = 2
"""Rounds of all the places that a robot may add to its own tour."""
VISIT_SECONDS = 3.0
"""About how long a robot stays, for ordering the places."""
SPARE_TIME = 1.5
"""The default horizon is so many times what one robot needs to make those rounds."""
ENDLESS_SECONDS = 1200
"""A mission with no end is valued over its first so many seconds."""
EPISODES = 4000
EPISODES_WITHOUT_GOAL = 200
"""Each of these runs to the horizon, and so varies less."""


class BuildingPlan(NamedTuple):
    policy: TeamPolicy
    horizon: int | None
    """The most seconds, if there is an end."""
    tours: tours.Tours
    """The places that each robot takes first. Unknown for a policy from a file."""
    value: float
    """Expected, over the `horizon` or else `ENDLESS_SECONDS`."""
    success: float | None
    """The chance of the goal, if the task has one."""
    seconds: float | None
    """The mean time to the goal, of the episodes that reach it."""


def problem_of(building: Building) -> BuildingProblem:
    places = tuple(building.places)
    return BuildingProblem(building.task.name, places, building.rules, building.trip_seconds)


def plan_mission(building: Building, policy: str | None, horizon: Horizon | None) -> BuildingPlan:
    """Read the `policy` file, or with none make a policy. Then value it by sampling."""
    problem = problem_of(building)
    task = building.task
    given = _read_policy(problem, policy) if policy else None
    horizon = horizon or (given and given.horizon) or ("inf" if task.endless else None)
    everywhere = _round_of_all(problem)
    lap = _lap_seconds(problem, everywhere) + problem.trip_seconds.max()
    enough = min(math.ceil(SPARE_TIME * BACKUP_ROUNDS * lap), limits.MAX_HORIZON)
    limit = None if horizon == "inf" else int(horizon or enough)
    seconds = limit or (enough if task.goal else ENDLESS_SECONDS)
    own: tours.Tours = []
    if not given:
        if not task.goal and problem.rules.drifts:
            own, graphs = _patrols(problem, seconds)
        else:
            own, graphs = _sweeps(problem, everywhere, seconds)
        given = team_policy(problem, SOLVER, limit, 1.0, graphs)
    episodes = EPISODES if task.goal else EPISODES_WITHOUT_GOAL
    samples = problem.sample(given.arrays(problem), seconds, episodes, seed=0)
    if task.goal and not (policy or samples.reached.any()):
        raise TandemError(
            f"no policy was found that reaches the goal of {task.name} in {seconds} s; in a "
            "building, horizon counts seconds"
        )
    return BuildingPlan(
        policy=given,
        horizon=limit,
        tours=own,
        value=float(samples.returns.mean()),
        success=float(samples.reached.mean()) if task.goal else None,
        seconds=float(samples.seconds[samples.reached].mean()) if samples.reached.any() else None,
    )


def _read_policy(problem: BuildingProblem, file: str) -> TeamPolicy:
    policy = read_policy(file)
    try:
        successors = policy.arrays(problem).successor
    except TandemError as error:
        raise TandemError(f"{file}: {error}") from error
    for number, agent in enumerate(policy.agents):
        for node, seen in np.argwhere(successors[number, : len(agent.nodes)] == MISSING):
            raise TandemError(
                f"{file}: node {node} of agent {number + 1} has no "
                f"'{problem.rules.observations[seen]}' under next; say what follows it"
            )
    return policy


def _round_of_all(problem: BuildingProblem) -> list[int]:
    places = len(problem.places)
    return tours.shortest_rounds(problem.trip_seconds[: places + 1], range(places), 0.0)[0]


def _lap_seconds(problem: BuildingProblem, tour: Sequence[int]) -> float:
    trips = itertools.pairwise([*tour, tour[0]])
    return sum(problem.trip_seconds[trip] + VISIT_SECONDS for trip in trips)


def _sweeps(
    problem: BuildingProblem, everywhere: list[int], horizon: int
) -> tuple[tours.Tours, list[PolicyGraph]]:
    """Each robot takes its own places first, and then any others that are still worth a visit."""
    rules = problem.rules
    urgency = rules.useful @ rules.start[0]
    urgent = {int(place): float(urgency[place]) for place in np.flatnonzero(urgency)}
    own = tours.quickest_arrivals(problem.trip_seconds, urgent, VISIT_SECONDS)
    someones = rules.useful[list(urgent)].any(axis=0)
    # With no goal to end it sooner, time costs only what the best facts would have saved.
    rate = rules.rate[0] - (0 if rules.goal.any() else rules.rate[0].max())
    graphs = []
    for robot, tour in enumerate(own):
        share = np.where(someones & ~rules.useful[tour].any(axis=0), BACKUP_SHARE, 1.0)
        reward = np.where(rules.reward > 0, share * rules.reward, rules.reward)
        origins = [len(problem.places) + robot, *tour]
        nearest = np.argsort(problem.trip_seconds[origins[-1], everywhere])
        turned = np.roll(everywhere, -nearest[min(1, len(nearest) - 1)]).tolist()
        origins += turned * BACKUP_ROUNDS
        stops = [NOWHERE, *origins[1:]]
        trips = problem.trip_seconds[np.ix_(origins, stops)]
        solver = VisitSolver(rules, 0, share * rate, reward)
        visits = solver.solve(stops, trips, 1 + len(tour), horizon)
        graphs.append(_joined(problem, stops, visits))
    return own, graphs


def _patrols(problem: BuildingProblem, horizon: int) -> tuple[tours.Tours, list[PolicyGraph]]:
    """Each robot goes round its own places for ever. It acts as in the second of three laps."""
    rules = problem.rules
    places = np.flatnonzero(rules.useful.any(axis=1)).tolist()
    own = tours.shortest_rounds(problem.trip_seconds, places, VISIT_SECONDS)
    graphs = []
    for tour in own:
        visits: dict[int, Visit] = {}
        for group in set(rules.group[tour]):
            shared = [place for place in tour if rules.group[place] == group]
            stops = shared * 3
            trips = problem.trip_seconds[np.ix_(stops, stops)]
            rate = rules.rate[group]
            if len(shared) < len(tour):  # each place has facts of its own
                lap = _lap_seconds(problem, tour)
                trips = np.full_like(trips, lap)
                # A second spent here also keeps the other places waiting.
                later = rules.start[group] @ np.linalg.matrix_power(rules.drift[group], round(lap))
                rate = rate - abs(later @ rate) * (len(tour) - 1) / 2
            solved = VisitSolver(rules, group, rate, rules.reward).solve(
                stops, trips, len(stops), horizon
            )
            visits |= dict(zip(shared, solved[len(shared) :], strict=False))
        onwards = [
            visits[place]._replace(exits=[(stop + 1) % len(tour)])
            for stop, place in enumerate(tour)
        ]
        graphs.append(_joined(problem, tour, onwards, closed=True))
    return own, graphs


def _joined(
    problem: BuildingProblem, stops: Sequence[int], visits: Sequence[Visit], closed: bool = False
) -> PolicyGraph:
    """One graph: a node for the trip to each stop, one to finish, and then the visits' own."""
    finish = len(stops)
    actions = [*map(problem.trip_to, stops), problem.finish]
    successors = list(np.full((finish + 1, len(problem.rules.observations)), finish))
    for stop, visit in enumerate(visits):
        nodes = np.append(visit.exits, len(actions) + np.arange(len(visit.actions)))
        actions += visit.actions
        successors += [nodes[own] for own in visit.successors]
        successors[stop] = nodes[visit.arrival]
        if stops[stop] != NOWHERE:  # a robot whose way is blocked goes on to the next stop
            successors[stop][-1] = (stop + 1) % finish if closed else stop + 1
    if stops and stops[0] == NOWHERE:  # the start, which the robot is at already
        first = successors[0][-1]
        actions[0] = actions[first]
        successors[0] = successors[first]
    return PolicyGraph(np.array(actions), np.array(successors)).trimmed()
