"""What a person asks of a robot: one short move, or keys that are held down."""

import math
import os
import re
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from tandem.robots.motion import STILL, Velocity

FIRST_REPEAT, NEXT_REPEAT = 0.7, 0.15
"""Seconds that a press lasts. A terminal tells of no release: it repeats a key that is held, after
up to 0.66 s and then about 30 times a second."""
KEYS = {
    "w": (1, 0, 0),
    "s": (-1, 0, 0),
    "a": (0, 0, 1),
    "d": (0, 0, -1),
    "q": (1, 0, 1),
    "e": (1, 0, -1),
    "z": (0, 1, 0),
    "c": (0, -1, 0),
}
ARROWS = {"A": "w", "B": "s", "D": "a", "C": "d"}
HELP = (
    "Hold a key: w and s, or the arrows, to drive; a and d to turn; q and e for both; z and c "
    "sideways.\n+ and - change the pace, any other key stops, and x or Ctrl-C ends."
)
SPEED_STEP = 1.25
"""The factor of each + or -."""
MAX_SPEED_STEPS = 10


class Hand(Protocol):
    """A source of manual commands."""

    outlasts_stops: bool
    """It waits while the robot is stopped. If not, that ends it."""

    def velocity(self, now: float) -> Velocity | None:
        """At `now` seconds. None once it has finished."""

    def forget(self) -> None:
        """The robot is stopped, so what was asked until now must never move it."""


class Nudge:
    outlasts_stops = False

    def __init__(self, velocity: Velocity, seconds: float) -> None:
        self._velocity = velocity
        self._seconds = seconds
        self._until = math.inf

    def velocity(self, now: float) -> Velocity | None:
        self._until = min(self._until, now + self._seconds)
        return self._velocity if now < self._until else None

    def forget(self) -> None:
        self._until = -math.inf


class Keys:
    """Reads the terminal `descriptor`. The robot moves only while a key is down."""

    outlasts_stops = True

    def __init__(self, descriptor: int, speed: float, turn_rate: float) -> None:
        self._descriptor = descriptor
        self._full = (speed, speed, turn_rate)
        self._key = ""
        self._until = -math.inf
        self._faster = 0
        self._ended = False

    def velocity(self, now: float) -> Velocity | None:
        for key in self._pressed():
            self._faster += (key in "+=") - (key == "-")
            self._faster = min(max(self._faster, -MAX_SPEED_STEPS), MAX_SPEED_STEPS)
            repeated = key == self._key and now < self._until
            self._key = key
            self._until = now + (NEXT_REPEAT if repeated else FIRST_REPEAT)
        if self._ended:
            return None
        if self._key not in KEYS or now >= self._until:
            return STILL
        ways = zip(KEYS[self._key], self._full, strict=True)
        return Velocity(*(way * full * SPEED_STEP**self._faster for way, full in ways))

    def forget(self) -> None:
        self._pressed()
        self._key = ""

    def _pressed(self) -> list[str]:
        if not select.select([self._descriptor], [], [], 0)[0]:
            return []
        try:
            typed = os.read(self._descriptor, 65536).decode("latin-1")
        except OSError:  # the terminal has gone
            typed = ""
        # A whole escape sequence is one key, or its last letter would pass for another.
        found = re.findall(r"\x1b[\[O][0-9;]*(.)|(.)", typed, re.DOTALL)
        keys = [plain.lower() or ARROWS.get(escaped, " ") for escaped, plain in found]
        self._ended |= not keys or "x" in keys or "\x04" in keys
        return keys


@contextmanager
def key_by_key(descriptor: int) -> Iterator[None]:
    """Within the block, the terminal passes each key on at once, and shows none."""
    before = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal has gone
            termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)
