"""Whether a follower can believe its camera: blank, noisy and frozen images."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.control.states import FollowState
from tandem.follow.task.definition import Task
from tandem.robots.motion import STILL, Velocity
from tandem.vision.frames import grey

LEAST_STRUCTURE = 3.5
"""Grey levels of the boldest feature that is more than a few pixels wide."""
MOST_NOISE = 36.0
VISIBLE_NOISE = 8.0
"""Grey levels. With less noise than this, an image without features is called blank."""
NOISE_QUANTILE = 0.6
QUANTILE_PER_NOISE = 1.68
"""That quantile of a 2 x 2 checkerboard filter's magnitude, for Gaussian noise of 1."""
SHRINK = 4
"""Features and motion are judged in an image that is this many times smaller."""

LEAST_SHIFT = 0.3
"""Pixels by which some part of the image must move for the image to count as changed."""
WINDOW = (3, 3)
GRADIENT_FLOOR = 3.0
"""Grey levels per pixel of the small image. Fainter edges count for less."""
CHANCE_CHANGE = 0.3
"""The most that noise seems to change an edge's grey levels by, as a share of that noise."""
COMPRESSION_NOISE = 4.0
"""Grey levels. A codec's errors are smooth, so the estimate of the noise misses them."""
FROZEN_SECONDS = 0.33
AVERAGED_SECONDS = 0.2
"""The time constant of the mean command, since a single one may be an answer to noise."""
VISIBLE_TRAVEL = 0.05
"""A change of this share of the distance to the leader must show in the image."""
VISIBLE_TURN = 0.04
"""So must a turn of this many radians."""
TRUSTED_ROOM = 0.3
"""The share of the room to its leader that a follower drives on an image that does not change."""
FADE_SECONDS = 1.0
"""It then slows to a stop in this time."""
STUCK_SHIFT = 2.0
"""Pixels. The image of a robot whose wheels slip against something shakes by less than this."""
BEHIND = 1.05
"""With its leader further off than this share of the gap, a follower is trying to catch up."""


def image_fault(frame: np.ndarray) -> FollowState | None:
    """BLANK or NOISY, if so. The shading of a covered lens is too smooth to count as structure."""
    return SmallImage(frame).fault


class SmallImage:
    """A frame, in grey and shrunk."""

    def __init__(self, frame: np.ndarray) -> None:
        pixels = (frame if frame.ndim == 2 else grey(frame)).astype(np.float32)
        self.noise = _noise(pixels)
        small = cv2.resize(pixels, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
        self._pixels = small
        self._smooth = cv2.GaussianBlur(small - small.mean(), (5, 5), 1)

    @property
    def fault(self) -> FollowState | None:
        features = np.abs(self._pixels - cv2.blur(self._pixels, (3, 3)))[1:-1, 1:-1].ravel()
        # The three boldest are left out, as hot pixels and chance would be among them.
        structure = float(np.partition(features, -4)[-4])
        if self.noise > MOST_NOISE or structure < max(LEAST_STRUCTURE, self.noise):
            return FollowState.NOISY if self.noise > VISIBLE_NOISE else FollowState.BLANK
        return None

    def shift_to(self, later: "SmallImage") -> float:
        """The frame's pixels by which the edge that has moved most has moved.

        It is the optical flow along the gradient, less what noise could account for.
        """
        across, down, strength = self._gradients
        change = later._smooth - self._smooth
        flow = cv2.magnitude(cv2.blur(across * change, WINDOW), cv2.blur(down * change, WINDOW))
        flow -= CHANCE_CHANGE * math.hypot(self.noise, COMPRESSION_NOISE) * strength
        return SHRINK * float((flow / (strength**2 + GRADIENT_FLOOR**2)).max())

    @functools.cached_property
    def _gradients(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Across, down, and their root mean square in each window."""
        across, down = (
            cv2.Sobel(self._smooth, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))
        )
        return across, down, np.sqrt(np.abs(cv2.blur(across**2 + down**2, WINDOW)))


class CameraWatch:
    """Finds those faults in a stream of frames, and also commands that have no effect on it.

    An image that stays the same is no proof of a frozen camera: on a bare floor, a leader that
    drives exactly as its follower does looks the same too. But no leader copies each change of
    its follower's speed. So on such an image a follower begins to slow down. If the camera works,
    the leader draws ahead at once, and the follower carries on.
    """

    def __init__(self, task: Task) -> None:
        self._gap = task.formation.gap
        self._trusted_metres = TRUSTED_ROOM * (task.formation.gap - task.contact_gap)
        self._frozen_seconds = FROZEN_SECONDS + task.robot.delay
        self._unchanged: UnchangedImage | None = None
        self._nearly_unchanged: UnchangedImage | None = None
        self._seconds_slowing = 0.0
        self._mean_command = np.zeros(3)

    @property
    def speed_share(self) -> float:
        """The share of its speed that the follower may keep. It falls gently at first."""
        return max(1 - (self._seconds_slowing / FADE_SECONDS) ** 2, 0.0)

    def reset(self) -> None:
        """Forget the commands so far, since the robot did not carry them out."""
        self._unchanged = self._nearly_unchanged = None

    def fault(
        self, frame: np.ndarray, command: Velocity, seconds: float, gap: float | None = None
    ) -> FollowState | None:
        """`frame` comes after `seconds` of `command`. The leader was last seen `gap` m away."""
        self._mean_command += (command - self._mean_command) * min(seconds / AVERAGED_SECONDS, 1)
        small = SmallImage(frame)
        if fault := small.fault:
            self.reset()
            return fault
        gap = gap or self._gap
        frozen = self._is_frozen(small, command, seconds, gap)
        stuck = self._is_stuck(small, command, seconds, gap)
        return FollowState.FROZEN if frozen or stuck else None

    def _is_frozen(self, small: SmallImage, command: Velocity, seconds: float, gap: float) -> bool:
        since = self._unchanged
        if since is None or since.image.shift_to(small) > LEAST_SHIFT:
            guesses = STILL, command, Velocity(*self._mean_command)
            self._unchanged = UnchangedImage(small, guesses)
            self._seconds_slowing = 0.0
            return False
        since.add(command, seconds)
        if abs(since.travel) > self._trusted_metres:
            self._seconds_slowing += seconds
        visible = all(since.differs_visibly(steady, gap) for steady in since.steady_velocities)
        since.suspect |= (visible and since.seconds > self._frozen_seconds) or not self.speed_share
        return since.suspect

    def _is_stuck(self, small: SmallImage, command: Velocity, seconds: float, gap: float) -> bool:
        """Whether it has been told to drive a whole gap to catch up, and the image only shook."""
        since = self._nearly_unchanged
        if since is None or since.image.shift_to(small) > STUCK_SHIFT:
            self._nearly_unchanged = UnchangedImage(small)
            return False
        since.add(command if gap > BEHIND * self._gap else STILL, seconds)
        since.suspect |= abs(since.travel) > self._gap
        return since.suspect


class UnchangedImage:
    """An image, and what the robot has been told to do since it was taken."""

    def __init__(self, small: SmallImage, steady_velocities: Sequence[Velocity] = ()) -> None:
        self.image = small
        self.steady_velocities = steady_velocities
        """Guesses at how the leader was moving then. Keeping to that leaves the image unchanged."""
        self.suspect = False
        """Once set, it stays so for as long as the image does."""
        self.seconds = 0.0
        self.travel = 0j
        self._turn = 0.0

    def add(self, command: Velocity, seconds: float) -> None:
        self.seconds += seconds
        self.travel += complex(command.forward, command.left) * seconds
        self._turn += command.turn * seconds

    def differs_visibly(self, steady: Velocity, gap: float) -> bool:
        """Whether the commands so far should show, behind a leader that kept to `steady`."""
        extra_travel = self.travel - complex(steady.forward, steady.left) * self.seconds
        extra_turn = self._turn - steady.turn * self.seconds
        return abs(extra_travel) > VISIBLE_TRAVEL * gap or abs(extra_turn) > VISIBLE_TURN


def _noise(pixels: np.ndarray) -> float:
    """Its standard deviation. Only noise changes along both axes between neighbouring pixels."""
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
    checkerboard = even[::2, ::2] - even[1::2, ::2] - even[::2, 1::2] + even[1::2, 1::2]
    rank = round(NOISE_QUANTILE * (checkerboard.size - 1))  # np.quantile takes several times longer
    return float(np.partition(np.abs(checkerboard), rank, axis=None)[rank]) / QUANTILE_PER_NOISE
