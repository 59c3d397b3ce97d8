"""A bag on the page, with a time slider. Nothing here can reach a robot: there is no ROS in it."""

import threading
import time
from typing import Any

from tandem.bags.reader import Bag
from tandem.errors import TandemError
from tandem.util.meter import meter
from tandem.view.description import stored_description
from tandem.view.page import Page
from tandem.view.server import Server
from tandem.view.timeline import SHOWN, Timeline

PERIOD = 0.05
MOST_MESSAGES = 10_000_000
SPEEDS = ("0.25", "0.5", "1", "2", "4", "8")


def timeline_of(bag: Bag) -> Timeline:
    shown = bag.named(*SHOWN)
    if not shown:
        found = (
            ", ".join(sorted({topic.kind for topic in bag.topics.values()})[:8]) or "no messages"
        )
        raise TandemError(
            f"{bag.path} has {found}; the page shows images, markers, poses, odometry, commands "
            "and diagnostics"
        )
    if (count := sum(bag.counts[name] for name in shown)) > MOST_MESSAGES:
        raise TandemError(
            f"{bag.path} has {count:,} messages to show, over the limit of {MOST_MESSAGES:,}; "
            "give one of its files, or cut it with `ros2 bag convert`"
        )
    timeline = Timeline(bag)
    for message in meter(bag.messages(shown), total=count):
        timeline.add(message)
    return timeline


class Replay:
    def __init__(self, server: Server, bag: Bag, timeline: Timeline) -> None:
        run = stored_description(bag.metadata, bag.path)
        self._timeline, self.seconds = timeline, (timeline.end - timeline.start) / 1e9
        self._page = Page(server, timeline, run.model_copy(update={"title": bag.path.name}))
        with self._page.controls:
            gui = server.gui
            self._slider: Any = gui.add_slider(
                "Seconds", 0.0, max(round(self.seconds, 2), 0.01), 0.01, 0.0
            )
            self._playing: Any = gui.add_checkbox("Playing", True)
            self._speed = gui.add_dropdown("Speed", SPEEDS, initial_value="1")
        self._server, self._position = server, 0.0
        self._slider.on_update(self._on_slider)

    def play(self, ended: threading.Event) -> None:
        """It goes round and round, while a browser is open. Moving the slider pauses it."""
        shown, before = None, time.monotonic()
        while not ended.wait(PERIOD):
            now = time.monotonic()
            # On the thread that hears the slider, or it could undo a move just made.
            self._server.get_event_loop().call_soon_threadsafe(self._advance, now - before)
            before = now
            if shown != (position := min(self._position, self.seconds)):
                self._page.show(self._timeline.start + round(1e9 * (shown := position)))

    def _advance(self, seconds: float) -> None:
        if self._playing.value and self._server.get_clients():
            later = self._position + seconds * float(self._speed.value)
            self._position = 0.0 if later > self.seconds + 1 else later
            self._slider.value = round(min(self._position, self.seconds), 2)

    async def _on_slider(self, event: object) -> None:
        if getattr(event, "client", None):
            self._playing.value, self._position = False, self._slider.value
