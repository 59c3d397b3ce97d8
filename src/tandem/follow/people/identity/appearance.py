"""What a person looks like: Lab colour histograms of six stripes, from the head to the feet.

A descriptor is a unit vector, made so that `distances` gives the Hellinger distance: about 0.25
for one person a moment later, 0.4 some seconds later, and 0.7 for two people.
"""

import cv2
import numpy as np

STRIPE_WEIGHTS = np.array([0.5, 1, 1, 1, 0.7, 0.4])
"""The head's and the feet's stripes hold the most background."""
STRIPE_ROWS = 6
COLUMNS = 10
LIGHTNESS_BINS = (5, 30, 60, 105, 165, 230)
CHROMA_BINS = (98, 121, 128, 135, 158)
"""Their centres, in OpenCV's 8-bit Lab. They are closer near grey, as most clothes are."""
MAX_WHITE_BALANCE = 1.1
"""A camera's white balance drifts, but a coloured wall must not be taken for that."""
SIZE = len(STRIPE_WEIGHTS) * len(LIGHTNESS_BINS) * len(CHROMA_BINS) ** 2
NOVEL_ABOVE = 0.17
"""A gallery gains a descriptor that is this far from all that it has."""


def _soft_bins(centres: tuple[int, ...]) -> np.ndarray:
    """For each of the 256 levels, its shares of the two nearest bins."""
    shares = [np.interp(np.arange(256), centres, one) for one in np.eye(len(centres))]
    return np.array(shares, np.float32).T


_LIGHTNESS = _soft_bins(LIGHTNESS_BINS)
_CHROMA = _soft_bins(CHROMA_BINS)
_COLUMN_WEIGHTS = np.exp(-4.3 * np.linspace(-1, 1, COLUMNS, dtype=np.float32) ** 2)


def describe(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(boxes, SIZE), for boxes within an RGB image."""
    if not len(boxes):
        return np.zeros((0, SIZE), np.float32)
    stripes = len(STRIPE_WEIGHTS)
    crops = []
    for left, top, right, bottom in boxes.astype(int).tolist():
        crop = image[top : bottom + 1, left : right + 1]
        fine = cv2.resize(crop, (2 * COLUMNS, 2 * stripes * STRIPE_ROWS))
        crops.append(cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    balanced = cv2.transform(np.vstack(crops), np.diag(_white_balance(image)))
    lab = cv2.cvtColor(balanced, cv2.COLOR_RGB2LAB).reshape(len(boxes), stripes, -1, 3)
    lightness = _LIGHTNESS[lab[..., 0]] * np.tile(_COLUMN_WEIGHTS, STRIPE_ROWS)[:, None]
    chroma = _CHROMA[lab[..., 1], :, None] * _CHROMA[lab[..., 2], None, :]
    counts = lightness.swapaxes(2, 3) @ chroma.reshape(*lab.shape[:3], -1)
    weighted = counts * STRIPE_WEIGHTS[:, None, None].astype(np.float32)
    return _unit(np.sqrt(weighted).reshape(len(boxes), SIZE))


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From each of `first` to each of `second`, between 0 and 1."""
    # Not by `@`, for which BLAS would keep every other core of the robot spinning.
    return np.sqrt((1 - np.einsum("...i,ji->...j", first, second)).clip(0))


def has_colour(image: np.ndarray) -> bool:
    return bool(np.ptp(image[::16, ::16], axis=2).max() > 4)


def blend(old: np.ndarray, new: np.ndarray, share: float) -> np.ndarray:
    return _unit(old + share * (new - old))


class Gallery:
    """The different ways in which one person has looked. The first is never dropped."""

    def __init__(self) -> None:
        self.descriptors = np.zeros((0, SIZE), np.float32)

    def add(self, descriptor: np.ndarray, most: int) -> None:
        if self.distance(descriptor) < NOVEL_ABOVE:
            return
        self.descriptors = np.vstack([self.descriptors, descriptor])
        if len(self.descriptors) > most:  # drop the older of the two most alike
            between = distances(self.descriptors, self.descriptors) + np.eye(len(self.descriptors))
            self.descriptors = np.delete(self.descriptors, 1 + between[1:].min(axis=1).argmin(), 0)

    def distance(self, descriptors: np.ndarray) -> np.ndarray:
        """From each to the nearest that it holds."""
        return np.asarray(distances(descriptors, self.descriptors).min(axis=-1, initial=1.0))


def _white_balance(image: np.ndarray) -> np.ndarray:
    """The gains that go half way to making the image grey on average."""
    means = np.array(cv2.mean(np.ascontiguousarray(image[::8, ::8]))[:3]) + 1
    return np.sqrt(means.mean() / means).clip(1 / MAX_WHITE_BALANCE, MAX_WHITE_BALANCE)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
