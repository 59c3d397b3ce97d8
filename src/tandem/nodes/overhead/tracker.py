"""The tracker node: every marked robot's pose in `map`, from the overhead camera's images."""

from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float32

from tandem.errors import TandemError
from tandem.nodes.base import ERROR, OK, WARN, Silence, TandemNode
from tandem.nodes.images import on_camera_info, to_image
from tandem.nodes.messages import stamp_of
from tandem.nodes.overhead.feeds import CAMERA_INFO, IMAGES, PoseFeed
from tandem.nodes.topics import RELIABLE, on_large_images, sensor_qos
from tandem.scenarios.overhead import TrackerParameters
from tandem.scenarios.schema import ros_name
from tandem.vision.annotation import annotate
from tandem.vision.arena import read_arena
from tandem.vision.calibration import Calibration, read_calibration
from tandem.vision.tracker import BUMPED, Tracker, Tracking
from tandem.vision.video.ros_cameras import DamagedImageError, calibration_of, grey_of

IMAGE_TIMEOUT = 1.0


class TrackerNode(TandemNode[TrackerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("tracker", TrackerParameters, **options)
        given = self.settings
        self._arena = read_arena(Path(given.arena)) if isinstance(given.arena, str) else given.arena
        try:
            self._names = [ros_name(robot.name) for robot in self._arena.robots]
        except ValueError as error:
            raise TandemError(f"arena: robots: {error}") from error
        self._poses = PoseFeed(self, self._names, given.disturbance, given.seed)
        self._annotated = self.create_publisher(Image, "/overhead/annotated", RELIABLE)
        self._fit = self.create_publisher(Float32, "/overhead/anchor_fit_mm", RELIABLE)
        self._tracker: Tracker | None = None
        self._silence = Silence(IMAGE_TIMEOUT)
        self._problem_kinds: list[str] = []
        self._message = ""

        topic = self.resolve_topic_name(IMAGES)
        self._rectified = given.rectified or "image_rect" in topic
        # Only the newest image is worth tracking, so none is queued behind it.
        kind = CompressedImage if given.compressed else Image
        self._topic = f"{topic}/compressed" if given.compressed else topic
        if given.lockstep:
            self.create_subscription(kind, self._topic, self._on_image, sensor_qos(True, 1))
        else:
            on_large_images(self, kind, self._topic, self._on_image)
        if given.calibration:
            self._use(read_calibration(Path(given.calibration)))
        else:
            on_camera_info(self, CAMERA_INFO, self._on_info, given.lockstep)
        if not given.lockstep:
            self.every(0.5, self._watch)

    def _use(self, lens: Calibration) -> None:
        self._tracker = Tracker(self._arena, lens, self._rectified)

    def _on_info(self, info: CameraInfo) -> None:
        self._use(calibration_of(info, CAMERA_INFO))

    def _on_image(self, image: Image | CompressedImage) -> None:
        self._silence.heard()
        if self._tracker:
            stamp = stamp_of(image.header)
            self._poses.publish(stamp, lambda: self._track(image), self.settings.lockstep)

    def _track(self, image: Image | CompressedImage) -> dict[str, np.ndarray]:
        assert self._tracker
        try:
            grey = grey_of(image)
        except DamagedImageError as error:
            self.report(WARN, f"skipped an image: {error}")
            return {}
        tracking = self._tracker.track(grey)
        self._report_on(tracking)
        if tracking.anchor_fit_mm is not None and self._fit.get_subscription_count():
            self._fit.publish(Float32(data=float(tracking.anchor_fit_mm)))
        if self._annotated.get_subscription_count():
            self._annotated.publish(to_image(image.header, annotate(grey, tracking, self._arena)))
        return {name: np.array(pose) for name, pose in tracking.poses.items()}

    def _report_on(self, tracking: Tracking) -> None:
        """The message keeps its first figures, since each new message is logged."""
        problems = tracking.problems_by_kind
        if tracking.bumped:
            problems = {BUMPED: BUMPED} | problems
        if list(problems) != self._problem_kinds:
            self._problem_kinds = list(problems)
            self._message = "; ".join(problems.values())
        fit = tracking.anchor_fit_mm
        self.report(
            ERROR if tracking.camera is None else WARN if problems else OK,
            self._message or "tracking",
            anchor_fit_mm="" if fit is None else f"{fit:.2f}",
            anchors=", ".join(map(str, tracking.anchors)),
            unseen=", ".join(name for name in self._names if name not in tracking.poses),
            smallest_marker_px=f"{min(tracking.marker_px.values(), default=0):.0f}",
        )

    def _watch(self) -> None:
        if self._silence.too_long:
            self.report(ERROR, f"no images on {self._topic}")
        elif self._silence.ever_heard and not self._tracker:
            self.report(WARN, f"waiting for {CAMERA_INFO}; or give a calibration file")
