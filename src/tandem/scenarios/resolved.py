"""What every task tells the launchers about a scenario, once its names and files are looked up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

from tandem.robots.robot_type import RobotType
from tandem.scenarios.drivers import DriverParameters
from tandem.scenarios.hardware import check_addresses, driver_for, is_guarded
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

    @property
    def drivers(self) -> dict[str, DriverParameters]:
        """Those that real robots need on this computer, by the robot's name."""
        drivers = {}
        for robot, body in self.commanded:
            if self.scenario.real and not robot.remote:
                camera = self.camera_parameters(robot)
                driver = driver_for(robot, body, camera, self.is_guarded(robot.name))
                drivers[robot.name] = driver.model_copy(
                    update={"fails_alone": self.robots_fail_alone}
                )
        return check_addresses(drivers)

    def is_guarded(self, name: str) -> bool:
        """Whether a guard node stands between this robot's commands and someone else's driver."""
        return any(
            robot.name == name and is_guarded(body, self.scenario) for robot, body in self.commanded
        )

    def takes_twist(self, robot: Robot) -> bool:
        """Whether the task's nodes must send it Twist. A guard takes TwistStamped for any robot."""
        return robot.twist and not self.is_guarded(robot.name)

    @property
    def arena(self) -> Arena | None:
        """The overhead tracker's, if there is one."""
        return None
