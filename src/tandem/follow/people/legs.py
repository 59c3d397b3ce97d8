"""Legs in a scan. Its points are complex, in the order of its beams: metres ahead, and left."""

import numpy as np

CLUSTER_GAP = 0.15
"""Metres between neighbouring points, beyond which they are of two things."""
WIDEST_LEGS = 0.4
BODY_RADIUS = 0.24
"""From the middle of a leg's points, to the furthest that its owner's body and arms reach."""
NEAREST_AHEAD, FURTHEST = 0.1, 2.5
"""What is abeam is left as it is, since a door's jamb looks like a leg from there."""
_OUTLINE = BODY_RADIUS * np.exp(1j * np.linspace(0, 2 * np.pi, 16, endpoint=False))


def clusters(scan: np.ndarray) -> list[np.ndarray]:
    parts = np.split(scan, 1 + np.flatnonzero(np.abs(np.diff(scan)) > CLUSTER_GAP))
    return [part for part in parts if len(part)]


def bodies_above(scan: np.ndarray) -> np.ndarray:
    """(legs, points): a ring round each thing ahead that may be a leg, for the body above it.

    A leg is narrow, and its points lie closer together than those of a wall seen at a slant.
    """
    middles = [
        part.mean()
        for part in clusters(scan)
        if len(part) > 2 and abs(part[-1] - part[0]) < WIDEST_LEGS
        if np.abs(np.diff(part)).mean() < CLUSTER_GAP / 2
    ]
    ahead = [middle for middle in middles if middle.real > NEAREST_AHEAD and abs(middle) < FURTHEST]
    return np.array(ahead, complex)[:, None] + _OUTLINE
