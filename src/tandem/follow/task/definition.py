"""The follow task (section III-A of the paper): formation, camera, actions, errors and reward.

"Errors" are arrays whose last axis is (gap error in metres, bearing error in radians). They are
positive when the leader is too far away, and too far to the left.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tandem import settings
from tandem.follow.task.course import Course, Pace, Route
from tandem.robots.appearance.looks import Look, look_of
from tandem.robots.motion import relative, wrap
from tandem.robots.robot_file import Named, shipped
from tandem.settings import Settings
from tandem.vision.camera import Camera

Keep = Literal["place", "trail"]
"""What a follower keeps to: the paper's gap and bearing, or the path that its leader drove."""
LOST_REWARD = -10.0
WIDEST_PRACTICE_DEG = 60
"""Further round, wheels can hardly move the leader's place sideways, so the DQN learns in line."""


def mean_errors(errors: np.ndarray) -> dict[str, float]:
    """The mean absolute values of errors (steps, 2)."""
    gap, bearing = np.abs(errors).sum(axis=0) / max(len(errors), 1)
    return {"gap_error_mm": 1000 * float(gap), "bearing_error_deg": math.degrees(bearing)}


class Formation(Settings):
    """Where the leader should be, seen from the follower."""

    gap: float = Field(0.15, ge=0.01, le=20)
    """Metres, centre to centre."""
    angle_deg: float = Field(0.0, ge=-90, le=90)
    """The leader's bearing from the follower's heading; positive is to the left."""
    max_gap_error: float = Field(0.06, gt=0, le=10)
    max_bearing_error_deg: float = Field(20.0, gt=0, le=90)

    @property
    def angle(self) -> float:
        return math.radians(self.angle_deg)

    @property
    def goal(self) -> complex:
        """The leader's place: metres ahead, and to the left."""
        return cmath.rect(self.gap, self.angle)

    @property
    def tolerance(self) -> np.ndarray:
        """The errors beyond which the leader counts as lost."""
        return np.array([self.max_gap_error, math.radians(self.max_bearing_error_deg)])

    def towards(self, goal: complex) -> Self:
        """With the leader at `goal`, and a tolerance that is the same share of the gap."""
        gap, angle = cmath.polar(goal)
        changes = {"gap": round(gap, 9), "angle_deg": round(math.degrees(angle), 9)}
        tolerance = round(self.max_gap_error * gap / self.gap, 9)
        return self.model_copy(update=changes | {"max_gap_error": tolerance})

    def errors(self, leader: np.ndarray, follower: np.ndarray) -> np.ndarray:
        seen = relative(follower, leader)
        gap = np.hypot(seen[..., 0], seen[..., 1])
        bearing = np.arctan2(seen[..., 1], seen[..., 0])
        return np.stack([gap - self.gap, wrap(bearing - self.angle)], axis=-1)

    def lost(self, errors: np.ndarray) -> np.ndarray:
        return (np.abs(errors) > self.tolerance).any(axis=-1)

    def cost(self, errors: np.ndarray) -> np.ndarray:
        """0 at the goal, and 1 where both errors reach their tolerance."""
        return (np.abs(errors) / self.tolerance).mean(axis=-1)

    def reward(self, errors: np.ndarray) -> np.ndarray:
        """The paper's: 1 at the goal, falling in proportion to the errors, and -10 when lost."""
        return np.where(self.lost(errors), LOST_REWARD, 1 - self.cost(errors))

    def score(self, errors: np.ndarray) -> dict[str, float]:
        """Mean absolute errors, and how often the leader was lost, over errors (steps, 2)."""
        return mean_errors(errors) | {"lost": int(self.lost(errors).sum())}

    def place(
        self, leader: np.ndarray, errors: np.ndarray | None = None, turned: float = 0.0
    ) -> np.ndarray:
        """The follower's pose with these errors (default: the goal), `turned` from the leader."""
        gap_error, bearing_error = (0.0, 0.0) if errors is None else errors
        yaw = leader[2] + turned
        to_leader = cmath.rect(self.gap + gap_error, yaw + self.angle + bearing_error)
        return np.array([leader[0] - to_leader.real, leader[1] - to_leader.imag, yaw])


class Task(Settings):
    """Everything about the problem that a policy depends on."""

    robot: Named = shipped("epuck")
    leader_robot: Named = shipped("epuck")
    formation: Formation = Formation()
    camera: Camera = Camera()
    period: float = Field(0.05, ge=0.01, le=0.5)
    """Seconds from one frame to the next."""
    delay_steps: int = Field(0, ge=0, le=2)
    """Steps between a frame and its command's arrival. The robot's own `delay` comes on top."""
    max_speed: float = Field(0.08, gt=0, le=5)
    max_turn_rate: float = Field(0.8, gt=0, le=15)
    action_levels: Literal[5, 7, 9, 11, 13, 15] = 5
    """How many speeds there are, and how many turn rates."""
    motor_lag: float = Field(0.02, gt=0, le=1)
    leader: Pace = Pace()
    course: Course = Course()

    @model_validator(mode="after")
    def _check(self) -> Self:
        robot = self.robot
        leader = self.leader_robot
        least = round(1.5 * self.contact_gap, 3)
        if self.formation.gap < least:
            raise ValueError(
                f"formation.gap is {self.formation.gap:g} m from centre to centre, too near for "
                f"{robot.name} behind {leader.name}; use {least:g} or more"
            )
        for key, value, kind, most in (
            ("max_speed", self.max_speed, robot, robot.max_speed),
            ("max_turn_rate", self.max_turn_rate, robot, robot.max_turn_rate),
            ("leader.speed", self.leader.speed, leader, leader.max_speed),
        ):
            if value > most:
                raise ValueError(f"{key} is {value:g}, and {kind.name} can do {most:g} at most")
        if self.camera.view == "top" and self.camera.mount_height < 4 * leader.size.height:
            raise ValueError(
                f"camera.mount_height is {self.camera.mount_height:g}; "
                f"use {4 * leader.size.height:g} or more"
            )
        if not self.in_view(np.array([self.formation.gap / 7.5, 0.0])):
            raise ValueError(
                f"the camera ({self.camera}) cannot see a leader {self.formation.gap:g} m away "
                f"at {self.formation.angle_deg:g} degrees; "
                + (
                    f"turn it that way, and set camera_yaw_deg to {self.formation.angle_deg:g}"
                    if self.camera.yaw_deg is not None
                    else "use a smaller gap, or a greater camera.mount_height or camera.fov_deg"
                )
            )
        return self

    @property
    def look(self) -> Look:
        """The leader's."""
        return look_of(self.leader_robot)

    @property
    def contact_gap(self) -> float:
        return self.robot.outer_radius + self.leader_robot.outer_radius

    @property
    def sight_beyond_gap(self) -> float:
        """Practice goes this far past the goal. Any further, and the answer is still full speed."""
        return 2 * self.formation.max_gap_error

    @property
    def mounted(self) -> Camera:
        """The camera, with its yaw filled in."""
        return self.camera.model_copy(update={"yaw_deg": math.degrees(self.camera_yaw)})

    @property
    def practice(self) -> Self:
        """The task that the DQN is trained on. `control/formation.py` adapts it to this one."""
        if abs(self.formation.angle_deg) <= WIDEST_PRACTICE_DEG:
            return self
        formation = self.formation.model_copy(update={"angle_deg": 0.0})
        camera = self.camera.model_copy(update={"yaw_deg": None})
        return self.model_copy(update={"formation": formation, "camera": camera})

    def on(self, route: Route, source: object) -> "Task":
        """With another course or pace."""
        changes = route.model_dump(exclude_unset=True)
        pace = ({"factors": (1, 1)} if route.waypoints else {}) | changes.pop("pace", {})
        merged = settings.merge(self.model_dump(), {"course": changes, "leader": pace})
        return settings.parse(Task, merged, source)

    def at_gap(self, gap: float) -> Self:
        """With the tolerance, the course and the turn rate in proportion. It is not checked."""
        ratio = gap / self.formation.gap
        changes = {
            "formation": self.formation.towards(ratio * self.formation.goal),
            "course": self.course.model_copy(update={"scale": round(ratio * self.course.scale, 4)}),
            "max_turn_rate": min(round(self.max_turn_rate / ratio, 4), self.robot.max_turn_rate),
        }
        return self.model_copy(update=changes)

    @property
    def actions(self) -> np.ndarray:
        """(speed, turn rate) of each action; the turn rate varies fastest."""
        levels = np.linspace(-1, 1, self.action_levels)
        return np.array(
            [(v * self.max_speed, w * self.max_turn_rate) for v in levels for w in levels]
        )

    @property
    def frame_timeout(self) -> float:
        """Seconds without a frame after which the stream counts as broken."""
        return max(0.4, 2.5 * self.period)

    def continues(self, earlier: int | None, stamp: int) -> bool:
        """Whether a frame carries on from the one before it. Stamps are in nanoseconds."""
        return earlier is not None and 0 < stamp - earlier <= 1e9 * self.frame_timeout

    @property
    def camera_yaw(self) -> float:
        """A front camera's mount is turned about the robot's centre to face the leader's place."""
        if self.camera.yaw_deg is not None:
            return self.camera.yaw
        return self.formation.angle if self.camera.view == "front" else 0.0

    def in_view(self, errors: np.ndarray) -> np.ndarray:
        """Whether a leader with these errors is near enough, and enough of it is in the image."""
        camera = self.camera
        gap = self.formation.gap + errors[..., 0]
        bearing = errors[..., 1] + self.formation.angle - self.camera_yaw
        ahead = gap * np.cos(bearing) - camera.mount_ahead
        aside = np.abs(gap * np.sin(bearing))
        across = camera.width / 2 / camera.focal_length
        radius = self.leader_robot.outer_radius
        if camera.view == "front":
            framed = (ahead > 0) & (aside - radius / 2 < ahead * across)
        else:
            half_width = (camera.mount_height - self.leader_robot.size.height) * across
            half_length = half_width * camera.height / camera.width
            # A robot behind or beside the follower is another follower.
            facing = np.abs(errors[..., 1]) < math.pi / 3
            framed = facing & (aside < half_width) & (ahead < half_length + radius / 3)
        return framed & (errors[..., 0] < self.sight_beyond_gap)


@dataclass(frozen=True)
class Observation:
    """One step of several worlds, which run along the first axis."""

    frames: np.ndarray
    """uint8 images, or the DQN's readings. The rest is the true state, for rewards and scores."""
    poses: np.ndarray
    """(worlds, 2, 3): the leader's, then the follower's."""
    errors: np.ndarray
    visible: np.ndarray
    """Whether the frame shows the leader."""
    first: np.ndarray
    """Whether the frame starts an episode, and so does not follow from the last command."""
