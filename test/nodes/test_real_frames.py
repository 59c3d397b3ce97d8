import numpy as np

from real_driving import TASK, RealCamera, external_follower
from real_frames import read_frames


def test_it_follows_a_real_epuck_in_real_frames_over_topics(bench, test_data):
    frames = [one for one in read_frames(test_data / "pixels") if one.place]
    with external_follower("epuck2"):
        camera = RealCamera(bench.probe, bench.spin)
        runs = [
            camera.drive(lambda frame=frame: frame, 80, seed)
            for seed, frame in enumerate(frames[::30])
        ]
    score = TASK.formation.score(np.vstack(runs))
    assert score["lost"] == 0
    assert score["gap_error_mm"] < 8
    assert score["bearing_error_deg"] < 1.5
