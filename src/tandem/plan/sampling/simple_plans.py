"""The plans that a person would try first, which a solver has to beat."""

from typing import NamedTuple

import numpy as np

from tandem.plan.policy_graph import PolicyGraph, teams_of
from tandem.plan.problem import Problem, steps_that_matter
from tandem.plan.sampling.comparison import CHEAP
from tandem.plan.simulation import Capabilities, operations, returns

IDLE = ("stay", "wait", "stop", "noop", "no-op", "none", "idle", "nothing")
"""Names of an action that does nothing. Failing those it is the first, as in most environments."""
MAX_CONSTANT_PLANS = 16
MAX_EPISODES = 1000  # for each plan, to choose among them


class SimplePlan(NamedTuple):
    description: str
    graphs: list[PolicyGraph]


def doing_nothing(problem: Problem) -> SimplePlan:
    idle = [
        next((index for index, name in enumerate(own) if name.lower() in IDLE), 0)
        for own in problem.actions
    ]
    return _constant(problem, idle)


def best_simple_plan(
    problem: Problem, horizon: int | None, discount: float, seed: int
) -> SimplePlan:
    """Of the problem's own simple plans, and of those in which all repeat one action."""
    declared = Capabilities.of(problem).simple_plans(horizon, discount)
    plans = [SimplePlan("shortest routes", graphs) for graphs in declared]
    plans.append(doing_nothing(problem))
    for action in range(min(MAX_CONSTANT_PLANS, max(map(len, problem.actions)))):
        plan = _constant(problem, [min(action, len(own) - 1) for own in problem.actions])
        if plan.description not in (other.description for other in plans):
            plans.append(plan)

    steps = steps_that_matter(horizon, discount)
    each = operations(problem, MAX_EPISODES, steps) / MAX_EPISODES
    episodes = int(np.clip(CHEAP / each / len(plans), 2, MAX_EPISODES))

    def value(plan: SimplePlan) -> float:
        rng = np.random.default_rng([seed, 2])
        return returns(problem, teams_of(plan.graphs), steps, discount, episodes, rng).mean()

    return max(plans, key=value)


def _constant(problem: Problem, actions: list[int]) -> SimplePlan:
    names = dict.fromkeys(own[action] for own, action in zip(problem.actions, actions, strict=True))
    graphs = [
        PolicyGraph.constant(action, len(own))
        for action, own in zip(actions, problem.observations, strict=True)
    ]
    return SimplePlan(f"always action {' or '.join(names):.60}", graphs)
