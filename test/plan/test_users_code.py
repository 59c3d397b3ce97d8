"""Models built in Python, FILE.py:NAME, and PettingZoo in both directions."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.dpomdp import format_model
from tandem.plan.environment import Environment
from tandem.plan.evaluation import evaluate, exact_value
from tandem.plan.grids import GridSettings, grid_problem
from tandem.plan.load import load_problem
from tandem.plan.model import Model
from tandem.plan.parallel_env import ProblemEnv
from tandem.plan.policy import Controller
from tandem.plan.problems.firefighting import Firefighting
from tandem.plan.solving import solve

MANUAL = (Path(__file__).parents[2] / "docs/guides/plan-python.md").read_text()
DOORS, RELAY, RULE, COMPARISON = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)


def walk(**changes):
    """Two robots in a row of four cells, of which they can reach three."""
    parts = {
        "actions": [["on", "stay"]] * 2,
        "observations": [["yes", "no"]] * 2,
        "start": {(1, 1): 1.0},
        "transition": lambda at, acts: {
            tuple(min(cell + (act == "on"), 3) for cell, act in zip(at, acts, strict=True)): 1.0,
            (0, 0): 0.0,
        },
        "observation": lambda acts, at: {("yes", "no"): at[0] / 4, ("no", "no"): 1 - at[0] / 4},
        "reward": lambda at, acts: sum(at) - acts.count("on") / 2 if at[0] > 1 else 0,
    }
    return Model.build(**parts | changes)


def test_only_reachable_states_are_kept():
    every = list(itertools.product(range(4), repeat=2))
    found, listed = walk(), walk(states=every)
    assert listed.states == tuple(f"{a}_{b}" for a, b in every if a and b)
    assert sorted(found.states) == list(listed.states)
    assert listed.reward[:, -1].tolist() == [5, 5.5, 5.5, 6]
    policy = solve(found, 4).policy
    assert exact_value(found, policy, 4, 1) == exact_value(listed, policy, 4, 1) == 15


def test_a_function_may_read_the_actions_with_match():
    def reward(at, acts):
        match acts:
            case ("on", "on"):
                return 1
        return 0

    def observation(acts, at):
        match acts:
            case (_, "stay"):
                return {("yes", "yes"): 1}
        return {("no", "no"): 1}

    model = walk(reward=reward, observation=observation)
    assert model.reward[:, 0].tolist() == [1, 0, 0, 0]
    assert model.observation[:: len(model.states)].indices.tolist() == [3, 0, 3, 0]


def test_a_function_of_the_state_alone_gives_the_same_model():
    alone = walk(reward=lambda at: at[0], observation=lambda at: {("no", "no"): 1})
    both = walk(reward=lambda at, acts: at[0], observation=lambda acts, at: {("no", "no"): 1})
    assert alone.fingerprint == both.fingerprint


def test_a_model_with_shared_observations_is_the_same_model(monkeypatch):
    whole = walk()
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_ENTRIES", 10)
        shared = walk()
    assert (shared.observation.shape[0], format_model(shared)) == (3, format_model(whole))
    policy = solve(shared, 4).policy
    assert evaluate(shared, policy, 4, episodes=9) == evaluate(whole, policy, 4, episodes=9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transition": lambda at, acts: at}, "transition gives .1, 1.; give a dict"),
        ({"observation": lambda acts, at: {("yes", "nope"): 1}}, "unknown joint observation"),
        ({"observation": lambda acts, at: {("yes", "no"): 0.5}}, "sum to 0.5"),
        ({"reward": lambda at, acts: None}, "is no number"),
        ({"start": {}}, "start is empty"),
        ({"transition": lambda at, acts: {(at[0] + 1, 0): 1}}, "reachable states are over"),
    ],
)
def test_a_faulty_function_is_named(monkeypatch, change, cause):
    monkeypatch.setattr(limits, "MAX_BUILT_STATES", 100)
    with pytest.raises(TandemError, match=cause):
        walk(**change)


@pytest.fixture
def load(tmp_path):
    def run(text, name):
        (tmp_path / "mine.py").write_text(text)
        return load_problem(f"{tmp_path}/mine.py:{name}")

    return run


def test_the_first_example_in_the_manual_runs_and_loads(load, capsys):
    exec(DOORS, {"__name__": "__main__"})
    assert float(capsys.readouterr().out) == pytest.approx(float(DOORS.rpartition("# ")[2]))
    text = DOORS + "\nclass Task:\n    problem = model\ndef make():\n    return model\n"
    assert {load(text, name).states for name in ("model", "Task", "make")} == {("left", "right")}


@pytest.mark.usefixtures("few_episodes")
@pytest.mark.parametrize("solver", [None, "gradient"])
def test_the_relay_in_the_manual_is_solved_by_remembering_the_first_observation(load, solver):
    problem = load(RELAY, "Relay")
    policy = solve(problem, 3, solver=solver, seconds=30, target=0.99, repeatable=True).policy
    assert (policy.solver, evaluate(problem, policy, 3, episodes=200).value) == (
        solver or "learn",
        1,
    )
    for first in "01":
        controller = Controller(policy.agents[0], first)
        assert [controller.observe("2") for _ in range(2)][-1] == first
    assert policy.agents[0].first.keys() >= {"1"}  # 0 is the commoner


def test_the_rule_in_the_manual_beats_random_actions(capsys):
    exec(RULE, {})
    assert capsys.readouterr().out == "True\n"


def test_the_comparison_in_the_manual_runs(capsys):
    exec(COMPARISON, {})
    assert float(capsys.readouterr().out) < 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (("self.steps += 1", "self.steps += 1 // 0"), r"mine.py, line \d+: ZeroDivisionError"),
        (("Discrete(3)", "Discrete(2)"), "the observation 2; its space has 0 to 1"),
        (("return Discrete(2)", "return [0, 1]"), "a finite set of actions"),
        (("float(over and", "float('nan') * (over and"), "a reward of nan"),
        (("class Relay(ParallelEnv):", "class Relay:\n    agent_iter = 0"), "not a ParallelEnv"),
        (("class Relay(ParallelEnv):", "Relay = 3\nclass Other:"), "gives int; give a Model"),
        (("class Relay(ParallelEnv):", "def Relay(size): ...\nclass Other:"), "no arguments"),
    ],
)
def test_a_faulty_environment_is_refused_with_the_cause(load, damage, cause):
    assert damage[0] in RELAY
    with pytest.raises(TandemError, match=cause):
        solve(
            load(RELAY.replace(*damage), "Relay"), 3, solver="gradient", seconds=1, repeatable=True
        )


def test_an_environment_of_which_there_is_only_one(load):
    problem = load(
        RELAY + "\nimport threading\nonly = Relay()\nonly.lock = threading.Lock()", "only"
    )
    policy = solve(problem, 5, solver="gradient", seconds=0.01, repeatable=True).policy
    assert (problem.batch, 0 <= evaluate(problem, policy, 5, episodes=20).value <= 1) == (1, True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "problem",
    [
        grid_problem("push"),
        grid_problem("meet", GridSettings(size=(10, 10), robots=3)),
        Firefighting(30),
    ],
    ids=lambda problem: problem.name,
)
def test_any_problem_passes_pettingzoos_own_tests(problem):
    parallel_api_test(ProblemEnv(problem, 10), num_cycles=20)
    parallel_seed_test(lambda: ProblemEnv(problem, 10), num_cycles=20)


def test_a_problem_earns_the_same_through_pettingzoo(tiger):
    policy = solve(tiger, 3).policy
    there_and_back = Environment(ProblemEnv(tiger, 3))
    [returns] = there_and_back.play(policy.arrays(tiger), 3, 1, 2000, np.random.default_rng(0))
    assert abs(returns.mean() - 5.1908125) < 4 * returns.std() / 2000**0.5
