"""Problems that can be stepped, and policies played on them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tandem.plan.neural.variables import Variables
from tandem.plan.policy_graph import PolicyGraph
from tandem.plan.problem import Flags, Floats, Ints, Names, Problem, Teams
from tandem.plan.progress import ARRAY_CALL

ENDED = -1
"""The observation of an agent whose episode is over."""

AGENT_STEPS_AT_ONCE = 40_000  # keeps a batch's arrays in the processor's cache
DRAWS_AT_ONCE = 1_000_000
AGENT_STEP = 3  # operations: choosing the action, stepping, and observing
SLOW_AGENT_STEP = 1000  # the same in Python

Step = Callable[[Ints], tuple[Ints, NDArray[np.floating]]]
"""From actions[agent, episode] to observations[agent, episode] and rewards[part, episode]."""

Policies = Callable[[int | None, float], Iterable[list[PolicyGraph]]]
"""From a horizon (None is infinite) and a discount to team policies: a graph for each agent."""


class Episodes(NamedTuple):
    """Episodes that run side by side. The team's reward is the sum of its parts."""

    step: Step
    first: Ints | None = None  # [agent, episode]: what is seen before the first action


class Observed(NamedTuple):
    """What the agents observe at one step of some episodes, as the values of their variables."""

    values: list[Floats]  # for each agent, [episode, variable]
    live: Flags  # [agent, episode]: whether it is to act
    given: list[dict] | None = None  # for each episode, an environment's own observations

    def random_actions(
        self, variables: Sequence[Variables], actions: Sequence[Names], rng: Generator
    ) -> Ints:
        """[agent, episode], uniform over those that are allowed."""
        chosen = rng.integers([[len(own)] for own in actions], size=self.live.shape)
        for agent, own in enumerate(variables):
            if own.mask:
                allowed = own.allowed(self.values[agent], own.mask)
                chosen[agent] = (rng.random(allowed.shape) + allowed).argmax(axis=1)
        return chosen


@runtime_checkable
class Simulator(Protocol):
    """A `Problem` that can be stepped."""

    def begin(self, episodes: int, rng: Generator) -> Episodes:
        """The same `rng` gives the same random events, whatever is done."""


def _no_policies(horizon: int | None, discount: float) -> Iterable[list[PolicyGraph]]:
    return ()


class Capabilities(NamedTuple):
    """What else a problem may declare, each by an attribute of that name, and the defaults."""

    slow: bool = False
    """It steps each episode in Python, so samples are expensive and threads do not help."""
    batch: int | None = None
    """The most episodes that it can run at once."""
    scopes: Sequence[Sequence[int]] | None = None
    """For each part of the reward, the agents whose actions affect it in the same step."""
    first_observations: list[Floats] | None = None
    """Each agent's distribution of the observation that comes before its first action."""
    simple_plans: Policies = _no_policies
    """What a person would try first. No solver but `es` returns a policy worse than the best."""
    suggestions: Policies = _no_policies
    """Better policies for a search to start from, which may take some seconds to work out."""

    @classmethod
    def of(cls, problem: Problem) -> "Capabilities":
        return cls._make(getattr(problem, *field) for field in cls._field_defaults.items())


class TeamStep(NamedTuple):
    """One step of some episodes. The first three are [agent, episode]."""

    node: Ints
    action: Ints
    observation: Ints
    reward: NDArray[np.floating]  # [part, episode]


def standard_error(samples: Floats) -> float:
    """Of their mean."""
    return float(samples.std()) / math.sqrt(len(samples))


def simulator(problem: Problem) -> Simulator:
    """The problem itself, or else its tables."""
    return problem if isinstance(problem, Simulator) else problem.tabulate()


def batches(problem: Problem, episodes: int) -> list[int]:
    """How many episodes to run at a time."""
    most = Capabilities.of(problem).batch or max(1, AGENT_STEPS_AT_ONCE // len(problem.actions))
    return [min(most, left) for left in range(episodes, 0, -most)]


def operations(problem: Problem, episodes: int, steps: int) -> float:
    """The work of sampling these episodes, as `Progress` counts it."""
    each = SLOW_AGENT_STEP if Capabilities.of(problem).slow else AGENT_STEP
    calls = len(batches(problem, episodes))
    return steps * (episodes * len(problem.actions) * each + calls * ARRAY_CALL)


def returns(
    problem: Problem, teams: Teams, horizon: int, discount: float, episodes: int, rng: Generator
) -> Floats:
    """`problem.play` in batches, which bounds the memory and lets Ctrl-C through."""
    batch = max(1, DRAWS_AT_ONCE // (horizon * len(problem.actions)))
    sizes = [min(batch, left) for left in range(episodes, 0, -batch)]
    return np.hstack([problem.play(teams, horizon, discount, size, rng) for size in sizes])


def team_steps(
    problem: Problem, teams: Teams, team: int, episodes: int, rng: Generator
) -> Iterator[TeamStep]:
    """One batch of episodes under one of `teams`, for as long as it is read."""
    step, first = simulator(problem).begin(episodes, rng)
    agent = np.arange(len(teams.start))[:, None]
    node = teams.start[:, None].repeat(episodes, axis=1)
    if first is not None and teams.first.size:
        node = teams.first[agent, first]
    while True:
        action = teams.action[team].take(agent * teams.action.shape[2] + node)
        observation, reward = step(action)
        yield TeamStep(node, action, observation, reward)
        node = teams.following(agent, node, observation.clip(0))


def play_by_steps(
    problem: Problem, teams: Teams, horizon: int, discount: float, episodes: int, rng: Generator
) -> Floats:
    """`Problem.play` for a `Simulator`."""
    weights = (discount ** np.arange(horizon)).tolist()
    parts = []
    for size in batches(problem, episodes):
        seed = rng.integers(2**63)
        totals = np.zeros((len(teams.action), size))
        for team, total in enumerate(totals):
            run = team_steps(problem, teams, team, size, np.random.default_rng(seed))
            for weight, now in zip(weights, run, strict=False):
                total += weight * now.reward.sum(axis=0)
                if now.observation[0, 0] == ENDED and (now.observation == ENDED).all():
                    break
        parts.append(totals)
    return np.hstack(parts)
