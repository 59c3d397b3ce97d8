"""The planner node: one robot's part of the team policy, which sees nothing of the others."""

import hashlib
from typing import Any

from diagnostic_msgs.msg import KeyValue
from std_msgs.msg import UInt32

from tandem.errors import TandemError
from tandem.missions.grid.planning import plan_mission
from tandem.nodes.base import OK, TandemNode
from tandem.nodes.mission.wiring import SOLVED, STEP
from tandem.nodes.topics import LATCHED
from tandem.plan.policy import AgentPolicy, Controller, read_policy
from tandem.scenarios.mission.parameters import PlannerParameters
from tandem.util.interrupts import ends_at_once


class PlannerNode(TandemNode[PlannerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("planner", PlannerParameters, **options)
        self._policy = self._own_policy()
        self._step: int | None = None
        self._observation = KeyValue()
        self._answered = -1
        self._first_seen = ""
        self._actions = self.create_publisher(KeyValue, "action", LATCHED)
        if self.settings.in_step:
            self.create_subscription(UInt32, STEP, self._on_step, LATCHED)
        self.create_subscription(KeyValue, "observation", self._on_observation, LATCHED)
        self.report(OK, "waiting for the first step")

    def _own_policy(self) -> AgentPolicy:
        given = self.settings
        if given.graph:
            return AgentPolicy.model_validate_json(given.graph)
        # Made first, so that whoever finds this node's actions knows to wait for it.
        ids = self.create_publisher(KeyValue, "policy_id", LATCHED)
        if given.policy:
            agents = read_policy(given.policy).agents
        else:
            with ends_at_once():
                agents = plan_mission(given.mission, None, given.horizon).policy.agents
        digest = hashlib.sha256("".join(agent.model_dump_json() for agent in agents).encode())
        ids.publish(KeyValue(key="file" if given.policy else SOLVED, value=digest.hexdigest()[:8]))
        if given.agent >= len(agents):
            raise TandemError(f"agent is {given.agent}; the policy has 0 to {len(agents) - 1}")
        return agents[given.agent]

    def _on_step(self, step: UInt32) -> None:
        self._step = step.data
        self._act()

    def _on_observation(self, observation: KeyValue) -> None:
        self._observation = observation
        if not self.settings.in_step and observation.key.isdecimal():
            self._step = int(observation.key)
        self._act()

    def _act(self) -> None:
        step = self._step
        seen = self._observation.value
        if step is None or self._observation.key != str(step):
            return
        if step == 0:  # in a graph, the first action follows from no observation
            if (self._answered, self._first_seen) != (0, seen):  # a repeat gets the same action
                self._controller = Controller(self._policy, first=seen or None)
            self._first_seen = seen
        elif step == self._answered + 1:
            self._controller.observe(seen)
        elif step != self._answered:
            raise TandemError(
                f"the team is at step {step}, and this planner has missed step "
                f"{self._answered + 1}; start the mission again"
            )
        self._answered = step
        action = self._controller.action
        self._actions.publish(KeyValue(key=str(step), value=action))
        self.report(OK, "planning", step=step, observation=seen, action=action)
