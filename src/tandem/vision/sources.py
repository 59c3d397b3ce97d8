"""Frames from an image file, a video file or a USB camera."""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.util import files
from tandem.vision import pixels
from tandem.vision.calibration import Calibration

MAX_IMAGE_BYTES = 200_000_000


@dataclass(frozen=True)
class Frame:
    image: np.ndarray
    """RGB, uint8."""
    seconds: float
    """Since the first frame: by a video's own clock, or for a camera by the time of arrival."""


class FrameSource:
    """An image file, a video file, or a camera given by its number or as `/dev/video0`.

    A camera is asked for `size` (width, height) and `fps`, and gives the nearest mode it has.
    Frames are in the sensor's rows, as a calibration is, or with `upright` as a player shows them.
    """

    kind: Literal["image", "video", "camera"]
    fps: float = 30.0
    """As the video or the camera states it, if it does."""

    def __init__(
        self,
        source: str,
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        upright: bool = False,
    ) -> None:
        self.name = source
        self._quarter_turns = 0
        self._portrait = False
        self._started: float | None = None
        self._cleanup = ExitStack()
        self._frames: Iterator[tuple[np.ndarray, float]]
        path = Path(source)
        if is_camera(source):
            self.kind = "camera"
            capture = _open_camera(source, size, fps)
            self._cleanup.callback(capture.release)
            self.fps = max(capture.get(cv2.CAP_PROP_FPS), 0) or self.fps
            self._frames = self._captured(capture)
        elif not path.is_file():
            raise TandemError(
                f"{source} is not a file; give an image, a video, a bag or a camera's number"
            )
        elif _is_still(path):
            self.kind = "image"
            image = read_image(path, upright)
            self._frames = iter([(image, 0.0)])
            self._portrait = image.shape[0] > image.shape[1]
            self._quarter_turns = pixels.quarter_turns(path.read_bytes()) if upright else 0
        else:
            self.kind = "video"
            self._open_video(path, upright)

    def read(self) -> Frame | None:
        """The next frame, or None at a file's end. Raises TandemError if a camera falls silent."""
        if not (found := next(self._frames, None)):
            return None
        image, seconds = found
        if self._started is None:
            self._started = seconds
        return Frame(image, seconds - self._started)

    def calibration(self, given: Calibration | None) -> Calibration | None:
        """That of the frames as they come, from that of the sensor's rows."""
        if given and self._quarter_turns % 2:
            width, height = given.size
            if width != height and (height > width) == self._portrait:  # it was made upright
                return given
        return given and given.turned(self._quarter_turns)

    def close(self) -> None:
        self._cleanup.close()

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.read, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_video(self, path: Path, upright: bool) -> None:
        from tandem.vision.ffmpeg import VideoFile  # FFmpeg is slow to load

        with ExitStack() as stack:
            video = stack.enter_context(closing(VideoFile(path)))
            frames = video.frames()
            first = next(frames)
            self._cleanup = stack.pop_all()
        self.fps = video.fps
        self._quarter_turns = video.quarter_turns if upright else 0
        height, width, _ = np.rot90(first[0], self._quarter_turns).shape
        self._portrait = height > width
        self._frames = (
            (np.ascontiguousarray(np.rot90(image, self._quarter_turns)), seconds)
            for image, seconds in itertools.chain([first], frames)
        )

    def _captured(self, capture: cv2.VideoCapture) -> Iterator[tuple[np.ndarray, float]]:
        def read() -> tuple[np.ndarray, float]:
            arrived, image = capture.read()
            if not arrived:
                raise TandemError(f"camera {self.name} gives no frames; check its cable")
            return cv2.cvtColor(image, cv2.COLOR_BGR2RGB), time.monotonic()

        return (read() for _ in itertools.count())


def is_camera(source: str) -> bool:
    path = Path(source)
    return path.is_char_device() or (source.isdecimal() and not path.exists())


def read_image(path: Path, upright: bool = False) -> np.ndarray:
    """An image file as RGB: in the sensor's rows, or `upright` as its EXIF tag says."""
    try:
        image = pixels.decoded(files.read_bytes(path, MAX_IMAGE_BYTES), grey=False, upright=upright)
    except pixels.HugeImageError as error:
        raise pixels.HugeImageError(path) from error
    if image is None:
        raise TandemError(f"{path} is damaged or cut short; save the image again")
    return image


def _is_still(path: Path) -> bool:
    """A Motion JPEG stream begins just as a photograph does."""
    return cv2.haveImageReader(str(path)) and path.suffix.lower() not in (".mjpeg", ".mjpg")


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
