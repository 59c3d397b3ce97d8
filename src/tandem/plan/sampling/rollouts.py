"""Episodes under policies that are not graphs: networks, Python functions and random actions."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from tandem.errors import TandemError, suggest
from tandem.plan.environment import Environment
from tandem.plan.neural.network import NetworkRunner
from tandem.plan.neural.variables import UNSEEN, Variables
from tandem.plan.policy import AgentPolicy
from tandem.plan.problem import Flags, Floats, Ints, Problem
from tandem.plan.simulation import ENDED, Observed, batches, simulator

Actor = Callable[[int, Generator], Callable[[Observed], Ints]]
"""A team policy. Given how many episodes begin, it returns what chooses their actions[agent,
episode] at each step."""

PARAMETERS = ("observation", "agent", "step", "memory")
"""What a policy function may ask for, by these names."""


class NamedObservations:
    """A problem with named observations, stepped as an `Environment` is."""

    def __init__(self, problem: Problem) -> None:
        self._simulator = simulator(problem)
        self.variables = [
            Variables(sizes=[len(names)], lows=[0], names=list(names))
            for names in problem.observations
        ]

    def reset(self, episodes: int, rng: Generator) -> Observed:
        self._step = self._simulator.begin(episodes, rng).step
        shape = len(self.variables), episodes
        return Observed([*np.full((*shape, 1), UNSEEN)], np.ones(shape, bool))

    def restart(self, episodes: Flags, rng: Generator) -> Observed:
        """Its episodes all end together."""
        return self.reset(len(episodes), rng)

    def step(self, actions: Ints) -> tuple[Observed, Floats]:
        seen, reward = self._step(actions)
        return Observed([*seen[..., None].astype(float)], seen != ENDED), reward.sum(axis=0)


def stepper(problem: Problem) -> Environment | NamedObservations:
    return problem if isinstance(problem, Environment) else NamedObservations(problem)


def actor_returns(
    problem: Problem, actor: Actor, horizon: int, discount: float, episodes: int, rng: Generator
) -> Floats:
    world = stepper(problem)
    parts = []
    for size in batches(problem, episodes):
        choose = actor(size, rng.spawn(1)[0])
        observed = world.reset(size, rng)
        parts.append(total := np.zeros(size))
        for step in range(horizon):
            observed, reward = world.step(choose(observed))
            total += discount**step * reward
            if not observed.live.any():
                break
    return np.concatenate(parts)


def random_actor(problem: Problem) -> Actor:
    variables = problem.variables if isinstance(problem, Environment) else []
    return lambda _, rng: lambda seen: seen.random_actions(variables, problem.actions, rng)


def network_actor(agents: Sequence[AgentPolicy]) -> Actor:
    def begin(episodes: int, rng: Generator) -> Callable[[Observed], Ints]:
        runners = [
            NetworkRunner(own.network, own.variables, episodes, rng)
            for own in agents
            if own.network and own.variables
        ]
        return lambda observed: np.array([*map(NetworkRunner.act, runners, observed.values)])

    return begin


class FunctionActor:
    """A user's function, which is called for each agent with only what that agent observes."""

    def __init__(self, problem: Problem, function: Callable[..., object]) -> None:
        self._problem = problem
        self._function = function
        self._name = getattr(function, "__name__", "the policy")
        self._wanted = self._parameters()

    def __call__(self, episodes: int, _: Generator) -> Callable[[Observed], Ints]:
        memories: list[list[dict]] = [[{} for _ in range(episodes)] for _ in self._problem.actions]
        step = 0

        def choose(observed: Observed) -> Ints:
            nonlocal step
            actions = np.zeros(observed.live.shape, np.int64)
            for agent, episode in np.argwhere(observed.live).tolist():
                known = self._known(observed, agent, episode)
                known |= {"step": step, "memory": memories[agent][episode]}
                action = self._function(**{own: known[role] for own, role in self._wanted.items()})
                actions[agent, episode] = self._index(agent, action)
            step += 1
            self._check_allowed(actions, observed)
            return actions

        return choose

    def _parameters(self) -> dict[str, str]:
        """The role of each of the function's parameters. The observation may have any name."""
        parameters = inspect.signature(self._function).parameters
        wanted = {name: name for name in parameters if name in PARAMETERS}
        wanted |= {name: "agent" for name in parameters if name == "robot"}
        others = [
            name
            for name, own in parameters.items()
            if name not in wanted and own.default is own.empty and own.kind < own.VAR_POSITIONAL
        ]
        if len(others) + ("observation" in wanted) > 1:
            raise TandemError(
                f"{self._name} takes {', '.join(parameters)}; "
                f"name its parameters from {', '.join(PARAMETERS)}"
            )
        return wanted | dict.fromkeys(others, "observation")

    def _known(self, observed: Observed, agent: int, episode: int) -> dict[str, object]:
        if isinstance(self._problem, Environment) and observed.given:
            name = self._problem.agents[agent]
            return {"agent": name, "observation": observed.given[episode][name]}
        index = int(observed.values[agent][episode, 0])
        seen = None if index == UNSEEN else self._problem.observations[agent][index]
        return {"agent": agent, "observation": seen}

    def _index(self, agent: int, action: object) -> int:
        """An action is its name, or as the environment takes it, or else its index."""
        names = self._problem.actions[agent]
        if isinstance(action, str):
            if action in names:
                return names.index(action)
        elif isinstance(self._problem, Environment):
            for index, own in enumerate(self._problem.env_actions[agent]):
                if np.array_equal(np.asarray(own), np.asarray(action)):
                    return index
        elif isinstance(action, int | np.integer) and 0 <= action < len(names):
            return int(action)
        raise TandemError(f"{self._name} gave the action {action!r}; {suggest(str(action), names)}")

    def _check_allowed(self, actions: Ints, observed: Observed) -> None:
        if isinstance(self._problem, Environment):
            forbidden = (self._problem.allowed(actions, observed) != actions) & observed.live
            for action in actions[forbidden][:1]:
                raise TandemError(f"{self._name} gave action {action}, which the mask forbids")
