"""Team policies, and the file that every solver writes."""

from __future__ import annotations

import json
from collections import Counter
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.plan import limits
from tandem.plan.neural.network import Inputs, Network, NetworkRunner
from tandem.plan.neural.variables import OTHER, UNSEEN, Variables, name_of
from tandem.plan.problem import MISSING, Names, Problem, Teams
from tandem.util import files


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"found {value}; give a whole number")
    return value


Index = Annotated[int, Field(ge=0), BeforeValidator(_not_a_flag)]


class _Record(BaseModel):
    """Unlike settings, a policy file may carry keys that Tandem does not know."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Node(_Record):
    action: str
    next: dict[str, Index] = {}


class AgentPolicy(_Record):
    """One robot's part: take a node's action, then follow `next` by what is observed.

    It may have a `network` in place of nodes.
    """

    start: Index = 0
    nodes: list[Node] = []
    first: dict[str, Index] | None = None
    """Where something is seen before the first action: the other starts, by that observation."""
    otherwise: dict[str, Index] | None = None
    """Where an observation leads if a node's `next` leaves it out, as one that cannot come."""
    variables: Variables | None = None
    """How to read an observation, for a network or where it is not a name."""
    network: Network | None = None

    @model_validator(mode="after")
    def _check_indices(self) -> AgentPolicy:
        if self.network:
            if self.nodes or not self.variables:
                raise ValueError("an agent with a network needs variables, and no nodes")
            own = self.network
            inputs = Inputs(self.variables, len(own.actions), own.memory, own.clock, 0).width
            if inputs != len(own.layers[0].weights):
                raise ValueError(f"the first layer needs {inputs} rows of weights")
            return self
        edges = [self.first or {}, self.otherwise or {}, *(node.next for node in self.nodes)]
        highest = max([self.start, *(max(own.values(), default=0) for own in edges)])
        if highest >= len(self.nodes):
            raise ValueError(f"there is no node {highest}; the {len(self.nodes)} count from 0")
        return self

    def depth(self) -> int | None:
        """The most steps that it can take, or None if it can go on for ever."""
        if self.otherwise or self.network:
            return None
        layer = {self.start, *(self.first or {}).values()}
        steps = 0
        while layer and steps <= min(len(self.nodes), limits.MAX_HORIZON):
            layer = {after for index in layer for after in self.nodes[index].next.values()}
            steps += 1
        return None if layer else steps


class Controller:
    """Steps through one robot's policy: take `action`, then call `observe`."""

    def __init__(
        self,
        policy: TeamPolicy | AgentPolicy,
        agent: int | str | None = None,
        first: object = None,
        action_mask: object = None,
        seed: int | None = None,
    ) -> None:
        """For robot `agent` of a team, counting from 0, or for one agent's policy alone.

        `first` is what the robot observes before its first action, where it observes anything.
        `seed` is for a network that draws its actions.
        """
        if isinstance(policy, AgentPolicy):
            first = agent if first is None else first
        elif isinstance(agent, int | np.integer) and 0 <= agent < len(policy.agents):
            policy = policy.agents[agent]
        else:
            raise TandemError(f"the agent is {agent!r}; give 0 to {len(policy.agents) - 1}")
        self._policy = policy
        self._action: str | None = None
        self.node = policy.start
        if policy.network and policy.variables:
            rng = np.random.default_rng(seed)
            self._runner = NetworkRunner(policy.network, policy.variables, 1, rng)
            if policy.variables.names:  # such a problem shows nothing before the first action
                self._action = policy.network.actions[self._runner.act(np.array([[UNSEEN]]))[0]]
            elif first is not None:
                self.observe(first, action_mask)
        elif first is None:
            self._action = policy.nodes[self.node].action
        else:
            names = {*policy.nodes[policy.start].next, *(policy.first or {})}
            self._follow(dict.fromkeys(names, self.node) | (policy.first or {}), first, action_mask)

    @property
    def action(self) -> str:
        if self._action is None:
            raise TandemError("this policy observes before it acts; give Controller a `first`")
        return self._action

    def observe(self, observation: object, action_mask: object = None) -> str:
        """Take in what the robot observed after its last action, and return its next one.

        That is a name, or what an environment gave, with any mask that came in its `info`.
        """
        policy = self._policy
        if policy.network and policy.variables:
            values = policy.variables.read(observation, action_mask)
            self._action = policy.network.actions[self._runner.act(values[None])[0]]
            return self.action
        known = (policy.otherwise or {}) | policy.nodes[self.node].next
        if not self._follow(known, observation, action_mask):
            hint = suggest(str(observation), known) if known else "the policy ends there"
            raise TandemError(f"policy node {self.node} has no '{observation}' under next; {hint}")
        return self.action

    def _follow(self, edges: dict[str, int], observation: object, action_mask: object) -> bool:
        """Go to the node that the observation leads to, and return whether there is one."""
        variables = self._policy.variables
        values = variables.read(observation, action_mask) if variables else None
        if values is None:
            name = str(observation)
        else:
            name = name_of(values) if variables and variables.finite else OTHER
            name = name if name in edges else OTHER
        self.node = edges.get(name, self.node)
        self._action = self._policy.nodes[self.node].action
        if variables and variables.mask and values is not None:
            [allowed] = variables.allowed(values[None], variables.mask)
            if not allowed[int(self._action)]:  # as `Environment` does
                self._action = str(allowed.argmax())
        return name in edges


class TeamPolicy(_Record):
    """A policy for each agent. The other fields say what it was made for, and may be absent."""

    version: Literal[1, 2] = 1
    """2 adds `variables` and `network`."""
    problem: str | None = None
    fingerprint: str | None = None
    solver: str | None = None
    horizon: Annotated[Index, Field(ge=1, le=limits.MAX_HORIZON)] | None = None
    discount: Annotated[float, Field(ge=0, le=1)] | None = None
    agents: list[AgentPolicy] = Field(min_length=1)

    @classmethod
    def made_for(
        cls,
        problem: Problem,
        solver: str,
        horizon: int | None,
        discount: float,
        agents: list[AgentPolicy],
    ) -> TeamPolicy:
        return cls(
            version=2 if any(agent.variables for agent in agents) else 1,
            problem=problem.name,
            fingerprint=problem.fingerprint,
            solver=solver,
            horizon=horizon,
            discount=discount,
            agents=agents,
        )

    @property
    def has_networks(self) -> bool:
        return any(agent.network for agent in self.agents)

    def steps(self) -> int | None:
        """The recorded horizon, or else the depth of a policy that comes to an end."""
        return self.horizon or min(filter(None, map(AgentPolicy.depth, self.agents)), default=None)

    def check(self, problem: Problem, horizon: int | None, transfer: bool = False) -> None:
        """Refuse a problem that this policy was not made for, or with `transfer` cannot run on."""
        if self.has_networks:
            self._check_networks(problem)
        else:
            self.arrays(problem)
        if transfer:
            return
        if self.fingerprint not in (None, problem.fingerprint):
            raise TandemError(
                f"the policy was made for another model ({self.problem}) than this {problem.name}; "
                "give the problem and settings that it was solved with, or add --transfer"
            )
        if self.solver not in (None, "es") and self.horizon and (horizon or inf) > self.horizon:
            raise TandemError(
                f"the policy was planned for {self.horizon} steps, not {horizon or inf}; "
                "solve again, or add --transfer to repeat its last action"
            )

    def _check_team(self, problem: Problem) -> None:
        if len(self.agents) != len(problem.actions):
            raise TandemError(
                f"the policy is for {len(self.agents)} agents, "
                f"but {problem.name} has {len(problem.actions)}"
            )

    def _check_networks(self, problem: Problem) -> None:
        self._check_team(problem)
        for agent, (own, actions) in enumerate(zip(self.agents, problem.actions, strict=True), 1):
            if not own.network or tuple(own.network.actions) != actions:
                raise TandemError(
                    f"agent {agent} needs a network with the actions of {problem.name}, "
                    f"which are {', '.join(actions):.200}"
                )

    def arrays(self, problem: Problem) -> Teams:
        """The policy's graphs by the indices of `problem`, whose names it must use."""
        self._check_team(problem)
        if self.has_networks:
            raise TandemError("the policy is a network, and has no graph; run it with Controller")
        shape = (len(self.agents), max(len(agent.nodes) for agent in self.agents))
        observations = max(map(len, problem.observations))
        limits.require_at_most(shape[0] * shape[1] * observations, limits.MAX_ENTRIES, "edges")
        action = np.zeros(shape, np.int64)
        successor = np.full((*shape, observations), MISSING)
        start = np.array([own.start for own in self.agents])
        first = start[:, None].repeat(observations, axis=1)
        for agent, own in enumerate(self.agents):
            whose = f"of agent {agent + 1} in {problem.name}"
            actions = _Indices(problem.actions[agent], f"an action {whose}")
            seen = _Indices(problem.observations[agent], f"an observation {whose}")
            action[agent, : len(own.nodes)] = [actions[node.action] for node in own.nodes]
            for observation, after in seen.edges(own.first or {}, own):
                first[agent, observation] = after
            for observation, after in seen.edges(own.otherwise or {}, own):
                successor[agent, :, observation] = after
            for index, node in enumerate(own.nodes):
                for observation, after in seen.edges(node.next, own):
                    successor[agent, index, observation] = after
        return Teams(start, successor, action[None], first)


class _Indices(dict[str, int]):
    def __init__(self, names: Names, kind: str) -> None:
        super().__init__((name, index) for index, name in enumerate(names))
        self._kind = kind

    def __missing__(self, name: str) -> int:
        raise TandemError(f"the policy's '{name}' is not {self._kind}; {suggest(name, self)}")

    def edges(self, edges: dict[str, int], policy: AgentPolicy) -> list[tuple[int, int]]:
        """By index. A list of observations that was sampled can differ from the policy's."""
        if policy.variables and OTHER in self:
            listed = policy.nodes[policy.start].next
            names = {index: name if name in listed else OTHER for name, index in self.items()}
            return [(index, edges[name]) for index, name in names.items() if name in edges]
        return [(self[name], after) for name, after in edges.items()]


POLICY_FILE = files.Kind.showing(
    "a team policy from a solver", rb'\A\{"version":\d+,.*"solver":"\w+",.*"agents":\['
)


def read_policy(path: Path | str) -> TeamPolicy:
    path = Path(path)
    data = files.read_bytes(path, limits.MAX_POLICY_BYTES)
    try:
        parsed = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise TandemError(f"{path}: not a valid JSON policy file: {error}") from error
    return settings.parse(TeamPolicy, parsed, path)


def write_policy(path: Path | str, policy: TeamPolicy) -> None:
    files.write_bytes(Path(path), policy.model_dump_json(exclude_none=True).encode() + b"\n")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keyed = dict(pairs)
    if len(keyed) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key '{key}' is given twice in one object; keep one")
    return keyed
