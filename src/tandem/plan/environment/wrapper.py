"""A PettingZoo environment as a problem, which is then known only by its samples."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.model import Model
from tandem.plan.problem import Floats, Ints, Names, Teams
from tandem.plan.simulation import ENDED, Episodes, play_by_steps

COPIES = 32
RESETS = 1000  # that show which first observations there are


class Environment:
    """A `ParallelEnv` with `Discrete` spaces. Actions and observations are named by their indices,
    and the team's reward is the agents' mean. An episode that ends early earns no more.
    """

    discount = 1.0
    slow = True

    def __init__(
        self,
        env: Any,
        name: str = "environment",
        make: Callable[[], Any] | None = None,
        blamed: Callable[[], AbstractContextManager] = nullcontext,
    ) -> None:
        """Episodes run side by side in more of them from `make`, or else in copies of `env`."""
        self.name = name
        self._blamed = blamed
        with self._running():
            self._agents = list(env.possible_agents)
            if not self._agents:
                raise TandemError(f"{name} has no possible_agents; give at least one")
            self._actions = [self._space(env.action_space, "action", a) for a in self._agents]
            self._seen = [
                self._space(env.observation_space, "observation", a) for a in self._agents
            ]
            self._envs = _copies(env, make)
        self.batch = len(self._envs)
        self.actions, self.observations = (
            tuple(_indices(space) for space in spaces) for spaces in (self._actions, self._seen)
        )

    @property
    def fingerprint(self) -> str:
        """Only its spaces can be known."""
        return hashlib.sha256(repr((self.actions, self.observations)).encode()).hexdigest()[:16]

    @cached_property
    def first_observations(self) -> list[Floats] | None:
        """Each agent's probabilities of each first observation, unless they are always the same."""
        rng = np.random.default_rng(0)
        sizes = [self.batch] * math.ceil(RESETS / self.batch)
        first = np.hstack([self._reset(size, rng)[1] for size in sizes]).clip(0)
        if (first == first[:, :1]).all():
            return None
        return [
            np.bincount(own, minlength=len(seen)) / len(own)
            for own, seen in zip(first, self._seen, strict=True)
        ]

    def inputs(self, agent: int) -> Floats:
        count = len(self._seen[agent])
        limits.require_at_most(count * count, limits.MAX_ENTRIES, "network inputs")
        return np.eye(1 + count)[:, 1:]

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        live, first = self._reset(episodes, rng)
        offsets = np.array([[space.start] for space in self._actions])

        def step(actions: Ints) -> tuple[Ints, Floats]:
            sights: list[dict] = [{}] * episodes
            rewards = [0.0] * episodes
            with self._running():
                for episode, chosen in enumerate((actions + offsets).T.tolist()):
                    if not (agents := live[episode]):
                        continue
                    env = self._envs[episode]
                    taken = dict(zip(self._agents, chosen, strict=True))
                    if len(agents) < len(taken):
                        taken = {agent: taken[agent] for agent in agents}
                    seen, paid, terminated, truncated, _ = env.step(taken)
                    live[episode] = [
                        a for a in env.agents if not (terminated.get(a) or truncated.get(a))
                    ]
                    sights[episode] = seen
                    rewards[episode] = float(sum(paid.values()) / max(len(paid), 1))
                if not math.isfinite(sum(rewards)):
                    raise TandemError(f"{self.name} gave a reward of {sum(rewards)}; give numbers")
                return self._observed(sights, live), np.array([rewards])

        return Episodes(step, first.clip(0) if self.first_observations else None)

    def play(
        self, teams: Teams, horizon: int, discount: float, episodes: int, rng: np.random.Generator
    ) -> Floats:
        return play_by_steps(self, teams, horizon, discount, episodes, rng)

    def tabulate(self) -> Model:
        raise limits.TooLargeError(f"{self.name} is a simulator, and has no tables")

    def _reset(self, episodes: int, rng: np.random.Generator) -> tuple[list[list[Any]], Ints]:
        """Each episode's live agents, and what they see."""
        with self._running():
            seeds = rng.integers(2**31, size=episodes).tolist()
            results = [env.reset(seed=seed) for env, seed in zip(self._envs, seeds, strict=False)]
            if not isinstance(results[0], tuple):
                raise TandemError(f"{self.name}: reset must return the observations and the infos")
            live = [list(env.agents) for env in self._envs[:episodes]]
            return live, self._observed([seen for seen, _ in results], live)

    def _observed(self, sights: list[dict], live: list[list[Any]]) -> Ints:
        indices = []
        for agent, space in zip(self._agents, self._seen, strict=True):
            try:
                pairs = zip(sights, live, strict=True)
                indices.append(
                    [space.index(int(seen[agent])) if agent in on else ENDED for seen, on in pairs]
                )
            except (KeyError, ValueError, TypeError) as error:
                given: list[Any] = [
                    seen.get(agent) for seen, on in zip(sights, live, strict=True) if agent in on
                ]
                wrong = next(one for one in given if np.ndim(one) or one not in space)
                raise TandemError(
                    f"{self.name} gave {agent} the observation {wrong!r}; "
                    f"its space has {space[0]} to {space[-1]}"
                ) from error
        return np.array(indices)

    def _space(self, space_of: Callable[[Any], Any], kind: str, agent: Any) -> range:
        if not isinstance(space := space_of(agent), Discrete):
            raise TandemError(
                f"the {kind} space of {agent} in {self.name} is {space!s:.60}; "
                "Tandem plans for Discrete spaces only"
            )
        limits.require_at_most(int(space.n), limits.MAX_JOINT_CHOICES, f"{kind}s of {agent}")
        return range(int(space.start), int(space.start + space.n))

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._blamed():
                yield
        except TandemError:
            raise
        except Exception as error:
            raise TandemError(
                f"{self.name} does not work as a ParallelEnv: {type(error).__name__}: {error}"
            ) from error


def _indices(space: range) -> Names:
    return tuple(map(str, range(len(space))))


def _copies(env: Any, make: Callable[[], Any] | None) -> list[Any]:
    """Just `env`, if no more can be had."""
    try:
        envs = [env, *(make() if make else copy.deepcopy(env) for _ in range(COPIES - 1))]
    except Exception:  # it holds something that there is only one of, such as a connection
        return [env]
    return envs if len({id(one.unwrapped) for one in envs}) == COPIES else [env]
