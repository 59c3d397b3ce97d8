"""Simple plans, the baselines beside a result, and policies that are Python functions."""

import numpy as np
import pytest

from tandem.errors import TandemError
from tandem.plan.evaluation import evaluate, exact_value
from tandem.plan.grids.task_routes import Round
from tandem.plan.load import load_problem
from tandem.plan.policy import Controller
from tandem.plan.policy_graph import PolicyGraph, team_policy, teams_of
from tandem.plan.solving import solve
from tandem.plan.tabular import exact

CORRIDORS = """
?....#.......?
####.#.#######
.....123......
.####4#######.
?....#?.......
"""


def test_a_function_is_scored_beside_the_baselines(tiger):
    def listen_twice(observation, step, memory):
        memory[step] = observation
        if step == 2 and memory[1] == observation:
            return {"hear-left": "open-right", "hear-right": "open-left"}[observation]
        return "listen"

    found = evaluate(tiger, listen_twice, 3, episodes=5000)
    assert found.value == pytest.approx(5.1908125, abs=2 * found.margin)
    assert found.baselines.nothing == found.baselines.simple == ("always action listen", -6, 0)
    assert found.baselines.random.value == pytest.approx(-3 * 416 / 9, abs=10)
    assert found.lead_over(found.baselines.best) > 10


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda agent, seen: "lisen", "did you mean 'listen'"),
        (lambda a, b: 0, "name its parameters from observation, agent"),
        (3, "give a TeamPolicy, its file or a function"),
    ],
)
def test_a_faulty_function_is_refused(tiger, function, cause):
    with pytest.raises(TandemError, match=cause):
        evaluate(tiger, function, 2)


def test_the_api_takes_what_the_commands_take():
    solution = solve("meet", 3, target=0.01)
    assert evaluate("meet", solution, episodes=2).exact > 0.01
    assert Controller(solution.policy, 1).action == Controller(solution.policy.agents[1]).action
    with pytest.raises(TandemError, match="the agent is 2; give 0 to 1"):
        Controller(solution.policy, 2)


def test_a_search_with_no_time_returns_the_best_simple_plan():
    problem = load_problem("meet", size=(4, 4), noise=0)
    policy = solve(problem, 8, seconds=1e-6, repeatable=True).policy
    assert exact_value(problem.tabulate(), policy, 8, 1) == 5


def test_a_robot_goes_to_each_place_without_being_blocked():
    problem = load_problem("search", map=CORRIDORS)
    graphs = problem._routes.graphs(next(problem._routes.simple_rounds()))
    cells = problem.routes(teams_of(graphs), 0, 30, np.random.default_rng(0))
    assert len(cells) <= 16
    assert problem.chance_of_goal(teams_of(graphs), 20) == pytest.approx(1)


@pytest.mark.parametrize("drawing", ["12...??", "21...??", "??...12", "123..?\n456.??\n...???"])
def test_robots_that_start_side_by_side_all_arrive(drawing):
    problem = load_problem("patrol", map=drawing)
    routes = problem._routes
    rounds = [Round(own.places[:1]) for own in next(routes.simple_rounds())]
    cells = problem.routes(teams_of(routes.graphs(rounds)), 0, 20, np.random.default_rng(0))
    assert sorted(cells[-1]) == sorted(routes.places)


def test_a_patrol_goes_on_mending_for_ever(monkeypatch):
    monkeypatch.setattr("tandem.plan.grids.task_problem.MAX_TRIALS", 10)
    problem = load_problem("patrol", size=(20, 15))
    policy = solve(problem, None, seconds=0.3, repeatable=True).policy
    found = evaluate(problem, policy, episodes=500)
    assert found.lead_over(found.baselines.nothing) > 8
    late = [evaluate(problem, policy, steps, 1, 100, baselines=False).value for steps in (200, 400)]
    assert (late[1] - late[0]) / 200 > -2.5  # with no mending, all four posts cost 1 a step


def test_large_controllers_have_the_same_value_by_either_method(random_model, monkeypatch):
    model, rng = random_model(0, 6, (2, 3), (3, 2)), np.random.default_rng(0)
    graphs = [
        PolicyGraph(rng.integers(actions, size=nodes), rng.integers(nodes, size=(nodes, seen)))
        for nodes, actions, seen in [(9, 2, 3), (7, 3, 2)]
    ]
    policy = team_policy(model, "graph", None, 0.9, graphs)
    listed = exact_value(model, policy, None, 0.9)
    monkeypatch.setattr(exact, "FEW_OUTCOMES", 0)
    assert exact_value(model, policy, None, 0.9) == pytest.approx(listed, abs=1e-10)
    monkeypatch.setattr("tandem.plan.limits.MAX_ENTRIES", 100)
    monkeypatch.setattr(exact, "MAX_DENSE", 0)
    assert "over the limit" in evaluate(model, policy, episodes=2, baselines=False).why_sampled
