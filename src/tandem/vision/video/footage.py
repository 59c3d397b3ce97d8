"""Frames from whatever a user names, bags included.

Nodes take a FrameSource, which reads no bag, so that a recording never stands in for a live camera.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.bags.locating import is_bag
from tandem.errors import TandemError
from tandem.vision.sources import FrameSource

if TYPE_CHECKING:
    from tandem.vision.video.bag_frames import BagFrames


def open_frames(
    source: str | Path,
    topic: str | None = None,
    overhead: bool | None = None,
    size: tuple[int, int] | None = None,
) -> "FrameSource | BagFrames":
    """`topic` and `overhead` choose among a bag's cameras, and `size` is asked of a USB camera.

    Footage from a robot (`overhead` is False) is turned upright, since sight needs the floor below.
    """
    if not is_bag(Path(source)):
        return FrameSource(str(source), size, upright=overhead is False)
    from tandem.vision.video.bag_frames import BagFrames

    return BagFrames(Path(source), topic, overhead)


def check_topic(topic: str | None, sources: Iterable[str | Path]) -> None:
    if topic and not any(is_bag(Path(source)) for source in sources):
        raise TandemError(f"--topic {topic} is for a bag; with other inputs, leave it out")
