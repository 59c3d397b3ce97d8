"""What the nodes of a mission agree on: how a decision is passed around, and how AMCL is heard.

A robot's `observation` and `action` are each a KeyValue, of the decision's number and a name from
the model. On a grid, `/step` carries that number for the whole team. All three are latched. So is a
planner's `policy_id`: a KeyValue of SOLVED or "file", and a digest of its team policy.
"""

import math
from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node

from tandem.nodes.topics import LATCHED, sensor_qos

STEP = "/step"
SOLVED = "solved"
TRUTH = "/truth"
"""From a simulator, latched: the judge's `Truth` as JSON in a String."""


def on_amcl_poses(
    node: Node, topic: str, callback: Callable[[PoseWithCovarianceStamped], None]
) -> None:
    """AMCL latches its pose. Other localisers, such as slam_toolbox, do not, so hear both ways."""
    last = None

    def once(message: PoseWithCovarianceStamped) -> None:
        nonlocal last
        if message != last:
            last = message
            callback(message)

    quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
    for qos in LATCHED, sensor_qos(False, 1):
        node.create_subscription(PoseWithCovarianceStamped, topic, once, qos, event_callbacks=quiet)


def stds_of(message: PoseWithCovarianceStamped) -> tuple[float, float]:
    """The standard deviations of the less sure coordinate, and of the yaw."""
    x, y, *_, yaw = abs(message.pose.covariance.reshape(6, 6).diagonal())
    return math.sqrt(max(x, y)), math.sqrt(yaw)
