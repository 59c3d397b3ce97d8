"""Saving frames as a video or as an image, marked as Tandem's so that only such are replaced."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from tandem.errors import TandemError
from tandem.util import files

CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
_NOTE = files.MARK.encode().ljust(32)
_PADDING = {
    ".mp4": struct.pack(">I4s", 8 + len(_NOTE), b"free") + _NOTE,
    ".avi": struct.pack("<4sI", b"JUNK", len(_NOTE)) + _NOTE,
}
"""OpenCV writes no metadata, so the mark goes in a last block of the kind that players skip."""


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Save a grey or RGB image as PNG or JPEG, by the suffix of `path`."""
    _check(path, IMAGE_SUFFIXES)
    with files.replacing(path) as draft:
        if path.suffix.lower() == ".png":
            text = PngImagePlugin.PngInfo()
            text.add_text("Comment", files.MARK)
            Image.fromarray(pixels).save(draft, "PNG", pnginfo=text, compress_level=1)
        else:
            Image.fromarray(pixels).save(draft, "JPEG", comment=files.MARK, quality=95)


@contextmanager
def recording(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that takes RGB frames. By its suffix, `path` gets all or only the last."""
    _check(path, (*IMAGE_SUFFIXES, *CODECS))
    if path.suffix.lower() in CODECS:
        with _video(path, fps) as add:
            yield add
        return
    last: np.ndarray | None = None

    def keep(rgb: np.ndarray) -> None:
        nonlocal last
        last = rgb.copy()

    yield keep
    if last is None:
        raise _no_frame(path)
    write_image(path, last)


def _check(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise TandemError(f"cannot write {path}: its name must end in one of {', '.join(suffixes)}")
    files.check_outputs([(path, files.PICTURE)])


def _no_frame(path: Path) -> TandemError:
    return TandemError(f"no frame arrived, so {path} is not written")


@contextmanager
def _video(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    suffix, writer, count, size = path.suffix.lower(), cv2.VideoWriter(), 0, (0, 0)

    def add(rgb: np.ndarray) -> None:
        nonlocal count, size
        height, width = rgb.shape[:2]
        if not count:
            size = (width, height)
            if not writer.open(str(video), cv2.VideoWriter.fourcc(*CODECS[suffix]), fps, size):
                raise TandemError(f"cannot write {path}: check that its folder is writable")
        if (width, height) != size:
            raise TandemError(
                f"cannot write {path}: a frame of {width}x{height} follows those of "
                f"{size[0]}x{size[1]}, and a video has one size"
            )
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        count += 1

    with files.replacing(path) as draft:
        video = draft.absolute().with_suffix(f".draft{suffix}")  # FFmpeg goes by the suffix too
        try:
            yield add
            if not count:
                raise _no_frame(path)
            writer.release()
            with video.open("ab") as file:
                file.write(_PADDING[suffix])
            # OpenCV tells of no failed write, so what it wrote is read back.
            if (kept := _frame_count(video)) != count:
                raise TandemError(
                    f"cannot write {path}: only {kept} of {count} frames reached the disk; "
                    "check that it has room"
                )
            video.replace(draft)
        finally:
            writer.release()
            video.unlink(missing_ok=True)


def _frame_count(video: Path) -> int:
    undecoded = [cv2.CAP_PROP_FORMAT, -1]
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, undecoded)
    try:
        return sum(iter(capture.grab, False))
    finally:
        capture.release()
