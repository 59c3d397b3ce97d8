"""The calibration board: a grid of markers, any part of which is enough for a view."""

import math

from tandem.vision.arena import Anchor

DICTIONARY = "DICT_4X4_100"
FIRST_ID = 50
"""The ids below this are DICT_4X4_50's, and a board left in the arena must not look like them."""
COLUMNS, ROWS = 4, 5
SIZE, PITCH = 0.036, 0.048
"""Metres. The whole is 180 by 228 mm, which fits both A4 and Letter."""

MARKERS = {
    FIRST_ID + index: Anchor(
        id=FIRST_ID + index,
        x=(index % COLUMNS - (COLUMNS - 1) / 2) * PITCH,
        y=((ROWS - 1) / 2 - index // COLUMNS) * PITCH,
        yaw=math.pi / 2,
        size=SIZE,
    )
    for index in range(COLUMNS * ROWS)
}
"""By id, about the board's centre, with x to the right and y up the page."""
