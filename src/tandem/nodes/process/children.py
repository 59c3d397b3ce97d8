"""Drivers in processes of their own, which end when `tandem run` does, however it ends.

A child's standard input is a socket. It writes one byte there once its robot has answered, and it
ends when the other side closes, as the kernel sees to even after SIGKILL.
"""

import json
import logging
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from tandem.errors import TandemError
from tandem.nodes.executables import node_class, serve
from tandem.scenarios.spec import NodeSpec

ENDING_TIMEOUT = 10.0


class Children:
    def __init__(self) -> None:
        self._started: dict[socket.socket, tuple[NodeSpec, subprocess.Popen]] = {}
        self._ready = False

    def start(self, spec: NodeSpec) -> None:
        words = [spec.executable, "--ros-args", "-r", f"__ns:=/{spec.namespace}"]
        for name, value in spec.ros_parameters().items():
            words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-Z cannot suspend it with the wheels turning.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *words],
                stdin=theirs.fileno(),
                stdout=2,
                start_new_session=True,
            )
        self._started[ours] = spec, process

    def wait_until_ready(self) -> None:
        waiting = set(self._started)
        while waiting:
            waiting -= self.check(0.05)
        self._ready = True

    def check(self, seconds: float = 0.0) -> set[socket.socket]:
        """Raise if a child has ended. Returns those that have just become ready."""
        if not self._started:
            return set()
        spoke = set(select.select(list(self._started), [], [], seconds)[0])
        for lifeline in spoke:
            if not lifeline.recv(1):
                spec = self._started[lifeline][0]
                self._reap(lifeline)
                fault = f"the driver of {spec.namespace} at {spec.parameters['address']} has ended"
                if spec.essential or not self._ready:
                    raise TandemError(fault)
                logging.getLogger(__name__).warning("%s; the others go on", fault)
        return spoke

    def close(self) -> None:
        for lifeline in self._started:
            lifeline.close()
        for lifeline in list(self._started):
            self._reap(lifeline)

    def _reap(self, lifeline: socket.socket) -> None:
        _, process = self._started.pop(lifeline)
        lifeline.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(ENDING_TIMEOUT)
        process.kill()
        process.wait()


@contextmanager
def children(specs: Sequence[NodeSpec]) -> Iterator[Children]:
    with ExitStack() as cleanup:
        started = Children()
        cleanup.callback(started.close)
        for spec in specs:
            started.start(spec)
        started.wait_until_ready()
        yield started


def _be_a_child(executable: str) -> None:
    def make(**options: Any) -> Any:
        node = node_class(executable)(**options)

        def tell_the_parent() -> None:
            if node.takes_commands:
                telling.cancel()
                with suppress(OSError):
                    os.write(0, b"!")

        def await_the_parents_end() -> None:
            with suppress(OSError):
                os.read(0, 1)
            node.done = True

        telling = node.every(0.05, tell_the_parent)
        threading.Thread(target=await_the_parents_end, daemon=True).start()
        return node

    serve(executable, make)


if __name__ == "__main__":
    _be_a_child(sys.argv[1])
