"""The keys of a follow scenario."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tandem.follow import policy_file
from tandem.follow.task.course import Route
from tandem.follow.task.definition import Keep
from tandem.follow.task.team import MAX_ROBOTS, Change, Crate
from tandem.robots import robot_file
from tandem.scenarios.overhead import Overhead
from tandem.scenarios.schema import Ignored, Robot, Scenario, TopicName
from tandem.settings import Settings
from tandem.worlds.disturbance import NO_ERRORS
from tandem.worlds.scene import Existing

FINE_TUNING = {"steps": 6000, "learning_rate": 2e-4, "epsilon_start": 0.2, "epsilon_end": 0.05}
"""For real robots: ten minutes, with few random moves, since each loss needs a person."""


_PLACE_KEYS = ("follows", "gap", "angle_deg", "camera_yaw_deg", "policy", "changes", "keep")


class FollowRobot(Robot):
    follows: str | None = None
    """A robot that is listed before it. By default, the one just before."""
    gap: float | None = None
    angle_deg: float | None = None
    """Both are its policy's unless given."""
    camera_yaw_deg: float | None = None
    """How far its camera is turned to the left, if not as its policy was trained."""
    policy: str | None = None
    """In place of the scenario's."""
    keep: Keep | None = None
    """In place of the scenario's."""
    changes: tuple[Change, ...] = Field((), max_length=100)
    in_scene: Existing | None = None
    """The robot in CoppeliaSim's open scene that plays this one."""
    camera_topic: TopicName | None = None
    """Its images, if they are not on camera/image_raw. `camera_info` is beside them."""
    compressed: bool = False
    """Its images come on that topic's /compressed."""
    depth_topic: TopicName | None = None
    """Depth images that are aligned with its camera's, to measure the gap to a person in."""
    calibration: str | None = None
    """The calibration file of the real robot's camera."""

    DRIVER_KEYS = (*Robot.DRIVER_KEYS, "calibration")

    @property
    def images(self) -> str:
        return self.topic((self.camera_topic or "camera/image_raw").removesuffix("/compressed"))

    @property
    def remaps(self) -> dict[str, str]:
        own = f"/{self.name}/camera"
        images = self.images
        remaps = {
            f"{own}/image_raw": images,
            f"{own}/image_raw/compressed": f"{images}/compressed",
            f"{own}/camera_info": f"{images.rpartition('/')[0]}/camera_info",
        }
        depth = {f"{own}/depth": self.topic(self.depth_topic)} if self.depth_topic else {}
        return super().remaps | (remaps if self.camera_topic else {}) | depth

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.camera_topic or "").endswith("/compressed") and not self.compressed:
            raise ValueError(f"camera_topic is {self.camera_topic}; add `compressed: true`")
        return self

    def located(self, folder: Path) -> Self:
        found = {"policy": self.policy and policy_file.located(self.policy, folder)}
        found["calibration"] = self.calibration and str(
            folder / Path(self.calibration).expanduser()
        )
        return self.model_copy(update={key: value for key, value in found.items() if value})


class Training(Settings):
    out: str = "runs/ros"
    mode: Literal["lockstep", "asynchronous"] = "lockstep"
    settings: dict[str, Any] = Field(default_factory=dict)
    """What `tandem follow train --settings` takes."""


class FollowScenario(Scenario):
    task: Literal["follow"] = "follow"
    policy: str | None = None
    """By default, the shipped one for the robot or the camera."""
    robot: str | None = None
    """The followers' type: a shipped name or a robot file. By default, their policy's."""
    leader_robot: str | None = None
    """The leader's type, if it is not their twin."""
    camera: Literal["front", "top", "epuck2"] | None = None
    """By default, a simulator gives each follower the camera that its policy was trained for."""
    followers: int | None = Field(None, ge=1, lt=MAX_ROBOTS)
    robots: tuple[FollowRobot, ...] = Field((), max_length=MAX_ROBOTS)
    """The leader, and then the followers. By default they are named for their place."""
    leader: Literal["line", "tracker", "hand"] | None = None
    """What guides the leader. A real e-puck has a line unless told, and any other robot a hand."""
    course: Route | None = None
    """The leader's path and pace, if they are not those of the policy's task."""
    keep: Keep | None = None
    """By default a follower straight behind its leader keeps to the trail, if it is on a map, or
    is real and has a lidar. Any other keeps its place."""
    map: str | None = None
    """A floor's map, as Nav2's map_server reads it. Tandem's simulators build its walls."""
    obstacles: tuple[Crate, ...] = Field((), max_length=100)
    detector: str | None = None
    """For following a person: an ONNX detector in the YOLO layout, in place of FastestDet."""
    walkers: int = Field(0, ge=0, le=20)
    """Other people who walk the course of a leader who is a person, in Tandem's simulators."""
    training: Training | None = None
    """If given, the follower is driven by the trainer."""
    tracker: Overhead | None = None
    """If given, poses come from an overhead camera, and the run is also scored by them."""
    report: bool = True
    out: str = "runs/follow-reports"
    """The folder that gains a report with each run."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [robot.name for robot in self.members]
        if len(names) < 2 or len(set(names)) < len(names):
            raise ValueError(f"robots are {names}; list a leader and its followers, each once")
        if self.followers not in (None, len(names) - 1):
            raise ValueError(f"followers is {self.followers} but robots lists {len(names) - 1}")
        if self.training and len(names) > 2:
            raise ValueError(f"training takes one follower, not {len(names) - 1}")
        for place, robot in enumerate(self.members):
            self._check_place(robot, names[:place])
        if str(self.robot).lower() == "epuck2" and self.camera not in (None, "epuck2"):
            raise ValueError(f"camera is '{self.camera}', but robot epuck2 has 'epuck2'")
        if self.tracker and self.backend == "kinematic":
            raise ValueError("tracker needs an overhead camera, which kinematic lacks; use physics")
        if self.tracker and self.tracker.disturbance.dropped and self.has_simulator:
            raise ValueError(
                "tracker.disturbance.dropped must be 0, since a simulated leader needs every pose"
            )
        if self.training and (self.keep == "trail" or self.map or self.obstacles):
            raise ValueError("training needs an open floor; leave out keep, map and obstacles")
        if self.follows_person and (self.training or self.tracker or self.camera):
            raise ValueError(
                "following a person needs no training, tracker or camera; leave it out"
            )
        if self.follows_person and self.real and (self.course or self.leader not in (None, "hand")):
            raise ValueError("a real person walks as they like; leave out course and leader")
        steered = self.has_simulator and self.leader != "hand"
        if self.map and steered and not (self.course and self.course.waypoints):
            raise ValueError("on a map the leader needs course.waypoints, in metres in `map`")
        if self.real:
            self._check_hardware()
        return self

    def _check_place(self, robot: FollowRobot, before: list[str]) -> None:
        given = [key for key in _PLACE_KEYS if getattr(robot, key) not in (None, ())]
        if given and not before:
            raise ValueError(
                f"robots: {robot.name} leads, so {given[0]} has no effect; leave it out"
            )
        if given and self.training:
            raise ValueError(f"robots: {robot.name}: give {given[0]} under training.settings")
        for follows in robot.follows, *(change.follows for change in robot.changes):
            if follows not in (None, *before):
                raise ValueError(
                    f"robots: {robot.name} follows '{follows}'; name a robot that is listed before "
                    f"it: {', '.join(before)}"
                )

    def _check_hardware(self) -> None:
        if self.training and not (self.policy or self.training.settings.get("start_from")):
            raise ValueError(
                "on real robots the trainer only fine-tunes; give the policy to start from"
            )
        if (
            self.backend == "hardware"
            and not self.tracker
            and (self.training or self.leader == "tracker")
        ):
            needy = "training" if self.training else "leader: tracker"
            raise ValueError(f"{needy} needs a tracker section, for the robots' poses")

    @property
    def members(self) -> tuple[FollowRobot, ...]:
        """The leader, and then the followers in line."""
        count = self.followers or 1
        names = [f"follower{place + 1}" for place in range(count)] if count > 1 else ["follower"]
        return self.robots or tuple(FollowRobot(name=name) for name in ("leader", *names))

    @property
    def follows_person(self) -> bool:
        """Whether the leader is a person, by its type or by its follower's policy."""
        policy = self.members[1].policy or self.policy
        return policy_file.is_person(policy) or policy_file.is_person(self.leader_robot)

    @property
    def drives_leader(self) -> bool:
        """On backend external, the leader is someone else's unless a key says how to drive it."""
        if self.follows_person:
            return self.has_simulator
        return self.backend != "external" or bool(self.leader or self.course)

    @property
    def lockstep(self) -> bool:
        if self.training:  # real robots wait for nobody
            return self.training.mode == "lockstep" and not self.real
        return self.has_simulator

    @property
    def open_ended(self) -> bool:
        return not (self.has_simulator or self.seconds or self.training)

    def located(self, folder: Path) -> Self:
        found: dict[str, Any] = {"tracker": self.tracker.located(folder)} if self.tracker else {}
        if self.policy:
            found["policy"] = policy_file.located(self.policy, folder)
        for key in "map", "detector":
            if file := getattr(self, key):
                found[key] = str(folder / Path(file).expanduser())
        for key in "robot", "leader_robot":
            if name := getattr(self, key):
                found[key] = robot_file.located(name, folder)
        if self.robots:
            found["robots"] = tuple(robot.located(folder) for robot in self.robots)
        return self.model_copy(update=found)

    def ignored(self) -> Iterator[Ignored]:
        yield from super().ignored()
        leader = f"robots.{self.members[0].name}"
        real = self.real
        for key in "compressed", "camera_topic", "in_scene.camera":
            yield Ignored(f"{leader}.{key}", "for a leader, whose camera nobody reads", True)
        for robot in self.robots:
            yield from robot.ignored(self)
            if self.backend != "coppeliasim":
                yield Ignored(f"robots.{robot.name}.in_scene", "except on coppeliasim", True)
            if not (self.follows_person and robot is self.robots[1]):
                yield Ignored(f"robots.{robot.name}.depth_topic", "except behind a person", True)
            for key in ("compressed", "camera_topic", "depth_topic") if self.has_simulator else ():
                yield Ignored(f"robots.{robot.name}.{key}", "in a simulator", True)
        if all(robot.policy for robot in self.members[1:]):
            for key in ("policy",) if self.follows_person else ("policy", "robot"):
                yield Ignored(key, "when each follower has its own policy")
        for key in ("report", "out") if self.training else ():
            yield Ignored(key, "with training, whose report is in training.out")
        if not self.has_simulator:
            yield Ignored("obstacles", "except in Tandem's own simulators")
        if not (self.has_simulator and self.follows_person):
            yield Ignored("walkers", "except behind a person in Tandem's own simulators")
        if not self.follows_person:
            yield Ignored("detector", "except behind a person")
        if not self.report:
            yield Ignored("out", "without a report")
        if self.leader == "hand":
            yield Ignored("course", "on a leader that is driven by hand", True)
        elif real and self.leader == "line":
            yield Ignored("course.waypoints", "on a leader that follows a line", True)
        if self.has_simulator and self.leader == "line":
            yield Ignored("leader", "in a simulator, whose leader drives its path by its pose")
        if not self.drives_leader:
            yield Ignored(
                f"{leader}.twist", "without `leader`, since Tandem then does not drive it"
            )
        paced = self.has_simulator or (self.drives_leader and self.leader != "hand")
        if not (paced or self.training or (self.tracker and self.tracker.disturbance != NO_ERRORS)):
            yield Ignored("seed", "without a simulator, a leader at a random pace, or training")
        if real and self.policy:
            yield Ignored("camera", "on hardware with a policy, where the calibration describes it")
        if self.training and real and self.training.mode == "lockstep":
            yield Ignored("training.mode", "on hardware, since real robots wait for nobody")
        for key, own in (
            ("policy", "start_from"),
            ("camera", "camera"),
            ("robot", "robot"),
            ("leader_robot", "leader"),
        ):
            if self.training and own in self.training.settings:
                yield Ignored(key, f"beside training.settings.{own}")
