"""The viewer's process under `tandem run`. The run never waits for it, once it has started.

Its standard input is a socket, which brings two lines of JSON: first its nodes, and last the run's
verdict. It writes one byte there once it is ready. It ends after the verdict, or when the socket
closes without one, as it does if the run is killed.
"""

import functools
import json
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tandem.errors import TandemError
from tandem.nodes.executables import import_with_ros
from tandem.nodes.watching.verdict import describe
from tandem.scenarios.result import Result
from tandem.scenarios.spec import NodeSpec

EXIT_TIMEOUT = 5.0
"""Seconds for the viewer to send the verdict to its pages, before it is killed."""


@contextmanager
def aside(specs: Sequence[NodeSpec]) -> Iterator[Callable[[Result], None]]:
    """Within the block, those of `specs` that are `aside` run. Yields what takes the result."""
    nodes = [(spec.executable, spec.ros_parameters()) for spec in specs if spec.aside]
    if not nodes:
        yield lambda result: None
        return
    ours, theirs = socket.socketpair()
    with theirs:
        # In a group of its own, so that Ctrl-C does not end it before it has the verdict.
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=2, process_group=0)

    def send(value: object) -> None:
        with suppress(OSError):
            ours.sendall(json.dumps(value).encode() + b"\n")

    endings: list[Result | BaseException] = [Result()]
    try:
        send(nodes)
        try:
            ready = ours.recv(1)
        except ConnectionError:
            ready = b""
        if not ready:
            raise TandemError("the viewer did not start")
        yield endings.append
    except BaseException as error:
        endings.append(error)
        raise
    finally:
        verdict = describe(endings[-1])
        send([verdict.level, verdict.message])
        with ours, suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_TIMEOUT)
        process.kill()
        process.wait()


def _serve() -> None:
    specs = [NodeSpec(name, "", given) for name, given in json.loads(sys.stdin.readline())]
    for spec in specs:
        if spec.executable == "viewer":
            spec.parameters["verdict_on_stdin"] = True
    ended = threading.Event()

    def wait_for_the_verdict() -> None:
        select.select([sys.stdin], [], [])
        ended.set()

    @functools.cache
    def signal_ready() -> None:
        os.write(0, b"!")

    threading.Thread(target=wait_for_the_verdict, daemon=True).start()
    import_with_ros("process.runner").run_graph(specs, ended, check=signal_ready)


if __name__ == "__main__":
    try:
        _serve()
    except TandemError as error:
        sys.exit(f"error: {error}")
