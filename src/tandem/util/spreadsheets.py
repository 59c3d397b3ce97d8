"""Writing users' text into CSV files."""

import re


def inert(cell: object) -> str:
    """A cell that no spreadsheet takes for a formula."""
    text = str(cell)
    number = re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text)
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) and not number else text
