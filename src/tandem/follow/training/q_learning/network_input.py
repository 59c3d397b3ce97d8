"""From stacks of grey frames to what a network is given, compiled."""

import numba
import numpy as np

from tandem.vision.frames import STACK


@numba.njit(cache=True, fastmath=True, nogil=True)
def network_input(frames: np.ndarray, stacks: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    """Gather uint8 `frames` by the indices `stacks` (batch, 4) into float32 (batch, H, W, 4).

    `scale` is a gain and an offset for the grey levels.
    """
    height, width = frames.shape[1:]
    pixels = frames.reshape(len(frames), height * width)
    out = np.empty((len(stacks), height * width * STACK), np.float32)
    gain, offset = np.float32(scale[0]), np.float32(scale[1])
    for sample in range(len(stacks)):
        # Spelt out, so that the compiler interleaves the four frames with vector instructions.
        first, second = pixels[stacks[sample, 0]], pixels[stacks[sample, 1]]
        third, fourth = pixels[stacks[sample, 2]], pixels[stacks[sample, 3]]
        row = out[sample]
        for pixel in range(height * width):
            row[STACK * pixel] = np.float32(first[pixel]) * gain + offset
            row[STACK * pixel + 1] = np.float32(second[pixel]) * gain + offset
            row[STACK * pixel + 2] = np.float32(third[pixel]) * gain + offset
            row[STACK * pixel + 3] = np.float32(fourth[pixel]) * gain + offset
    return out.reshape(len(stacks), height, width, STACK)


@numba.njit(cache=True, nogil=True)
def network_input_bfloat16(
    frames: np.ndarray, stacks: np.ndarray, scale: tuple[float, float]
) -> np.ndarray:
    """`network_input`, as the bits of bfloat16 in int16.

    Rounding each sample while it is in the cache is faster than converting a whole batch.
    """
    height, width = frames.shape[1:]
    out = np.empty((len(stacks), height * width * STACK), np.int16)
    for sample in range(len(stacks)):
        single = network_input(frames, stacks[sample : sample + 1], scale)
        bits, row = single.reshape(-1).view(np.int32), out[sample]
        for index in range(len(bits)):
            row[index] = np.int32(bits[index] + np.int32(0x8000)) >> np.int32(16)
    return out.reshape(len(stacks), height, width, STACK)
