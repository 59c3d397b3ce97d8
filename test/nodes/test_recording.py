"""Runs that are recorded, and their reports."""

import hashlib
import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, Image

from bag_support import read_bag, steps_of
from emulators.lab import Pair
from emulators.ros_robot import RosRobot
from robot_types import robot_file
from scenario_support import command, nodes_of, run_nodes
from support import PATIENCE, Process, wait_for
from tandem import settings
from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.safety.stop_file import keep_stop
from tandem.scenarios.loading import load_scenario

EVERY_STEP = [
    "/clock",
    *(f"/{robot}/{topic}" for robot in ("leader", "follower") for topic in ("pose", "odom")),
    *(f"/recorded/{robot}/cmd_vel" for robot in ("leader", "follower")),
    *(f"/follower/camera/{topic}" for topic in ("image_raw", "camera_info", "stack")),
]


def commands_in(topics):
    """Those that a robot or its planner would hear, if the bag were played."""
    heard = [name for name in topics if not name.startswith("/recorded/")]
    return [name for name in heard if re.search("cmd_vel|stop|step|action|observation|push", name)]


def test_a_run_is_recorded_whole_and_reported():
    words = "run", "follow", "--backend", "kinematic", "--seconds", 10, "--record", "run.mcap"
    result = command(*words)
    topics = read_bag(bag := Path(result["recording"]))
    for topic in EVERY_STEP:
        assert steps_of(topics[topic]) == list(range(10**9, 11 * 10**9, 5 * 10**7)), topic
    assert {"/diagnostics", "/markers", "/follower/leader_pose", "/follower/formation"} < set(
        topics
    )
    last = topics["/follower/pose"][-1].pose.position
    assert [last.x, last.y] == pytest.approx(result["paths"]["follower"][-2], abs=1e-5)
    with AnyReader([bag]) as reader:
        assert reader.duration / 1e9 == pytest.approx(9.95)
        assert all(reader.deserialize(data, one.msgtype) for one, _, data in reader.messages())
    assert not commands_in(topics)
    with bag.open("rb") as file:
        [stored] = (record.metadata for record in make_reader(file).iter_metadata())
    digest = hashlib.sha256(policy_file.locate("front").read_bytes()).hexdigest()
    assert json.loads(stored["policies"])["follower"]["sha256"] == digest
    assert json.loads(stored["scenario"])["seconds"] == 10
    report = Path(result["report"]).read_text()
    assert "Follow run: success" in report
    assert f"<td>{result['gap_error_mm']:.2f}</td>" in report
    with pytest.raises(TandemError, match="replaces nothing"):
        command(*words)


def test_a_missions_bag_is_tracked_again_with_nothing_else():
    changes = {"record": "meet.mcap", "seconds": 2, "report": False}
    result = run_nodes(nodes_of("meet", changes))
    topics = read_bag(Path("meet.mcap"))
    assert len(steps_of(topics["/overhead/image_raw"])) == 20
    for name, pose in command("track", "meet.mcap")["robots"].items():
        assert [pose["x"], pose["y"]] == pytest.approx(result["paths"][name][-2], abs=0.005)
        assert topics[f"/recorded/{name}/action"]
    assert not commands_in(topics)


def test_what_was_written_before_a_kill_opens():
    bag, words = Path("run.mcap"), ("run", "follow", "--backend", "kinematic", "--seconds", 0)
    with Process("tandem", *words, "--speed", 4, "--record", bag) as run:
        wait_for(lambda: bag.exists() and bag.stat().st_size > 100_000)
        run.popen.send_signal(signal.SIGKILL)
        run.popen.wait()
    frames = command("follow", "look", "front", bag)["frames"]
    assert len(frames) > 10
    assert [frame["gap"] for frame in frames] == pytest.approx([0.15] * len(frames), abs=0.01)


@pytest.mark.realtime
def test_hardware_is_recorded_unasked_with_nothing_in_it_to_move_a_robot(stack, bench, tmp_path):
    pair = Pair(stack, tmp_path)
    settings.write_yaml(tmp_path / "lab.yaml", pair.scenario)
    run = stack.enter_context(Process("tandem", "run", "lab.yaml"))
    bench.until(lambda: "held" in bench.statuses().get("/follower/follow_policy", ""))
    keep_stop(False)
    start = pair.leader.pose
    bench.until(lambda: np.hypot(*(pair.leader.pose - start)[:2]) > 0.03)
    assert run.interrupt() == 0
    [bag], [report] = tmp_path.glob("runs/bags/*.mcap"), tmp_path.glob("runs/*/*.html")
    topics = read_bag(bag)
    assert any(sent.twist.linear.x for sent in topics["/recorded/follower/cmd_vel"])
    assert {"/follower/camera/image_raw", "/leader/floor", "/recorded/stop"} < set(topics)
    assert not commands_in(topics)
    assert "as the followers saw it" in report.read_text()
    assert "held by /stop" in report.read_text()


def test_a_guard_does_not_take_the_recorder_for_its_robot(stack, bench, tmp_path):
    for name in "ada", "bob":
        stack.enter_context(RosRobot(name))
    bench.start("guard", "ada", robot=str(robot_file(tmp_path)), connect_timeout=PATIENCE)
    bench.publisher(TwistStamped, "/ada/cmd_vel_in")
    bench.start("recorder", out=str(tmp_path / "run.mcap"))
    bench.until(lambda: bench.probe.count_subscribers("/ada/cmd_vel_in") == 2)
    assert bench.probe.count_publishers("/ada/cmd_vel") == 1
    assert bench.probe.count_subscribers("/ada/cmd_vel") == 1
    assert bench.probe.count_subscribers("/bob/odom") == 0  # which is no topic of this run
    bench.nodes[-1].finish()


def test_a_recorder_that_is_to_keep_no_images_subscribes_to_none(bench, tmp_path):
    bench.start("preprocess", "ada", policy="front")
    bench.publisher(Image, "/ada/camera/image_raw")
    bench.publisher(CameraInfo, "/ada/camera/camera_info")
    bench.start("recorder", out=str(tmp_path / "run.mcap"), images=False)
    bench.until(lambda: bench.probe.count_subscribers("/ada/camera/camera_info") == 2)
    assert bench.probe.count_subscribers("/ada/camera/image_raw") == 1
    assert bench.probe.count_subscribers("/ada/camera/stack") == 0
    bench.nodes[-1].finish()


def test_a_folder_that_cannot_be_written_stops_only_a_run_that_asked(bench, tmp_path):
    (tmp_path / "file").write_text("in the way")
    out = str(tmp_path / "file" / "bags")
    assert (
        "not recorded" in bench.start("recorder", out=out, needed=False).outcome().recording_fault
    )
    with pytest.raises(TandemError, match="cannot write"):
        bench.start("recorder", "other", out=out)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"record": "run.bag"}, "ends in .mcap"),
        ({"record_limit_mb": 5}, "no effect without a recording"),
        ({"report": False, "out": "here"}, "no effect without a report"),
    ],
)
def test_bad_settings(changes, cause):
    with pytest.raises(TandemError, match=cause):
        load_scenario("follow", changes)
