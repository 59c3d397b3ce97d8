"""A grid mission's report, with the tracked paths as in the paper's figures 5, 8 and 10."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tandem.missions import answers
from tandem.missions.grid.navigator import GridNavigator
from tandem.missions.poses.source import Pose
from tandem.missions.report import Tracks
from tandem.util.pages import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def describe_mission(page: Page, navigator: GridNavigator, tracks: Tracks) -> None:
    site = navigator.site
    steps = list(zip(*navigator.decisions.values(), strict=True))
    page.text(
        f"{site.robots} robots of kind {site.body.name}, {site.body.diameter:g} m across, in "
        f"cells of {site.floor.cell:g} m. Steps: {steps[-1][0].number + 1 if steps else 0}. "
        f"Time: {navigator.clock.elapsed:.1f} s. The picture is as the tracker saw it."
    )
    page.figure(
        _paths(navigator, tracks),
        "Dots are the tracker's readings, and lines the positions that were steered by. Dashed "
        "outlines are the start, and solid ones the end.",
    )
    headings = [f"{name} {what}" for name in navigator.names for what in ("observed", "chose")]
    rows = []
    for step in steps:
        words = [word or "" for one in step for word in (one.observation, one.action)]
        waited = [name for name, one in zip(navigator.names, step, strict=True) if one.blocked]
        rows.append([step[0].number, *words, ", ".join(waited)])
    page.table(["Step", *headings, "Had to wait"], rows)


def _paths(navigator: GridNavigator, tracks: Tracks) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle, Rectangle

    def rectangle(middle: complex, size: complex, **style: Any) -> Rectangle:
        corner = middle - size / 2
        return Rectangle((corner.real, corner.imag), size.real, size.imag, **style)

    site = navigator.site
    floor = navigator.site.floor
    figure = Figure((8, 6.5), layout="constrained")
    axes = figure.subplots()
    for middle, size in floor.walls():
        axes.add_patch(rectangle(middle, size, color="0.15"))
    with answers.blamed(site.task):
        labels = dict.fromkeys(site.task.places, "?") | dict(
            site.task.labels(navigator.episode.facts)
        )
    for cell, label in labels.items():
        top = floor.centre(cell) + 0.42j * floor.cell
        axes.add_patch(rectangle(floor.centre(cell), floor.cell * (1 + 1j), color="0.93", zorder=0))
        axes.text(top.real, top.imag, str(label), ha="center", va="center", parse_math=False)
    for index, name in enumerate(navigator.sources):
        if name not in tracks.points:
            continue
        read, steered = np.vectorize(lambda at: site.on_grid(Pose(at, 0.0)).point)(
            tracks.points[name]
        ).T
        colour = f"C{index}"
        axes.plot(read.real, read.imag, ".", color=colour, markersize=3, alpha=0.4)
        axes.plot(steered.real, steered.imag, color=colour, label=name)
        for point, dashes in (steered[0], "--"), (steered[-1], "-"):
            style: dict[str, Any] = {"fill": False, "color": colour, "linestyle": dashes}
            if name in site.props:
                axes.add_patch(rectangle(point, site.props[name], **style))
            else:
                axes.add_patch(Circle((point.real, point.imag), site.body.outer_radius, **style))
    columns, rows = np.arange(site.layout.width), np.arange(site.layout.height)
    axes.set_xticks((columns + 0.5) * floor.cell, map(str, columns))
    axes.set_yticks((rows + 0.5) * floor.cell, map(str, rows[::-1]))
    axes.set_xticks(columns * floor.cell, minor=True)
    axes.set_yticks(rows * floor.cell, minor=True)
    axes.grid(which="minor")
    axes.tick_params(which="both", length=0)
    axes.set(xlabel="column", ylabel="row", aspect="equal")
    if tracks.points:
        figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure
