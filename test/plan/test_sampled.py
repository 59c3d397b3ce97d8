"""Firefighting, large meetings, and the solver that needs only samples."""

import dataclasses

import numpy as np
import pytest

from tandem.errors import TandemError
from tandem.plan.evaluation import evaluate, exact_value
from tandem.plan.gradient.locality import Locality
from tandem.plan.grids import Cell, GridSettings, grid_problem
from tandem.plan.policy import AgentPolicy, Controller, Node, TeamPolicy
from tandem.plan.problems.firefighting import Firefighting
from tandem.plan.simulation import play_by_steps
from tandem.plan.solving import fitting_solver, solve


def random_policy(problem, rng):
    agents = []
    for actions, seen in zip(problem.actions, problem.observations, strict=True):
        edges = rng.integers(len(actions), size=(len(actions), len(seen))).tolist()
        nodes = [
            Node(action=a, next=dict(zip(seen, own, strict=True)))
            for a, own in zip(actions, edges, strict=True)
        ]
        agents.append(AgentPolicy(start=0, nodes=nodes))
    return TeamPolicy(agents=agents)


@pytest.mark.parametrize(
    "problem",
    [
        Firefighting(1),
        Firefighting(3),
        grid_problem("push").tabulate(),
        dataclasses.replace(
            grid_problem("meet", GridSettings(start="unknown")), venues=(Cell(0, 0),)
        ),
    ],
    ids=lambda problem: problem.name,
)
def test_stepping_a_problem_agrees_with_its_tables(problem):
    rng = np.random.default_rng(3)
    policy = random_policy(problem, rng)
    exact = exact_value(problem.tabulate(), policy, 6, 0.9)
    for play in (play_by_steps, type(problem).play):
        [returns] = play(problem, policy.arrays(problem), 6, 0.9, 20_000, rng)
        assert abs(returns.mean() - exact) < 4 * returns.std() / 20_000**0.5


@pytest.mark.parametrize(("robots", "horizon", "optimum"), [(3, 5, -7.880401), (4, 4, -8.000277)])
def test_firefighting_has_the_published_optima(robots, horizon, optimum):
    problem = Firefighting(robots)
    policy = solve(problem, horizon, target=optimum - 1e-6, seconds=60, repeatable=True).policy
    assert exact_value(problem.tabulate(), policy, horizon, 1) == pytest.approx(optimum, abs=1e-6)


def test_twenty_firefighters_beat_going_one_way():
    problem = Firefighting(20)
    policy = solve(problem, 6, seconds=1, repeatable=True).policy
    assert policy.solver == "gradient"
    assert evaluate(problem, policy, 6, episodes=5000).sample.interval[0] > -25  # one way: -28.6


def test_an_agent_answers_for_one_more_ring_of_rewards_at_each_step():
    rewards = [*np.random.default_rng(0).normal(size=(4, 13, 50)).astype(np.float32)]
    credit = Locality(Firefighting(12)).credit(rewards, 0.5)[0][6]
    reached = [slice(6, 8), slice(5, 9), slice(4, 10), slice(4, 10)]
    plain = sum(
        0.5**step * rewards[step][houses].sum(axis=0) for step, houses in enumerate(reached)
    )
    assert credit == pytest.approx(plain - plain.mean(), abs=1e-5)


def test_gradient_remembers_and_repeats_itself(tiger):
    options = {"solver": "gradient", "seconds": 0.6, "target": 4, "repeatable": True}
    one, two = (solve(tiger, 3, **options) for _ in range(2))
    assert (one.policy, one.curve[-1][1]) == (two.policy, two.curve[-1][1])
    assert exact_value(tiger, one.policy, 3, 1) == pytest.approx(5.1908125)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_eight_robots_meet_at_a_venue(noise):
    grid = GridSettings(size=(6, 6), robots=8, blocked=[(2, 2), (3, 2)], noise=noise)
    problem = dataclasses.replace(grid_problem("meet", grid), venues=(Cell(1, 4), Cell(3, 3)))
    assert problem.fingerprint != grid_problem("meet", grid).fingerprint
    policy = solve(problem, 10, repeatable=True).policy
    for cell, own in zip(problem.layout.starts, policy.agents, strict=True):
        controller = Controller(own)
        for _ in range(6):
            cell = cell.moved(controller.action)
            controller.observe(problem.observe(cell))
        assert cell == Cell(3, 3)


def test_a_meeting_on_a_large_floor_is_searched():
    problem = grid_problem("meet", GridSettings(size=(70, 3), noise=0))
    wide = dataclasses.replace(problem, layout=dataclasses.replace(problem.layout, height=70))
    policy = solve(wide, 40, seconds=0.05, repeatable=True).policy
    assert (policy.solver, evaluate(wide, policy, episodes=2, baselines=False).value) == (
        "gradient",
        4,
    )


def test_an_endless_policy_needs_no_tables():
    problem = Firefighting(8)
    policy = solve(problem, None, 0.7, seconds=0.3, repeatable=True).policy
    assert (policy.horizon, policy.steps()) == (None, None)
    assert max(len(agent.nodes) for agent in policy.agents) <= 200
    assert evaluate(problem, policy, None, 0.7, episodes=500).value > -15


def test_a_problem_that_can_only_be_played_goes_to_es():
    class Played:
        tabulate = Firefighting(20).tabulate

    assert fitting_solver(Played()) == "es"
    with pytest.raises(TandemError, match="give 1 to 5,000"):
        Firefighting(5001)
