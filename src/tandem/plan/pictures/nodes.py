"""One robot's policy as a graph, from left to right."""

from collections import defaultdict

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text

from tandem.plan.policy import AgentPolicy, TeamPolicy
from tandem.plan.problem import Floats, Problem

MAX_NODES = 40
MAX_COLUMNS = 12
COLUMN = 2.4  # inches
ROW = 0.95
LOOP = np.array([0.13, 0.12])  # where an edge from a node to itself ends
DOTS_PER_INCH = 120
LETTERS = 24  # in a label
CENTRED: dict = {"ha": "center", "va": "center", "parse_math": False}


def action_colour(index: int) -> tuple[float, float, float, float]:
    return colormaps["Set3"](index % 12)


def graph_figure(problem: Problem, robot: int, team: TeamPolicy, *_: object) -> Figure:
    """Nodes stand in columns by their distance from the start. A large graph is cut off."""
    policy = team.agents[robot]
    columns = _columns(policy)
    rows = max(map(len, columns))
    place = {
        node: np.array([COLUMN * across, ROW * ((len(column) - 1) / 2 - down)])
        for across, column in enumerate(columns)
        for down, node in enumerate(column)
    }
    width = COLUMN * len(columns) + 0.6
    height = ROW * rows + 1.0 + 0.12 * len(columns)
    figure = Figure(figsize=(width, height), dpi=DOTS_PER_INCH)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-1.3, width - 1.3), ylim=(-height / 2, height / 2))
    panel.set_axis_off()
    shown = f"the first {len(place)} of " * (len(place) < len(policy.nodes))
    title = f"robot {robot + 1}: {shown}{len(policy.nodes)} node{'s' * (len(policy.nodes) > 1)}"
    panel.text(0.01, 0.99, title, transform=panel.transAxes, va="top")

    boxes = {}
    for node, (x, y) in place.items():
        own = policy.nodes[node]
        cut = " ..." * any(after not in place for after in own.next.values())
        colour = action_colour(problem.actions[robot].index(own.action))
        box = {"boxstyle": "round,pad=0.4", "fc": colour, "lw": 0.8}
        label = f"{node}: {own.action[:LETTERS]}{cut}"
        boxes[node] = panel.text(x, y, label, size=8, bbox=box, **CENTRED)
    figure.draw_without_rendering()  # arrows end at the boxes, whose sizes are known only then

    for node, names in _grouped({"start": policy.start} | (policy.first or {})).items():
        if node in place:
            _arrow(panel, place[node] - [1.2, 0], place[node], None, boxes[node], 0, _label(names))
    for node, point in place.items():
        groups = _grouped(policy.nodes[node].next)
        for after, names in groups.items():
            label = "any" if len(names) == len(problem.observations[robot]) else _label(names)
            if after == node:
                _arrow(panel, point + LOOP * [-1, 1], point + LOOP, None, None, -1.3, label)
            elif after in place:
                across = (place[after] - point)[0]
                bend = 0 if across > 0 else -0.45 if across == 0 else -0.15 - 0.25 / abs(across)
                _arrow(panel, point, place[after], boxes[node], boxes[after], bend, label)
    return figure


def _columns(policy: AgentPolicy) -> list[list[int]]:
    column = list(dict.fromkeys([policy.start, *(policy.first or {}).values()]))[:MAX_NODES]
    columns = list[list[int]]()
    placed = set[int]()
    while column and len(columns) < MAX_COLUMNS:
        columns.append(column)
        placed.update(column)
        following = (after for node in column for after in policy.nodes[node].next.values())
        column = [after for after in dict.fromkeys(following) if after not in placed]
        column = column[: MAX_NODES - len(placed)]
    return columns


def _grouped(edges: dict[str, int]) -> dict[int, list[str]]:
    names = defaultdict(list)
    for name, node in edges.items():
        names[node].append(name)
    return names


def _label(names: list[str]) -> str:
    whole = ", ".join(names)
    if len(whole) <= LETTERS or len(names) == 1:
        return whole[: 2 * LETTERS]
    return f"{names[0][:LETTERS]} and {len(names) - 1} more"


def _arrow(
    panel: Axes,
    start: Floats,
    end: Floats,
    tail: Text | None,
    head: Text | None,
    bend: float,
    label: str,
) -> None:
    """An edge that leads back is grey. `bend` pulls it aside by a share of its length."""
    colour = "0.15" if end[0] > start[0] else "0.55"
    arrow = FancyArrowPatch(
        tuple(start),
        tuple(end),
        patchA=tail.get_bbox_patch() if tail else None,
        patchB=head.get_bbox_patch() if head else None,
        connectionstyle=f"arc3,rad={bend}",
        arrowstyle="-|>",
        mutation_scale=9,
        color=colour,
        lw=0.7,
        clip_on=False,
    )
    panel.add_patch(arrow)
    way = end - start
    control = (start + end) / 2 + bend * np.array([way[1], -way[0]])
    share = 0.45 if tail else 0.5 if bend else 0.3
    x, y = (1 - share) ** 2 * start + 2 * share * (1 - share) * control + share**2 * end
    behind = {"fc": "white", "ec": "none", "pad": 0.6, "alpha": 0.85}
    y += 0.07 * (tail is None)
    panel.text(x, y, label, size=6, color=colour, bbox=behind, **CENTRED)
