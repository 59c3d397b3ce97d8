"""Endless controllers, and the smallest form of a policy."""

import numpy as np
import pytest

from tandem.plan import graph
from tandem.plan.dpomdp import read_model
from tandem.plan.evaluation import exact_value
from tandem.plan.graph.chain import edge_visits, endless_edge_visits
from tandem.plan.graph.layers import Layers
from tandem.plan.graph.refining import refine
from tandem.plan.graph.responses import BestResponder
from tandem.plan.grids import GridSettings, grid_problem
from tandem.plan.policy import Controller, read_policy, write_policy
from tandem.plan.policy_graph import PolicyGraph, merge_equivalent, team_policy
from tandem.plan.progress import Progress


def random_graphs(model, nodes, rng):
    return [
        PolicyGraph(rng.integers(actions, size=nodes), rng.integers(nodes, size=(nodes, seen)))
        for actions, seen in zip(model.action_counts, model.observation_counts, strict=True)
    ]


def test_the_endless_value_is_the_limit_of_long_ones(random_model):
    for seed in range(3):
        model = random_model(seed, 5, (2, 3), (3, 2))
        graphs = random_graphs(model, 4, np.random.default_rng(seed))
        policy = team_policy(model, "graph", None, 0.7, graphs)
        value = exact_value(model, policy, None, 0.7)
        assert value == pytest.approx(exact_value(model, policy, 80, 0.7), abs=1e-10)
        assert value == pytest.approx(endless_edge_visits(model.tables, graphs, 0.7).value)


def test_the_tiger_has_an_endless_controller_of_six_nodes(tiger, tmp_path):
    solution = graph.solve(tiger, None, 0.9, target=13.44, repeatable=True)
    write_policy(tmp_path / "p.json", solution.policy)
    policy = read_policy(tmp_path / "p.json")
    assert (policy.horizon, policy.steps()) == (None, None)
    assert [len(agent.nodes) for agent in policy.agents] == [6, 6]
    assert exact_value(tiger, policy, None, 0.9) == pytest.approx(13.448554)


@pytest.mark.parametrize(("name", "published"), [("recycling", 31.93), ("Grid3x3corners", 5.81)])
def test_the_published_endless_values_are_met(test_data, name, published):
    model = read_model(test_data / f"dpomdp/{name}.dpomdp")
    policy = graph.solve(model, None, 0.9, target=published - 0.009, repeatable=True).policy
    assert exact_value(model, policy, None, 0.9) > published - 0.01


def test_policy_iteration_improves_controllers_and_values_them_rightly(random_model):
    model = random_model(1, 4, (2, 3), (3, 2))
    graphs = random_graphs(model, 3, np.random.default_rng(0))
    value, better = refine(model.tables, graphs, 0.7, np.inf)
    assert value > endless_edge_visits(model.tables, graphs, 0.7).value + 0.1
    policy = team_policy(model, "graph", None, 0.7, better)
    assert value == pytest.approx(exact_value(model, policy, None, 0.7))


def test_dropping_edges_and_merging_nodes_keeps_the_value(random_model):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        model = (
            random_model(seed, 2, (2, 2), (4, 3)) if seed % 2 else grid_problem("push").tabulate()
        )
        graphs = random_graphs(model, 6, rng)
        if seed % 4 < 2:
            graphs = Layers.unrolled(model.tables, 5, graphs).graphs(model.tables)
        edges, value = edge_visits(model.tables, graphs, 5, 1.0)
        policy = team_policy(model, "graph", 5, 1.0, graphs, edges)
        assert exact_value(model, policy, 5, 1) == pytest.approx(value)


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_for_exact_moves_is_one_short_path_that_survives_a_wait(seed):
    problem = grid_problem("meet", GridSettings(noise=0))
    policy = graph.solve(problem, 30, seed=seed).policy
    for start, own in zip(problem.layout.starts, policy.agents, strict=True):
        assert len(own.nodes) <= 4
        assert sum(len(node.next) for node in own.nodes) <= 10
        controller = Controller(own)
        assert controller.action == controller.observe(problem.observe(start))


def test_equal_cycles_are_merged():
    twice = PolicyGraph(np.array([0, 1, 0, 1]), np.array([[1, 0], [2, 3], [3, 2], [0, 1]]))
    assert merge_equivalent(twice).successor.tolist() == [[1, 0], [0, 1]]


def test_a_response_has_the_value_that_it_claims_and_loses_nothing(random_model):
    model, rng = random_model(0, 6, (2, 3, 2), (2, 2, 3)), np.random.default_rng(0)
    layers = Layers.unrolled(model.tables, 5, random_graphs(model, 3, rng))
    responder, before = BestResponder(model.tables, 0.9, 16, rng, Progress(None, None)), -np.inf
    for agent in (0, 1, 2, 0):
        value, layers = responder.respond(layers, agent, 0.0)
        policy = team_policy(model, "graph", 5, 0.9, layers.graphs(model.tables))
        assert before - 1e-12 <= value == pytest.approx(exact_value(model, policy, 5, 0.9))
        before = value


def test_a_search_that_is_bounded_by_work_repeats(random_model):
    model = random_model(0, 5, (2, 2, 2), (2, 2, 2))
    one, two = (graph.solve(model, 6, seconds=0.1, seed=3, repeatable=True) for _ in range(2))
    assert (one.policy, one.upper_bound) == (two.policy, two.upper_bound)
