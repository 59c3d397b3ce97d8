"""Pictures of the kinematic world's one plain scene."""

import numpy as np

from tandem.follow.perception.geometry import Geometry
from tandem.follow.pictures.picture import Label, Picture, share_in_frame
from tandem.follow.task.definition import Task
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.worlds.kinematic.plain import PlainView


class PlainPictures:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._geometry = Geometry(task)
        self._view = PlainView(follow_scene(Team(task=task)), viewer=1)

    def draw(self, count: int, rng: np.random.Generator) -> list[Picture]:
        """Most have the leader near its place. The others have it anywhere, or out of view."""
        formation = self._task.formation
        camera = self._task.camera
        path = self._task.course.path
        nearest = 1.15 * self._task.contact_gap
        anywhere = rng.random(count) < 0.45
        errors = rng.normal(0, formation.tolerance / 4, (count, 2))
        gaps = nearest * (4 * formation.gap / nearest) ** rng.random(count)
        errors[anywhere] = np.column_stack([gaps - formation.gap, rng.normal(0, 0.5, count)])[
            anywhere
        ]
        errors[:, 0] = errors[:, 0].clip(nearest - formation.gap)
        leaders = path.pose_at(rng.uniform(0, path.length, count))
        turns = rng.normal(0, np.where(anywhere, 2, 0.4))
        poses = np.array(
            [(p, formation.place(p, e, t)) for p, e, t in zip(leaders, errors, turns, strict=True)]
        )
        frames = self._view.draw(poses)
        places = (formation.gap + errors[:, 0]) * np.exp(1j * (formation.angle + errors[:, 1]))
        pictures = []
        for frame, place in zip(frames, places.tolist(), strict=True):
            robots = [place, 0j] if camera.view == "top" else [place]
            spots = [spot for spot in map(self._geometry.spot, robots) if spot is not None]
            shown = [share_in_frame(spot, frame.shape, camera.focal_length) for spot in spots]
            labels = [Label(s, v > 0.4, False) for s, v in zip(spots, shown, strict=True) if v > 0]
            pictures.append(Picture(frame, camera.focal_length, labels))
        return pictures
