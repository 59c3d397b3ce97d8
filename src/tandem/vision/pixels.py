"""From an image file's bytes, or a sensor's deep samples, to pixels of eight bits."""

import io
import warnings

import cv2
import numpy as np
from PIL import ExifTags, Image

from tandem.errors import TandemError

SENSOR_BITS = (8, 10, 12, 14, 16)
MAX_PIXELS = 50_000_000
_PNG_OR_JPEG = b"\x89PNG", b"\xff\xd8"
_QUARTER_TURNS = {3: 2, 6: 3, 8: 1}
"""Anticlockwise, by EXIF orientation. The other orientations are mirror images."""


class HugeImageError(TandemError):
    def __init__(self, name: object = "an image") -> None:
        super().__init__(f"{name} is over the limit of {MAX_PIXELS / 1e6:g} megapixels")


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    """uint8, from uint8 or uint16.

    Many drivers put 10 or 12 bits in 16 and do not say so, so the brightest sample decides.
    """
    if pixels.dtype == np.uint8:
        return pixels
    peak = int(pixels.max())
    bits = next(bits for bits in SENSOR_BITS if peak < 1 << bits)
    return (pixels >> (bits - 8)).astype(np.uint8)


def decoded(data: bytes | memoryview, grey: bool, upright: bool = False) -> np.ndarray | None:
    """A PNG, JPEG or the like as uint8, grey or RGB. None if it is damaged.

    Unless `upright`, an EXIF tag that turns it is ignored: a calibration is for the sensor's rows.
    """
    buffer = np.frombuffer(data, np.uint8)
    # A small file can unpack to gigabytes, and OpenCV cannot read a header alone.
    if header := _header(data):
        if header.width * header.height > MAX_PIXELS:
            raise HugeImageError
    elif buffer[:4].tobytes().startswith(_PNG_OR_JPEG):
        return None
    flags = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR
    if not upright:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION
    try:
        image = cv2.imdecode(buffer, flags | cv2.IMREAD_ANYDEPTH)
        if image is not None and image.dtype not in (np.uint8, np.uint16):
            image = cv2.imdecode(buffer, flags)
    except cv2.error:
        return None
    if image is None:
        return None
    if image.shape[0] * image.shape[1] > MAX_PIXELS:  # in a format that Pillow does not know
        raise HugeImageError
    return eight_bit(image) if grey else cv2.cvtColor(eight_bit(image), cv2.COLOR_BGR2RGB)


def quarter_turns(data: bytes) -> int:
    """How many, anticlockwise, take a photograph from the sensor's rows to upright."""
    header = _header(data)
    orientation = header.getexif().get(ExifTags.Base.Orientation) if header else None
    return _QUARTER_TURNS.get(orientation or 1, 0)


def _header(data: bytes | memoryview) -> Image.Image | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(io.BytesIO(data))
    except Image.DecompressionBombError as error:
        raise HugeImageError from error
    except (OSError, ValueError):
        return None
