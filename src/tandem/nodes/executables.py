"""Every node by name, and the entry point that makes each of them an executable."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tandem.errors import TandemError
from tandem.scenarios.domain import isolate
from tandem.util import extras
from tandem.util.interrupts import interrupts

NODES = {
    "simulator": "follow.simulator:SimulatorNode",
    "leader": "follow.leader:LeaderNode",
    "preprocess": "follow.preprocess:PreprocessNode",
    "follow_policy": "follow.policy:PolicyNode",
    "follow_trainer": "follow.trainer:TrainerNode",
    "follow_markers": "follow.markers:MarkersNode",
    "epuck_driver": "drivers.epuck:EpuckNode",
    "robotino_driver": "drivers.robotino:RobotinoNode",
    "nao_driver": "drivers.nao:NaoNode",
    "guard": "drivers.guard:GuardNode",
    "simulated_guard": "drivers.simulated_guard:SimulatedGuardNode",
    "follow_score": "follow.score:ScoreNode",
    "follow_report": "follow.report:ReportNode",
    "overhead_camera": "overhead.camera:CameraNode",
    "tracker": "overhead.tracker:TrackerNode",
    "grid_simulator": "mission.grid_simulator:GridSimulatorNode",
    "planner": "mission.planner:PlannerNode",
    "navigator": "mission.grid_navigator:GridNavigatorNode",
    "grid_markers": "mission.markers:GridMarkersNode",
    "building_simulator": "mission.building_simulator:BuildingSimulatorNode",
    "building_navigator": "mission.building_navigator:BuildingNavigatorNode",
    "building_markers": "mission.markers:BuildingMarkersNode",
    "supervisor": "drivers.supervisor:SupervisorNode",
    "transforms": "watching.transforms:TransformsNode",
    "recorder": "watching.recorder:RecorderNode",
    "viewer": "watching.viewer:ViewerNode",
}
ONLOOKERS = ("recorder", "viewer")
OBEYING_NODES = tuple(name for name in NODES if name.endswith(("driver", "guard", "simulator")))
"""Those that act on velocity commands, each through a motion guard."""


def import_with_ros(module: str) -> ModuleType:
    """Import a module of this package, or say what to install."""
    # Nodes share a few cores, and idle pools of threads spin.
    for pool in "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS":
        os.environ.setdefault(pool, "1")
    with extras.explaining_missing_libraries():
        return importlib.import_module(f"tandem.nodes.{module}")


def node_class(executable: str) -> Any:
    module, _, name = NODES[executable].partition(":")
    return getattr(import_with_ros(module), name)


def main() -> None:
    """Run the node that this executable is named for."""
    serve(Path(sys.argv[0]).name)


def serve(executable: str, make: Callable[..., Any] | None = None) -> None:
    """Run one node, or what `make` makes of it, with this process's ROS arguments."""
    # A node that ends by itself may be told to end while it is already on its way out.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with interrupts() as interrupted:
            kind = node_class(executable)
            if kind.STAYS_LOCAL and "ROS_AUTOMATIC_DISCOVERY_RANGE" not in os.environ:
                isolate()

            def guarded(**options: Any) -> Any:
                node = (make or kind)(**options)
                if node.moves_robots:
                    interrupted.guard_robots()
                node.start_watchdog()
                return node

            import_with_ros("process.runner").run_alone(
                guarded, sys.argv, interrupted, gives_verdict=True
            )
    except TandemError as error:
        sys.exit(f"error: {error}")
