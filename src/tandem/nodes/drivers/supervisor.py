"""The supervisor node: holds real robots at the start, and when one is not as it seems."""

import functools
import time
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from pydantic import Field

from tandem.nodes.base import ERROR, OK, WARN, TandemNode
from tandem.nodes.messages import pose_of
from tandem.nodes.stop import Stop
from tandem.nodes.topics import sensor_qos
from tandem.safety.agreement import Agreement
from tandem.safety.stop_file import RELEASE
from tandem.scenarios.result import Result
from tandem.scenarios.spec import HeldStart


class SupervisorParameters(HeldStart):
    held: bool = True
    """Hold the team until the first release."""
    robots: tuple[str, ...]
    """Their namespaces."""
    tolerance: float = Field(0.1, gt=0)
    """Metres by which a robot's odometry and its tracked motion may differ, besides slip."""


class SupervisorNode(TandemNode[SupervisorParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("supervisor", SupervisorParameters, **options)
        names = self.settings.robots
        self._agreements = {name: Agreement(self.settings.tolerance) for name in names}
        self._unheard, self._fault = set(names), ""
        self._stop = Stop(self, self._hold, self.settings)
        self._hold(self._stop.held)
        for name in names:
            on_odom, on_pose = (functools.partial(on, name) for on in (self._odom, self._pose))
            self.create_subscription(Odometry, f"/{name}/odom", on_odom, sensor_qos(False, 1))
            self.create_subscription(PoseStamped, f"/{name}/pose", on_pose, sensor_qos(False, 1))
        self.every(0.2, self._tell)

    def outcome(self) -> Result:
        return Result(success=False, reason=self._fault) if self._fault else Result()

    def _hold(self, held: bool) -> None:
        if held:  # whoever stopped the team may be gone by the time that a driver restarts
            self._stop.pull()
            return
        self._fault = ""
        for agreement in self._agreements.values():
            agreement.forget()

    def _odom(self, name: str, odometry: Odometry) -> None:
        self._unheard.discard(name)
        self._agreements[name].add_odometry(pose_of(odometry.pose.pose), time.monotonic())

    def _pose(self, name: str, pose: PoseStamped) -> None:
        fault = self._agreements[name].add_tracked(pose_of(pose.pose), time.monotonic())
        if fault and not self._stop.held:
            self._fault = f"{name}: {fault}"
            self._hold(True)
            self._tell()

    def _tell(self) -> None:
        if self._fault:
            self.report(ERROR, f"stopped the team, until {RELEASE}: {self._fault}")
        elif self._unheard:
            self.report(WARN, f"waiting for the driver of {', '.join(sorted(self._unheard))}")
        elif self._stop.held:
            self.report(WARN, f"the team is held; when the floor is clear, run {RELEASE}")
        else:
            self.report(OK, "released")
