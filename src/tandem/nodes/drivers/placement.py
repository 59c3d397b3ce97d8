"""Whether a guard runs where it can always reach its robot."""

from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo

from tandem.scenarios.drivers import GuardParameters

FAST_DDS = bytes([0x01, 0x0F])
"""Fast DDS begins each endpoint's id with these, and goes on with two bytes for its computer."""


def why_guard_is_misplaced(node: Node, robot: str, given: GuardParameters, odom_topic: str) -> str:
    """Says so if the robot would drive on without commands, and a network may be in between.

    `node` runs where the guard does. The robot's driver is whoever publishes `odom_topic`.
    """
    if given.body.stops_by_itself or given.onboard:
        return ""
    drivers = node.get_publishers_info_by_topic(odom_topic)
    if all(_on_this_computer(node, driver) for driver in drivers):
        return ""
    words = (
        f"-r __ns:=/{robot} -p robot:=TYPE_OR_FILE -p held:=true" + " -p twist:=true" * given.twist
    )
    return (
        f"{robot} is a {given.body.name}, which drives on if its commands cease, and its driver "
        "does not seem to be on this computer, so a lost link would let it run away. Give it "
        f"`remote: true`, and on its own computer run `guard --ros-args {words}`. If this is its "
        "own computer, give the guard `onboard: true`; if its driver has a time-out, give its "
        "robot file `stops_by_itself: true`"
    )


def _on_this_computer(node: Node, endpoint: TopicEndpointInfo) -> bool:
    """False too where the middleware does not tell."""
    computer = bytes(endpoint.endpoint_gid[:4])
    own = (
        bytes(one.endpoint_gid[:4])
        for one in node.get_publishers_info_by_topic("/parameter_events")
        if (one.node_name, one.node_namespace) == (node.get_name(), node.get_namespace())
    )
    return computer.startswith(FAST_DDS) and set(own) == {computer}
