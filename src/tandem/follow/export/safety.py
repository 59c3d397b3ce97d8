"""The safety rules that judge the frames, and the ration of reversing."""

import numpy as np

from tandem.follow.control import safety as plain
from tandem.follow.export.parts import Memory, blur, shrink
from tandem.follow.inference.graph import Tensor, op, whole
from tandem.follow.task.definition import Task

PRIME = 16_777_213
"""The largest that float32 holds along with every smaller whole number."""


def unusable(task: Task, frame: Tensor) -> Tensor:
    """Whether it is blank or noise."""
    shape = task.camera.height, task.camera.width
    even = frame[: shape[0] // 2 * 2, : shape[1] // 2 * 2]
    twist = even[::2, ::2] - even[1::2, ::2] - even[::2, 1::2] + even[1::2, 1::2]
    rank, share = divmod(plain.NOISE_QUANTILE * (shape[0] // 2 * (shape[1] // 2) - 1), 1)
    least = op("TopK", abs(twist).reshape(-1), whole([rank + 2]), largest=0)
    noise = (least[-2] + share * (least[-1] - least[-2])) / plain.TWIST_PER_NOISE
    quarter = shrink(shape, 4)
    coarse = quarter(frame)
    features = abs(coarse - blur(quarter.shape, 3)(coarse))[1:-1, 1:-1].reshape(-1)
    structure = op("TopK", features, whole([4]))[-1]
    return (noise > plain.MOST_NOISE) | (structure < np.maximum(noise, plain.LEAST_STRUCTURE))


def frozen(task: Task, frame: Tensor, acted: Tensor, memory: Memory) -> Tensor:
    """`acted` is the command that the robot has been carrying out."""
    weights = np.random.default_rng(0).integers(PRIME, size=task.camera.height * task.camera.width)
    total = (frame.reshape(-1).astype(np.int64) * whole(weights)).sum(0)
    checksum = op("Mod", total, whole(PRIME)).astype(np.float32)
    recent = memory.recall("checksums", plain.BUFFERS)
    repeated = np.equal(recent, checksum).any(0)
    memory.keep(
        "checksums", np.where(repeated, recent, np.concatenate([recent[1:], checksum[None]]))
    )
    speed = np.sqrt((acted[:2] * acted[:2]).sum(0)) * np.where(acted[0] < 0, -1, 1)
    step = np.stack([speed, acted[2], 1]) * task.period
    since = np.where(repeated, memory.recall("since a change", 3) + step, 0)
    moved = (abs(since[0]) > plain.FROZEN_METRES) | (abs(since[1]) > plain.FROZEN_RADIANS)
    stuck = repeated & ((memory.recall("frozen") > 0) | moved & (since[2] > plain.FROZEN_SECONDS))
    memory.keep("since a change", since)
    memory.keep("frozen", stuck)
    return stuck


def reversed_enough(task: Task, acted: Tensor, memory: Memory) -> Tensor:
    limit, distance = plain.ReverseLimit(task), acted[0] * task.period
    allowed = np.where(abs(distance) > 0, np.array([0, limit.leaders_speed * task.period]), 0)
    backed = np.maximum(memory.recall("backed", 2) - distance - allowed, 0)
    memory.keep("backed", backed)
    return (backed >= limit.scale * np.array([plain.REVERSE_METRES, plain.OUTRUN_METRES])).any(0)
