"""What the page plots, and each node's state, at some time."""

import cmath
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from tandem.bags.topics import RECORDED, VELOCITIES
from tandem.view.description import Description, Post
from tandem.view.timeline import NUMBER, STATES, Timeline

FRESH = 0.6
"""Seconds for which a message stands for its topic."""
SILENT = 3.0
"""Seconds after which a real node, which speaks every second, counts as gone."""
RECENT_STATES = 400
GAP, BEARING, SPEED = "Gap error (mm)", "Bearing error (degrees)", "Commanded speed (m/s)"
_TITLES = {"/overhead/anchor_fit_mm": "Tracker's error at the anchors (mm)"}


class State(NamedTuple):
    level: int
    """As in DiagnosticStatus: 0 is OK, and 3 is stale."""
    message: str


def figures_at(timeline: Timeline, run: Description, time: int) -> Iterator[tuple[str, str, float]]:
    """Each as its plot's title, its line's name and its value."""
    for post in run.posts:
        if found := _errors(timeline, post, time):
            name, gap, bearing = found
            yield from ((GAP, name, 1000 * gap), (BEARING, name, math.degrees(bearing)))
    for topic in timeline.named(NUMBER):
        if number := timeline.latest(topic, time, FRESH):
            yield _TITLES.get(topic, topic), topic.rpartition("/")[2], number.data
    for topic in timeline.named(*VELOCITIES):
        if command := timeline.latest(topic, time, FRESH):
            linear = getattr(command, "twist", command).linear
            name = topic.removeprefix(RECORDED).removesuffix("_in").removesuffix("/cmd_vel")
            speed = math.copysign(math.hypot(linear.x, linear.y), linear.x)
            yield SPEED, name.strip("/") or topic, speed


def states_at(timeline: Timeline, run: Description, time: int) -> dict[str, State]:
    states: dict[str, State] = {}
    for topic in timeline.named(STATES):
        for when, array in timeline.before(topic, time, RECENT_STATES):
            silent = time - when > 1e9 * SILENT and not run.simulated
            for status in array.status:
                if status.name not in states:
                    said = State(status.level, status.message)
                    states[status.name] = State(3, f"silent; last: {said[1]}") if silent else said
    return dict(sorted(states.items()))


def _errors(timeline: Timeline, post: Post, time: int) -> tuple[str, float, float] | None:
    """By the robots' poses. Where the run has none, it is as the follower sees it."""
    name, follows, goal = post.name, post.follows, complex(*post.goal)
    if formation := timeline.latest(f"/{name}/formation", time):
        follows = formation.child_frame_id.partition("/")[0]
        goal = _place(formation.transform.translation)
    if f"/{name}/pose" in timeline.topics:
        own, ahead = (timeline.latest(f"/{one}/pose", time, FRESH) for one in (name, follows))
        if not (own and ahead):
            return None
        heading = complex(own.pose.orientation.w, own.pose.orientation.z) ** 2
        place = (_place(ahead.pose.position) - _place(own.pose.position)) * heading.conjugate()
    elif seen := timeline.latest(f"/{name}/leader_pose", time, FRESH):
        name, place = f"{name}, as it sees", _place(seen.pose.position)
    else:
        return None
    return name, abs(place) - abs(goal), cmath.phase(place * goal.conjugate())


def _place(point: Any) -> complex:
    return complex(point.x, point.y)
