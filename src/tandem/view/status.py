"""What the page says in words: each node's status, and each robot's decisions."""

from collections import defaultdict
from enum import IntEnum
from html import escape
from typing import NamedTuple

from tandem.view.colours import css, robot_colour
from tandem.view.description import Description
from tandem.view.timeline import DIAGNOSTICS, SECOND, Timeline

VERDICT = "verdict"
"""The key of a value that marks a status as the run's last word."""
SILENCE = 3.0
"""Seconds after which a node, which reports every second, counts as gone."""
RECENT_STATUSES = 400
RECENT_STEPS = 8


class Level(IntEnum):
    """As diagnostic_msgs/DiagnosticStatus numbers them."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Status(NamedTuple):
    level: int
    message: str
    time: int = 0
    flags: frozenset[str] = frozenset()
    """The keys of its values that are true, such as `standing`."""


def statuses_at(timeline: Timeline, time: int, timeout: float = SILENCE) -> dict[str, Status]:
    """By node. One that has said nothing for `timeout` seconds is stale."""
    found: dict[str, Status] = {}
    for topic in timeline.named(DIAGNOSTICS):
        for when, array in timeline.before(topic, time, RECENT_STATUSES):
            age = (time - when) / SECOND
            for status in array.status:
                if status.name in found:
                    continue
                flags = frozenset(pair.key for pair in status.values if pair.value == "True")
                found[status.name] = (
                    Status(Level.STALE, f"silent for {age:.0f} s; last: {status.message}", when)
                    if age > timeout
                    else Status(status.level, status.message, when, flags)
                )
    return dict(sorted(found.items()))


def statuses_html(statuses: dict[str, Status]) -> str:
    return "".join(
        f'<div><span class="level-{int(status.level)}">&#9679;</span> '
        f"<b>{escape(name)}</b> {escape(status.message)}</div>"
        for name, status in statuses.items()
    )


def decisions_html(timeline: Timeline, run: Description, time: int) -> str:
    """The step's number, and a table of the latest observations and actions. Empty if none."""
    cells: defaultdict[int, dict[tuple[str, str], str]] = defaultdict(dict)
    for robot in run.robots:
        for topic in "observation", "action":
            for _, pair in timeline.before(f"/{robot}/{topic}", time, RECENT_STEPS):
                if pair.key.isdecimal():
                    cells[int(pair.key)].setdefault((robot, topic), escape(pair.value))
    if not cells:
        return ""
    rows = ["<tr><th>Step<th>Robot<th>Observation<th>Action"]
    for step in sorted(cells, reverse=True)[:RECENT_STEPS]:
        for index, robot in enumerate(run.robots):
            observation = cells[step].get((robot, "observation"), "")
            action = cells[step].get((robot, "action"), "")
            if observation or action:
                dot = f'<span style="color: {css(robot_colour(index))}">&#9679;</span>'
                rows.append(f"<tr><td>{step}<td>{dot} {escape(robot)}<td>{observation}<td>{action}")
    options = "".join(f", {escape(key)}: {escape(value)}" for key, value in run.options.items())
    table = f'<div class="decisions"><table>{"".join(rows)}</table></div>'
    return f"<div><b>Step {max(cells)}</b>{options}</div>{table}"
