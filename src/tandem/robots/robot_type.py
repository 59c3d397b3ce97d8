"""All that Tandem knows about one kind of robot, as a robot file gives it. Metres and seconds."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from tandem.robots.motion import Velocity
from tandem.settings import Settings


def _at_most(limit: float, unit: str, other: str, factor: float) -> AfterValidator:
    def check(value: float) -> float:
        if abs(value) > limit:
            raise ValueError(
                f"found {value:g}, over the limit of {limit:g} {unit}; if that is {other}, "
                f"write {value * factor:.3g}"
            )
        return value

    return AfterValidator(check)


Metres = Annotated[float, _at_most(3, "m", "millimetres", 0.001)]
Length = Annotated[Metres, Field(ge=0.005)]
Speed = Annotated[float, _at_most(5, "m/s", "millimetres a second", 0.001), Field(ge=0.01)]
TurnRate = Annotated[float, _at_most(15, "rad/s", "degrees a second", math.pi / 180), Field(ge=0.1)]
Acceleration = Annotated[float, _at_most(50, "m/s²", "mm/s²", 0.001), Field(ge=0.05)]
TurnAcceleration = Annotated[
    float, _at_most(100, "rad/s²", "degrees/s²", math.pi / 180), Field(ge=0.1)
]
Seconds = Annotated[float, _at_most(2, "s", "milliseconds", 0.001), Field(ge=0)]


class Size(Settings):
    length: Length
    width: Length
    height: Length

    def __str__(self) -> str:
        return f"{self.length:.3g} x {self.width:.3g} x {self.height:.3g} m"

    @property
    def sides(self) -> tuple[float, float, float]:
        return self.length, self.width, self.height


class Wheels(Settings):
    radius: Length
    axle: Length
    """From one wheel to the other."""


class Gait(Settings):
    step_period: Seconds = Field(0.42, gt=0)
    sway: Metres = Field(0.0, ge=0)
    """To each side, at the top of the head."""


class Odometry(Settings):
    """Standard deviations of its errors."""

    bias: float = Field(0.02, ge=0, le=0.5)
    """A steady share of each motion."""
    slip: Metres = Field(0.01, ge=0)
    """What is random after one metre."""


class Marker(Settings):
    """The overhead tracker's, in simulators and wherever a lab has no arena file."""

    size: Length | None = None
    height: Length | None = None


class RobotCamera(Settings):
    width: int = Field(640, ge=48, le=8192)
    height: int = Field(480, ge=48, le=8192)
    fov_deg: float = 60.0
    """Across the width."""
    rate: float = Field(30.0, ge=2, le=1000)
    """Frames a second."""
    ahead: Metres | None = None
    """Of the robot's centre. By default it is at the front."""
    left: Metres = 0.0
    up: Length | None = None
    """Above the floor. By default it is at 0.6 of the robot's height."""
    pitch_deg: float = Field(0.0, ge=-45, le=60)
    """Positive downwards."""
    delay: Seconds | None = None
    """From taking a frame until the command that answers it arrives. By default, one step."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 10 <= self.fov_deg <= 220:
            fault = f"fov_deg is {self.fov_deg:g}; give 10 to 220 degrees"
            if 10 <= (degrees := math.degrees(self.fov_deg)) <= 220:
                fault += f", or {degrees:.1f} if that is radians"
            raise ValueError(fault)
        return self


class Lidar(Settings):
    """Where a planar scanner sits on its robot."""

    ahead: Metres = 0.0
    left: Metres = 0.0
    """Both are from the robot's centre."""
    up: Length | None = None
    """Above the floor. By default it is on top of the robot."""
    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """How far the scan's angle zero is turned to the left of straight ahead."""


def _lidar_or_none(given: object) -> object:
    """People write `lidar: none`, `no` or `false` for a robot that has none."""
    word = str(given).strip().lower()
    return None if word in ("none", "no", "false") else {} if word in ("yes", "true") else given


class RobotType(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=())

    version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=60)
    drive: Literal["differential", "omni", "walking"]
    size: Size
    radius: Length | None = None
    """From its centre to its furthest part. By default the model's, or else to `size`'s corner."""
    max_speed: Speed
    max_side_speed: Speed | None = None
    """Of an `omni` or `walking` drive, if it is not `max_speed`."""
    max_turn_rate: TurnRate
    max_acceleration: Acceleration | None = None
    max_turn_acceleration: TurnAcceleration | None = None
    """Without these two, only `motor_lag` limits how fast its velocity changes."""
    max_reverse: Metres | None = Field(None, ge=0)
    """How far its own driver lets it back up over floor that it has just driven on."""
    stops_by_itself: bool = False
    """Its own driver stops it when commands cease. If not, its guard must run on board."""
    near_people: bool = False
    """Its guard keeps a wider berth, and reverses only where the scan covers what is behind."""
    delay: Seconds = 0.0
    """Before a new velocity begins to act, as when a walker's next steps are already planned."""
    motor_lag: Seconds = Field(0.08, gt=0, le=1)
    """The time constant with which it then takes that velocity."""
    mass: float | None = Field(None, gt=0, le=5000)
    wheels: Wheels | None = None
    gait: Gait | None = None
    odometry: Odometry = Odometry()
    marker: Marker = Marker()
    camera: RobotCamera | None = None
    lidar: Annotated[Lidar | None, BeforeValidator(_lidar_or_none)] = None
    model: str | None = None
    """A URDF, MJCF or mesh file, with its origin under the robot's centre and x ahead."""
    model_scale: Annotated[float, Field(gt=0)] | tuple[float, float, float] = 1.0
    model_turn_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """About x, y and z in turn, to stand it upright and facing along x."""
    model_digest: str | None = None
    """Filled in from the model's shapes."""
    look: Literal["model", "epuck", "person"] = "model"
    """`epuck` is all that real and simulated e-pucks can look like, in any colours."""
    driver: Literal["ros", "epuck", "robotino", "nao"] = "ros"
    """`ros` is the robot's own. The others are Tandem's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, drives in ("max_side_speed", "omni walking"), ("wheels", "differential"):
            if getattr(self, key) and self.drive not in drives:
                raise ValueError(f"{key} has no effect with drive {self.drive}; leave it out")
        if self.radius and self.radius < 0.49 * min(self.size.length, self.size.width):
            raise ValueError(f"radius is {self.radius:g}, too small to hold a robot of {self.size}")
        return self

    @property
    def outer_radius(self) -> float:
        """Of the upright cylinder that holds it: `radius`, given or worked out."""
        return self.radius or math.hypot(self.size.length, self.size.width) / 2

    @property
    def diameter(self) -> float:
        return 2 * self.outer_radius

    @property
    def has_corners(self) -> bool:
        """Whether turning on the spot can swing a part of it into something."""
        return self.outer_radius > 1.05 * min(self.size.length, self.size.width) / 2

    @property
    def is_person(self) -> bool:
        return self.look == "person"

    @property
    def lidar_height(self) -> float:
        return (self.lidar and self.lidar.up) or self.size.height

    @property
    def sideways(self) -> bool:
        return self.drive != "differential"

    @property
    def side_speed(self) -> float:
        return (self.max_side_speed or self.max_speed) if self.sideways else 0.0

    @property
    def weight(self) -> float:
        """Kilograms, given or guessed."""
        return self.mass or 250 * math.prod(self.size.sides)

    @property
    def axle(self) -> Wheels:
        """Its wheels, given or guessed."""
        return self.wheels or Wheels(
            radius=max(min(self.size.sides) / 4, 0.005), axle=max(0.85 * self.size.width, 0.005)
        )

    @property
    def marker_size(self) -> float:
        return self.marker.size or round(0.7 * min(self.size.length, self.size.width), 3)

    @property
    def marker_height(self) -> float:
        return self.marker.height or round(self.size.height + 0.002, 6)

    def limit(self, velocity: Velocity) -> Velocity:
        """What it can do of a finite `velocity`. One factor for all keeps it on the same path."""
        ahead = abs(velocity.forward) / self.max_speed
        turning = abs(velocity.turn) / self.max_turn_rate
        left = velocity.left if self.sideways else 0.0
        if not self.sideways:  # the outer wheel carries both
            load = ahead + turning
        elif self.drive == "omni":
            load = max(math.hypot(ahead, left / self.side_speed), turning)
        else:
            load = max(ahead, abs(left) / self.side_speed, turning)
        load = max(load, 1.0)
        return Velocity(velocity.forward / load, left / load, velocity.turn / load)

    def ramp(self, previous: Velocity, wanted: Velocity, seconds: float) -> Velocity:
        """As far from `previous` towards `wanted` as it can accelerate in `seconds`."""
        change = Velocity(*(new - old for new, old in zip(wanted, previous, strict=True)))
        linear = math.hypot(change.forward, change.left) / (self.max_acceleration or math.inf)
        angular = abs(change.turn) / (self.max_turn_acceleration or math.inf)
        # With two wheels, the outer one carries both.
        needed = max(linear, angular) if self.sideways else linear + angular
        if needed <= seconds:
            return wanted
        step = change.scaled(seconds / needed)
        return Velocity(*(old + part for old, part in zip(previous, step, strict=True)))

    def looks_like(self, other: "RobotType") -> bool:
        """Whether sight that measures one by its size can be trusted with the other."""
        pairs = zip(self.size.sides, other.size.sides, strict=True)
        return all(abs(math.log(own / theirs)) < 0.1 for own, theirs in pairs)

    def resized(self, size: Size) -> Self:
        """With its model stretched to fit."""
        factors = [new / old for new, old in zip(size.sides, self.size.sides, strict=True)]
        scale = self.model_scale if isinstance(self.model_scale, tuple) else [self.model_scale] * 3
        changes = {
            "size": size,
            "radius": self.radius and round(self.radius * max(factors[:2]), 9),
            "model_scale": tuple(old * new for old, new in zip(scale, factors, strict=True)),
            "marker": self.marker if factors[2] == 1 else Marker(size=self.marker.size),
            "look": "model",
        }
        return self if size == self.size else self.model_copy(update=changes)
