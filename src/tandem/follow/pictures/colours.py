"""Colour for a renderer that draws only brightness."""

import colorsys
import random
from typing import NamedTuple

from tandem.robots.appearance.meshes import Colour
from tandem.robots.appearance.solids import Shape, shade_of

NEUTRAL: Colour = (1.0, 1.0, 1.0)
WOOD_HUE = 0.08


class Part(NamedTuple):
    shape: Shape
    tint: Colour = NEUTRAL
    """What its paint's shade is multiplied by, in red, green and blue."""

    def in_channel(self, channel: int) -> Shape:
        paint = self.shape.paint
        return self.shape._replace(paint=paint._replace(shade=paint.shade * self.tint[channel]))


def tint_of(colour: Colour) -> Colour:
    """The colour with its brightness taken out."""
    shade = shade_of(colour)
    return tuple(value / shade for value in colour[:3]) if shade > 0 else NEUTRAL


def random_tint(rng: random.Random, vivid: float = 0.35) -> Colour:
    """Strongly coloured with the probability `vivid`. Otherwise dull, as most things indoors."""
    saturation = rng.uniform(0.4, 0.95) if rng.random() < vivid else 0.35 * rng.random() ** 2
    hue = rng.choice((rng.random(), rng.random(), rng.gauss(WOOD_HUE, 0.05) % 1))
    colour = colorsys.hsv_to_rgb(hue, saturation, 1)
    return tuple(value / shade_of(colour) ** 0.5 for value in colour)
