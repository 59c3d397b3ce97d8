"""Reports for people: single HTML files with their pictures inside. All text is escaped here."""

import base64
import io
import os
import re
import sys
import webbrowser
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.util import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { display: block; overflow-x: auto } p { overflow-wrap: anywhere }
img { max-width: 100% } figure { margin: 2em 0 } figcaption { color: #555 }
th, td { padding: .2em 1em; text-align: right; border-bottom: 1px solid #ccc }
tr > :first-child { text-align: left }
"""


class Page:
    def __init__(self, title: str) -> None:
        title = escape(title)
        head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        viewport = '<meta name="viewport" content="width=device-width, initial-scale=1">'
        self._parts = [head, viewport, f"<style>{_STYLE}</style><h1>{title}</h1>"]

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        def line(tag: str, cells: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)

        self._parts += ["<table>", line("th", headings), *(line("td", row) for row in rows)]
        self._parts.append("</table>")

    def image(self, data: bytes, kind: str, caption: str) -> None:
        source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
        caption = escape(caption)
        self._parts.append(f'<figure><img src="{source}" alt="{caption}">')
        self._parts.append(f"<figcaption>{caption}</figcaption></figure>")

    def figure(self, figure: "Figure", caption: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100, bbox_inches="tight")
        self.image(png.getvalue(), "png", caption)

    def write(self, path: Path) -> None:
        files.check_outputs([(path, files.REPORT)])
        files.write_bytes(path, "\n".join(self._parts).encode(errors="replace"))


def inert(cell: object) -> str:
    """A CSV file's cell that no spreadsheet takes for a formula."""
    text = str(cell)
    number = re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text)
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) and not number else text


def open_in_browser(url: str) -> None:
    """Only on a desktop: without one, Python would start a text browser in the terminal."""
    if {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys() or sys.platform != "linux":
        webbrowser.open(url)
