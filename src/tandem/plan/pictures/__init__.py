"""Pictures of a team policy, and of the search that found it."""

from pathlib import Path

from matplotlib.figure import Figure

from tandem.plan.pictures.episode import episode_figure
from tandem.plan.pictures.grid import MAX_STEPS, arrows_figure
from tandem.plan.pictures.nodes import DOTS_PER_INCH, graph_figure
from tandem.plan.pictures.routes import routes_figure
from tandem.plan.pictures.value import value_figure
from tandem.util import files

__all__ = [
    "MAX_STEPS",
    "arrows_figure",
    "episode_figure",
    "graph_figure",
    "routes_figure",
    "save",
    "value_figure",
]


def save(path: Path, figure: Figure) -> None:
    with files.replacing(path) as draft:
        figure.savefig(
            draft,
            format="png",
            dpi=DOTS_PER_INCH,
            bbox_inches="tight",
            metadata={"Comment": files.MARK},
        )
