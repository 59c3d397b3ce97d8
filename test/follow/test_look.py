"""`follow look`, `follow scale` and the Python calls."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from follow_support import follow, simulated
from tandem.errors import TandemError
from tandem.follow.follower import Follower
from tandem.follow.standard import CAMERAS
from tandem.follow.task.definition import Task
from tandem.vision.calibration import Calibration, write_calibration
from tandem.vision.camera import Camera
from tandem.vision.sources import FrameSource
from tandem.vision.video.recording import recording

pytestmark = pytest.mark.usefixtures("in_a_folder")
WEBCAM = Camera(width=320, height=240, fov_deg=62)
PLACES = [complex(0.2 + 0.01 * step, 0.01) for step in range(12)] + [-1 + 0j] * 6


def view(place, camera=CAMERAS["epuck2"].camera):
    world = simulated("kinematic", Task(camera=camera))
    world.place(0, np.array([place.real, place.imag, 0]))
    return world.render(1)


@pytest.fixture
def video(tmp_path):
    with recording(tmp_path / "drive.avi", 10) as record:
        for place in PLACES:
            record(view(place))
    return tmp_path / "drive.avi"


def test_images_are_judged_alone_and_in_order(tmp_path):
    (tmp_path / "in").mkdir()
    for name, place in ("a", 0.2 + 0.03j), ("b", -1), ("c", 0.3 - 0.03j):
        cv2.imwrite(f"in/{name}.png", view(place))
    left, gone, right = follow("look", "epuck2", "in", "--annotated", "out")["frames"]
    assert (left["gap"], right["gap"]) == pytest.approx((0.202, 0.301), rel=0.04)
    assert (left["bearing_deg"], right["bearing_deg"]) == pytest.approx((8.5, -5.7), abs=0.5)
    assert left["speed"] > 0 and left["turn_rate"] > 0 > right["turn_rate"]
    assert (gone["seen"], gone["speed"], gone["turn_rate"], "gap" in gone) == (False, 0, 0, False)
    assert cv2.imread("out/a.png").shape == (360, 480, 3)
    with pytest.raises(TandemError, match="would overwrite"):
        follow("look", "epuck2", "in", "--annotated", "in")


def test_a_video_gives_every_frame_and_an_annotated_copy(video):
    frames = follow("look", "epuck2", video, "--annotated", "seen.mp4")["frames"]
    assert [frame["seen"] for frame in frames] == [place.real > 0 for place in PLACES]
    assert [frame["gap"] for frame in frames[:12]] == pytest.approx(np.abs(PLACES[:12]), rel=0.05)
    assert len(list(FrameSource("seen.mp4"))) == len(PLACES)


def test_another_camera_needs_its_calibration(tmp_path):
    cv2.imwrite("webcam.png", view(0.25, WEBCAM))
    write_calibration(tmp_path / "webcam.yaml", Calibration.of(WEBCAM))
    [frame] = follow("look", "front", "webcam.png", "--calibration", "webcam.yaml")["frames"]
    assert frame["gap"] == pytest.approx(0.25, rel=0.04)
    with pytest.raises(TandemError, match=r"webcam\.png: .*320x240.*84x84.*--calibration"):
        follow("look", "front", "webcam.png")


@pytest.mark.parametrize(
    ("image", "found"),
    [
        (np.zeros((120, 160)), "float64"),
        (np.zeros((3, 120, 160), np.uint8), r"\(3, 120, 160\)"),
        (np.zeros((0, 0), np.uint8), r"\(0, 0\)"),
        ("frame.png", "str"),
    ],
)
def test_the_python_calls_check_shape_and_type(image, found):
    with pytest.raises(TandemError, match=f"{found}.*give a uint8 array"):
        Follower("epuck2").look(image)


@pytest.mark.parametrize("page", ["sight", "learner"])
def test_the_examples_in_the_manual_run(page):
    manual, names = (Path(__file__).parents[2] / f"docs/guides/{page}.md").read_text(), {}
    for example in re.findall(r"```python\n(?!# mine)(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert names["speed"] == 0 if page == "sight" else names["traces"]["mine"].score()


def test_a_box_is_in_the_images_own_pixels_under_a_pitched_camera():
    cv2.imwrite("a.png", level := view(0.3))
    cv2.imwrite("b.png", np.roll(level, 15, axis=0))
    cv2.imwrite("c.png", cv2.resize(level, None, fx=2, fy=2))
    frames = follow("look", "epuck2", "a.png", "b.png", "c.png")["frames"]
    box, lower, larger = (np.array(frame["box"]) for frame in frames)
    assert box[[0, 2]] == pytest.approx([48.4, 63.2], abs=2)  # a rim of 72 mm, 0.27 m away
    assert lower - box == pytest.approx([0, 15, 0, 0], abs=2)
    assert larger == pytest.approx(2 * box, abs=2)


def test_it_is_scored_against_boxes_where_there_are_any():
    for name, place, label in ("a", 0.3, 0.435), ("b", -1, 0.4), ("c", 0.3, 0), ("d", -1, 0):
        cv2.imwrite(f"{name}.png", view(place))
        Path(f"{name}.txt").write_text(f"0 0.5 0.5 {label} 0.4" if label else "")
    assert follow("look", "epuck2", ".")["score"] == {
        "leaders": 2,
        "seen": 1,
        "gap_error": pytest.approx(0.09, abs=0.025),  # its box is a tenth too wide
        "empty": 2,
        "false_leaders": 1,
    }


def test_one_measured_distance_corrects_the_scale():
    cv2.imwrite("near.png", view(0.2 + 0.02j))
    cv2.imwrite("far.png", view(0.37))
    follow("scale", "epuck2", "near.png", "--gap", 0.235, "--out", "mine.safetensors")
    near, far = follow("look", "mine.safetensors", "near.png", "far.png")["frames"]
    assert near["gap"] == pytest.approx(0.235, abs=2e-4)
    assert far["gap"] == pytest.approx(0.03 + 1.2 * 0.34, rel=0.04)
    with pytest.raises(TandemError, match=r"--gap is 20 m.*in metres"):
        follow("scale", "epuck2", "near.png", "--gap", 20, "--out", "other.safetensors")
    with pytest.raises(TandemError, match="name a new file"):
        follow("scale", "epuck2", "near.png", "--gap", 0.2, "--out", "mine.safetensors")
