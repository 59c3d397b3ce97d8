import csv

import numpy as np
import pytest

from tandem.plan import es, graph
from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.dpomdp import read_model
from tandem.plan.es.encoding import Encoding
from tandem.plan.es.evolution import Evolution
from tandem.plan.evaluation import evaluate, exact_value
from tandem.plan.grids import GridSettings, grid_problem

AMPLE = 120  # seconds; a search that is given its target ends long before
BRIEF = es.EsSettings(generations=150, runs=2, final_episodes=2000)


def reached(problem, horizon, discount, value):
    solution = graph.solve(problem, horizon, discount, seconds=AMPLE, target=value - 1e-6)
    return exact_value(problem.tabulate(), solution.policy, horizon, solution.policy.discount)


@pytest.mark.parametrize(
    ("actions", "observations"),
    [((3,), (3,)), ((3, 2), (2, 3)), ((2, 3, 2), (2, 1, 3)), ((2, 2, 2, 2), (2, 2, 2, 2))],
)
def test_graph_finds_the_optimum_for_any_team(random_model, brute_force, actions, observations):
    for seed in range(3):
        model = random_model(seed, 4, actions, observations, discount=0.8)
        optimum = brute_force(model, 2)
        assert reached(model, 2, None, optimum) == pytest.approx(optimum)
        assert optimum <= upper_bound(model, 2, 0.8) + 1e-12


@pytest.mark.parametrize("agents", [1, 2, 3])
def test_graph_claims_the_value_that_its_policy_has(random_model, agents):
    model = random_model(agents, 11, (3, 2, 4)[:agents], (2, 4, 3)[:agents], discount=0.9)
    first = graph.solve(model, 7, target=-1e9, threads=1)
    longer = graph.solve(model, 7, seconds=0.5)
    for solution in (first, longer) if longer.curve else (first,):
        assert exact_value(model, solution.policy, 7, 0.9) == pytest.approx(solution.curve[-1][1])


@pytest.mark.parametrize(("task", "value"), [("meet", 5.52668), ("u-meet", 3.38432)])
def test_graph_reaches_the_best_known_meetings(task, value):
    assert reached(grid_problem(task), 10, 1, value) > value - 1e-5


def test_graph_meets_the_public_optima(test_data):
    with (test_data / "dpomdp/values.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["horizon"] == "4"]
    assert len(rows) == 10
    for row in rows:
        model, value = read_model(test_data / "dpomdp" / row["file"]), float(row["value"])
        assert reached(model, 4, float(row["discount"]), value) == pytest.approx(value, abs=1e-5)


def test_graph_stops_by_itself(tiger):
    assert graph.solve(grid_problem("meet", GridSettings(noise=0)), 10).stopped == (
        "reached the upper bound"
    )
    solution = graph.solve(tiger, 3)
    assert solution.stopped == "reached the upper bound"
    assert exact_value(tiger, solution.policy, 3, 1) == pytest.approx(5.1908125)


@pytest.mark.parametrize("solver", [graph, es])
def test_a_policy_comes_back_however_short_the_time(solver, tiger):
    solution = solver.solve(tiger, 300, seconds=1e-6)
    assert solution.stopped == "time ran out"
    assert np.isfinite(exact_value(tiger, solution.policy, 300, 1))


@pytest.mark.parametrize("solver", [graph, es])
def test_ctrl_c_keeps_the_best_policy(solver):
    def interrupt(seconds, best):
        if best > 100:
            raise KeyboardInterrupt

    push = grid_problem("push")
    solution = solver.solve(push, 10, seconds=AMPLE, report=interrupt)
    assert solution.stopped == "interrupted"
    assert exact_value(push.tabulate(), solution.policy, 10, 1) > 95


@pytest.mark.parametrize(
    ("task", "noise", "value"), [("meet", 0, 8), ("u-meet", 0, 7), ("push", None, 177.028668)]
)
def test_es_finds_the_best_memoryless_policy(task, noise, value):
    problem = grid_problem(task, GridSettings(noise=noise))
    solution = es.solve(problem, 10, settings=es.EsSettings(runs=3), target=0.97 * value)
    assert solution.stopped == "reached the target"
    assert exact_value(problem.tabulate(), solution.policy, 10, 1) == pytest.approx(value, rel=0.01)
    for agent in solution.policy.agents:
        assert all(node.next == agent.nodes[0].next for node in agent.nodes)


def test_es_repeats_itself_on_any_number_of_threads(tiger):
    one, two = (es.solve(tiger, 4, None, BRIEF, seed=5, threads=count) for count in (1, 2))
    assert (one.policy, one.run_values) == (two.policy, two.run_values)
    assert (one.stopped, one.generations) == ("ran every generation", (150, 150))


def test_es_stops_when_nothing_changes(tiger):
    solution = es.solve(tiger, 4, settings=BRIEF.model_copy(update={"patience": 10}))
    assert solution.stopped == "the fitness stopped changing"
    assert max(solution.generations) < 150


def test_es_solves_a_grid_too_large_to_tabulate():
    problem = grid_problem("meet", GridSettings(size=(10, 10), robots=3))
    result = evaluate(problem, es.solve(problem, 40, 1, BRIEF).policy, 40, episodes=2000)
    assert result.exact is None
    assert result.sample.interval[0] > 3


def test_a_chromosome_is_one_sigmoid_network_for_each_robot_and_action():
    problem = grid_problem("meet")
    encoding = Encoding(problem, hidden=3)
    chromosomes = encoding.random(4, np.random.default_rng(0))
    networks = chromosomes.reshape(4, 2, 5, 13)
    units = networks[..., :12].reshape(4, 2, 5, 3, 4)
    for robot in range(2):
        own = units[:, robot]
        hidden = 1 / (1 + np.exp(-(own[..., :2] @ problem.inputs(robot).T + own[..., 2:3])))
        q = 1 / (1 + np.exp(-((own[..., 3:] * hidden).sum(axis=2) + networks[:, robot, :, 12:])))
        np.testing.assert_array_equal(encoding.decide(chromosomes)[:, robot], q.argmax(axis=1))


def test_the_archive_holds_the_best_ever_seen():
    rng, seen = np.random.default_rng(0), set()
    weights = rng.random((2, 10))

    def fitness(decisions):
        scores = (decisions * weights).sum(axis=(1, 2))
        seen.update(scores)
        return scores

    evolution = Evolution(Encoding(grid_problem("meet"), 3), fitness, 30, 10, rng)
    for _ in range(20):
        evolution.step()
    assert fitness(evolution.archive) == pytest.approx(sorted(seen, reverse=True)[:10])
