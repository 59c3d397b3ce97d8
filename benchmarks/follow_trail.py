"""`keep: trail` and smoothness: TurtleBot 4s with the shipped policy, in MuJoCo, without ROS.

Each run has a floor of its own. Odometry has the robot file's 2% of error, and each `Follower` gets
what a real one would: images, odometry and scans. RUNS=n in the environment sets how many runs.
"""

import math
import os
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from harness import row, run_parts, table

sys.path.append(str(Path(__file__).parents[1] / "test"))
from trail_support import Convoy, corridor, turtlebots

RUNS = int(os.environ.get("RUNS", 20))
BACKEND = "physics"


def floor(seed, followers=1):
    """Two or three right angles 2 to 3 m apart, and a 0.7 m door. All followers pass them all."""
    rng = np.random.default_rng(seed)
    points, way, side = [0j, 1.0 + 0j], 1, rng.choice((-1, 1))
    for _ in range(2 + seed % 2):
        way, side = way * side * 1j, side * (-1 if len(points) > 2 or rng.random() < 0.5 else 1)
        points.append(points[-1] + way * rng.uniform(2, 3))
    leg = rng.integers(1, len(points) - 2)
    door = (points[leg] + points[leg + 1]) / 2
    points[-1] += way * (followers - 1)
    return points, corridor(points, 1.0, [door])


def tabulate(scores):
    runs = []
    for score in scores:
        runs.append(score)
        figures = [
            (round(one.trail_error_mm), round(one.least_wall_gap_mm))
            for one in score.followers.values()
        ]
        print(f"run {len(runs)}: success {score.success}, {figures}", file=sys.stderr, flush=True)
    table(
        "Follower",
        "Arrived untouched",
        "Off the trail (mm): median run",
        "Worst",
        "Least clearance (mm)",
    )
    for place, name in enumerate(runs[0].followers):
        own = [run.followers[name] for run in runs]
        offsets = [score.trail_error_mm for score in own]
        clearance = min(score.least_wall_gap_mm for score in own)
        arrived = f"{sum(run.success for run in runs)} of {len(runs)}"
        row(place + 1, arrived, *map(round, (np.median(offsets), max(offsets), clearance)))


def in_corridors(followers, runs):
    """At 0.15 to 0.2 m/s. The leader turns on the spot, or by an arc of 0.2 or 0.4 m."""
    for seed in range(runs):
        points, walls = floor(seed, followers)
        course = {"corner_radius": 0.2 * (seed % 3), "pace": {"speed": 0.15 + seed % 5 / 80}}
        team = turtlebots(points, followers, **course)
        with closing(Convoy(team, BACKEND, seed, walls)) as convoy:
            yield convoy.to_the_end()


def corridors():
    tabulate(in_corridors(1, RUNS))


def five():
    tabulate(in_corridors(5, max(RUNS // 10, 1)))


def with_crate(seed):
    """It falls as the leader leaves its place, up to 0.1 m to either side of the trail."""
    rng, points = np.random.default_rng(seed), [0j, 4.5 + 0j]
    crate = {"x": 1.0, "y": rng.uniform(-0.1, 0.1), "size": 0.2}
    speed = rng.uniform(0.15, 0.2)
    crate["appears"] = rng.uniform(1.3, 1.5) / speed
    team = turtlebots(points, 1, [crate], pace={"speed": speed})
    with closing(Convoy(team, BACKEND, seed, corridor(points, 1.8))) as convoy:
        return convoy.to_the_end()


def crate():
    tabulate(map(with_crate, range(RUNS)))


def smooth():
    """The leader drives 30 s at 0.15 m/s and then stands. The first 4 s of each are left out."""
    table("Keep", "Course", "Change (m/s²)", "Change (rad/s²)", "Zero behind a leader at rest")
    bend = [0j, 2.5 + 0j, 2.5 + 2.5 * np.exp(1j * math.pi / 3)]
    for keep in "place", "trail":
        for name, points in ("Straight", [0j, 4.5 + 0j]), ("A bend of 2 m radius", bend):
            changes, zeros = [], []
            for seed in range(max(RUNS // 20, 1)):
                team = turtlebots(points, 1, keep=keep, corner_radius=2, pace={"speed": 0.15})
                stop, period = team.task.course.path.length / 0.15, team.task.period
                with closing(Convoy(team, BACKEND, seed)) as convoy:
                    commands = np.array(
                        [convoy.step()[0].velocity for _ in range(round((stop + 14) / period))]
                    )
                driving = commands[round(4 / period) : round(stop / period), ::2]
                changes.append(np.abs(np.diff(driving, axis=0)).mean(axis=0) / period)
                zeros.append((commands[-round(10 / period) :] == 0).all(axis=1).mean())
            row(keep, name, *(f"{one:.3f}" for one in np.max(changes, axis=0)), f"{min(zeros):.0%}")


if __name__ == "__main__":
    run_parts(corridors, five, crate, smooth)
