"""Each camera's picture at some time. A follower's shows where it sees its leader."""

import cmath
import math
from collections.abc import Iterator

import cv2
import numpy as np
import viser

from tandem.bags.decoding import Decoded
from tandem.bags.topics import IMAGES
from tandem.errors import TandemError
from tandem.view.description import Description, Post
from tandem.view.timeline import SECOND, Timeline
from tandem.vision.video.ros_cameras import rgb_of

WIDTH = 420
MAX_CAMERAS = 16
MAX_FRAME_AGE = 1.0
"""Seconds, after which a frame is greyed and marked with its age."""
SIGHTING_TOLERANCE = 0.11
"""Seconds between the stamps of a frame and of a sighting that is drawn on it."""
GREEN = (40, 220, 60)


class Cameras:
    def __init__(
        self, gui: viser.GuiApi, folder: viser.GuiFolderHandle, timeline: Timeline, run: Description
    ) -> None:
        self._gui = gui
        self._folder = folder
        self._timeline = timeline
        self._posts = {post.images: post for post in run.posts}
        self._handles: dict[str, viser.GuiImageHandle] = {}
        self._drawn: dict[str, tuple[Decoded, complex | None, bool]] = {}
        self._faults: dict[str, str] = {}

    def show(self, time: int, stalled: float) -> None:
        """`stalled` is the real seconds for which a simulation's `time` has stood still."""
        for topic, post in self._cameras():
            if not (newest := next(self._timeline.before(topic, time, 1), None)):
                if topic in self._handles:
                    self._handles[topic].visible = False
                continue
            arrived, image = newest
            age = (time - arrived) / SECOND + stalled
            old = age > MAX_FRAME_AGE
            leader = self._sighting(post, image, time) if post and not old else None
            drawn = self._drawn.get(topic)
            if not drawn or drawn[0] is not image or drawn[1:] != (leader, old):
                self._drawn[topic] = image, leader, old
                self._draw(topic, post)
            if old:
                note = f"no frame for {age:.0f} s"
            elif leader is not None:
                note = f"{abs(leader):.3f} m, {math.degrees(cmath.phase(leader)):+.1f}°"
            else:
                note = self._faults[topic] or ("no leader in sight" if post else "")
            title = f"What {post.name} sees" if post else topic
            self._handles[topic].label = f"{title}: {note}" if note else title
            self._handles[topic].visible = True

    def _cameras(self) -> Iterator[tuple[str, Post | None]]:
        """Each one's topic, and the follower whose frames those are."""
        for topic in self._timeline.named(*IMAGES)[:MAX_CAMERAS]:
            if topic in self._posts or not topic.endswith("/camera/stack"):
                yield topic, self._posts.get(topic)

    def _sighting(self, post: Post, image: Decoded, time: int) -> complex | None:
        """The leader's place in that frame, or in one just before it."""
        recent = self._timeline.before(f"/{post.name}/leader_pose", time, 60)
        for _, seen in recent:
            if 0 <= _stamp(image) - _stamp(seen) < SIGHTING_TOLERANCE:
                return complex(seen.pose.position.x, seen.pose.position.y)
        return None

    def _draw(self, topic: str, post: Post | None) -> None:
        image, leader, old = self._drawn[topic]
        self._faults[topic] = ""
        try:
            picture = picture_of(image, post, leader)
        except TandemError as error:
            self._faults[topic] = str(error)
            picture = np.zeros((1, WIDTH, 3), np.uint8)
        if old:
            picture = picture // 4 + 160
        if topic in self._handles:
            self._handles[topic].image = picture
            return
        with self._folder:
            self._handles[topic] = self._gui.add_image(picture, format="jpeg")


def picture_of(image: Decoded, post: Post | None, leader: complex | None) -> np.ndarray:
    """RGB, `WIDTH` wide."""
    pixels = rgb_of(image)
    if post and post.images.endswith("/stack"):
        pixels = pixels[-post.camera.height :]  # its newest frame
    zoom = WIDTH / pixels.shape[1]
    size = WIDTH, int(np.clip(zoom * len(pixels), 1, 4 * WIDTH))
    picture = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if post and leader is not None and not post.follows_person:
        corners = WIDTH / post.camera.width * (box_round(post, leader) + 0.5)
        top_left, bottom_right = corners.clip(-9999, 9999).astype(int).tolist()
        cv2.rectangle(picture, top_left, bottom_right, GREEN, 3)
    return picture


def box_round(post: Post, leader: complex) -> np.ndarray:
    """The top left and bottom right pixels of a leader at that place."""
    camera = post.camera
    radius, height = post.leader_size
    ring = leader + radius * np.exp(1j * np.linspace(0, math.tau, 24))
    points = np.column_stack([*np.tile([ring.real, ring.imag], 2), np.repeat([0, height], 24)])
    rays = (points - camera.position) @ camera.axes
    middle = (np.array([camera.width, camera.height]) - 1) / 2
    pixels = middle + camera.focal_length * rays[:, :2] / rays[:, 2:].clip(1e-3)
    return np.array([pixels.min(axis=0), pixels.max(axis=0)])


def _stamp(message: Decoded) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / SECOND
