"""Both ends of camera/stack. The policy and the trainer share the one that takes it, which stops
when frames do, and when they come late."""

import time
from collections import deque
from collections.abc import Callable
from weakref import WeakValueDictionary

import numpy as np
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from tandem.errors import TandemError
from tandem.follow.control.timing import Lateness, RateCheck
from tandem.follow.fit import rate_fault
from tandem.follow.task.definition import Task
from tandem.nodes.base import ERROR, Silence, TandemNode
from tandem.nodes.commands import Commander
from tandem.nodes.images import to_image
from tandem.nodes.messages import SECOND, stamp_of
from tandem.nodes.topics import RELIABLE, sensor_qos
from tandem.robots.motion import STILL
from tandem.vision.frames import STACK

CLOCK_PATIENCE = 2.0
STALE = (
    "stopped: the frames are stale; their link is behind, or their simulator is slow and "
    "publishes no /clock"
)
TOPIC = "camera/stack"

_feeds: "WeakValueDictionary[tuple[int, str], StackFeed]" = WeakValueDictionary()
"""Those in this process, by their context and topic."""


class StackSource:
    """Publishes stacks. A feed in the same process is handed each one first, since rclpy has no
    way round DDS, and the robot would wait for that."""

    def __init__(self, node: TandemNode) -> None:
        self._publisher = node.create_publisher(Image, TOPIC, RELIABLE)
        self._key = id(node.context), self._publisher.topic_name

    def send(self, stack: np.ndarray, header: Header) -> None:
        if feed := _feeds.get(self._key):
            feed.hand(stack, stamp_of(header))
        self._publisher.publish(to_image(header, np.vstack(list(stack))))


class StackFeed:
    """Calls `callback(stack, stamp)` for each stack (4, H, W) that comes at the task's rate."""

    def __init__(
        self,
        node: TandemNode,
        task: Task,
        commander: Commander,
        lockstep: bool,
        callback: Callable[[np.ndarray, int], None],
    ) -> None:
        self._node, self._task, self._commander = node, task, commander
        self._lockstep, self._callback = lockstep, callback
        self._rate, self._silence = RateCheck(task.period), Silence(task.patience)
        self._lateness, self._clock_silence = (
            Lateness(0.75 * task.patience),
            Silence(CLOCK_PATIENCE),
        )
        self._clock: float | None = None
        self._clock_in: Subscription | None = None
        self._stamp: int | None = None
        self._moving = False
        qos = sensor_qos(lockstep)
        self._topic = node.create_subscription(Image, TOPIC, self._on_image, qos).topic_name
        self._handed: deque[int] = deque(maxlen=2 * qos.depth)
        _feeds[id(node.context), self._topic] = self
        # In lockstep the world waits too, and the simulator names whatever is silent.
        if not lockstep:
            node.every(0.05, self._watch)
            node.every(0.05, self._find_clock)

    def hand(self, stack: np.ndarray, stamp: int) -> None:
        """Take a stack now, and not again when it comes on the topic."""
        self._handed.append(stamp)
        self._on_stack(stack.reshape(-1, stack.shape[-1]), stamp)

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
        self._clock = message.clock.sec + message.clock.nanosec / SECOND
        self._clock_silence.heard()

    def _on_image(self, image: Image) -> None:
        if (stamp := stamp_of(image.header)) not in self._handed:
            self._on_stack(np.frombuffer(image.data, np.uint8).reshape(-1, image.step or 1), stamp)

    def _on_stack(self, rows: np.ndarray, stamp: int) -> None:
        camera = self._task.camera
        if rows.shape != (STACK * camera.height, camera.width):
            raise TandemError(
                f"{self._topic} has {rows.shape[1]}x{len(rows) // STACK} frames but the policy "
                f"takes {camera.width}x{camera.height}; give the preprocess node the same policy"
            )
        self._silence.heard()
        earlier, self._stamp = self._stamp, stamp
        shown_again = self._lockstep and earlier == self._stamp
        timed = earlier is not None and not shown_again
        if timed and (usual := self._rate.add((self._stamp - (earlier or 0)) / SECOND)) is not None:
            self._commander.send(STILL, self._stamp)
            fault = rate_fault(self._task, usual)
            if not self._rate.has_fitted:
                raise TandemError(f"{self._topic}: {fault}")
            self._node.report(
                ERROR, "stopped: the frame rate has changed", standing=True, cause=fault
            )
            return
        clock = None if self._clock_silence.too_long else self._clock
        age = self._lateness.of(self._stamp / SECOND, time.monotonic(), clock)
        if age > self._lateness.limit and not self._lockstep:
            self._commander.send(STILL, self._stamp)
            self._node.report(ERROR, STALE, standing=True, seconds_late=round(age, 2))
            return
        self._moving = True
        self._callback(rows.reshape(STACK, camera.height, -1), self._stamp)

    def _watch(self) -> None:
        if self._silence.too_long:
            if self._moving:
                self._commander.stop()
            self._moving, camera = False, self._node.resolve_topic_name("camera/image_raw")
            self._node.report(
                ERROR, f"stopped: no frames from {camera} on {self._topic}", standing=True
            )
