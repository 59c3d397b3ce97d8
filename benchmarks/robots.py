"""Other robots and formations. Name the parts to run: stills, twins, mixed, formations, convoy."""

import cmath
import tempfile
from contextlib import closing

import numpy as np

from harness import errors, row, run_parts, table, tandem
from pictures import folder_of_samples
from tandem.follow.policy import Policy
from tandem.follow.task.scene import follow_scene
from tandem.follow.task.team import Team
from tandem.worlds.engines import make_simulator

ROOMS = 8
SHIPPED = "turtlebot3", "turtlebot4", "robotino", "nao"
HEADINGS = ("Gap (m)", "Training (s)", "Gap error (%)", "Bearing (degrees)", "Lost", "Contacts")


def frames_near_the_gap(task):
    """Ten frames of each of five MuJoCo rooms, with the leader's place."""
    rng = np.random.default_rng(0)
    for seed in range(5):
        scene = follow_scene(Team(robots=["r0", "r1"], task=task), seed)
        with closing(make_simulator("physics", scene)) as world:
            world.place(1, np.zeros(3))
            for _ in range(10):
                place = cmath.rect(task.formation.gap * rng.uniform(0.9, 1.2), rng.normal(0, 0.08))
                world.place(0, np.array([place.real, place.imag, rng.normal(0, 0.5)]))
                yield world.render(1), place


def stills():
    """Each shipped sight on single frames, and with a grey bar before the leader."""
    measures = "Frames kept", "Gap error", "Bearing (degrees)"
    table("Policy", *measures, *(f"Behind a bar: {one.lower()}" for one in measures))
    for name in SHIPPED:
        policy = Policy.load(name)
        detector, camera = policy.detector(), policy.task.camera
        ratios = [], []
        for index, (clear, place) in enumerate(frames_near_the_gap(policy.task)):
            left = camera.focal_length * place.imag / (place.real - camera.mount_ahead)
            middle = camera.width * (0.5 + 0.035 * (index % 5 - 2)) - left
            barred = clear.copy()
            barred[:, int(middle - camera.width / 20) : int(middle + camera.width / 20)] = 110
            for own, frame in zip(ratios, (clear, barred), strict=True):
                best = detector.detect(frame)[:1]
                own += [one.place / place for one in best if one.confidence > 0.4]
        cells = []
        for own in ratios:
            bearing = np.degrees(np.abs(np.angle(own)).mean())
            cells += [len(own), f"{np.abs(np.abs(own) - 1).mean():.1%}", bearing]
        row(name, *cells)


def trained(*cases):
    table("Options", *HEADINGS, "Given the true state")
    for options in cases:
        with tempfile.TemporaryDirectory() as out, folder_of_samples() as photos:
            seconds = tandem("follow", "train", "--out", out, *options.split())["wall_seconds"]
            words = "--world", "physics", "--photos", photos, "--report", f"{out}/eval.html"
            score = tandem("follow", "eval", out, "--runs", ROOMS, *words)
        (gap, *rest), best = errors(score), errors(score["baselines"]["true state"])
        per_cent = 10 * score["gap"]
        floor = f"{best[0] / per_cent:.2f}%, {best[1]:.2f} degrees"
        row(
            f"`{options}`",
            score["gap"],
            round(seconds),
            gap / per_cent,
            *rest,
            score["contacts"],
            floor,
        )


def twins():
    trained(*(f"--robot {name}" for name in SHIPPED))


def mixed():
    trained("--robot turtlebot3 --leader turtlebot4")


def ran(*cases):
    table(
        "Scenario",
        "Simulated (s)",
        "Took (s)",
        "Worst gap (mm)",
        "Worst bearing (degrees)",
        "Lost",
        "Contacts",
    )
    for options in cases:
        run = tandem("run", *options.split(), "--private")
        worst = map(max, list(zip(*map(errors, run["followers"].values()), strict=True))[:2])
        row(
            f"`{options}`",
            round(run["seconds"]),
            round(run["wall_seconds"]),
            *worst,
            run["lost"],
            run["contacts"],
        )


def formations():
    ran("vee --seconds 600", "abreast --seconds 150", "open-and-close")


def convoy():
    ran("convoy --followers 12 --seconds 600")


if __name__ == "__main__":
    run_parts(stills, twins, mixed, formations, convoy)
