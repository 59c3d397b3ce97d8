"""Other people's bags, as input to commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from mcap.writer import Writer
from rosbags.rosbag2 import CompressionMode

from bag_support import START, TYPES, camera_info, image, new, write_bag
from follow_support import simulated
from tandem import settings
from tandem.bags.reader import Bag
from tandem.cli.following.look import look
from tandem.cli.lab.calibrate import calibrate
from tandem.cli.lab.track import track
from tandem.errors import TandemError
from tandem.follow.task.definition import Task
from tandem.view.description import stored_description
from tandem.view.replay import timeline_of
from tandem.vision import printing
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.sources import FrameSource
from tandem.vision.video.footage import open_frames
from vision import overhead
from vision.paper import pages

GREYS = [np.full((6, 8), shade, np.uint8) for shade in (10, 20, 30)]


def images(greys, compressed=False, period=0.1):
    return [image(START + round(1e9 * period * i), g, compressed) for i, g in enumerate(greys)]


def frames_of(path, *topic):
    with open_frames(path, *topic) as frames:
        return [(frame.seconds, frame.image[0, 0, 0]) for frame in frames]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_folder_its_file_and_a_folder_with_no_metadata(storage, tmp_path):
    folder = write_bag(tmp_path / "bag", {"/cam/image_raw": images(GREYS)}, storage)
    expected = [(0, 10), (0.1, 20), (0.2, 30)]
    assert frames_of(folder) == expected
    (folder / "metadata.yaml").unlink()
    assert frames_of(folder) == frames_of(*folder.iterdir()) == expected


@pytest.mark.parametrize("mode", [CompressionMode.FILE, CompressionMode.MESSAGE])
def test_a_compressed_bag(mode, tmp_path):
    folder = write_bag(tmp_path / "bag", {"/image": images(GREYS, True)}, "SQLITE3", mode)
    assert [shade for _, shade in frames_of(folder)] == [10, 20, 30]


def test_a_file_with_no_profile_a_short_type_name_and_part_of_a_definition(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("sensor_msgs/Image", "ros2msg", b"std_msgs/Header header")
        data = TYPES.serialize_cdr(images(GREYS)[0], "sensor_msgs/msg/Image")
        writer.add_message(writer.register_channel("/image", "cdr", schema), 1, bytes(data), 1)
        writer.finish()
    assert frames_of(tmp_path / "a.mcap") == [(0, 10)]


def test_frames_with_no_stamps_go_by_their_arrival_and_a_damaged_one_is_skipped(tmp_path):
    messages = [image(0, grey) for grey in GREYS]
    messages[1].data = messages[1].data[:5]
    assert frames_of(write_bag(tmp_path / "bag", {"/image": messages})) == [(0, 10), (0.1, 30)]


def test_the_camera_is_chosen_only_where_there_is_no_doubt(tmp_path):
    topics = {"/a/image": images(GREYS[:1]), "/a/image/compressed": images(GREYS[1:], True)}
    topics["/a/depth/image"] = images(GREYS[1:])
    assert frames_of(write_bag(tmp_path / "one", topics)) == [(0, 10)]
    two = write_bag(tmp_path / "two", topics | {"/b/image": images(GREYS[2:])})
    assert frames_of(two, "b/image") == [(0, 30)]
    with pytest.raises(TandemError, match="give --topic /a/image or /b/image"):
        frames_of(two)
    with pytest.raises(TandemError, match="did you mean '/b/image'"):
        frames_of(two, "/b/imag")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.mcap", b"", "it is empty"),
        ("a.db3", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("a.mcap", b"<!DOCTYPE html><p>Sign in", "a web page"),
        ("a.db3.zstd", b"", "it is empty"),
        ("a.db3", b"PK\x03\x04", "unpack it first"),
        ("a.bag", b"#ROSBAG V2.0\n", "rosbags-convert"),
        ("a.mp4", b"", "it is empty"),
        ("a.txt", b"ffconcat version 1.0\n", "it is text"),
    ],
)
def test_what_is_no_bag_is_named(name, contents, cause, tmp_path):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(TandemError, match=cause):
        frames_of(tmp_path / name)


def test_a_bag_with_no_images_says_what_it_has(tmp_path):
    with pytest.raises(TandemError, match="it has /count"):
        frames_of(write_bag(tmp_path / "bag", {"/count": [new("std_msgs/Int32", 1)]}))


def test_a_node_takes_no_bag_for_a_live_camera(tmp_path):
    [file] = write_bag(tmp_path / "bag", {"/image": images(GREYS)}).glob("*.mcap")
    with pytest.raises(TandemError, match="not an image or a video"):
        list(FrameSource(str(file)))


def test_track_takes_the_bags_own_calibration(invoke, tmp_path):
    view, arena = overhead.View.above(overhead.BARREL.resized(640, 480)), overhead.arena(robots=1)
    greys = [overhead.render(view, arena, {"robot0": (x, 0.8, 1.0)}) for x in (0.4, 0.5)]
    topics = {"/cam/image_raw": images(greys), "/cam/camera_info": [camera_info(view.lens)]}
    bag = write_bag(tmp_path / "bag", topics, "SQLITE3")
    settings.write_yaml(tmp_path / "arena.yaml", arena.model_dump(mode="json"))
    result = json.loads(invoke(track, bag, "--arena", tmp_path / "arena.yaml", "--json").stdout)
    assert result["robots"]["robot0"] == pytest.approx({"x": 0.5, "y": 0.8, "yaw": 1}, abs=0.005)
    with pytest.raises(TandemError, match="needs --arena"):
        invoke(track, bag)


def test_calibrate(invoke, tmp_path):
    lens = overhead.BARREL.resized(480, 360)
    printing.write_board(tmp_path / "board.pdf", "a4")
    views = overhead.board_views(lens, next(pages(tmp_path / "board.pdf", 4))[0], 10)
    bag = write_bag(tmp_path / "bag", {"/cam/image_raw/compressed": images(views, True)})
    invoke(calibrate, bag, "--out", tmp_path / "lens.yaml")
    found = read_calibration(tmp_path / "lens.yaml")
    assert found.matrix[0, 0] == pytest.approx(lens.matrix[0, 0], rel=0.01)


def test_look_sees_through_the_bags_own_lens(invoke, tmp_path):
    camera = Task().camera.model_copy(update={"width": 160, "height": 120, "fov_deg": 70.0})
    world = simulated("kinematic", Task(camera=camera))
    world.place(0, np.array([0.15, 0, 0]))
    world.place(1, np.zeros(3))
    grey = world.render(1).reshape(120, 160, -1)[..., 0].copy()
    topics = {"/cam/image_raw": images([grey] * 4, period=0.05)}
    topics["/cam/camera_info"] = [camera_info(Calibration.of(camera))]
    frames = json.loads(invoke(look, "front", write_bag(tmp_path / "bag", topics), "--json").stdout)
    assert [frame["gap"] for frame in frames["frames"]] == pytest.approx([0.15] * 4, abs=0.01)


def test_a_released_recording_of_version_1_opens(invoke):
    """From `tandem run follow --backend kinematic --seconds 0.3`, as released at a27bb13."""
    path = Path(__file__).parents[1] / "bags/released/version-1.mcap"
    frames = json.loads(invoke(look, "front", path, "--json").stdout)["frames"]
    assert [frame["gap"] for frame in frames] == pytest.approx([0.15] * 6, abs=0.01)
    with Bag(path) as bag:
        assert stored_description(bag.metadata, path).robots == ("leader", "follower")
        assert "/follower/cmd_vel" in timeline_of(bag).topics
