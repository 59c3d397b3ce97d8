"""Each camera's picture at some time. A follower's shows where it sees its leader."""

import cmath
import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from tandem.bags.topics import IMAGES
from tandem.errors import TandemError
from tandem.view.description import Description, Post
from tandem.view.timeline import Timeline
from tandem.vision.video.ros_cameras import rgb_of

WIDTH, MOST_CAMERAS = 420, 16
GREEN = (40, 220, 60)


def cameras_of(timeline: Timeline, run: Description) -> Iterator[tuple[str, str, Post | None]]:
    """Each one's title and topic, and the follower whose frames those are."""
    posts = {post.images: post for post in run.posts}
    for topic in timeline.named(*IMAGES)[:MOST_CAMERAS]:
        if post := posts.get(topic):
            yield f"What {post.name} sees", topic, post
        elif not topic.endswith("/camera/stack"):
            yield topic, topic, None


def sighting_in(timeline: Timeline, post: Post, image: Any, time: int) -> complex | None:
    """The leader's place in the frame that is shown at `time`, or in one just before it."""
    seen = timeline.latest(f"/{post.name}/leader_pose", time)
    if seen and abs(_seconds(seen) - _seconds(image)) < 0.11:
        return complex(seen.pose.position.x, seen.pose.position.y)
    return None


def picture_of(image: Any, post: Post | None, leader: complex | None) -> np.ndarray:
    """RGB, `WIDTH` wide. One that cannot be read is replaced by the reason."""
    try:
        pixels = rgb_of(image)
    except TandemError as error:
        return _captioned(np.zeros((40, WIDTH, 3), np.uint8), str(error))
    if post:
        pixels = pixels[-post.camera.height :]  # the newest of a stack
    zoom = WIDTH / pixels.shape[1]
    size = WIDTH, int(np.clip(zoom * len(pixels), 1, 4 * WIDTH))
    picture = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if not post:
        return picture
    if leader is None:
        return _captioned(picture, "no leader in sight")
    corners = (zoom * (box_round(post, leader) + 0.5)).clip(-9999, 9999).astype(int).tolist()
    cv2.rectangle(picture, corners[0], corners[1], GREEN, 3)
    return _captioned(picture, f"{abs(leader):.3f} m, {math.degrees(cmath.phase(leader)):+.1f} deg")


def box_round(post: Post, leader: complex) -> np.ndarray:
    """The top left and bottom right pixels of a leader at that place."""
    camera, (radius, height) = post.camera, post.leader_size
    ring = leader + radius * np.exp(1j * np.linspace(0, math.tau, 24))
    points = np.column_stack([*np.tile([ring.real, ring.imag], 2), np.repeat([0, height], 24)])
    rays = (points - camera.position) @ camera.axes
    middle = (np.array([camera.width, camera.height]) - 1) / 2
    pixels = middle + camera.focal_length * rays[:, :2] / rays[:, 2:].clip(1e-3)
    return np.array([pixels.min(axis=0), pixels.max(axis=0)])


def _captioned(picture: np.ndarray, text: str) -> np.ndarray:
    picture[:36] //= 3
    cv2.putText(picture, text, (8, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255,) * 3, 2, cv2.LINE_AA)
    return picture


def _seconds(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9
