"""Each driver's parameters, and how a scenario's robot fills them in."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tandem import settings
from tandem.errors import TandemError
from tandem.links.connection import CONNECT_TIMEOUT
from tandem.links.epuck.lens import SERIAL, WIFI, Window, lens_for
from tandem.links.epuck.sercom import SercomLink
from tandem.links.epuck.wifi import WifiLink
from tandem.links.link import Link
from tandem.links.nao import NaoLink, NaoOptions
from tandem.links.robotino import RobotinoLink
from tandem.robots.robot_file import Named, shipped
from tandem.robots.robot_type import RobotType, Wheels
from tandem.scenarios.schema import Robot, TopicName, topic_name
from tandem.scenarios.spec import HeldStart, NodeSpec
from tandem.settings import Settings
from tandem.util import address as urls
from tandem.util.claim import Claim
from tandem.vision.calibration import Calibration, read_calibration

EPUCK, ROBOTINO = shipped("epuck"), shipped("robotino")
GUARDED = "cmd_vel_in"
"""Where a guard takes its commands."""


class DriverParameters(HeldStart):
    EXECUTABLE: ClassVar[str]
    URLS: ClassVar[Mapping[str, int]]

    address: str = ""
    """The robot's URL. It must be given."""
    twist: bool = False
    """Take cmd_vel as Twist, not TwistStamped."""
    connect_timeout: float = Field(CONNECT_TIMEOUT, gt=0, le=120)
    """Seconds to wait for the robot's first answer."""
    robot: Named
    """A shipped type or a robot file, whose limits the driver keeps."""
    lidar: bool = True
    """False says that this robot lacks the lidar that its type has."""
    scan_topic: TopicName = "scan"
    fails_alone: bool = False
    """If this robot gets stuck or its driver ends, the rest of the team goes on."""

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        _ = self.place
        return self

    @property
    def url(self) -> urls.Address:
        return urls.parse_address(self.address, self.URLS)

    @property
    def place(self) -> str:
        """The address, spelled in one way."""
        return str(self.url)

    @property
    def body(self) -> RobotType:
        """The robot's type, with what the other parameters change."""
        return self.robot if self.lidar else self.robot.model_copy(update={"lidar": None})

    @property
    def advice(self) -> str:
        """What to try when the robot does not answer."""
        raise NotImplementedError

    def claim(self, holder: str, place: str = "") -> Claim:
        return Claim(f"the robot at {place or self.place}", holder, "end that first")

    def connect(self) -> Link:
        raise NotImplementedError


class EpuckParameters(DriverParameters):
    EXECUTABLE = "epuck_driver"
    URLS = urls.EPUCK_URLS

    robot: Named = EPUCK
    camera: bool = True
    """Without images, the other sensors come several times as often."""
    calibration: Path | None = None
    """The camera's calibration file. Without one, CameraInfo says that it is uncalibrated."""
    rotation: Literal[0, 90, 180, 270] = 0
    """Degrees to turn images counter-clockwise: some e-puck 1 cameras lie on their side."""
    wheel_radius: float = Field(EPUCK.axle.radius, ge=0.015, le=0.025)
    """Metres."""
    axle: float = Field(EPUCK.axle.axle, ge=0.04, le=0.07)
    """Metres between the wheels."""

    @property
    def body(self) -> RobotType:
        wheels = Wheels(radius=self.wheel_radius, axle=self.axle)
        return super().body.model_copy(
            update={"wheels": wheels, "max_turn_rate": 2 * EPUCK.max_speed / self.axle}
        )

    @property
    def advice(self) -> str:
        if self.url.scheme == "serial":
            return (
                "check the selector (3 for Bluetooth, 8 for USB), that you are in the group "
                "dialout, and that no other program has the port"
            )
        return "check that it is on, with the Wi-Fi firmware, selector 15 and no other client"

    def lens(self, window: Window | None = None) -> Calibration:
        """The calibration of the upright images of `window`, or else of an e-puck2 on this link."""
        assert self.calibration
        usual = SERIAL[2] if self.url.scheme == "serial" else WIFI
        calibration = read_calibration(self.calibration.expanduser())
        try:
            return lens_for(window or usual, calibration, sideways=self.rotation in (90, 270))
        except TandemError as error:
            raise TandemError(f"{self.calibration}: {error}") from error

    def upright(self, image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(image, self.rotation // 90))

    def connect(self, wants_image: Callable[[], bool] = lambda: True) -> Link:
        if self.url.scheme == "serial":
            return SercomLink(self.url, self.body, lambda: self.camera and wants_image())
        return WifiLink(self.url, self.body, self.camera)


class RobotinoParameters(DriverParameters):
    EXECUTABLE = "robotino_driver"
    URLS = urls.ROBOTINO_URLS

    robot: Named = ROBOTINO
    max_speed: float = Field(ROBOTINO.max_speed, gt=0, le=1.0)
    """Metres per second."""
    max_turn_rate: float = Field(ROBOTINO.max_turn_rate, gt=0, le=3.0)
    """Radians per second."""

    @property
    def body(self) -> RobotType:
        limits = {"max_speed": self.max_speed, "max_turn_rate": self.max_turn_rate}
        return super().body.model_copy(update=limits)

    @property
    def advice(self) -> str:
        return "check that it is on, that its web page opens, and that its OS image is 4 or later"

    def connect(self) -> Link:
        return RobotinoLink(self.url)


class NaoParameters(DriverParameters, NaoOptions):
    EXECUTABLE = "nao_driver"
    URLS = urls.NAO_URLS

    robot: Named = shipped("nao")

    @property
    def advice(self) -> str:
        return "press its chest button to hear its address, and check that NAOqi is 2.8 or older"

    def connect(self) -> Link:
        return NaoLink(self.url, self)


class GuardParameters(DriverParameters):
    EXECUTABLE = "guard"

    address: str = "cmd_vel"
    """The topic on which the robot's own driver takes commands."""
    twist: bool = False
    """That driver takes Twist, not TwistStamped."""
    connect_timeout: float = Field(10.0, gt=0, le=120)
    """Seconds to wait for the robot's first odom."""
    odom_topic: TopicName = "odom"
    onboard: bool = False
    """This computer is the robot's own. Say so only where the guard cannot tell that by itself."""

    @property
    def place(self) -> str:
        return topic_name(self.address)

    @property
    def advice(self) -> str:
        return (
            "start its driver in the robot's namespace, with the same ROS_DOMAIN_ID, or give its "
            "odom_topic"
        )


class SimulatedGuardParameters(Settings):
    robot: Named
    """A shipped type or a robot file, whose limits it keeps."""
    twist: bool = False
    """The simulator takes Twist, not TwistStamped."""
    scan_topic: TopicName = "scan"


class SupervisorParameters(HeldStart):
    held: bool = True
    """Hold the team until the first release."""
    robots: tuple[str, ...]
    """Their namespaces."""
    tolerance: float = Field(0.1, gt=0)
    """Metres by which a robot's odometry and its tracked motion may differ, besides slip."""
    judges: bool = True
    """Compare each robot's odometry with its `pose`, and fail the run for a driver's fault."""


DRIVERS: dict[str, type[DriverParameters]] = {
    "epuck": EpuckParameters,
    "ros": GuardParameters,
    "robotino": RobotinoParameters,
    "nao": NaoParameters,
}


def driver_for(
    robot: Robot, body: RobotType, camera: Mapping[str, Any], kind: str, fails_alone: bool = False
) -> DriverParameters:
    """`kind` is one of DRIVERS, and `camera` are parameters for a driver that has one."""
    address = robot.address or ""
    usual: Mapping[str, Any] = {}
    if kind == "ros":
        usual = {"odom_topic": robot.odom_topic}
        if ":" not in address:  # a URL is refused below, as the user typed it
            address = robot.topic(address or "cmd_vel")
    elif kind == "epuck":
        usual = camera
    elif kind == "robotino":
        usual = body.model_dump(include={"max_speed", "max_turn_rate"})
    given = settings.merge({"robot": body, **usual}, robot.driver)
    given |= {"address": address, "twist": robot.twist, "scan_topic": robot.scan_topic}
    given |= {"held": True, "fails_alone": fails_alone}
    return settings.parse(DRIVERS[kind], given, f"robots: {robot.name}")


def driver_nodes(drivers: Mapping[str, DriverParameters]) -> list[NodeSpec]:
    return [
        NodeSpec(
            one.EXECUTABLE, name, one.model_dump(), own_process=True, essential=not one.fails_alone
        )
        for name, one in drivers.items()
    ]
