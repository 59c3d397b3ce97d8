"""Environments that others wrote: their spaces, their random numbers, and networks for them."""

import json
import random
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv

from tandem.errors import TandemError
from tandem.plan.environment import Environment
from tandem.plan.es import EsSettings
from tandem.plan.evaluation import evaluate
from tandem.plan.load import load_problem
from tandem.plan.policy import Controller, read_policy, write_policy
from tandem.plan.policy_graph import teams_of
from tandem.plan.sampling.simple_plans import doing_nothing
from tandem.plan.solving import fitting_solver, solve
from tandem.plan.vdn.mlp import Mlp

pytestmark = pytest.mark.usefixtures("few_episodes")


class Signal(ParallelEnv):
    """Each robot is shown a bit of its own, and earns 1 for each step in which it names it."""

    possible_agents = ("a", "b")

    def __init__(self, space, show, steps=2):
        self.space, self.show, self.steps = space, show, steps

    def action_space(self, agent):
        return Discrete(3)

    def observation_space(self, agent):
        return self.space

    def reset(self, seed=None, options=None):
        self.agents, self.left = list(self.possible_agents), self.steps
        self.rng = np.random.default_rng(seed)
        return self.shown(), self.infos()

    def step(self, actions):
        rewards = {agent: float(actions[agent] == 1 + self.bits[agent]) for agent in self.agents}
        self.left -= 1
        over = dict.fromkeys(self.agents, not self.left)
        self.agents = self.agents if self.left else []
        return self.shown(), rewards, over, {}, self.infos()

    def shown(self):
        self.bits = {agent: int(self.rng.integers(2)) for agent in self.possible_agents}
        return {agent: self.show(bit, self.rng) for agent, bit in self.bits.items()}

    def infos(self):
        return {agent: {} for agent in self.possible_agents}


class Masked(Signal):
    """The mask is in the info, and forbids the wrong answer."""

    def infos(self):
        return {a: {"action_mask": np.int8([1, 1 - bit, bit])} for a, bit in self.bits.items()}

    def step(self, actions):
        assert all(actions[agent] != 2 - bit for agent, bit in self.bits.items())
        return super().step(actions)


SPACES = {
    "huge": (MultiDiscrete([1000, 1000, 1000]), lambda bit, _: np.array([7, 900 * bit, 3])),
    "binary": (MultiBinary(40), lambda bit, _: np.eye(40, dtype=np.int8)[30 + bit]),
    "nested": (
        Dict(z=Tuple([Discrete(2, start=5), MultiBinary(2)]), a=Discrete(3)),
        lambda bit, _: {"z": (5 + bit, np.int8([0, 1])), "a": 2},
    ),
    "masked": (
        Dict(observation=Discrete(1), action_mask=MultiBinary(3)),
        lambda bit, _: {"observation": 0, "action_mask": np.int8([1, 1 - bit, bit])},
    ),
    "vector": (Box(-np.inf, np.inf, (2,)), lambda bit, rng: rng.normal([50 + bit, 0], 0.05)),
}


def played(env, policy, episodes=20):
    """The mean return under Controllers, with nothing of Tandem's between them and `env`."""
    total = 0
    for seed in range(episodes):
        seen, infos = env.reset(seed=seed)
        masks = {agent: info.get("action_mask") for agent, info in infos.items()}
        team = {
            a: Controller(policy, i, seen[a], masks[a], seed=0) for i, a in enumerate(env.agents)
        }
        while env.agents:
            seen, rewards, _, _, infos = env.step({a: int(own.action) for a, own in team.items()})
            total += np.mean([*rewards.values()])
            for agent in env.agents:
                team[agent].observe(seen[agent], infos[agent].get("action_mask"))
    return total / episodes


@pytest.mark.parametrize(
    ("space", "solver"),
    [
        ("huge", "learn"),
        ("binary", "gradient"),
        ("nested", "gradient"),
        ("nested", "es"),
        ("masked", "learn"),
        ("masked", "vdn"),
        ("vector", "vdn"),
        ("vector", "ppo"),
    ],
)
def test_any_space_is_solved_stored_and_run(tmp_path, space, solver):
    env = Signal(*SPACES[space])
    problem = Environment(env)
    assert fitting_solver(problem) == ("vdn" if space == "vector" else "learn")
    options = {"seconds": 3}
    if solver == "es":
        options = {
            "es_settings": EsSettings(
                runs=1, fitness_episodes=8, retest_episodes=50, final_episodes=20
            )
        }
    policy = solve(problem, 2, solver=solver, target=1.99, repeatable=True, **options).policy
    write_policy(path := tmp_path / "policy.json", policy)
    assert (policy.solver, json.loads(path.read_text())["version"]) == (solver, 2)
    least = 1.94 if solver == "ppo" else 2  # PPO draws its actions, so a few go wrong
    assert evaluate(Environment(env), path, episodes=50, baselines=False).value >= least
    assert played(env, read_policy(path)) >= least


@pytest.mark.parametrize(
    ("space", "solver", "earned"),
    [("masked", "gradient", 2), ("nested", "vdn", 2), ("vector", "es", 1.175)],
)
def test_a_released_policy_of_version_2_acts_as_it_did(space, solver, earned):
    path = Path(__file__).with_name("released") / f"{space}-{solver}.json"
    env = Signal(*SPACES[space])
    assert played(env, read_policy(path)) == pytest.approx(earned)
    found = evaluate(env, path, episodes=100, baselines=False)
    assert found.value == pytest.approx(earned, abs=0.3)


@pytest.mark.parametrize("solver", ["gradient", "vdn", "ppo", "es"])
def test_no_solver_takes_an_action_that_the_info_forbids(solver):
    env = Masked(Discrete(1), lambda *_: 0)
    policy = solve(Environment(env), 2, solver=solver, seconds=0.05).policy
    assert 0 <= played(env, policy) <= 2
    with pytest.raises(TandemError, match="which the mask forbids"):
        evaluate(env, lambda: 1, 2)


def test_a_network_reads_text_and_refuses_the_wrong_observation(tmp_path):
    problem = Environment(Signal(*SPACES["vector"]))
    policy = solve(problem, 2, solver="es", seconds=0.01).policy
    assert Controller(policy, 0, "51, 0.5").action == Controller(policy, 0, [51, 0.5]).action
    with pytest.raises(TandemError, match="has 3 numbers; expected 2"):
        Controller(policy, 0, [1, 2, 3])
    with pytest.raises(TandemError, match="observes before it acts"):
        _ = Controller(policy, 0).action
    with pytest.raises(TandemError, match="read other observations"):
        evaluate(Signal(*SPACES["binary"]), policy)
    with pytest.raises(TandemError, match="observes real numbers"):
        solve(problem, 2, solver="gradient")
    stored = json.loads(policy.model_dump_json())
    del stored["agents"][0]["network"]["layers"][0]["weights"][0]
    (tmp_path / "cut.json").write_text(json.dumps(stored))
    with pytest.raises(TandemError, match="needs 2 rows of weights"):
        read_policy(tmp_path / "cut.json")


def test_vdn_remembers_what_a_problem_with_names_showed(tiger):
    policy = solve(tiger, 3, solver="vdn", seconds=0.2, repeatable=True).policy
    controller = Controller(policy, 1)
    assert {controller.action, controller.observe("hear-left")} <= {*tiger.actions[1]}
    assert evaluate(tiger, policy, episodes=2000, baselines=False).sample.interval[1] >= -6


def test_backpropagation_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    network, gradient = Mlp(3, 2), Mlp(3, 2)
    network.parameters[:] = rng.normal(0, 0.2, len(network.parameters))
    inputs, weights = rng.normal(size=(5, 3)).astype(np.float32), rng.normal(size=(5, 2))
    q, activations = network.forward(inputs)
    network.backward(activations, weights.astype(np.float32), gradient)
    change = 1e-5 * np.sign(gradient.parameters)
    network.parameters += change
    gained = ((network.forward(inputs)[0] - q) * weights).sum()
    assert gained == pytest.approx(gradient.parameters @ change, rel=0.02)


class Pair(gymnasium.Env):
    """As lbforaging and rware are: tuples of spaces, and a list of rewards."""

    action_space = Tuple([Discrete(2), MultiDiscrete([2, 3])])
    observation_space = Tuple([Box(0, 1, (1,)), Box(0, 1, (2,))])

    def reset(self, seed=None, options=None):
        return (np.zeros(1), np.ones(2)), {}

    def step(self, actions):
        return self.reset()[0], [actions[0], actions[1].sum()], False, False, {}


def test_a_gymnasium_tuple_with_agents_of_two_kinds():
    problem = load_problem(Pair)
    assert [*map(len, problem.actions)] == [2, 6]
    best = evaluate(problem, lambda agent: 1 if agent == "agent_0" else [1, 2], 3, episodes=4)
    assert (best.value, best.baselines.nothing.value, best.baselines.simple.value) == (6, 0, 6)
    policy = solve(problem, 3, target=6, seconds=3, repeatable=True).policy
    assert (policy.solver, evaluate(problem, policy, episodes=4, baselines=False).value) == (
        "vdn",
        6,
    )


class Coin(Signal):
    """Its generator is seeded once, and `reset` ignores its seed."""

    def __init__(self, generator):
        super().__init__(Discrete(1), lambda *_: 0, steps=1)
        self.held = {"deep": [generator]}

    def step(self, actions):
        seen, _, *rest = super().step(actions)
        return seen, dict.fromkeys(seen, self.held["deep"][0].random()), *rest


class Congruential:
    """A generator that Tandem cannot know."""

    state = 1

    def random(self):
        self.state = self.state * 48271 % (2**31 - 1)
        return self.state / 2**31


@pytest.mark.parametrize(
    "make", [np.random.default_rng, np.random.RandomState, random.Random, lambda _: Congruential()]
)
def test_copies_do_not_share_their_random_numbers(make):
    for problem in Environment(Coin(make(0))), load_problem(lambda: Coin(make(0))):
        teams = teams_of(doing_nothing(problem).graphs)
        returns = [problem.play(teams, 1, 1, 64, np.random.default_rng(seed)) for seed in (0, 1)]
        assert len(np.unique(returns)) == 128


@pytest.mark.parametrize("total", [0, 1])
def test_a_zero_sum_game_is_refused(total):
    class Pennies(Signal):
        def step(self, actions):
            seen, _, *rest = super().step(actions)
            won = float(actions["a"] == actions["b"])
            return seen, {"a": won, "b": total - won}, *rest

    with pytest.raises(TandemError, match="zero-sum game"):
        Environment(Pennies(Discrete(1), lambda *_: 0))


def test_an_installed_environment_is_named_by_its_module():
    pytest.importorskip("lbforaging")
    problem = load_problem("lbforaging:Foraging-5x5-2p-1f-v3")
    assert (fitting_solver(problem), len(problem.actions[0])) == ("ppo", 6)  # its rewards are rare
    with pytest.raises(TandemError, match="did you mean"):
        load_problem("lbforaging:Foraging-5x5-2p-1f")


def test_rare_rewards_without_ppo_go_to_vdn_with_a_hint(monkeypatch, caplog):
    problem = Environment(Signal(*SPACES["vector"]))
    assert not problem.rare_rewards
    problem.rare_rewards = True
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert fitting_solver(problem) == "vdn"
    assert "[ppo]" in caplog.text
