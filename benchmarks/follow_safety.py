"""The follower's safety rules, with the shipped policies in MuJoCo rooms that they never saw."""

from contextlib import closing

import numpy as np

from harness import row, run_parts, table
from tandem.follow.control.states import FollowState
from tandem.follow.follower import Follower
from tandem.follow.simulation.convoy import Convoy
from tandem.follow.standard import CAMERAS
from tandem.follow.task.course import Course, Pace
from tandem.follow.task.leading import PathFollower
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.worlds.engines import make_simulator

LAP = Course().path

ROOMS = 10


def rooms(follower, robots=2):
    for seed in range(ROOMS):
        team = Team(robots=list("abc"[:robots]), task=follower.policy.task)
        with closing(make_simulator("physics", follow_scene(team, seed))) as world:
            yield world, np.random.default_rng(seed)


def looks(follower, gaps, widest):
    """Its answers to 20 single frames in each room, with the leader turned any way."""
    for world, rng in rooms(follower):
        for _ in range(20):
            leader = LAP.pose_at(rng.uniform(0, LAP.length))
            off = (
                rng.uniform(*gaps) - follower.policy.task.formation.gap,
                rng.uniform(-1, 1) * widest,
            )
            world.place(0, np.append(leader[:2], rng.uniform(-np.pi, np.pi)))
            world.place(1, follower.policy.task.formation.place(leader, np.array(off)))
            yield follower.look(world.render(1))


def close():
    """In 200 poses with the rims under 25 mm apart."""
    table("Policy", "Does not drive forwards", "Says that it is too close")
    for name in CAMERAS:
        decisions = list(looks(Follower(name), (0.073, 0.097), 0.3))
        named = sum(one.state is FollowState.TOO_CLOSE for one in decisions)
        row(name, sum(one.speed <= 0 for one in decisions), named)


def reach():
    """Of 200 poses, those in which one frame is enough to take it for the leader."""
    gaps = 0.3, 0.45, 0.6
    table("Policy", *(f"{gap} m" for gap in gaps))
    for name in "front", "epuck2":
        seen = (looks(Follower(name), (gap, gap), 0.2) for gap in gaps)
        row(name, *(sum(one.leader is not None for one in own) for own in seen))


def recovery(follower, world, rng, spoil):
    """Metres moved during 3 s of a fault, and the seconds until it is in formation for good."""
    task = follower.policy.task
    steering = PathFollower(task.leader_robot, task.course, Pace(factors=(0.5, 1)), rng)
    convoy, moved, back = Convoy(world, Team(task=task)), 0.0, 0.0
    follower.reset()
    for now in np.arange(-5, 22, task.period) + 1e-6:
        before, blind = world.poses(), -3 < now < 0
        if not blind:
            image = world.render(1)
        command = follower.step(spoil(image) if blind else image, now).velocity
        convoy.step(np.array([steering.command(before[0], now), command]))
        moved += blind * np.hypot(*(world.poses() - before)[1, :2])
        if task.formation.lost(4 * task.formation.errors(*world.poses())):
            back = max(now, 0)
    return moved, back


def blind():
    """The leader drives on at 0.03 to 0.06 m/s. In formation is within 15 mm and 5 degrees."""
    table("Policy", "Fault", "Moved at most (mm)", "Back within 20 s", "Slowest of those (s)")
    for name in CAMERAS:
        follower = Follower(name)
        for fault, spoil in ("covered", np.zeros_like), ("frozen", np.asarray):
            moved, back = np.transpose(
                [recovery(follower, *room, spoil) for room in rooms(follower)]
            )
            returned = f"{(back < 20).sum()} of {ROOMS}"
            row(name, fault, round(1000 * moved.max()), returned, back[back < 20].max(initial=0))


def twin():
    """The leader stands 0.4 m off. Once the follower has set out, a twin crosses between them."""
    table("Policy", "Least room to the twin (mm)", "Ends behind its own leader")
    for name in "front", "epuck2":
        follower, least, ended = Follower(name), 1.0, 0
        task = follower.policy.task
        for world, rng in rooms(follower, 3):
            side = rng.choice((-1, 1))
            for robot, pose in enumerate(
                [(0.2, 0, 0), (-0.2, 0, 0), (0.05, 0.14 * side, -side * np.pi / 2)]
            ):
                world.place(robot, np.array(pose))
            follower.reset()
            for now in np.arange(0, 12, task.period):
                command = follower.step(world.render(1), now).velocity
                world.step(np.array([(0, 0, 0), command, (0.08, 0, 0)]))
                least = min(least, np.hypot(*np.subtract(*world.poses()[1:, :2])) - 0.072)
            ended += not task.formation.lost(4 * task.formation.errors(*world.poses()[:2]))
        row(name, round(1000 * least), f"{ended} of {ROOMS}")


if __name__ == "__main__":
    run_parts(close, reach, blind, twin)
