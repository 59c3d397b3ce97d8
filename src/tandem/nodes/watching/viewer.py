"""The viewer node: the run's live page. All that it ever sends is a stop."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from html import escape
from typing import Any

from tandem.bags.topics import IMAGES, Topic
from tandem.errors import TandemError
from tandem.nodes.base import TandemNode
from tandem.nodes.stopping.hold import Stop
from tandem.nodes.watching.listener import CLOCK, Listener
from tandem.safety.stop_file import keep_stop, ros_domain
from tandem.settings import Settings
from tandem.view.description import Description
from tandem.view.page import Page
from tandem.view.server import Server
from tandem.view.timeline import LARGE, ODOMETRY, SHOWN, Timeline

PERIOD = 0.1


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
        self._stop, self._told = Stop(self), self.create_guard_condition(self._stop_team)
        self._server, self._timeline = Server(self.settings.listen), Timeline()
        self._page = Page(self._server, self._timeline, run)
        with self._page.controls:
            self._button = self._server.gui.add_button("Stop the robots", color="red")
            self._note = self._server.gui.add_html("")
        self._button.on_click(lambda _: self._on_click())
        self._listener = Listener(self, run.simulated, self._depth)
        self.get_logger().info(f"watch at {self._server.url}")
        self._server.open_in_browser()
        os.nice(10)  # only now, or the browser would inherit it
        self.every(PERIOD, self._show)

    def finish(self) -> None:
        self._button.disabled = True
        line = sys.stdin.readline() if self.settings.verdict_on_stdin else ""
        self._say(json.loads(line)[1] if line else "The run has ended.")
        self._server.flush()
        self._server.stop()

    def _depth(self, topic: Topic) -> int:
        """A follower's own camera is left alone, since its frames are on `camera/stack`."""
        posts = self.settings.run.posts
        if topic.kind in IMAGES and posts and not topic.name.startswith("/overhead/"):
            return any(topic.name == post.images for post in posts)
        if topic.kind in LARGE:
            return 1
        return 200 * (topic.name == CLOCK or (topic.kind in SHOWN and topic.kind != ODOMETRY))

    def _on_click(self) -> None:
        """On the server's thread. Real robots stay stopped after this run, as by `tandem stop`."""
        self._told.trigger()
        if not self.settings.run.simulated:
            with suppress(TandemError):  # which the command tells of
                keep_stop(True)
            command = [sys.executable, "-P", "-m", "tandem", "stop"]
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2, start_new_session=True)

    def _stop_team(self) -> None:
        self._stop.pull()
        self.get_logger().warning(f"stopped from the page, until {self._release}")

    @property
    def _release(self) -> str:
        return f"ROS_DOMAIN_ID={ros_domain()} " * (ros_domain() != "0") + "tandem stop --release"

    def _say(self, text: str) -> None:
        self._note.content = f'<div style="font-size: 13px; padding: 0 1em">{escape(text)}</div>'

    def _show(self) -> None:
        self._listener.discover()
        for message in self._listener.take():
            if message.topic.name != CLOCK:
                self._timeline.add(message)
        self._say(f"Stopped. To go on, run: {self._release}" * self._stop.held)
        self._page.show(self._listener.time)
