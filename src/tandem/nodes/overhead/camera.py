"""The overhead camera node: a USB camera, a video file or a still image, as topics."""

import threading
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tandem.errors import TandemError
from tandem.nodes.base import OK, TandemNode
from tandem.nodes.overhead.feeds import OverheadFeed
from tandem.scenarios.overhead import CameraParameters
from tandem.vision.calibration import read_calibration
from tandem.vision.sources import Frame, FrameSource


class CameraNode(TandemNode[CameraParameters]):
    """A video plays once, from when something subscribes. A still image is repeated."""

    def __init__(self, **options: Any) -> None:
        super().__init__("overhead_camera", CameraParameters, **options)
        given = self.settings
        lens = read_calibration(Path(given.calibration)) if given.calibration else None
        self._source = FrameSource(given.source, lens.size if lens else None, given.fps)
        if (first := self._source.read()) is None:
            raise TandemError(f"{given.source} has no frames")
        self._frame: Frame = first
        height, width = first.image.shape[:2]
        self._feed = OverheadFeed(self, lens.resized(width, height) if lens else None, self._pixels)
        self._ending = threading.Event()
        self._fault: TandemError | None = None
        # Reading blocks until the next frame, which would hold up the other nodes of a process.
        self._reader = threading.Thread(target=self._play, daemon=True)
        self._reader.start()
        self.every(0.1, self._watch)
        self.report(OK, f"{self._source.kind} {given.source}", size=f"{width}x{height}")

    def close(self) -> None:
        self._ending.set()
        self._reader.join(2.0)
        if not self._reader.is_alive():
            self._source.close()

    def _pixels(self) -> np.ndarray:
        image = self._frame.image
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if self.settings.grey else image

    def _play(self) -> None:
        source = self._source
        while source.kind == "video" and not self._feed.images.get_subscription_count():
            if self._ending.wait(0.05):
                return
        began = time.monotonic()
        pause = 0.0
        while not self._ending.wait(pause):
            self._feed.publish(self.get_clock().now().nanoseconds)
            if source.kind == "image":
                pause = 1 / (self.settings.fps or 10)
                continue
            try:
                frame = source.read()
            except TandemError as error:
                self._fault = error
                return
            if frame is None:
                return
            self._frame = frame
            if source.kind == "video":
                pause = max(began + frame.seconds - time.monotonic(), 0.0)

    def _watch(self) -> None:
        if self._fault:
            raise self._fault
        self.done = not self._reader.is_alive()
