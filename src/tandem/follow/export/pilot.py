"""One step of a follower: frame, sight, control, safety rules, command."""

import math
from collections.abc import Callable

import numpy as np

from tandem.follow.control import control, end_to_end
from tandem.follow.control.pilot import BLOCKED_ABOVE
from tandem.follow.control.safety import nearest_gap
from tandem.follow.export import safety
from tandem.follow.export.parts import Memory, Place
from tandem.follow.export.sight import Sightings, sightings
from tandem.follow.export.steering import Steering
from tandem.follow.export.tracking import Leader, Tracker
from tandem.follow.inference.graph import Tensor, op
from tandem.follow.policy import Policy
from tandem.follow.task.definition import Task
from tandem.vision.frames import STACK

Steer = Callable[[Leader, Tensor], Tensor]
"""From the leader, and whether the frame is usable, to the index of an action."""


def step(policy: Policy, frame: Tensor, memory: Memory) -> dict[str, Tensor]:
    """The sighting and the command, for a float frame (H, W) of the policy's camera."""
    task, network = policy.task, policy.header.network
    steering = Steering(task, (task if network else task.practice).formation.goal, memory)
    acted = steering.acting
    usable = ~(safety.unusable(task, frame) | safety.frozen(task, frame, acted, memory))
    tracker = Tracker(task, acted, memory)
    brain = _end_to_end if network else _sight_and_control
    found, steer = brain(policy, frame, steering, tracker, memory)
    leader = tracker.choose(found, usable)
    action = op("Gather", task.actions, steer(leader, usable))
    command = steering.velocity(action[0], action[1], leader.seen)
    command = _within_the_rules(task, command, leader, tracker, acted, memory)
    steering.told(command)
    seen = leader.seen & ~leader.seen if network and not network.perception else leader.seen
    sighting = {
        "gap": leader.place.length,
        "bearing_deg": leader.place.phase * (180 / math.pi),
        "confidence": leader.confidence,
    }
    return {
        "seen": seen,
        **{k: np.where(seen, v, 0) for k, v in sighting.items()},
        "command": command,
    }


def _sight_and_control(
    policy: Policy, frame: Tensor, steering: Steering, tracker: Tracker, memory: Memory
) -> tuple[Sightings, Steer]:
    def steer(leader: Leader, usable: Tensor) -> Tensor:
        formation, earlier = policy.task.practice.formation, memory.recall("readings", STACK - 1, 4)
        shown = steering.as_practised(leader.place, leader.spread, leader.seen)
        aside = shown.times(formation.goal.conjugate()).phase
        reading = np.stack([shown.length - formation.gap, aside, leader.spread, 1])
        repeated = earlier[-1] * (np.arange(control.READING) != control.SEEN)
        reading = np.where(leader.seen, reading, repeated)
        continues = (earlier[:, control.SEEN] > 0).any(0)
        readings = np.concatenate([np.where(continues, earlier, reading), reading[None]])
        memory.keep("readings", np.where(usable, readings[1:], 0))
        return control.greedy(policy.task, policy.weights, readings, steering.sent)

    sight = policy.sight
    assert sight
    return sightings(sight, policy.task, frame, tracker.last, tracker.expected), steer


def _end_to_end(
    policy: Policy, frame: Tensor, steering: Steering, _: Tracker, memory: Memory
) -> tuple[Sightings, Steer]:
    task, network, formation = policy.task, policy.header.network, policy.task.formation
    assert network
    earlier = memory.recall("frames", STACK - 1, task.camera.height, task.camera.width)
    begun = memory.recall("frames begun") > 0
    stack = np.concatenate([np.where(begun, earlier, frame), frame[None]])
    memory.keep("frames", stack[1:])
    memory.keep("frames begun", begun | ~begun)
    action, errors, confidence = end_to_end.answer(
        network, task, policy.weights, stack, steering.sent
    )
    gap = np.maximum(formation.gap + errors[:1], 0.01)
    place, none = Place.heading(formation.angle + errors[1:]).scaled(gap), 0 * gap
    return Sightings(place, confidence[None], none, none), lambda *_: action


def _within_the_rules(
    task: Task, command: Tensor, leader: Leader, tracker: Tracker, acted: Tensor, memory: Memory
) -> Tensor:
    earlier = np.where(tracker.known, memory.recall("blocked"), 0)
    blocked = np.where(earlier > 0, (earlier + leader.blocked) / 2, leader.blocked)
    memory.keep("blocked", np.where(leader.seen, blocked, earlier))
    backed = (command[0] < 0) & safety.reversed_enough(task, acted, memory)
    close = leader.place.length < nearest_gap(task)
    nearing = Place(command[0], command[1]).seen_along(leader.place).real > 0
    obstructed = ~(backed | close) & ((blocked > BLOCKED_ABOVE) | leader.stranger_between)
    command = np.where(backed | close & nearing, command * np.array([0, 0, 1]), command)
    return np.where(leader.seen & ~obstructed, command, 0) + 0.0
