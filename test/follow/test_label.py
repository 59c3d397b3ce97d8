"""`follow label`, `follow correct`, and training from what they write."""

import errno
import json
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from follow_support import follow, simulated
from real_frames import read_frames
from support import PATIENCE
from tandem.errors import TandemError
from tandem.follow.labelling.box_tracker import BoxTracker
from tandem.follow.perception.detector import Box
from tandem.follow.pictures.yolo import UNBOXED, read_boxed
from tandem.follow.policy import Policy
from tandem.follow.standard import CAMERAS
from tandem.vision.video.recording import recording

pytestmark = pytest.mark.usefixtures("in_a_folder")
TASK = CAMERAS["epuck2"]
GAPS = [0.26 + 0.01 * step for step in range(12)]
CART = """drive: differential
size: {length: 0.07, width: 0.07, height: 0.05}
max_speed: 1
max_turn_rate: 4
"""


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """A leader that drives away and is then gone for six frames, and a room without one."""
    folder, world = tmp_path_factory.mktemp("videos"), simulated("kinematic", TASK)
    for name, gaps in ("drive", GAPS + [-1] * 6), ("room", [-1] * 90):
        with recording(folder / f"{name}.avi", 10) as record:
            for step, gap in enumerate(gaps):
                world.place(0, np.array([gap, 0.003 * step, 0]))
                record(world.render(1))
    return folder / "drive.avi", folder / "room.avi"


def counts(result):
    return result["boxed"], result["empty"], result["unboxed"]


def test_proposed_boxes_teach_a_policy_which_is_scored_on_frames_held_back(tmp_path, videos):
    result = follow("label", "epuck2", videos[0], "--empty", videos[1], "--out", "boxes")
    assert counts(result) == (12, 80, 6)  # a frame in which it sees nothing is not called empty
    assert cv2.imread(result["contact_sheet"]).shape == (13 * 150, 1600, 3)
    frames, _ = read_boxed(tmp_path / "boxes", None, TASK)
    assert len(frames) == 92
    assert frames[0].boxes[0, :2] == pytest.approx([-0.158, 0.158], abs=0.01)
    with pytest.raises(TandemError, match="not empty"):
        follow("label", "epuck2", videos[0], "--out", "boxes")

    words = "--camera", "epuck2", "--leader-photos", "boxes", "--steps", 256
    words += "--set", "sight={updates: 3, batch: 8}"
    score = follow("train", "--out", "run", *words)["held_back"]
    assert score.pop("gap_error") < 0.03
    assert score == {"leaders": 2, "seen": 2, "empty": 16, "false_leaders": 0}
    taught, shipped = (Policy.load(name) for name in ("run", "epuck2"))
    change = taught.weights["checker.0.weight"] - shipped.weights["checker.0.weight"]
    assert 0 < np.abs(change).max() < 0.01
    assert taught.header.taught_from_photos
    (tmp_path / "boxes" / "003.png").unlink()
    with pytest.raises(TandemError, match="photos_fingerprint"):
        follow("train", "--out", "run", *words)


def test_one_box_is_carried_through_a_video(tmp_path, videos):
    (tmp_path / "cart.yaml").write_text(CART)
    result = follow("label", "cart.yaml", videos[0], "--select", "43,33,74,61", "--out", "boxes")
    assert counts(result) == (12, 0, 6)
    frames, _ = read_boxed(tmp_path / "boxes", None, TASK)
    widths = [np.ptp(frame.boxes[0, :2]) for frame in frames]
    assert widths == pytest.approx([0.072 / (gap - 0.03) for gap in GAPS], rel=0.1)
    assert counts(follow("label", "cart.yaml", videos[0], "--out", "none")) == (0, 0, 18)


def test_a_box_keeps_its_height_from_one_real_frame_to_the_next(test_data):
    """Each has another view, background and distance, as a video's frames would not."""
    frames = [one for one in read_frames(test_data / "pixels/camera-202") if one.place]
    first, *rest = sorted(frames, key=lambda one: abs(one.place))[4::3]
    x, y, width, height = first.boxes[0]
    box = Box(x - width / 2, y - height / 2, width, height)
    tracker = BoxTracker(Policy.load("nao").sight, first.image, box)
    ratios = [box.height / one.boxes[0, 3] for one in rest if (box := tracker.find(one.image))]
    assert len(ratios) > 0.8 * len(rest)
    assert np.abs(np.log(ratios)).mean() < 0.09


@pytest.mark.parametrize(
    "text", ["1,2,3", "a,b,c,d", "9,9,0,9", "9,9,nan,9", "300,9,50,50", "0,0,.2,.3"]
)
def test_a_faulty_selection_is_named(tmp_path, videos, text):
    with pytest.raises(TandemError, match=r"--select.*left, top, width and height"):
        follow("label", "epuck2", videos[0], "--select", text, "--out", "boxes")
    assert not (tmp_path / "boxes").exists()


def test_a_bags_camera_is_chosen_by_its_topic(test_data):
    words = "label", "epuck2", test_data / "cases/bag-label/run.mcap", "--out", "boxes"
    assert follow(*words, "--topic", "/front/image_raw/compressed")["boxed"] == 6


def test_boxes_are_drawn_in_the_browser(tmp_path, videos, monkeypatch):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    for variable in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
        monkeypatch.delenv(variable, raising=False)
    follow("label", "epuck2", videos[0], "--out", "boxes")
    command = [sys.executable, "-m", "tandem", "follow", "correct", "boxes", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        url = re.search(r"http://127\.0\.0\.1:\S+", process.stderr.readline())[0]
        with pytest.raises(urllib.error.HTTPError, match="404"):  # without the secret
            urllib.request.urlopen(url.rsplit("/", 2)[0] + "/frames")
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking"]
            page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
            page.set_default_timeout(1000 * PATIENCE)
            expect.set_options(timeout=1000 * PATIENCE)
            page.goto(url)
            frames = page.locator("figure")
            expect(frames.nth(17)).to_contain_text("011: ")
            area = frames.first.locator("canvas").bounding_box()
            for share, button in (0.75, page.mouse.down), (0.25, page.mouse.up):
                page.mouse.move(
                    area["x"] + share * area["width"], area["y"] + share * area["height"]
                )
                button()
            expect(frames.first).to_contain_text("012: 40,30,80,60")
            frames.nth(1).get_by_text("No leader").click()
            expect(frames.nth(1)).to_contain_text("013: no leader")
            frames.nth(6).get_by_text("Leave out").click()
            expect(frames.nth(6)).to_contain_text("000: left out")
            page.get_by_role("button", name="Finish").click()
            assert counts(json.loads(process.communicate(timeout=PATIENCE)[0])) == (12, 1, 5)
    finally:
        process.kill()
    drawn = np.array((tmp_path / "boxes/012.txt").read_text().split(), float)
    assert drawn == pytest.approx([0, 0.5, 0.5, 0.5, 0.5], abs=0.005)
    assert (tmp_path / "boxes" / UNBOXED / "000.png").exists()


def test_a_full_disk_leaves_nothing_in_the_way_of_a_rerun(videos, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, data):
        if "003" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with monkeypatch.context() as patch, pytest.raises(TandemError, match="No space left"):
        patch.setattr(Path, "write_bytes", fill_up)
        follow("label", "epuck2", videos[0], "--out", "boxes")
    assert follow("label", "epuck2", videos[0], "--out", "boxes")["boxed"] == 12


def boxed(folder, text, kind=None, images="", labels=""):
    for name in "abc":
        for part in images, labels:
            (folder / part).mkdir(exist_ok=True)
        cv2.imwrite(str(folder / images / f"{name}.jpg"), np.zeros((240, 320), np.uint8))
        if text is not None:
            (folder / labels / f"{name}.txt").write_bytes(text.encode())
    return read_boxed(folder, kind, TASK)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("4 0.5 0.5 0.5 0.25", {}),
        ("\ufeff\r\n4.0\t.5  0.5 5e-1 0.25 \r\n\r\n", {}),
        ("0 0.1 0.1 0.1 0.1\n4 0.5 0.5 0.5 0.25 0.97\n", {"kind": 4}),
        ("4 0.25 0.4 0.5 0.375 0.75 0.5 0.6 0.625", {}),  # a polygon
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
        (None, None, "3 images and no labels"),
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


def test_an_image_without_a_label_file_shows_no_leader(tmp_path, caplog):
    cv2.imwrite("room.png", np.zeros((240, 320), np.uint8))
    boxed(tmp_path, "0 .5 .5 .2 .2")
    Path("a.txt").rename("a.TXT")
    frames, _ = read_boxed(tmp_path, None, TASK)
    assert [len(frame.boxes) for frame in frames] == [1, 1, 1, 0]
    assert "room.png" in caplog.text


@pytest.mark.parametrize("change", ["upside down", "on its side", "stretched"])
def test_images_as_tools_export_them(tmp_path, change):
    upright = np.zeros((120, 160, 3), np.uint8)
    upright[15:45, 20:60] = 255
    exif = Image.Exif()
    exif[0x0112] = {"upside down": 3, "on its side": 6, "stretched": 1}[change]
    stored = np.rot90(upright, {"upside down": 2, "on its side": 1, "stretched": 0}[change])
    for name in "abc":
        image = Image.fromarray(stored)
        image = image.resize((640, 640)) if change == "stretched" else image
        image.save(f"{name}.jpg", exif=exif, quality=95)
        Path(f"{name}.txt").write_text("0 0.25 0.25 0.25 0.25")
    if change == "stretched":
        with pytest.raises(TandemError, match="export it again without resizing"):
            read_boxed(tmp_path, None, TASK)
        Path("README.roboflow.txt").write_text("* Resize to 640x640 (Stretch)")
    [first, *_], _ = read_boxed(tmp_path, None, TASK)
    assert np.abs(first.frame - upright.astype(int)).mean() < 3
    assert 235 * first.boxes[0] == pytest.approx([-60, -20, -45, -15], abs=0.1)
