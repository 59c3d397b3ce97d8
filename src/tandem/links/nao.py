"""The Nao's ALMotion, through `qi`.

NAOqi carries out a velocity for ever, whatever happens to its caller. So a velocity is sent as a
goal a little way ahead, which is moved on while the link lives, and reached when it dies.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from tandem.errors import TandemError
from tandem.links.link import LINK_TIMEOUT, LinkError, Reading
from tandem.robots.motion import STILL, Velocity, relative
from tandem.robots.robot_file import shipped
from tandem.robots.robot_type import Gait
from tandem.settings import Settings
from tandem.util import extras
from tandem.util.address import Address

NAO = shipped("nao")
STEP_PERIOD = (NAO.gait or Gait()).step_period
PERIOD = 0.05
REPEAT = 0.2
"""Seconds after which the same velocity is sent again."""
LEAD = 1.5
"""Seconds that the goal lies ahead: the gait's preview, one step, and the time to renew it.

NAOqi measures a goal from the end of the steps that it has committed to, which are that preview.
"""
FEET_APART = 0.1
SIDE_STEP = 0.04
"""Both in metres. NAOqi's MaxStepY is their sum."""


class NaoOptions(Settings):
    wake_up: bool = False
    """Once released: turn Autonomous Life off, turn the motors on and stand up."""
    rest: bool = False
    """At the end: crouch and turn the motors off."""
    obstacle_protection: bool = True
    """NAOqi's own, which halts the robot up to 0.4 m short of another robot or of the box."""
    self_ending: bool = True
    """Walk by short goals. If false, by velocities, which go on for ever when the link dies."""


class NaoLink:
    """Nothing that moves the whole body is started before `released` says so."""

    def __init__(
        self,
        address: Address,
        options: NaoOptions,
        released: Callable[[], bool] = lambda: False,
        ending: Callable[[], bool] = lambda: False,
    ) -> None:
        self._options = options
        self._released = released
        self._ending = ending
        self._session = import_qi().Session()
        self._calls: list[Any] = []
        self._velocity = STILL
        self._sent = 0.0
        self._stops_owed = 0
        self._goal, self._order, self._pose, self._origin = np.zeros((4, 3))
        self._planned: deque[tuple[float, np.ndarray]] = deque()
        self._asked = 0.0
        self._preparation = self._prepare()
        self.prepared = False
        self._step: Any = None
        try:
            with _as_link_error():
                _wait(self._session.connect(str(address), _async=True))
                self._motion = _wait(self._session.service("ALMotion", _async=True))
                self._stop()
        except LinkError:
            self._session.close()
            raise

    def drive(self, velocity: Velocity) -> None:
        now = time.monotonic()
        if velocity == self._velocity and now - self._sent < REPEAT:
            return
        with _as_link_error():
            for call in [call for call in self._calls if call.isFinished()]:
                self._calls.remove(call)
                call.value()
            if velocity != STILL:
                self._walk(velocity, now - self._sent)
            elif self._stops_owed:
                self._stop()
        self._velocity = velocity
        self._sent = now

    def read(self) -> Reading:
        time.sleep(max(self._asked + PERIOD - time.monotonic(), 0))
        self._asked = time.monotonic()
        motion = self._motion
        with _as_link_error():
            asked = [
                motion.getRobotPosition(False, _async=True),
                motion.getRobotVelocity(_async=True),
                motion.robotIsWakeUp(_async=True),
            ]
            pose, velocity, awake = map(_wait, asked)
            numbers = np.array([pose, velocity], float)
            if numbers.shape != (2, 3) or not np.isfinite(numbers).all():
                raise LinkError(f"ALMotion gives the position {pose} and the velocity {velocity}")
            unfit = self._advance_preparation()
        if not (unfit or awake or (self._options.wake_up and not self.prepared)):
            unfit = "the motors are off; wake the robot, or restart its driver with wake_up: true"
        self._pose = numbers[0]
        return Reading(self._asked, numbers[0], Velocity(*numbers[1]), unfit=unfit)

    def close(self) -> None:
        with _as_link_error(), closing(self._session):
            self._stop().wait(round(1000 * LINK_TIMEOUT))
            if self._ending() and self.prepared and not self._options.obstacle_protection:
                _wait(self._protect(True))
            if self._ending() and self._options.rest and self._released():
                self._motion.rest(_async=True).wait(round(1000 * LINK_TIMEOUT))

    def _walk(self, velocity: Velocity, seconds: float) -> None:
        # Calls may overtake one another in NAOqi, so a stop is said a second time.
        self._stops_owed = 2
        if not self._options.self_ending:
            self._calls.append(self._motion.move(*map(float, velocity), _async=True))
            return
        # The goal moves at the velocity asked for. That sets the mean speed even where the gait
        # cannot: a step backwards has a fixed length.
        pose = self._pose
        wanted = np.array(velocity)
        before = np.array(self._velocity)
        remaining = (
            self._goal - relative(self._origin, pose) + before * seconds if before.any() else 0
        )
        bounds = np.sort([np.zeros(3), wanted * LEAD], axis=0)
        self._goal = np.clip(remaining + (wanted - before) * LEAD, *bounds)
        self._origin = pose
        beyond = self._goal - self._committed(seconds)
        self._order = np.clip(beyond, *bounds * (1 - NAO.delay / LEAD))
        ahead, left, turn = map(float, self._order)
        arc = complex(ahead, left) * np.exp(0.5j * turn) * np.sinc(turn / 2 / math.pi)
        side_step = SIDE_STEP * abs(velocity.left) / NAO.side_speed
        gait = [
            ["MaxStepX", max(float(abs(velocity.forward) * STEP_PERIOD), 0.001)],
            ["MaxStepY", FEET_APART + max(float(side_step), 0.001)],
            ["MaxStepTheta", max(float(abs(velocity.turn) * STEP_PERIOD), 0.001)],
            ["MaxStepFrequency", 1.0],
        ]
        self._calls.append(
            self._motion.moveTo(float(arc.real), float(arc.imag), turn, gait, _async=True)
        )

    def _committed(self, seconds: float) -> np.ndarray:
        """The way that recent goals have put into the preview. The last was sent `seconds` ago."""
        now = time.monotonic()
        pace = np.abs(self._velocity)
        if self._velocity.forward < 0:
            pace[0] = NAO.max_speed
        self._planned.append((now, np.clip(self._order, -pace * seconds, pace * seconds)))
        while now - self._planned[0][0] >= NAO.delay:
            self._planned.popleft()
        return np.sum([way for _, way in self._planned], axis=0)

    def _stop(self) -> Any:
        """A sleeping robot may refuse this, which is no fault. `killMove` could topple it."""
        self._stops_owed = max(self._stops_owed - 1, 0)
        self._motion.move(0.0, 0.0, 0.0, _async=True)
        return self._motion.stopMove(_async=True)

    def _advance_preparation(self) -> str:
        """Start the next step once the last has ended. Says why the robot is not ready, if so."""
        if self.prepared or not self._released():
            return ""
        if self._step is None or self._step.isFinished():
            if self._step is not None and self._step.hasError():
                raise TandemError(f"NAOqi refuses to prepare the robot: {self._step.error()}")
            self._step = next(self._preparation, None)
            self.prepared = self._step is None
        return "" if self.prepared else "getting ready to walk"

    def _prepare(self) -> Iterator[Any]:
        if self._options.wake_up:
            with suppress(RuntimeError):  # not every NAOqi has the service
                life = _wait(self._session.service("ALAutonomousLife", _async=True))
                if _wait(life.getState(_async=True)) != "disabled":
                    yield life.setState("disabled", _async=True)
            yield self._motion.wakeUp(_async=True)
            yield self._motion.moveInit(_async=True)
        if not self._options.obstacle_protection:
            yield self._protect(False)

    def _protect(self, enabled: bool) -> Any:
        return self._motion.setExternalCollisionProtectionEnabled("Move", enabled, _async=True)


def _wait(future: Any) -> Any:
    return future.value(round(1000 * LINK_TIMEOUT))


@contextmanager
def _as_link_error() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise LinkError(" ".join(str(error).split())) from error


def import_qi() -> Any:
    try:
        import qi
    except ImportError as error:
        raise extras.missing("qi", "nao") from error
    qi.logging.setLevel(qi.logging.FATAL)  # it logs to standard output
    return qi
