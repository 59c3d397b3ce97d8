import csv

import numpy as np
import pytest

from tandem.plan import graph
from tandem.plan.bounds import beliefs
from tandem.plan.bounds.beliefs import BeliefGraph
from tandem.plan.bounds.branching import FREE, Stack, branch_and_bound, expand, relax
from tandem.plan.bounds.mdp import upper_bound
from tandem.plan.bounds.tightening import UpperBound
from tandem.plan.dpomdp import read_model
from tandem.plan.evaluation import exact_value
from tandem.plan.progress import Progress

# Run as plain Python, the hash of a type wraps round with a warning.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")

TEAMS = [((3,), (2,), 3), ((2, 2), (2, 2), 3), ((3, 2), (2, 3), 2), ((2, 2, 2), (2, 1, 2), 2)]


def bounds(model, horizon, discount, seconds):
    """Every bound on the way, with no known policy to prune by."""
    upper = UpperBound(model, horizon, discount)
    steps = upper.tighten(Progress(None, None, counted=True), seconds, lambda: -1e3)
    return [upper.bound, *(upper.bound for _ in steps)]


def with_reset(model):
    """The first joint action forgets the state, as opening a door does in the tiger problem."""
    moves = model.transition.toarray()
    moves[: len(model.states)] = moves[0]
    return type(model)(**{**vars(model), "transition": type(model.transition)(moves)})


@pytest.mark.parametrize(("actions", "observations", "horizon"), TEAMS)
def test_the_bound_falls_to_the_optimum_and_no_further(
    random_model, brute_force, actions, observations, horizon
):
    for seed in range(8):
        model = random_model(seed, 3, actions, observations, discount=[1, 0.8][seed % 2])
        model = with_reset(model) if seed > 3 else model
        found = bounds(model, horizon, model.discount, 5)
        assert min(found) == found[-1] == pytest.approx(brute_force(model, horizon), abs=1e-9)


@pytest.mark.parametrize("limit", [20, 60])
def test_the_bound_holds_with_no_room_for_most_beliefs(
    random_model, brute_force, monkeypatch, limit
):
    monkeypatch.setattr(beliefs, "MAX_CHOICES", limit)
    for seed in range(5):
        model = random_model(seed, 3, (2, 2), (2, 2))
        assert min(bounds(model, 3, 1, 1)) >= brute_force(model, 3) - 1e-9


@pytest.mark.parametrize(("horizon", "discount"), [(30, 1), (12, 0.9), (None, 0.8)])
def test_the_bound_is_above_what_a_long_plan_earns(random_model, horizon, discount):
    for seed in range(2):
        model = random_model(seed, 3, (2, 2), (2, 2))
        model = with_reset(model) if seed % 2 else model
        policy = graph.solve(model, horizon, discount, seconds=0.1, repeatable=True).policy
        bound = min(bounds(model, horizon, discount, 0.1))
        assert exact_value(model, policy, horizon, discount) - 1e-9 <= bound
        assert bound < upper_bound(model, horizon, discount)


def test_no_bound_is_below_a_published_optimum(test_data):
    with (test_data / "dpomdp/values.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["status"] == "optimal"]
    models = {
        name: read_model(test_data / "dpomdp" / name) for name in {row["file"] for row in rows}
    }
    for row in rows[::3]:  # the neighbours of each differ only by a step of the horizon
        found = bounds(models[row["file"]], int(row["horizon"]), float(row["discount"]), 0.04)
        assert min(found) >= float(row["value"]) - 1e-5, row


def test_the_tiger_is_proved_and_the_search_stops_there(tiger):
    solution = graph.solve(tiger, 5, seconds=120, repeatable=True)
    assert (solution.stopped, solution.upper_bound) == (
        "reached the upper bound",
        pytest.approx(7.026451),
    )


@pytest.mark.parametrize(("horizon", "value", "gap"), [(10, 15.18438, 0.4), (100, 170.9087, 0.15)])
def test_announcing_only_later_resets_gives_a_tight_bound(tiger, monkeypatch, horizon, value, gap):
    monkeypatch.setattr("tandem.plan.bounds.tightening.MAX_DEPTH", 6)
    assert value < min(bounds(tiger, horizon, 1, 100)) < (1 + gap) * value


@pytest.fixture
def listening(tiger):
    """A lookahead of three stages with random Q-values, in which both agents have listened once."""
    known = BeliefGraph.of(tiger, 3, False)
    look = UpperBound(tiger, 3, 1)._lookahead(known, 3, 3)
    look.q[:] = np.random.default_rng(0).normal(size=look.q.shape)
    stages, stack = Stack.empty(look)
    stages.types[0, 0, 2] = known.start
    expand(look, stages, 0, stack.scratch)
    return known, look, stages, stack


def test_expand_merges_histories_that_differ_only_in_their_order(listening):
    known, look, stages, stack = listening
    assert (expand(look, stages, 1, stack.scratch), stages.size[2].tolist()) == (16, [3, 3, 9])
    heard_left = np.array(
        [[0.85**2, 2 * 0.85 * 0.15, 0.15**2], [0.15**2, 2 * 0.85 * 0.15, 0.85**2]]
    )
    plain = 0.5 * np.einsum("si,sj->ijs", heard_left, heard_left).reshape(9, 2)
    found = stages.weight[2, :9, None] * known.beliefs[stages.types[2, :9, 2]].toarray()
    assert sorted(found.round(9).tolist()) == sorted(plain.round(9).tolist())
    assert stages.earned[2] == pytest.approx(-4)


def test_relax(listening):
    _, look, stages, stack = listening
    payoff = np.zeros((2, 2, 3, 3))  # [type, type, action, action]
    for (first, second, belief), weight in zip(stages.types[1, :4], stages.weight[1], strict=False):
        payoff[first, second] = weight * look.q[1, belief].reshape(3, 3)
    stack.choice[0] = 1, 0, 0
    free = payoff.max(axis=2).sum(axis=0).max(axis=1).sum()
    assert relax(look, stages, stack, 0, FREE) == pytest.approx(free - 2)
    chosen = (payoff[0, :, 2] + payoff[1].max(axis=1)).max(axis=1).sum()
    assert relax(look, stages, stack, 0, 2) == pytest.approx(chosen - 2)


def test_a_search_that_is_cut_short_still_gives_a_bound(listening):
    known, look, stages, stack = listening
    never = np.zeros(1, bool)
    found = [
        branch_and_bound(look, known.start, FREE, -np.inf, work, stages, stack, never)[0]
        for work in (0, 200, 10**9)
    ]
    assert found == sorted(found, reverse=True)
    assert found[0] <= look.q[0, known.start].max()
