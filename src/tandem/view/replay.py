"""A bag on the page, with a time slider. Nothing here can reach a robot: there is no ROS in it."""

import math
import threading
import time
from typing import Any

import viser

from tandem.bags.reader import Bag
from tandem.errors import TandemError
from tandem.util.meter import meter
from tandem.view.description import stored_description
from tandem.view.page import Page
from tandem.view.server import Server
from tandem.view.status import SILENCE, Level, Status, statuses_at
from tandem.view.timeline import SECOND, SHOWN, Timeline

PERIOD = 0.05
PAUSE_AT_END = 1.0
MAX_MESSAGES = 10_000_000
SPEEDS = ("0.25", "0.5", "1", "2", "4", "8")


def timeline_of(bag: Bag) -> Timeline:
    if not (shown := bag.named(*SHOWN)):
        raise TandemError(
            f"{bag.path} has {bag.contents()}; the page shows ROS's images, markers, poses, "
            "odometry, commands and diagnostics"
        )
    if (count := sum(bag.counts[name] for name in shown)) > MAX_MESSAGES:
        raise TandemError(
            f"{bag.path} has {count:,} messages to show, over the limit of {MAX_MESSAGES:,}; "
            "give one of its files, or cut it with `ros2 bag convert`"
        )
    timeline = Timeline(bag)
    for message in meter(bag.messages(shown), total=count):
        timeline.add(message)
    return timeline


class Replay:
    def __init__(self, server: Server, bag: Bag, timeline: Timeline) -> None:
        run = stored_description(bag.metadata, bag.path)
        self.seconds = (timeline.end - timeline.start) / SECOND
        self._server = server
        self._timeline = timeline
        self._position = 0.0
        # Nodes report once a real second, which a fast simulation's clock makes into many.
        self._timeout = math.inf if run.simulated else SILENCE
        self._page = Page(server, timeline, run)
        server.title = f"{bag.path.name}: {run.title}" if run.title else bag.path.name
        with self._page.controls:
            # viser's annotations make a handle's value read-only, though it is not.
            end = max(math.ceil(100 * self.seconds), 1) / 100
            self._slider: Any = server.gui.add_slider("Seconds", 0.0, end, 0.01, 0.0)
            self._playing: Any = server.gui.add_checkbox("Playing", True)
            self._speed = server.gui.add_dropdown("Speed", SPEEDS, initial_value="1")
        self._slider.on_update(self._on_slider)

    def play(self, ended: threading.Event) -> None:
        """It goes round and round, while a browser is open. Moving the slider pauses it."""
        before = time.monotonic()
        while not ended.wait(PERIOD):
            now = time.monotonic()
            # On the thread that hears the slider, or it could undo a move just made.
            self._server.get_event_loop().call_soon_threadsafe(self._advance, now - before)
            before = now
            shown = self._timeline.start + round(SECOND * min(self._position, self.seconds))
            self._page.show(shown, statuses_at(self._timeline, shown, self._timeout))
            self._server.set_status(Status(Level.STALE, f"A recording of {self.seconds:.1f} s."))

    def _advance(self, seconds: float) -> None:
        if self._playing.value and self._server.get_clients():
            later = self._position + seconds * float(self._speed.value)
            self._position = 0.0 if later > self.seconds + PAUSE_AT_END else later
            self._slider.value = round(min(self._position, self.seconds), 2)

    async def _on_slider(self, event: viser.GuiEvent) -> None:
        if not event.client:
            return
        self._position = self._slider.value
        if self._playing.value:
            self._playing.value = False
            # Earlier times may still be on their way to that browser, and would move its slider.
            self._server.send_prop(self._slider, "value", self._position)
