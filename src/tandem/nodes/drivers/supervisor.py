"""The supervisor node: holds real robots at the start, and when one is not as it seems."""

import functools
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry

from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.messages import pose_of
from tandem.nodes.stopping.confirmation import HELD, ROBOTS
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.topics import sensor_qos
from tandem.safety.agreement import Agreement
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.drivers import SupervisorParameters
from tandem.scenarios.result import Result


class SupervisorNode(TandemNode[SupervisorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("supervisor", SupervisorParameters, **options)
        names = self.settings.robots
        self._agreements = {name: Agreement(self.settings.tolerance) for name in names}
        self._drivers: dict[str, DiagnosticStatus] = {}
        """The latest status of each robot's driver."""
        self._fault = ""
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self._stop = Stop(self, self._hold, self.settings)
        self._hold(self._stop.held)
        for name in names if self.settings.judges else ():
            on_odom = functools.partial(self._on_odom, name)
            on_pose = functools.partial(self._on_pose, name)
            self.create_subscription(Odometry, f"/{name}/odom", on_odom, sensor_qos(False, 1))
            self.create_subscription(PoseStamped, f"/{name}/pose", on_pose, sensor_qos(False, 1))
        self.every(0.2, self._report)

    def outcome(self) -> Result:
        faults = [self._fault, self._missing_drivers()]
        faults += [f"{name}: {s.message}" for name, s in self._drivers.items() if s.level == ERROR]
        reason = next(filter(None, faults), "")
        return Result(success=False, reason=reason) if reason and self.settings.judges else Result()

    def _missing_drivers(self) -> str:
        missing = [name for name in self.settings.robots if name not in self._drivers]
        return f"waiting for the driver of {', '.join(missing)}" if missing else ""

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            is_a_drivers = any(pair.key == HELD for pair in status.values)
            if is_a_drivers and status.hardware_id in self.settings.robots:
                self._drivers[status.hardware_id] = status

    def _hold(self, held: bool) -> None:
        if held:  # whoever stopped the team may be gone by the time that a driver restarts
            self._stop.pull()
            return
        self._fault = ""
        for agreement in self._agreements.values():
            agreement.reset()

    def _on_odom(self, name: str, odometry: Odometry) -> None:
        self._agreements[name].add_odometry(pose_of(odometry.pose.pose), time.monotonic())

    def _on_pose(self, name: str, pose: PoseStamped) -> None:
        fault = self._agreements[name].add_tracked(pose_of(pose.pose), time.monotonic())
        if fault and not self._stop.held:
            self._fault = f"{name}: {fault}"
            self._hold(True)
            self._report()

    def _report(self) -> None:
        values: dict[str, Any] = {ROBOTS: " ".join(self.settings.robots)}
        self.report(*self._summary(), **values)

    def _summary(self) -> tuple[bytes, str]:
        if self._fault:
            return ERROR, f"stopped the team, until {RELEASE}: {self._fault}"
        if missing := self._missing_drivers():
            return WARN, missing
        if self._stop.held:
            return WARN, f"the team is held; when the floor is clear, run {RELEASE}"
        return OK, "released"
