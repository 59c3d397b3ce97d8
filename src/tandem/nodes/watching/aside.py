"""The viewer's process under `tandem run`. The run never waits for it, once it has started.

It reads its nodes from standard input, and ends when that closes, as it does even after SIGKILL.
"""

import functools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from tandem.errors import TandemError
from tandem.nodes.executables import import_with_ros
from tandem.scenarios.spec import NodeSpec
from tandem.util.interrupts import interrupts

ENDING_TIMEOUT = 3.0


@contextmanager
def aside(specs: Sequence[NodeSpec]) -> Iterator[None]:
    """Within the block, those of `specs` that are `aside` are running."""
    if not (own := [(spec.executable, spec.ros_parameters()) for spec in specs if spec.aside]):
        yield
        return
    ours, theirs = os.pipe()
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(theirs)],
        stdin=subprocess.PIPE,
        stdout=2,
        pass_fds=[theirs],
    )
    assert process.stdin
    try:
        os.close(theirs)
        started = b""
        with os.fdopen(ours, "rb", buffering=0) as ready, suppress(BrokenPipeError):
            process.stdin.write(json.dumps(own).encode() + b"\n")
            process.stdin.flush()
            started = ready.read(1)
        if not started:
            raise TandemError("the viewer did not start")
        yield
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(ENDING_TIMEOUT)
        process.kill()
        process.wait()


def _serve(ready: int) -> None:
    specs = [NodeSpec(name, "", given) for name, given in json.loads(sys.stdin.readline())]
    os.set_inheritable(ready, False)
    with interrupts() as ended:

        def await_the_parents_end() -> None:
            os.read(0, 1)
            ended.set()

        @functools.cache
        def tell_the_parent() -> None:
            os.write(ready, b"!")

        threading.Thread(target=await_the_parents_end, daemon=True).start()
        import_with_ros("process.runner").run_graph(specs, ended, check=tell_the_parent)


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]))
    except TandemError as error:
        sys.exit(f"error: {error}")
