import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.missions.grid.floor import Floor, along
from tandem.missions.grid.traffic import Traffic
from tandem.plan.grids import MOVES, Cell, parse_map

MAPS = ["1..\n...\n..2", "1#2\n.#.\n...", "1#2\n...\n#3#", "12\n34", "1.2.3"]


@settings(max_examples=60)
@given(
    st.sampled_from(MAPS),
    st.sampled_from([0.156, 0.185, 0.225]),
    st.lists(st.lists(st.sampled_from(list(MOVES)), min_size=4, max_size=4), max_size=6),
)
def test_no_order_of_moves_brings_a_robot_near_a_wall_or_another(drawing, radius, steps):
    layout = parse_map(drawing)
    floor, cells = Floor(layout, 0.55), layout.starts
    traffic, points = Traffic(floor, radius), list(map(floor.centre, cells))
    for ways in steps:
        pairs = zip(cells, map(Cell.moved, cells, ways), strict=False)
        wanted = [to if layout.is_free(to) else cell for cell, to in pairs]
        plan = traffic.arrange(points, cells, wanted)
        for robot, start, end in plan.legs:
            assert start == points[robot]
            line, points[robot] = along(start, end), end
            assert floor.clearance(line) > radius + 0.02
            assert np.abs(line[:, None] - np.delete(points, robot)).min() > 2 * radius + 0.03
        for (earlier, one), (later, other) in itertools.combinations(enumerate(plan.legs), 2):
            if earlier not in plan.waits_for(later):
                apart = np.abs(along(*one[1:])[:, None] - along(*other[1:])).min()
                assert apart > 2 * radius + 0.03
        assert tuple(map(floor.cell_at, points)) == plan.cells
        assert all(now in both for now, *both in zip(plan.cells, cells, wanted, strict=True))
        cells = plan.cells


def test_a_cell_reading_changes_only_well_past_the_edge():
    floor = Floor(parse_map(MAPS[0]), 0.55)
    cell, readings = Cell(0, 0), []
    for x in 0.54, 0.56, 0.54, 0.58, 0.54, 0.56, 0.52:
        cell = floor.read(complex(x, 1.4), cell)
        readings.append(cell.column)
    assert readings == [0, 0, 0, 1, 1, 1, 0]
