"""The list of nodes of a scenario: its task's own, and those that every task needs."""

import dataclasses

from tandem.scenarios.drivers import (
    GUARDED,
    SimulatedGuardParameters,
    SupervisorParameters,
    driver_nodes,
)
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Scenario
from tandem.scenarios.spec import NodeSpec
from tandem.scenarios.watching import UNWATCHED, Watch, watched


def drivers_for(resolved: Resolved, began: float) -> list[NodeSpec]:
    """Those of `nodes_for` that need a process of their own."""
    return [_completed(spec, resolved.scenario, began) for spec in driver_nodes(resolved.drivers)]


def nodes_for(
    resolved: Resolved, default_speed: float, began: float = 0.0, watch: Watch = UNWATCHED
) -> list[NodeSpec]:
    """`resolved` must be prepared. `default_speed` is for a simulator whose scenario gives none.

    `began` is when the user started the run, in Unix time. A release since then is meant for it,
    though some of its nodes may not have been there to hear that.
    """
    scenario = resolved.scenario
    specs = resolved.nodes(default_speed)
    if scenario.real:
        supervisor = SupervisorParameters(
            robots=tuple(robot.name for robot, _ in resolved.commanded),
            tolerance=resolved.tracker_tolerance,
            judges=not resolved.robots_fail_alone,
        )
        specs.insert(0, NodeSpec.of("supervisor", supervisor))
    remaps = _remaps(resolved)
    specs = [dataclasses.replace(spec, remaps=remaps | spec.remaps) for spec in specs]
    specs += driver_nodes(resolved.drivers)
    for robot, body in resolved.commanded:
        if resolved.is_guarded(robot.name) and not scenario.real:
            guard = SimulatedGuardParameters(
                robot=body, twist=robot.twist, scan_topic=robot.scan_topic
            )
            specs.append(NodeSpec.of("simulated_guard", guard, robot.name))
    return [_completed(spec, scenario, began) for spec in watched(specs, resolved, watch)]


def _remaps(resolved: Resolved) -> dict[str, str]:
    """From the topics that nodes use by default to those that these robots have."""
    remaps: dict[str, str] = {}
    for robot in () if resolved.scenario.has_simulator else resolved.scenario.members:
        remaps |= robot.remaps
        if resolved.is_guarded(robot.name):
            remaps[f"/{robot.name}/cmd_vel"] = f"/{robot.name}/{GUARDED}"
    return remaps


def _completed(spec: NodeSpec, scenario: Scenario, began: float) -> NodeSpec:
    start = {"began": began} if spec.parameters.get("held") else {}
    parameters = {"use_sim_time": scenario.has_simulator} | spec.parameters | start
    return dataclasses.replace(spec, parameters=parameters)
