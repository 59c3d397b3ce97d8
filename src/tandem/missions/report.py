"""A mission's report, with the tracked paths as in the paper's figures 5, 8 and 10."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tandem.missions import answers
from tandem.missions.judge import Truth
from tandem.missions.navigator import Navigator
from tandem.util.pages import Page

MAX_READINGS = 10_000
VERDICTS = {True: "success", False: "no success", None: "not judged"}


class Record:
    """Each marker's readings, and its estimate at the time. A long run keeps fewer of them."""

    def __init__(self) -> None:
        self.points: dict[str, list[tuple[complex, complex]]] = {}
        self._spacing, self._due = defaultdict[str, float](float), dict[str, float]()

    def add(self, navigator: Navigator, name: str, pose: np.ndarray, when: float) -> None:
        if not navigator.started or when < self._due.get(name, when):
            return
        points, self._due[name] = self.points.setdefault(name, []), when + self._spacing[name]
        points.append(
            (navigator.site.on_grid(pose).point, navigator.team.estimators[name].place.point)
        )
        if len(points) > MAX_READINGS:
            points[:], self._spacing[name] = points[::2], max(2 * self._spacing[name], 0.2)


def write_report(
    path: Path,
    navigator: Navigator,
    record: Record,
    success: bool | None,
    reason: str,
    truth: Truth | None,
) -> None:
    site, steps = navigator.site, navigator.steps[-1].number + 1 if navigator.steps else 0
    page = Page(f"Mission {site.task.name}: {VERDICTS[success]}")
    page.text(f"Reason: {reason}.")
    if truth:
        page.text(f"Contacts: {truth.contacts} between robots, {truth.wall_contacts} with walls.")
    else:
        page.text("Contacts were not counted: only a simulator can.")
    page.text(
        f"{site.robots} robots of kind {site.body.name}, {2 * site.body.reach:g} m across, in "
        f"cells of {site.floor.cell:g} m. Steps: {steps}. "
        f"Time: {navigator.team.elapsed:.1f} s. The picture is as the tracker saw it."
    )
    page.figure(
        _paths(navigator, record),
        "Dots are the tracker's readings, and lines the positions that were steered by. Dashed "
        "outlines are the start, and solid ones the end.",
    )
    headings = [f"{name} {what}" for name in navigator.team.names for what in ("observed", "chose")]
    rows = []
    for step in navigator.steps:
        pairs = zip(step.observations, step.actions, strict=True)
        cells = [word or "" for pair in pairs for word in pair]
        rows.append([step.number, *cells, ", ".join(step.waited)])
    page.table(["Step", *headings, "Had to wait"], rows)
    page.write(path)


def _paths(navigator: Navigator, record: Record) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle, Rectangle

    def rectangle(middle: complex, size: complex, **style: Any) -> Rectangle:
        corner = middle - size / 2
        return Rectangle((corner.real, corner.imag), size.real, size.imag, **style)

    site, floor = navigator.site, navigator.site.floor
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
    for index, name in enumerate(navigator.team.estimators):
        if name not in record.points:
            continue
        (read, steered), colour = np.array(record.points[name]).T, f"C{index}"
        axes.plot(read.real, read.imag, ".", color=colour, markersize=3, alpha=0.4)
        axes.plot(steered.real, steered.imag, color=colour, label=name)
        for point, dashes in (steered[0], "--"), (steered[-1], "-"):
            style: dict[str, Any] = {"fill": False, "color": colour, "linestyle": dashes}
            if name in site.props:
                axes.add_patch(rectangle(point, site.props[name], **style))
            else:
                axes.add_patch(Circle((point.real, point.imag), site.body.reach, **style))
    columns, rows = np.arange(site.layout.width), np.arange(site.layout.height)
    axes.set_xticks((columns + 0.5) * floor.cell, map(str, columns))
    axes.set_yticks((rows + 0.5) * floor.cell, map(str, rows[::-1]))
    axes.set_xticks(columns * floor.cell, minor=True)
    axes.set_yticks(rows * floor.cell, minor=True)
    axes.grid(which="minor")
    axes.tick_params(which="both", length=0)
    axes.set(xlabel="column", ylabel="row", aspect="equal")
    if record.points:
        figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure
