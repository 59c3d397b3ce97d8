"""The planners' actions, passed on only while they are parts of one team policy."""

import functools
from collections.abc import Callable, Sequence

from diagnostic_msgs.msg import KeyValue
from rclpy.node import Node

from tandem.errors import TandemError
from tandem.nodes.mission.wiring import SOLVED
from tandem.nodes.topics import LATCHED


class Actions:
    """Calls `callback(robot, step, action)`.

    A search is repeatable, but planners may have been given different problems, and computers may
    round differently. Parts of two policies would send the robots to two meeting places.
    """

    def __init__(
        self, node: Node, robots: Sequence[str], callback: Callable[[str, int, str], None]
    ) -> None:
        self._node = node
        self._callback = callback
        self._ids: dict[str, KeyValue] = {}
        self._early: dict[str, KeyValue] = {}
        for robot in robots:
            for topic, on in ("policy_id", self._on_id), ("action", self._on_action):
                heard = functools.partial(on, robot)
                node.create_subscription(KeyValue, f"/{robot}/{topic}", heard, LATCHED)

    def _on_id(self, robot: str, policy: KeyValue) -> None:
        self._ids[robot] = policy
        ids = self._ids.values()
        if len({one.value for one in ids}) > 1 and any(one.key == SOLVED for one in ids):
            found = ", ".join(f"{name} has {one.value}" for name, one in sorted(self._ids.items()))
            raise TandemError(
                f"the planners have different team policies: {found}; give each the same mission "
                "and horizon, or one file from `tandem plan solve` as its policy"
            )
        if action := self._early.pop(robot, None):
            self._on_action(robot, action)

    def _on_action(self, robot: str, action: KeyValue) -> None:
        if robot not in self._ids and self._node.count_publishers(f"/{robot}/policy_id"):
            self._early[robot] = action
        elif action.key.isdecimal():
            self._callback(robot, int(action.key), action.value)
