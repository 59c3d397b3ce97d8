"""The nodes that look on at a run: its report's writer, its recorder and its viewer."""

import dataclasses
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tandem.follow.task.team import Lineup
from tandem.scenarios.prepare import Following, Prepared
from tandem.scenarios.schema import Scenario
from tandem.scenarios.spec import RECORDED, UNTIMED, NodeSpec
from tandem.view.address import free_address
from tandem.view.description import Description, Post

BAGS = "runs/bags"
UNASKED_LIMIT_MB, UNASKED_MB_PER_SECOND = 2000.0, 2.0
"""For a run that nobody asked to record. The rate is each camera's: a raw ceiling one sends 37."""


class Watch(NamedTuple):
    listen: str | None = None
    """Where the viewer listens, if there is to be one. Empty is the usual place."""
    apart: bool = False
    """Every node has a process of its own."""

    def check(self, scenario: Scenario) -> None:
        """Refuse what would fail, before any robot is called or any problem solved."""
        if self.listen is not None:
            free_address(self.listen)
        if isinstance(scenario.record, str):
            from tandem.bags.writer import check_unused

            check_unused(Path(scenario.record).expanduser())


UNWATCHED = Watch()


def watched(specs: list[NodeSpec], prepared: Prepared, watch: Watch) -> list[NodeSpec]:
    """`specs`, with whatever looks on at them."""
    cast, scenario = prepared.cast, prepared.cast.scenario
    if isinstance(cast, Following) and cast.scenario.report and not cast.scenario.training:
        specs = _reported(specs, cast)
    if scenario.recorded:
        if watch.apart and scenario.simulated:
            specs = [_given(spec, {RECORDED: True}) for spec in specs]
        specs = [*specs, _recorder(specs, prepared, watch)]  # last, to find the others at once
    if watch.listen is not None:
        viewer = NodeSpec("viewer", "", {"run": _described(prepared), "listen": watch.listen})
        specs = [
            dataclasses.replace(spec, aside=spec.executable.endswith(("_markers", "viewer")))
            for spec in (*specs, _given(viewer, UNTIMED))
        ]
    return specs


def _given(spec: NodeSpec, parameters: dict[str, Any]) -> NodeSpec:
    return dataclasses.replace(spec, parameters=spec.parameters | parameters)


def _reported(specs: list[NodeSpec], cast: Following) -> list[NodeSpec]:
    """By whichever node knows best where the robots are."""
    scenario = cast.scenario
    out = {"out": str(Path(scenario.out).expanduser().absolute())}
    if not (scenario.simulated or scenario.tracker):
        return [*specs, NodeSpec("follow_report", "", dict(cast.team) | out)]
    writer = "simulator" if scenario.simulated else "follow_score"
    return [_given(spec, out) if spec.executable == writer else spec for spec in specs]


def _recorder(specs: list[NodeSpec], prepared: Prepared, watch: Watch) -> NodeSpec:
    scenario = prepared.cast.scenario
    usual_limit = 0.0 if scenario.record else UNASKED_LIMIT_MB
    out = scenario.record if isinstance(scenario.record, str) else BAGS
    parameters = {
        "out": str(Path(out).expanduser().absolute()),
        "run": _described(prepared),
        "scenario": scenario.model_dump_json(exclude_none=True),
        "policies": list(_policies(specs)),
        "limit_mb": usual_limit if scenario.record_limit_mb is None else scenario.record_limit_mb,
        "camera_mb_per_second": 0.0 if scenario.record else UNASKED_MB_PER_SECOND,
        "needed": bool(scenario.record),
        "nodes": len(specs) * watch.apart,
    }
    return NodeSpec("recorder", "", parameters | UNTIMED)


def _policies(specs: list[NodeSpec]) -> Iterator[dict[str, str]]:
    for spec in specs:
        given, robot = spec.parameters, {"robot": spec.namespace}
        if file := given.get("policy") or given.get("settings", {}).get("start_from"):
            yield robot | {"file": file}
        elif solved := given.get("graph"):
            yield robot | {"sha256": hashlib.sha256(solved.encode()).hexdigest()}


def _described(prepared: Prepared) -> Description:
    cast, scenario = prepared.cast, prepared.cast.scenario
    return Description(
        title=f"{scenario.task} on {scenario.backend}",
        simulated=scenario.simulated,
        robots=tuple(robot.name for robot in scenario.members),
        posts=tuple(_posts(cast)) if isinstance(cast, Following) else (),
        arena=prepared.arena,
    )


def _posts(cast: Following) -> Iterator[Post]:
    team = cast.team
    # Other cameras are not ideal ones, and a second listener would double a robot's Wi-Fi traffic.
    images = "image_raw" if cast.scenario.backend in ("physics", "kinematic") else "stack"
    for name, ahead, task in zip(team.robots[1:], Lineup(team).ahead, team.tasks, strict=True):
        yield Post(
            name=name,
            follows=team.robots[ahead],
            goal=(task.formation.goal.real, task.formation.goal.imag),
            images=f"/{name}/camera/{images}",
            camera=task.mounted,
            leader_size=(task.leader_robot.reach, task.leader_robot.size.height),
        )
