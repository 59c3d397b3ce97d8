"""Trying a policy before it is let onto real robots."""

import itertools

from tandem.errors import TandemError
from tandem.follow.fit import training_command
from tandem.follow.follower import control_loops
from tandem.follow.networks.sight import SightShape
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.generator import Lens, PictureGenerator
from tandem.follow.policy import Policy
from tandem.vision.frames import STACK, grey

ROOMS, MOST_MISTAKEN = 100, 0.05
SEED = -1
"""Of pictures that no training draws."""


def mistaken_share(policy: Policy) -> float:
    """Of sound pictures with decoys and no robot, the share in which it follows something."""
    new_loop = control_loops(policy)
    shape = policy.header.sight or SightShape()
    generator = PictureGenerator(policy.task, shape, Backdrops(24), SEED)
    numbers = itertools.count()
    standing: list[bool] = []
    while len(standing) < ROOMS:
        picture = generator.picture(next(numbers), Lens.of(policy.task.camera), empty=True)
        if not picture.decoys:
            continue
        frame = picture.frame if shape.input.colour else grey(picture.frame)
        state = new_loop().step([frame] * STACK, 0).state
        standing += [state.standing] * (not state.blind)
    return standing.count(False) / len(standing)


def check_fit_for_hardware(name: str) -> None:
    """Refuse a policy that does not know its leader's look, or cannot tell that it is gone."""
    policy = Policy.load(name)
    leader = policy.task.leader_robot
    if not (leader.model or policy.header.taught_from_photos):
        raise TandemError(
            f"the policy {name} has learned only a plain shape of the size of {leader.name}, and "
            "would follow other things on real robots; give the robot's file a model, or box the "
            "leader with `tandem follow label` and train with "
            f"`{training_command(policy.task, '--leader-photos', 'FOLDER')}`"
        )
    if (share := mistaken_share(policy)) > MOST_MISTAKEN:
        raise TandemError(
            f"the policy {name} cannot tell that its leader is gone: it follows something in "
            f"{share:.0%} of rooms without one, and real robots allow {MOST_MISTAKEN:.0%}; train "
            f"one that can with `{training_command(policy.task)}`"
        )
