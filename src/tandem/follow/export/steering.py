"""Between control's practice and this robot and formation. Commands are (forward, left, turn)."""

import numpy as np

from tandem.follow.control import steering as plain
from tandem.follow.export.parts import Memory, Place
from tandem.follow.inference.graph import Tensor
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK


class Steering:
    def __init__(self, task: Task, practised: complex, memory: Memory) -> None:
        self._task, self._practised, self._memory = task, practised, memory
        self._plain, self._goal = plain.Steering(task, practised), task.formation.goal
        self._late = self._plain.late
        self._commands = memory.recall("commands", max(STACK, self._late + task.delay_steps + 1), 3)
        self.acting = self._commands[self._late]
        self.sent = np.stack(self._plain.shares(*(self._commands[:STACK, i] for i in range(3))), 1)

    def as_practised(self, place: Place, spread: Tensor, seen: Tensor) -> Place:
        task, lookahead = self._task, self._plain.lookahead
        if self._late or lookahead:
            shown = self._commands[self._late + task.delay_steps]
            settled, velocity, heading = _leader_motion(
                task, shown, place, spread, seen, self._memory
            )
            if self._late:
                place = settled.plus(velocity.scaled(self._late * task.period))
                for age in reversed(range(task.delay_steps, task.delay_steps + self._late)):
                    place = place.after(self._commands[age], task.period)
            place = place.plus(heading.minus(1).scaled(lookahead))
        return place.plus(self._practised - self._goal)

    def velocity(self, speed: Tensor, turn: Tensor, seen: Tensor) -> Tensor:
        task, robot, point = self._task, self._task.robot, self._goal + self._plain.lookahead
        carried = Place(speed - turn * self._practised.imag, turn * self._practised.real)
        if robot.sideways:
            sidling = self._memory.recall("sidling")
            sidling += np.where(seen, carried.imag - sidling, 0) * min(
                task.period / plain.TURNS_IN, 1
            )
            self._memory.keep("sidling", sidling)
            turn = sidling / max(point.real, abs(point) / 2)
        else:
            turn = carried.imag / point.real
        forward, left = carried.minus(Place(-turn * point.imag, turn * point.real))
        ahead, turning = abs(forward) / robot.max_speed, abs(turn) / robot.max_turn_rate
        if not robot.sideways:
            left, load = 0, ahead + turning
        elif robot.drive == "omni":
            load = np.maximum(Place(ahead, left / robot.side_speed).length, turning)
        else:
            load = np.maximum(np.maximum(ahead, abs(left) / robot.side_speed), turning)
        return np.stack([forward, left, turn]) / np.maximum(load, 1)

    def told(self, command: Tensor) -> None:
        self._memory.keep("commands", np.concatenate([command[None], self._commands[:-1]]))


def _leader_motion(
    task: Task, own: Tensor, place: Place, spread: Tensor, seen: Tensor, memory: Memory
) -> tuple[Place, Place, Place]:
    """The leader's place, velocity and heading, after the follower's `own` step and a sighting."""
    motion, period = plain.LeaderMotion(task), task.period
    state, begun = memory.recall("motion", 3, 2), memory.recall("begun") > 0
    settled, velocity, line = (Place.of(state[index]) for index in range(3))
    stride, back, line = velocity.scaled(period), Place.heading(-period * own[2]), line.plus(1)
    settled = settled.plus(stride).after(own, period)
    earlier = Place.of(memory.recall("sightings", motion.sightings_kept, 2))
    earlier = earlier.plus(stride).after(own, period).pairs
    pull = np.minimum(stride.length / motion.memory, 1)
    line = (
        line.plus(stride.unit.times(stride.unit).minus(line).scaled(pull)).times(back).times(back)
    )
    velocity = velocity.times(back)

    settled = Place.of(np.where(begun, settled.pairs, place.pairs))
    latest = np.concatenate([np.where(begun, earlier, place.pairs)[1:], place.pairs[None]])
    steady = place.plus(Place.of(latest[0])).scaled(0.5)
    along, across = (one.minus(settled).seen_along(place) for one in (place, steady))
    miss = place.unit.times(Place(along.real, across.imag)).scaled(seen.astype(np.float32))
    seconds = (np.maximum(spread, 1e-3 * place.length) ** 2 * period / motion.restlessness) ** 0.25
    kept = np.exp(-period / seconds)
    settled = settled.plus(miss.scaled(1 - kept * kept))
    velocity = velocity.plus(miss.scaled((1 - kept) * (1 - kept) / period))
    memory.keep("motion", np.stack([settled.pairs, velocity.pairs, line.minus(1).pairs]))
    memory.keep("sightings", np.where(seen, latest, earlier))
    memory.keep("begun", begun | seen)
    return settled, velocity, Place.heading(line.phase / 2)
