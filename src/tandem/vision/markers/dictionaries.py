"""OpenCV's ArUco and AprilTag dictionaries, by name."""

import functools

import cv2
import numpy as np

from tandem.errors import suggest

# OpenCV spells the AprilTag families twice, as 36H11 and 36h11. The later, usual one stays.
_NAMES = {name.upper(): name for name in sorted(dir(cv2.aruco)) if name.startswith("DICT_")}


def proper_name(typed: str) -> str:
    """OpenCV's name for a dictionary typed in any letter case, with or without `DICT_`."""
    key = "DICT_" + typed.strip().upper().removeprefix("DICT_")
    if key not in _NAMES:
        raise ValueError(f"unknown dictionary '{typed}'; {suggest(key, _NAMES.values())}")
    return _NAMES[key]


def check_id(name: str, marker_id: int) -> None:
    if marker_id >= (count := len(patterns(name))):
        raise ValueError(f"id {marker_id} is not in {name}; use 0 to {count - 1}")


def dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))


@functools.cache
def patterns(name: str) -> np.ndarray:
    """Every marker's cells with the black border, top row first: (ids, n, n), true for white."""
    codes = dictionary(name)
    bits = [
        cv2.aruco.Dictionary.getBitsFromByteList(code[None], codes.markerSize)
        for code in codes.bytesList
    ]
    cells = np.pad(np.array(bits, bool), ((0, 0), (1, 1), (1, 1)))
    cells.flags.writeable = False
    return cells


def marker_image(name: str, marker_id: int, cell_pixels: int = 16) -> np.ndarray:
    """A grey image of a marker, top edge up, inside a white margin that is one cell wide."""
    cells = np.pad(patterns(name)[marker_id], 1, constant_values=True)
    return np.kron(cells, np.full((cell_pixels, cell_pixels), 255)).astype(np.uint8)
