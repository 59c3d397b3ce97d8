import time
from contextlib import ExitStack

import pytest

from support import PATIENCE, wait_for
from tandem.links.connection import Connection
from tandem.robots.motion import Velocity
from tandem.scenarios.drivers import DRIVERS


class Driven:
    """An emulator behind a real connection, with no ROS."""

    def __init__(self, robot, parameters, connect):
        self.robot, self.readings = robot, []
        self.connection = Connection(
            connect or parameters.connect, parameters.body, self.readings.append
        )
        self.connection.open("the robot", "", PATIENCE)

    def until(self, condition, velocity=Velocity(0.05)):  # noqa: B008
        """Keep commanding until `condition` holds."""

        def step():
            self.connection.check()
            self.connection.command(velocity)
            time.sleep(0.02)

        return wait_for(condition, step, lambda: str(self.connection.holds))


@pytest.fixture
def driven():
    with ExitStack() as stack:

        def start(robot, executable, connect=None, **options):
            [model] = {m for m in DRIVERS.values() if executable == m.EXECUTABLE}
            stack.enter_context(robot)
            started = Driven(robot, model(**({"address": robot.address} | options)), connect)
            stack.callback(started.connection.close)
            return started

        yield start
