"""Tandem's sampling solvers against Stable-Baselines3's PPO, with weights shared by all agents.

    python benchmarks/plan_race.py [spread] [foraging] [firefighting]

Each learner has one thread, and seconds are the processor's, so that a busy computer changes
little. PPO gets SECONDS, and Tandem half of that. Needs the extra `bench`.
"""

import sys
import time

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from harness import row, table
from tandem.plan.evaluation import Sample, evaluate
from tandem.plan.load import load_problem
from tandem.plan.solving import solve

SECONDS = {"spread": 80, "foraging": 80, "firefighting": 40}
ENVIRONMENTS = {
    "spread": ("mpe2.simple_spread_v4:parallel_env", 25),
    "foraging": ("lbforaging:Foraging-8x8-2p-2f-v3", 50),
}
EPISODES = {"spread": 500, "foraging": 500, "firefighting": 20_000}  # for each score
WIDE = {"net_arch": [128, 128], "activation_fn": torch.nn.ReLU}
SETTINGS = {
    "spread": {"learning_rate": 3e-3, "gamma": 0.85, "gae_lambda": 0.5, "policy_kwargs": WIDE},
    "foraging": {"learning_rate": 3e-3, "gamma": 0.9, "ent_coef": 0.01, "policy_kwargs": WIDE},
    "firefighting": {"learning_rate": 1e-2, "gamma": 1.0, "n_epochs": 2},
}
USUAL = {"n_epochs": 4, "gae_lambda": 0.8, "ent_coef": 0.003}


class Agents(VecEnv):
    """Each agent in each episode is one of PPO's environments. It is also given the step and its
    own number, as Tandem's networks are.
    """

    def __init__(self, team, horizon):
        self.team, self.horizon = team, horizon
        self.steps = np.zeros(team.episodes)
        width = self.reset().shape[1]
        space = Box(-np.inf, np.inf, (width,))
        super().__init__(team.episodes * team.agents, space, Discrete(team.actions))

    def reset(self):
        self.steps[:] = 0
        self.team.restart(np.ones(self.team.episodes, bool))
        return self.inputs()

    def inputs(self):
        team = self.team
        clock = (self.steps / self.horizon).repeat(team.agents)[:, None]
        numbers = np.tile(np.eye(team.agents), (team.episodes, 1))
        return np.hstack([team.seen.reshape(len(clock), -1), clock, numbers]).astype(np.float32)

    def step_async(self, actions):
        self.chosen = actions.reshape(self.team.episodes, -1)

    def step_wait(self):
        self.team_reward, rewards, over = self.team.step(self.chosen)
        self.steps += 1
        self.over = over | (self.steps == self.horizon)
        self.steps[self.over] = 0
        if self.over.any():
            self.team.restart(self.over)
        done = self.over.repeat(self.team.agents)
        return self.inputs(), rewards.ravel(), done, [{} for _ in done]

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None


class Copies:
    """The environments that Tandem has made, stepped directly. An agent gets the team's reward."""

    def __init__(self, problem):
        self.envs, self.names = [one.env for one in problem._copies], problem.agents
        self.episodes, self.agents = len(self.envs), len(self.names)
        self.actions = len(problem.actions[0])
        self.seen = np.zeros((self.episodes, self.agents, problem.variables[0].width))
        self.rng = np.random.default_rng(0)

    def restart(self, which):
        for index in np.flatnonzero(which):
            seen, _ = self.envs[index].reset(seed=int(self.rng.integers(2**31)))
            self.seen[index] = [seen[name] for name in self.names]

    def step(self, actions):
        reward, over = np.zeros(self.episodes), np.zeros(self.episodes, bool)
        for index, (env, joint) in enumerate(zip(self.envs, actions.tolist(), strict=True)):
            seen, paid, ended, cut, _ = env.step(dict(zip(self.names, joint, strict=True)))
            self.seen[index] = [seen[name] for name in self.names]
            reward[index] = sum(paid.values()) / len(paid)
            over[index] = all(ended.values()) or all(cut.values())
        return reward, reward.repeat(self.agents), over


class Firefighters:
    """The simulator that Tandem uses. A robot remembers its last three actions and observations,
    and is paid for the four nearest houses, since Tandem too is told which a robot can affect.
    """

    episodes, actions = 64, 2

    def __init__(self, problem):
        self.problem, self.agents, self.rng = problem, problem.robots, np.random.default_rng(0)
        self.near = abs(np.arange(self.agents)[:, None] + 0.5 - np.arange(self.agents + 1)) < 2

    def restart(self, which):
        self.advance = self.problem.begin(self.episodes, self.rng).step
        self.seen = np.zeros((self.episodes, self.agents, 6))

    def step(self, actions):
        seen, parts = self.advance(actions.T)
        self.seen = np.dstack([2 * seen.T - 1, 2 * actions - 1, self.seen[..., :-2]])
        return parts.sum(axis=0), (self.near @ parts).T, np.zeros(self.episodes, bool)


class Until(BaseCallback):
    def __init__(self, gone):
        super().__init__()
        self.gone = gone

    def _on_step(self):
        return self.gone() < 1


def ppo(team, horizon, episodes, gone, learning_rate, gamma, **settings):
    """The returns of the better of its greedy and its sampled policy, once `gone()` reaches 1."""
    agents = Agents(team, horizon)
    envs = VecNormalize(agents, gamma=gamma)
    learner = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda _: learning_rate * max(1 - gone(), 0.02),
        gamma=gamma,
        seed=0,
        n_steps=horizon,
        batch_size=agents.num_envs * horizon // 4,
        **USUAL | settings,
    ).learn(10**9, Until(gone))
    envs.training = False

    def returns(greedy):
        """Of each copy's first episode after a reset, since counting more favours short ones."""
        found = []
        while len(found) < episodes:
            inputs, total, running = envs.reset(), 0, True
            for _ in range(horizon):
                inputs, *_ = envs.step(learner.predict(inputs, deterministic=greedy)[0])
                total, running = total + running * agents.team_reward, running & ~agents.over
            found += [*total]
        return np.array(found)

    return max(map(returns, (True, False)), key=np.mean)


def ppo_side(key):
    problem, team, horizon = contestants(key)
    began = time.process_time()
    returns = ppo(
        team,
        horizon,
        EPISODES[key],
        lambda: (time.process_time() - began) / SECONDS[key],
        **SETTINGS[key],
    )
    show(problem, "PPO", SECONDS[key], Sample.of(returns))


def tandem_side(key):
    seconds = SECONDS[key] // 2
    problem, _, horizon = contestants(key)
    solution = solve(problem, horizon, seconds=seconds, threads=1)
    found = evaluate(problem, solution, episodes=EPISODES[key], seed=1, baselines=False)
    show(problem, solution.policy.solver, seconds, found.sample)


def contestants(key):
    """The problem, the same as PPO steps it, and the horizon."""
    if key == "firefighting":
        problem = load_problem("firefighting", robots=20)
        return problem, Firefighters(problem), 6
    name, horizon = ENVIRONMENTS[key]
    problem = load_problem(name)
    return problem, Copies(problem), horizon


def show(problem, learner, seconds, sample):
    row(problem.name, learner, seconds, f"{sample.mean:.3f} ± {sample.margin:.3f}")


def use_processor_time():
    torch.set_num_threads(1)
    time.monotonic = time.process_time


if __name__ == "__main__":
    use_processor_time()
    table("Problem", "Learner", "Seconds", "Value")
    for name in sys.argv[1:] or SETTINGS:
        ppo_side(name)
        tandem_side(name)
