"""Both ends of `formation`, on which a follower says where it is keeping which robot."""

import functools

from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.node import Node

from tandem.follow.task.team import Lineup
from tandem.nodes.messages import frame_of, to_header
from tandem.nodes.topics import LATCHED

TOPIC = "formation"


def to_formation(stamp: int, follower: str, follows: str, goal: complex) -> TransformStamped:
    return TransformStamped(
        header=to_header(stamp, frame_of(follower, "base_link")),
        child_frame_id=frame_of(follows, "base_link"),
        transform=Transform(translation=Vector3(x=goal.real, y=goal.imag)),
    )


def track_formations(node: Node, lineup: Lineup) -> None:
    """Change `lineup` as its followers do."""

    def on_formation(name: str, message: TransformStamped) -> None:
        goal = complex(message.transform.translation.x, message.transform.translation.y)
        if abs(goal) > 0.01:
            lineup.change(name, message.child_frame_id.partition("/")[0], goal)

    for name in lineup.names[1:]:
        callback = functools.partial(on_formation, name)
        node.create_subscription(TransformStamped, f"/{name}/{TOPIC}", callback, LATCHED)
