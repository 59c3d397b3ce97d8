"""Start any scenario's nodes, each in a process of its own. The other launch files include this.

`ros2` runs this file on the system's Python, which lacks the libraries in Tandem's .venv. So it
imports nothing of Tandem's, and asks the executable `launch_helper` which nodes to start.
"""

import json
import signal
import subprocess
import threading
from contextlib import contextmanager

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
    TimerAction,
    UnsetEnvironmentVariable,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

ARGUMENTS = {
    "backend": "physics, kinematic, coppeliasim, hardware or external. Empty keeps the file's.",
    "coppeliasim": "CoppeliaSim's address, if not tcp://127.0.0.1:23000.",
    "seed": "Chooses the scene and the start.",
    "seconds": "When to end, in simulated time where there is a simulator; 0 is never.",
    "speed": "Simulated seconds per real second: 1 unless given, and 0 for as many as possible.",
    "discovery": "localhost (the default with a simulator), or environment to reach other hosts.",
    "record": "A new .mcap file, true for one in runs/bags, or false. Empty records only hardware.",
    "view": "true opens the live page. PORT or HOST:PORT also says where it listens.",
}


def start_helper(context):
    """Returns its process, which holds a simulation's ROS domain, and its answer."""
    executable = ExecutableInPackage("launch_helper", "tandem").perform(context)
    arguments = {k: v for k, v in context.launch_configurations.items() if isinstance(v, str)}
    command = executable, json.dumps(arguments)
    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with ending_at_once(helper):
        answer = json.loads(helper.stdout.readline() or "{}")
    if "nodes" not in answer:
        helper.communicate()
        raise RuntimeError(answer.get("error", f"{executable} has ended"))
    return helper, answer


@contextmanager
def ending_at_once(helper):
    """Launch heeds no signal while it waits for the helper, and solving can take a minute."""

    def end(number, _frame):
        helper.kill()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    handlers = {number: signal.signal(number, end) for number in numbers}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def shut_down(_event, context):
    return None if context.is_shutdown else [Shutdown()]


def start(context):
    helper, answer = start_helper(context)

    def end_helper(_event, _context):
        if helper.returncode is None:
            helper.communicate()

    actions = [RegisterEventHandler(OnShutdown(on_shutdown=end_helper))]
    actions += [SetEnvironmentVariable(name, value) for name, value in answer["set"].items()]
    actions += map(UnsetEnvironmentVariable, answer["unset"])
    if answer["time_limit"]:
        actions.append(TimerAction(period=float(answer["time_limit"]), actions=[Shutdown()]))
    for node in answer["nodes"]:
        typed = {k: ParameterValue(v, value_type=type(v)) for k, v in node["parameters"].items()}
        actions.append(
            Node(
                package="tandem",
                executable=node["executable"],
                namespace=node["namespace"],
                parameters=[typed],
                remappings=list(node["remaps"].items()),
                output="screen",
                on_exit=shut_down if node["ends_the_run"] else None,
            )
        )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", answer["rviz"]],
        parameters=[{"use_sim_time": answer["use_sim_time"]}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [*actions, rviz]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "scenario",
                default_value="follow",
                description="A scenario file, or a shipped one's name.",
            ),
            DeclareLaunchArgument("rviz", default_value="false", description="Also open RViz."),
            *(
                DeclareLaunchArgument(name, default_value="", description=about)
                for name, about in ARGUMENTS.items()
            ),
            OpaqueFunction(function=start),
        ]
    )
