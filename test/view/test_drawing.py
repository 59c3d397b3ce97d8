"""What the page is to show, without a browser."""

import socket

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import serialize_message
from visualization_msgs.msg import Marker, MarkerArray

from follow_support import simulated
from tandem.bags.topics import Message, Topic
from tandem.errors import TandemError
from tandem.follow.task.definition import Task
from tandem.nodes import drawing
from tandem.nodes.messages import SECOND, to_pose
from tandem.nodes.topics import type_name
from tandem.view.address import free_address
from tandem.view.cameras import box_round
from tandem.view.colours import css, robot_colour
from tandem.view.description import Description, Post
from tandem.view.plots import sources
from tandem.view.scene.shapes import ShapeFinder
from tandem.view.server import is_own_page
from tandem.view.timeline import Timeline

TASK = Task()
POST = Post(
    name="b",
    follows="a",
    goal=(0.15, 0),
    images="/b/camera/stack",
    camera=TASK.mounted,
    leader_size=(TASK.leader_robot.outer_radius, TASK.leader_robot.size.height),
)


def timeline_of(*messages):
    timeline = Timeline()
    for seconds, topic, message in messages:
        kind = type_name(type(message))
        timeline.add(Message(Topic(topic, kind), seconds * SECOND, serialize_message(message)))
    return timeline


def at(*pose):
    return PoseStamped(pose=to_pose(np.array(pose, float)))


def test_robots_and_their_paths_move_on_between_pictures_and_walls_do_not():
    start = np.array([1.0, 0, 0])
    wall = drawing.solid("walls", 0, Marker.CUBE, np.array([5.0, 0, 0]), (1, 1, 1), drawing.GREY)
    lines = [drawing.line(ns, 0, [(0, 0), start], 0.01, drawing.GREY) for ns in ("paths", "line")]
    picture = MarkerArray(markers=[*drawing.robot(0, start, 0.1, 0.2), wall, *lines])
    timeline = timeline_of(
        (0, "/a/pose", at(0, 0, 0)),
        (1, "/a/pose", at(*start)),
        (1, "/markers", picture),
        (2, "/a/pose", at(2, 1, np.pi)),
    )
    finder = ShapeFinder(timeline, Description(robots=("a",)))
    early, late = (
        {group: shape for (_, group, _), shape in finder.at(time).items()}
        for time in (0, 2 * SECOND)
    )
    assert (early["robots"].position, late["robots"].position) == ((0, 0, 0.1), (2, 1, 0.1))
    assert late["headings"].wxyz == pytest.approx((0, 0, 0, 1))
    assert late["walls"].position == (5, 0, 0.5)
    assert [late[ns].look.points[-1] for ns in ("paths", "line")] == [(2, 1, 0), (1, 0, 0)]


def test_errors_are_the_scorecards_and_by_sightings_only_without_poses():
    leader, follower = np.array([1.0, 1.2, 0]), np.array([1.03, 1.0, 1.5])
    run, seen = Description(posts=(POST,)), (1, "/b/leader_pose", at(0.2, 0, 0))
    tracked = timeline_of((1, "/a/pose", at(*leader)), (1, "/b/pose", at(*follower)), seen)
    gap, bearing = TASK.formation.errors(leader, follower) * (1000, np.degrees(1))
    [by_poses], [by_sight] = sources(tracked, run), sources(timeline_of(seen), run)
    assert (by_poses.label, by_sight.label) == ("b", "b, as it sees")
    assert by_poses.values_at(SECOND) == pytest.approx((gap, bearing))
    assert by_sight.values_at(SECOND) == pytest.approx((50, 0))
    assert np.isnan(by_poses.values_at(5 * SECOND)).all()


def test_no_two_robots_have_one_colour():
    assert len({css(robot_colour(index)) for index in range(64)}) == 64


def test_the_box_lies_round_the_leader_as_it_is_rendered():
    world, images = simulated("kinematic", TASK), []
    world.place(1, np.zeros(3))
    for pose in (0.22, 0.02, 0), (-1, 0, 0):
        world.place(0, np.array(pose, float))
        images.append(world.render(1).astype(int).reshape(84, 84, -1)[..., 0])
    rows, columns = np.nonzero(abs(images[0] - images[1]) > 20)
    outline = [[columns.min(), rows.min()], [columns.max(), rows.max()]]
    assert box_round(POST, 0.22 + 0.02j) == pytest.approx(np.array(outline), abs=2)


def test_it_listens_on_this_computer_unless_told():
    assert free_address("")[0] == "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(TandemError, match="in use"):
            free_address(str(port))
    assert free_address(f":{port}") == free_address(f"127.0.0.1:{port}") == ("127.0.0.1", port)
    for wrong in "99999", "http://127.0.0.1:1", "a:b":
        with pytest.raises(TandemError, match="give PORT, HOST or HOST:PORT"):
            free_address(wrong)


def test_only_its_own_page_may_connect():
    assert is_own_page("http://localhost:8080", "localhost:8080", "127.0.0.1")
    assert is_own_page("http://robot.test:8080", "robot.test:8080", "0.0.0.0")
    assert not is_own_page("http://site.test", "127.0.0.1:8080", "127.0.0.1")
    assert not is_own_page("http://site.test:8080", "site.test:8080", "127.0.0.1")
