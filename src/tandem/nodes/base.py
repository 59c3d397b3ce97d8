"""What every node has: checked parameters, steady timers, diagnostics and a way to end."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription
from rclpy.timer import Timer

from tandem import settings
from tandem.scenarios.result import Result
from tandem.scenarios.spec import RECORDED

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
STANDING = KeyValue(key="standing", value=str(True))
"""Among the values of a node's status while it keeps its robot still."""
BLOCKED = "blocked"
"""Begins the status of a guard whose robot has no room for its command, and would obey another."""
_OF_EVERY_NODE = ("use_sim_time", "start_type_description_service", "qos_overrides.", RECORDED)
RECORDED_DEPTH = 500
"""Messages that a publisher keeps for a recorder in another process, until that has them."""

Parameters = TypeVar("Parameters", bound=settings.Settings)


class TandemNode(Node, Generic[Parameters]):
    """A node whose parameters are the fields of a Settings class, read once at the start.

    A field that is a section or a list is one string parameter, in YAML. A node refuses to go on
    by raising TandemError, and ends the whole run by setting `done`.
    """

    moves_robots = False
    """It drives or commands robots that are not simulated, so Ctrl-Z must end it in order."""
    recorded = False
    """A recorder in another process must get all that it publishes."""
    STAYS_LOCAL: ClassVar[bool] = False
    """Started alone, it looks for nodes on this computer only, unless the environment says."""
    CHANGEABLE: ClassVar[tuple[str, ...]] = ()
    """Parameters that may be set while it runs. It declares them itself."""

    def __init__(self, name: str, model: type[Parameters], **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self.settings = self._read_parameters(model)
        self.done = False
        self.recorded = self.has_parameter(RECORDED) and self.get_parameter(RECORDED).value
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._status: DiagnosticStatus | None = None
        self._overruled = False
        self.every(1.0, self._publish_status)

    def create_publisher(
        self, kind: type, topic: str, qos: QoSProfile | int, **options: Any
    ) -> Publisher:
        volatile = isinstance(qos, int) or qos.durability != DurabilityPolicy.TRANSIENT_LOCAL
        if volatile and self.recorded:
            qos = RECORDED_DEPTH
        # Subscribers warn of a mismatch too, and each such handler slows an executor's every turn.
        options.setdefault("event_callbacks", PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(kind, topic, qos, **options)

    def create_inbox(self, kind: type, topic: str, qos: QoSProfile) -> "Inbox":
        """A subscription that costs the executor nothing, and is emptied when that suits."""
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        return Inbox(self.create_subscription(kind, topic, _unheard, qos, event_callbacks=quiet))

    @property
    def subscriptions(self) -> Iterator[Subscription]:
        """Those that an executor waits on."""
        return (one for one in super().subscriptions if one.callback is not _unheard)

    def every(self, seconds: float, callback: Callable[[], None]) -> Timer:
        """A timer that keeps running when /clock stops."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def report(
        self, level: bytes, message: str, *, standing: bool = False, **values: object
    ) -> None:
        """Set the node's status on /diagnostics. A new message goes out at once, and is logged.

        `standing` says that this node keeps its robot still, for which a leader waits.
        """
        if not self._overruled:
            self._set_status(level, message, bool(standing), values)

    def overrule(self, fault: str) -> None:
        """Stand for `fault`, which hides whatever the node reports until an empty one ends it."""
        if fault:
            self._set_status(ERROR, f"stopped: {fault}", True, {})
        elif self._overruled:
            self._set_status(OK, "going on", False, {})
        self._overruled = bool(fault)

    def start_watchdog(self) -> None:
        """Called if the node has this process to itself."""

    def outcome(self) -> Result:
        """This node's part of the run's result, asked for after `finish`."""
        return Result()

    def close(self) -> None:
        """Called however the run ends, while the node can still publish."""

    def finish(self) -> None:
        """Called once every node of this process has closed, for what no robot may wait on."""
        deadline = time.monotonic() + 1.0  # for a recorder to ask for what it has missed
        for publisher in self.publishers if self.recorded else ():
            publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0)))

    def _set_status(
        self, level: bytes, message: str, standing: bool, values: dict[str, object]
    ) -> None:
        before = self._status
        values = {STANDING.key: standing, **values}
        self._status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.get_namespace().strip("/"),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        state = level, message, standing
        if before and (before.level, before.message, STANDING in before.values) == state:
            return
        self._publish_status()
        if level != OK:
            self.get_logger().warning(message)
        elif before and before.level != OK:
            self.get_logger().info(message)

    def _publish_status(self) -> None:
        if self._status:
            array = DiagnosticArray(status=[self._status])
            array.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(array)

    def _read_parameters(self, model: type[Parameters]) -> Parameters:
        source = f"parameters of {self.get_fully_qualified_name()}"
        given = {
            name: parameter.value
            for name, parameter in self.get_parameters_by_prefix("").items()
            if not name.startswith(_OF_EVERY_NODE)
        }
        for name, value in given.items():
            field = model.model_fields.get(name)
            structured = field and field.annotation not in (str, str | None)
            if structured and str(value).startswith(("{", "[")):
                given[name] = _section(name, str(value), source)
        checked = settings.parse(model, settings.nested(given), source)
        for name, value in settings.flat(checked.model_dump(mode="json")).items():
            about = model.model_fields[name].description or ""
            if self.has_parameter(name):
                self.undeclare_parameter(name)
            if name not in self.CHANGEABLE:
                descriptor = ParameterDescriptor(description=about, read_only=True)
                self.declare_parameter(name, value, descriptor, ignore_override=True)
        return checked


class Inbox:
    """A subscription that is polled, in place of calling back. `create_inbox` makes one."""

    def __init__(self, subscription: Subscription) -> None:
        self.subscription = subscription

    def take(self) -> list[tuple[bytes, dict[str, int]]]:
        """What has come since the last call: each message's bytes, and what DDS knows of it."""
        handle = self.subscription.handle
        kind = self.subscription.msg_type
        taken = []
        with handle:
            while message := handle.take_message(kind, True):
                taken.append(message)
        return taken

    def read(self, data: bytes) -> Any:
        return deserialize_message(data, self.subscription.msg_type)


def _section(name: str, text: str, source: str) -> Any:
    """People type YAML. A scenario sends long JSON, which is YAML too, but slow to read as that."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return settings.parse_yaml(f"{name}: {text}", source)[name]


def _unheard(_message: object) -> None:
    """The callback of an inbox."""


class Silence:
    """How long it has been, on the steady clock, since something last arrived."""

    FIRST_TIMEOUT = 5.0
    """Seconds allowed for the very first message, while nodes find each other."""

    def __init__(self, timeout: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._timeout = timeout
        self._clock = clock
        self._last = clock()
        self.ever_heard = False

    def heard(self) -> None:
        self._last = self._clock()
        self.ever_heard = True

    @property
    def seconds(self) -> float:
        return self._clock() - self._last

    @property
    def too_long(self) -> bool:
        return self.seconds > (self._timeout if self.ever_heard else self.FIRST_TIMEOUT)
