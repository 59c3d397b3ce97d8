"""Trying a policy before it is let onto real robots."""

import itertools

import numpy as np

from tandem.errors import TandemError
from tandem.follow.fit import training_command
from tandem.follow.follower import control_loops
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.studio import Lens, Own, Studio
from tandem.follow.policy import Policy
from tandem.vision.frames import STACK

ROOMS, MOST_MISTAKEN = 100, 0.05
SEED = -1
"""Of pictures that no training draws."""


def mistaken_share(policy: Policy) -> float:
    """Of sound pictures with decoys and no robot, the share in which it follows something."""
    camera, new_loop = policy.task.camera, control_loops(policy)
    studio, numbers = Studio(policy.task, Backdrops(24), SEED, Own()), itertools.count()
    lens = Lens((camera.height, camera.width), camera.focal_length)
    standing: list[bool] = []
    while len(standing) < ROOMS:
        picture = studio.picture(next(numbers), lens, empty=True)
        if not picture.decoys:
            continue
        state = new_loop().step([picture.frame] * STACK, 0).state
        standing += [state.standing] * (not state.blind)
    return 1 - float(np.mean(standing))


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
