import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from support import wait_for
from tandem.nodes.process.runner import maker
from tandem.nodes.topics import RELIABLE
from tandem.scenarios.spec import NodeSpec


class Bench:
    """Real nodes in this process, and a probe node that talks to them over DDS."""

    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.probe = rclpy.create_node("probe", context=self.context)
        self.executor.add_node(self.probe)
        self.nodes = []
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics", 100)

    def start(self, executable, namespace="", **parameters):
        self.nodes.append(maker(NodeSpec(executable, namespace, parameters))(context=self.context))
        self.executor.add_node(self.nodes[-1])
        return self.nodes[-1]

    def listen(self, kind, topic, qos=RELIABLE):
        """A list that fills with the topic's messages."""
        heard = []
        self.probe.create_subscription(kind, topic, heard.append, qos)
        return heard

    def publisher(self, kind, topic, qos=RELIABLE):
        """A publisher that something has subscribed to."""
        publisher = self.probe.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def spin(self):
        self.executor.spin_once(timeout_sec=0.01)

    def until(self, condition, step=None):
        """Spin, and call `step` between turns, until `condition` holds."""

        def turn():
            self.spin()
            if step:
                step()

        return wait_for(condition, turn, lambda: str(self.statuses()))

    def statuses(self):
        """Each node's latest message on /diagnostics."""
        return {s.name: s.message for array in self._diagnostics for s in array.status}

    def close(self):
        try:
            for node in self.nodes:
                node.close()
        finally:
            self.executor.shutdown()
            for node in (*self.nodes, self.probe):
                node.destroy_node()
            self.context.try_shutdown()


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    """Runs leave reports and recordings."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.close()
