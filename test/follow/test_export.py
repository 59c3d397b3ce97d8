"""The exported file sees what its policy sees."""

import cmath
import functools
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from follow_support import follow, simulated
from real_frames import read_frames
from tandem.errors import TandemError
from tandem.follow.export import onnx_file
from tandem.follow.follower import Follower
from tandem.follow.networks import graph
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera
from tandem.vision.frames import grey

RELEASED = str(Path(__file__).parent / "released" / "2" / "policy.safetensors")


def exported(policy, frame, lens=None):
    if len(session_of(policy, lens).get_inputs()[0].shape) == 3:
        frame = np.dstack([frame] * 3)
    return session_of(policy, lens).run(None, {"frame": frame})


@functools.cache
def session_of(policy, lens):
    model = onnx_file.exported(Policy.load(policy), lens)
    onnx.checker.check_model(model, full_check=True)
    return graph.session_for(model)


def same_detection(answer, decision):
    seen, gap, bearing, *_ = answer
    if not (seen and decision.leader):
        return not (seen or decision.leader)
    place = cmath.rect(gap, math.radians(bearing))
    return abs(place - decision.leader.place) < 0.005 * gap


@functools.cache
def world_of(task):
    return simulated("kinematic", task, robots=3)


def picture(task, leader, other=-1.0):
    for robot, gap in (0, leader), (2, other):
        world_of(task).place(robot, np.array([gap.real, gap.imag, 0]))
    return grey(world_of(task).render(1))


@pytest.mark.parametrize("name", ["epuck2", "top", "turtlebot3", "nao"])
def test_it_sees_what_the_follower_sees(name):
    follower = Follower(name)
    goal = follower.policy.task.formation.goal
    for leader, other in (1, -9), (1.2 + 0.1j, -9), (1.1 - 0.2j, 2 + 0.4j), (-9, -9):
        frame = picture(follower.policy.task, leader * goal, other * goal)
        answer = exported(name, frame)
        assert answer[0] == (leader != -9)
        assert same_detection(answer, follower.look(frame))


def test_it_sees_in_real_frames_what_the_follower_sees(test_data):
    follower = Follower("epuck2")
    frames = [grey(real.image) for real in read_frames(test_data / "pixels")[::4]]
    same = [same_detection(exported("epuck2", frame), follower.look(frame)) for frame in frames]
    assert np.mean(same) > 0.98


def test_a_policy_without_sight_is_refused(tmp_path, in_a_folder):
    with pytest.raises(TandemError, match=r"no sight to export.*Follower"):
        follow("export", RELEASED, "--out", "follower.onnx")
    assert not list(tmp_path.iterdir())


def test_with_a_calibration_it_takes_that_cameras_raw_images():
    webcam = Camera(width=320, height=240, fov_deg=62)
    lens = Calibration.of(webcam).model_copy(update={"distortion_coefficients": (-0.2, 0, 0, 0, 0)})
    image = picture(Task(camera=webcam), 0.2 + 0.03j)
    decision = Follower("front", lens).look(image)
    assert decision.leader
    assert same_detection(exported("front", image, lens), decision)


def test_the_documented_example_runs(tmp_path, in_a_folder):
    page = (Path(__file__).parents[2] / "docs/reference/onnx.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len([line for line in example.splitlines() if line]) <= 10
    for _ in range(2):
        assert follow("export", "epuck2", "--out", "follower.onnx")["width"] == 160
    np.save("frames.npy", [picture(Policy.load("epuck2").task, 0.2)])
    said = subprocess.check_output([sys.executable, "-c", example], text=True).split()
    assert (said[0], float(said[1])) == ("True", pytest.approx(0.2, abs=0.005))


def test_it_replaces_nobody_elses_file(tmp_path, in_a_folder):
    onnx.save(graph.model_of({"y": graph.given("x", (1,)) + 1}), "mine.onnx")
    with pytest.raises(TandemError, match="not a policy that Tandem exported"):
        follow("export", "front", "--out", "mine.onnx")
