"""Frames from an image file, a video file or a USB camera."""

import io
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np
from PIL import Image

from tandem.errors import TandemError
from tandem.util import files
from tandem.vision.pixels import decoded

MAX_IMAGE_BYTES = 200_000_000
MAX_PIXELS = 50_000_000


@dataclass(frozen=True)
class Frame:
    image: np.ndarray
    """RGB, uint8."""
    seconds: float
    """Since the first frame: by a video's own clock, or for a camera by the time of arrival."""


class FrameSource:
    """An image file, a video file, or a camera given by its number or as `/dev/video0`.

    A camera is asked for `size` (width, height) and `fps`, and gives the nearest mode it has.
    """

    kind: Literal["image", "video", "camera"]
    fps: float
    """As the video or the camera states it, or 30 if it does not."""

    def __init__(
        self, source: str, size: tuple[int, int] | None = None, fps: float | None = None
    ) -> None:
        self.name, path = source, Path(source)
        self._still: np.ndarray | None = None
        self._started: float | None = None
        if is_camera(source):
            self.kind, self._capture = "camera", _open_camera(source, size, fps)
        elif not path.is_file():
            raise TandemError(
                f"{source} is not a file; give an image, a video or a camera's number"
            )
        elif cv2.haveImageReader(source):
            self.kind, self._capture, self._still = "image", cv2.VideoCapture(), read_image(path)
        else:
            # An absolute path, so that FFmpeg cannot take the start of a name for a protocol.
            self.kind = "video"
            self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
            # As with a photograph, the calibration is for the sensor's rows.
            self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        stated = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = stated if stated > 0 else 30.0

    def read(self) -> Frame | None:
        """The next frame, or None at a file's end. Raises TandemError if a camera falls silent."""
        if self.kind == "image":
            still, self._still = self._still, None
            return None if still is None else Frame(still, 0.0)
        arrived, image = self._capture.read()
        if self.kind == "camera" and not arrived:
            raise TandemError(f"camera {self.name} gives no frames; check its cable")
        if not arrived and self._started is None:
            raise TandemError(f"{self.name} is not an image or a video; give PNG, JPEG, MP4 or AVI")
        if not arrived:
            return None
        live = self.kind == "camera"
        now = time.monotonic() if live else self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if self._started is None:
            self._started = now
        return Frame(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), now - self._started)

    def close(self) -> None:
        self._capture.release()

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_camera(source: str) -> bool:
    path = Path(source)
    return path.is_char_device() or (source.isdecimal() and not path.exists())


def read_image(path: Path) -> np.ndarray:
    """An image file as RGB, in the sensor's rows whichever way up it is tagged."""
    data = files.read_bytes(path, MAX_IMAGE_BYTES)
    too_large = TandemError(f"{path} is over the limit of {MAX_PIXELS / 1e6:g} megapixels")
    if _too_large(data):
        raise too_large
    if (image := decoded(data, grey=False)) is None:
        raise TandemError(f"{path} is damaged or cut short; save the image again")
    if image.size // 3 > MAX_PIXELS:  # in a format whose header Pillow does not know
        raise too_large
    return image


def _too_large(data: bytes) -> bool:
    """By its header, since a small file can unpack to gigabytes. OpenCV cannot read that alone."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as header:
            return header.width * header.height > MAX_PIXELS
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False  # whether it is damaged is for OpenCV to say


def _open_camera(source: str, size: tuple[int, int] | None, fps: float | None) -> cv2.VideoCapture:
    if source.isdecimal():
        capture = cv2.VideoCapture(min(int(source), 99))
    else:
        capture = cv2.VideoCapture(source, cv2.CAP_V4L2)
    if not capture.isOpened():
        raise TandemError(
            f"cannot open camera {source}; check that it is plugged in, that no other program has "
            "it, and that you are in the group 'video'"
        )
    # Uncompressed, USB 2 carries only about 7 frames/s at 1280x960.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    if size:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    if fps:
        capture.set(cv2.CAP_PROP_FPS, fps)
    # Queued frames would be old frames, and one buffer alone halves the rate.
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)
    # Focusing changes the focal length, and with it the calibration.
    capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
    return capture
