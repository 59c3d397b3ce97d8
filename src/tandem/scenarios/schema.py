"""What every scenario file has, whatever its task."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, field_validator

from tandem.scenarios.domain import LOCALHOST_ONLY
from tandem.settings import Settings
from tandem.util.address import COPPELIASIM_URLS, USUAL_COPPELIASIM, parse_address
from tandem.worlds.engines import SIMULATORS


def ros_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,60}", name):
        raise ValueError(
            f"'{name}' cannot be a ROS namespace; use letters, digits and single underscores, "
            "starting with a letter"
        )
    return name


class Idle(NamedTuple):
    """A setting, or a section, that a scenario would not heed."""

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
    """The real robot's URL, or its own driver's command topic. This and the next two count only
    on hardware."""
    driver: dict[str, Any] = Field(default_factory=dict)
    """Further parameters of its driver."""
    remote: bool = False
    """Its driver is started on another computer."""

    DRIVER_KEYS: ClassVar[tuple[str, ...]] = ("address", "driver")

    def idle(self, backend: str) -> Iterator[Idle]:
        own = f"robots.{self.name}"
        if backend != "hardware":
            for key in *self.DRIVER_KEYS, "remote":
                yield Idle(f"{own}.{key}", f"on backend {backend}, only on hardware", True)
        elif self.remote:
            for key in self.DRIVER_KEYS:
                yield Idle(f"{own}.{key}", "with remote, whose driver you start yourself", True)
        else:
            for key in "address", "twist", "held", "began":
                yield Idle(f"{own}.driver.{key}", "there, since the scenario sets it")


class Scenario(Settings):
    version: Literal[1] = 1
    task: str
    backend: Literal["physics", "kinematic", "coppeliasim", "hardware", "external"] = "physics"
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
    """A new .mcap file, or true for one in runs/bags. Hardware is recorded unless this is false."""
    record_limit_mb: float | None = Field(None, ge=0)
    """The recording's greatest size; 0 is no limit. It is 2000 where `record` is not given."""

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
    def simulated(self) -> bool:
        return self.backend in SIMULATORS

    @property
    def lockstep(self) -> bool:
        return self.simulated

    @property
    def recorded(self) -> bool:
        return self.backend == "hardware" if self.record is None else bool(self.record)

    @property
    def stays_local(self) -> bool:
        return self.discovery == "localhost" if self.discovery else self.simulated

    @property
    def time_limit(self) -> float:
        """Real seconds after which its launcher must end it. A simulator keeps its own time."""
        return math.inf if self.simulated else self.seconds or math.inf

    @property
    def open_ended(self) -> bool:
        """Whether Ctrl-C is its proper end, and cuts nothing short."""
        return False

    @property
    def view(self) -> str:
        """The name of its RViz file."""
        return self.task

    def limit_discovery(self) -> None:
        """Call before ROS starts in this process."""
        if self.stays_local:
            os.environ.update(LOCALHOST_ONLY)

    def located(self, folder: Path) -> Self:
        """The scenario with its relative paths taken from `folder`, where its file lies."""
        return self

    def idle(self) -> Iterator[Idle]:
        """What would have no effect, whether or not it is given."""
        if self.backend != "coppeliasim":
            yield Idle("coppeliasim", f"on backend {self.backend}, only on coppeliasim", True)
        if not self.simulated:
            yield Idle("speed", f"on backend {self.backend}, which runs in real time")
        if not self.recorded:
            yield Idle("record_limit_mb", "without a recording", True)
