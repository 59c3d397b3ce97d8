"""The report of a run on ROS: scores, errors over time, paths, and what the nodes said."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tandem.follow.task.scorecard import Score, score_table
from tandem.follow.task.team import Team
from tandem.robots.occupancy import read_map
from tandem.robots.trails import Trails
from tandem.util.pages import Page
from tandem.view.colours import robot_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_EVENTS = 200
_ERRORS = ("gap error (mm)", 1000), ("bearing error (degrees)", np.degrees(1))


class RunLog:
    """What the report shows, in bounded memory."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.paths = Trails(team.robots)
        self._errors = [Trails(["seconds", "errors"]) for _ in team.robots[1:]]
        self.events: list[tuple[str, str, str]] = []
        self.events_left_out = 0
        self.seconds = 0.0

    def add(self, seconds: float, poses: np.ndarray, errors: np.ndarray) -> None:
        self.paths.add(poses)
        for follower, own in enumerate(errors):
            self.add_errors(seconds, follower, own)

    def add_errors(self, seconds: float, follower: int, errors: np.ndarray) -> None:
        self.seconds = max(self.seconds, seconds)
        self._errors[follower].add(np.array([(seconds, 0), errors]))

    def add_event(self, seconds: float, node: str, message: str) -> None:
        if len(self.events) < MOST_EVENTS:
            self.events.append((node, f"{seconds:.1f}", message))
        else:
            self.events_left_out += 1

    def errors(self, follower: int) -> tuple[np.ndarray, np.ndarray]:
        """The times, and the errors (times, 2)."""
        times, errors = (np.reshape(v, (-1, 2)) for v in self._errors[follower].paths().values())
        return times[:, 0], errors


def write_run_report(
    path: Path,
    log: RunLog,
    verdict: str,
    how: str,
    scores: Mapping[str, Score],
    contacts: int | None,
) -> None:
    """`how` says who measured."""
    task = log.team.task
    page = Page(f"Follow run: {verdict}")
    followers = ", ".join(dict.fromkeys(own.robot.name for own in log.team.tasks))
    page.text(
        f"{followers} behind {task.leader_robot.name}. Camera: {task.camera}, a frame every "
        f"{1000 * task.period:g} ms. Goal at the start: the leader {task.formation.gap:g} m away, "
        f"at a bearing of {task.formation.angle_deg:g} degrees. Everything here is {how}."
    )
    if scores:
        touched = "" if contacts is None else f" Contacts with robots or walls: {contacts}."
        page.text(f"It ran for {log.seconds:.1f} s.{touched}")
        page.table(*score_table(scores))
        page.figure(_plots(log), "Errors are positive when the leader is too far, or to the left.")
    if log.events:
        page.text("Each node's warnings and errors, and when they ended:")
        page.table(("Node", "Seconds", "State"), log.events)
    if log.events_left_out:
        page.text(f"{log.events_left_out:,} later ones are left out.")
    page.write(path)


def _plots(log: RunLog) -> "Figure":
    from matplotlib.figure import Figure

    names = log.team.robots
    paths = log.paths.paths()
    mapped = bool(paths[names[0]])
    figure = Figure((11, 5))
    panels = figure.subplot_mosaic(
        [[label, *["paths"] * mapped] for label, _ in _ERRORS], gridspec_kw={"hspace": 0.3}
    )
    for follower, name in enumerate(names[1:]):
        seconds, errors = log.errors(follower)
        if not len(seconds):
            continue
        unmeasured = np.flatnonzero(np.diff(seconds) > max(1.0, 5 * np.ptp(seconds) / len(seconds)))
        seconds, errors = (np.insert(v, unmeasured + 1, np.nan, axis=0) for v in (seconds, errors))
        for (label, unit), values in zip(_ERRORS, errors.T, strict=True):
            colour = robot_colour(follower + 1)
            panels[label].plot(seconds, unit * values, linewidth=0.8, color=colour, label=name)
            panels[label].set(xlabel="seconds", ylabel=label)
    axes = panels["paths" if mapped else _ERRORS[0][0]]
    if mapped:
        _draw_floor(axes, log.team)
        axes.plot(*log.team.task.course.path.points.T, color="0.85", linewidth=4, label="course")
        for index, name in enumerate(names):
            axes.plot(*np.transpose(paths[name]), color=robot_colour(index), label=name)
        axes.set(aspect="equal", adjustable="datalim", xlabel="x (m)", ylabel="y (m)")
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=7, frameon=False)
    return figure


def _draw_floor(axes: "Axes", team: Team) -> None:
    """Walls and obstacles, without widening the view beyond the robots' paths."""
    from matplotlib.patches import Rectangle

    walls = read_map(Path(team.map)).rectangles.tolist() if team.map else []
    crates = [(crate.x, crate.y, 0, crate.size, crate.size) for crate in team.obstacles]
    for x, y, yaw, length, width in *walls, *crates:
        corner = x - length / 2, y - width / 2
        angle = float(np.degrees(yaw))
        shape = Rectangle(corner, length, width, angle=angle, rotation_point="center", color="0.4")
        axes.add_artist(shape)
