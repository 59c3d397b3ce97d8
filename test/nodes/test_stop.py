"""Which release ends which stop, in whatever order they arrive."""

import time

import pytest
from std_msgs.msg import Bool

from support import Process
from tandem.nodes.base import TandemNode
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.stopping.kept import KEPT
from tandem.nodes.topics import LATCHED
from tandem.safety.stop_file import StopFile, keep_stop
from tandem.scenarios.spec import HeldStart
from tandem.settings import Settings


@pytest.fixture
def stop_of(bench):
    def start(name, *arguments, **options):
        bench.nodes.append(node := TandemNode(name, Settings, context=bench.context))
        bench.executor.add_node(node)
        return Stop(node, *arguments, **options)

    return start


@pytest.mark.parametrize("others", [0, 1])
def test_a_stop_that_arrives_after_its_release_is_withdrawn_and_no_other(bench, stop_of, others):
    holder, told = stop_of("holder"), []
    holder.pull()
    keep_stop(False)
    late = stop_of("late", told.append)
    bench.executor.remove_node(bench.nodes[0])  # so it has not seen the release yet
    if others:
        bench.probe.create_publisher(Bool, "/stop", LATCHED).publish(Bool(data=True))
    bench.until(lambda: told == [True] * (1 + others))
    bench.executor.add_node(bench.nodes[0])
    bench.until(lambda: len(told) == 2 + others)
    assert told[-1] == late.held == bool(others)


def test_only_a_release_since_the_run_began_counts(stop_of):
    began = time.time()
    keep_stop(False)
    assert not stop_of("in_time", start=HeldStart(held=True, began=began)).held
    assert stop_of("too_late", start=HeldStart(held=True, began=time.time())).held
    assert stop_of("alone", start=HeldStart(held=True)).held


def test_a_release_does_not_end_a_stop_that_was_said_after_it(bench):
    keep_stop(True)
    elsewhere = bench.probe.create_publisher(Bool, KEPT, LATCHED)
    with Process("tandem", "stop", "--release") as release:
        bench.until(
            lambda: release.popen.poll() is not None, lambda: elsewhere.publish(Bool(data=True))
        )
        assert release.wait() == 1
        assert "the robots stay stopped" in release.log
    assert StopFile().held
