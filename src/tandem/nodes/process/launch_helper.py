"""Prepares a scenario for scenario.launch.py, whose Python lacks Tandem's libraries.

`ros2 launch` runs on the system's Python, and this executable on the nodes'. It takes the launch
arguments as JSON, and answers with one line of JSON: the nodes to start, or an error. Then it keeps
the simulation's claim on its ROS domain until its standard input closes. A line there is the index
of a driver that was killed, and is answered once that driver's robot has been told to stop.
"""

import json
import math
import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from pydantic import JsonValue

from tandem import settings
from tandem.errors import TandemError
from tandem.nodes.process.children import stop_abandoned
from tandem.scenarios import graph
from tandem.scenarios.domain import claim_for_simulation
from tandem.scenarios.loading import SHIPPED, load_scenario
from tandem.scenarios.prepare import cast_of, prepare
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
    with ExitStack() as claims, suppress(BrokenPipeError):
        try:
            with ends_at_once():
                specs, launch = _prepare(json.loads(sys.argv[1]), claims)
        except TandemError as error:
            print(json.dumps({"error": str(error)}), file=answers)
            return
        # It must outlive the nodes, which Ctrl-C and a closed terminal also reach.
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
            signal.signal(number, signal.SIG_IGN)
        print(json.dumps(launch), file=answers)
        for index in sys.stdin:
            stop_abandoned(specs[int(index)])
            print("stopped", file=answers)


def _prepare(arguments: Mapping[str, str], claims: ExitStack) -> tuple[list[NodeSpec], JsonValue]:
    began = time.time()
    inherited = dict(os.environ)
    changes = {key: arguments[name] for name, key in SCENARIO_KEYS.items() if arguments.get(name)}
    scenario = load_scenario(arguments["scenario"], settings.nested(changes))
    view = arguments["view"].strip().lower()
    watch = Watch({"": None, "false": None, "true": ""}.get(view, view), apart=True)
    watch.check(scenario)
    scenario.limit_discovery()
    if scenario.simulated:
        holder = f"the launch of {arguments['scenario']}"
        claim, os.environ["ROS_DOMAIN_ID"] = claim_for_simulation(holder)
        claims.callback(claim.close)
    launch: dict[str, JsonValue] = {
        "set": {name: value for name, value in os.environ.items() if inherited.get(name) != value},
        "unset": [name for name in inherited if name not in os.environ],
        "time_limit": scenario.time_limit if scenario.time_limit < math.inf else None,
        "rviz": str(SHIPPED / f"{scenario.view}.rviz"),
        "use_sim_time": scenario.simulated,
    }
    specs = graph.nodes_for(prepare(cast_of(scenario)), 1.0, began, watch)
    launch["nodes"] = [_describe(spec) for spec in specs]
    return specs, launch


def _describe(spec: NodeSpec) -> JsonValue:
    return {
        "executable": spec.executable,
        "namespace": spec.namespace,
        "parameters": {**spec.ros_parameters()},
        "remaps": {**spec.remaps},
        "is_driver": spec.own_process,
        "only_draws": spec.aside,
    }
