"""The parameters of the follow task's nodes, which a scenario fills in."""

from typing import Any, Literal

from pydantic import Field

from tandem.follow.task.course import Course, Pace
from tandem.follow.task.definition import Formation, Keep, Task
from tandem.follow.task.team import Change, Lineup, Team
from tandem.robots.robot_file import Named, shipped
from tandem.scenarios.schema import Robot
from tandem.scenarios.spec import SimulationParameters
from tandem.settings import Settings
from tandem.worlds.scene import Existing


class CameraParameters(Settings):
    calibration: str | None = None
    """A calibration file, in place of camera/camera_info."""
    compressed: bool = False
    """Take camera/image_raw/compressed."""
    lockstep: bool = False
    """A simulator waits for every answer."""


class PreprocessParameters(CameraParameters):
    policy: str = "front"
    """The policy whose camera to match: a file, a run folder or a shipped name."""
    task: Task | None = None
    """The task whose camera to match, where there is no policy yet."""


class PolicyParameters(CameraParameters):
    policy: str = "front"
    """A file, a run folder or a shipped name."""
    source: Literal["stack", "camera"] = "stack"
    """Take a preprocess node's grey camera/stack, or read camera/image_raw itself, in colour."""
    keep: Keep = "place"
    """The leader's gap and bearing, or its trail. That needs `odom`, and `scan` from a lidar."""
    robot: Named | None = None
    """A shipped type or a robot file, if its lidar or its limits are not those in the policy."""
    detector: str | None = None
    """For the policy `person`: an ONNX detector in the YOLO layout, in place of FastestDet."""
    depth: bool = False
    """For the policy `person`: measure the gap in camera/depth, which is aligned with the image."""
    gap: float | None = None
    """Metres to the leader, centre to centre. It can be set during a run."""
    angle_deg: float | None = None
    """The leader's bearing, positive to the left. It can be set during a run."""
    follows: str = "leader"
    """The leader's name. Set it during a run to take another of the robots in view."""
    camera_yaw_deg: float | None = None
    """How far the camera is turned to the left, if not as the policy was trained."""
    changes: tuple[Change, ...] = ()
    """When to set gap, angle_deg and follows by itself."""
    twist: bool = False
    """Publish cmd_vel as Twist, not TwistStamped."""


class TrainerParameters(Settings):
    out: str
    """The run's folder. Starting again with the same one resumes."""
    mode: Literal["lockstep", "asynchronous"] = "lockstep"
    """Whether the simulator waits for updates, or they overlap its step."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """What `tandem follow train --settings` takes. The recipe is `robust` unless given."""
    leader: str = "leader"
    """The namespace of the robot to follow."""
    twist: bool = False
    """Publish cmd_vel as Twist, not TwistStamped."""
    by_hand: bool = False
    """Wait for a person to put a lost follower back, and do not call /reset."""


class LeaderParameters(Settings):
    guide: Literal["tracker", "line", "hand"] = "tracker"
    """Steer along the path by `pose`, along a line by `floor`, or pass `teleop` on."""
    robot: Named = shipped("epuck")
    """A shipped type or a robot file."""
    course: Course = Course()
    """Its path, for the guide `tracker`."""
    pace: Pace = Pace()
    """Its speed, and how that varies."""
    seed: int = Field(0, ge=0)
    """Chooses the speeds."""
    followers: tuple[Robot, ...] = ()
    """Robots to stop for, while any of them has a fault."""
    patience: float = Field(0.4, gt=0, le=2)
    """Seconds without a follower's cmd_vel or odom that count as a fault."""
    twist: bool = False
    """Publish cmd_vel as Twist, not TwistStamped."""
    lockstep: bool = False
    """A simulator waits for every answer."""


class TeamParameters(Team):
    """Of a node that watches a team."""

    formation: Formation | None = None
    """In place of the task's."""

    def lineup(self) -> Lineup:
        lineup = Lineup(self)
        lineup.formations = [self.formation or own for own in lineup.formations]
        return lineup


class ReportParameters(TeamParameters):
    out: str | None = None
    """The folder to write a report in."""


class SimulatorParameters(Team, SimulationParameters):
    backend: str = "physics"
    """physics, kinematic or coppeliasim."""
    put_back: bool = True
    """Put a lost follower back at its goal, without waiting for /reset."""
    tracked: bool = False
    """Publish an overhead camera for the tracker, and no poses."""
    existing: tuple[Existing | None, ...] = ()
    """For each robot in order, the one in CoppeliaSim's open scene to drive, if any."""
    out: str | None = None
    """The folder to write a report in."""
