"""What every task tells the launchers about a scenario, once its names and files are looked up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

from tandem.errors import TandemError
from tandem.robots.robot_type import RobotType
from tandem.scenarios.drivers import DriverParameters, driver_for
from tandem.scenarios.schema import Robot, Scenario
from tandem.scenarios.spec import NodeSpec
from tandem.view.description import Post
from tandem.vision.arena import Arena


class Resolved(ABC):
    """Making one is quick, so that drivers can start before anything slow is done."""

    scenario: Scenario
    robots_fail_alone: ClassVar[bool] = False
    """The others go on when one robot is stuck or its driver ends. The task then names it."""

    @property
    @abstractmethod
    def commanded(self) -> list[tuple[Robot, RobotType]]:
        """The robots that this run sends commands to, with their types."""

    @property
    @abstractmethod
    def default_arena(self) -> Arena:
        """The markers as they lie in a simulator."""

    @property
    @abstractmethod
    def tracker_tolerance(self) -> float:
        """Metres by which a robot's odometry and its tracked motion may differ."""

    @abstractmethod
    def prepared(self, solve: bool = True) -> Self:
        """With the slow checks done. Without `solve`, a plan that is missing stays missing."""

    @abstractmethod
    def nodes(self, default_speed: float) -> list[NodeSpec]:
        """The task's own. `default_speed` is for a simulator whose scenario gives none."""

    @property
    def posts(self) -> tuple[Post, ...]:
        """Each follower's place, for the live page."""
        return ()

    def camera_parameters(self, robot: Robot) -> Mapping[str, object]:
        """For a driver that can also give the robot's images."""
        return {"camera": False}

    @cached_property
    def drivers(self) -> dict[str, DriverParameters]:
        """Those that real robots need on this computer, by the robot's name."""
        drivers = {}
        owners: dict[str, str] = {}
        for robot, body in self.commanded:
            if not self.scenario.real or robot.remote:
                continue
            kind = "ros" if self.is_guarded(robot.name) else body.driver
            camera = self.camera_parameters(robot)
            driver = driver_for(robot, body, camera, kind, self.robots_fail_alone)
            if (owner := owners.setdefault(driver.place, robot.name)) != robot.name:
                raise TandemError(
                    f"robots: {owner} and {robot.name} both have the address {driver.address}; "
                    "give each its own"
                )
            drivers[robot.name] = driver
        return drivers

    def is_guarded(self, name: str) -> bool:
        """Whether a guard node stands between this robot's commands and someone else's driver."""
        return name in self._guarded

    @cached_property
    def _guarded(self) -> set[str]:
        return {robot.name for robot, body in self.commanded if _needs_guard(body, self.scenario)}

    def transforms_node(self, **parameters: object) -> NodeSpec:
        """A robot whose odometry comes from someone else's nodes has its TF from those too."""
        scenario = self.scenario
        names = [robot.name for robot in scenario.members]
        hardware = self.commanded if scenario.backend == "hardware" else []
        ours = {robot.name for robot, body in hardware if body.driver != "ros"}
        own_tf = [] if scenario.has_simulator else [name for name in names if name not in ours]
        parameters |= {"robots": names, "own_tf": own_tf}
        return NodeSpec("transforms", "", parameters, launch_only=True)

    def takes_twist(self, robot: Robot) -> bool:
        """Whether the task's nodes must send it Twist. A guard takes TwistStamped for any robot."""
        return robot.twist and not self.is_guarded(robot.name)

    @property
    def arena(self) -> Arena | None:
        """The overhead tracker's, if there is one."""
        return None


def _needs_guard(body: RobotType, scenario: Scenario) -> bool:
    """Tandem's own drivers and simulators have the motion guard inside them."""
    if scenario.backend == "external":
        limits = body.lidar, body.max_acceleration, body.max_turn_acceleration, body.max_reverse
        return scenario.real or any(limit is not None for limit in limits)
    return scenario.backend == "hardware" and body.driver == "ros"
