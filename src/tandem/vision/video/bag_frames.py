"""One camera's frames from a ROS 2 bag."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from tandem.bags.decoding import DamagedMessageError
from tandem.bags.reader import Bag
from tandem.bags.topics import IMAGES
from tandem.errors import TandemError, suggest
from tandem.vision.calibration import Calibration
from tandem.vision.sources import Frame
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, rgb_of

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
SAMPLED = 20
"""The first frames, whose stamps give the rate."""
_DERIVED = "/camera/stack", "/overhead/annotated"


class BagFrames:
    """Like a video's FrameSource. With no `topic`, it takes the only camera that may be meant.

    In a bag of Tandem's, that is the ceiling's if `overhead`, and otherwise a robot's.
    """

    kind: Literal["video"] = "video"

    def __init__(self, path: Path, topic: str | None = None, overhead: bool | None = None) -> None:
        self.bag, self._warned = Bag(path), False
        try:
            self.topic = _chosen(self.bag, topic, overhead)
            self.name = f"{path}, {self.topic}"
            first = list(itertools.islice(self._images(), SAMPLED))
        except TandemError:
            self.close()
            raise
        arrivals, stamps = [time for time, _ in first], [_stamp(image) for _, image in first]
        # Some drivers leave every stamp at zero, or at one value.
        self._stamped = all(stamps) and len(set(stamps)) > 1
        steps = np.diff(np.unique(stamps if self._stamped else arrivals))
        self.fps = float(1e9 / np.median(steps)) if len(steps) else 30.0

    @property
    def rectified(self) -> bool:
        return "image_rect" in self.topic

    def lens(self) -> Calibration | None:
        """From the CameraInfo beside the images, unless there is none or it is uncalibrated."""
        camera = self.topic.removesuffix("/compressed").rpartition("/")[0]
        topic = self.bag.topics.get(f"{camera}/camera_info")
        for message in self.bag.messages(
            [topic.name] if topic and topic.kind == CAMERA_INFO else []
        ):
            info = self.bag.decode(message)
            source = f"{self.bag.path}, {message.topic.name}"
            return calibration_of(info, source) if info.k.any() else None
        return None

    def close(self) -> None:
        self.bag.close()

    def __iter__(self) -> Iterator[Frame]:
        started, count = None, 0
        for arrived, image in self._images():
            time = _stamp(image) if self._stamped else arrived
            started = time if started is None else started
            try:
                pixels = rgb_of(image)
            except DamagedImageError as error:
                self._skip(error)
                continue
            except TandemError as error:
                raise TandemError(f"{self.name}: {error}") from error
            count += 1
            yield Frame(pixels, (time - started) / 1e9)
        if not count:
            raise TandemError(f"{self.name} has no whole image")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _images(self) -> Iterator[tuple[int, Any]]:
        for message in self.bag.messages([self.topic]):
            try:
                yield message.time, self.bag.decode(message)
            except DamagedMessageError as error:
                self._skip(error)

    def _skip(self, error: TandemError) -> None:
        if not self._warned:
            logging.getLogger(__name__).warning("%s: skipping such frames: %s", self.name, error)
        self._warned = True


def _chosen(bag: Bag, wanted: str | None, overhead: bool | None) -> str:
    cameras = sorted(name for name, topic in bag.topics.items() if topic.kind in IMAGES)
    if not cameras:
        others = ", ".join(sorted(bag.topics)[:8]) or "no messages"
        raise TandemError(f"{bag.path} has no Image or CompressedImage topic; it has {others}")
    if wanted:
        name = "/" + wanted.strip().strip("/")
        for found in name, name[1:], f"{name}/compressed":
            if found in cameras:
                return found
        raise TandemError(f"{bag.path} has no images on {name}; {suggest(name, cameras)}")
    likely = cameras
    for fits in (
        lambda name: not name.endswith(_DERIVED) and "depth" not in name.lower(),
        lambda name: name == (raw := name.removesuffix("/compressed")) or raw not in cameras,
        lambda name: overhead in (None, name.startswith("/overhead/")),
    ):
        likely = list(filter(fits, likely)) or likely
    if len(likely) > 1:
        raise TandemError(
            f"{bag.path} has several cameras; give --topic {' or '.join(likely[:20])}"
        )
    return likely[0]


def _stamp(image: Any) -> int:
    return image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
