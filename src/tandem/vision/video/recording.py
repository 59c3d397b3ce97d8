"""Saving frames as a video or as an image, marked as Tandem's so that only such are replaced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, PngImagePlugin

from tandem.errors import TandemError
from tandem.util import files

CODECS = {".mp4": ("mpeg4", "yuv420p"), ".avi": ("mjpeg", "yuvj420p")}
"""FFmpeg's encoder and pixel format, by the file's suffix."""
FPS_RANGE = 0.01, 600
"""In hundredths, MPEG-4 can state these."""
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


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
    import av  # FFmpeg is slow to load

    suffix = path.suffix.lower()
    codec, pixel_format = CODECS[suffix]
    count = 0

    def add(rgb: np.ndarray) -> None:
        nonlocal count
        height, width = rgb.shape[:2]
        if not count:
            stream.width, stream.height = width, height
        if (width, height) != (stream.width, stream.height):
            raise TandemError(
                f"cannot write {path}: a frame of {width}x{height} follows those of "
                f"{stream.width}x{stream.height}, and a video has one size"
            )
        video.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        count += 1

    # Without the index that it reserves, an AVI's metadata is near enough to its start.
    options = {"reserve_index_space": "16"} if suffix == ".avi" else {}
    with (
        files.replacing(path) as draft,
        av.open(str(draft.absolute()), "w", suffix[1:], options) as video,
    ):
        video.metadata["comment"] = files.MARK
        rate = Fraction(float(np.clip(fps, *FPS_RANGE))).limit_denominator(100)
        stream = cast(av.VideoStream, video.add_stream(codec, rate, {"qmin": "3", "qmax": "3"}))
        stream.pix_fmt = pixel_format
        yield add
        if not count:
            raise _no_frame(path)
        video.mux(stream.encode(None))
