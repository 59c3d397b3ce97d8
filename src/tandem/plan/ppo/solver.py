"""Proximal policy optimisation with one network that all agents share, on the team's reward."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from tandem.plan.policy import AgentPolicy
from tandem.plan.problem import Flags, Floats, Floats32, Ints, Problem
from tandem.plan.progress import Budget, Solution
from tandem.plan.sampling.shared_network import Checkpoints, TeamInputs
from tandem.plan.simulation import Observed, batches, operations

EPISODES = 32  # side by side
ROLLOUT_STEPS = (8, 128)  # of each between updates: the horizon, within these limits
MINIBATCHES = 4
LEARNING_RATE = 3e-3  # at first; it falls to 0 with the time
UPDATE_OPERATIONS = 2000  # for each step of each agent
SETTINGS: dict = {
    "n_epochs": 4,
    "gae_lambda": 0.8,
    "ent_coef": 0.01,
    "policy_kwargs": {"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
}


def search(
    problem: Problem, horizon: int | None, discount: float, budget: Budget, memory: int | None
) -> Solution:
    team = TeamInputs(problem, horizon, discount, memory)
    checkpoints = Checkpoints(team, budget)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more are slower on a network this small
    try:
        checkpoints.progress.run(lambda _: _train(team, checkpoints, budget.seed), 1, 1)
    finally:
        torch.set_num_threads(threads)
    return checkpoints.solution("ppo")


def _train(team: TeamInputs, checkpoints: Checkpoints, seed: int) -> None:
    progress = checkpoints.progress
    agents = Agents(team, np.random.default_rng(seed))
    # A policy file cannot clip its inputs, so epsilon keeps a rare one from being huge.
    envs = VecNormalize(agents, gamma=team.learning_discount, clip_obs=math.inf, epsilon=1e-3)
    steps = int(np.clip(team.steps, *ROLLOUT_STEPS))
    learner = PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda _: LEARNING_RATE * max(1 - checkpoints.gone, 0.02),
        gamma=team.learning_discount,
        n_steps=steps,
        batch_size=math.ceil(steps * agents.num_envs / MINIBATCHES),
        seed=seed,
        device="cpu",
        **SETTINGS,
    )
    work = operations(team.problem, agents.episodes, 1) + agents.num_envs * UPDATE_OPERATIONS

    def go_on(*_: object) -> bool:
        progress.count(work)
        return not progress.stopped

    while not progress.stopped:
        learner.learn(steps * agents.num_envs, go_on, reset_num_timesteps=False)
        if checkpoints.due and not progress.stopped:
            checkpoints.test(_policies(team, learner, envs, temperature=1))
            learner.set_env(envs)  # the test used its episodes, so it must begin new ones
    if checkpoints.due:
        checkpoints.test(*(_policies(team, learner, envs, temperature) for temperature in (0, 1)))


def _policies(
    team: TeamInputs, learner: PPO, envs: VecNormalize, temperature: float
) -> list[AgentPolicy]:
    modules = [*learner.policy.mlp_extractor.policy_net, learner.policy.action_net]
    layers = [
        (own.weight.detach().numpy().T, own.bias.detach().numpy())
        for own in modules
        if isinstance(own, torch.nn.Linear)
    ]
    moments: Any = envs.obs_rms
    return team.policies(layers, moments.mean, np.sqrt(moments.var + envs.epsilon), temperature)


class Agents(VecEnv):
    """Each agent in each episode is one of PPO's environments."""

    def __init__(self, team: TeamInputs, rng: np.random.Generator) -> None:
        self._team = team
        self._rng = rng
        self.episodes = batches(team.problem, EPISODES)[0]
        inputs = Box(-np.inf, np.inf, (team.width,))
        super().__init__(self.episodes * team.agents, inputs, Discrete(team.actions))

    def reset(self) -> Floats32:
        self._steps = np.zeros(self.episodes, np.int64)
        self._team.begin(self.episodes)
        return self._inputs(self._team.world.reset(self.episodes, self._rng))

    def step_async(self, actions: Ints) -> None:
        """PPO knows no masks, so a forbidden action becomes a random one that is allowed."""
        wanted = np.eye(self._team.actions)[actions.reshape(self.episodes, -1)]
        scores = wanted + self._rng.random(wanted.shape)
        self._action = np.where(self._allowed, scores, -1).argmax(axis=2)

    def step_wait(self) -> tuple[Floats32, Floats, Flags, list[dict]]:
        team = self._team
        team.act(self._action)
        observed, reward = team.world.step(self._action.T)
        self._steps += 1
        over = ~observed.live.any(axis=0) | (self._steps == team.steps)
        if over.any():
            self._steps[over] = 0
            team.forget(over)
            observed = team.world.restart(over, self._rng)
        infos: list[dict] = [{} for _ in range(self.num_envs)]
        return self._inputs(observed), reward.repeat(team.agents), over.repeat(team.agents), infos

    def get_attr(self, attr_name: str, indices: object = None) -> list[None]:
        return [None] * self.num_envs

    def _inputs(self, observed: Observed) -> Floats32:
        inputs, self._allowed = self._team.observe(observed)
        return inputs.reshape(self.num_envs, -1)

    # The rest of VecEnv, which PPO does not use.
    close = set_attr = env_method = env_is_wrapped = None  # type: ignore[assignment]
