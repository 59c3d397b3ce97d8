"""Any problem as a PettingZoo environment, so that a learner can be compared with a plan."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from tandem.errors import TandemError
from tandem.plan import limits
from tandem.plan.problem import Problem
from tandem.plan.simulation import simulator


class ProblemEnv(ParallelEnv):
    """Actions and observations are indices into the problem's names. One more observation, the
    last, stands for the nothing that is seen before the first action. Every agent gets the team's
    reward, undiscounted. An episode is truncated after `horizon` steps, or with None never.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "tandem_v0", "render_modes": []}
    render_mode = None

    def __init__(self, problem: Problem, horizon: int | None) -> None:
        if horizon is not None:
            limits.check_horizon(horizon)
        self.problem = problem
        self.max_cycles = horizon
        self.possible_agents = [f"robot_{index + 1}" for index in range(len(problem.actions))]
        self.agents: list[str] = []
        self.action_spaces = self._each([Discrete(len(own)) for own in problem.actions])
        self.observation_spaces = self._each(
            [Discrete(len(own) + 1) for own in problem.observations]
        )
        self._simulator = simulator(problem)
        self._rng = np.random.default_rng()

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Discrete:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self._step, first = self._simulator.begin(1, self._rng)
        self.agents = self.possible_agents[:]
        self._steps = 0
        seen = np.array([*map(len, self.problem.observations)]) if first is None else first[:, 0]
        return self._each(seen), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not (agents := self.agents):
            raise TandemError("no episode is running; call reset first")
        for agent, names in zip(agents, self.problem.actions, strict=True):
            if actions.get(agent) not in range(len(names)):
                raise TandemError(
                    f"the action of {agent} is {actions.get(agent)!r}; give 0 to {len(names) - 1}"
                )
        seen, reward = self._step(np.array([[int(actions[agent])] for agent in agents]))
        self._steps += 1
        over = self._steps == self.max_cycles
        self.agents = [] if over else agents
        return (
            self._each(seen[:, 0].clip(0)),
            dict.fromkeys(agents, float(reward.sum())),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, over),
            {agent: {} for agent in agents},
        )

    def _each(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
