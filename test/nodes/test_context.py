import subprocess
import sys

from support import PATIENCE

STUCK = """
import ctypes
from rclpy.node import Node
from tandem.nodes import context

class Stuck(Node):
    def destroy_node(self):
        super().destroy_node()
        ctypes.PyDLL(None).sleep(1000)  # with Python's lock held

context.LEAVING = 0.5
with context.ros_context() as ros:
    context.destroy(Stuck("stuck", context=ros))
"""


def test_a_process_ends_even_if_its_node_never_leaves():
    command = sys.executable, "-c", STUCK
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "in destroy_node" in done.stderr
