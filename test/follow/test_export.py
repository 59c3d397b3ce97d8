"""The exported file gives the answers of the follower that it was made from."""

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
from tandem.follow import evaluation, fit
from tandem.follow.control.steering import Steering
from tandem.follow.export import onnx_file, steering
from tandem.follow.export.parts import Memory, Place
from tandem.follow.follower import Follower
from tandem.follow.inference import graph
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera
from tandem.vision.frames import grey

RELEASED = str(Path(__file__).parent / "released" / "2" / "policy.safetensors")


class Exported:
    def __init__(self, policy, lens=None):
        self._session = session_of(policy, lens)
        self.memory = np.zeros(self._session.get_inputs()[1].shape, np.float32)

    def __call__(self, frame):
        *answer, self.memory = self._session.run(None, {"frame": frame, "memory": self.memory})
        return answer

    def command(self, frame):
        return self(frame)[-1]


@functools.cache
def session_of(policy, lens):
    model = onnx_file.exported(Policy.load(policy), lens)
    onnx.checker.check_model(model, full_check=True)
    return graph.session_for(model)


def same_sighting(answer, decision):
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


def noisy(frame, rng):
    return rng.normal(frame, 1).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", ["epuck2", "top", "turtlebot3", "robotino", RELEASED])
def test_it_drives_as_the_follower_does(name):
    follower, exported = Follower(name), Exported(name)
    task, agreed = follower.policy.task, []
    world = evaluation.make_world("kinematic", task, 1, np.random.default_rng(1), render=True)
    frame = world.reset().frames[0]
    for step in range(30):
        decision, answer = follower.step(frame, step * task.period), exported(frame)
        assert same_sighting(answer, decision)
        agreed.append(np.allclose(answer[-1], decision.velocity, atol=0.02 * task.max_speed))
        exported.memory[:3] = decision.velocity  # or one rounding would part them for good
        frame = world.step(np.array([decision.velocity])).frames[0]
    assert np.mean(agreed) > 0.8


def test_it_sees_in_real_frames_what_the_follower_sees(test_data):
    follower, same = Follower("epuck2"), []
    for real in read_frames(test_data / "pixels")[::4]:
        frame = grey(real.image)
        same.append(same_sighting(Exported("epuck2")(frame), follower.look(frame)))
    assert np.mean(same) > 0.98


@pytest.mark.parametrize(("name", "angle"), [("nao", 0), ("robotino", 90), ("turtlebot3", -80)])
def test_it_steers_late_sideways_and_abreast_robots_as_the_follower_does(name, angle):
    task = fit.posted(Policy.load(name).task, "", angle_deg=angle, camera_yaw_deg=angle)
    practised, rng = task.practice.formation.goal, np.random.default_rng(0)
    told, memory = graph.given("told", (5,)), Memory()
    own, seen = steering.Steering(task, practised, memory), told[4] > 0
    shown = own.as_practised(Place.of(told[:2]), 0.01, seen)
    own.told(command := np.where(seen, own.velocity(told[2], told[3], seen), 0))
    step = graph.compiled(shown.pairs, command, own.sent, memory.next)
    plain, kept = Steering(task, practised), np.zeros(memory.size, np.float32)
    for index in range(40):
        place = task.formation.goal * (1 + complex(*rng.normal(0, 0.02, 2)))
        action, seen = task.actions[rng.integers(len(task.actions))], index % 7 != 3
        given = np.float32([place.real, place.imag, *action, seen])
        shown, command, sent, kept = step(given, kept)
        plain.passed(task.period, afresh=not index)
        assert sent == pytest.approx(plain.sent, abs=1e-4)
        if seen:
            assert complex(*shown) == pytest.approx(plain.as_practised(place, 0.01), abs=1e-4)
        plain.told(velocity := plain.velocity(*action) if seen else STILL)
        assert command == pytest.approx(velocity, abs=1e-5)


def test_it_keeps_the_safety_rules():
    task, rng = Task(), np.random.default_rng(0)
    far, near = picture(task, 0.19), picture(task, 0.11)
    assert Exported("front").command(far)[0] > 0
    for frame in picture(task, -1), 0 * far, rng.integers(256, size=far.shape, dtype=np.uint8):
        exported = Exported("front")
        exported(far)
        assert not exported.command(frame).any()
    assert Exported("front").command(picture(task, 0.09))[0] <= 0

    exported = Exported("front")
    assert not np.any([exported.command(far) for _ in range(20)][9:])  # frozen
    assert exported.command(noisy(far, rng))[0] > 0
    exported = Exported("front")
    speeds = [exported.command(noisy(near, rng))[0] for _ in range(50)]
    assert speeds[0] < 0 == speeds[-1]
    assert -sum(speeds) * task.period < 0.13


def test_it_keeps_to_its_own_leader():
    task, exported, rng = Task(), Exported("front"), np.random.default_rng(0)
    exported(picture(task, 0.3 + 0.07j))
    assert exported(picture(task, 0.3 + 0.07j, 0.2 - 0.03j))[1] == pytest.approx(0.308, rel=0.05)
    assert not exported(noisy(picture(task, -1, 0.2 - 0.03j), rng))[0]


def test_with_a_calibration_it_takes_that_cameras_raw_images():
    webcam = Camera(width=320, height=240, fov_deg=62)
    lens = Calibration.of(webcam).model_copy(update={"distortion_coefficients": (-0.2, 0, 0, 0, 0)})
    image = picture(Task(camera=webcam), 0.2 + 0.03j)
    decision = Follower("front", lens).look(image)
    assert decision.leader
    assert same_sighting(Exported("front", lens)(image), decision)


def test_the_documented_example_runs(tmp_path, in_a_folder):
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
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
