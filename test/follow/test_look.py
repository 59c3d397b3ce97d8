"""`follow look`, `follow label`, `--leader-photos` and the Python calls."""

import errno
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from follow_support import follow, simulated
from tandem.errors import TandemError
from tandem.follow.evaluation.looking import box_of
from tandem.follow.fit import Framer
from tandem.follow.follower import Follower
from tandem.follow.pictures.yolo import read_boxed
from tandem.follow.policy import Policy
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


def test_proposed_boxes_teach_a_policy(tmp_path, video):
    result = follow("label", "epuck2", video, "--out", "boxes")
    assert (result["boxed"], result["empty"]) == (12, 6)
    assert cv2.imread(result["contact_sheet"]).shape == (450, 1600, 3)
    [first, *_], _ = read_boxed(tmp_path / "boxes", None, Framer(CAMERAS["epuck2"], None))
    assert first.boxes[0, :2] == pytest.approx([-0.279, 0.155], abs=0.015)
    with pytest.raises(TandemError, match="not empty"):
        follow("label", "epuck2", video, "--out", "boxes")

    words = "--camera", "epuck2", "--leader-photos", "boxes", "--steps", 256
    follow("train", "--out", "run", *words, "--set", "sight={updates: 3, batch: 8}")
    taught, shipped = (Policy.load(name).weights["checker.0.weight"] for name in ("run", "epuck2"))
    assert 0 < np.abs(taught - shipped).max() < 0.01
    (tmp_path / "boxes" / "003.png").unlink()
    with pytest.raises(TandemError, match="photos_fingerprint"):
        follow("train", "--out", "run", *words, "--set", "sight={updates: 3, batch: 8}")


def test_a_full_disk_leaves_nothing_in_the_way_of_a_rerun(video, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, data):
        if "003" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with monkeypatch.context() as patch, pytest.raises(TandemError, match="No space left"):
        patch.setattr(Path, "write_bytes", fill_up)
        follow("label", "epuck2", video, "--out", "boxes")
    assert follow("label", "epuck2", video, "--out", "boxes")["boxed"] == 12


def boxed(folder, text, kind=None, images="", labels=""):
    for name in "abc":
        for part in images, labels:
            (folder / part).mkdir(exist_ok=True)
        cv2.imwrite(str(folder / images / f"{name}.jpg"), np.zeros((240, 320), np.uint8))
        if text is not None:
            (folder / labels / f"{name}.txt").write_bytes(text.encode())
    return read_boxed(folder, kind, Framer(CAMERAS["epuck2"], None))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("4 0.5 0.5 0.5 0.25", {}),
        ("\ufeff\r\n4.0\t.5  0.5 5e-1 0.25 \r\n\r\n", {}),
        ("0 0.1 0.1 0.1 0.1\n4 0.5 0.5 0.5 0.25 0.97\n", {"kind": 4}),
        ("4 0.5 0.5 0.5 0.25\n", {"images": "images", "labels": "labels"}),
    ],
)
def test_boxes_as_tools_save_them(tmp_path, text, options):
    frames, kind = boxed(tmp_path, text, **options)
    assert kind == 4
    assert 235 * frames[0].boxes[0] == pytest.approx([-40, 40, -15, 15], abs=0.1)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        (None, None, r"a\.jpg has no a\.txt"),
        ("0 80 60 40 30", None, r"a\.txt, line 1: found '0 80 60 40 30'.*shares"),
        ("epuck 0.5 0.5 0.2 0.2", None, "line 1"),
        ("0 .5 .5 .2 .2\n4 .5 .5 .2 .2", None, r"2 classes.*--leader-class among \[0, 4\]"),
        ("0 .5 .5 .2 .2", 4, "no box of class 4"),
        ("0 .1 .5 .2 .2", None, "0 boxes of class 0 that are clear"),
    ],
)
def test_faulty_boxes_are_named(tmp_path, text, kind, message):
    with pytest.raises(TandemError, match=message):
        boxed(tmp_path, text, kind)


@pytest.mark.parametrize("page", ["sight", "learner"])
def test_the_examples_in_the_manual_run(page):
    manual, names = (Path(__file__).parents[2] / f"docs/{page}.md").read_text(), {}
    for example in re.findall(r"```python\n(?!# mine)(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert names["speed"] == 0 if page == "sight" else names["traces"]["mine"].score()


def test_a_box_is_drawn_where_the_robot_is_under_a_pitched_camera():
    follower, level = Follower("epuck2"), view(0.3)
    one, other = (
        box_of(follower, follower.look(image).leader, image.shape)
        for image in (level, np.roll(level, 15, axis=0))
    )
    assert other - one == pytest.approx([0, 0, 15, 15], abs=2)
