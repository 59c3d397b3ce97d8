"""Spinning nodes in this process until one is done, one fails, or the user interrupts."""

import functools
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter

from tandem.errors import TandemError
from tandem.nodes.base import TandemNode
from tandem.nodes.context import destroy, ros_context
from tandem.nodes.executables import node_class
from tandem.nodes.watching import verdict
from tandem.scenarios.result import Result
from tandem.scenarios.spec import NodeSpec

LAST_COMMAND_DELAY = 0.1
"""Seconds for the zero commands that nodes send as they close to reach their drivers."""

MakeNode = Callable[..., TandemNode]


def run_graph(
    specs: Sequence[NodeSpec],
    interrupted: threading.Event,
    seconds: float = math.inf,
    check: Callable[[], object] = lambda: None,
) -> Result:
    """Run a scenario's nodes for at most `seconds` of real time, and join their outcomes.

    Those in other processes are the caller's, whose `check` raises if a driver has ended.
    """
    makers = [maker(s) for s in specs if not (s.launch_only or s.own_process or s.aside)]
    return _spin(makers, [], interrupted, seconds, check)


def run_alone(
    node: MakeNode, argv: Sequence[str], interrupted: threading.Event, gives_verdict: bool = False
) -> None:
    """Run one node, which takes its name and parameters from the ROS arguments in `argv`.

    With `gives_verdict`, it tells the live page of a launch file why it ends the run.
    """
    _spin([node], argv, interrupted, math.inf, gives_verdict=gives_verdict)


def maker(spec: NodeSpec) -> MakeNode:
    overrides = [Parameter(name, value=value) for name, value in spec.ros_parameters().items()]
    kind = node_class(spec.executable)
    return functools.partial(
        kind,
        namespace=spec.namespace,
        parameter_overrides=overrides,
        cli_args=["--ros-args", *spec.remap_arguments],
        # An executor's every turn costs time for each service.
        start_parameter_services=bool(kind.CHANGEABLE),
    )


def _spin(
    makers: Sequence[MakeNode],
    argv: Sequence[str],
    interrupted: threading.Event,
    seconds: float,
    check: Callable[[], object] = lambda: None,
    gives_verdict: bool = False,
) -> Result:
    nodes: list[TandemNode] = []
    with ExitStack() as cleanup:
        context = cleanup.enter_context(ros_context(argv))
        executor = SingleThreadedExecutor(context=context)
        cleanup.callback(executor.shutdown)
        with ExitStack() as finishing, ExitStack() as closing:
            closing.callback(time.sleep, LAST_COMMAND_DELAY)
            for make in makers:
                if interrupted.is_set():
                    break
                nodes.append(make(context=context))
                cleanup.callback(destroy, nodes[-1])
                closing.callback(nodes[-1].close)
                finishing.callback(nodes[-1].finish)
                executor.add_node(nodes[-1])
            deadline = time.monotonic() + seconds
            while not (interrupted.is_set() or any(node.done for node in nodes)):
                if time.monotonic() > deadline:
                    break
                check()
                try:
                    executor.spin_once(timeout_sec=0.05)
                except TandemError as error:
                    if gives_verdict:
                        verdict.publish(nodes[0], error)
                    raise
            if gives_verdict and nodes and nodes[0].done and nodes[0].outcome().success is not None:
                verdict.publish(nodes[0], nodes[0].outcome())
        return Result.joined([node.outcome() for node in nodes])
