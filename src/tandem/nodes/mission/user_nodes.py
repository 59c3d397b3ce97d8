"""The navigator's side of the user's own sensor nodes and services."""

import functools

from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from tandem.missions.navigator import Navigator
from tandem.nodes.topics import sensor_qos


class UserNodes:
    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._navigator = navigator
        mission, robots = navigator.mission, navigator.names
        for name in robots if mission.sensor else ():
            heard = functools.partial(self._heard, name)
            node.create_subscription(
                String, f"/{name}/{mission.sensor}", heard, sensor_qos(False, 1)
            )
        self._clients = {
            (name, job): node.create_client(Trigger, f"/{name}/{service}")
            for name in robots
            for job, service in mission.services.items()
        }
        self._asked: set[str] = set()

    def call(self) -> None:
        """Each service that the navigator waits for, once."""
        for name, job in self._navigator.calls.items():
            if name not in self._asked and (client := self._clients[name, job]).service_is_ready():
                self._asked.add(name)
                answer = client.call_async(Trigger.Request())
                answer.add_done_callback(functools.partial(self._answered, name))

    def _heard(self, name: str, reading: String) -> None:
        self._navigator.add_sensor_reading(name, reading.data)

    def _answered(self, name: str, answer: Future) -> None:
        self._asked.discard(name)
        self._navigator.add_service_answer(name, answer.result().success, answer.result().message)
