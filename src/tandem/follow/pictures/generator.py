"""Generates pictures: robots and decoys, at any distance, in a room, through a faulty camera."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tandem.follow.networks.sight import SightShape
from tandem.follow.perception.views import turned_to
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.decoys import draw_decoy
from tandem.follow.pictures.faults import with_camera_faults
from tandem.follow.pictures.leaders import draw_leader
from tandem.follow.pictures.picture import Label, Picture, share_in_frame
from tandem.follow.pictures.sprites import Sprite, Viewpoint, draw_sprite
from tandem.follow.task.definition import Task
from tandem.vision.camera import Camera, looking

PITCH_STD, ROLL_STD = math.radians(3), math.radians(1.5)
"""Of a real camera's mount."""
LOOKING_DOWN_SHARE, MOST_LOOKING_DOWN = 0.25, math.radians(20)
"""Of pictures in which the camera points further down than the task's, and by how much."""
DISTANCES = (1.5, 3), (3, 8), (3, 16), (5, 16), (8, 32)
"""Ranges from the lens, in the leader's radii."""
NEAR_THE_GAP = (0.87, 1.2), (0.87, 1.2), (0.84, 1.8)
"""More ranges, in shares of the task's gap, where a millimetre matters."""
OCCLUDED_SHARE = 0.25
"""Of pictures, which have a bar, a door frame or a crate in front of something."""
REAL_DECOY_SHARE = 0.6
"""Without these, anything real in a drawn room would be the leader."""
TOPPLED_SHARE, LEAST_TOPPLED = 0.15, math.radians(30)
"""Of pictures that show a leader on its side or upside down, as a decoy. So its colours and parts
alone make no leader, and a camera that is the wrong way up sees none and stands."""
FROM_HIGHER_SHARE = 0.12
"""Of sprites that are seen from a much taller robot, or from a hand."""
LEAST_SHOWN = 0.4
"""The share of a leader that has to show for it to be found."""
LEAST_EPUCK_CONTRAST = 0.03
"""An e-puck whose brightness varies less than this might be a tin."""
ROBOTS_KEPT, DECOYS_KEPT = 500, 250
PICTURES_PER_ROBOT, PICTURES_PER_DECOY = 12, 24
"""How often the oldest sprite makes way for a new one."""


class Lens(NamedTuple):
    shape: tuple[int, int]
    focal_length: float

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        return cls((camera.height, camera.width), camera.focal_length)


@dataclass(frozen=True)
class UserImages:
    """What a user's boxed frames add to generated pictures."""

    leaders: Sequence[Sprite] = ()
    decoys: Sequence[Sprite] = ()
    rooms: Sequence[np.ndarray] = ()
    other_look: bool = False
    """The leader looks like none of the robots that are drawn, so those are decoys."""


class _Placed(NamedTuple):
    sprite: Sprite
    is_leader: bool
    spot: np.ndarray
    roll: float


class PictureGenerator:
    """A picture depends only on the seed and its number, so a run can go on from any."""

    def __init__(
        self,
        task: Task,
        shape: SightShape,
        backdrops: Backdrops,
        seed: int,
        own: UserImages | None = None,
    ) -> None:
        self._camera = task.camera
        self._look = task.look
        self._smallest_spot = shape.input.smallest_spot
        self._backdrops = backdrops
        self._seed = seed
        self._own = own or UserImages()
        self._from_above = task.camera.view == "top"
        gap = max((task.formation.gap - task.camera.mount_ahead) / task.look.radius, 2.5)
        self._distances = [*DISTANCES, *((near * gap, far * gap) for near, far in NEAR_THE_GAP)]
        self._sprites: dict[bool, dict[int, Sprite]] = {True: {}, False: {}}

    def picture(self, number: int, lens: Lens, empty: bool = False) -> Picture:
        rng = random.Random(f"{self._seed} picture {number}")
        pitch = rng.gauss(math.radians(self._camera.pitch_deg), PITCH_STD)
        if rng.random() < LOOKING_DOWN_SHARE:
            half_view = math.atan(lens.shape[0] / 2 / lens.focal_length)
            pitch += rng.uniform(0, min(MOST_LOOKING_DOWN, half_view))
        roll = rng.gauss(0, ROLL_STD)
        things: list[_Placed] = []
        for sprite, is_leader, toppled in self._contents(number, empty, rng):
            spot, turn = self._pose(sprite, lens, pitch, is_leader, rng)
            if spot[2] > 0.8 * self._smallest_spot(lens.focal_length) and self._has_room(
                spot, things
            ):
                things.append(_Placed(sprite, is_leader, spot, turn + roll + toppled))

        # RGB times opacity, and opacity. It is filled from near to far, so that what hides each
        # robot is known.
        front = np.zeros((*lens.shape, 4), np.float32)
        if things and not self._from_above and rng.random() < OCCLUDED_SHARE:
            self._occlude(front, things[0].spot, lens, rng)
        labels, decoys = [], []
        for thing in sorted(things, key=lambda thing: -thing.spot[2]):
            hidden = _paste_behind(front, thing, lens, rng)
            shown = share_in_frame(thing.spot, lens.shape, lens.focal_length) * (1 - hidden)
            if thing.is_leader and shown > 0.05:
                labels.append(self._label(thing, lens, shown, hidden))
            elif shown > LEAST_SHOWN:
                decoys.append(thing.spot)
        horizon = lens.shape[0] / 2 - lens.focal_length * math.tan(pitch)
        room = self._backdrops.draw(*lens, None if self._from_above else horizon, rng)
        behind = cv2.cvtColor(1 - front[..., 3], cv2.COLOR_GRAY2RGB) * room
        light = cv2.cvtColor(front, cv2.COLOR_RGBA2RGB) + behind
        return Picture(with_camera_faults(light, rng), lens.focal_length, labels, decoys)

    def _label(self, leader: _Placed, lens: Lens, shown: float, hidden: float) -> Label:
        drawn_epuck = self._look.robot.look == "epuck" and not self._own.other_look
        like_a_tin = leader.sprite.contrast < LEAST_EPUCK_CONTRAST and not self._from_above
        large = leader.spot[2] > 1.2 * self._smallest_spot(lens.focal_length)
        distinct = shown > LEAST_SHOWN and large and not (drawn_epuck and like_a_tin)
        occluded = None if 0.01 < hidden < 0.08 else hidden > 0.01
        return Label(leader.spot, distinct, occluded, exact=leader.sprite not in self._own.leaders)

    def _occlude(self, front: np.ndarray, spot: np.ndarray, lens: Lens, rng: random.Random) -> None:
        """Put something before part of `spot`."""
        kind = rng.random()
        slant = rng.gauss(0, 0.1)
        if kind < 0.7:  # a bar across it, most often upright
            angle = slant + rng.choice((0, 0, 0, math.pi / 2, rng.uniform(0, math.pi)))
            offset, thickness, length = rng.gauss(0, 0.3), rng.uniform(0.08, 0.55), 30.0
        elif kind < 0.85:  # a door frame at one side
            angle = slant / 3 + rng.choice((0, math.pi))
            offset, thickness, length = 2 + rng.uniform(0, 0.6), 4, 30
        else:  # a crate before its lower part
            angle = slant / 3 + math.pi / 2
            offset, thickness, length = 0.8 + rng.uniform(0, 0.6), 1.6, rng.uniform(1.5, 5)
        x, y, radius = spot * lens.focal_length + (lens.shape[1] / 2, lens.shape[0] / 2, 0)
        middle = x + radius * offset * math.cos(angle), y + radius * offset * math.sin(angle)
        sides = radius * thickness, radius * length
        corners = cv2.boxPoints((middle, sides, math.degrees(angle))).astype(np.int32)
        mask = np.zeros(lens.shape, np.uint8)
        cv2.fillConvexPoly(mask, corners, (1,))
        surface = self._backdrops.surface(lens.shape, rng, plain=0.6)
        cv2.copyTo(cv2.cvtColor(surface, cv2.COLOR_RGB2RGBA), mask, front)

    def _contents(
        self, number: int, empty: bool, rng: random.Random
    ) -> list[tuple[Sprite, bool, float]]:
        """What is in a picture, whether each is a leader, and the angle by which it has toppled."""
        own = self._own
        contents = []
        for _ in range(0 if empty else rng.choice((0, 1, 1, 1, 1, 1, 1, 2, 3))):
            drawn = not own.leaders or rng.random() < (0.1 if own.other_look else 0.8)
            sprite = self._sprite(True, number, rng) if drawn else rng.choice(own.leaders)
            contents.append((sprite, not (drawn and own.other_look), 0.0))
        for _ in range(rng.choice((0, 0, 0, 1, 1, 1, 2))):
            real = own.decoys and rng.random() < REAL_DECOY_SHARE
            sprite = rng.choice(own.decoys) if real else self._sprite(False, number, rng)
            contents.append((sprite, False, 0.0))
        if not (empty or self._from_above) and rng.random() < TOPPLED_SHARE:
            sprite = self._sprite(True, number, rng)  # a small cut-out would look the same toppled
            contents.append((sprite, False, rng.uniform(LEAST_TOPPLED, math.tau - LEAST_TOPPLED)))
        return contents

    def _pose(
        self, sprite: Sprite, lens: Lens, pitch: float, is_leader: bool, rng: random.Random
    ) -> tuple[np.ndarray, float]:
        """A spot for the sprite, and how it is turned about that."""
        # A drawn sprite shows one distance's perspective. A cut-out has to serve for all.
        cut_out = sprite in self._own.leaders or sprite in self._own.decoys
        log_zooms = (-0.5, 0.8) if cut_out and not self._from_above else (-0.12, 0.12)
        size = min(sprite.size * math.exp(rng.uniform(*log_zooms)), 1.2)
        if self._from_above:
            turn = rng.uniform(0, 2 * math.pi)
            off_axis = 1 / math.tan(sprite.dip or rng.uniform(1.1, 1.5))
            size *= 1 if is_leader else math.exp(rng.uniform(-0.4, 0.7))
            return np.array([off_axis * math.sin(turn), -off_axis * math.cos(turn), size]), turn
        widest = math.atan(lens.shape[1] / 2 / lens.focal_length) + 0.5 * math.atan(size)
        bearing = rng.uniform(-widest, widest) * (1 if rng.random() < 0.5 else 0.2)
        if abs(sprite.dip - pitch) > math.atan(lens.shape[0] / 2 / lens.focal_length):
            pitch = sprite.dip + rng.gauss(0, 2 * PITCH_STD)  # the camera is aimed at it
        right, _, (x, y, depth) = looking(-bearing, sprite.dip).T @ looking(0, pitch)
        spot = np.array([x / max(depth, 0.05), y / max(depth, 0.05), size])
        across, down, _ = right @ turned_to(spot)
        return spot, math.atan2(down, across)

    def _has_room(self, spot: np.ndarray, things: Sequence[_Placed]) -> bool:
        """Whether it stands clear of the others."""

        def place(spot: np.ndarray) -> complex:
            if self._from_above:
                return complex(spot[0], spot[1]) / spot[2]
            return complex(1, spot[0]) / math.hypot(1, spot[0]) * math.hypot(1, 1 / spot[2])

        return all(abs(place(spot) - place(thing.spot)) > 2 for thing in things)

    def _sprite(self, robot: bool, number: int, rng: random.Random) -> Sprite:
        kept = ROBOTS_KEPT if robot else DECOYS_KEPT
        newest = 40 + number // (PICTURES_PER_ROBOT if robot else PICTURES_PER_DECOY)
        sprites = self._sprites[robot]
        index = rng.randint(max(newest - kept, 0), newest)
        if index not in sprites:
            for old in [old for old in sprites if old < newest - kept]:
                del sprites[old]
            sprites[index] = self._draw(robot, random.Random(f"{self._seed} {robot} {index}"))
        return sprites[index]

    def _draw(self, robot: bool, rng: random.Random) -> Sprite:
        look = self._look
        parts = draw_leader(look.robot, rng) if robot else draw_decoy(look, self._from_above, rng)
        viewpoint = self._viewpoint(robot, rng)
        distance = math.hypot(viewpoint.distance, viewpoint.height - look.height / 2)
        pixels = max(420 * look.radius / distance * (1 if robot else 0.7), 48)
        return draw_sprite(parts, look, viewpoint, pixels, self._backdrops.textures, rng)

    def _viewpoint(self, robot: bool, rng: random.Random) -> Viewpoint:
        camera = self._camera
        look = self._look
        if self._from_above:
            height = camera.mount_height * rng.uniform(0.9, 1.1)
            distance = height * rng.uniform(0.001, 0.65 * camera.width / camera.focal_length)
            return Viewpoint(distance, height, from_above=True)
        near, far = rng.choice(self._distances)
        distance = look.radius * near * (far / near) ** rng.random() * (1 if robot else 1.4)
        distance = max(distance, 1.2 * look.robot.outer_radius)
        height = camera.mount_height * math.exp(rng.gauss(0, 0.05 if rng.random() < 0.7 else 0.3))
        if rng.random() < FROM_HIGHER_SHARE:
            height += distance * rng.uniform(0, 0.9)
        return Viewpoint(distance, height)


def _paste_behind(front: np.ndarray, thing: _Placed, lens: Lens, rng: random.Random) -> float:
    """Add a thing behind what is there. Returns the share of it that is hidden."""
    mirror = rng.random() < 0.5
    warped = thing.sprite.warped(thing.spot, thing.roll, lens.focal_length, lens.shape, mirror)
    if not warped:
        return 1.0
    window, pixels = warped
    transparency = 1 - front[window][..., 3]
    body = pixels[..., 3] > 0.7
    hidden = np.count_nonzero(body & (transparency < 0.3)) / max(np.count_nonzero(body), 1)
    lighting = np.diag([*[rng.uniform(0.7, 1.25)] * 3, 1])
    front[window] += cv2.transform(pixels, lighting) * cv2.merge([transparency] * 4)
    return hidden
