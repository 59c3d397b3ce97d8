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
    """One robot's part: take a node's action, then follow `next` by what is observed."""

    start: Index
    nodes: list[Node]
    first: dict[str, Index] | None = None
    """Where something is seen before the first action: the other starts, by that observation."""
    otherwise: dict[str, Index] | None = None
    """Where an observation leads if a node's `next` leaves it out, as one that cannot come."""

    @model_validator(mode="after")
    def _check_indices(self) -> AgentPolicy:
        edges = [self.first or {}, self.otherwise or {}, *(node.next for node in self.nodes)]
        highest = max([self.start, *(max(own.values(), default=0) for own in edges)])
        if highest >= len(self.nodes):
            raise ValueError(
                f"there is no node {highest}; the {len(self.nodes)} nodes count from 0"
            )
        return self

    def depth(self) -> int | None:
        """The most steps that it can take, or None if it can go on for ever."""
        if self.otherwise:
            return None
        layer = {self.start, *(self.first or {}).values()}
        steps = 0
        while layer and steps <= min(len(self.nodes), limits.MAX_HORIZON):
            layer = {after for index in layer for after in self.nodes[index].next.values()}
            steps += 1
        return None if layer else steps


class Controller:
    """Steps through one robot's policy."""

    def __init__(self, policy: AgentPolicy, first: str = "") -> None:
        """`first` is what the robot sees before its first action, in a problem that shows any."""
        self._nodes = policy.nodes
        self._otherwise = policy.otherwise or {}
        self.node = (policy.first or {}).get(first, policy.start)

    @property
    def action(self) -> str:
        return self._nodes[self.node].action

    def observe(self, observation: str) -> str:
        """Take in what the robot saw after its last action, and return its next one."""
        known = self._otherwise | self._nodes[self.node].next
        if observation not in known:
            hint = suggest(observation, known) if known else "the policy ends there"
            raise TandemError(f"policy node {self.node} has no '{observation}' under next; {hint}")
        self.node = known[observation]
        return self.action


class TeamPolicy(_Record):
    """One graph for each agent. The other fields say what it was made for, and may be absent."""

    version: Literal[1] = 1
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
            problem=problem.name,
            fingerprint=problem.fingerprint,
            solver=solver,
            horizon=horizon,
            discount=discount,
            agents=agents,
        )

    def steps(self) -> int | None:
        """The recorded horizon, or else the depth of a policy that comes to an end."""
        return self.horizon or min(filter(None, map(AgentPolicy.depth, self.agents)), default=None)

    def check(self, problem: Problem, horizon: int | None, transfer: bool = False) -> None:
        """Refuse a problem that this policy was not made for, or with `transfer` cannot run on."""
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

    def arrays(self, problem: Problem) -> Teams:
        """The policy by the indices of `problem`, whose names it must use."""
        if len(self.agents) != len(problem.actions):
            raise TandemError(
                f"the policy is for {len(self.agents)} agents, "
                f"but {problem.name} has {len(problem.actions)}"
            )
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
            for name, after in (own.first or {}).items():
                first[agent, seen[name]] = after
            for name, after in (own.otherwise or {}).items():
                successor[agent, :, seen[name]] = after
            for index, node in enumerate(own.nodes):
                successor[agent, index, [seen[name] for name in node.next]] = [*node.next.values()]
        return Teams(start, successor, action[None], first)


class _Indices(dict[str, int]):
    def __init__(self, names: Names, kind: str) -> None:
        super().__init__((name, index) for index, name in enumerate(names))
        self._kind = kind

    def __missing__(self, name: str) -> int:
        raise TandemError(f"the policy's '{name}' is not {self._kind}; {suggest(name, self)}")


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
