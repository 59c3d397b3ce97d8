"""Random scenes round two e-pucks, for a network from frames to values."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tandem.follow.task.definition import Task
from tandem.worlds.kinematic.records import GROUND, MAX_PARTS, SCENE, Part, Surface, set_parts
from tandem.worlds.kinematic.textures import GENERATED

LEADER, FOLLOWER = 0, 1


class RandomScenery:
    """Invents a lab around two robots. Only the leader's outer size stays the same."""

    def __init__(self, task: Task, photos: int, rng: np.random.Generator) -> None:
        self._task = task
        self._photos = photos
        self._rng = rng
        self._from_above = task.camera.view == "top"

    def draw(self, robots: np.ndarray, leader_hidden: bool) -> np.void:
        """A new scene for a leader and a follower at the poses `robots`."""
        scene = np.zeros(1, SCENE)[0]
        self._furnish(scene, robots[FOLLOWER], leader_hidden)
        self._light(scene)
        self._mount_camera(scene)
        parts = self._robot(LEADER)
        if self._from_above:
            # Usually its twin, as in a real lab.
            twin = [part._replace(owner=FOLLOWER) for part in parts]
            parts += twin if self._chance(0.5) else self._robot(FOLLOWER)
        parts += self._clutter(robots[FOLLOWER], parts)
        set_parts(scene, parts[:MAX_PARTS], self._task.camera.mount_height)
        return scene

    def _uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._rng.random()

    def _log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self._rng.random()

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _surface(self, textured: float, texels_per_metre: float, photo: bool = False) -> Surface:
        shade = self._uniform(0.03, 0.95)
        if not self._chance(textured):
            return Surface(shade)
        texture = int(self._uniform(0, GENERATED))
        if photo and self._photos and self._chance(0.5):
            texture = GENERATED + int(self._uniform(0, self._photos))
        contrast = self._uniform(0.03, 0.6)
        scale = texels_per_metre * self._log_uniform(0.3, 3)
        return Surface(0.15 + 0.7 * shade, contrast, texture, scale, self._uniform(0, 2560))

    def _furnish(self, scene: np.void, follower: np.ndarray, leader_hidden: bool) -> None:
        nearest = self._task.formation.gap + 0.2
        if leader_hidden and self._chance(0.25):
            nearest = 0.06  # face to face with a wall, or with a hand over the lens
        reach = [self._log_uniform(nearest, 8 * nearest) for _ in "xy"]
        scene["room"] = (*follower[:2], self._uniform(0, 7))
        scene["room_reach"] = reach
        scene["wall_height"] = self._log_uniform(0.04, 1.0)
        scene["floor"] = self._surface(0.85, 300 if self._from_above else 600, photo=True)
        scene["wall"] = self._surface(0.85, 150 / min(reach), photo=True)
        scene["above_wall"] = self._surface(0.5, 120 / min(reach), photo=True)
        if self._chance(0.6):
            scene["line_width"] = self._uniform(0.006, 0.03)
            scene["line_shade"] = self._uniform(0, 0.2 if self._chance(0.8) else 1)

    def _light(self, scene: np.void) -> None:
        scene["light_direction"] = self._uniform(0, 2 * math.pi)
        scene["side_light"] = self._uniform(0, 0.9)
        scene["head_light"] = self._uniform(0, 0.6)
        scene["gloss"] = self._uniform(0, 0.6) * self._chance(0.4)
        scene["cap_light"] = self._uniform(0.7, 1.5)
        scene["light_slope"] = self._rng.normal(0, 0.15, 2)
        scene["vignette"] = self._uniform(0, 1) * self._chance(0.4)
        scene["flicker"] = self._uniform(0, 0.04) * self._chance(0.3)
        scene["blur"] = self._uniform(-0.05, 0.3) * self._chance(0.5)
        scene["noise"] = self._log_uniform(0.003, 0.04) * self._chance(0.6)
        scene["edge_steps"] = (0, 0, 0, 0, 4, 4, 2, 1)[int(self._uniform(0, 8))]
        light = self._log_uniform(0.35, 1.5) * np.linspace(0, 1, 256) ** self._log_uniform(0.6, 1.6)
        channels = np.clip(light[:, None] * self._rng.uniform(0.85, 1.15, 3), 0, 1)
        levels = np.array([31, 63, 31] if self._chance(0.35) else [255] * 3)  # RGB565, or 8 bits
        scene["tone"] = 255 * (np.round(channels * levels) / levels) @ [0.299, 0.587, 0.114]

    def _mount_camera(self, scene: np.void) -> None:
        # Errors that look just like the leader having moved are kept small: no policy can see
        # through them. In front those are depth, yaw and zoom; from above, shifts and tilts.
        metres = (0.0006, 0.0006, 0.003) if self._from_above else (0.0003, 0.0002, 0.0008)
        degrees = (0.1, 0.06, 0.06) if self._from_above else (0.1, 0.8, 0.6)
        scene["mount_error"] = self._rng.normal(0, metres)
        yaw, pitch, roll = np.radians(self._rng.normal(0, degrees))
        scene["yaw_error"] = yaw
        scene["pitch_error"] = pitch
        scene["roll_error"] = roll
        scene["zoom"] = self._rng.normal(1, 0.003)

    def _robot(self, owner: int) -> list[Part]:
        """Layers that fill an e-puck's outline, with wheels, posts, shadows and a reflection."""
        uniform = self._uniform
        texels = 400 if self._from_above else 1300
        epuck = self._task.leader_robot
        shell = epuck.outer_radius - 0.001
        clearance = uniform(0, 0.005) * self._chance(0.8)
        height = epuck.size.height + uniform(-0.0006, 0.0006)
        cuts = sorted(uniform(0.015, 0.049) for _ in range(int(uniform(0, 5))))
        edges = [clearance, *cuts, height]
        parts: list[Part] = []
        for bottom, top in itertools.pairwise(edges):
            radius = shell + uniform(-0.0002, 0.0002)
            if bottom > clearance and top - bottom < 0.014 and self._chance(0.5):
                radius = uniform(shell, epuck.outer_radius + 0.0003)
            elif bottom > clearance and self._chance(0.3):
                radius = uniform(0.022, shell)
                if top < height and self._chance(0.4):  # open, with posts holding up the next board
                    radius = uniform(0.005, 0.025)
                    parts += [self._stud(owner, 0.03, 0.002, bottom, top) for _ in range(2)]
            parts.append(Part(owner, 0, 0, radius, bottom, top, 1, self._surface(0.45, texels)))
        body = next(part for part in parts if part.bottom == clearance)
        if self._chance(0.2):  # a reflection in a polished floor
            parts.append(body._replace(bottom=-0.03, top=-clearance, opacity=uniform(0.05, 0.35)))
        for _ in range(int(uniform(0, 2.6))):  # shadows
            reach = uniform(0, 0.03) * self._chance(0.7)
            angle = uniform(0, 2 * math.pi)
            x = reach * math.cos(angle)
            y = reach * math.sin(angle)
            radius = uniform(0.03, 0.042)
            parts.append(Part(owner, x, y, radius, 0, 0, uniform(0.1, 0.65), Surface(0)))
        if self._chance(0.7):
            tyre = Surface(uniform(0, 0.3))
            for side in (-epuck.axle.axle / 2, epuck.axle.axle / 2):
                parts.append(Part(owner, 0, side, uniform(0.002, 0.006), 0, clearance, 1, tyre))
        for _ in range(int(uniform(0, 4)) * self._chance(0.8 if self._from_above else 0.25)):
            reach = uniform(0, 0.022)
            radius = uniform(0.002, 0.012)
            parts.append(self._stud(owner, reach, radius, height, height + uniform(0, 0.005)))
        return parts

    def _stud(self, owner: int, reach: float, radius: float, bottom: float, top: float) -> Part:
        angle = self._uniform(0, 2 * math.pi)
        surface = Surface(self._uniform(0, 1))
        x, y = reach * math.cos(angle), reach * math.sin(angle)
        return Part(owner, x, y, radius, bottom, top, 1, surface)

    def _clutter(self, follower: np.ndarray, robot_parts: Sequence[Part]) -> list[Part]:
        """Things that are not the leader, among them the other robots of a convoy."""
        formation = self._task.formation
        parts = []

        def spot(distance: float, bearing: float) -> tuple[float, float]:
            sight = follower[2] + formation.angle + bearing
            east, north = distance * math.cos(sight), distance * math.sin(sight)
            return follower[0] + east, follower[1] + north

        beyond = formation.gap + self._task.sight_beyond_gap + 0.04
        if self._chance(0.25):
            if self._from_above:
                x, y = spot(formation.gap, math.pi + self._uniform(-0.9, 0.9))
            else:
                x, y = spot(beyond + self._uniform(0, 0.15), self._uniform(-0.5, 0.5))
            layers = [
                part for part in robot_parts if part.owner == LEADER and part.x == part.y == 0
            ]
            parts += [part._replace(owner=GROUND, x=x, y=y) for part in layers]
        for _ in range(int(self._uniform(0, 5))):
            radius = self._log_uniform(0.008, 0.12)
            if self._from_above:
                aside = self._uniform(0.9, 2 * math.pi - 0.9)
                x, y = spot(radius + self._uniform(0.12, 0.3), aside)
            else:
                x, y = spot(radius + beyond * self._log_uniform(1, 3), self._uniform(-0.6, 0.6))
            height = self._log_uniform(0.015, 0.12 if self._from_above else 0.4)
            parts.append(Part(GROUND, x, y, radius, 0, height, 1, self._surface(0.5, 500)))
        return parts
