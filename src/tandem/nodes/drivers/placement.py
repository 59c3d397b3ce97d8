"""Whether a guard runs where it can always reach its robot."""

import functools
import time
import uuid

from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo
from std_msgs.msg import Empty

from tandem.errors import TandemError
from tandem.scenarios.drivers import GuardParameters

FAST_DDS = bytes([0x01, 0x0F])
"""Fast DDS begins each endpoint's id with these, and goes on with two bytes for its computer."""
LISTING_TIMEOUT = 5.0


def why_guard_is_misplaced(node: Node, robot: str, given: GuardParameters, odom_topic: str) -> str:
    """Says so if the robot would drive on without commands, and a network may be in between.

    `node` runs where the guard does. The robot's driver is whoever publishes `odom_topic`.
    """
    if given.body.stops_by_itself or given.onboard:
        return ""
    computers = set(map(_computer_of, node.get_publishers_info_by_topic(odom_topic)))
    if all(one.startswith(FAST_DDS) and one == _this_computer(node) for one in computers):
        return ""
    words = f"-r __ns:=/{robot} -p robot:=TYPE_OR_FILE -p held:=true"
    if given.twist:
        words += " -p twist:=true"
    return (
        f"{robot} is a {given.body.name}, which drives on if its commands cease, and its driver "
        "does not seem to be on this computer, so a lost link would let it run away. Give it "
        f"`remote: true`, and on its own computer run `guard --ros-args {words}`. If this is its "
        "own computer, give the guard `onboard: true`; if its driver has a time-out, give its "
        "robot file `stops_by_itself: true`"
    )


@functools.lru_cache(maxsize=1)
def _this_computer(node: Node) -> bytes:
    """How the ids of this computer's endpoints begin. Another node may have `node`'s name."""
    publisher = node.create_publisher(Empty, f"/_tandem_{uuid.uuid4().hex}", 1)
    deadline = time.monotonic() + LISTING_TIMEOUT
    while not (found := node.get_publishers_info_by_topic(publisher.topic_name)):
        if time.monotonic() > deadline:
            raise TandemError(
                f"DDS has not listed this node's own publisher after {LISTING_TIMEOUT:g} s, so the "
                "guard cannot tell whether it is on the robot; if it is, give it `onboard: true`"
            )
        time.sleep(0.001)  # Fast DDS lists it from a thread of its own
    node.destroy_publisher(publisher)
    return _computer_of(found[0])


def _computer_of(endpoint: TopicEndpointInfo) -> bytes:
    return bytes(endpoint.endpoint_gid[:4])
