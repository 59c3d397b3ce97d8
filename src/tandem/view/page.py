"""The page: a 3D scene, with plots on one side, and decisions, cameras and nodes on the other."""

import time as clock

from tandem.view.cameras import Cameras
from tandem.view.description import Description
from tandem.view.plots import Plots
from tandem.view.scene.shapes import ShapeFinder
from tandem.view.scene.stage import Stage
from tandem.view.server import Server
from tandem.view.status import Status, decisions_html, statuses_html
from tandem.view.timeline import Timeline

PLOT_PERIOD = 0.25
"""Seconds. Each update sends a plot's whole window."""


class Page:
    """Whoever shows it adds their inputs within `controls`, and calls `show` over and over."""

    def __init__(self, server: Server, timeline: Timeline, run: Description) -> None:
        self._server = server
        self._timeline = timeline
        self._run = run
        gui = server.gui
        gui.main_panel.dock_right()
        gui.main_panel.set_width(320)
        self.controls = gui.add_folder(None)
        self._decisions = gui.add_html("")
        self._statuses = gui.add_html("")
        self._cameras = Cameras(gui, gui.add_folder(None), timeline, run)
        self._plots = Plots(server, timeline, run)
        self._shapes = ShapeFinder(timeline, run)
        self._stage = Stage(server)
        self._shown: tuple[int, int] | None = None
        self._plotted: int | None = None
        self._plots_due = 0.0

    def show(self, time: int, statuses: dict[str, Status], stalled: float = 0.0) -> None:
        """`stalled` is the real seconds for which a simulation's `time` has stood still."""
        with self._server.atomic():
            self._statuses.content = _section(statuses_html(statuses))
            self._cameras.show(time, stalled)
            if self._shown != (time, self._timeline.count):
                self._shown = time, self._timeline.count
                self._decisions.content = _section(decisions_html(self._timeline, self._run, time))
                self._stage.show(self._shapes.at(time))
            if time != self._plotted and clock.monotonic() > self._plots_due:
                self._plotted = time
                self._plots.show(time)
                self._plots_due = clock.monotonic() + PLOT_PERIOD
        self._stage.aim_cameras()


def _section(html: str) -> str:
    return html and f'<div class="tandem-section">{html}</div>'
