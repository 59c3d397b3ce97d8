"""Videos, bags and calibrations as other people's cameras and tools write them."""

import json
import pickle
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from bag_support import START, camera_info, header, image, new, write_bag
from tandem.errors import TandemError
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.video.footage import open_frames

SHADES = list(range(20, 220, 20))
LENS = Calibration(
    image_width=64,
    image_height=48,
    camera_matrix=(50, 0, 33, 0, 51, 22, 0, 0, 1),
    distortion_coefficients=(-0.1, 0.02, 0.003, -0.004, 0.01),
)


def pictures():
    """Each of one shade, but for a white top left corner."""
    for shade in SHADES:
        grey = np.full((48, 64), shade, np.uint8)
        grey[:16, :16] = 255
        yield grey


def encoded(encoder):
    """Its packets, from a stream or a codec."""
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    for index, grey in enumerate(pictures()):
        frame = av.VideoFrame.from_ndarray(grey, "gray").reformat(format="yuv420p")
        frame.pts, frame.time_base = index, Fraction(1, 25)
        yield from encoder.encode(frame)
    yield from encoder.encode(None)


def write_video(path, codec="libx264", rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        if rotation:
            stream.set_display_rotation(rotation)
        container.mux(list(encoded(stream)))
    return path


def check(path, period, shades=SHADES):
    with open_frames(path) as source:
        frames = list(source)
    assert [frame.image[40, 40, 0] for frame in frames] == pytest.approx(shades, abs=6)
    assert [frame.seconds for frame in frames] == pytest.approx(period * np.arange(len(shades)))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libsvtav1"), ("a.webm", "libvpx-vp9"), ("a.h264", "libx264")]
)
def test_a_video_in_any_codec(name, codec, tmp_path, caplog):
    check(write_video(tmp_path / name, codec), 0.04)
    assert ("has no timestamps" in caplog.text) == (name == "a.h264")


def test_a_video_that_is_cut_short_says_so(tmp_path, caplog):
    last, first = tmp_path / "last.mp4", tmp_path / "first.mp4"
    last.write_bytes(write_video(last).read_bytes()[:-900])
    with pytest.raises(TandemError, match="cut short"):
        open_frames(last)
    first.write_bytes(write_video(first, movflags="faststart").read_bytes()[:-80])
    assert 0 < len(list(open_frames(first))) < len(SHADES)
    assert "of 10 frames" in caplog.text


@pytest.mark.parametrize(("turns", "orientation"), [(1, 8), (2, 3), (3, 6)])
def test_a_robots_footage_is_turned_upright_with_its_calibration(turns, orientation, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(next(pictures())).save(tmp_path / "a.jpg", exif=exif)
    video = write_video(tmp_path / "a.mp4", rotation=90 * turns)
    ray = np.array([[-0.5, -0.3, 1]])
    marked = np.zeros((48, 64))
    marked[tuple(LENS.project(ray)[0, ::-1].round().astype(int))] = 1
    for _ in range(turns):
        ray = ray[:, [1, 0, 2]] * (1, -1, 1)
    for path in tmp_path / "a.jpg", video:
        with open_frames(path, overhead=False) as upright, open_frames(path, overhead=True) as raw:
            assert np.array_equal(upright.read().image, np.rot90(raw.read().image, turns))
            pixel = upright.calibration(LENS).project(ray)[0]
        assert pixel[::-1].round().tolist() == np.argwhere(np.rot90(marked, turns))[0].tolist()
    assert LENS.turned(4) == LENS


@pytest.mark.parametrize(("stated", "encoder"), [("h264", "libx264"), ("H.265", "libx265")])
def test_a_video_stream_in_a_bag(stated, encoder, tmp_path):
    codec = av.CodecContext.create(encoder, "w")
    codec.time_base = Fraction(1, 25)
    packets = [np.frombuffer(bytes(packet), np.uint8) for packet in encoded(codec)]
    messages = [
        new("sensor_msgs/CompressedImage", header(START + index * 10**8), stated, data)
        for index, data in enumerate([packets[-1], *packets])  # joined before a key frame
    ]
    check(write_bag(tmp_path / "bag", {"/image": messages}, period=0.1), 0.1)


def test_a_format_that_cannot_be_read_is_named(tmp_path):
    message = new("sensor_msgs/CompressedImage", header(START), "theora", np.ones(9, np.uint8))
    with pytest.raises(TandemError, match=r"'theora'.*republish"):
        list(open_frames(write_bag(tmp_path / "bag", {"/image": [message]})))


@pytest.mark.parametrize("leap", [3 * 86_400, 2, -2, -86_400])
def test_a_cameras_clock_that_is_set_midway(leap, tmp_path, caplog):
    stamps = [START + index * 10**8 + leap * 10**9 * (index > 3) for index in range(10)]
    messages = list(map(image, stamps, pictures()))
    check(write_bag(tmp_path / "bag", {"/image": messages}, period=0.1), 0.1)
    assert "stamps leap" in caplog.text


def test_an_image_that_was_recorded_twice_counts_once(tmp_path):
    messages = [image(START + index * 10**8, grey) for index, grey in enumerate(pictures())]
    check(write_bag(tmp_path / "bag", {"/image": [one for one in messages for _ in "ab"]}), 0.1)


@pytest.mark.parametrize(
    ("others", "chosen"),
    [
        (["/a/image/camera_info"], 0),
        (["/calibration"], 0),
        (["/depth/camera_info", "/a/info"], 1),
        (["/b/image", "/b/camera_info"], None),
        (["/left_info", "/right_info"], None),
    ],
)
def test_camera_info_is_found_under_any_name_but_never_guessed(others, chosen, tmp_path, caplog):
    frames = [image(START, next(pictures()))]
    lenses = [Calibration.pinhole(64, 48, 50 + index) for index in range(len(others))]
    topics = {
        name: frames if name.endswith("image") else [camera_info(lens)]
        for name, lens in zip(others, lenses, strict=True)
    }
    with open_frames(write_bag(tmp_path / "bag", topics | {"/a/image": frames}), "/a/image") as bag:
        lens = bag.calibration(None)
    assert (lens and lens.matrix[0, 0] - 50) == chosen
    assert ("no calibration" in caplog.text) == (chosen is None)


def test_calibrations_from_numpy_and_matlab(tmp_path):
    k1, k2, p1, p2, k3 = LENS.distortion_coefficients
    ragged = np.array([[1], [2, 3]], object)
    np.savez(tmp_path / "a.npz", mtx=LENS.matrix, dist=[[k1, k2, p1, p2, k3]], rvecs=ragged)
    assert read_calibration(tmp_path / "a.npz").resized(64, 48) == LENS
    from_one = LENS.matrix + np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
    rest = {"RadialDistortion": [k1, k2, k3], "TangentialDistortion": [p1, p2]}
    for matrix in {"K": from_one.tolist()}, {"IntrinsicMatrix": from_one.T.tolist()}:
        (tmp_path / "a.json").write_text(json.dumps(matrix | rest | {"ImageSize": [48, 64]}))
        assert read_calibration(tmp_path / "a.json") == LENS


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(pickle.dumps({}), "pickle"), (b"MATLAB 5.0 MAT-file\0", "jsonencode"), (b"", "empty")],
)
def test_a_calibration_that_cannot_be_read_is_named(contents, cause, tmp_path):
    (tmp_path / "a").write_bytes(contents)
    with pytest.raises(TandemError, match=cause):
        read_calibration(tmp_path / "a")


def test_only_zeros_may_pad_a_fisheyes_coefficients(tmp_path):
    def read(*coefficients):
        keys = {"k": LENS.camera_matrix, "d": coefficients, "distortion_model": "equidistant"}
        (tmp_path / "a.json").write_text(json.dumps(keys))
        return read_calibration(tmp_path / "a.json").distortion_coefficients

    assert read(0.1, 0.2, 0.3, 0.4, 0, 0, 0, 0) == (0.1, 0.2, 0.3, 0.4)
    with pytest.raises(TandemError, match="not 5"):
        read(0.1, 0.2, 0.3, 0.4, 0.5)
