"""A robot has one colour wherever it is drawn: in RViz, on the page and in its plots."""

import colorsys

Colour = tuple[float, float, float]
_FIRST_COLOURS = (
    (0.12, 0.47, 0.71),
    (1.0, 0.5, 0.05),
    (0.58, 0.4, 0.74),
    (0.09, 0.75, 0.81),
    (0.89, 0.47, 0.76),
    (0.74, 0.74, 0.13),
    (0.55, 0.34, 0.29),
)
_HUE_STEP = 0.381966
"""The golden angle, in turns. It never comes back to a hue that it has had."""


def robot_colour(index: int) -> Colour:
    if index < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[index]
    further = index - len(_FIRST_COLOURS)
    return colorsys.hsv_to_rgb((0.4 + further * _HUE_STEP) % 1, 0.9, 0.45 + 0.2 * (further % 3))


def css(colour: Colour) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in colour)
