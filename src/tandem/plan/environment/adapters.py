"""Other kinds of multi-agent environment, seen as PettingZoo's `ParallelEnv`."""

from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import aec_to_parallel

from tandem.errors import TandemError


def as_parallel(env: Any, name: str) -> ParallelEnv:
    """Environments are told apart by their attributes, since many derive from no base class."""
    if hasattr(env, "agent_iter"):
        if getattr(env, "metadata", {}).get("is_parallelizable"):
            return aec_to_parallel(env)
    elif hasattr(env, "possible_agents"):
        return env
    elif isinstance(env.action_space, gymnasium.spaces.Tuple | list | tuple):
        return TupleEnv(env)
    raise TandemError(
        f"{name} gives {type(env).__name__}, which is not a ParallelEnv; give one whose agents act "
        "at the same time, or a Gymnasium environment with a Tuple of spaces, one for each agent"
    )


class TupleEnv(ParallelEnv):
    """A Gymnasium environment whose spaces are tuples, with a part for each agent.

    Its reward and its two flags may each be one for the team, or one for each agent.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self.possible_agents = [f"agent_{index}" for index in range(len(env.action_space))]

    @property
    def unwrapped(self) -> gymnasium.Env:
        return getattr(self._env, "unwrapped", self._env)

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._env.action_space[self.possible_agents.index(agent)]

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._env.observation_space[self.possible_agents.index(agent)]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        observations, _ = self._env.reset(seed=seed)
        self.agents = self.possible_agents
        return self._each(observations), {}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        joint = tuple(actions.get(agent, 0) for agent in self.possible_agents)
        observations, rewards, terminated, truncated, _ = self._env.step(joint)
        each = self._each
        return each(observations), each(rewards), each(terminated), each(truncated), {}

    def _each(self, values: Any) -> dict:
        if not (isinstance(values, tuple | list) or np.ndim(values)):
            return dict.fromkeys(self.possible_agents, values)
        return dict(zip(self.possible_agents, values, strict=True))
