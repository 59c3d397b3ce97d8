"""Running a whole scenario: its nodes in this process, and each real robot's driver in another."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from tandem.errors import TandemError
from tandem.nodes.executables import import_with_ros
from tandem.nodes.process.children import children
from tandem.nodes.watching.aside import aside
from tandem.scenarios import domain, graph
from tandem.scenarios.loading import load_scenario, resolve
from tandem.scenarios.result import Result
from tandem.scenarios.watching import Watch
from tandem.util.interrupts import ends_at_once, interrupts


def run(
    scenario: str | os.PathLike[str], *, view: bool = False, private: bool = False, **keys: Any
) -> Result:
    """Run a scenario, as `tandem run` does, from the main thread.

    `scenario` is a file or a shipped name, and `keys` change its keys, as in `seconds=10`. `view`
    serves the live page, and `private` gives a simulation a ROS domain of its own.
    """
    changes = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in keys.items()}
    with _own_environment():
        return run_scenario(os.fspath(scenario), changes, "" if view else None, private)[0]


def run_scenario(
    name: str, changes: Mapping[str, Any], listen: str | None, private: bool
) -> tuple[Result, int]:
    """The result, and the exit status that it calls for. `listen` is as in `Watch`."""
    began = time.time()
    with ends_at_once(), ExitStack() as stack:
        runner = import_with_ros("process.runner")
        scenario = load_scenario(name, changes)
        scenario.limit_discovery()
        watch = Watch(listen)
        watch.check(scenario)
        if private and not scenario.has_simulator:
            hidden = "real robots from `tandem stop`" if scenario.real else "the simulator"
            raise TandemError(f"--private would hide {hidden}; leave it out")
        if private:
            os.environ["ROS_DOMAIN_ID"] = str(domain.private_domain())
        if scenario.has_simulator:
            claim, os.environ["ROS_DOMAIN_ID"] = domain.claim_for_simulation(f"the run {name}")
            stack.callback(claim.close)
        # Drivers come first, so that a wrong address is told before a problem has been solved.
        # They end with this process, however that ends.
        resolved = resolve(scenario)
        with children(graph.drivers_for(resolved, began)) as drivers:
            speed = 0.0 if listen is None else 1.0
            specs = graph.nodes_for(resolved.prepared(), speed, began, watch)
            show_on_page = stack.enter_context(aside(specs))
            interrupted = stack.enter_context(interrupts())
            if not scenario.has_simulator:
                interrupted.guard_robots()
            outcome = runner.run_graph(specs, interrupted, scenario.time_limit, drivers.check)
        parts = [Result(interrupted=interrupted.is_set()), outcome]
        if cut_short := interrupted.is_set() and not scenario.open_ended:
            parts.insert(0, Result(success=False, reason=outcome.reason or "it was interrupted"))
        result = Result.joined(parts)
        show_on_page(result)
    if cut_short:
        return result, interrupted.exit_status
    return result, int(result.success is False or bool(scenario.record and result.recording_fault))


@contextmanager
def _own_environment() -> Iterator[None]:
    """A simulation changes ROS's variables, which must not hide real robots from a later run."""
    before = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
