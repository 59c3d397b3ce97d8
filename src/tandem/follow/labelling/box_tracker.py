"""Carrying one box through a video, with no model of what is in it.

It works on the pretrained features that the shipped sights hold. In each frame, template matching
proposes places. A ridge regression, fitted to shifted and scaled crops of the frames so far, moves
each box onto the object (as in MDNet, Nam and Han 2016), and a second one scores it.

A box here is an array: the middle's x and y in pixels, and the logs of its width and height.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from tandem.follow.networks import mobilenet
from tandem.follow.perception.boxes import foreground
from tandem.follow.perception.detector import Box
from tandem.follow.perception.sight import CompiledNetworks, Sight
from tandem.follow.perception.views import normalised

CROP, OBJECT = 96, 64
"""Pixels along a crop's side, and along the side of the box in it."""
COMPONENTS = 32
"""The features' principal components that are kept."""
JITTER = np.array([0.13, 0.13, 0.17, 0.17])
"""Standard deviations of the crops that are learned from: in box sides, and in log size."""
FIRST_SAMPLES, SAMPLES = 160, 24
SURE, FAMILIAR = 0.6, 0.8
"""Scores run from 0 for the background to 1. A frame that scores between these is learned
from."""
SEARCH_SIDES = 4
"""The side of the region that is searched round the last box, in its own sides."""
MOST_SEARCH_PIXELS = 1_000_000
LEAST_SIDE = 8.0


class _Ridge:
    """A linear regression that samples can be added to."""

    def __init__(self, inputs: int, outputs: int, penalty: float) -> None:
        self._covariance = penalty * np.eye(inputs, dtype=np.float32)
        self._moments = np.zeros((inputs, outputs), np.float32)
        self.weights = self._moments

    def add(self, inputs: np.ndarray, outputs: np.ndarray, weight: float) -> None:
        self._covariance += weight * (inputs.T @ inputs)
        self._moments += weight * (inputs.T @ outputs.astype(np.float32))
        self.weights = np.linalg.solve(self._covariance, self._moments)


class BoxTracker:
    def __init__(self, sight: Sight, image: np.ndarray, box: Box) -> None:
        """`sight` lends its backbone. `box` is round the object in the first RGB `image`."""
        self._networks = CompiledNetworks(sight.shape, sight.weights)
        self._rng = np.random.default_rng(0)
        middle = box.x + box.width / 2, box.y + box.height / 2
        self._box = self._first = np.array([*middle, *np.log([box.width, box.height])])

        boxes = self._jittered(FIRST_SAMPLES // 4) + self._elsewhere(image, FIRST_SAMPLES // 4)
        cells = self._raw_features(_crops(image, boxes)).reshape(-1, mobilenet.CHANNELS)
        self._mean = cells.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(cells.T))
        self._axes = (axes * variances.clip(1e-6) ** -0.25)[:, -COMPONENTS:].astype(np.float32)

        inputs = (CROP // mobilenet.STRIDE) ** 2 * COMPONENTS
        self._corrections = _Ridge(inputs, 4, penalty=0.3)
        self._scores = _Ridge(inputs, 1, penalty=1.0)
        self._learn(image, FIRST_SAMPLES, weight=1)

    def find(self, image: np.ndarray) -> Box | None:
        """In the next image, if it is sure."""
        score, box = self._best(image, [self._box, *self._peaks(image, 1, near=True)])
        if score < (SURE + FAMILIAR) / 2:
            everywhere = [box for zoom in (0.5, 0.7, 1, 1.4, 2) for box in self._peaks(image, zoom)]
            score, box = self._best(image, [box, *everywhere])
        if score < SURE:
            return None
        self._box = box
        sides = np.exp(box[2:])
        # At the image's edge, the box may be round a part of the object.
        room = np.minimum(box[:2], image.shape[1::-1] - box[:2]) / sides
        if score < FAMILIAR and room.min() > 0.6:
            self._learn(image, SAMPLES, weight=0.5)
        return Box(*(box[:2] - sides / 2).tolist(), *sides.tolist())

    def _best(self, image: np.ndarray, starts: Sequence[np.ndarray]) -> tuple[float, np.ndarray]:
        boxes = np.array(starts)
        for kept in len(boxes), 3, 1, 1, 1:
            features = self._features(_crops(image, boxes))
            scores = (features @ self._scores.weights)[:, 0]
            best = np.argsort(-scores)[:kept]
            boxes = self._moved(boxes[best], features[best] @ self._corrections.weights)
            # It turns, and so changes in width, but only so far.
            aspect = self._first[2] - self._first[3]
            boxes[:, 2] = boxes[:, 3] + (boxes[:, 2] - boxes[:, 3]).clip(aspect - 0.5, aspect + 0.5)
            boxes[:, 2:] = boxes[:, 2:].clip(np.log(LEAST_SIDE), np.log(2 * max(image.shape)))
        return float(scores.max()), boxes[0]

    def _peaks(self, image: np.ndarray, zoom: float, near: bool = False) -> list[np.ndarray]:
        """The two places that best match a box of `zoom` times the last one's size."""
        sides = zoom * np.exp(self._box[2:])
        size = np.array(image.shape[1::-1])
        middle = self._box[:2] if near else size / 2
        region = SEARCH_SIDES * sides if near else size + sides
        cells = np.ceil(region / sides * OBJECT / mobilenet.STRIDE).astype(int)
        cells = np.maximum(cells, CROP // mobilenet.STRIDE)
        if cells.prod() * mobilenet.STRIDE**2 > MOST_SEARCH_PIXELS:
            return []
        pixels = _resampled(image, middle, sides / OBJECT, cells * mobilenet.STRIDE)
        features = (self._raw_features([pixels])[0] - self._mean) @ self._axes
        side = CROP // mobilenet.STRIDE
        template = self._scores.weights.reshape(side, side, COMPONENTS)
        windows = np.lib.stride_tricks.sliding_window_view(features, template.shape)[:, :, 0]
        match = np.tensordot(windows, template, 3)
        peaks = np.argwhere(match >= cv2.dilate(match, np.ones((3, 3), np.uint8)))
        peaks = peaks[np.argsort(-match[*peaks.T])[:2]]
        cell = sides * mobilenet.STRIDE / OBJECT
        return [
            np.array([*middle + (peak[::-1] + (side - cells) / 2) * cell, *np.log(sides)])
            for peak in peaks
        ]

    def _learn(self, image: np.ndarray, samples: int, weight: float) -> None:
        near = np.array(self._jittered(samples))
        corrections = self._box - near
        corrections[:, :2] /= np.exp(near[:, 2:])
        features = self._features(self._varied_crops(image, near))
        self._corrections.add(features, corrections, weight**2)  # its own errors would add up
        others = self._elsewhere(image, samples)
        others += [box for box in self._peaks(image, 1) if self._apart(box)]
        scores = np.exp(-((corrections / JITTER) ** 2).mean(axis=1) / 5)
        inputs = np.vstack([features, self._features(_crops(image, others))])
        self._scores.add(inputs, np.append(scores, np.zeros(len(others)))[:, None], weight)

    def _jittered(self, count: int) -> list[np.ndarray]:
        changes = self._rng.normal(0, JITTER, (count, 4)) * self._rng.uniform(0.2, 1.2, (count, 1))
        changes[:, 2] = 0.8 * changes[:, 3] + 0.6 * changes[:, 2]
        return list(self._moved(np.tile(self._box, (count, 1)), changes))

    def _elsewhere(self, image: np.ndarray, count: int) -> list[np.ndarray]:
        middles = self._rng.uniform(0, image.shape[1::-1], (count, 2))
        sides = self._box[2:] + self._rng.normal(0, 0.5, (count, 1))
        return [box for box in np.hstack([middles, sides]) if self._apart(box)]

    def _apart(self, box: np.ndarray) -> bool:
        shift = np.abs(box[:2] - self._box[:2]) / np.exp(self._box[2:])
        return bool(shift.max() > 0.6 or abs(box[3] - self._box[3]) > 0.6)

    @staticmethod
    def _moved(boxes: np.ndarray, changes: np.ndarray) -> np.ndarray:
        shifts = changes[:, :2] * np.exp(boxes[:, 2:])
        return boxes + np.hstack([shifts, changes[:, 2:]])

    def _features(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """A row of length 1 for each."""
        rows = ((self._raw_features(crops) - self._mean) @ self._axes).reshape(len(crops), -1)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def _raw_features(self, images: Sequence[np.ndarray]) -> np.ndarray:
        inputs = (normalised(image.astype(np.float32), None) for image in images)
        return np.concatenate([self._networks.run(None, [one]) for one in inputs])

    def _varied_crops(self, image: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
        """Of `boxes` near the last one. In most, the object is cut out and put somewhere else,
        or the background that shows inside its box would be learned as part of it."""
        step = np.exp(self._box[2:]) / OBJECT
        size = np.array([2 * CROP, 2 * CROP])
        patch = _resampled(image, self._box[:2], step, size)
        opacity = foreground(patch, np.array([OBJECT, OBJECT]) / 2, core=(0.45, 0.85))
        crops = []
        for index, box in enumerate(boxes):
            varied = patch
            if index % 4:
                other = _resampled(image, self._rng.uniform(0, image.shape[1::-1]), step, size)
                varied = other + opacity * (patch - other.astype(np.float32))
                varied = varied[:, :: self._rng.choice((1, -1))]
                blur = self._rng.uniform(0.1, 1.5)  # as it would be from further away
                varied = cv2.GaussianBlur(varied, (0, 0), blur)
            middle = size / 2 + (box[:2] - self._box[:2]) / step
            crops += _crops(varied, [np.append(middle, box[2:] - np.log(step))])
        return crops


def _crops(image: np.ndarray, boxes: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
    size = np.array([CROP, CROP])
    return [_resampled(image, box[:2], np.exp(box[2:]) / OBJECT, size) for box in boxes]


def _resampled(
    image: np.ndarray, middle: np.ndarray, step: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """An image of `size` round `middle`, each of whose pixels spans `step` of those of `image`."""
    fine = max(round(step.max()), 1)  # sampled finely and then averaged, or it would alias
    warp = np.column_stack([np.diag(step / fine), middle - step * size / 2 + step / fine / 2 - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(image, warp, (size * fine).tolist(), None, flags, cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA)
