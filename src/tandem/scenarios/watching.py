"""The nodes that look on at a run: its recorder and its viewer."""

import dataclasses
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tandem.follow.people.model import SHA256
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Scenario
from tandem.scenarios.spec import RECORDED, UNTIMED, NodeSpec
from tandem.view.address import free_address
from tandem.view.description import Description

BAGS = "runs/bags"
UNASKED_LIMIT_MB = 2000.0
UNASKED_MB_PER_SECOND = 2.0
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


def watched(specs: list[NodeSpec], resolved: Resolved, watch: Watch) -> list[NodeSpec]:
    """`specs`, with whatever looks on at them."""
    scenario = resolved.scenario
    if scenario.recorded:
        if watch.apart and scenario.has_simulator:
            specs = [spec.with_parameters({RECORDED: True}) for spec in specs]
        specs = [*specs, _recorder(specs, resolved, watch)]  # last, to find the others at once
    if watch.listen is not None:
        viewer = NodeSpec("viewer", "", {"run": _described(resolved), "listen": watch.listen})
        specs = [
            dataclasses.replace(spec, aside=spec.executable.endswith(("_markers", "viewer")))
            for spec in (*specs, viewer.with_parameters(UNTIMED))
        ]
    return specs


def _recorder(specs: list[NodeSpec], resolved: Resolved, watch: Watch) -> NodeSpec:
    scenario = resolved.scenario
    usual_limit = 0.0 if scenario.record else UNASKED_LIMIT_MB
    out = scenario.record if isinstance(scenario.record, str) else BAGS
    # Pictures of people are kept only when someone has asked for them.
    shows_people = any(post.follows_person for post in resolved.posts)
    parameters = {
        "out": str(Path(out).expanduser().absolute()),
        "run": _described(resolved),
        "scenario": scenario.model_dump_json(exclude_none=True),
        "policies": list(_policies(specs)),
        "limit_mb": usual_limit if scenario.record_limit_mb is None else scenario.record_limit_mb,
        "camera_mb_per_second": 0.0 if scenario.record else UNASKED_MB_PER_SECOND,
        "images": bool(scenario.record) or not shows_people,
        "needed": bool(scenario.record),
        "nodes": len(specs) if watch.apart else 0,
    }
    return NodeSpec("recorder", "", parameters | UNTIMED)


def _policies(specs: list[NodeSpec]) -> Iterator[dict[str, str]]:
    for spec in specs:
        given = spec.parameters
        robot = {"robot": spec.namespace}
        if given.get("policy") == "person":  # it has no file but its detector's
            yield robot | ({"file": own} if (own := given.get("detector")) else {"sha256": SHA256})
        elif file := given.get("policy") or given.get("settings", {}).get("start_from"):
            yield robot | {"file": file}
        elif solved := given.get("graph"):
            yield robot | {"sha256": hashlib.sha256(solved.encode()).hexdigest()}


def _described(resolved: Resolved) -> Description:
    scenario = resolved.scenario
    return Description(
        title=f"{scenario.name} on {scenario.backend}",
        simulated=scenario.has_simulator,
        robots=tuple(robot.name for robot in scenario.members),
        posts=resolved.posts,
        arena=resolved.arena,
        options={key: str(value) for key, value in getattr(scenario, "options", {}).items()},
    )
