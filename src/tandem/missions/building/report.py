"""The report of a mission in a building: the map, the paths, and each robot's decisions."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from tandem.missions.building.navigator import BuildingNavigator
from tandem.missions.building.picture import floor_picture
from tandem.missions.building.plan.problem import FINISH, GO
from tandem.missions.report import Tracks
from tandem.util.pages import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_LABELLED_SHARE = 0.06
"""Of the mission's time. A shorter bar has no room for its name."""


def describe_mission(page: Page, navigator: BuildingNavigator, tracks: Tracks) -> None:
    building = navigator.building
    page.text(
        f"{len(navigator.names)} robots of kind {building.body.name}, and {len(building.places)} "
        f"places. Time: {navigator.seconds:.1f} s. Value: {navigator.episode.value:.1f}. "
        f"Not covered: {', '.join(navigator.uncovered) or 'none'}."
    )
    labels = building.labels(navigator.episode.facts)
    places = {
        f"{name} ({labels[name]})" if name in labels else name: point
        for name, point in building.places.items()
    }
    paths = {name: np.array(points)[:, 1] for name, points in tracks.points.items()}
    starts = {
        name: paths[name][0] if name in paths else at.point for name, at in building.starts.items()
    }
    page.figure(
        floor_picture(building.floor, places, starts, paths),
        "Squares are the starts, and lines the positions that were steered by.",
    )
    page.figure(
        _timeline(navigator),
        "Coloured bars are trips, hatched if the way was blocked. Black ones are done on the spot.",
    )
    rows = [
        (one.seconds, name, one.observation, one.action or "")
        for name, own in navigator.decisions.items()
        for one in own
    ]
    page.table(
        ["Seconds", "Robot", "Observed", "Chose"],
        ([f"{seconds:.1f}", *words] for seconds, *words in sorted(rows)),
    )


def _timeline(navigator: BuildingNavigator) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure((9, 0.8 + 0.45 * len(navigator.names)), layout="constrained")
    axes = figure.subplots()
    now = navigator.clock.elapsed
    for row, own in enumerate(navigator.decisions.values()):
        times = itertools.pairwise([*(one.seconds for one in own), now])
        for one, (start, end) in zip(own, times, strict=True):
            if not one.action or one.action == FINISH:
                continue
            colour = f"C{row}" if one.action.startswith(GO) else "black"
            hatch = "//" if one.blocked else None
            axes.barh(row, end - start, left=start, color=colour, edgecolor="white", hatch=hatch)
            if end - start > MIN_LABELLED_SHARE * now:
                name = one.action.removeprefix(GO)
                axes.text(
                    (start + end) / 2,
                    row,
                    name,
                    color="white",
                    ha="center",
                    va="center",
                    parse_math=False,
                )
    axes.set_yticks(range(len(navigator.names)), navigator.names)
    axes.invert_yaxis()
    axes.set_xlabel("seconds")
    return figure
