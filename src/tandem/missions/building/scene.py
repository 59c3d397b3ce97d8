"""The scene of a mission in a building."""

from collections.abc import Sequence

from tandem.missions.building.floor import to_points
from tandem.missions.building.site import Building
from tandem.missions.mission import PERIOD
from tandem.worlds.scene import Obstacle, Robot, Scene


def building_scene(building: Building, seed: int, obstacles: Sequence[Obstacle] = ()) -> Scene:
    corners = to_points(building.floor.map.corners)
    return Scene(
        period=PERIOD,
        robots=[Robot(building.body, start.array) for start in building.starts.values()],
        middle=corners.mean(),
        clear=abs(corners[0] - corners.mean()),
        map=building.floor.map,
        obstacles=obstacles,
        seed=seed,
    )
