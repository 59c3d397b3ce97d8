"""A follow scenario with its robots' types and its policies looked up and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from tandem import settings
from tandem.errors import TandemError
from tandem.follow import fit, policy_file
from tandem.follow.people import task as person
from tandem.follow.people.model import load_network
from tandem.follow.task.definition import Keep, Task
from tandem.follow.task.scene import follow_arena, follow_scene
from tandem.follow.task.team import Lineup, Post, Team
from tandem.follow.training.request import recipe_for_topics
from tandem.follow.training.run_folder import RunFolder
from tandem.follow.trial import check_fit_for_hardware
from tandem.robots.occupancy import read_map
from tandem.robots.person import PERSON
from tandem.robots.robot_file import read_robot, shipped
from tandem.robots.robot_type import RobotType
from tandem.scenarios.drivers import EpuckParameters
from tandem.scenarios.follow.keys import FINE_TUNING, FollowRobot, FollowScenario, Training
from tandem.scenarios.follow.nodes import follow_nodes
from tandem.scenarios.resolved import Resolved
from tandem.scenarios.schema import Robot
from tandem.scenarios.spec import NodeSpec
from tandem.view import description
from tandem.vision.arena import Arena
from tandem.vision.calibration import Calibration, read_calibration

TRACKER_TOLERANCE = 0.2
"""As a share of the gap."""


@dataclass(frozen=True)
class FollowerPolicy:
    """What drives one follower."""

    policy: str | None
    """Its file. The trainer has one only if it fine-tunes."""
    task: Task
    """What it is for."""
    training: dict[str, Any] | None = None
    """The trainer's settings."""
    has_detector: bool = False
    keep: Keep = "place"


@dataclass(frozen=True)
class ResolvedFollow(Resolved):
    scenario: FollowScenario
    team: Team
    policies: list[FollowerPolicy]

    @property
    def guide(self) -> Literal["tracker", "line", "hand"]:
        """What steers the leader."""
        scenario = self.scenario
        if scenario.has_simulator:
            return "hand" if scenario.leader == "hand" else "tracker"
        if scenario.leader:
            return scenario.leader
        if scenario.course and scenario.course.waypoints:
            return "tracker"
        on_line = scenario.backend == "hardware" and self.team.task.leader_robot.driver == "epuck"
        return "line" if on_line else "hand"

    @property
    def commanded(self) -> list[tuple[Robot, RobotType]]:
        pairs = zip(self.scenario.members, self.team.types, strict=True)
        everyone: list[tuple[Robot, RobotType]] = [(one, one.fitted(body)) for one, body in pairs]
        return everyone if self.scenario.drives_leader else everyone[1:]

    def has_built_in_camera(self, robot: FollowRobot) -> bool:
        """Whether its images come from Tandem's e-puck driver."""
        body = self.team.types[self.team.robots.index(robot.name)]
        own_driver = self.scenario.backend == "hardware" and body.driver == "epuck"
        return own_driver and not robot.camera_topic

    def camera_parameters(self, robot: Robot) -> Mapping[str, object]:
        assert isinstance(robot, FollowRobot)
        follows = robot.name != self.team.robots[0]  # nobody looks through the leader's camera
        return {"camera": follows and not robot.camera_topic, "calibration": robot.calibration}

    @property
    def default_arena(self) -> Arena:
        return follow_arena(self.team)

    @property
    def arena(self) -> Arena | None:
        tracker = self.scenario.tracker
        return tracker.checked_arena(self.default_arena, self.scenario) if tracker else None

    @property
    def tracker_tolerance(self) -> float:
        return TRACKER_TOLERANCE * self.team.task.formation.gap

    @property
    def posts(self) -> tuple[description.Post, ...]:
        team = self.team
        # Other cameras are not ideal, and a second listener would double a robot's Wi-Fi traffic.
        images = "image_raw" if self.scenario.backend in ("physics", "kinematic") else "stack"
        followers = zip(team.robots[1:], Lineup(team).ahead, team.tasks, strict=True)
        return tuple(
            description.Post(
                name=name,
                follows=team.robots[ahead],
                goal=(task.formation.goal.real, task.formation.goal.imag),
                images=f"/{name}/person/image"
                if task.leader_robot.is_person
                else f"/{name}/camera/{images}",
                camera=task.mounted,
                leader_size=(task.leader_robot.outer_radius, task.leader_robot.size.height),
            )
            for name, ahead, task in followers
        )

    def prepared(self, solve: bool = True) -> Self:
        if self.scenario.follows_person:
            load_network(self.scenario.detector)
            person.warn_if_slow(self.team.task.robot)
        if self.scenario.real:
            _check_hardware(self)
        elif self.scenario.has_simulator:
            follow_scene(self.team, self.scenario.seed)
        if self.team.map and not self.scenario.has_simulator:
            read_map(Path(self.team.map))
        return self

    def nodes(self, default_speed: float) -> list[NodeSpec]:
        return follow_nodes(self, default_speed)


def resolve_follow(scenario: FollowScenario) -> ResolvedFollow:
    leader, *followers = scenario.members
    types = {leader.name: read_robot(scenario.leader_robot) if scenario.leader_robot else None}
    robot = read_robot(scenario.robot) if scenario.robot else None
    policies = []
    tasks = []
    for before, member in zip(scenario.members, followers, strict=False):
        if scenario.training:
            follower = _trainer(scenario, scenario.training)
            task = follower.task
        elif scenario.follows_person and (member.follows or before.name) == leader.name:
            follower, task = _person_policy(scenario, member, robot, types[leader.name])
        else:
            ahead = types[member.follows or before.name]
            follower, task = _policy(scenario, member, None if member.policy else robot, ahead)
        types[leader.name] = types[leader.name] or task.leader_robot
        types[member.name] = task.robot
        policies.append(follower)
        tasks.append(task)
    posts = [
        Post(
            name=member.name,
            follows=member.follows,
            task=None if task == tasks[0] else task,
            keep=policy.keep,
        )
        for member, task, policy in zip(followers, tasks, policies, strict=True)
    ]
    first = tasks[0].on(scenario.course, "course") if scenario.course else tasks[0]
    first = first.model_copy(update={"leader_robot": leader.fitted(first.leader_robot)})
    team = Team(
        robots=tuple(types),
        task=first,
        posts=tuple(post for post in posts if post != Post(name=post.name)),
        map=scenario.map and str(Path(scenario.map).absolute()),
        obstacles=scenario.obstacles,
        walkers=scenario.walkers,
    )
    return ResolvedFollow(scenario, team, policies)


def _policy(
    scenario: FollowScenario, member: FollowRobot, robot: RobotType | None, ahead: RobotType | None
) -> tuple[FollowerPolicy, Task]:
    """A follower's, and its task at its own place. A type that is not given is the policy's."""
    real = scenario.real
    kind = robot or ahead or shipped("epuck")
    usual = scenario.camera or ("epuck2" if real and kind.name == "epuck" else None)
    name = member.policy or scenario.policy or fit.shipped_for(kind, ahead, usual)
    file = str(policy_file.locate(name).resolve())
    source = f"robots: {member.name}"
    if scenario.has_simulator and (fault := fit.world_fault(name, scenario.backend)):
        raise TandemError(fault)
    header = policy_file.read_header(file)
    learned = header.task
    # What a real camera sees is in its calibration, and in no preset.
    task = fit.on_robots(learned, name, robot, ahead, None if real else scenario.camera, real)
    task = task.model_copy(update={"robot": member.fitted(task.robot)})
    task = later = fit.posted(task, source, member.gap, member.angle_deg, member.camera_yaw_deg)
    for change in member.changes:
        later = fit.posted(later, f"{source}: at {change.at:g} s", change.gap, change.angle_deg)
    has_detector = header.network is None
    keep = _keep(scenario, member, task, has_detector)
    return FollowerPolicy(file, learned, has_detector=has_detector, keep=keep), task


def _person_policy(
    scenario: FollowScenario, member: FollowRobot, robot: RobotType | None, ahead: RobotType | None
) -> tuple[FollowerPolicy, Task]:
    source = f"robots: {member.name}"
    name = member.policy or scenario.policy or PERSON.name
    if not policy_file.is_person(name) or ahead not in (None, PERSON):
        raise TandemError(
            f"{source}: the policy {name} cannot follow {(ahead or PERSON).name}; the policy "
            "person and the leader person go only with each other"
        )
    if not robot and scenario.real:
        raise TandemError("following a person needs `robot`: a shipped type or a robot file")
    body = member.fitted(robot or shipped(person.USUAL_ROBOT))
    task = later = person.person_task(body, member.gap, member.angle_deg, member.camera_yaw_deg)
    person.check_view(task)
    for change in member.changes:
        later = fit.posted(later, f"{source}: at {change.at:g} s", change.gap, change.angle_deg)
        person.check_view(later)
    keep = _keep(scenario, member, task, has_detector=True)
    return FollowerPolicy(PERSON.name, task, has_detector=True, keep=keep), task


def _keep(scenario: FollowScenario, member: FollowRobot, task: Task, has_detector: bool) -> Keep:
    in_line = not any([task.formation.angle_deg, *(one.angle_deg for one in member.changes)])
    indoors = scenario.map or task.leader_robot.is_person or (scenario.real and task.robot.lidar)
    keep = (
        member.keep
        or scenario.keep
        or ("trail" if in_line and indoors and has_detector else "place")
    )
    if keep == "trail" and not (in_line and has_detector):
        cause = "is not always straight behind" if has_detector else "has a policy without sight"
        raise TandemError(
            f"robots: {member.name} {cause}, so it cannot keep to the trail; give it `keep: place`"
        )
    return keep


def _trainer(scenario: FollowScenario, training: Training) -> FollowerPolicy:
    real = scenario.real
    mode = "lockstep" if scenario.lockstep else "asynchronous"
    own = {"seed": scenario.seed, "start_from": scenario.policy, "leader": scenario.leader_robot}
    own |= {} if real else {"camera": scenario.camera}
    own |= {} if real and scenario.robot in ("epuck", "epuck2") else {"robot": scenario.robot}
    usual = {key: value for key, value in own.items() if value} | (FINE_TUNING if real else {})
    changes = settings.merge(usual, training.settings)
    recipe = recipe_for_topics(
        changes, mode, "training.settings", RunFolder(Path(training.out)).stored()
    )
    return FollowerPolicy(recipe.start_from, recipe.task, changes)


def _check_hardware(resolved: ResolvedFollow) -> None:
    drivers = resolved.drivers
    scenario = resolved.scenario
    leader = resolved.team.task.leader_robot
    if resolved.guide == "line" and leader.driver != "epuck":
        raise TandemError(
            f"leader is line, but {leader.name} has no floor sensors; use hand or tracker"
        )
    if resolved.guide == "tracker" and not scenario.tracker and scenario.backend == "hardware":
        raise TandemError(
            "a course needs a tracker section, for the leader's pose; or set leader: hand"
        )
    for robot, follower in zip(scenario.members[1:], resolved.policies, strict=True):
        driver = drivers.get(robot.name)
        built_in = resolved.has_built_in_camera(robot)
        try:
            if built_in and follower.task.camera.view == "top":
                raise TandemError(
                    "an e-puck has no top camera; give another policy or a camera_topic"
                )
            if isinstance(driver, EpuckParameters) and driver.camera:
                _check_epuck_camera(follower.task, driver)
            elif robot.calibration and not robot.remote:
                _check_lens(follower.task, read_calibration(Path(robot.calibration)))
        except TandemError as error:
            raise TandemError(f"robots: {robot.name}: {error}") from error
    for policy in dict.fromkeys(
        follower.policy for follower in resolved.policies if follower.policy
    ):
        if not policy_file.is_person(policy):
            check_fit_for_hardware(policy)


def _check_epuck_camera(task: Task, driver: EpuckParameters) -> None:
    if not driver.calibration:
        raise TandemError(
            "calibration is missing; `tandem doctor --save-frames` and `tandem calibrate` make "
            "that file"
        )
    _check_lens(task, driver.lens())


def _check_lens(task: Task, lens: Calibration) -> None:
    if task.leader_robot.is_person:
        person.check_view(task, lens)
    else:
        fit.rectifier_for(task, lens)
