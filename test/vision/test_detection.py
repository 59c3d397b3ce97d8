import json

import cv2
import numpy as np
import pytest

from tandem.vision.markers.detection import MarkerDetector
from tandem.vision.markers.dictionaries import marker_image
from vision import clutter, overhead


def pinhole(image):
    height, width = image.shape
    return overhead.lens(width, width=width, height=height)


def detect(image, dictionary="DICT_4X4_50"):
    return MarkerDetector(dictionary)(image, pinhole(image))


@pytest.mark.parametrize(
    "dictionary",
    [
        "DICT_4X4_50",
        "DICT_5X5_100",
        "DICT_7X7_1000",
        "DICT_ARUCO_ORIGINAL",
        "DICT_APRILTAG_16h5",
        "DICT_APRILTAG_36h11",
    ],
)
@pytest.mark.parametrize("turns", range(4))
def test_corners_have_pixel_centres_at_whole_numbers(dictionary, turns):
    image = np.pad(np.rot90(marker_image(dictionary, 7, 8), -turns), 12, constant_values=255)
    near, far = 19.5, len(image) - 20.5
    corners = np.roll([[near, near], [far, near], [far, far], [near, far]], -turns, axis=0)
    (found,) = detect(image, dictionary)
    assert found.id == 7
    assert found.corners == pytest.approx(corners, abs=0.05)


def test_marker_whose_corner_is_just_outside_the_image():
    upright = np.pad(marker_image("DICT_4X4_50", 3, 10), 40, constant_values=255)
    turn = cv2.getRotationMatrix2D((79.5, 79.5), 40, 1)
    corners = (
        np.array([[49.5, 49.5, 1], [109.5, 49.5, 1], [109.5, 109.5, 1], [49.5, 109.5, 1]]) @ turn.T
    )
    cut = int(corners[:, 0].min()) + 4
    (found,) = detect(cv2.warpAffine(upright, turn, (160, 160), borderValue=255)[:, cut:])
    assert found.corners == pytest.approx(corners - (cut, 0), abs=0.1)


def test_marker_half_in_shadow():
    image = np.pad(marker_image("DICT_4X4_50", 11, 8), 12, constant_values=255) * 0.8 + 20
    rows, columns = np.indices(image.shape)
    image *= cv2.GaussianBlur(np.where(rows + 2 * columns > 125, 0.55, 1.0), (0, 0), 2)
    (found,) = detect(image.astype(np.uint8))
    assert found.id == 11
    assert found.corners.mean(axis=0) == pytest.approx([43.5, 43.5], abs=0.3)


def test_small_markers_of_a_larger_dictionary_are_not_taken_for_ours():
    rng = np.random.default_rng(0)
    view = overhead.View.above(overhead.lens(500, width=640, height=480), aim=(0, 0), height=2)
    canvas = overhead.floor(view.lens, rng)
    for index, (column, row) in enumerate(np.ndindex(8, 6)):
        centre, size = (0.22 * column - 0.8, 0.22 * row - 0.6, 0), rng.uniform(0.04, 0.09)
        overhead.paint_marker(canvas, view, "DICT_4X4_1000", 50 + 19 * index, centre, size, index)
    image = overhead.WEBCAM.develop(canvas, rng)
    assert len(detect(image, "DICT_4X4_1000")) > 30
    assert detect(image) == []


@pytest.mark.parametrize("grain", [1, 3, 9])
@pytest.mark.parametrize("shape", [(1, 1), (30, 200), (241, 323)])
def test_nothing_is_found_in_noise(shape, grain):
    noise = np.random.default_rng(grain).integers(0, 256, shape, np.uint8)
    assert detect(np.kron(noise, np.ones((grain, grain), np.uint8))[: shape[0], : shape[1]]) == []


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        (clutter.mesh, 2),
        (clutter.mesh, 12),
        (clutter.tiles, 1),
        (clutter.tiles, 11),
        (clutter.keys, 9),
    ],
)
def test_nothing_is_found_in_sharpened_dark_squares(kind, seed):
    assert detect(clutter.picture(kind, seed)) == []


def test_a_marker_is_found_in_the_middle_of_a_mesh():
    image = clutter.picture(clutter.mesh, 12)
    image[200:232, 300:332] = marker_image("DICT_4X4_50", 10, 4)
    assert [marker.id for marker in detect(image)] == [10]


def test_photographs(test_data):
    folder = test_data / "vision" / "markers"
    for name, truth in json.loads((folder / "expected.json").read_text()).items():
        found = detect(cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE), truth["dictionary"])
        assert {marker.id for marker in found} == {marker["id"] for marker in truth["markers"]}
        misses = sorted(
            min(
                np.abs(ours.corners - theirs["corners"]).max()
                for ours in found
                if ours.id == theirs["id"]
            )
            for theirs in truth["markers"]
        )
        # The listed corners are another detector's, and some are rounded to whole pixels. Two of
        # the Swarmathon tags are seen nearly edge on.
        assert max(misses[:-2] if name.startswith("swarmathon") else misses) < 1.5
