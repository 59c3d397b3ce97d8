"""What real cameras make of the light: blur, dark corners, burnt-out whites, noise and banding."""

import functools
import math
import random

import cv2
import numpy as np

CLEAN_SHARE = 0.3
"""Of frames, which are as clean as a simulator's."""
_NOISE_SAMPLES = 2**19
_LEVELS = np.arange(256) / 255


def with_camera_faults(light: np.ndarray, rng: random.Random) -> np.ndarray:
    """A uint8 RGB frame from float32 RGB."""
    if rng.random() < CLEAN_SHARE:
        return cv2.convertScaleAbs(light, alpha=255 * rng.uniform(0.55, 1.1))
    # Blurred before it is clipped, so that a bright wall bleeds over what stands before it.
    light = _blurred(light, rng)
    across, down, outwards = _ramps(light.shape[:2])
    gain = 1 + rng.gauss(0, 0.15) * across + rng.gauss(0, 0.15) * down
    gain -= rng.uniform(0, 1) * rng.randrange(2) * outwards
    gain *= math.exp(rng.uniform(-0.8, 0.8))
    light = light * cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB)
    start = rng.randrange(_NOISE_SAMPLES - light.size)
    noise = _noise()[start : start + light.size].reshape(light.shape)
    light += 0.002 * math.exp(rng.uniform(0, 2.8)) * noise
    frame = cv2.convertScaleAbs(np.maximum(light, 0), alpha=255)
    frame = cv2.LUT(frame, _tone_curves(rng))
    if rng.random() < 0.25:
        quality = cv2.IMWRITE_JPEG_QUALITY, rng.randint(30, 90)
        frame = cv2.imdecode(cv2.imencode(".jpg", frame, quality)[1], cv2.IMREAD_COLOR)
    return frame


def _blurred(light: np.ndarray, rng: random.Random) -> np.ndarray:
    width = light.shape[1]
    if rng.random() < 0.6:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 1.2) * width / 160)
    if rng.random() < 0.2:  # from turning, or from a walker's nodding
        length = 2 * rng.randint(1, max(width // 32, 1)) + 1
        return cv2.blur(light, (length, 1) if rng.random() < 0.75 else (1, length))
    if rng.random() < 0.25:  # sharpened
        return cv2.addWeighted(light, 1.6, cv2.blur(light, (3, 3)), -0.6, 0)
    return light


def _tone_curves(rng: random.Random) -> np.ndarray:
    """A look-up table (256, 1, 3): white balance, gamma, banding, and the levels of the ends."""
    colour_cast = rng.choice((0.04, 0.04, 0.2))
    balance = np.exp([rng.gauss(0, colour_cast) for _ in "rgb"])
    tone = np.minimum(_LEVELS[:, None, None] * balance, 1) ** math.exp(rng.uniform(-0.5, 0.5))
    if rng.random() < 0.2:  # RGB565
        tone = np.round(tone * 40) / 40
    black = rng.uniform(0, 35) * rng.randrange(2)
    white = rng.uniform(235, 255)
    return (black + (white - black) * tone).astype(np.uint8)


@functools.lru_cache(maxsize=8)
def _ramps(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    down, across = (np.linspace(-0.5, 0.5, side, dtype=np.float32) for side in shape)
    return across, down[:, None], across**2 + down[:, None] ** 2


@functools.cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32)
