"""What every scenario file has, whatever its task."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PrivateAttr, field_validator

from tandem.robots.robot_type import RobotType
from tandem.scenarios.domain import isolate
from tandem.settings import Settings
from tandem.util.address import COPPELIASIM_URLS, USUAL_COPPELIASIM, parse_address
from tandem.worlds.engines import SIMULATORS

SET_BY_THE_SCENARIO = "address", "twist", "held", "began", "odom_topic", "scan_topic", "fails_alone"
"""Parameters of a driver that a robot's `driver` section cannot change."""


def ros_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,60}", name):
        raise ValueError(
            f"'{name}' cannot be a ROS namespace; use letters, digits and single underscores, "
            "starting with a letter"
        )
    return name


def topic_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"'{name}' is no ROS topic; give one such as /robot/cmd_vel")
    return name


TopicName = Annotated[str, AfterValidator(topic_name)]


class Ignored(NamedTuple):
    """A setting, or a section, that a scenario would ignore."""

    key: str
    why: str
    """It goes on from "has no effect"."""
    equipment: bool = False
    """It describes the lab, which a file may do whatever its backend."""


class Robot(Settings):
    name: Annotated[str, AfterValidator(ros_name)]
    """Its namespace."""
    twist: bool = False
    """Its cmd_vel is Twist, not TwistStamped."""
    address: str | None = None
    """The real robot's URL, or its own driver's command topic."""
    driver: dict[str, Any] = Field(default_factory=dict)
    """Further parameters of its driver."""
    remote: bool = False
    """You start its driver or its guard yourself, on another computer."""
    odom_topic: TopicName = "odom"
    scan_topic: TopicName = "scan"
    """Both are in its namespace, unless they start with a slash."""
    lidar: bool = True
    """False says that this one lacks the lidar that its type has."""

    DRIVER_KEYS: ClassVar[tuple[str, ...]] = ("address", "driver")

    def topic(self, name: str) -> str:
        """The absolute name of one of its topics."""
        return name if name.startswith("/") else f"/{self.name}/{name}"

    @property
    def remaps(self) -> dict[str, str]:
        """From the topics that nodes use by default to its own, where they differ."""
        topics = {"odom": self.odom_topic, "scan": self.scan_topic}
        return {self.topic(usual): self.topic(own) for usual, own in topics.items() if own != usual}

    def fitted(self, body: RobotType) -> RobotType:
        """Its type, less what this robot lacks."""
        return body if self.lidar else body.model_copy(update={"lidar": None})

    def ignored(self, scenario: "Scenario") -> Iterator[Ignored]:
        own = f"robots.{self.name}"
        for key in ("odom_topic", "scan_topic") if scenario.has_simulator else ():
            yield Ignored(f"{own}.{key}", "in Tandem's own simulators", True)
        if not scenario.real:
            for key in *self.DRIVER_KEYS, "remote":
                yield Ignored(f"{own}.{key}", "in a simulation, only on real robots", True)
        elif self.remote:
            for key in self.DRIVER_KEYS:
                yield Ignored(f"{own}.{key}", "with remote, whose driver you start yourself", True)
        else:
            for key in SET_BY_THE_SCENARIO:
                yield Ignored(f"{own}.driver.{key}", "there, since the scenario sets it")


class Scenario(Settings):
    version: Literal[1] = 1
    task: str
    backend: Literal["physics", "kinematic", "coppeliasim", "hardware", "external"] = "physics"
    simulated: bool = False
    """On backend external, that the robots are a simulator's. Otherwise they are taken for real."""
    coppeliasim: str = USUAL_COPPELIASIM
    """The address of CoppeliaSim's ZMQ remote API."""
    seed: int = Field(0, ge=0, lt=2**32)
    seconds: float | None = Field(None, ge=0)
    """When to end, in simulated time where there is a simulator; 0 is never."""
    speed: float | None = Field(None, ge=0, le=1000)
    """The most simulated seconds per real second; 0 is as many as possible."""
    discovery: Literal["localhost", "environment"] | None = None
    """How far DDS looks for other nodes. Simulated runs stay on localhost unless told."""
    record: bool | str | None = Field(None, union_mode="left_to_right")
    """A new .mcap file, or true for one in runs/bags. Real robots are recorded by default."""
    record_limit_mb: float | None = Field(None, ge=0)
    """The recording's greatest size; 0 is no limit. It is 2000 where `record` is not given."""

    _name: str = PrivateAttr("")

    @field_validator("record")
    @classmethod
    def _check_suffix(cls, record: bool | str | None) -> bool | str | None:
        if isinstance(record, str) and not record.endswith(".mcap"):
            raise ValueError(f"found '{record}'; give a name that ends in .mcap, true or false")
        return record

    @field_validator("coppeliasim")
    @classmethod
    def _check_address(cls, address: str) -> str:
        return str(parse_address(address, COPPELIASIM_URLS))

    @property
    def name(self) -> str:
        """What the user called it: a shipped name, or its file's."""
        return self._name or self.task

    def named(self, name: str) -> Self:
        copy = self.model_copy()
        copy._name = name
        return copy

    @property
    def members(self) -> tuple[Robot, ...]:
        """Every robot that takes part."""
        raise NotImplementedError

    @property
    def has_simulator(self) -> bool:
        """Whether the run steps a simulator of its own, and so knows the true state."""
        return self.backend in SIMULATORS

    @property
    def real(self) -> bool:
        """Whether its commands may reach real robots."""
        return self.backend == "hardware" or (self.backend == "external" and not self.simulated)

    @property
    def lockstep(self) -> bool:
        return self.has_simulator

    @property
    def recorded(self) -> bool:
        return self.real if self.record is None else bool(self.record)

    @property
    def stays_local(self) -> bool:
        return self.discovery == "localhost" if self.discovery else not self.real

    @property
    def time_limit(self) -> float:
        """Real seconds after which its launcher must end it. A simulator keeps its own time."""
        return math.inf if self.has_simulator else self.seconds or math.inf

    @property
    def open_ended(self) -> bool:
        """Whether Ctrl-C is its proper end, and cuts nothing short."""
        return False

    @property
    def view(self) -> str:
        """The name of its RViz file."""
        return self.task

    def simulation(self, default_speed: float) -> dict[str, Any]:
        """The parameters that every simulator node takes."""
        return {
            "backend": self.backend,
            "address": self.coppeliasim,
            "awaited": [robot.name for robot in self.members],
            "twist": [robot.name for robot in self.members if robot.twist],
            "seed": self.seed,
            "seconds": self.seconds or 0.0,
            "speed": default_speed if self.speed is None else self.speed,
        }

    def limit_discovery(self) -> None:
        """Call before ROS starts in this process."""
        if self.stays_local:
            isolate()

    def located(self, folder: Path) -> Self:
        """The scenario with its relative paths taken from `folder`, where its file lies."""
        return self

    def ignored(self) -> Iterator[Ignored]:
        """What would have no effect, whether or not it is given."""
        if self.backend != "coppeliasim":
            yield Ignored("coppeliasim", f"on backend {self.backend}, only on coppeliasim", True)
        if self.backend != "external":
            yield Ignored("simulated", f"on backend {self.backend}, only on external", True)
        if not self.has_simulator:
            yield Ignored("speed", f"on backend {self.backend}, which runs in real time")
        if not self.recorded:
            yield Ignored("record_limit_mb", "without a recording", True)
