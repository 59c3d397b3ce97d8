"""Prepares a scenario for scenario.launch.py, whose Python lacks Tandem's libraries.

`ros2 launch` runs on the system's Python, and this executable on the nodes'. It takes the launch
arguments as JSON, and answers with one line of JSON: the nodes to start, or an error. Then it keeps
the simulation's claim on its ROS domain until its standard input closes.
"""

import json
import math
import os
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from pydantic import JsonValue

from tandem import settings
from tandem.errors import TandemError
from tandem.scenarios import graph
from tandem.scenarios.domain import claim_for_simulation
from tandem.scenarios.loading import SHIPPED, load_scenario, resolve
from tandem.scenarios.spec import NodeSpec
from tandem.scenarios.watching import Watch
from tandem.util.interrupts import ends_at_once

_SAME_NAME = "backend seed seconds speed discovery coppeliasim record policy robot camera followers"
SCENARIO_KEYS = {
    **{key: key for key in (*_SAME_NAME.split(), "diameter", "cell", "map")},
    "leader": "leader_robot",
    "out": "training.out",
    "mode": "training.mode",
    "recipe": "training.settings.recipe",
    "steps": "training.settings.steps",
}
"""The scenario key that each launch argument changes. An empty argument changes nothing."""


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a user's task prints is no answer
    with ExitStack() as claims, ends_at_once(), suppress(BrokenPipeError):
        try:
            answer = _prepare(json.loads(sys.argv[1]), claims)
        except TandemError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers)
        sys.stdin.read()


def _prepare(arguments: Mapping[str, str], claims: ExitStack) -> JsonValue:
    began = time.time()
    inherited = dict(os.environ)
    changes = {key: arguments[name] for name, key in SCENARIO_KEYS.items() if arguments.get(name)}
    scenario = load_scenario(arguments["scenario"], settings.nested(changes))
    view = arguments["view"].strip().lower()
    watch = Watch({"": None, "false": None, "true": ""}.get(view, view), apart=True)
    watch.check(scenario)
    scenario.limit_discovery()
    if scenario.has_simulator:
        holder = f"the launch of {arguments['scenario']}"
        claim, os.environ["ROS_DOMAIN_ID"] = claim_for_simulation(holder)
        claims.callback(claim.close)
    launch: dict[str, JsonValue] = {
        "set": {name: value for name, value in os.environ.items() if inherited.get(name) != value},
        "unset": [name for name in inherited if name not in os.environ],
        "time_limit": scenario.time_limit if scenario.time_limit < math.inf else None,
        "rviz": str(SHIPPED / f"{scenario.view}.rviz"),
        "use_sim_time": scenario.has_simulator,
    }
    resolved = resolve(scenario)
    graph.drivers_for(resolved, began)  # a wrong address is told before anything is solved
    specs = graph.nodes_for(resolved.prepared(), 1.0, began, watch)
    launch["nodes"] = [_describe(spec) for spec in specs]
    return launch


def _describe(spec: NodeSpec) -> JsonValue:
    return {
        "executable": spec.executable,
        "namespace": spec.namespace,
        "parameters": {**spec.ros_parameters()},
        "remaps": {**spec.remaps},
        "ends_the_run": spec.essential and not spec.aside,
    }
