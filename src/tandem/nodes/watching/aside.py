"""The viewer's process under `tandem run`. The run never waits for it, once it has started.

Its standard input brings two lines of JSON: first its nodes, and last the run's verdict. It ends
after the second, or when its input closes without one, as it does if the run is killed.
"""

import functools
import json
import os
import select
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
    ready_reader, ready_writer = os.pipe()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(ready_writer)],
        stdin=subprocess.PIPE,
        stdout=2,
        pass_fds=[ready_writer],
        process_group=0,  # so that Ctrl-C does not end it before it has the verdict
    )

    def send(value: object) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(value).encode() + b"\n")
            process.stdin.flush()

    endings: list[Result | BaseException] = [Result()]
    try:
        os.close(ready_writer)
        with os.fdopen(ready_reader, "rb", buffering=0) as ready:
            send(nodes)
            if not ready.read(1):
                raise TandemError("the viewer did not start")
        yield endings.append
    except BaseException as error:
        endings.append(error)
        raise
    finally:
        verdict = describe(endings[-1])
        send([verdict.level, verdict.message])
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=EXIT_TIMEOUT)
        process.kill()
        process.wait()


def _serve(ready_writer: int) -> None:
    specs = [NodeSpec(name, "", given) for name, given in json.loads(sys.stdin.readline())]
    for spec in specs:
        if spec.executable == "viewer":
            spec.parameters["verdict_on_stdin"] = True
    os.set_inheritable(ready_writer, False)
    ended = threading.Event()

    def wait_for_the_verdict() -> None:
        select.select([sys.stdin], [], [])
        ended.set()

    @functools.cache
    def signal_ready() -> None:
        os.write(ready_writer, b"!")

    threading.Thread(target=wait_for_the_verdict, daemon=True).start()
    import_with_ros("process.runner").run_graph(specs, ended, check=signal_ready)


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]))
    except TandemError as error:
        sys.exit(f"error: {error}")
