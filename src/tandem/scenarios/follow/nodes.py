"""The nodes of a follow scenario."""

from pathlib import Path
from typing import TYPE_CHECKING

from tandem.follow.task.team import Lineup
from tandem.scenarios.follow.keys import FollowRobot
from tandem.scenarios.follow.parameters import (
    CameraParameters,
    LeaderParameters,
    PolicyParameters,
    PreprocessParameters,
    ReportParameters,
    SimulatorParameters,
    TrainerParameters,
)
from tandem.scenarios.schema import Robot
from tandem.scenarios.spec import UNTIMED, NodeSpec

if TYPE_CHECKING:
    from tandem.scenarios.follow.resolved import FollowerPolicy, ResolvedFollow

SIMULATED_SECONDS = 60.0
ASYNCHRONOUS_SPEED = 4.0
"""A simulator that waits for nobody needs some pace. A laptop's trainer keeps up with this one."""
TRAINER_TIMEOUT = 120.0
"""Seconds that a simulator waits for the trainer, which is slow while it writes its report."""


def follow_nodes(resolved: "ResolvedFollow", default_speed: float) -> list[NodeSpec]:
    scenario = resolved.scenario
    team = resolved.team
    specs = []
    followers = zip(team.robots, scenario.members[1:], resolved.policies, strict=False)
    for before, robot, follower in followers:
        specs += _follower(resolved, robot, robot.follows or before, follower)
    if scenario.drives_leader:
        specs.append(_leader(resolved))
    # The report is written by whichever node knows best where the robots are.
    out = _absolute(scenario.out) if scenario.report and not scenario.training else None
    if scenario.has_simulator:
        specs.append(_simulator(resolved, default_speed, out))
    reporting = ReportParameters(**dict(team), out=None if scenario.has_simulator else out)
    if scenario.tracker and (arena := resolved.arena):
        specs += scenario.tracker.nodes(arena, scenario)
        specs.append(NodeSpec.of("follow_score", reporting))
    elif reporting.out:
        specs.append(NodeSpec.of("follow_report", reporting))
    specs.append(NodeSpec.of("follow_markers", team).with_parameters(UNTIMED))
    specs.append(resolved.transforms_node(task=team.task, posts=team.posts))
    return specs


def _follower(
    resolved: "ResolvedFollow", robot: FollowRobot, follows: str, follower: "FollowerPolicy"
) -> list[NodeSpec]:
    """A policy with a detector reads the camera itself. The others take camera/stack."""
    scenario = resolved.scenario
    own_calibration = scenario.real and not resolved.has_built_in_camera(robot)
    camera = CameraParameters(
        calibration=robot.calibration if own_calibration else None,
        compressed=robot.compressed and not scenario.has_simulator,
        lockstep=scenario.lockstep,
    )
    if training := scenario.training:
        trainer = TrainerParameters(
            out=_absolute(training.out),
            mode="lockstep" if scenario.lockstep else "asynchronous",
            settings=follower.training or {},
            leader=follows,
            twist=resolved.takes_twist(robot),
            by_hand=scenario.real,
        )
        specs = [NodeSpec.of("follow_trainer", trainer, robot.name)]
    else:
        assert follower.policy
        policy = PolicyParameters(
            **dict(camera if follower.has_detector else CameraParameters(lockstep=camera.lockstep)),
            policy=follower.policy,
            source="camera" if follower.has_detector else "stack",
            keep=follower.keep,
            robot=resolved.team.types[resolved.team.robots.index(robot.name)],
            detector=scenario.detector and _absolute(scenario.detector),
            depth=robot.depth_topic is not None,
            gap=robot.gap,
            angle_deg=robot.angle_deg,
            follows=follows,
            camera_yaw_deg=robot.camera_yaw_deg,
            changes=robot.changes,
            twist=resolved.takes_twist(robot),
        )
        specs = [NodeSpec.of("follow_policy", policy, robot.name)]
    if training or not follower.has_detector:
        preprocess = PreprocessParameters(**dict(camera), task=follower.task)
        specs.insert(0, NodeSpec.of("preprocess", preprocess, robot.name))
    return [spec.with_parameters({"use_sim_time": not scenario.real}) for spec in specs]


def _leader(resolved: "ResolvedFollow") -> NodeSpec:
    scenario = resolved.scenario
    task = resolved.team.task
    leader, *followers = scenario.members
    awaited = tuple(Robot(name=one.name, twist=resolved.takes_twist(one)) for one in followers)
    parameters = LeaderParameters(
        guide=resolved.guide,
        robot=task.leader_robot,
        course=task.course,
        pace=task.leader,
        seed=scenario.seed,
        followers=awaited if scenario.real else (),
        patience=max(own.frame_timeout for own in resolved.team.tasks),
        twist=resolved.takes_twist(leader),
        lockstep=scenario.has_simulator and scenario.lockstep,
    )
    return NodeSpec.of("leader", parameters, leader.name)


def _simulator(resolved: "ResolvedFollow", default_speed: float, out: str | None) -> NodeSpec:
    """It puts a lost follower back only on an open floor, and only into its place."""
    scenario = resolved.scenario
    given = scenario.simulation(1.0 if resolved.guide == "hand" else default_speed)
    if not (given["speed"] or scenario.lockstep):
        given["speed"] = ASYNCHRONOUS_SPEED
    if scenario.training:  # the trainer decides when to end, and when to put the follower back
        given["timeout"] = TRAINER_TIMEOUT
    elif scenario.seconds is None:
        given["seconds"] = SIMULATED_SECONDS
    in_scene = tuple(robot.in_scene for robot in scenario.members)
    parameters = SimulatorParameters(
        **dict(resolved.team),
        **given,
        lockstep=scenario.lockstep,
        put_back=not (scenario.training or scenario.map or any(Lineup(resolved.team).on_trail)),
        tracked=scenario.tracker is not None,
        existing=in_scene if scenario.backend == "coppeliasim" else (),
        out=out,
    )
    return NodeSpec.of("simulator", parameters).with_parameters(UNTIMED)


def _absolute(folder: str) -> str:
    return str(Path(folder).expanduser().absolute())
