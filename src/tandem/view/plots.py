"""The page's plots over time. They show every sample, and a gap wherever samples are missing."""

import cmath
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import viser

from tandem.bags.decoding import Decoded
from tandem.bags.topics import VELOCITIES
from tandem.view.colours import css, robot_colour
from tandem.view.description import Description, Post
from tandem.view.server import Server
from tandem.view.timeline import NUMBER, SECOND, Timeline

WINDOW = 30 * SECOND
MIN_WINDOW = 5 * SECOND
MAX_PLOTS = 12
MAX_POSE_AGE = 0.6
"""Seconds. An older pose of the robot ahead gives no error."""
SAME_IMAGE = SECOND // 200
"""The poses from one image arrive within this of each other."""
GAP_PERIODS = 2.5
GAP_RANGE = 0.12, 2.5
"""A line breaks where no sample came for so many of its usual periods, within these seconds."""
GAP = "Gap error (mm)"
BEARING = "Bearing error (degrees)"
SPEED = "Commanded speed (m/s)"
TURN_RATE = "Commanded turn rate (rad/s)"
_TITLES = {"/overhead/anchor_fit_mm": "Tracker's error at the anchors (mm)"}
_Y_RANGE = {
    "min": {"soft": -0.01, "mode": 1, "pad": 0.1},
    "max": {"soft": 0.01, "mode": 1, "pad": 0.1},
}
"""It always has zero in it."""

Column = list[float | None]


class Source(NamedTuple):
    """A topic, each of whose messages gives one value to a line in each of some plots."""

    topic: str
    label: str
    titles: tuple[str, ...]
    values_at: Callable[[int], tuple[float, ...]]


class Plots:
    """Their panel appears with the first of them."""

    def __init__(self, server: Server, timeline: Timeline, run: Description) -> None:
        self._server = server
        self._timeline = timeline
        self._run = run
        self._sources: dict[str, Source] = {}
        self._shown: dict[str, tuple[list[str], viser.GuiUplotHandle]] = {}

    def show(self, time: int) -> None:
        for order, (title, lines) in enumerate(self._lines(time).items()):
            labels, handle = self._shown.get(title, (None, None))
            if not handle or labels != list(lines):
                if handle:
                    handle.remove()
                handle = self._add(title, list(lines), order)
                self._shown[title] = list(lines), handle
            # viser would turn None into NaN. uPlot leaves a gap for null alone, and fails on NaN.
            columns = join(list(lines.values()), *self._window(time))
            self._server.send_prop(handle, "data", columns)

    def _window(self, time: int) -> tuple[float, float]:
        """In seconds since the start. It is never empty, which would spoil the axis for good."""
        elapsed = time - self._timeline.start
        return max(elapsed - WINDOW, 0) / SECOND, max(elapsed, MIN_WINDOW) / SECOND

    def _lines(self, time: int) -> dict[str, dict[str, np.ndarray]]:
        """By plot and label, each line's samples (n, 2) of seconds and value."""
        plots: dict[str, dict[str, np.ndarray]] = {}
        for found in sources(self._timeline, self._run):
            cached = found._replace(values_at=functools.lru_cache(10_000)(found.values_at))
            source = self._sources.setdefault(found.topic, cached)
            # Live, more may still come at `time` itself.
            times = sorted(set(self._timeline.times(source.topic, time - WINDOW, time - 1)))
            seconds = (np.array(times, np.int64) - self._timeline.start) / SECOND
            values = np.reshape(list(map(source.values_at, times)), (-1, len(source.titles)))
            for title, column in zip(source.titles, values.T, strict=True):
                samples = np.column_stack([seconds, column])
                plots.setdefault(title, {})[source.label] = samples[np.isfinite(column)]
        return dict(list(plots.items())[:MAX_PLOTS])

    @functools.cached_property
    def _tab(self) -> viser.GuiTabHandle:
        panel = self._server.gui.add_panel()
        tab = panel.add_tab("Over time")
        panel.dock_left()
        panel.set_width(320)
        return tab

    def _add(self, title: str, labels: list[str], order: int) -> viser.GuiUplotHandle:
        robots = [label.partition(",")[0] for label in labels]
        everyone = list(dict.fromkeys([*self._run.robots, *robots]))
        series = [viser.uplot.Series(label="seconds")]
        for label, robot in zip(labels, robots, strict=True):
            stroke = css(robot_colour(everyone.index(robot)))
            series.append(viser.uplot.Series(label=label, stroke=stroke, width=1.5))
        with self._tab:
            return self._server.gui.add_uplot(
                (np.array([0.0, 1.0]), *np.zeros((len(labels), 2))),
                tuple(series),
                title=title,
                scales={"x": viser.uplot.Scale(time=False), "y": viser.uplot.Scale(range=_Y_RANGE)},
                axes=(viser.uplot.Axis(size=36), viser.uplot.Axis(size=68, space=22)),
                legend=viser.uplot.Legend(live=False),
                height=118,
                padding=(8, 16, 0, 0),
                order=order,
            )


def sources(timeline: Timeline, run: Description) -> Iterator[Source]:
    """A follower's errors go by the robots' poses. Without those, they are as it sees them."""
    for post in run.posts:
        tracked = f"/{post.name}/pose" in timeline.topics
        topic = f"/{post.name}/pose" if tracked else f"/{post.name}/leader_pose"
        label = post.name if tracked else f"{post.name}, as it sees"
        if topic in timeline.topics:
            errors = functools.partial(_formation_errors, timeline, post, tracked)
            yield Source(topic, label, (GAP, BEARING), errors)
    for topic in timeline.named(*VELOCITIES):
        label = topic.removesuffix("_in").removesuffix("/cmd_vel").strip("/") or topic
        yield Source(
            topic, label, (SPEED, TURN_RATE), functools.partial(_velocity, timeline, topic)
        )
    for topic in timeline.named(NUMBER):
        title = _TITLES.get(topic, topic)
        number = functools.partial(_number, timeline, topic)
        yield Source(topic, topic.rpartition("/")[2], (title,), number)


def join(lines: list[np.ndarray], start: float, end: float) -> list[Column]:
    """One column of seconds, and a column of values for each line, with None in its gaps."""
    gaps = [_gaps(line[:, 0]) for line in lines]
    middles = [gap.mean(axis=1) for gap in gaps]
    seconds = np.unique(np.concatenate([[start, end], *(line[:, 0] for line in lines), *middles]))
    columns = [seconds.tolist()]
    for line, gap in zip(lines, gaps, strict=True):
        values = np.full(len(seconds), np.nan)
        if len(line):
            values = np.interp(seconds, line[:, 0], line[:, 1], left=np.nan, right=np.nan)
        for begins, ends in gap:
            values[(seconds > begins) & (seconds < ends)] = np.nan
        columns.append([None if math.isnan(value) else value for value in values.tolist()])
    return columns


def _gaps(seconds: np.ndarray) -> np.ndarray:
    """(n, 2): the samples before and after each."""
    pairs = np.column_stack([seconds[:-1], seconds[1:]])
    if not len(pairs):
        return pairs
    periods = np.diff(seconds)
    return pairs[periods > np.clip(GAP_PERIODS * np.median(periods), *GAP_RANGE)]


def _velocity(timeline: Timeline, topic: str, time: int) -> tuple[float, float]:
    if not (command := timeline.latest(topic, time)):
        return math.nan, math.nan
    twist: Decoded = getattr(command, "twist", command)
    speed = math.hypot(twist.linear.x, twist.linear.y)
    reversing = twist.linear.x < -abs(twist.linear.y)
    return -speed if reversing else speed, twist.angular.z


def _number(timeline: Timeline, topic: str, time: int) -> tuple[float]:
    number = timeline.latest(topic, time)
    return (number.data if number else math.nan,)


def _formation_errors(
    timeline: Timeline, post: Post, tracked: bool, time: int
) -> tuple[float, float]:
    """Of the gap in millimetres, and of the bearing in degrees."""
    follows = post.follows
    goal = complex(*post.goal)
    if formation := timeline.latest(f"/{post.name}/formation", time):
        follows = formation.child_frame_id.partition("/")[0]
        goal = _xy(formation.transform.translation)
    own = timeline.latest(f"/{post.name}/pose", time)
    ahead = timeline.latest(f"/{follows}/pose", time + SAME_IMAGE, MAX_POSE_AGE)
    if tracked and own and ahead:
        heading = complex(own.pose.orientation.w, own.pose.orientation.z) ** 2
        leader = (_xy(ahead.pose.position) - _xy(own.pose.position)) * heading.conjugate()
    elif not tracked and (seen := timeline.latest(f"/{post.name}/leader_pose", time)):
        leader = _xy(seen.pose.position)
    else:
        return math.nan, math.nan
    return 1000 * (abs(leader) - abs(goal)), math.degrees(cmath.phase(leader * goal.conjugate()))


def _xy(point: Decoded) -> complex:
    return complex(point.x, point.y)
