import csv
import json
import struct

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from tandem import settings
from tandem.cli.lab.track import track
from tandem.errors import TandemError
from tandem.vision.calibration import write_calibration
from tandem.vision.sources import FrameSource
from tandem.vision.video.recording import recording
from vision import overhead

VIEW = overhead.View.above(overhead.BARREL.resized(640, 480))
ARENA = overhead.arena(robots=2)


def picture(x=0.5, hidden=()):
    grey = overhead.render(VIEW, ARENA, {"robot0": (x, 0.8, 1.0)}, hidden=hidden)
    return np.dstack([grey] * 3)


@pytest.fixture
def run(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings.write_yaml(tmp_path / "arena.yaml", ARENA.model_dump(mode="json"))
    write_calibration(tmp_path / "lens.yaml", VIEW.lens)
    cv2.imwrite("view.png", picture())
    options = ["--arena", "arena.yaml", "--calibration", "lens.yaml", "--json"]
    return lambda *arguments: json.loads(invoke(track, *arguments, *options).stdout)


def test_image(run):
    result = run("view.png", "--annotated", "seen.png")
    assert result["robots"] == {"robot0": pytest.approx({"x": 0.5, "y": 0.8, "yaw": 1}, abs=0.005)}
    assert (result["unseen"], result["bumps"]) == (["robot1"], 0)
    assert cv2.imread("seen.png").shape == (480, 640, 3)


@pytest.mark.parametrize("orientation", [2, 3, 6])
def test_an_exif_tag_does_not_turn_the_sensors_rows(orientation, run):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(picture()).save("tagged.jpg", exif=exif, quality=95)
    assert run("tagged.jpg")["robots"]["robot0"] == pytest.approx(
        run("view.png")["robots"]["robot0"], abs=0.002
    )


def test_twelve_bits_in_a_file_of_sixteen(run):
    cv2.imwrite("deep.png", picture().astype(np.uint16) << 4)
    assert run("deep.png")["robots"] == run("view.png")["robots"]


def test_video(run, tmp_path):
    with recording(tmp_path / "view.avi", 10) as add:
        for frame in range(4):
            add(picture(0.5 + 0.1 * frame, hidden=range(4) if frame else ()))
    result = run("view.avi", "--csv", "poses.csv", "--annotated", "seen.mp4", "--seconds", 0.25)
    assert result["robots"]["robot0"]["x"] == pytest.approx(0.7, abs=0.005)
    assert (result["frames"], result["bumps"]) == (3, 0)
    rows = list(csv.DictReader((tmp_path / "poses.csv").read_text().splitlines()))
    path = np.array([[row["seconds"], row["x"]] for row in rows], float)
    assert path == pytest.approx(np.array([[0, 0.5], [0.1, 0.6], [0.2, 0.7]]), abs=0.005)
    with FrameSource("seen.mp4") as frames:
        assert len(list(frames)) == 3
    assert not list(tmp_path.glob(".*"))


def test_a_videos_rotation_tag_does_not_turn_the_sensors_rows(tmp_path):
    with recording(path := tmp_path / "phone.mp4", 10) as add:
        add(np.zeros((48, 64, 3), np.uint8))
    upright, turned = (
        struct.pack(">5i", *m) for m in [(65536, 0, 0, 0, 65536), (0, 65536, 0, -65536, 0)]
    )
    before, track_header = path.read_bytes().split(b"tkhd")
    assert upright in track_header
    path.write_bytes(before + b"tkhd" + track_header.replace(upright, turned, 1))
    with FrameSource(str(path)) as frames:
        assert frames.read().image.shape == (48, 64, 3)


def test_frames_are_rgb(tmp_path):
    red = np.full((48, 64, 3), (250, 0, 0), np.uint8)
    for name in ("red.png", "red.avi"):
        with recording(tmp_path / name, 10) as add:
            add(red)
        with FrameSource(str(tmp_path / name)) as frames:
            assert frames.read().image[9, 9] == pytest.approx([250, 0, 0], abs=6)
    assert cv2.imread(str(tmp_path / "red.png"))[0, 0].tolist() == [0, 0, 250]


def test_without_anchors_it_fails_but_shows_what_it_saw(run, tmp_path):
    cv2.imwrite("bare.png", picture(hidden=range(4)))
    with pytest.raises(TandemError, match="no anchor is in sight"):
        run("bare.png", "--annotated", "seen.png")
    assert (tmp_path / "seen.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.png"], "gone.png is not a file"),
        (["notes.mp4"], "not an image or a video"),
        (["cut.png"], "damaged or cut short"),
        (["wide.png"], "wide.png, with lens.yaml: the image is 640x360"),
        (["/dev/null"], "cannot open camera"),
        (["view.png", "--annotated", "view.png"], "would overwrite"),
        (["view.png", "--seconds", "3"], "--seconds is for a video"),
        (["view.png", "--annotated", "seen.gif"], "must end in"),
    ],
)
def test_bad_input(arguments, cause, run, tmp_path):
    cv2.imwrite("wide.png", np.zeros((360, 640), np.uint8))
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "cut.png").write_bytes((tmp_path / "view.png").read_bytes()[:5000])
    with pytest.raises(TandemError, match=cause):
        run(*arguments)


@pytest.mark.parametrize("side", [8000, 30_000])
def test_a_huge_image_is_refused_by_its_header_alone(side, run, tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side) + bytes(1000))
    with pytest.raises(TandemError, match="over the limit of 50 megapixels"):
        run("huge.pgm")


def test_the_pixel_limit_holds_for_a_format_that_only_opencv_reads(run, monkeypatch):
    monkeypatch.setattr("tandem.vision.pixels.MAX_PIXELS", 1000)
    cv2.imwrite("view.hdr", picture().astype(np.float32) / 255)
    with pytest.raises(TandemError, match="over the limit"):
        run("view.hdr")
