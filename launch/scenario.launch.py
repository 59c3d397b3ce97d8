"""Start any scenario's nodes, each in a process of its own. The other launch files include this."""

import functools
import math
import time

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
    TimerAction,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from tandem import settings
from tandem.scenarios import graph
from tandem.scenarios.domain import claim_for_simulation
from tandem.scenarios.loading import SHIPPED, load_scenario, resolve
from tandem.scenarios.watching import Watch
from tandem.util.interrupts import ends_at_once

# Launch arguments that change a scenario, and the key that each changes. Empty changes nothing.
KEYS = {
    **{key: key for key in ("backend", "seed", "seconds", "speed", "discovery", "coppeliasim")},
    "record": "record",
    **{key: key for key in ("policy", "robot", "camera", "followers")},
    "leader": "leader_robot",
    **{key: key for key in ("diameter", "cell", "map")},
    **{key: f"training.{key}" for key in ("out", "mode")},
    **{key: f"training.settings.{key}" for key in ("recipe", "steps")},
}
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


def end(spec, exit_event, context):
    """When any node ends, all do, but for those that only draw."""
    return None if context.is_shutdown or spec.aside or not spec.essential else [Shutdown()]


@ends_at_once()  # launch heeds no signal until this returns, and solving can take a minute
def start(context):
    given, began = context.launch_configurations, time.time()
    changes = settings.nested({key: given[name] for name, key in KEYS.items() if given.get(name)})
    scenario = load_scenario(given["scenario"], changes)
    view = given["view"].strip().lower()
    watch = Watch({"": None, "false": None, "true": ""}.get(view, view), apart=True)
    watch.check(scenario)
    scenario.limit_discovery()  # the nodes inherit this environment
    environment = {}
    endings = []
    if scenario.has_simulator:
        claim, domain = claim_for_simulation(f"the launch of {given['scenario']}")
        environment = {"ROS_DOMAIN_ID": domain}
        endings.append(RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: claim.close())))
    if scenario.time_limit < math.inf:
        endings.append(TimerAction(period=scenario.time_limit, actions=[Shutdown()]))
    nodes = [
        Node(
            package="tandem",
            executable=spec.executable,
            namespace=spec.namespace,
            parameters=[
                {
                    key: ParameterValue(v, value_type=type(v))
                    for key, v in spec.ros_parameters().items()
                }
            ],
            remappings=list(spec.remaps.items()),
            output="screen",
            on_exit=functools.partial(end, spec),
        )
        for spec in graph.nodes_for(resolve(scenario).prepared(), 1.0, began, watch)
    ]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(SHIPPED / f"{scenario.view}.rviz")],
        parameters=[{"use_sim_time": scenario.has_simulator}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    variables = [SetEnvironmentVariable(*pair) for pair in environment.items()]
    return [*variables, *endings, *nodes, rviz]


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
