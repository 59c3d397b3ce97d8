"""Composes pictures: robots and decoys, at any distance, in a room, through a faulty camera."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.follow.perception.views import FINDING_FOCAL_LENGTH, SMALLEST_RADIUS, turned_to
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.decoys import decoy
from tandem.follow.pictures.faults import develop
from tandem.follow.pictures.picture import Label, Picture, share_in_frame
from tandem.follow.pictures.sprites import Sprite, draw_sprite
from tandem.follow.task.definition import Task
from tandem.vision.camera import looking

PITCH, ROLL = math.radians(3), math.radians(1.2)
"""Standard deviations of a real camera's mount."""
DISTANCES = (1.5, 3), (3, 8), (3, 16), (5, 16), (8, 32)
NEAR_THE_GAP = (0.87, 1.2), (0.87, 1.2), (0.84, 1.8)
"""Ranges from the lens: in radii, and in shares of the task's gap, where a millimetre matters."""
PLAINEST = 0.03
"""An e-puck whose brightness varies less than this might be a tin."""
ROBOTS_KEPT, DECOYS_KEPT = 500, 250
PICTURES_PER_ROBOT, PICTURES_PER_DECOY = 12, 24
"""How often the oldest sprite makes way for a new one."""


class Lens(NamedTuple):
    shape: tuple[int, int]
    focal_length: float


@dataclass(frozen=True)
class Own:
    """What a user's photographs add."""

    leaders: Sequence[Sprite] = ()
    rooms: Sequence[np.ndarray] = ()
    other_look: bool = False
    """The leader looks like none of the robots that are drawn, so those are decoys."""


class Studio:
    """A picture depends only on the seed and its number, so a run can go on from any."""

    def __init__(self, task: Task, backdrops: Backdrops, seed: int, own: Own) -> None:
        self._camera, self._look, self._backdrops = camera, look, _ = (
            task.camera,
            task.look,
            backdrops,
        )
        usual = max((task.formation.gap - camera.mount_ahead) / look.radius, 2.5)
        self._distances = [*DISTANCES, *((near * usual, far * usual) for near, far in NEAR_THE_GAP)]
        self._seed, self._own = seed, own
        self._from_above = camera.view == "top"
        self._sprites: dict[bool, dict[int, Sprite]] = {True: {}, False: {}}

    def picture(self, number: int, lens: Lens, empty: bool = False) -> Picture:
        rng, (shape, focal) = random.Random(f"{self._seed} picture {number}"), lens
        pitch, roll = rng.gauss(math.radians(self._camera.pitch_deg), PITCH), rng.gauss(0, ROLL)
        if self._own.rooms and rng.random() < 0.5:
            canvas = _part_of(rng.choice(self._own.rooms), shape, rng)
        else:
            horizon = None if self._from_above else shape[0] / 2 - focal * math.tan(pitch)
            canvas = self._backdrops.draw(shape, focal, horizon, rng)
        smallest = SMALLEST_RADIUS / focal * max(int(focal / FINDING_FOCAL_LENGTH), 1)
        things: list[tuple[np.ndarray, float, Sprite, bool]] = []
        for sprite, robot in self._cast(number, empty, rng):
            spot, turn = self._pose(sprite, lens, pitch, robot, rng)
            if spot[2] > 0.8 * smallest and self._has_room(spot, things):
                things.append((spot, turn + roll, sprite, robot))
        # Near to far, so that what hides each robot is known.
        light, clear = np.zeros(shape, np.float32), np.ones(shape, np.float32)
        labels, decoys = [], []
        for spot, turn, sprite, robot in sorted(things, key=lambda thing: -thing[0][2]):
            if not (warped := sprite.warped(spot, turn, focal, shape, rng.random() < 0.5)):
                continue
            window, (shade, opacity) = warped[0], cv2.split(warped[1])
            body = opacity > 0.7
            hidden = np.count_nonzero(body & (clear[window] < 0.3)) / max(np.count_nonzero(body), 1)
            light[window] += clear[window] * shade * rng.uniform(0.7, 1.25)
            clear[window] *= 1 - opacity
            shown = share_in_frame(spot, shape, focal) * (1 - hidden)
            if not robot:
                decoys += [spot] * bool(shown > 0.4)
            elif shown > 0.05:
                blocked = None if 0.01 < hidden < 0.08 else hidden > 0.01
                plain = sprite.detail < PLAINEST and self._look.robot.look == "epuck"
                plain &= not (self._from_above or self._own.other_look)
                distinct = shown > 0.4 and spot[2] > 1.2 * smallest and not plain
                labels.append(Label(spot, distinct, blocked))
        return Picture(develop(light + clear * canvas, rng), focal, labels, decoys)

    def _cast(self, number: int, empty: bool, rng: random.Random) -> list[tuple[Sprite, bool]]:
        """What is in a picture, and whether each is a leader."""
        own, cast = self._own, []
        for _ in range(0 if empty else rng.choice((0, 1, 1, 1, 1, 1, 1, 2, 3))):
            drawn = not own.leaders or rng.random() < (0.25 if own.other_look else 0.8)
            sprite = self._sprite(True, number, rng) if drawn else rng.choice(own.leaders)
            cast.append((sprite, not (drawn and own.other_look)))
        decoys = rng.choice((0, 0, 0, 1, 1, 1, 2))
        return cast + [(self._sprite(False, number, rng), False) for _ in range(decoys)]

    def _pose(
        self, sprite: Sprite, lens: Lens, pitch: float, robot: bool, rng: random.Random
    ) -> tuple[np.ndarray, float]:
        """A spot for the sprite, and how it is turned about that."""
        # A drawn sprite shows one distance's perspective. A cut-out has to serve for all.
        zoom = 0.6 if sprite in self._own.leaders and not self._from_above else 0.12
        size = min(sprite.size * math.exp(rng.uniform(-zoom, zoom)), 1.2)
        if self._from_above:
            turn, off = (
                rng.uniform(0, 2 * math.pi),
                1 / math.tan(sprite.dip or rng.uniform(1.1, 1.5)),
            )
            size *= 1 if robot else math.exp(rng.uniform(-0.4, 0.7))
            return np.array([off * math.sin(turn), -off * math.cos(turn), size]), turn
        widest = math.atan(lens.shape[1] / 2 / lens.focal_length) + 0.5 * math.atan(size)
        angle = rng.uniform(-widest, widest) * (1 if rng.random() < 0.4 else 0.2)
        right, _, (x, y, depth) = looking(-angle, sprite.dip).T @ looking(0, pitch)
        spot = np.array([x / max(depth, 0.05), y / max(depth, 0.05), size])
        across, down, _ = right @ turned_to(spot)
        return spot, math.atan2(down, across)

    def _has_room(self, spot: np.ndarray, things: Sequence[tuple]) -> bool:
        """Whether it stands clear of the others."""

        def place(spot: np.ndarray) -> complex:
            if self._from_above:
                return complex(spot[0], spot[1]) / spot[2]
            return complex(1, spot[0]) / math.hypot(1, spot[0]) * math.hypot(1, 1 / spot[2])

        return all(abs(place(spot) - place(thing[0])) > 2 for thing in things)

    def _sprite(self, robot: bool, number: int, rng: random.Random) -> Sprite:
        kept, pace = (
            (ROBOTS_KEPT, PICTURES_PER_ROBOT) if robot else (DECOYS_KEPT, PICTURES_PER_DECOY)
        )
        newest, sprites = 40 + number // pace, self._sprites[robot]
        index = rng.randint(max(newest - kept, 0), newest)
        if index not in sprites:
            for old in [old for old in sprites if old < newest - kept]:
                del sprites[old]
            sprites[index] = self._draw(robot, random.Random(f"{self._seed} {robot} {index}"))
        return sprites[index]

    def _draw(self, robot: bool, rng: random.Random) -> Sprite:
        look, camera, between = self._look, self._camera, rng.uniform
        shapes = look.draw(rng) if robot else decoy(rng, look, self._from_above)
        height = camera.mount_height * math.exp(rng.gauss(0, 0.05 if rng.random() < 0.7 else 0.3))
        if self._from_above:
            height = camera.mount_height * between(0.9, 1.1)
            distance = height * between(0.001, 0.65 * camera.width / camera.focal_length)
        else:
            near, far = rng.choice(self._distances)
            distance = look.radius * near * (far / near) ** rng.random() * (1 if robot else 1.4)
        distance = max(distance, 1.2 * look.robot.reach * (not self._from_above))
        pixels = (
            420
            * look.radius
            / math.hypot(distance, height - look.height / 2)
            * (1 if robot else 0.7)
        )
        textures = self._backdrops.textures
        return draw_sprite(
            shapes, look, (distance, height, self._from_above), max(pixels, 48), textures, rng
        )


def _part_of(room: np.ndarray, shape: tuple[int, int], rng: random.Random) -> np.ndarray:
    share = rng.uniform(0.6, 1)
    rows, columns = (round(share * side) for side in room.shape)
    top, left = rng.randint(0, len(room) - rows), rng.randint(0, room.shape[1] - columns)
    part = room[top : top + rows, left : left + columns][:, :: rng.choice((1, -1))]
    return cv2.resize(part, shape[::-1]).astype(np.float32) / 255
