"""When a robot is told to stop, on a clock that only the test moves."""

import time

import numpy as np
import pytest

from robot_types import ROBOTINO
from support import wait_for
from tandem.errors import TandemError
from tandem.links.connection import Connection
from tandem.links.link import LinkError, Reading
from tandem.robots.motion import STILL, Velocity

AHEAD = Velocity(0.1)


class Bench:
    """A connection, with itself for the link and the clock."""

    def __init__(self):
        self.now, self.answering, self.told, self._readings = 0.0, True, [], 0
        self._ended = False
        self.connection = Connection(lambda: self, ROBOTINO, lambda _: None, lambda: self.now)

    def drive(self, velocity):
        self.told.append(velocity)

    def read(self):
        time.sleep(0.001)
        while not self.answering:
            self._readings += 1
            if self._ended:
                raise LinkError("ended")
            time.sleep(0.001)
        self._readings += 1
        return Reading(self.now, np.zeros(3))

    def close(self):
        """The link's."""

    def end(self):
        self._ended = True
        self.connection.close()

    def told_at(self, when):
        """Move the clock on, in steps that a robot which answers keeps up with."""
        while True:
            readings, told = self._readings, len(self.told)
            wait_for(
                lambda: self._readings > readings + 1 and len(self.told) > told + 1,  # noqa: B023
                lambda: time.sleep(0.002),
            )
            if self.now == when:
                return self.told[-1]
            self.now = min(self.now + 0.3, when)


@pytest.fixture
def bench():
    bench = Bench()
    bench.connection.open("Ada", "")
    yield bench
    bench.end()


def test_a_command_lapses_after_half_a_second(bench):
    bench.connection.command(AHEAD)
    assert [bench.told_at(when) for when in (0, 0.499, 0.5)] == [AHEAD, AHEAD, STILL]


def test_a_robot_is_not_driven_for_over_450_ms_without_a_reading(bench):
    bench.answering = False
    bench.told_at(0.3)
    bench.connection.command(AHEAD)
    assert [bench.told_at(when) for when in (0.45, 0.451)] == [AHEAD, STILL]
    bench.answering = True
    assert bench.told_at(0.46) == STILL


def test_a_hold_takes_no_time(bench):
    bench.connection.command(AHEAD)
    bench.connection.hold("stop", "held")
    assert bench.told_at(0) == STILL


@pytest.mark.parametrize(("age", "told"), [(-600, AHEAD), (0.5, AHEAD), (0.501, STILL)])
def test_a_command_may_be_half_a_second_old(bench, age, told):
    bench.connection.command(AHEAD._replace(turn=1))
    bench.connection.command(AHEAD, age)
    assert [bench.told_at(when) for when in (0, 0.5)] == [told, STILL]


def test_the_first_answer_may_take_two_seconds():
    bench = Bench()
    bench.answering = False
    bench.connection.start("Ada", "try this")
    bench.now = 2.0
    bench.connection.check()
    bench.now = 2.001
    with pytest.raises(TandemError, match="cannot reach Ada"):
        bench.connection.check()
    bench.end()
