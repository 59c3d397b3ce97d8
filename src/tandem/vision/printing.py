"""PDFs to print at true size. Lengths here are millimetres, with y up the page."""

import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as Outline
from matplotlib.style import context
from matplotlib.transforms import Affine2D

from tandem.util import files
from tandem.vision.calibrator import board
from tandem.vision.markers import dictionaries

MM_PER_INCH = 25.4
PAPERS = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
EDGE, FOOT = 10.0, 26.0
"""Kept clear at the sides and top, which printers cannot reach, and below for the caption."""
BLEED = 2.0
"""A tile's drawing runs this far past its frame, so that a rough cut leaves no gap."""
FAINT = "0.6"
"""For frames, and for text that stays on a piece once it is cut out."""


@dataclass(frozen=True)
class Card:
    """A marker to print. `size` is the black square's side in metres."""

    id: int
    size: float
    label: str = ""


class Booklet:
    """The pages of one PDF. Each has a caption, and a ruler to check the printer's scale by."""

    def __init__(self, pdf: PdfPages, paper: str) -> None:
        self._pdf = pdf
        self.paper = np.array(PAPERS[paper])
        self.printable = self.paper - (2 * EDGE, EDGE + FOOT)

    @contextmanager
    def page(self, caption: str, centre: Sequence[float] = (0, 0)) -> Iterator[Axes]:
        """Axes that put the drawing's point `centre` in the middle of the room."""
        figure = Figure(figsize=tuple(self.paper / MM_PER_INCH))
        foot = self._axes(figure, np.zeros(2))
        _write(foot, (EDGE, 16), caption)
        _write(foot, (EDGE + 103, 10), "100 mm. Print at actual size (100%), not 'fit to page'.")
        foot.add_patch(Rectangle((EDGE, 10), 100, 1.5, color="black", linewidth=0))
        yield self._axes(figure, np.subtract(centre, self.printable / 2 + (EDGE, FOOT)))
        self._pdf.savefig(figure)

    def _axes(self, figure: Figure, origin: np.ndarray) -> Axes:
        (left, bottom), (right, top) = origin, origin + self.paper
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        return axes

    def tiles(self, name: str, ink: Outline, paper: np.ndarray) -> None:
        """A drawing centred on the origin and too large for a page: a map, and then its tiles.

        Only the tiles that hold one of the points `paper` (n, 2) are printed.
        """
        counts = np.ceil(2 * np.abs(paper).max(axis=0) / self.printable)
        places = np.minimum((paper * (1, -1)) / self.printable + counts / 2, counts - 1).astype(int)
        centres = {
            f"row {row + 1}, column {column + 1}": ((column, row) - (counts - 1) / 2)
            * self.printable
            * (1, -1)
            for row, column in np.unique(places[:, ::-1], axis=0)
        }
        advice = "Cut each along its frame, and tape them edge to edge."
        with self.page(f"{name}: a map of its {len(centres)} tiles. {advice}") as axes:
            scale = 1 / max(counts.max(), 2)
            _fill(axes, ink.transformed(Affine2D().scale(scale)), colour="0.8")
            for label, centre in centres.items():
                _frame(axes, centre * scale, self.printable * scale)
                _write(axes, centre * scale, label.replace(", ", "\n"), ha="center", va="center")
        for label, centre in centres.items():
            (left, bottom), (right, top) = centre - self.printable / 2, centre + self.printable / 2
            extent = f"x {left:.0f} to {right:.0f} mm, y {bottom:.0f} to {top:.0f} mm"
            with self.page(f"{name}: {label}; {extent}", centre) as axes:
                _frame(axes, centre, self.printable)
                _write(axes, (left + 2, bottom + 2), label, color=FAINT, zorder=0)
                corner, size = (left - BLEED, bottom - BLEED), self.printable + 2 * BLEED
                _fill(axes, ink).set_clip_path(Rectangle(corner, *size, transform=axes.transData))


@contextmanager
def _booklet(path: Path, paper: str) -> Iterator[Booklet]:
    data = io.BytesIO()
    # The default style, because a user's `savefig.bbox: tight` would change the page's size.
    with context("default"), PdfPages(data, metadata={"Creator": files.MARK}) as pdf:
        yield Booklet(pdf, paper)
    files.write_bytes(path, data.getvalue())


def write_markers(path: Path, paper: str, dictionary: str, cards: Sequence[Card]) -> None:
    """Markers with their white margins, several to a page if small and in tiles if large."""
    cells = dictionaries.patterns(dictionary).shape[1]
    caption = f"{dictionary}. Keep the white margin. The grey text is at each marker's top edge."
    with _booklet(path, paper) as booklet:
        by_size = sorted(cards, key=lambda card: -card.size)
        for size, group in itertools.groupby(by_size, lambda card: 1000 * card.size):
            same_size = list(group)
            margin = size / cells
            width = size + 2 * margin
            # The margin is blank, so at the sides it may run on to the paper's edge.
            if size > booklet.printable[0] or size + 1.5 * margin > booklet.paper[0]:
                ticks = np.linspace(-width / 2, width / 2, 50)
                square = np.reshape(np.meshgrid(ticks, ticks), (2, -1)).T
                for card in same_size:
                    booklet.tiles(_label(card), _marker(dictionary, card.id, size), square)
                continue
            pitch = np.array([max(width, 30), width]) + 2
            style: dict[str, Any] = {
                "size": min(0.7 * margin, 9),
                "color": FAINT,
                "ha": "center",
                "va": "top",
            }
            columns, rows = np.maximum(booklet.printable // pitch, 1).astype(int)
            for first in range(0, len(same_size), columns * rows):
                with booklet.page(caption) as axes:
                    for index, card in enumerate(same_size[first : first + columns * rows]):
                        row, column = divmod(index, columns)
                        x, y = pitch * (column - (columns - 1) / 2, (rows - 1) / 2 - row)
                        _fill(axes, _marker(dictionary, card.id, size, x, y))
                        _frame(axes, np.array([x, y]), np.array([width, width]))
                        _write(axes, (x, y + width / 2 - margin / 20), _label(card), **style)


def write_board(path: Path, paper: str) -> None:
    caption = "Board for `tandem calibrate`. Glue it to something flat and stiff."
    with _booklet(path, paper) as booklet, booklet.page(caption) as axes:
        for marker in board.MARKERS.values():
            place = 1000 * np.array([marker.size, marker.x, marker.y])
            _fill(axes, _marker(board.DICTIONARY, marker.id, *place))


def write_line(path: Path, paper: str, poses: np.ndarray, width: float) -> None:
    """A closed line through `poses` (n, 3) of x, y and heading, in metres and radians."""
    middle = 1000 * poses[:, :2]
    left = 500 * width * np.column_stack([-np.sin(poses[:, 2]), np.cos(poses[:, 2])])
    ribbon = np.concatenate([middle + left, (middle - left)[::-1]])
    with _booklet(path, paper) as booklet:
        booklet.tiles("Leader's line", Outline(ribbon), ribbon)


def _marker(dictionary: str, marker_id: int, size: float, x: float = 0, y: float = 0) -> Outline:
    """The black cells as one outline, which leaves no hairlines between them."""
    white = dictionaries.patterns(dictionary)[marker_id]
    rows, columns = np.nonzero(~white)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    cells = (np.column_stack([columns, rows])[:, None] + square) / len(white) - 0.5
    return Outline.make_compound_path_from_polys(cells * (size, -size) + (x, y))


def _label(card: Card) -> str:
    return f"{card.label} id {card.id}, {1000 * card.size:g} mm".strip()


def _fill(axes: Axes, ink: Outline, colour: str = "black") -> PathPatch:
    patch = PathPatch(ink, color=colour, linewidth=0)
    axes.add_patch(patch)
    return patch


def _frame(axes: Axes, centre: np.ndarray, size: np.ndarray) -> None:
    corner = tuple(centre - size / 2)
    axes.add_patch(Rectangle(corner, *size, fill=False, color=FAINT, linewidth=0.3, zorder=0))


def _write(
    axes: Axes, place: Sequence[float] | np.ndarray, text: str, size: float = 7.5, **style: Any
) -> None:
    axes.text(place[0], place[1], text, size=size, parse_math=False, **style)
