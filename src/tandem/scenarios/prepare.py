"""All that a scenario needs read, checked or solved before its nodes can be listed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem import settings
from tandem.errors import TandemError
from tandem.follow import fit, policy_file
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_arena, follow_scene
from tandem.follow.task.team import Post, Team
from tandem.follow.training.request import recipe_for_topics
from tandem.follow.training.run_folder import RunFolder
from tandem.missions.briefing import Briefing, brief, check_room
from tandem.missions.mission import PAPER_CELL, Mission, Site
from tandem.missions.staging import grid_arena
from tandem.robots.robot_file import read_robot, shipped
from tandem.robots.robot_type import RobotType
from tandem.safety.trial import check_fit_for_hardware
from tandem.scenarios.drivers import EpuckParameters
from tandem.scenarios.follow import FINE_TUNING, FollowRobot, FollowScenario, Training
from tandem.scenarios.grid import LARGEST_ROBOTINO, GridScenario
from tandem.scenarios.hardware import Drivers, check_addresses, driver_for
from tandem.scenarios.loading import AnyScenario
from tandem.vision.arena import Arena
from tandem.vision.calibration import read_calibration


@dataclass(frozen=True)
class Brain:
    """What drives one follower."""

    policy: str | None
    """Its file. The trainer has one only if it fine-tunes."""
    task: Task
    """What it is for."""
    training: dict[str, Any] | None = None
    """The trainer's settings."""


@dataclass(frozen=True)
class Following:
    scenario: FollowScenario
    team: Team
    brains: list[Brain]

    @property
    def guide(self) -> str:
        """What steers the leader."""
        scenario = self.scenario
        if scenario.simulated:
            return "hand" if scenario.leader == "hand" else "tracker"
        if scenario.leader:
            return scenario.leader
        if scenario.course and scenario.course.waypoints:
            return "tracker"
        return "line" if self.team.task.leader_robot.driver == "epuck" else "hand"

    @property
    def drivers(self) -> Drivers:
        """Those that hardware needs on this computer. Nobody looks through the leader's camera."""
        found, members = {}, self.scenario.members
        for robot, kind in zip(members, self.team.types, strict=True):
            films = robot.name != members[0].name and not robot.camera_topic
            camera = {"camera": films, "calibration": robot.calibration}
            if self.scenario.backend == "hardware" and not robot.remote:
                found[robot.name] = driver_for(robot, kind, camera)
        return check_addresses(found)

    @property
    def usual_arena(self) -> Arena:
        return follow_arena(self.team)


@dataclass(frozen=True)
class Teamwork:
    scenario: GridScenario
    mission: Mission
    briefing: Briefing | None = None
    """None until it is solved."""

    @property
    def drivers(self) -> Drivers:
        """Those that hardware needs on this computer."""
        members = self.scenario.members if self.scenario.backend == "hardware" else ()
        kind, blind = Site(self.mission).body, {"camera": False}
        return check_addresses(
            {r.name: driver_for(r, kind, blind) for r in members if not r.remote}
        )

    @property
    def usual_arena(self) -> Arena:
        return grid_arena(Site(self.mission), [robot.name for robot in self.scenario.members])


Cast = Following | Teamwork


@dataclass(frozen=True)
class Prepared:
    cast: Cast
    arena: Arena | None
    """The tracker's, if there is one."""


def cast_of(scenario: AnyScenario) -> Cast:
    """Which robots take part, by the policies' headers or the map. It is quick."""
    if isinstance(scenario, FollowScenario):
        return _following(scenario)
    return Teamwork(scenario, scenario.mission)


def prepare(cast: Cast, solve: bool = True) -> Prepared:
    """Check the rest. Without `solve`, a mission that has no policy file is left with none."""
    scenario, drivers = cast.scenario, cast.drivers
    if isinstance(cast, Teamwork):
        cast = _briefed(cast, solve)
    elif scenario.backend == "hardware":
        _check_hardware(cast, drivers)
    elif scenario.simulated:
        follow_scene(cast.team, scenario.seed)
    tracker = scenario.tracker if scenario.backend != "kinematic" else None
    return Prepared(cast, tracker.checked_arena(cast.usual_arena, scenario) if tracker else None)


def _briefed(cast: Teamwork, solve: bool) -> Teamwork:
    scenario = cast.scenario
    if scenario.backend == "hardware" and scenario.unmeasured:
        raise TandemError(
            "diameter is missing; measure your Robotinos across the bumper, in metres: a Robotino "
            f"3 or 4 is {LARGEST_ROBOTINO}, and a Robotino 2 is {2 * shipped('robotino').reach}"
        )
    scenario.team(site := Site(cast.mission))  # a wrong count is told before any solving
    if not (scenario.simulated or scenario.cell or site.floor.cell == PAPER_CELL):
        raise TandemError(
            f"cell is missing; give the side of the cells on your floor, in metres: "
            f"{site.floor.cell:g} suits these robots"
        )
    if not (solve or scenario.policy):
        check_room(cast.mission)
        return cast
    file = scenario.policy and str(Path(scenario.policy).expanduser())
    return Teamwork(
        scenario, cast.mission, brief(cast.mission, file, scenario.horizon, scenario.seed)
    )


def _following(scenario: FollowScenario) -> Following:
    leader, *followers = scenario.members
    types = {leader.name: read_robot(scenario.leader_robot) if scenario.leader_robot else None}
    robot, brains, tasks = read_robot(scenario.robot) if scenario.robot else None, [], []
    for before, member in zip(scenario.members, followers, strict=False):
        if scenario.training:
            brain = _trainer(scenario, scenario.training)
            task = brain.task
        else:
            ahead = types[member.follows or before.name]
            brain, task = _policy(scenario, member, None if member.policy else robot, ahead)
        types[leader.name], types[member.name] = types[leader.name] or task.leader_robot, task.robot
        brains.append(brain)
        tasks.append(task)
    posts = [
        Post(name=member.name, follows=member.follows, task=None if task == tasks[0] else task)
        for member, task in zip(followers, tasks, strict=True)
        if member.follows or task != tasks[0]
    ]
    first = tasks[0].on(scenario.course, "course") if scenario.course else tasks[0]
    return Following(scenario, Team(robots=tuple(types), task=first, posts=tuple(posts)), brains)


def _policy(
    scenario: FollowScenario, member: FollowRobot, robot: RobotType | None, ahead: RobotType | None
) -> tuple[Brain, Task]:
    """A follower's, and its task at its own place. A type that is not given is the policy's."""
    real, kind = scenario.backend == "hardware", robot or ahead or shipped("epuck")
    usual = scenario.camera or ("epuck2" if real and kind.name == "epuck" else None)
    name = member.policy or scenario.policy or fit.shipped_for(kind, ahead, usual)
    file, source = str(policy_file.locate(name).resolve()), f"robots: {member.name}"
    learned = policy_file.read_header(file).task
    # What a real camera sees is in its calibration, and in no preset.
    task = fit.on_robots(learned, name, robot, ahead, None if real else scenario.camera, real)
    task = later = fit.posted(task, source, member.gap, member.angle_deg, member.camera_yaw_deg)
    for change in member.changes:
        later = fit.posted(later, f"{source}: at {change.at:g} s", change.gap, change.angle_deg)
    return Brain(file, learned), task


def _trainer(scenario: FollowScenario, training: Training) -> Brain:
    real, mode = scenario.backend == "hardware", "lockstep" if scenario.lockstep else "asynchronous"
    own = {"seed": scenario.seed, "start_from": scenario.policy, "leader": scenario.leader_robot}
    own |= {} if real else {"camera": scenario.camera}
    own |= {} if real and scenario.robot in ("epuck", "epuck2") else {"robot": scenario.robot}
    usual = {key: value for key, value in own.items() if value} | (FINE_TUNING if real else {})
    changes = settings.merge(usual, training.settings)
    recipe = recipe_for_topics(
        changes, mode, "training.settings", RunFolder(Path(training.out)).stored()
    )
    return Brain(recipe.start_from, recipe.task, changes)


def _check_hardware(cast: Following, drivers: Drivers) -> None:
    scenario, leader = cast.scenario, cast.team.task.leader_robot
    if cast.guide == "line" and leader.driver != "epuck":
        raise TandemError(
            f"leader is line, but {leader.name} has no floor sensors; use hand or tracker"
        )
    if cast.guide == "tracker" and not scenario.tracker:
        raise TandemError(
            "a course needs a tracker section, for the leader's pose; or set leader: hand"
        )
    for robot, brain in zip(scenario.members[1:], cast.brains, strict=True):
        driver = drivers.get(robot.name)
        built_in = brain.task.robot.driver == "epuck" and not robot.camera_topic
        try:
            if built_in and brain.task.camera.view == "top":
                raise TandemError(
                    "an e-puck has no top camera; give another policy or a camera_topic"
                )
            if isinstance(driver, EpuckParameters) and driver.camera:
                _check_epuck_camera(brain.task, driver)
            elif robot.calibration and not robot.remote:
                fit.rectifier_for(brain.task, read_calibration(Path(robot.calibration)))
        except TandemError as error:
            raise TandemError(f"robots: {robot.name}: {error}") from error
    for policy in dict.fromkeys(brain.policy for brain in cast.brains if brain.policy):
        check_fit_for_hardware(policy)


def _check_epuck_camera(task: Task, driver: EpuckParameters) -> None:
    if not driver.calibration:
        raise TandemError(
            "calibration is missing; `tandem doctor --save-frames` and `tandem calibrate` make "
            "that file"
        )
    fit.rectifier_for(task, driver.lens())
