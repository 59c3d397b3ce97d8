import array

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from tandem.errors import TandemError
from tandem.nodes.images import on_camera_info, to_camera_info
from tandem.nodes.topics import LATCHED
from tandem.vision.calibration import Calibration
from tandem.vision.camera import Camera
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, grey_of, rgb_of

RGB = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
OTHER = np.full_like(GREY, 99)
PIXELS = {
    "mono8": GREY,
    "rgb8": RGB,
    "bgr8": RGB[..., ::-1],
    "rgba8": np.dstack([RGB, OTHER]),
    "bgra8": np.dstack([RGB[..., ::-1], OTHER]),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], np.dstack([GREY, OTHER])),
    **dict.fromkeys(["yuv422", "uyvy"], np.dstack([OTHER, GREY])),
    "8UC3": RGB[..., ::-1],
    "mono16": GREY.astype("<u2") * 257,
    "16UC1": GREY.astype("<u2") << 4,
    "rgb16": RGB.astype(">u2") << 8,
    "bgra16": np.dstack([RGB[..., ::-1], OTHER]).astype("<u2") << 2,
    **dict.fromkeys(["nv12", "nv21", "NV12"], np.vstack([GREY, OTHER[:3]])),
    "nv24": np.vstack([GREY, OTHER, OTHER]),
}


def message(encoding, pixels, padding=0):
    rows = np.pad(
        np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), [(0, 0), (0, padding)]
    )
    data = array.array("B", rows.tobytes())
    return Image(
        height=6,
        width=8,
        encoding=encoding,
        step=rows.shape[1],
        data=data,
        is_bigendian=pixels.dtype.byteorder == ">",
    )


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", PIXELS)
def test_every_encoding_gives_the_same_grey(encoding, padding):
    assert np.array_equal(grey_of(message(encoding, PIXELS[encoding], padding)), GREY)


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra16", "rgb16", "8UC3"])
def test_every_order_gives_the_same_colours(encoding):
    assert np.array_equal(rgb_of(message(encoding, PIXELS[encoding], 5)), RGB)


def test_planes_whose_step_counts_the_colours_too():
    image = message("nv12", PIXELS["nv12"])
    image.step = 12
    assert np.array_equal(grey_of(image), GREY)


def test_a_deep_bayer_mosaic_gives_the_same_grey_as_a_shallow_one():
    deep = message("bayer_grbg16", GREY.astype("<u2") << 4)
    assert np.array_equal(grey_of(deep), grey_of(message("bayer_grbg8", GREY)))


def test_compressed_images_are_decoded_by_content():
    data = array.array("B", cv2.imencode(".png", GREY)[1].tobytes())
    assert np.array_equal(grey_of(CompressedImage(format="jpeg", data=data)), GREY)


def test_damaged_and_unknown_images_are_told_apart():
    short = message("rgb8", RGB)
    short.data.pop()
    for damaged in short, message("nv21", GREY), CompressedImage(), CompressedImage(data=[1, 2, 3]):
        with pytest.raises(DamagedImageError):
            grey_of(damaged)
    with pytest.raises(TandemError, match="'32FC1' is not supported"):
        grey_of(message("32FC1", GREY))


def test_camera_info_comes_back_and_an_uncalibrated_one_is_refused():
    calibration = Calibration.of(Camera())
    again = calibration_of(to_camera_info(calibration), "/info")
    assert again.model_copy(update={"projection_matrix": ()}) == calibration
    with pytest.raises(TandemError, match=r"/info: .*uncalibrated"):
        calibration_of(CameraInfo(width=84, height=84), "/info")


@pytest.mark.parametrize(
    ("roi", "binning", "size", "pixel"),
    [
        ((0, 0, 0, 0), (1, 2), (320, 120), (200.5, 50)),
        ((190, 90, 100, 60), (0, 0), (100, 60), (10.5, 10.5)),
        ((190, 90, 101, 60), (2, 2), (50, 30), (5, 5)),
    ],
    ids=["rows binned", "a corner", "both"],
)
def test_regions_and_binning_move_the_pixels_with_them(roi, binning, size, pixel):
    full = Calibration.of(Camera(width=320, height=240))
    info, ray = to_camera_info(full), full.rays(np.array([200.5, 100.5]))
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = roi
    info.binning_x, info.binning_y = binning
    lens = calibration_of(info, "/info")
    assert (lens.image_width, lens.image_height) == size
    assert lens.project(ray) == pytest.approx(pixel)
    assert lens.rectified().project(ray) == pytest.approx(pixel)


def test_a_region_outside_the_image_is_refused():
    info = to_camera_info(Calibration.of(Camera()))
    info.roi.x_offset, info.roi.width, info.roi.height = 50, 50, 50
    with pytest.raises(TandemError, match=r"/info: a region of 50x50 at \(50, 0\)"):
        calibration_of(info, "/info")


def test_camera_info_that_was_latched_earlier_is_heard_and_then_only_changes(bench):
    infos, heard = bench.probe.create_publisher(CameraInfo, "/camera_info", LATCHED), []
    infos.publish(CameraInfo(width=1))
    on_camera_info(bench.probe, "camera_info", heard.append)
    bench.until(lambda: heard)
    infos.publish(CameraInfo(width=1))
    bench.until(lambda: len(heard) > 1, lambda: infos.publish(CameraInfo(width=1, binning_y=2)))
    assert [(info.width, info.binning_y) for info in heard] == [(1, 0), (1, 2)]
