"""Whether this computer can answer the followers' frames as fast as they come."""

import functools
import statistics
import time
from contextlib import closing

from tandem.follow.follower import Follower
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.nodes.doctor.finding import Finding
from tandem.scenarios.follow.resolved import ResolvedFollow
from tandem.worlds.engines import make_simulator

TIMED_FRAMES = 15
MAX_CORE_SHARE = 0.5
"""Of the one core that all policies share. Decoding images and ROS need the rest."""


def check_computer(resolved: ResolvedFollow) -> Finding:
    """Only real robots can make this a fault: a simulator waits, or is slowed down."""
    scenario = resolved.scenario
    seconds_for = functools.cache(_seconds_per_frame)
    share = slowest = 0.0
    for follower in resolved.policies:
        assert follower.policy
        if follower.task.leader_robot.is_person:
            gap = follower.task.formation.gap
            seconds = seconds_for(
                follower.policy, robot=scenario.robot, gap=gap, detector=scenario.detector
            )
        else:
            seconds = seconds_for(follower.policy)
        share += seconds / follower.task.period
        slowest = max(slowest, seconds)
    text = f"a frame takes {1000 * slowest:.1f} ms, so following needs {share:.0%} of one core"
    if share <= MAX_CORE_SHARE:
        return Finding("this computer", True, text)
    if not scenario.real:
        return Finding("this computer", True, f"{text}; the simulation may run below real time")
    mend = (
        f"{MAX_CORE_SHARE:.0%} is the most that keeps up; close other programs, run fewer "
        "followers here, or use a lower frame rate (`follow train --frame-rate`, or for a person "
        "the camera's `rate`)"
    )
    return Finding("this computer", False, f"{text}, and {mend}")


def _seconds_per_frame(
    policy: str, robot: str | None = None, gap: float | None = None, detector: str | None = None
) -> float:
    """The median, on a simulated frame. It shows the leader, since an empty one is quicker."""
    follower = Follower(policy, robot=robot, gap=gap, detector=detector)
    task = follower.policy.task
    with closing(make_simulator("kinematic", follow_scene(Team(task=task)))) as world:
        image = world.render(1)
    durations = []
    for number in range(TIMED_FRAMES):
        began = time.perf_counter()
        follower.step(image, number * task.period, moving=False)
        durations.append(time.perf_counter() - began)
    return statistics.median(durations)
