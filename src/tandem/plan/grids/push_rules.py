"""One step of box pushing, compiled. Sampling, tabulating and real robots all go by these rules.

The paper gives no numbers; these are from Seuken and Zilberstein's benchmark (2007).
A state is each robot's pose, 4 * cell + heading, and then the box's row.
"""

from typing import NamedTuple

from tandem.plan.compiled import inlined, kernel, subroutine
from tandem.plan.grids.layout import HEADINGS, NOWHERE
from tandem.plan.problem import Flags, Floats, Ints

ACTIONS = ("turn-left", "turn-right", "forward", "stay")
TURN_LEFT, TURN_RIGHT, FORWARD, STAY = range(4)
OBSERVATIONS = ("empty", "wall", "robot", "small-box", "large-box")
EMPTY, WALL, ROBOT, SMALL_BOX, LARGE_BOX = range(5)
UP = HEADINGS.index("up")
TARGET_ROW = 0

STEP_REWARD = -0.1  # for each robot
BUMP_REWARD = -5.0
DELIVERY_REWARD = 100.0  # paid for the attempt, whether or not it works


class PushGrid(NamedTuple):
    ahead: Ints  # [pose]: the cell in front, or NOWHERE
    lane_row: Ints  # [cell]: its row if it is in one of the box's columns, else -1
    box_width: int
    start: Ints  # a state
    start_cells: Ints  # where robots may start; empty if the start is known


class Stepped(NamedTuple):
    state: Ints  # [row, part]
    seen: Ints  # [row, robot]
    reward: Floats  # [row]


@kernel
def step_all(
    grid: PushGrid, actions: Ints, works: Flags, draws: Floats, now: Ints, out: Stepped
) -> None:
    """One step from each row of `now`. `draws` are from 0 to 1, for a row that begins again."""
    for row in range(len(now)):
        after = out.state[row]
        if now[row, -1] == TARGET_ROW:
            reset_state(grid, draws[row], after)
        else:
            out.reward[row] = advance(grid, now[row], actions[row], works[row], after)
        for robot in range(actions.shape[1]):
            out.seen[row, robot] = observe_ahead(grid, after, robot)


@subroutine
def observe_ahead(grid: PushGrid, now: Ints, robot: int) -> int:
    """What `robot` sees ahead."""
    robots = len(now) - 1
    ahead = grid.ahead[now[robot]]
    seen = WALL
    if ahead != NOWHERE:
        seen = LARGE_BOX if grid.lane_row[ahead] == now[robots] else EMPTY
    for other in range(robots):
        if now[other] // 4 == ahead:
            seen = ROBOT
    return EMPTY if now[robots] == TARGET_ROW else seen


@inlined
def advance(grid: PushGrid, now: Ints, actions: Ints, works: Flags, after: Ints) -> float:
    """Write the next state into `after`, and return the reward."""
    robots = len(actions)
    box_row = now[robots]
    bumps = pushes = successful_pushes = 0
    hindered = False
    for robot in range(robots):
        pose, action = now[robot], actions[robot]
        cell = pose // 4
        heading = pose % 4
        hindered |= grid.lane_row[cell] == box_row - 1
        if action == FORWARD:
            ahead = grid.ahead[pose]
            seen = observe_ahead(grid, now, robot)
            contested = taken_first = False
            for other in range(robots):
                if other != robot and actions[other] == FORWARD and grid.ahead[now[other]] == ahead:
                    contested = True
                    taken_first = taken_first or works[other]
            if seen == LARGE_BOX and heading == UP:
                pushes += 1
                successful_pushes += works[robot]
            bumps += seen != EMPTY or contested
            if seen == EMPTY and works[robot] and not taken_first:
                cell = ahead
        elif action != STAY and works[robot]:
            heading = (heading + (1 if action == TURN_RIGHT else 3)) % 4
        after[robot] = 4 * cell + heading

    reward = STEP_REWARD * robots
    after[robots] = box_row
    if pushes == grid.box_width and not hindered:
        bumps -= pushes
        reward += DELIVERY_REWARD * (box_row - 1 == TARGET_ROW)
        if successful_pushes == pushes:
            after[robots] -= 1
            for robot in range(robots):
                if grid.lane_row[after[robot] // 4] == box_row - 1:
                    after[robot] = now[robot]  # the box got there first
                elif now[robot] % 4 == UP and grid.lane_row[now[robot] // 4] == box_row + 1:
                    after[robot] = 4 * grid.ahead[now[robot]] + UP
    return reward + BUMP_REWARD * bumps


@inlined
def reset_state(grid: PushGrid, uniform: Floats, now: Ints) -> None:
    """Begin an episode. An unknown start is uniform over different cells, by a draw per robot."""
    for part in range(len(now)):
        now[part] = grid.start[part]
    for robot in range(len(uniform) if len(grid.start_cells) else 0):
        choice = int(uniform[robot] * 4 * (len(grid.start_cells) - robot))
        skip = choice // 4
        for cell in grid.start_cells:
            taken = False
            for other in range(robot):
                taken |= now[other] // 4 == cell
            if not taken:
                if skip == 0:
                    now[robot] = 4 * cell + choice % 4
                skip -= 1
