"""Copies of an environment, which run episodes side by side with independent random numbers."""

import copy
import gc
import random
from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType

import numpy as np
from pettingzoo import ParallelEnv

from tandem.errors import TandemError

COPIES = 32
MAX_SEARCHED = 100_000  # objects within one copy, for its random generators

Generator = np.random.BitGenerator | np.random.RandomState | random.Random


class Copy:
    """One copy, and where its episode stands. The dicts go by the environment's agents."""

    def __init__(self, env: ParallelEnv) -> None:
        self.env = env
        self.live: list[Hashable] = []
        self.observations: dict = {}
        self.infos: dict = {}
        self._generators: list[Generator] | None = None

    def reset(self, seed: int) -> None:
        """Many environments seed a generator once, when they are made, and ignore `seed`. Their
        copies would all play the same episodes, so such generators are seeded here.
        """
        if self._generators is None:
            self.env.reset(seed=seed)  # some make their generator only now
            self._generators = _generators_within(self.env)
        for number, generator in enumerate(self._generators):
            _reseed(generator, seed + (number + 1) * 2**32)
        result = self.env.reset(seed=seed)
        if not isinstance(result, tuple):
            raise TandemError("reset must return the observations and the infos")
        self.observations, self.infos = result
        self.live = list(self.env.agents)

    def step(self, actions: dict) -> dict:
        """Each agent's reward. The actions of agents that are not live are left out."""
        if len(self.live) < len(actions):
            actions = {agent: actions[agent] for agent in self.live}
        self.observations, rewards, terminated, truncated, self.infos = self.env.step(actions)
        self.live = [a for a in self.env.agents if not (terminated.get(a) or truncated.get(a))]
        return rewards


def copies_of(env: ParallelEnv, make: Callable[[], ParallelEnv] | None) -> list[Copy]:
    """From `make`, or else by copying. Just `env` itself, if no more can be had."""
    try:
        envs = [env, *(make() if make else copy.deepcopy(env) for _ in range(COPIES - 1))]
    except Exception:  # it holds something that there is only one of, such as a connection
        envs = [env]
    different = {id(getattr(one, "unwrapped", one)) for one in envs}
    return [Copy(one) for one in (envs if len(different) == COPIES else [env])]


def _generators_within(env: ParallelEnv) -> list[Generator]:
    generators: list[Generator] = []
    met = {id(env)}
    queue: list[object] = [env]
    for holder in queue:  # the list grows meanwhile
        for part in gc.get_referents(holder):
            if id(part) in met or isinstance(part, type | ModuleType | FunctionType):
                continue
            met.add(id(part))
            if isinstance(part, np.random.Generator):
                generators.append(part.bit_generator)
            elif isinstance(part, Generator):
                generators.append(part)
            elif gc.is_tracked(part) or isinstance(part, dict | tuple):
                queue.append(part)
        if len(met) > MAX_SEARCHED:
            break
    return generators


def _reseed(generator: Generator, seed: int) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(seed).state
    elif isinstance(generator, np.random.RandomState):
        generator.seed(divmod(seed, 2**32))
    else:
        generator.seed(seed)
