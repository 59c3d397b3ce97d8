"""The navigator node of a mission in a building."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Path

from tandem.missions.building.drive.trips import RoutedTrips
from tandem.missions.building.navigator import BuildingNavigator, MakeExecutor
from tandem.missions.building.report import describe_mission
from tandem.missions.building.site import Building
from tandem.missions.poses.amcl import AmclPose
from tandem.nodes.base import WARN
from tandem.nodes.messages import SECOND, pose_of, stamp_of, to_header, to_pose
from tandem.nodes.mission.nav2 import Nav2Trips
from tandem.nodes.mission.navigator import MAX_LATENCY, NavigatorNode
from tandem.nodes.mission.wiring import on_amcl_poses, stds_of
from tandem.nodes.scans import on_scans
from tandem.nodes.topics import LATCHED, RELIABLE
from tandem.robots.motion import Velocity
from tandem.scenarios.mission.parameters import BuildingNavigatorParameters
from tandem.scenarios.result import Result
from tandem.util.pages import Page

ESTIMATE_PERIOD = 0.1
ROUTE_STRIDE = 3
"""Every third point of a route is enough to draw it."""


class BuildingNavigatorNode(NavigatorNode[BuildingNavigatorParameters]):
    navigator: BuildingNavigator

    def __init__(self, **options: Any) -> None:
        super().__init__("navigator", BuildingNavigatorParameters, **options)
        given = self.settings
        mission = self.settings.mission
        building = Building.of(mission)
        by_nav2 = mission.drive == "nav2"
        drive: MakeExecutor = functools.partial(Nav2Trips, self) if by_nav2 else RoutedTrips
        horizon = None if given.horizon == "inf" else given.horizon
        navigator = BuildingNavigator(building, horizon, given.seed, drive)
        self.begin(navigator, building.task.name, not by_nav2, tracked=mission.pose != "amcl")
        names = navigator.names
        self._routes = [self.create_publisher(Path, f"/{name}/route", LATCHED) for name in names]
        self._shown_routes: list[np.ndarray | None] = [None] * len(names)
        for robot, name in enumerate(names if building.body.lidar and not by_nav2 else ()):
            on_scan = functools.partial(self._on_scan, robot)
            on_scans(self, f"/{name}/scan", building.body, on_scan, given.lockstep)
            self.input_stamps[f"/{name}/scan"] = -1
        if mission.pose == "amcl":
            self._estimates = {
                n: self.create_publisher(PoseStamped, f"/{n}/pose", RELIABLE) for n in names
            }
            self.every(ESTIMATE_PERIOD, self._publish_estimates)
            for name in names:
                on_amcl_poses(self, f"/{name}/amcl_pose", functools.partial(self._on_amcl, name))

    def describe(self, page: Page) -> None:
        given = self.settings
        if given.plan_value is not None and given.plan_success is not None:
            page.text(
                f"The plan expected a value of {given.plan_value:.1f}, and success in "
                f"{given.plan_success:.1%} of runs."
            )
        describe_mission(page, self.navigator, self.tracks)

    def outcome(self) -> Result:
        navigator = self.navigator
        own = {
            "value": round(navigator.episode.value, 3),
            "plan_value": self.settings.plan_value,
            "plan_success": self.settings.plan_success,
            "failed": navigator.failed,
            "uncovered": navigator.uncovered,
        }
        return super().outcome().model_copy(update=own)

    def close(self) -> None:
        if isinstance(executor := self.navigator.executor, Nav2Trips):
            executor.close()
        super().close()

    def report_status(self) -> None:
        if self.navigator.failed and not (self.navigator.ended or self.navigator.paused):
            self.report(WARN, self.navigator.failures)
        else:
            super().report_status()

    def send(self, velocities: Sequence[Velocity], stamp: int) -> None:
        super().send(velocities, stamp)
        for robot, publisher in enumerate(self._routes):
            if (route := self.navigator.executor.route(robot)) is not self._shown_routes[robot]:
                self._shown_routes[robot] = route
                points = [*route[:-1:ROUTE_STRIDE], *route[-1:]]
                header = to_header(stamp, "map")
                poses = [
                    PoseStamped(header=header, pose=to_pose(np.array([at.real, at.imag, 0])))
                    for at in points
                ]
                publisher.publish(Path(header=header, poses=poses))

    def _time_of(self, stamp: int) -> float:
        """On the navigator's clock. An old stamp is latched, or from a clock that is wrong."""
        if self.settings.lockstep:
            return stamp / SECOND
        age = (self.get_clock().now().nanoseconds - stamp) / SECOND
        return self.now() - (age if 0 <= age <= MAX_LATENCY else 0.0)

    def _on_scan(self, robot: int, points: np.ndarray, stamp: int) -> None:
        executor = self.navigator.executor
        name = self.navigator.names[robot]
        assert isinstance(executor, RoutedTrips)
        executor.add_scan(robot, points, self._time_of(stamp))
        self.add_input(f"/{name}/scan", stamp)

    def _on_amcl(self, name: str, message: PoseWithCovarianceStamped) -> None:
        source = self.navigator.sources[name]
        pose = pose_of(message.pose.pose)
        assert isinstance(source, AmclPose)
        self.add_reading(name, pose, self._time_of(stamp_of(message.header)))
        source.add_uncertainty(
            *stds_of(message) if np.isfinite(pose).all() else (math.inf, math.inf)
        )

    def _publish_estimates(self) -> None:
        header = to_header(self.get_clock().now().nanoseconds, "map")
        for name, source in self.navigator.sources.items():
            if not source.missing(self.now()):
                pose = to_pose(source.pose.array)
                self._estimates[name].publish(PoseStamped(header=header, pose=pose))
