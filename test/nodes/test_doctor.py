import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from PIL import Image
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock

from emulators.lab import Arena, Pair
from follow_support import simulated
from real_frames import read_frames
from support import tandem_json
from tandem import settings
from tandem.follow.standard import CAMERAS
from tandem.missions.grid.site import GridMission
from tandem.nodes.doctor import computer, examination
from tandem.nodes.doctor.footage import Footage, check_camera, check_overhead
from tandem.nodes.topics import LATCHED
from tandem.scenarios.loading import load_scenario, resolve
from tandem.vision.calibration import Calibration, write_calibration
from tandem.vision.camera import Camera


def faults(findings):
    return {subject: text for subject, ok, text in findings if not ok}


def examine(scenario, folder, frames=None):
    settings.write_yaml(folder / "lab.yaml", scenario)
    return examination.examine(load_scenario(str(folder / "lab.yaml"), {}), 1.0, frames)


@pytest.mark.realtime
def test_a_sound_lab_passes_and_nothing_moves(stack, tmp_path):
    pair = Pair(stack, tmp_path)
    settings.write_yaml(tmp_path / "lab.yaml", pair.scenario)
    words = "doctor", tmp_path / "lab.yaml", "--seconds", 2, "--save-frames", tmp_path / "views"
    checks = {c["subject"]: c for c in tandem_json(*words, check=False)["checks"]}
    for subject in "scenario", "leader: line", "follower: calibration", "follower: field of view":
        assert checks[subject]["ok"], checks
    # A busy computer can spoil these two.
    assert "readings/s" in checks["leader: link"]["text"]
    assert "the policy takes 10.0" in checks["follower: frame rate"]["text"]
    assert Image.open(next((tmp_path / "views" / "follower").iterdir())).size == (160, 120)
    assert not any(any(velocity) for _, velocity in pair.leader.told + pair.follower.told)


def test_each_fault_of_a_lab_is_told_with_its_mend(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    pair.leader.line = None
    del pair.robots[1]["calibration"]
    absent = Pair(stack, tmp_path).leader
    absent.wire.cut()
    pair.robots.append({"name": "third", "address": absent.address})
    bench.probe.create_publisher(Clock, "/clock", 1)
    bench.probe.create_publisher(Twist, "/follower/cmd_vel", 1)
    bench.probe.create_publisher(TwistStamped, "/leader/cmd_vel", qos_profile_sensor_data)
    bench.probe.create_subscription(TwistStamped, "/leader/cmd_vel", print, 1)
    bench.probe.create_subscription(TwistStamped, "/third/cmd_vel", print, LATCHED)
    found = faults(examine(pair.scenario, tmp_path))
    for subject, words in {
        "leader: line": "set leader to tracker or hand",
        "follower: calibration": "tandem calibrate",
        "third: link": f"cannot reach third at {absent.address}",
        "/clock": "another ROS_DOMAIN_ID",
        "/follower/cmd_vel": "set twist: true for follower",
        "/leader/cmd_vel": "publish reliable",
        "/third/cmd_vel": "subscribe volatile",
    }.items():
        assert words in found[subject]


def test_markers_are_measured_and_absent_nodes_named(stack, bench, tmp_path):
    arena = Arena(stack, bench.probe, GridMission())
    bench.probe.destroy_publisher(arena._feed.images)  # or the doctor would listen to that
    world = arena._world
    world.place(1, np.array([9, 9, 0]))  # the second robot is out of sight
    Image.fromarray(world.render_overhead()).save(tmp_path / "view.png")
    write_calibration(tmp_path / "lens.yaml", world.overhead_camera)
    tracker = {"source": "view.png", "calibration": "lens.yaml"}
    findings = examine({"task": "meet", "backend": "external", "tracker": tracker}, tmp_path)
    found = faults(findings)
    assert "nothing publishes it" in found["/robotino1/odom"]
    assert "bring it into view" in found["robotino2: marker"]
    assert not found.keys() & {"robotino1: marker", "overhead: calibration"}

    footage = Footage(world.overhead_camera)
    small = Image.fromarray(world.render_overhead())
    footage.add(np.array(small.resize([round(0.42 * side) for side in small.size], Image.BOX)), 0)
    layout = resolve(load_scenario("meet", {})).default_arena
    assert (
        "print it"
        in faults(check_overhead(footage, layout, ["robotino1"], False))["robotino1: marker"]
    )


def camera_faults(frame, period=0.1, fov=37.6):
    footage = Footage(Calibration.of(Camera(width=160, height=120, fov_deg=fov)))
    for index in range(10):
        footage.add(np.ascontiguousarray(frame), index * period)
    return faults(check_camera("ada", footage, CAMERAS["epuck2"]))


@pytest.mark.parametrize(
    ("change", "period", "fov", "subject", "words"),
    [
        (np.copy, 0.2, 37.6, "frame rate", "--frame-rate 5"),
        (np.copy, 0.1, 30, "field of view", "--calibration"),
        (np.zeros_like, 0.1, 37.6, "image", "covered"),
        (np.flip, 0.1, 37.6, "image", "upside down"),
    ],
)
def test_each_fault_of_a_camera_is_named(change, period, fov, subject, words):
    world = simulated("kinematic", CAMERAS["epuck2"])
    world.place(0, np.array([0.15, 0, 0]))
    frame = world.render(1)
    assert not camera_faults(frame, period=1 / 30)
    [(found, text)] = camera_faults(change(frame), period, fov).items()
    assert found == f"ada: {subject}"
    assert words in text


def test_a_real_camera_is_known_to_be_upside_down(test_data):
    frames = [one.image for one in read_frames(test_data / "pixels") if one.place][::5]
    assert not any(map(camera_faults, frames))
    named = ["upside down" in str(camera_faults(frame[::-1, ::-1])) for frame in frames]
    assert np.mean(named) > 0.8


def test_coppeliasim_is_asked_whether_it_is_there(coppeliasim, tmp_path):
    scenario = {"task": "follow", "backend": "coppeliasim", "coppeliasim": coppeliasim}
    assert examine(scenario, tmp_path)[-1] == ("CoppeliaSim", True, f"{coppeliasim} answers")


@pytest.mark.parametrize(
    ("real", "seconds", "ok", "words"),
    [
        (True, 0.02, True, "20.0 ms, so following needs 40% of one core"),
        (True, 0.03, False, "60% of one core, and 50% is the most that keeps up"),
        (False, 0.03, True, "may run below real time"),
    ],
)
def test_a_slow_computer_is_a_fault_for_real_robots(monkeypatch, real, seconds, ok, words):
    clock = itertools.count(step=seconds)
    monkeypatch.setattr(computer, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    changes = {"backend": "external", "simulated": not real, "policy": "epuck2", "followers": 2}
    finding = computer.check_computer(resolve(load_scenario("convoy", changes)))
    assert finding.ok == ok
    assert words in finding.text
