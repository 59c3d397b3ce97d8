"""The viewer node: the run's live page. All that it ever sends is a stop."""

import json
import math
import os
import select
import sys
import time
from typing import Any

from tandem.bags.topics import IMAGES, Topic
from tandem.errors import TandemError
from tandem.nodes.base import STANDING, TandemNode
from tandem.nodes.stopping.announce import TeamStop
from tandem.nodes.watching.listener import CLOCK, Listener
from tandem.safety.stop_file import ros_domain
from tandem.settings import Settings
from tandem.util.pages import open_in_browser
from tandem.view.description import Description
from tandem.view.page import Page
from tandem.view.server import Server
from tandem.view.status import SILENCE, VERDICT, Level, Status, statuses_at
from tandem.view.timeline import DIAGNOSTICS, ESTIMATES, LARGE, SECOND, SHOWN, Timeline

PERIOD = 0.1
CONFIRMATION_TIMEOUT = 2.5
"""Seconds. Nodes give their status at each change, and once a second."""
KILLED = Status(Level.ERROR, "The run has ended with no result: its process was killed.")
VIEWER_FAILED = Status(Level.ERROR, "The viewer has failed, and the run goes on without it.")
ENDED = Status(Level.STALE, "The run has ended. It was interrupted, or its log says why.")


class ViewerParameters(Settings):
    listen: str = ""
    """PORT, HOST or HOST:PORT. Empty is 127.0.0.1, at the first free port from 8080."""
    run: Description = Description()
    """What the page needs besides the topics."""
    verdict_on_stdin: bool = False
    """Set by `tandem run`, which writes the run's verdict there as it ends."""


class ViewerNode(TandemNode[ViewerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__("viewer", ViewerParameters, **options)
        run = self.settings.run
        self._stop = TeamStop(self)
        self._stops = 0
        self._stopped_at = 0
        self._timeline = Timeline()
        self._diagnostics = Timeline()  # by real time, which goes on when a simulation hangs
        self._clock_heard = time.monotonic()
        self._server = Server(self.settings.listen)
        self._server.title = run.title or "Tandem"
        self._server.offer_stop(self.create_guard_condition(self._on_stop).trigger)
        self._page = Page(self._server, self._timeline, run)
        self._listener = Listener(self, run.simulated, self._depth)
        self.get_logger().info(f"watch at {self._server.url}")
        open_in_browser(self._server.url)
        os.nice(10)  # only now, or the browser would inherit it
        self.every(PERIOD, self._show)

    def finish(self) -> None:
        self._receive()
        statuses = statuses_at(self._diagnostics, time.monotonic_ns(), timeout=math.inf)
        verdict = next((one for one in statuses.values() if VERDICT in one.flags), ENDED)
        if self.settings.verdict_on_stdin:
            verdict = _verdict_from_stdin()
        self._server.end(verdict)

    def _depth(self, topic: Topic) -> int:
        """A follower's own camera is left alone, since its frames are on `camera/stack`."""
        posts = self.settings.run.posts
        if topic.kind in IMAGES and posts and not topic.name.startswith("/overhead/"):
            return any(topic.name == post.images for post in posts)
        if topic.kind in LARGE:
            return 1
        wanted = topic.name == CLOCK or (topic.kind in SHOWN and topic.kind not in ESTIMATES)
        return 200 if wanted else 0

    def _on_stop(self) -> None:
        """Real robots stay stopped after this run, as by `tandem stop`."""
        self._stops += 1
        self._stopped_at = time.monotonic_ns()
        try:
            self._stop.pull(keep=not self.settings.run.simulated)
        except TandemError as error:
            self.get_logger().error(f"a restart will forget this stop: {error}")
        self.get_logger().warning(f"stopped from the page, until {_release_command()}")

    def _receive(self) -> None:
        self._listener.discover()
        now = time.monotonic_ns()
        for message in self._listener.take():
            if message.topic.name == CLOCK:
                self._clock_heard = time.monotonic()
            elif message.topic.kind == DIAGNOSTICS:
                self._diagnostics.add(message._replace(time=now))
            else:
                self._timeline.add(message)

    def _show(self) -> None:
        self._receive()
        statuses = statuses_at(self._diagnostics, time.monotonic_ns())
        stalled = time.monotonic() - self._clock_heard if self.settings.run.simulated else 0.0
        self._server.set_status(self._summary(statuses, stalled), self._stops)
        self._page.show(self._listener.time, statuses, stalled)

    def _summary(self, statuses: dict[str, Status], stalled: float) -> Status:
        """The one thing that the person watching most needs to know."""
        if self._stop.held and self._stops and (missing := self._unconfirmed(statuses)):
            if time.monotonic_ns() - self._stopped_at < CONFIRMATION_TIMEOUT * SECOND:
                return Status(Level.WARN, "Stopping…")
            return Status(Level.ERROR, f"The stop was not confirmed by {missing}.")
        if not statuses:
            return Status(Level.STALE, "Waiting for the run.")
        if stalled > SILENCE:
            return Status(Level.ERROR, f"The simulation has not advanced for {stalled:.0f} s.")
        if self._stop.held:
            return Status(Level.WARN, f"Stopped. To go on, run: {_release_command()}")
        name, worst = max(statuses.items(), key=lambda item: item[1].level)
        if worst.level == Level.OK:
            return Status(Level.OK, "Live.")
        return Status(min(worst.level, Level.ERROR), f"{name}: {worst.message}")

    def _unconfirmed(self, statuses: dict[str, Status]) -> str:
        """Who has yet to say, since Stop was pressed, that they stand."""
        drivers = self._stop.confirmations
        if drivers.confirmed or drivers.unconfirmed:
            missing = ", ".join(drivers.unconfirmed)
            return missing and f"{missing}, which may still move: switch off what does"
        simulated = self.settings.run.simulated
        for name, status in statuses.items():
            answers = status.time > self._stopped_at and STANDING.key in status.flags
            if answers and (name.endswith("simulator") or not simulated):
                return ""
        return "the simulator" if simulated else "any node"


def _verdict_from_stdin() -> Status:
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    if not readable:
        return VIEWER_FAILED
    line = sys.stdin.readline()
    return Status(*json.loads(line)) if line else KILLED


def _release_command() -> str:
    domain = "" if ros_domain() == "0" else f"ROS_DOMAIN_ID={ros_domain()} "
    return f"{domain}tandem stop --release"
