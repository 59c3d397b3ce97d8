"""Following a person over ROS topics: scenarios, the choice, real frames and the simulator."""

import itertools

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image, RegionOfInterest
from std_msgs.msg import Bool

from person_support import RED, TASK, detector_of, follow_footage, footage, people, picture_of
from real_driving import TopicCamera
from scenario_support import nodes_of, run_nodes
from tandem.errors import TandemError
from tandem.nodes.messages import to_header
from tandem.nodes.topics import LATCHED, RELIABLE

__all__ = ["people"]


@pytest.fixture
def own(tmp_path):
    return str(detector_of(tmp_path / "own.onnx", 3 + 0j))


def real_run(own, **changes):
    given = {"backend": "external", "robot": "turtlebot4", "policy": "person", "detector": own}
    return {spec.executable: spec for spec in nodes_of("follow", given | changes)}


def test_a_real_run_keeps_the_trail_guards_for_people_and_records_no_frames(own):
    nodes = real_run(own)
    assert nodes["follow_policy"].parameters["keep"] == "trail"
    assert nodes["guard"].parameters["robot"]["near_people"]
    assert "leader" not in nodes
    assert nodes["recorder"].parameters["images"] is False
    assert real_run(own, record=True)["recorder"].parameters["images"] is True


def test_the_leader_person_brings_the_policy_and_may_be_beside_the_robot(own):
    robots = [{"name": "carer"}, {"name": "chair", "angle_deg": 90, "gap": 1.2}]
    nodes = real_run(own, policy=None, leader_robot="person", robot="companion", robots=robots)
    assert nodes["follow_policy"].parameters["policy"] == "person"
    assert nodes["follow_policy"].parameters["keep"] == "place"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"leader_robot": "nao"}, "go only with each other"),
        ({"leader_robot": "person", "policy": "turtlebot4"}, "go only with each other"),
        ({"robot": None}, "needs `robot`"),
        ({"robots": [{"name": "a"}, {"name": "b", "gap": 0.8}]}, "cannot see a person 0.8 m away"),
        ({"leader": "line"}, "walks as they like"),
    ],
)
def test_a_scenario_that_cannot_work_is_refused(own, changes, message):
    with pytest.raises(TandemError, match=message):
        real_run(own, **changes)


def start_follower(bench, **parameters):
    bench.start("follow_policy", "follower", policy="person", use_sim_time=True, **parameters)
    return TopicCamera(bench.probe, bench.spin, TASK)


def test_a_stop_ends_the_choice_and_a_box_on_the_topic_makes_one(bench, own):
    camera = start_follower(bench, detector=own, depth=True)
    poses = bench.listen(PoseStamped, "/follower/leader_pose")
    shown = bench.listen(Image, "/follower/person/image")
    stop = bench.publisher(Bool, "/stop", LATCHED)
    shifts = itertools.cycle([0, 6])  # so that the camera does not seem frozen

    def speed(frames=1):
        images = (np.roll(picture_of([(RED, 3 + 0j)]), next(shifts), 1) for _ in range(frames))
        return [camera.answer(image)[0] for image in images][-1]

    assert speed(5) == 0
    assert bench.until(lambda: speed() > 0)
    bench.until(lambda: poses and shown)
    assert poses[-1].pose.position.x == pytest.approx(3, abs=0.1)
    for held in True, False:
        stop.publish(Bool(data=held))
        bench.until(lambda held=held: ("/stop" in str(bench.statuses())) == held, speed)
    assert "waiting for someone to stand" in str(bench.statuses())

    selections = bench.publisher(RegionOfInterest, "/follower/person/select", RELIABLE)
    selections.publish(RegionOfInterest(x_offset=140, y_offset=65, width=40, height=110))
    assert speed(5) > 0

    depths = bench.publisher(Image, "/follower/camera/depth")

    def send_depth():
        millimetres = np.full((60, 80), 3300, "<u2").tobytes()
        header = to_header(camera.stamp, "camera")
        size = {"height": 60, "width": 80, "step": 160}
        depths.publish(Image(header=header, encoding="16UC1", data=millimetres, **size))
        speed()

    bench.until(lambda: abs(poses[-1].pose.position.x - 3.4) < 0.1, send_depth)


def test_it_follows_a_real_person_in_real_frames_over_topics(bench, people):
    camera = start_follower(bench)
    score = follow_footage(footage(people / "mall", 1, 100), lambda image, _: camera.answer(image))
    assert score["lost"] == 0
    assert score["gap_error_mm"] < 300
    assert score["bearing_error_deg"] < 4


def test_the_shipped_scenario_follows_its_walker_among_others(people):
    result = run_nodes(nodes_of("person", {"seconds": 8, "report": False}))
    assert result["success"]
    assert result["wrong_person_seconds"] == result["contacts"] == 0
    assert result["paths"]["follower"][-1][0] > result["paths"]["follower"][0][0] + 2
