"""Each node's processor time and memory, in a process of its own. Run it under `taskset -c 0`."""

import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import psutil
from rosgraph_msgs.msg import Clock

from harness import row, run_parts, table
from tandem.nodes.context import lone_node, spin_for
from tandem.scenarios import domain, graph
from tandem.scenarios.loading import load_scenario, resolve

sys.path.append(str(Path(__file__).parents[1] / "test"))
from emulators.building import turtlebots_in
from support import tandem
from tandem.missions.building.site import Building

SECONDS = 6
HEADINGS = "Scenario", "Node", "Share of a core", "Memory (MB)", "Of that, its own (MB)"


def start_nodes(stack, scenario):
    """Returns one process of each kind."""
    processes = {}
    for spec in graph.nodes_for(resolve(scenario).prepared(), default_speed=1.0):
        if spec.launch_only:
            continue
        words = [sys.executable, "-c", "from tandem.nodes.executables import *; serve(sys.argv[1])"]
        words += [spec.executable, "--ros-args", "-r", f"__ns:=/{spec.namespace}"]
        words += spec.remap_arguments
        for name, value in spec.ros_parameters().items():
            words += ["-p", f"{name}:={json.dumps(value)}"]
        process = stack.enter_context(psutil.Popen(words))
        stack.callback(process.terminate)
        processes[spec.executable] = process
    return processes


def measure(name, processes, now, wait):
    """`now` gives the robots' time, which in a simulation may run slow."""
    began = now()
    before = {kind: sum(process.cpu_times()[:2]) for kind, process in processes.items()}
    while now() - began < SECONDS:
        wait(0.5)
    for kind, process in processes.items():
        share = (sum(process.cpu_times()[:2]) - before[kind]) / (now() - began)
        memory = process.memory_full_info()
        row(name, f"`{kind}`", f"{share:.0%}", memory.rss // 10**6, memory.uss // 10**6)


def simulated():
    table(*HEADINGS)
    for name, changes in {
        "follow": {"tracker": {}},
        "indoors": {"backend": "kinematic"},
        "person": {},
    }.items():
        measure_simulation(name, changes | {"report": False})


def measure_simulation(name, changes):
    with ExitStack() as stack:
        probe = stack.enter_context(lone_node("probe"))
        times = [0.0]
        probe.create_subscription(
            Clock, "/clock", lambda m: times.append(m.clock.sec + m.clock.nanosec / 1e9), 1
        )
        processes = start_nodes(stack, load_scenario(name, changes))
        while times[-1] < 4:
            assert all(process.poll() is None for process in processes.values())
            spin_for(probe, 0.5)
        measure(f"`{name}`", processes, lambda: times[-1], lambda seconds: spin_for(probe, seconds))


def hardware():
    """`office`, against emulated TurtleBot 4s."""
    table(*HEADINGS)
    scenario = load_scenario("office", {"backend": "hardware"})
    with ExitStack() as stack:
        turtlebots_in(stack, Building.of(scenario.mission))
        processes = start_nodes(stack, scenario)
        time.sleep(25)
        tandem("stop", "--release")
        measure("`office`", processes, time.monotonic, time.sleep)


if __name__ == "__main__":
    domain.isolate()  # the robots are released, and must be no real ones
    os.environ["ROS_DOMAIN_ID"] = str(domain.private_domain())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = folder
        run_parts(simulated, hardware)
