"""The follower on frames from real e-puck2 cameras, which are in `TANDEM_TEST_DATA`/pixels."""

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import rclpy  # from wheels, this restarts the interpreter, so it comes before any work

sys.path.append(str(Path(__file__).parents[1] / "test"))

from harness import ERRORS, errors, row, run_parts, table, tandem
from pictures import crops
from real_driving import TASK, RealCamera
from real_frames import EPUCK_CLASS, read_frames, score_stills
from support import Process
from tandem.follow.follower import Follower
from tandem.scenarios.domain import private_domain

CAMERAS = sorted(Path(os.environ["TANDEM_TEST_DATA"], "pixels").glob("camera-*"))
STILLS = "Leaders seen", "Gap error", "Bearing (degrees)", "False: no robot", "False: pictures"


def stills_cells(policy, frames):
    follower = Follower(policy)
    score = score_stills(follower, frames)
    false = sum(follower.look(crop).leader is not None for crop in crops(2000))
    return [
        f"{round(score['seen'] * score['leaders'])} of {score['leaders']}",
        f"{score['gap']:.1%}",
        score["bearing_deg"],
        f"{round(score['false'] * score['empty'])} of {score['empty']}",
        f"{false} of 2,000",
    ]


def stills():
    table("Policy", *STILLS)
    row("epuck2", *stills_cells("epuck2", read_frames(CAMERAS[0].parent)))


def taught():
    """With 20 frames of the leader and 80 without from one camera, and scored on the other."""
    table("Taught on", "Whole command (s)", *STILLS)
    for own, other in zip(CAMERAS, CAMERAS[::-1], strict=True):
        rng, frames = random.Random(0), read_frames(own)
        chosen = rng.sample([one for one in frames if len(one.boxes)], 20)
        chosen += rng.sample([one for one in frames if not len(one.boxes)], 80)
        with tempfile.TemporaryDirectory() as photos, tempfile.TemporaryDirectory() as out:
            for frame in chosen:
                for file in frame.path, frame.path.with_suffix(".txt"):
                    shutil.copy(file, photos)
            words = "--camera", "epuck2", "--leader-photos", photos, "--leader-class", EPUCK_CLASS
            run = tandem("follow", "train", "--out", out, *words)
            row(own.name, round(run["wall_seconds"]), *stills_cells(out, read_frames(other)))


def driven():
    """Over ROS topics, in 15 runs of 200 steps."""
    frames, rng = [f for f in read_frames(CAMERAS[0].parent) if f.place], random.Random(0)
    near = [frame for frame in frames if abs(frame.place) < 0.3]
    os.environ["ROS_DOMAIN_ID"] = str(private_domain())
    rclpy.init()
    node, executor = rclpy.create_node("camera"), rclpy.get_global_executor()
    executor.add_node(node)
    table("Frames", *ERRORS)
    with Process(
        "tandem",
        "run",
        "follow",
        "--backend",
        "external",
        "--set",
        "simulated=true",
        "--policy",
        "epuck2",
    ):
        camera = RealCamera(node, lambda: executor.spin_once(timeout_sec=0.01))
        for name, choices in {
            "One for each run": [[frame] for frame in rng.sample(frames, 15)],
            "Another at each step, of those within 0.3 m": [near] * 15,
        }.items():
            runs = [
                camera.drive(lambda own=own: rng.choice(own), 200, seed)
                for seed, own in enumerate(choices)
            ]
            row(name, *errors(TASK.formation.score(np.vstack(runs))))
    rclpy.shutdown()


if __name__ == "__main__":
    run_parts(stills, taught, driven)
