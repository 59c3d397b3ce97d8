"""Draw docs/sight.jpg: what the shipped `epuck2` makes of generated frames that it has not seen."""

from pathlib import Path

import numpy as np
from PIL import Image

from tandem.follow.evaluation.looking import box_of, drawn_on
from tandem.follow.follower import Follower
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.studio import Lens, Own, Studio

SEED, WIDTH = 2027, 280
CHOSEN = 27, 169, 146, 177, 167

follower = Follower("epuck2")
task, shape = follower.policy.task, (120, 160)
studio = Studio(task, Backdrops(200, ()), SEED, Own())


def tile(number):
    image = np.dstack([studio.picture(number, Lens(shape, task.camera.focal_length)).frame] * 3)
    leader = follower.look(image).leader
    words = f"{leader.gap:.3f} m, {np.degrees(leader.bearing):+.1f} deg"
    return drawn_on(image, [box_of(follower, leader, shape)], [words], WIDTH)


sheet = np.hstack([tile(number) for number in CHOSEN])
Image.fromarray(sheet).save(Path(__file__).with_name("sight.jpg"), quality=88)
