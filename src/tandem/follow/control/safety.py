"""The rules that no network can overrule: when a follower is blind, reverses or searches."""

import math
import zlib
from collections import deque
from enum import Enum

import cv2
import numpy as np

from tandem.follow.task.definition import Task

KEEP_CLEAR = 0.35
"""The room between the rims within which a follower goes no nearer, as a share of both radii."""
LEAST_STRUCTURE, MOST_NOISE = 3.5, 36.0
"""Grey levels: of the boldest feature that is more than a few pixels wide, and of the noise."""
NOISE_QUANTILE, TWIST_PER_NOISE, BUFFERS = 0.6, 1.68, 8
FROZEN_SECONDS, FROZEN_METRES, FROZEN_RADIANS = 0.33, 0.008, 0.04
"""A picture that stays the same for this long, while the robot moves or turns so far, is frozen."""
REVERSE_METRES, OUTRUN_METRES = 0.3, 0.08
"""How far a follower reverses at a stretch, and how much further than its leader could have. Both
grow with a top speed of over 0.1 m/s."""
SEARCH_SECONDS, SEARCH_RATE = 6.0, 0.6


class State(Enum):
    """Why a follower does what it does."""

    FOLLOWING = "following"
    TOO_CLOSE = "not driving forwards: the leader is too close"
    REVERSED = "not reversing: it has backed far enough"
    BLOCKED = "stopped: something is between it and the leader"
    SEARCHING = "no leader in view: turning to look for it"
    WAITING = "stopped: no leader in view"
    BLANK = "stopped: the image is blank; the camera may be covered or in the dark"
    NOISY = "stopped: the image is mostly noise"
    FROZEN = "stopped: the image is frozen; it has not changed while the robot moved"

    @property
    def blind(self) -> bool:
        return self in (State.BLANK, State.NOISY, State.FROZEN)

    @property
    def standing(self) -> bool:
        """Whether a leader that drove on would leave it behind."""
        return self not in (State.FOLLOWING, State.TOO_CLOSE, State.REVERSED)


def nearest_gap(task: Task) -> float:
    """Within it, a follower does not drive towards its leader."""
    return (1 + KEEP_CLEAR) * task.contact_gap


def image_fault(frame: np.ndarray) -> State | None:
    """BLANK or NOISY, if so. The shading of a covered lens is too smooth to count as structure."""
    pixels = frame.astype(np.float32)
    # Only noise changes along both axes at once, between neighbouring pixels.
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
    twist = even[::2, ::2] - even[1::2, ::2] - even[::2, 1::2] + even[1::2, 1::2]
    # np.quantile gives the same, in several times as long.
    rank, share = divmod(NOISE_QUANTILE * (twist.size - 1), 1)
    ranks = [int(rank), int(rank) + 1]
    low, high = np.partition(np.abs(twist), ranks, axis=None)[ranks].tolist()
    noise = (low + share * (high - low)) / TWIST_PER_NOISE
    coarse = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    # The few boldest are left out, as hot pixels and chance would be among them.
    features = np.abs(coarse - cv2.blur(coarse, (3, 3)))[1:-1, 1:-1].ravel()
    structure = float(np.partition(features, -4)[-4])
    if noise > MOST_NOISE or structure < max(LEAST_STRUCTURE, noise):
        return State.NOISY if noise > 8 else State.BLANK
    return None


class CameraWatch:
    """Whether a stream of frames can be believed."""

    def __init__(self) -> None:
        # Several, since a stuck driver may go round its buffers.
        self._recent: deque[int] = deque(maxlen=BUFFERS)
        self._since_change = np.zeros(3)
        self._frozen = False

    def fault(
        self, frame: np.ndarray, distance: float, turn: float, seconds: float
    ) -> State | None:
        """`frame` comes after the robot was told to go `distance` and `turn`, in `seconds`."""
        if (checksum := zlib.crc32(frame.tobytes())) in self._recent:
            self._since_change += distance, turn, seconds
            metres, radians, lasted = np.abs(self._since_change)
            moved = metres > FROZEN_METRES or radians > FROZEN_RADIANS
            self._frozen |= bool(moved and lasted > FROZEN_SECONDS)
        else:
            self._recent.append(checksum)
            self._since_change[:], self._frozen = 0, False
        return image_fault(frame) or (State.FROZEN if self._frozen else None)


class ReverseLimit:
    """No camera looks behind, so reversing is rationed. Driving forwards earns it back."""

    def __init__(self, task: Task) -> None:
        self.leaders_speed = -task.leader.speed * min(task.leader.factors[0], 0)
        self._reversed, self._outrun, self.scale = 0.0, 0.0, max(task.max_speed / 0.1, 1)

    @property
    def reached(self) -> bool:
        return max(self._reversed / REVERSE_METRES, self._outrun / OUTRUN_METRES) >= self.scale

    def move(self, distance: float, seconds: float) -> None:
        # Standing earns nothing, or a follower that is wrong about its leader would creep away.
        allowed = self.leaders_speed * seconds if distance else 0.0
        self._reversed = max(self._reversed - distance, 0)
        self._outrun = max(self._outrun - distance - allowed, 0)


class Search:
    """Turning on the spot for a leader that has gone. `aside` is its bearing from its place."""

    def __init__(self, task: Task, aside: float) -> None:
        self._rate = min(SEARCH_RATE / (1 + 2 * task.robot.delay), task.robot.max_turn_rate)
        side = math.copysign(1, aside)
        if abs(aside) > math.radians(task.camera.fov_deg / 4):
            self._pause, degrees = 0.2, [90]
        else:  # It did not leave by a side, so it may be hidden for a moment, or on either.
            self._pause, degrees = 1.0, [45, -45, 0]
        self._headings = deque(side * math.radians(angle) for angle in degrees)
        self._step, self._turned, self._seconds = self._rate * task.period, 0.0, 0.0

    def turn_rate(self, turn: float, seconds: float) -> float:
        """After `seconds` more, in which the robot was told to `turn`."""
        self._seconds += seconds
        if not self._pause < self._seconds < self._pause + SEARCH_SECONDS:
            return 0.0
        self._turned += turn
        if self._headings and abs(self._headings[0] - self._turned) < self._step:
            self._headings.popleft()
        return (
            math.copysign(self._rate, self._headings[0] - self._turned) if self._headings else 0.0
        )
