"""How the followers are doing, for a leader that must not leave them behind."""

from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.node import Node

from tandem.nodes.base import ERROR, STANDING, Silence
from tandem.nodes.commands import CommandReceiver
from tandem.nodes.topics import sensor_qos
from tandem.scenarios.schema import Robot


class FollowerWatch:
    def __init__(self, node: Node, followers: Sequence[Robot], timeout: float) -> None:
        self._names = {robot.name for robot in followers}
        self._faults: dict[str, str] = {}
        self._silences: dict[str, Silence] = {}
        if followers:
            node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        for robot in followers:
            self._listen_to(node, robot, timeout)

    @property
    def fault(self) -> str:
        silent = [
            f"nothing on {topic}"
            for topic, silence in self._silences.items()
            if silence.too_long or not silence.ever_heard
        ]
        return next(filter(None, [*self._faults.values(), *silent]), "")

    def _listen_to(self, node: Node, robot: Robot, timeout: float) -> None:
        """A node that is killed reports nothing, but its topic falls silent."""
        commands = f"/{robot.name}/cmd_vel"
        odometry = f"/{robot.name}/odom"
        controller = self._silences[commands] = Silence(timeout)
        driver = self._silences[odometry] = Silence(timeout)
        CommandReceiver(node, commands, robot.twist, lambda *_: controller.heard())
        node.create_subscription(Odometry, odometry, lambda _: driver.heard(), sensor_qos(False))

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.hardware_id in self._names:
                faulty = status.level >= ERROR or STANDING in status.values
                says = f"{status.name} says '{status.message}'"
                self._faults[status.name] = says if faulty else ""
