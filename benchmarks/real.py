"""The follower on frames from real cameras, which are in `TANDEM_TEST_DATA`."""

import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rclpy  # from wheels, this restarts the interpreter, so it comes before any work

sys.path.append(str(Path(__file__).parents[1] / "test"))

from follow_support import simulated
from harness import ERRORS, errors, row, run_parts, table, tandem
from pictures import crops
from real_driving import TASK, RealCamera, external_follower
from real_duckiebots import Duckiebots
from real_frames import EPUCK_CLASS, read_frames, score_stills
from tandem.follow.follower import Follower
from tandem.follow.policy_file import shipped
from tandem.scenarios.domain import private_domain

CAMERAS = sorted(Path(os.environ["TANDEM_TEST_DATA"], "pixels").glob("camera-*"))
STILLS = "Leaders seen", "Gap error", "Bearing (degrees)", "False: no robot", "False: pictures"


def false_in_pictures(policy):
    follower = Follower(policy)
    camera = follower.policy.task.camera
    pictures = crops(2000, (camera.width, camera.height))
    return f"{sum(follower.look(picture).leader is not None for picture in pictures)} of 2,000"


def stills_cells(policy, frames):
    follower = Follower(policy)
    score = score_stills(follower, frames)
    return [
        f"{round(score['seen'] * score['leaders'])} of {score['leaders']}",
        f"{score['gap']:.1%}",
        score["bearing_deg"],
        f"{round(score['false'] * score['empty'])} of {score['empty']}",
        false_in_pictures(policy),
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


def duckiebot():
    """From 20 boxed frames and no model, and scored on other recordings."""
    data = Duckiebots(CAMERAS[0].parents[1] / "robots")
    table("Whole command (s)", "Leaders seen", "Gap error", *STILLS[-2:], "It reported")
    with tempfile.TemporaryDirectory() as photos, tempfile.TemporaryDirectory() as out:
        data.copy_for_teaching(photos)
        words = "--robot", data.robot_file, "--calibration", data.calibration
        run = tandem("follow", "train", "--out", out, *words, "--leader-photos", photos)
        score = data.score(Follower(out, data.calibration))
        row(
            round(run["wall_seconds"]),
            f"{len(score['errors'])} of {score['leaders']}",
            f"{np.mean(score['errors']):.1%}",
            f"{sum(score['false'])} of {len(score['false'])}",
            false_in_pictures(out),
            run["held_back"],
        )


def everyday():
    """Every shipped policy, on pictures and real frames that do not show its leader."""
    frames = [one.image for one in read_frames(CAMERAS[0].parent) if not len(one.boxes)]
    table("Policy", "False: pictures", "False: e-pucks' empty frames")
    for name in shipped():
        follower = Follower(name)
        size = follower.policy.task.camera.width, follower.policy.task.camera.height
        false = sum(follower.look(cv2.resize(one, size)).leader is not None for one in frames)
        row(name, false_in_pictures(name), f"{false} of {len(frames)}")


def step():
    """`Follower.step` on one core, on its own camera's frames of a MuJoCo room."""
    cv2.setNumThreads(1)
    table("Policy", "Median (ms)", "95th percentile (ms)")
    for name in "epuck2", "turtlebot3", "turtlebot4", "robotino", "nao":
        follower, seconds = Follower(name), []
        task = follower.policy.task
        world = simulated("physics", task, seed=5)
        images = []
        for index in range(60):
            world.place(0, np.array([task.formation.gap * (1 + index / 300), 0, index / 50]))
            images.append(world.render(1))
        world.close()
        for index, image in enumerate(images + images[::-1]):
            started = time.thread_time()
            follower.step(image, index * task.period, moving=False)
            seconds.append(time.thread_time() - started)
        row(name, *(1000 * np.percentile(seconds[5:], [50, 95])).tolist())


def driven():
    """Over ROS topics, in 15 runs of 200 steps."""
    frames, rng = [f for f in read_frames(CAMERAS[0].parent) if f.place], random.Random(0)
    near = [frame for frame in frames if abs(frame.place) < 0.3]
    os.environ["ROS_DOMAIN_ID"] = str(private_domain())
    rclpy.init()
    node, executor = rclpy.create_node("camera"), rclpy.get_global_executor()
    executor.add_node(node)
    table("Frames", *ERRORS)
    with external_follower("epuck2"):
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
    run_parts(stills, taught, duckiebot, everyday, step, driven)
