import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from tandem.cli.lab.calibrate import calibrate
from tandem.errors import TandemError
from tandem.vision import printing
from tandem.vision.calibration import read_calibration, write_calibration
from tandem.vision.calibrator.calibrating import Calibrator
from tandem.vision.video.recording import recording
from vision import overhead
from vision.paper import pages

ROBOT = overhead.lens(235, coefficients=(-0.07, 0.1, 0, 0, 0), width=160, height=120)
WEBCAM = overhead.BARREL.resized(480, 360)
FISHEYE = overhead.lens(200, "equidistant", (-0.02, 0.014, -0.017, 0.005), width=480, height=360)


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("board") / "board.pdf"
    printing.write_board(path, "a4")
    return next(pages(path, 4))[0]


def assert_same_lens(found, truth, degrees):
    """Rays across the middle 80% of the image keep their angles to one another."""
    size = np.array([truth.image_width, truth.image_height])
    pixels = size * np.random.default_rng(0).uniform(0.1, 0.9, (60, 2))
    angles = []
    for lens in (found, truth):
        rays = lens.rays(pixels) / np.linalg.norm(lens.rays(pixels), axis=1, keepdims=True)
        angles.append(np.degrees(np.arccos(np.clip(rays @ rays.T, -1, 1))))
    assert np.abs(angles[0] - angles[1]).max() < degrees


@pytest.mark.parametrize("lens", [WEBCAM, FISHEYE], ids=["barrel", "fisheye"])
def test_from_a_folder_of_images(lens, sheet, invoke, tmp_path):
    for index, image in enumerate(overhead.board_views(lens, sheet, 10)):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    (tmp_path / "notes.txt").write_text("not an image")
    result = json.loads(
        invoke(calibrate, tmp_path, "--out", tmp_path / "lens.yaml", "--json").stdout
    )
    assert result["rms_px"] < 0.2
    assert_same_lens(read_calibration(tmp_path / "lens.yaml"), lens, degrees=0.25)


@pytest.mark.parametrize(
    ("lens", "squares"), [(WEBCAM, (7, 10)), (FISHEYE, (6, 8))], ids=["barrel", "fisheye"]
)
def test_from_any_chessboard_and_whichever_way_up_photographs_are_tagged(
    lens, squares, invoke, tmp_path
):
    for index, image in enumerate(overhead.board_views(lens, overhead.chessboard(*squares), 12)):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = (1, 3, 6)[index % 3]
        Image.fromarray(image).save(tmp_path / f"{index}.jpg", exif=exif, quality=95)
    invoke(calibrate, tmp_path, "--out", tmp_path / "lens.yaml")
    found = read_calibration(tmp_path / "lens.yaml")
    assert found.matrix == pytest.approx(lens.matrix, abs=1)
    assert_same_lens(found, lens, degrees=0.25)


def test_chessboards_that_are_all_parallel_are_refused():
    calibrator = Calibrator()
    for image in overhead.board_views(WEBCAM, overhead.chessboard(), 12, tilt_deg=(0, 0)):
        calibrator.add(image)
    with pytest.raises(TandemError, match="tilt the board"):
        calibrator.solve()


def test_a_mirrored_board_is_named(sheet):
    with pytest.raises(TandemError, match=r"a\.png: the image is mirrored"):
        Calibrator().add(cv2.flip(next(overhead.board_views(WEBCAM, sheet, 1)), 0), "a.png")


def test_a_cameras_options_are_refused_for_files(invoke, tmp_path):
    with pytest.raises(TandemError, match="--size and --seconds are for a camera"):
        invoke(calibrate, tmp_path, "--size", "640x480", "--out", tmp_path / "lens.yaml")


def test_robot_camera_from_a_video(sheet, invoke, tmp_path):
    with recording(tmp_path / "views.avi", 10) as add:
        for image in overhead.board_views(ROBOT, sheet, 14):
            add(np.dstack([image] * 3))
    invoke(calibrate, tmp_path / "views.avi", "--out", tmp_path / "lens.yaml")
    assert_same_lens(read_calibration(tmp_path / "lens.yaml"), ROBOT, degrees=0.25)


@pytest.mark.parametrize(
    ("count", "repeats", "options", "cause"),
    [
        (0, 1, {}, "0 of 0 images"),
        (3, 4, {}, "12 of 12 images .* in 3 different"),
        (10, 1, {"tilt_deg": (0, 0)}, "tilt"),
        (10, 1, {"spread": 0.06, "distance": 1.4}, "cover"),
    ],
    ids=["none", "repeated", "parallel", "middle only"],
)
def test_views_that_cannot_settle_the_lens_are_refused(count, repeats, options, cause, sheet):
    calibrator = Calibrator()
    for image in (
        list(overhead.board_views(WEBCAM.resized(320, 240), sheet, count, **options)) * repeats
    ):
        calibrator.add(image)
    with pytest.raises(TandemError, match=cause):
        calibrator.solve()


def test_a_long_recording_keeps_its_most_varied_views(sheet, monkeypatch):
    monkeypatch.setattr("tandem.vision.calibrator.calibrating.MAX_VIEWS", 10)
    calibrator = Calibrator()
    for image in overhead.board_views(ROBOT, sheet, 10):
        calibrator.add(image)
    for image in overhead.board_views(ROBOT, sheet, 12, tilt_deg=(0, 0), spread=0.04):
        calibrator.add(image)
    assert calibrator.views == 10
    assert_same_lens(calibrator.solve().calibration, ROBOT, degrees=0.25)


def test_views_of_two_sizes_are_refused(sheet):
    calibrator, image = Calibrator(), next(overhead.board_views(ROBOT, sheet, 1))
    assert calibrator.add(image)
    with pytest.raises(TandemError, match=r"b\.png is 120x160"):
        calibrator.add(image.T, "b.png")


def test_an_earlier_calibration_is_kept(invoke, tmp_path):
    write_calibration(tmp_path / "lens.yaml", ROBOT)
    with pytest.raises(TandemError, match="--overwrite"):
        invoke(calibrate, tmp_path, "--out", tmp_path / "lens.yaml")
    assert read_calibration(tmp_path / "lens.yaml").camera_matrix == ROBOT.camera_matrix
