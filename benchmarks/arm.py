"""Whether `Follower` gives the same answers in another Python, such as ARM's under qemu.

    python benchmarks/arm.py qemu-aarch64-static -L SYSROOT ARM/bin/python3

That Python needs only Tandem's base libraries, and this source on its path. The person is from
TANDEM_TEST_DATA, as in person.py.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from harness import row, table
from tandem import Follower

FRAMES = 40
PEOPLE = Path(os.environ["TANDEM_TEST_DATA"], "people")
os.environ.setdefault("TANDEM_MODELS", str(PEOPLE))


def robot_footage(policy):
    """What that follower sees in MuJoCo, while it drives behind its leader."""
    from tandem.follow.simulation.convoy import Convoy
    from tandem.follow.task.scene import follow_scene
    from tandem.follow.task.team import Team
    from tandem.robots.motion import Velocity
    from tandem.worlds.engines import make_simulator

    follower = Follower(policy)
    team = Team(task=follower.policy.task)
    with closing(make_simulator("physics", follow_scene(team))) as world:
        convoy = Convoy(world, team)
        for number in range(FRAMES):
            yield (image := world.render(1))
            decision = follower.step(image, number * team.task.period)
            convoy.step([Velocity(team.task.leader.speed), decision.velocity])


def person_footage():
    video = cv2.VideoCapture(str(PEOPLE / "mall" / "video.mp4"))
    return [cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2RGB) for _ in range(FRAMES)]


def answers(policy, images):
    """For each image: the state, the leader's gap and bearing, and the speed and turn rate."""
    follower = Follower(policy)
    if policy == "person":
        follower.select(follower.look(images[0]).leader.box)
    rows = []
    for number, image in enumerate(images):
        speed, turn, state, leader = follower.step(image, number * follower.policy.task.period)
        place = (leader.gap, np.degrees(leader.bearing)) if leader else (0, 0)
        rows.append([state.name, *map(float, (*place, speed, turn))])
    return rows


def compare(other_python):
    footage = {name: list(robot_footage(name)) for name in ("epuck2", "turtlebot4")}
    footage["person"] = person_footage()
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **footage)
        output = subprocess.check_output([*other_python, __file__, "--answer", file.name])
    machine, theirs = json.loads(output)
    print(f"The greatest differences between {platform.machine()} and {machine}:")
    table("Policy", "Leader seen", "Same state", "Gap (m)", "Bearing (degrees)", "m/s", "rad/s")
    for policy, images in footage.items():
        here, there = np.array(answers(policy, images)), np.array(theirs[policy])
        figures = here[:, 1:].astype(float)
        differences = np.abs(figures - there[:, 1:].astype(float)).max(axis=0)
        counts = np.count_nonzero(figures[:, 0]), np.sum(here[:, 0] == there[:, 0])
        row(policy, *(f"{n} of {FRAMES}" for n in counts), *(f"{d:.1g}" for d in differences))


if __name__ == "__main__":
    if sys.argv[1] == "--answer":
        footage = np.load(sys.argv[2])
        results = {policy: answers(policy, footage[policy]) for policy in footage}
        print(json.dumps([platform.machine(), results]))
    else:
        compare(sys.argv[1:])
