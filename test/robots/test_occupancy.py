import numpy as np
import pytest
from PIL import Image

from tandem import settings
from tandem.errors import TandemError
from tandem.robots.motion import relative
from tandem.robots.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap, read_map

SAVED = np.array([[0, 254, 254], [205, 128, 254]], np.uint8)
"""As a map saver draws it: the top row first."""
CELLS = [[UNKNOWN, UNKNOWN, FREE], [OCCUPIED, FREE, FREE]]


def saved(folder, pixels=SAVED, name="floor.pgm", **keys):
    Image.fromarray(pixels).save(folder / name)
    usual = {"image": name, "resolution": 0.5, "origin": [-1, 2, 0], "free_thresh": 0.25}
    settings.write_yaml(folder / "floor.yaml", usual | keys)
    return folder / "floor.yaml"


def cluttered(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice([FREE, UNKNOWN, OCCUPIED], (70, 90), p=[0.9, 0.09, 0.01]).astype(np.int8)
    cells[20:30, 40:55] = OCCUPIED
    floor = OccupancyMap(cells, 0.05, (1.0, -2.0, rng.uniform(-3, 3)))
    return floor, floor.centre_of(rng.uniform(-5, 80, (200, 2)))


@pytest.mark.parametrize(
    ("pixels", "name", "keys"),
    [
        (SAVED, "floor.pgm", {"mode": "Trinary", "negate": 0, "saved_by": "another tool"}),
        (255 - SAVED, "floor.png", {"negate": 1}),
        (np.dstack([SAVED] * 3), "floor.bmp", {}),
        (SAVED.astype(np.uint16) * 257, "floor.png", {}),
        (np.uint8([[100, 0, 0], [255, 50, 0]]), "floor.pgm", {"mode": "raw"}),
        (
            np.uint8([[[0, 255], [255, 255], [255, 255]], [[255, 0], [128, 255], [255, 255]]]),
            "floor.png",
            {"mode": "scale"},
        ),
    ],
)
def test_every_way_to_save_a_map_gives_its_cells(tmp_path, pixels, name, keys):
    assert read_map(saved(tmp_path, pixels, name, **keys)).cells.tolist() == CELLS


def test_the_origin_is_the_bottom_left_corner_and_turns_the_map(tmp_path):
    floor = read_map(saved(tmp_path, origin=[-1, 2, np.pi / 2]))
    assert floor.centre_of([1, 0]) == pytest.approx([-1.75, 2.25])
    assert floor.cell_of([-1.75, 2.25]).tolist() == [1, 0]
    points = [[-1.75, 2.25], [-1.75, 3.25], [-0.9, 2.25]]
    assert floor.value_at(points).tolist() == [OCCUPIED, FREE, UNKNOWN]
    assert floor.unknown_as_walls().value_at(points).tolist() == [OCCUPIED, FREE, OCCUPIED]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"image": "lost.pgm"}, "lost.pgm is missing"),
        ({"image": "floor.yaml"}, "not a whole image"),
        ({"resolution": 50}, "resolution: found 50"),
        ({"origin": [1, 2]}, "origin"),
        ({"free_thresh": 0.9}, "above occupied_thresh"),
        ({"free_thresh": 0.001}, "no free cell"),
    ],
)
def test_a_wrong_map_is_refused_by_name(tmp_path, keys, message):
    with pytest.raises(TandemError, match=f"floor.yaml.*{message}"):
        read_map(saved(tmp_path, **keys))


@pytest.mark.parametrize("side", [6_000, 10_000, 100_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    path = saved(tmp_path)
    (tmp_path / "floor.pgm").write_text(f"P5 {side} {side} 255\n")
    with pytest.raises(TandemError, match="over the limit"):
        read_map(path)


@pytest.mark.parametrize("seed", range(3))
def test_clearance_is_the_distance_to_the_rectangles_which_cover_the_walls(seed):
    floor, points = cluttered(seed)
    walls = floor.rectangles
    assert walls[:, 3:].prod(axis=1).sum() == pytest.approx(floor.occupied.sum() * 0.05**2)
    seen = relative(walls[:, :3], np.pad(points, ((0, 0), (0, 1)))[:, None])[..., :2]
    nearest = np.linalg.norm((np.abs(seen) - walls[:, 3:] / 2).clip(0), axis=-1).min(axis=1)
    assert floor.clearance(points) == pytest.approx(nearest, abs=1e-3)
    excess = floor.clearances.ravel() - floor.clearance(floor.centre_of([*np.ndindex(70, 90)]))
    assert -1e-9 < excess.min() <= excess.max() < 0.05 / 4


@pytest.mark.parametrize("seed", range(3))
def test_a_ray_ends_where_small_steps_first_meet_a_wall(seed):
    floor, points = cluttered(seed)
    angles = floor.origin[2] + np.linspace(0, 2 * np.pi, 72, endpoint=False)
    steps = np.arange(0, 3, 0.0005)
    offsets = steps[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    for start in points[:3]:
        met = floor.value_at(start + offsets) == OCCUPIED
        expected = np.where(met.any(axis=0), steps[met.argmax(axis=0)], np.inf)
        agree = np.isclose(floor.cast(start, angles, 3), expected, atol=0.001)
        assert agree.sum() >= 71  # a step can pass over the tip of a corner


def test_a_map_with_no_walls_is_clear():
    floor = OccupancyMap(np.zeros((3, 3), np.int8), 0.1)
    assert floor.rectangles.shape == (0, 5)
    assert floor.clearance(np.zeros(2)) == floor.cast(np.zeros(2), [0.0], np.inf) == np.inf
