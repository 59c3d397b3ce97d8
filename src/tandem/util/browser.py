"""Opening one of Tandem's pages."""

import os
import sys
import webbrowser


def open_in_browser(url: str) -> None:
    """Only on a desktop: without one, Python would start a text browser in the terminal."""
    if {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys() or sys.platform != "linux":
        webbrowser.open(url)
