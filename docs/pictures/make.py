"""Draw sight.jpg: what the shipped `epuck2` makes of generated frames that it has not seen."""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image

from tandem.follow.evaluation.looking import drawn_on
from tandem.follow.follower import Follower
from tandem.follow.pictures.backdrops import Backdrops
from tandem.follow.pictures.generator import Lens, PictureGenerator

SEED, WIDTH = 2027, 280
TILES = 5

follower = Follower("epuck2")
task = follower.policy.task
generator = PictureGenerator(task, follower.policy.header.sight, Backdrops(200), SEED)


tiles = []
for number in itertools.count():
    image = generator.picture(number, Lens.of(task.camera)).frame
    leader = follower.look(image).leader
    if leader and leader.gap < 0.3:
        words = f"{leader.gap:.3f} m, {np.degrees(leader.bearing):+.1f} deg"
        tiles.append(drawn_on(image, [leader.box], [words], WIDTH))
    if len(tiles) == TILES:
        break

sheet = np.hstack(tiles)
Image.fromarray(sheet).save(Path(__file__).with_name("sight.jpg"), quality=88)
