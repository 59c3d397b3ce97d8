"""Draw docs/sight.jpg: what the shipped `epuck2` makes of generated frames that it has not seen."""

from pathlib import Path

import numpy as np
from PIL import Image

from tandem.follow.evaluation.looking import drawn_on
from tandem.follow.follower import Follower
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.generator import Lens, PictureGenerator

SEED, WIDTH = 2027, 280
CHOSEN = 27, 169, 146, 177, 167

follower = Follower("epuck2")
task = follower.policy.task
generator = PictureGenerator(task, follower.policy.header.sight, Backdrops(200), SEED)


def tile(number):
    image = generator.picture(number, Lens.of(task.camera)).frame
    leader = follower.look(image).leader
    words = f"{leader.gap:.3f} m, {np.degrees(leader.bearing):+.1f} deg"
    return drawn_on(image, [leader.box], [words], WIDTH)


sheet = np.hstack([tile(number) for number in CHOSEN])
Image.fromarray(sheet).save(Path(__file__).with_name("sight.jpg"), quality=88)
