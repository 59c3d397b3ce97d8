"""Checking a robot, or CoppeliaSim, over a link of the doctor's own."""

import itertools
import time
from collections.abc import Iterator
from contextlib import closing

from tandem.errors import TandemError
from tandem.links.connection import MAX_SILENCE, Connection
from tandem.links.link import Reading
from tandem.links.nao import import_qi
from tandem.nodes.doctor.finding import Finding
from tandem.nodes.doctor.footage import Footage
from tandem.robots.line import line_offset
from tandem.scenarios.drivers import DriverParameters, EpuckParameters, NaoParameters


def check_link(
    name: str, driver: DriverParameters, seconds: float, on_line: bool
) -> tuple[list[Finding], Footage | None]:
    """`on_line` says that it must see a line. There is no footage without a link."""
    readings: list[Reading] = []
    connection = Connection(driver.connect, driver.body, readings.append)
    try:
        with closing(driver.claim("tandem doctor")), closing(connection):
            if isinstance(driver, NaoParameters):
                import_qi()
            connection.open(f"{name} at {driver.address}", driver.advice, driver.connect_timeout)
            time.sleep(seconds)
            times = [*(reading.taken for reading in readings), time.monotonic()]
    except TandemError as error:
        return [Finding(f"{name}: link", False, str(error))], None
    footage = Footage()
    for reading in readings:
        if isinstance(driver, EpuckParameters) and reading.image is not None:
            footage.add(driver.upright(reading.image), reading.taken)
    if isinstance(driver, EpuckParameters) and driver.camera and driver.calibration:
        footage.lens = driver.lens(readings[-1].window)
    pause = max(after - before for before, after in itertools.pairwise(times))
    steady = connection.connects == 1 and pause < 2 * MAX_SILENCE
    text = f"{driver.address} gives {len(readings) / (times[-1] - times[0]):.0f} readings/s"
    if not steady:
        text += (
            f", with a pause of {pause:.1f} s and {connection.connects - 1} drops; "
            "move closer, charge the robot, or use a quieter network"
        )
    found = [Finding(f"{name}: link", steady, text), *_state(name, driver, readings[-1], on_line)]
    return found, footage


def _state(name: str, driver: DriverParameters, last: Reading, on_line: bool) -> Iterator[Finding]:
    if last.unfit and not (isinstance(driver, NaoParameters) and driver.wake_up):
        yield Finding(f"{name}: state", False, last.unfit)
    if last.bumper:
        yield Finding(f"{name}: bumper", False, "it is pressed; move the robot clear")
    if on_line:
        seen = bool(last.floor) and line_offset(last.floor or ()) is not None
        mend = "; put the robot on its line, or without floor sensors set leader to tracker or hand"
        yield Finding(f"{name}: line", seen, f"the floor reads {last.floor}{mend * (not seen)}")


def check_coppeliasim(address: str) -> Finding:
    from tandem.worlds.coppeliasim.client import Client

    try:
        with closing(Client(address)) as client:
            stopped = client.sim.getSimulationState() == client.sim.simulation_stopped
    except TandemError as error:
        return Finding("CoppeliaSim", False, str(error))
    text = f"{address} answers" + ", but is running a simulation; stop it first" * (not stopped)
    return Finding("CoppeliaSim", stopped, text)
