"""One camera's frames from a ROS 2 bag."""

import itertools
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from tandem.bags.decoding import DamagedMessageError, Decoded
from tandem.bags.reader import Bag
from tandem.bags.topics import IMAGES
from tandem.errors import TandemError, suggest
from tandem.vision.calibration import Calibration
from tandem.vision.ffmpeg import DEFAULT_FPS, decode_stream
from tandem.vision.sources import Frame
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, codec_of, rgb_of

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
SAMPLED_FRAMES = 20
"""The first ones, which give the rate, and show whether the driver sets its stamps."""
MAX_STAMP_LEAD = 0.5
"""Seconds by which stamps may suddenly gain on arrivals, before that counts as a clock's step."""
LONG_PAUSE = 3600.0
_DERIVED = "/camera/stack", "/overhead/annotated"
_log = logging.getLogger(__name__)


class _Times(NamedTuple):
    """Of one frame, in nanoseconds."""

    arrival: int
    stamp: int


class BagFrames:
    """Like a video's FrameSource. With no `topic`, it takes the only camera that may be meant.

    In a bag of Tandem's, that is the ceiling's if `overhead`, and otherwise a robot's.
    """

    kind: Literal["video"] = "video"

    def __init__(self, path: Path, topic: str | None = None, overhead: bool | None = None) -> None:
        self.bag = Bag(path)
        self._warned: set[str] = set()
        try:
            self.topic = _choose_camera(self.bag, topic, overhead)
            self.name = f"{path}, {self.topic}"
            sample = [times for times, _ in itertools.islice(self._images(), SAMPLED_FRAMES)]
            if not sample:
                raise TandemError(f"{self.name} has no whole image")
        except TandemError:
            self.close()
            raise
        _, self._first_image = next(self._images())
        # Some drivers leave every stamp at zero, or at one value, or give only whole seconds.
        stamps = [times.stamp for times in sample]
        self._stamped = all(stamps) and len(set(stamps)) > max(len(stamps) / 2, 1)
        steps = np.diff(np.unique(stamps if self._stamped else [one.arrival for one in sample]))
        self.fps = float(1e9 / np.median(steps)) if len(steps) else DEFAULT_FPS

    @property
    def rectified(self) -> bool:
        return "image_rect" in self.topic

    def lens(self) -> Calibration | None:
        """From this camera's CameraInfo, unless there is none or it is uncalibrated."""
        if not (found := self._camera_info()):
            return None
        topic, info = found
        return calibration_of(info, f"{self.bag.path}, {topic}")

    def calibration(self, given: Calibration | None) -> Calibration | None:
        """That of the frames as they come: from `given`, or else from the bag."""
        if lens := given or self.lens():
            return lens.rectified() if self.rectified else lens
        if not self.topic.endswith(_DERIVED):
            self._warn(
                "the bag has no calibration for it, and distances depend on one; give "
                "--calibration, unless this is the policy's own camera"
            )
        return None

    def close(self) -> None:
        self.bag.close()

    def __iter__(self) -> Iterator[Frame]:
        elapsed = 0
        before: _Times | None = None
        least_delay = 0
        for times, pixels in self._pictures():
            delay = times.arrival - times.stamp
            if before is None:
                least_delay = delay
            elif not self._stamped:
                elapsed += times.arrival - before.arrival
            elif times.stamp < before.stamp or least_delay - delay > self._max_lead:
                # A slow network only ever adds to the delay, so this is the camera's clock.
                leap = (times.stamp - before.stamp) / 1e9
                self._warn(
                    "its stamps leap", f" by {leap:.1f} s; going by arrival across each leap"
                )
                elapsed += times.arrival - before.arrival
                least_delay = delay
            else:
                elapsed += times.stamp - before.stamp
                least_delay = min(least_delay, delay)
            if before and times.arrival - before.arrival > 1e9 * LONG_PAUSE:
                self._warn("it pauses for over an hour, or the recorder's clock was set")
            before = times
            yield Frame(pixels, elapsed / 1e9)
        if before is None:
            raise TandemError(f"{self.name} has no whole image")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _max_lead(self) -> float:
        """In nanoseconds. A simulation's stamps gain a little with every frame."""
        return 1e9 * (MAX_STAMP_LEAD + 1 / self.fps)

    def _pictures(self) -> Iterator[tuple[_Times, np.ndarray]]:
        if codec := codec_of(self._first_image):
            by_time: dict[int, _Times] = {}

            def packets() -> Iterator[tuple[bytes, int]]:
                for times, image in self._images():
                    time = times.stamp if self._stamped else times.arrival
                    by_time[time] = times
                    yield bytes(image.data), time

            for pixels, time in decode_stream(codec, packets(), self.name):
                yield by_time[time], pixels
            return
        for times, image in self._images():
            try:
                yield times, rgb_of(image)
            except DamagedImageError as error:
                self._warn("skipping such frames", f": {error}")
            except TandemError as error:
                raise TandemError(f"{self.name}: {error}") from error

    def _images(self) -> Iterator[tuple[_Times, Decoded]]:
        """A stamped image that comes twice running, as through a relay, is given once."""
        previous = b""
        for message in self.bag.messages([self.topic]):
            try:
                image = self.bag.decode(message)
            except DamagedMessageError as error:
                self._warn("skipping such frames", f": {error}")
                continue
            stamp = image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
            if not stamp or message.data != previous:
                yield _Times(message.time, stamp), image
            previous = message.data

    def _camera_info(self) -> tuple[str, Decoded] | None:
        """That which goes with the images by its name, or else the only one that may be theirs."""
        infos = {
            topic: info
            for topic in self.bag.named(CAMERA_INFO)
            if (info := self._first_calibrated(topic))
        }
        for topic in _usual_info_topics(self.topic):
            if topic in infos:
                return topic, infos[topic]
        images = self.topic.removesuffix("/compressed")
        others = [name for name in self.bag.named(*IMAGES) if not name.startswith(images)]
        taken = {topic for name in others for topic in _usual_info_topics(name)}
        free = [topic for topic in infos if topic not in taken and "depth" not in topic]
        frame = self._first_image.header.frame_id
        same_frame = [topic for topic in free if frame and infos[topic].header.frame_id == frame]
        candidates = same_frame or ([] if others else free)
        if len(candidates) != 1:
            return None
        self._warn(f"taking its calibration from {candidates[0]}")
        return candidates[0], infos[candidates[0]]

    def _first_calibrated(self, topic: str) -> Decoded | None:
        for message in self.bag.messages([topic]):
            with suppress(DamagedMessageError):
                if (info := self.bag.decode(message)).k.any():
                    return info
        return None

    def _warn(self, kind: str, details: str = "") -> None:
        """Once for each kind."""
        if kind not in self._warned:
            _log.warning("%s: %s%s", self.name, kind, details)
        self._warned.add(kind)


def _usual_info_topics(image_topic: str) -> list[str]:
    """Under the images' own name, and beside it as image_transport has it."""
    images = re.sub(r"/(compressed|h264|h265)$", "", image_topic)
    beside = re.sub(r"[^/]*$", "camera_info", images, count=1)
    return [f"{images}/camera_info", beside]


def _choose_camera(bag: Bag, wanted: str | None, overhead: bool | None) -> str:
    if not (cameras := bag.named(*IMAGES)):
        raise TandemError(
            f"{bag.path} has no Image or CompressedImage topic of ROS; it has {bag.contents()}. "
            "Other kinds of video can be played through `ros2 run image_transport republish`"
        )
    if wanted:
        name = "/" + wanted.strip().strip("/")
        for found in name, name[1:], f"{name}/compressed":
            if found in cameras:
                return found
        raise TandemError(f"{bag.path} has no images on {name}; {suggest(name, cameras)}")

    def is_camera(name: str) -> bool:
        return not name.endswith(_DERIVED) and "depth" not in name.lower()

    def is_best_copy(name: str) -> bool:
        raw = name.removesuffix("/compressed")
        return name == raw or raw not in cameras

    def is_in_place(name: str) -> bool:
        return overhead is None or overhead == name.startswith("/overhead/")

    likely = cameras
    for preference in is_camera, is_best_copy, is_in_place:
        likely = list(filter(preference, likely)) or likely
    if len(likely) > 1:
        choices = " or ".join(likely[:20])
        raise TandemError(f"{bag.path} has several cameras; give --topic {choices}")
    return likely[0]
