"""Distances and rays on the floor's plane, to blocks and discs. Points are (x, y) in `map`."""

from collections.abc import Sequence

import numpy as np

from tandem.worlds.scene import Block


class Boxes:
    """The outlines of blocks, seen from above."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        poses = np.reshape([block.pose for block in blocks], (-1, 3))
        sizes = np.reshape([block.size for block in blocks], (-1, 3))
        self._middles = poses[:, 0] + 1j * poses[:, 1]
        self._to_own_axes = np.exp(-1j * poses[:, 2])
        self._halves = sizes[:, :2] / 2
        self._heights = sizes[:, 2]

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From each point to the nearest box: 0 inside one, and infinite if there is none."""
        offsets = (points @ [1, 1j])[..., None] - self._middles
        outside = (np.abs(self._in_own_axes(offsets)) - self._halves).clip(0)
        return np.linalg.norm(outside, axis=-1).min(axis=-1, initial=np.inf)

    def cast(self, start: np.ndarray, angles: np.ndarray, height: float) -> np.ndarray:
        """How far a level ray goes at each angle, by the slab method. It passes over low boxes."""
        origins = self._in_own_axes(complex(*start) - self._middles)
        directions = self._in_own_axes(np.exp(1j * angles)[:, None])
        with np.errstate(divide="ignore", invalid="ignore"):
            sides = (-self._halves - origins) / directions, (self._halves - origins) / directions
        enters = np.minimum(*sides).max(axis=-1).clip(0)
        leaves = np.maximum(*sides).min(axis=-1)
        hits = (enters <= leaves) & (self._heights >= height)
        return enters.min(axis=-1, where=hits, initial=np.inf)

    def _in_own_axes(self, vectors: np.ndarray) -> np.ndarray:
        """From complex (..., boxes) to (..., boxes, 2)."""
        turned = vectors * self._to_own_axes
        return np.stack([turned.real, turned.imag], axis=-1)


def cast_at_discs(
    start: np.ndarray, angles: np.ndarray, middles: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """How far a ray goes at each angle, or infinity."""
    seen = (middles - start) @ [1, 1j] * np.exp(-1j * angles)[:, None]
    half_chords = np.sqrt((radii**2 - seen.imag**2).clip(0))
    hits = (half_chords > 0) & (seen.real > 0)
    return (seen.real - half_chords).clip(0).min(axis=-1, where=hits, initial=np.inf)
