"""Starting and ending ROS in this process."""

import faulthandler
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from tandem.errors import TandemError

DISCOVERY = 3.5
"""Seconds in which a new node finds all others: one whose greeting is lost repeats it after 3."""
LEAVING = 10.0
"""Seconds that DDS gets to remove a node."""


@contextmanager
def ros_context(argv: Sequence[str] = ()) -> Iterator[Any]:
    if os.environ.get("ROS_DISCOVERY_SERVER"):
        # A plain client learns only of its own topics' peers, and nodes here judge the whole graph.
        os.environ["ROS_SUPER_CLIENT"] = "TRUE"
    context = rclpy.Context()
    try:
        # The handlers that rclpy would install end the context before a node can send its zero.
        rclpy.init(args=list(argv), context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise TandemError(f"ROS did not start: {error}") from error
    try:
        yield context
    finally:
        context.try_shutdown()


@contextmanager
def lone_node(name: str) -> Iterator[Node]:
    """A plain node, for a command that has a word with the others."""
    with ros_context() as context:
        node = Node(name, context=context, start_parameter_services=False)
        try:
            yield node
        finally:
            destroy(node)


def destroy(node: Node) -> None:
    """Ends the process, with a traceback, if DDS never comes back.

    The wheels' Fast DDS can spin for ever, holding Python's lock and so deaf to Ctrl-C, if a
    process's last node goes while it is hearing of another process that is leaving.
    """
    faulthandler.dump_traceback_later(LEAVING, file=2, exit=True)
    try:
        node.destroy_node()
    finally:
        faulthandler.cancel_dump_traceback_later()


def spin_for(node: Node, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not until():
        executor.spin_once(timeout_sec=0.05)
    executor.shutdown()
