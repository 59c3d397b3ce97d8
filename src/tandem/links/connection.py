"""A real robot behind the motion guard: keeps a link to it open, and stops it when in doubt."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from tandem.errors import TandemError
from tandem.links.link import LINK_TIMEOUT, Link, Reading
from tandem.links.odometer import Odometer
from tandem.robots.motion import Velocity
from tandem.robots.robot_type import RobotType
from tandem.safety.guard import MotionGuard
from tandem.safety.progress import Progress

CONNECT_TIMEOUT = 2.0
MAX_SILENCE = 0.45
"""Seconds without a reading, after which a robot is not driven blind."""
TICK = 0.01
RETRY_PAUSE = 0.1
STUCK = (
    "it was told to move, and its odometry did not change; free the robot, or restart its own "
    "driver"
)


class Connection:
    """Reading and driving each have a thread, so a stall in one, or in the caller, stops the robot.

    `on_reading` is called on the reading thread. Every time limit is judged by `clock`.
    """

    def __init__(
        self,
        connect: Callable[[], Link],
        body: RobotType,
        on_reading: Callable[[Reading], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._connect = connect
        self._on_reading = on_reading
        self._clock = clock
        self._guard = MotionGuard(body)
        self._progress = Progress(body)
        self._odometer = Odometer(body.max_speed)
        self._lock = threading.RLock()
        self._reasons: dict[str, str] = {}
        self._changed = threading.Event()
        """Wakes the driving thread."""
        self._closing = threading.Event()
        self._answered = threading.Event()
        self._heard = self._updated = clock()
        self._deadline = math.inf
        self._thread = threading.Thread(target=self._keep_open, daemon=True)
        self._crash: BaseException | None = None
        self.connects = 0
        self.hold("link", "no answer")

    def start(self, robot: str, advice: str, timeout: float = CONNECT_TIMEOUT) -> None:
        """The first reading must come in `timeout`. After it, a link that drops is opened again."""
        self._robot = robot
        self._advice = advice
        self._deadline = self._clock() + timeout
        self._thread.start()

    def open(self, robot: str, advice: str, timeout: float = CONNECT_TIMEOUT) -> None:
        """Start, and wait for the first reading."""
        self.start(robot, advice, timeout)
        while not self._answered.wait(TICK):
            self.check()

    @property
    def answered(self) -> bool:
        return self._answered.is_set()

    def check(self) -> None:
        """Raise whatever has ended the threads for good. They stopped the robot first."""
        if self._crash:
            raise self._crash
        if not self.answered and self._clock() > self._deadline:
            cause = self.holds.get("link")
            self.close()
            raise TandemError(f"cannot reach {self._robot}: {cause}; {self._advice}")

    def command(self, velocity: Velocity, age: float = 0.0) -> None:
        with self._lock:
            self._guard.command(velocity, self._clock(), age)
        self._changed.set()

    def scan(self, points: np.ndarray) -> None:
        with self._lock:
            self._guard.scan(points, self._clock())
        self._changed.set()

    def pushing(self, planned: bool) -> None:
        with self._lock:
            self._guard.pushing(planned, self._clock())

    def may_touch(self, speed: float) -> bool:
        """Whether a push is planned, and `speed` is slow enough for one."""
        with self._lock:
            return self._guard.may_touch(self._clock(), speed)

    @property
    def obstruction(self) -> str:
        return self._guard.obstruction

    def hold(self, by: str, reason: str) -> None:
        """Keep the robot still for `reason`. An empty one lets go."""
        with self._lock:
            if self._reasons.get(by, "") == reason:
                return
            self._reasons[by] = reason
            self._guard.hold(bool(reason), by)
        self._changed.set()

    @property
    def holds(self) -> dict[str, str]:
        """Everything that keeps the robot still now, and why."""
        with self._lock:
            guard = self._guard
            reasons = self._reasons | {"command": guard.refusal, "scan": guard.blindness}
            return {by: reason for by, reason in reasons.items() if reason}

    @property
    def velocity(self) -> Velocity:
        """What the robot is being told."""
        return self._guard.velocity

    def _next_velocity(self) -> Velocity:
        with self._lock:
            now = self._clock()
            self._progress.add_command(self._guard.velocity, now - self._updated)
            self._updated = now
            return self._guard.update(now)

    def close(self) -> None:
        self.hold("closing", "the driver is ending")
        self._closing.set()
        if self._thread.is_alive():
            # A robot that has never answered was never driven.
            self._thread.join(3 * LINK_TIMEOUT if self.answered else RETRY_PAUSE)

    def _keep_open(self) -> None:
        try:
            while not self._closing.is_set():
                try:
                    self._use(self._connect())
                except OSError as error:
                    self._lost(error)
                self._closing.wait(RETRY_PAUSE)
        except BaseException as error:
            self._crash = error

    def _use(self, link: Link) -> None:
        ended = threading.Event()
        faults = list[BaseException]()
        driving = threading.Thread(target=self._drive, args=(link, ended, faults), daemon=True)
        self._odometer.reconnected()
        try:
            driving.start()
            while not self._closing.is_set():
                reading = link.read()
                if faults:
                    raise faults[0]
                self._heard = self._clock()
                if "link" in self.holds:
                    self.connects += 1
                self.hold("robot", reading.unfit)
                reading = self._odometer(reading)
                self._check_progress(reading.pose)
                self._on_reading(reading)
                self.hold("link", "")
                self._changed.set()
                self._answered.set()
        except BaseException as error:
            self._lost(error)
            raise
        finally:
            ended.set()
            driving.join()
            with suppress(OSError):
                link.close()

    def _check_progress(self, pose: np.ndarray) -> None:
        """The hold lasts until the driver's user lets go of it: standing hides the fault."""
        with self._lock:
            if self._progress.is_stuck(pose):
                self._progress.reset()
                self.hold("stuck", STUCK)

    def _drive(self, link: Link, ended: threading.Event, faults: list[BaseException]) -> None:
        try:
            while not ended.is_set():
                self._changed.clear()
                silent = self._clock() - self._heard > MAX_SILENCE
                self.hold("silence", "the robot has fallen silent" if silent else "")
                link.drive(self._next_velocity())
                self._changed.wait(TICK)
        except BaseException as error:
            faults.append(error)

    def _lost(self, error: BaseException) -> None:
        self.hold("link", getattr(error, "strerror", None) or str(error) or type(error).__name__)
