"""A PettingZoo environment as a problem, which is then known only by its samples."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.environment.adapters import as_parallel
from tandem.plan.environment.copies import Copy, copies_of
from tandem.plan.environment.spaces import listed_actions, observation_variables
from tandem.plan.model import Model
from tandem.plan.neural.variables import MASK_KEY, OTHER, Variables, flatten, name_of
from tandem.plan.problem import Flags, Floats, Ints, Names, one_hot_inputs
from tandem.plan.simulation import ENDED, Episodes, Observed, play_by_steps

RESETS = 1000  # that show which first observations there are
TRIAL_COPIES = 8  # that play two short episodes when the environment is loaded
TRIAL_STEPS = 30
MAX_DISCRETE = 4096  # a Discrete space up to this size is listed whole
MAX_LISTED = 256  # of any other space's observations, the commonest
SURVEY_STEPS = 10_000  # of random play, which find them
SURVEY_HORIZON = 100
RARE = 0.002  # the list is taken as complete if no larger share of observations may be missing
RARE_REWARDS = 0.05  # the share of steps that pay other than the usual amount
PAYING_STEPS = 50  # after which rewards that have always cancelled are taken for a zero-sum game
OPPOSED = -0.8  # the correlation between two agents' returns that is warned of


class Environment:
    """A `ParallelEnv`, or a Gymnasium environment with a tuple of spaces.

    Actions are named by their indices, and finite observations by their variables' values. The
    team's reward is the agents' mean. An episode that ends early earns no more.
    """

    discount = 1.0
    slow = True

    def __init__(
        self,
        env: object,
        name: str = "environment",
        make: Callable[[], object] | None = None,
        blamed: Callable[[], AbstractContextManager] = nullcontext,
    ) -> None:
        """Episodes run side by side in more of them from `make`, or else in copies of `env`."""
        self.name = name
        self._blamed = blamed
        self._cancelled: int | None = 0  # paying steps so far, while their mean has always been 0
        with self._running():
            first = as_parallel(env, name)
            self.agents: list[Hashable] = list(first.possible_agents)
            if not self.agents:
                raise TandemError(f"{name} has no possible_agents; give at least one")
            self._copies = copies_of(first, make and (lambda: as_parallel(make(), name)))
            self._read_spaces(first)
        self.actions = tuple(tuple(map(str, range(len(own)))) for own in self.env_actions)
        self.rare_rewards = False
        """Whether nearly every step of random play pays the same, as when rewards are sparse."""
        self._trial()
        self.batch = len(self._copies)

    @property
    def fingerprint(self) -> str:
        """Only its spaces can be known."""
        observations = self.observations if self.discrete else [*map(dict, self.variables)]
        return hashlib.sha256(repr((self.actions, observations)).encode()).hexdigest()[:16]

    @cached_property
    def observations(self) -> tuple[Names, ...]:
        """What a policy graph can tell apart. Where that is not all, the last is `OTHER`."""
        return tuple(
            (*map(name_of, listed), *[OTHER] * (len(listed) < max(1, math.prod(own.sizes))))
            for listed, own in zip(self._listing[0], self.variables, strict=True)
        )

    @property
    def listed(self) -> bool:
        """Whether `observations` names all that occur, or nearly."""
        return self._listing[1]

    @cached_property
    def first_observations(self) -> list[Floats] | None:
        """Each agent's distribution of its first observation, unless that is always the same."""
        if not all(own.finite for own in self.variables):
            return None
        rng = np.random.default_rng(0)
        resets = range(math.ceil(RESETS / self.batch))
        first = np.hstack([self._indices(self.reset(self.batch, rng)) for _ in resets]).clip(0)
        if (first == first[:, :1]).all():
            return None
        return [
            np.bincount(own, minlength=len(names)) / len(own)
            for own, names in zip(first, self.observations, strict=True)
        ]

    def inputs(self, agent: int) -> Floats:
        return one_hot_inputs(len(self.observations[agent]))

    def begin(self, episodes: int, rng: np.random.Generator) -> Episodes:
        observes_first = self.first_observations is not None
        observed = self.reset(episodes, rng)

        def step(actions: Ints) -> tuple[Ints, Floats]:
            nonlocal observed
            observed, rewards = self.step(self.allowed(actions, observed))
            return self._indices(observed), rewards[None]

        return Episodes(step, self._indices(observed).clip(0) if observes_first else None)

    play = play_by_steps

    def tabulate(self) -> Model:
        raise limits.TooLargeError(f"{self.name} is a simulator, and has no tables")

    def reset(self, episodes: int, rng: np.random.Generator) -> Observed:
        """Begin up to `batch` episodes, in place of any that are running."""
        self._playing = self._copies[:episodes]
        return self.restart(np.ones(episodes, bool), rng)

    def restart(self, episodes: Flags, rng: np.random.Generator) -> Observed:
        """Begin these episodes again, while the others go on."""
        with self._running():
            for index in np.flatnonzero(episodes):
                self._playing[index].reset(int(rng.integers(2**31)))
            return self._observed()

    def step(self, actions: Ints) -> tuple[Observed, Floats]:
        """Take `actions[agent, episode]`. Returns the team's reward in each episode too."""
        observed, rewards = self._step(actions)
        means = np.array([sum(own.values()) / max(len(own), 1) for own in rewards], float)
        if not np.isfinite(means).all():
            raise TandemError(f"{self.name} gave a reward of {means.sum()}; give numbers")
        if self._cancelled is not None:
            sizes = np.array([max(map(abs, own.values()), default=0) for own in rewards], float)
            cancel = (np.abs(means) <= 1e-6 * sizes).all()
            self._cancelled = self._cancelled + np.count_nonzero(sizes) if cancel else None
            if (self._cancelled or 0) >= PAYING_STEPS:
                raise self._zero_sum()
        return observed, means

    def _step(self, actions: Ints) -> tuple[Observed, list[dict]]:
        with self._running():
            rewards = []
            for one, joint in zip(self._playing, actions.T.tolist(), strict=True):
                chosen = map(list.__getitem__, self.env_actions, joint)
                by_agent = dict(zip(self.agents, chosen, strict=True))
                rewards.append(one.step(by_agent) if one.live else {})
            return self._observed(), rewards

    def _observed(self) -> Observed:
        live = np.array([[agent in one.live for one in self._playing] for agent in self.agents])
        values = []
        for agent, variables, on in zip(self.agents, self.variables, live, strict=True):
            own = np.zeros((len(on), len(variables.sizes)))
            if rows := [_row(one, agent, variables) for one in self._playing if agent in one.live]:
                try:
                    own[on] = variables.checked(np.array(rows, float).reshape(own[on].shape))
                except (TandemError, ValueError, TypeError) as error:
                    fault = f"the observation {rows[0]!r:.80}, which does not fit its space"
                    fault = str(error) if isinstance(error, TandemError) else fault
                    raise TandemError(f"{self.name} gave {agent} {fault}") from error
            values.append(own)
        return Observed(values, live, [one.observations for one in self._playing])

    def _indices(self, observed: Observed) -> Ints:
        """[agent, episode], in `observations`."""
        indices = [
            values[:, 0].astype(np.int64)
            if self.discrete
            else [listed.get(row, len(listed)) for row in map(tuple, values.tolist())]
            for listed, values in zip(self._listing[0], observed.values, strict=True)
        ]
        return np.where(observed.live, np.array(indices), ENDED)

    def allowed(self, actions: Ints, observed: Observed) -> Ints:
        """A graph's action that the mask forbids becomes the first that it allows."""
        actions = actions.copy()
        for own, variables, values in zip(actions, self.variables, observed.values, strict=True):
            if variables.mask:
                allowed = variables.allowed(values, variables.mask)
                np.copyto(own, allowed.argmax(axis=1), where=~allowed[range(len(own)), own])
        return actions

    def _read_spaces(self, env: ParallelEnv) -> None:
        sample = self._copies[0]
        sample.reset(0)
        self.env_actions: list[list[object]] = []
        self.variables: list[Variables] = []
        self.discrete = True
        """Whether every observation is one value of a small Discrete space."""
        for agent in self.agents:
            kind = "action"
            try:
                self.env_actions.append(listed_actions(env.action_space(agent)))
                kind = "observation"
                space = env.observation_space(agent)
                masked = MASK_KEY in getattr(space, "keys", tuple)()
                masked |= _mask(sample, agent) is not None
                mask = len(self.env_actions[-1]) if masked else 0
                self.variables.append(observation_variables(space, mask))
            except limits.TooLargeError as error:
                raise limits.TooLargeError(f"{agent} in {self.name}: {error}") from error
            except TandemError as error:
                raise TandemError(f"the {kind} space of {agent} in {self.name} {error}") from error
            self.discrete &= isinstance(space, Discrete) and space.n <= MAX_DISCRETE and not masked

    @cached_property
    def _listing(self) -> tuple[list[dict[tuple, int]], bool]:
        """Each agent's index of each observation's values, and whether those are nearly all."""
        if not all(own.finite for own in self.variables):
            return [{} for _ in self.agents], False
        if self.discrete or all(math.prod(own.sizes) <= MAX_LISTED / 16 for own in self.variables):
            return [_numbered(np.ndindex(*own.sizes)) for own in self.variables], True
        rng = np.random.default_rng(0)
        counts = [Counter[tuple]() for _ in self.agents]
        steps = 0
        while steps < SURVEY_STEPS and max(map(len, counts)) <= MAX_LISTED:
            observed = self.reset(len(self._copies), rng)
            for _ in range(SURVEY_HORIZON):
                steps += max(1, observed.live.any(axis=0).sum())
                if not observed.live.any():
                    break
                for own, values, live in zip(counts, observed.values, observed.live, strict=True):
                    own.update(map(tuple, values[live].tolist()))
                observed, _ = self.step(observed.random_actions(self.variables, self.actions, rng))
        # The share that was met only once estimates the share never met (Good and Turing).
        complete = all(
            len(own) <= MAX_LISTED and [*own.values()].count(1) <= RARE * own.total()
            for own in counts
        )
        commonest = [sorted(row for row, _ in own.most_common(MAX_LISTED)) for own in counts]
        return [*map(_numbered, commonest)], complete

    def _trial(self) -> None:
        """Play a few episodes, for faults that would otherwise give a wrong value silently."""
        rng = np.random.default_rng(0)
        episodes = min(TRIAL_COPIES, len(self._copies))
        # Two copies that are given the same actions should differ as much as two episodes do.
        first, second = (self._random_episodes(episodes, rng, alike=True)[0] for _ in range(2))
        if len({*first}) == len({*second}) == 1 and first != second:
            self._copies = self._copies[:1]
            episodes = 1
        runs = [self._random_episodes(episodes, rng) for _ in range(2 * TRIAL_COPIES // episodes)]
        rewards = np.concatenate([own for _, own in runs])
        paid = rewards[~np.isnan(rewards)]
        self.rare_rewards = bool(paid.size and np.mean(paid != np.median(paid)) < RARE_REWARDS)
        returns = np.nansum(rewards, axis=1)
        varying = returns[:, np.ptp(returns, axis=0) > 0]
        if varying.shape[1] < 2:
            return
        if np.ptp(returns.sum(axis=1)) <= 1e-6 * np.ptp(varying, axis=0).max():
            raise self._zero_sum()
        if np.corrcoef(varying.T).min() < OPPOSED:
            logging.getLogger(__name__).warning(
                f"In {self.name}, some agents gain when others lose. Tandem plans for one team, "
                "and maximises the mean of their rewards."
            )

    def _random_episodes(
        self, episodes: int, rng: np.random.Generator, alike: bool = False
    ) -> tuple[list[bytes], Floats]:
        """A record of each episode, and its rewards, [episode, step, agent]. They are NaN after
        its end. With `alike`, every episode draws the same actions.
        """
        observed = self.reset(episodes, rng)
        action_rng = np.random.default_rng(0) if alike else rng
        paid = np.zeros((episodes, TRIAL_STEPS, len(self.agents)))
        record = [*observed.values]
        for step in range(TRIAL_STEPS):
            actions = observed.random_actions(self.variables, self.actions, action_rng)
            if alike:
                actions = self.allowed(actions[:, :1].repeat(episodes, 1), observed)
            ended = ~observed.live.any(axis=0)
            observed, rewards = self._step(actions)
            with self._running():
                paid[:, step] = [[own.get(agent, 0) for agent in self.agents] for own in rewards]
            paid[ended, step] = np.nan
            record += observed.values
        return [row.tobytes() for row in np.hstack([*record, np.nansum(paid, axis=1)])], paid

    def _zero_sum(self) -> TandemError:
        return TandemError(
            f"{self.name} is a zero-sum game: what one agent gains the others lose, so every "
            "policy earns the same. Tandem plans for one team; build the opponents into the "
            "environment, and leave only your own agents in possible_agents"
        )

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._blamed():
                yield
        except TandemError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise TandemError(f"{self.name} does not work as a ParallelEnv: {cause}") from error


def _mask(one: Copy, agent: Hashable) -> object:
    """PettingZoo allows it in the observation or in the info."""
    for holder in one.observations.get(agent), one.infos.get(agent):
        if isinstance(holder, Mapping) and MASK_KEY in holder:
            return holder[MASK_KEY]
    return None


def _row(one: Copy, agent: Hashable, variables: Variables) -> object:
    """An agent's observation and any mask, in a form that NumPy can stack."""
    observation = one.observations[agent]
    if variables.mask:
        mask = _mask(one, agent)
        return flatten([observation, np.ones(variables.mask) if mask is None else mask])
    return flatten(observation) if isinstance(observation, dict | tuple | list) else observation


def _numbered(rows: Iterable[tuple]) -> dict[tuple, int]:
    return {row: index for index, row in enumerate(rows)}
