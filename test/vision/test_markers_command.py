import json
import re

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from tandem.cli.lab.markers import markers
from tandem.errors import TandemError
from tandem.follow.task.course import LINE_WIDTH, Course
from tandem.vision import printing
from tandem.vision.arena import read_arena
from tandem.vision.calibrator import board
from vision.paper import pages

ARENA = """\
dictionary: DICT_APRILTAG_36h11
anchors: [{id: 0, x: 0, y: 0, size: 0.16}]
robots: [{name: $a_1$, id: 10, size: 0.05, height: 0}, {name: b, id: 11, size: 0.05, height: 0}]
"""
SIZES = {"a4": (210, 297), "letter": (215.9, 279.4)}


@pytest.fixture(scope="module", params=SIZES)
def printed(request, invoke, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "arena.yaml").write_text(ARENA)
    options = ["--arena", folder / "arena.yaml", "--out", folder, "--paper", request.param]
    return json.loads(invoke(markers, *options, "--json").stdout), SIZES[request.param]


def measured(image, size, dictionary):
    """Corners in millimetres by id, as OpenCV's own detector finds them."""
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, dictionary))
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    corners, ids, _ = cv2.aruco.ArucoDetector(codes, options).detectMarkers(image)
    scale = size / image.shape[::-1]
    return {id_: found[0] * scale for id_, found in zip(ids.ravel(), corners, strict=True)}


def test_markers_are_upright_and_true_to_size(printed):
    files, paper = printed
    found = {}
    for image, _, size in pages(files["markers"], 5):
        assert size == pytest.approx(paper, abs=0.01)
        found |= measured(image, size, "DICT_APRILTAG_36h11")
        assert np.count_nonzero(image[-round(5 * 10.75), : 5 * 112] < 128) == pytest.approx(
            500, abs=1
        )
    assert found.keys() == {0, 10, 11}
    for id_, side in {0: 160, 10: 50, 11: 50}.items():
        square = side * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        assert found[id_] - found[id_][0] == pytest.approx(square, abs=0.3)


def test_board_is_what_the_calibrator_expects(printed):
    ((image, _, size),) = pages(printed[0]["board"], 5)
    found = measured(image, size, board.DICTIONARY)
    seen = np.concatenate([found[id_] for id_ in board.MARKERS]) * (1, -1)
    expected = np.concatenate([1000 * marker.corners[:, :2] for marker in board.MARKERS.values()])
    assert seen - seen.mean(axis=0) == pytest.approx(expected, abs=0.3)


def assembled(path, paper):
    """The middles of all black square millimetres, with the tiles laid where their labels say."""
    room, points = np.subtract(paper, (20, 36)), []
    for image, text, size in list(pages(path, 1))[1:]:
        left, _, bottom, _ = map(
            float, re.search(r"x (\S+) to (\S+) mm, y (\S+) to (\S+)", text).groups()
        )
        on_page = (np.argwhere(image[::-1] < 128)[:, ::-1] + 0.5) * size / image.shape[::-1]
        on_tile = on_page - (10, 26)
        points.append(on_tile[((on_tile > 0) & (on_tile < room)).all(axis=1)] + (left, bottom))
    return np.concatenate(points)


def test_tiles_join_up_into_the_leaders_line(printed):
    files, paper = printed
    line = Course().path
    ink, middle = assembled(files["line"], paper), 1000 * line.points
    assert KDTree(middle).query(ink)[0].max() < 500 * LINE_WIDTH + 1.2
    assert KDTree(ink).query(middle)[0].max() < 1.5
    assert len(ink) == pytest.approx(1e6 * line.length * LINE_WIDTH, rel=0.03)


def test_a_marker_too_large_for_the_page_comes_in_tiles(tmp_path):
    printing.write_markers(tmp_path / "big.pdf", "a4", "DICT_4X4_50", [printing.Card(1, 0.3)])
    assert np.ptp(assembled(tmp_path / "big.pdf", SIZES["a4"]), axis=0) == pytest.approx(
        [299, 299], abs=1.5
    )


def test_a_new_arena_is_read_back_and_never_replaced(invoke, tmp_path):
    file, options = tmp_path / "arena.yaml", ["--scenario", "lab-nao", "--dictionary", "5x5_50"]
    invoke(markers, "--out", tmp_path, "--new-arena", file, *options)
    arena, text = read_arena(file), file.read_text()
    assert (arena.dictionary, len(arena.anchors)) == ("DICT_5X5_50", 4)
    assert [robot.name for robot in arena.robots][:2] == ["nao1", "nao2"]
    with pytest.raises(TandemError, match="would overwrite"):
        invoke(markers, "--out", tmp_path, "--new-arena", file)
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--size", 120], "give metres"),
        (["--id", 50], "use 0 to 49"),
        (["--dictionary", "qr"], "unknown dictionary"),
        (["--arena", "arena.yaml", "--id", 1], "leave those options out"),
        (["--scenario", "push", "--size", 0.1], "leave those out"),
    ],
)
def test_bad_options(options, cause, invoke, tmp_path):
    with pytest.raises(TandemError, match=cause):
        invoke(markers, "--out", tmp_path, *options)
    assert not list(tmp_path.iterdir())
