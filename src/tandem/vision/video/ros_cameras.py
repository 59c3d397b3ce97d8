"""Images and CameraInfo as cameras really send them, whether from rclpy or from a bag."""

import re
from typing import TYPE_CHECKING

import cv2
import numpy as np

from tandem import settings
from tandem.errors import TandemError, suggest
from tandem.vision.calibration import Calibration, calibration_from
from tandem.vision.calibration_layouts import CalibrationFields, Region
from tandem.vision.pixels import MAX_PIXELS, HugeImageError, decoded, eight_bit

if TYPE_CHECKING:
    from tandem.bags.decoding import Decoded

# The samples in a pixel, and their order as OpenCV's conversions name it.
_COLOURS = {
    "mono": (1, "GRAY"),
    "rgb": (3, "RGB"),
    "bgr": (3, "BGR"),
    "rgba": (4, "RGBA"),
    "bgra": (4, "BGRA"),
    "bayer_rggb": (1, "BayerRGGB"),
    "bayer_bggr": (1, "BayerBGGR"),
    "bayer_gbrg": (1, "BayerGBRG"),
    "bayer_grbg": (1, "BayerGRBG"),
}
_PLANES = {"nv12": 1.5, "nv21": 1.5, "nv24": 3}
"""These begin with a whole grey image. With its colours, the data is so many times that."""
# The bits in a sample, and then as above.
_ENCODINGS = {
    **{f"{name}{bits}": (bits, *_COLOURS[name]) for bits in (8, 16) for name in _COLOURS},
    **{
        f"{bits}UC{_COLOURS[name][0]}": (bits, *_COLOURS[name])
        for bits in (8, 16)
        for name in ("mono", "bgr", "bgra")
    },
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (8, 2, "YUY2")),
    **dict.fromkeys(["yuv422", "uyvy"], (8, 2, "UYVY")),
    **dict.fromkeys(_PLANES, (8, 1, "GRAY")),
}
_VIDEO_CODECS = {
    r"h\.?264|avc": "h264",
    r"h\.?265|hevc": "hevc",
    r"av0?1": "libdav1d",
    r"vp8": "vp8",
    r"vp9": "vp9",
}
"""FFmpeg's decoder, by what a CompressedImage's format says."""


class DamagedImageError(TandemError):
    """One image is unusable. The next may well be fine."""


def grey_of(image: "Decoded") -> np.ndarray:
    """uint8 (height, width), from an Image or a CompressedImage."""
    return _converted(image, "GRAY")


def rgb_of(image: "Decoded") -> np.ndarray:
    """uint8 (height, width, 3). The planar encodings come out grey."""
    return _converted(image, "RGB")


def codec_of(image: "Decoded") -> str | None:
    """If it is a packet of a video stream, which cannot be decoded alone."""
    given = getattr(image, "format", "").lower()
    return next((name for word, name in _VIDEO_CODECS.items() if re.search(word, given)), None)


def _decompressed(image: "Decoded", grey: bool) -> np.ndarray:
    if (pixels := decoded(image.data, grey)) is not None:
        return pixels
    given = image.format.lower()
    if (given and not re.search("jpe?g|png", given)) or "compresseddepth" in given:
        raise TandemError(
            f"the image format '{image.format}' cannot be decoded here; send JPEG, PNG or raw "
            "images, as `ros2 run image_transport republish` does"
        )
    raise DamagedImageError("a compressed image is neither a whole JPEG nor a whole PNG")


def _converted(image: "Decoded", to: str) -> np.ndarray:
    if not hasattr(image, "encoding"):
        return _decompressed(image, grey=to == "GRAY")
    encoding = image.encoding if image.encoding in _ENCODINGS else image.encoding.lower()
    if encoding not in _ENCODINGS:
        raise TandemError(
            f"the image encoding '{image.encoding}' is not supported; "
            f"{suggest(image.encoding, _ENCODINGS)}"
        )
    bits, samples, order = _ENCODINGS[encoding]
    pixels = _rows(image, image.width * samples * bits // 8, _PLANES.get(encoding, 1))
    if image.width * image.height > MAX_PIXELS:
        raise HugeImageError
    if bits == 16:
        pixels = eight_bit(
            np.ascontiguousarray(pixels).view(">u2" if image.is_bigendian else "<u2")
        )
    if samples > 1:
        pixels = pixels.reshape(image.height, image.width, samples)
    if order == to:
        return pixels
    conversion = f"COLOR_YUV2{to}_{order}" if samples == 2 else f"COLOR_{order}2{to}"
    try:
        return cv2.cvtColor(pixels, getattr(cv2, conversion))
    except cv2.error as error:
        size = f"{image.width}x{image.height}"
        raise DamagedImageError(f"no {image.encoding} image can be {size}") from error


def _rows(image: "Decoded", length: int, planes: float) -> np.ndarray:
    """The bytes (height, length) of the first plane, without their padding."""
    step, size = image.step, len(image.data)
    if size == step * image.height:  # as the message defines it, a step covers all the planes
        step = int(step / planes)
    if not (0 < length <= step and 0 < step * image.height * planes <= size):
        raise DamagedImageError(
            f"a {image.width}x{image.height} {image.encoding} image has {size} bytes "
            f"in rows of {image.step}; it needs {image.height * planes:g} rows of {length}"
        )
    data = np.frombuffer(image.data, np.uint8, step * image.height)
    return data.reshape(image.height, step)[:, :length]


def calibration_of(info: "Decoded", topic: str) -> Calibration:
    """The lens of the raw image, as cut and binned by the driver."""
    roi = info.roi
    fields = {
        "width": info.width or None,
        "height": info.height or None,
        "k": info.k.tolist(),
        "distortion_model": info.distortion_model or "plumb_bob",
        "d": list(map(float, info.d)),
        "p": info.p.tolist(),
        "binning_x": info.binning_x,
        "binning_y": info.binning_y,
        "roi": {key: getattr(roi, key) for key in Region.model_fields},
    }
    return calibration_from(settings.parse(CalibrationFields, fields, topic), topic)
