"""Stops a follower whose frames come late, at the wrong rate or not at all."""

import time
from collections import deque
from collections.abc import Callable

from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock

from tandem.errors import TandemError
from tandem.follow.control.timing import CLOCK_RESET, Lateness, RateCheck
from tandem.follow.fit import rate_fault
from tandem.follow.task.definition import Task
from tandem.nodes.base import ERROR, Silence, TandemNode
from tandem.nodes.commands import Commander
from tandem.nodes.messages import SECOND
from tandem.nodes.topics import sensor_qos
from tandem.robots.motion import STILL

CLOCK_TIMEOUT = 2.0
"""Real seconds without /clock after which its simulator counts as gone."""
MOST_SLOWDOWN = 20.0
"""How much slower than real time a simulator without /clock may be."""
STALE = (
    "stopped: the frames are stale; their link is behind, or they come from a slow simulator and "
    "the scenario lacks `simulated: true`"
)


class FrameTiming:
    """`missing` says which topic is silent. With `use_sim_time`, times are the simulator's."""

    def __init__(
        self,
        node: TandemNode,
        task: Task,
        commander: Commander,
        lockstep: bool,
        missing: Callable[[], str],
    ) -> None:
        self._node = node
        self._task = task
        self._commander = commander
        self._lockstep = lockstep
        self._missing = missing
        self._simulated = bool(node.get_parameter("use_sim_time").value)
        self._rate = RateCheck(task.period)
        self._lateness = Lateness(0.75 * task.frame_timeout)
        self._silence = Silence(task.frame_timeout)
        self._slowdowns = deque([1.0], maxlen=8)
        """Real seconds for each simulated one, between the last few frames."""
        self._clock_silence = Silence(CLOCK_TIMEOUT)
        self._clock_seconds: float | None = None
        self._clock_in: Subscription | None = None
        self._stamp: int | None = None
        self._moving = False
        # In lockstep the world waits too, and the simulator names whatever is silent.
        if not lockstep:
            node.every(0.05, self._watch)

    def admits(self, stamp: int) -> bool:
        """Whether to drive by this frame. If not, it has been answered with a zero."""
        interval = None if self._stamp is None else (stamp - self._stamp) / SECOND
        self._stamp = stamp
        if interval:
            self._slowdowns.append(min(self._silence.seconds / interval, MOST_SLOWDOWN))
        self._silence.heard()
        shown_again = self._lockstep and interval == 0
        if interval is not None and not shown_again and self._rate_is_wrong(interval, stamp):
            return False
        clock = self._clock()
        age = self._lateness.of(stamp / SECOND, time.monotonic(), clock)
        unknown = self._lockstep or (self._simulated and clock is None)
        if age > self._lateness.limit and not unknown:
            self._commander.send(STILL, stamp)
            self._node.report(ERROR, STALE, standing=True, seconds_late=round(age, 2))
            return False
        self._moving = True
        return True

    def _rate_is_wrong(self, interval: float, stamp: int) -> bool:
        if (usual := self._rate.add(interval)) is None:
            return False
        self._commander.send(STILL, stamp)
        fault = rate_fault(self._task, usual)
        if not self._rate.has_fitted:
            raise TandemError(f"{self._node.resolve_topic_name('camera/image_raw')}: {fault}")
        self._node.report(ERROR, "stopped: the frame rate has changed", standing=True, cause=fault)
        return True

    def _clock(self) -> float | None:
        """The time on /clock, if that is running and the frames are stamped by it."""
        if self._clock_seconds is None or self._stamp is None or self._clock_silence.too_long:
            return None
        same_clock = abs(self._clock_seconds - self._stamp / SECOND) < CLOCK_RESET
        return self._clock_seconds if same_clock else None

    def _timed_out(self) -> bool:
        if not self._simulated or self._stamp is None:
            return self._silence.too_long
        if (clock := self._clock()) is not None:
            return clock - self._stamp / SECOND > self._task.frame_timeout
        return self._silence.seconds > self._task.frame_timeout * max(*self._slowdowns, 1)

    def _watch(self) -> None:
        self._find_clock()
        if self._timed_out():
            if self._moving:
                self._commander.stop()
            self._moving = False
            self._node.report(ERROR, f"stopped: {self._missing()}", standing=True)

    def _find_clock(self) -> None:
        """Only while it is published: a driver takes whoever listens to it for a simulation."""
        node = self._node
        if node.count_publishers("/clock"):
            self._clock_in = self._clock_in or node.create_subscription(
                Clock, "/clock", self._on_clock, sensor_qos(False, 1)
            )
        elif self._clock_in:
            node.destroy_subscription(self._clock_in)
            self._clock_in = None

    def _on_clock(self, message: Clock) -> None:
        self._clock_seconds = message.clock.sec + message.clock.nanosec / SECOND
        self._clock_silence.heard()
