"""Bags and reports in headless Chromium. The tests of each bag share one server."""

import re

import numpy as np
import psutil
import pytest
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, Twist, Vector3
from nav_msgs.msg import Odometry
from playwright.sync_api import expect
from rclpy.serialization import serialize_message
from visualization_msgs.msg import Marker, MarkerArray

from support import Process, wait_for
from tandem.bags.topics import Message, Topic
from tandem.bags.writer import BagWriter
from tandem.nodes import drawing
from tandem.nodes.images import to_image
from tandem.nodes.messages import to_header, to_pose
from tandem.nodes.topics import type_name
from tandem.util.pages import Page
from tandem.view.description import Description, Post
from tandem.view.plots import GAP, SPEED
from tandem.vision.camera import Camera
from view.browser import PHONE, labels, pixels, plot, robots_in_sight, scene, visit

MARKUP = '<img src=x onerror="document.title=1"> {1 + 1}'
TICKS = np.arange(200) / 20


def playing(page, path, messages, run=None):
    """`messages` are each a time in seconds, a topic and a message."""
    bag = BagWriter(path, {"tandem": {"run": run.model_dump_json()}} if run else {})
    bag.write(
        [
            Message(
                Topic(topic, type_name(type(one))), nanoseconds(seconds), serialize_message(one)
            )
            for seconds, topic, one in sorted(messages, key=lambda message: message[0])
        ]
    )
    bag.close()
    with Process("tandem", "view", path, "--listen", 0) as process:
        visit(page, process)
        expect(page.get_by_text("Playing")).to_be_visible()
        yield process
        assert process.interrupt() == 0


def nanoseconds(seconds):
    return round(1e9 * (1 + seconds))


def header(seconds):
    return to_header(nanoseconds(seconds), "map")


def seek(page, seconds):
    box = page.get_by_role("textbox").first
    wait_for(lambda: not page.get_by_role("checkbox").first.is_checked(), lambda: box.fill("0.5"))
    box.fill(str(seconds))


def plotted_until(page, title, seconds):
    seek(page, seconds)
    wait_for(lambda: plot(page, title)["columns"][0][-1:] == [seconds])
    return plot(page, title)


def own_run():
    """On a floor of 60 m, b sees a from 1 to 3 s and from 5 s on. Its images end at 7 s."""
    floor = np.pad(np.zeros((600, 1200), bool), 1, constant_values=True)
    target = drawing.place(0, "target: lab", (50, 20), 0.5, drawing.RED)
    scenery = [drawing.walls(floor, 0.05, (0, 0, 0)), *target]
    yield 2, "/markers/scenery", MarkerArray(markers=scenery)
    bodies = [drawing.robot(index, np.array([2 + 56.0 * index, 2, 0]), 1, 1) for index in (0, 1)]
    late = drawing.label("actions", 0, np.zeros(3), 1, "north")
    yield 0, "/markers", MarkerArray(markers=[*bodies[0], *bodies[1], late])
    for step, (observation, action) in enumerate([("nothing", "north"), (MARKUP, "east")]):
        yield 4 * step, "/a/observation", KeyValue(key=str(step), value=observation)
        yield 4 * step, "/a/action", KeyValue(key=str(step), value=action)
    for tick, seconds in enumerate(TICKS):
        yield seconds, "/b/cmd_vel", Twist(linear=Vector3(x=0.0125 * (-1) ** tick))
        if seconds < 7:
            grey = np.full((84, 84), 20 * int(seconds), np.uint8)
            yield seconds, "/b/camera/stack", to_image(header(seconds), grey)
        if 1 <= seconds <= 3 or seconds >= 5:
            leader = to_pose(np.array([0.15 + seconds / 100, 0, 0]))
            yield seconds, "/b/leader_pose", PoseStamped(header=header(seconds), pose=leader)


class TestARecordingOfTandems:
    @pytest.fixture(scope="class", autouse=True)
    def view(self, page, tmp_path_factory):
        sees = {"images": "/b/camera/stack", "camera": Camera(), "leader_size": (0.04, 0.05)}
        post = Post(name="b", follows="a", goal=(0.15, 0), **sees)
        run = Description(robots=("a", "b"), posts=(post,), options={"target": "lab"})
        yield from playing(page, tmp_path_factory.mktemp("bag") / "own.mcap", own_run(), run)

    def test_a_click_on_the_slider_while_it_plays_leaves_it_at_that_time(self, page):
        track, box = page.locator(".mantine-Slider-track"), page.get_by_role("textbox").first
        wait_for(lambda: float(box.input_value()) > 0)
        left, top, width, height = track.bounding_box().values()
        page.mouse.click(left + 0.65 * width, top + height / 2)
        expect(page.get_by_role("checkbox").first).not_to_be_checked()
        expect(box).to_have_value(re.compile(r"^6\.[3-7]"))
        wait_for(lambda: plot(page, SPEED)["columns"][0][-1:] == [float(box.input_value())])

    def test_plots_are_drawn_after_the_slider_has_touched_zero(self, page):
        seek(page, 0)
        wait_for(lambda: plot(page, SPEED)["columns"][1] == [None, None])
        seek(page, 8)
        wait_for(lambda: plot(page, SPEED)["ink"] > 200)

    def test_a_line_that_starts_late_is_drawn_and_breaks_where_the_leader_was_unseen(self, page):
        seconds, errors = plotted_until(page, GAP, 9)["columns"]
        gaps = [time for time, error in zip(seconds, errors, strict=True) if error is None]
        assert gaps == pytest.approx([0, 4, 9])
        wait_for(lambda: plot(page, GAP)["ink"] > 100)

    def test_every_command_is_plotted_and_the_axis_keeps_its_minus_signs(self, page):
        speeds = plotted_until(page, SPEED, 6)
        assert speeds["columns"][1][:-1] == [0.0125, -0.0125] * 60
        assert any(tick.startswith("-") for tick in speeds["ticks"])
        assert speeds["spare"] >= 0

    def test_an_old_frame_is_marked_with_its_age_and_claims_nothing(self, page):
        for seconds, note in (
            (2, "0.170 m, +0.0°"),
            (4, "no leader in sight"),
            (9, "no frame for 2 s"),
        ):
            seek(page, seconds)
            expect(page.get_by_text(f"What b sees: {note}", exact=True)).to_be_visible()

        def is_grey_with_no_box():
            _, saturation, value = pixels(page, page.locator("img[src^='blob:']").bounding_box()).T
            return saturation.max() < 20 and abs(np.median(value) - 190) < 5

        wait_for(is_grey_with_no_box)

    def test_the_step_observations_target_names_and_actions_are_those_of_the_moment(self, page):
        for seconds, step, action in (3.99, 0, "north"), (4, 1, "east"):
            seek(page, seconds)
            expect(page.get_by_text(f"Step {step}, target: lab")).to_be_visible()
            expected = [f"a: {action}", "b", "target: lab"]
            wait_for(lambda: labels(page) == expected)  # noqa: B023
        expect(page.get_by_role("row")).to_contain_text(["Observation", MARKUP, "nothing"])

    def test_the_whole_of_a_large_floor_is_in_sight_from_the_start(self, page):
        seek(page, 0)
        wait_for(lambda: "a: north" in labels(page) and robots_in_sight(page, 2))
        assert "target: lab" in labels(page)


def foreign_run():
    """A robot at UTM coordinates, with markers that come and go one at a time."""
    start = np.array([500_000.0, 5_400_000.0, 0.0])
    for seconds in TICKS:
        odometry = Odometry()
        odometry.pose.pose = to_pose(start + np.array([0, seconds / 5, 0]))
        yield seconds, "/odom", odometry
    first, second, brief = (
        drawing.label("notes", index, start, 0, text) for index, text in enumerate("ABC")
    )
    brief.lifetime = Duration(sec=1)
    for seconds, marker in (0, first), (1, second), (4, Marker(ns="notes", action=Marker.DELETE)):
        yield seconds, "/notes", MarkerArray(markers=[marker])
    yield 2, "/note", brief
    yield 8, "/notes", MarkerArray(markers=[Marker(action=Marker.DELETEALL)])
    status = DiagnosticStatus(level=DiagnosticStatus.ERROR, name="/node", message=MARKUP)
    yield 0, "/diagnostics", DiagnosticArray(status=[status])


class TestSomeoneElsesBag:
    @pytest.fixture(scope="class", autouse=True)
    def view(self, page, tmp_path_factory):
        yield from playing(page, tmp_path_factory.mktemp("bag") / "other.mcap", foreign_run())

    def test_markers_neither_hide_the_robot_nor_delete_each_other(self, page):
        for seconds, texts in (2.5, "ABC"), (5, "B"), (9, ""), (0.6, "A"):
            seek(page, seconds)
            wait_for(lambda: labels(page) == ["/odom", *texts])  # noqa: B023
        wait_for(lambda: robots_in_sight(page, 1))

    def test_a_path_in_utm_coordinates_is_smooth(self, page):
        def path():
            [line] = [node for node in scene(page) if node["type"] == "MeshMessage"]
            return line

        seek(page, 9)
        wait_for(lambda: len(path()["vertices"]) == 180 * 12)
        middles = np.reshape(path()["vertices"], (-1, 4, 3)).mean(axis=1)
        assert np.linalg.norm(np.diff(middles, axis=0), axis=-1) == pytest.approx(0.01, abs=1e-5)
        wait_for(lambda: np.abs(path()["position"]).max() < 10)

    def test_there_is_no_empty_panel_and_text_stays_text(self, page):
        seek(page, 1)
        expect(page.get_by_text(MARKUP)).to_be_visible()
        assert (
            not page.get_by_text(re.compile("Over time|Cameras|Step|Stop"))
            .locator("visible=true")
            .count()
        )
        assert page.locator("canvas[data-engine]").bounding_box()["width"] > 900

    def test_no_ros_is_loaded(self, view):
        maps = psutil.Process(view.popen.pid).memory_maps()
        assert not [one.path for one in maps if "rclpy" in one.path or "rmw" in one.path]


def test_a_phone_does_not_shrink_a_report(page, tmp_path):
    report = Page("A run")
    report.table(["A long heading"] * 9, [["1234.56"] * 9])
    report.write(tmp_path / "report.html")
    phone = page.context.browser.new_page(viewport=PHONE, is_mobile=True)
    phone.goto((tmp_path / "report.html").as_uri())
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
