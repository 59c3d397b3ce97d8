"""The TurtleBot guide, typed as it stands at emulations of the stock robots."""

import math
import re
import shlex
import subprocess
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from emulators.turtlebots import TYPES
from support import Process, wait_for
from tandem.follow.standard import task_for
from tandem.robots.robot_file import shipped
from tandem.worlds.engines import make_simulator
from tandem.worlds.scene import Robot, Scene

ROOT = Path(__file__).parents[2]
RENDERED_SIDE = 320


def commands_under(heading):
    guide = (ROOT / "docs/guides/turtlebot.md").read_text()
    section = guide.split(f"## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [shlex.split(line) for block in blocks for line in block.splitlines()]


def start_filming(stack, leader, follower, task):
    """The follower's stock camera sends ten frames a second, until `stack` closes."""
    width, height, focal_length = follower.CAMERA
    shrink = min(RENDERED_SIDE / width, 1)
    lens = {"width": round(width * shrink), "height": round(height * shrink)}
    lens["fov_deg"] = math.degrees(2 * math.atan(width / 2 / focal_length))
    camera = task.camera.model_copy(update=lens)
    robots = [Robot(task.robot, leader.pose), Robot(task.robot, follower.pose, camera)]
    world = make_simulator("kinematic", Scene(0.1, robots, middle=0j, clear=2.0))
    world.render(1)  # compiles
    follower.start_camera()
    ended, rng = threading.Event(), np.random.default_rng(0)

    def film():
        while not ended.wait(0.1 - time.monotonic() % 0.1):
            world.place(0, leader.pose)
            world.place(1, follower.pose)
            image = cv2.resize(world.render(1), (width, height))
            image = cv2.add(image, rng.integers(3, size=image.shape, dtype=np.uint8))
            follower.show(image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB))

    thread = threading.Thread(target=film)
    thread.start()
    stack.callback(thread.join)
    stack.callback(ended.set)


@pytest.mark.realtime
@pytest.mark.parametrize("kind", TYPES)
def test_the_guide_makes_one_stock_robot_follow_another(stack, tmp_path, kind):
    task = task_for(robot=shipped(kind))
    gap = task.formation.gap
    leader = stack.enter_context(TYPES[kind]("leader", (gap, 0.0, 0.0)))
    follower = stack.enter_context(TYPES[kind]("follower"))
    leader.discs = lambda: [(*follower.pose[:2], follower.RADIUS)]
    follower.discs = lambda: [(*leader.pose[:2], leader.RADIUS)]
    start_filming(stack, leader, follower, task)
    (tmp_path / "config").symlink_to(ROOT / "config")

    run = None
    for words in commands_under(f"TurtleBot {kind[-1]}"):
        if words[0] == "cp":
            subprocess.run(words, check=True)
            continue
        process = stack.enter_context(Process(*words))
        if words[0] == "guard":
            wait_for(lambda p=process: "connected" in p.log, explain=lambda p=process: p.log)
        elif words[1] == "run":
            run = process
            wait_for(lambda p=run: "the team is held" in p.log, explain=lambda p=run: p.log)
            assert not any(any(velocity) for _, velocity in leader.told + follower.told)
        else:
            assert process.wait() == 0, process.log + (run.log if run else "")

    assert "Stopped: follower, leader." in process.log
    assert leader.pose[0] > gap + 0.3
    assert math.dist(leader.pose[:2], follower.pose[:2]) == pytest.approx(gap, rel=0.15), run.log
    assert run.interrupt() == 0, run.log
    assert not (leader.moving or follower.moving or getattr(follower, "refused", 0))
