"""Textures for random scenes: generated ones, and the user's photographs."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from tandem.errors import TandemError

SIZE = 256
LEVELS = 5
GENERATED = 192
MAX_PHOTOS = 500
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


def texture_bank(generated: int, photos: Sequence[np.ndarray] = ()) -> np.ndarray:
    """uint8 (texture, level, SIZE, SIZE), photographs last. Each level is twice as blurred."""
    rng = np.random.default_rng(0)
    kinds = (_leaves, _clouds, _leaves, _lattice, _leaves, _marks)
    textures = [kinds[index % len(kinds)](rng) for index in range(generated)] + list(photos)
    bank = np.empty((len(textures), LEVELS, SIZE, SIZE), np.uint8)
    for levels, texture in zip(bank, textures, strict=True):
        levels[0] = np.clip(128 + 55 * (texture - texture.mean()) / (texture.std() + 1e-6), 0, 255)
        for level in range(1, LEVELS):
            levels[level] = cv2.GaussianBlur(levels[0], (0, 0), 0.35 * 2**level)
    return bank


def read_photos(folder: Path) -> list[np.ndarray]:
    """The photographs in `folder` and below it, as grey squares."""
    paths = [
        path
        for path in sorted(folder.rglob("[!.]*"))
        if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()
    ]
    if not 1 <= len(paths) <= MAX_PHOTOS:
        raise TandemError(
            f"{folder} holds {len(paths)} photographs; give a folder of 1 to {MAX_PHOTOS} "
            f"that end in {', '.join(PHOTO_SUFFIXES)}"
        )
    return [_read_photo(path) for path in paths]


def fingerprint(photos: Sequence[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(photo.tobytes() for photo in photos)).hexdigest()[:16]


def _read_photo(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            return np.asarray(ImageOps.fit(upright.convert("F"), (SIZE, SIZE)))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise TandemError(f"{path} cannot be read as a photograph: {error}") from error


def _clouds(rng: np.random.Generator) -> np.ndarray:
    """Noise with a power-law spectrum, often stretched into a grain."""
    frequencies = np.fft.fftfreq(SIZE)
    stretch = np.exp(rng.normal(0, 1.0))
    radius = np.hypot(frequencies[:, None] * stretch, frequencies[: SIZE // 2 + 1] / stretch)
    spectrum = np.fft.rfft2(rng.normal(size=(SIZE, SIZE))) / (radius + 0.004) ** rng.uniform(0.7, 2)
    clouds = np.fft.irfft2(spectrum)
    return clouds / clouds.std()


def _leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of all sizes, whose statistics are close to those of photographs."""
    canvas = np.full((SIZE, SIZE), 128, np.uint8)
    count = int(np.exp(rng.uniform(3.5, 6.5)))
    upright = rng.random()
    sizes = np.sort(rng.uniform(2, 9) / rng.uniform(0.003, 1, count) ** 0.6)[::-1]
    for size, (x, y, shade, shape, tilt, aspect) in zip(sizes, rng.random((count, 6)), strict=True):
        stretch = 5 ** (aspect - 0.5)
        angle = 0 if tilt < upright else 1e4 * tilt % 180
        box = ((SIZE * x, SIZE * y), (2 * size * stretch, 2 * size / stretch), angle)
        if shape < 0.3:
            cv2.ellipse(canvas, box, (255 * shade,), -1, cv2.LINE_AA)
        else:
            corners = cv2.boxPoints(box).astype(np.int32)
            cv2.fillConvexPoly(canvas, corners, (255 * shade,), cv2.LINE_AA)
    return canvas + rng.uniform(0, 25) * _clouds(rng)


def _lattice(rng: np.random.Generator) -> np.ndarray:
    """Stripes, checks and grids."""
    phase = np.arange(SIZE) / SIZE
    across, down = (1.0 * (phase * rng.integers(2, 24) % 1 < rng.uniform(0.1, 0.6)) for _ in "xy")
    weights = rng.integers(0, 2, 2) if rng.random() < 0.6 else (1, 1)
    pattern = weights[0] * across + weights[1] * down[:, None]
    pattern -= rng.integers(0, 3) * across * down[:, None]
    return pattern + rng.uniform(0.01, 0.2) * _clouds(rng)


def _marks(rng: np.random.Generator) -> np.ndarray:
    """Small patches on a plain ground: labels, sensors and sockets."""
    canvas = np.full((SIZE, SIZE), rng.uniform(0, 255))
    for _ in range(rng.integers(8, 80)):
        (x, y) = rng.integers(0, SIZE, 2)
        (width, height) = rng.integers(3, 40, 2)
        canvas[y : y + height, x : x + width] = rng.uniform(0, 255)
    return canvas
