import re

import numpy as np
import pytest
import torch

import tandem
from follow_support import follow
from tandem import settings
from tandem.errors import TandemError
from tandem.follow import policy_file
from tandem.follow.policy import Policy
from tandem.follow.training import training
from tandem.follow.training.progress import Progress
from tandem.follow.training.training import write_report

CALIBRATION = """\
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [600, 0, 319.5, 0, 600, 239.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


pytestmark = pytest.mark.usefixtures("in_a_folder")


def test_training_for_ones_own_camera_and_formation(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "write_report", write_report)
    monkeypatch.setattr(training, "REPORT_STEPS", 5)
    (tmp_path / "camera.yaml").write_text(CALIBRATION)
    own = ["--calibration", "camera.yaml", "--frame-rate", 8, "--gap", 0.2, "--angle", 30]
    result = follow("train", "--out", "<run> é", "--steps", 384, *own)
    task = policy_file.read_header(result["policy"]).task
    assert (task.camera.width, task.camera.height, task.period) == (160, 120, 0.125)
    assert task.camera.fov_deg == pytest.approx(56.14, abs=0.01)
    assert (task.formation.gap, task.formation.angle_deg) == (0.2, 30)
    page = (tmp_path / "<run> é" / "report.html").read_text()
    assert (page.count("image/png"), page.count("image/gif")) == (3, 1)
    again = follow("train", "--out", "<run> é", "--settings", "<run> é/settings.yaml")
    assert again["resumed_from_step"] == 384


def test_settings_as_people_type_them(tmp_path):
    typed = (
        '\ufeffRecipe: Robust\r\nsteps: "64"\r\nlearning-rate: 1e-4\r\nTask:\r\n  Period: 0.1\r\n'
    )
    (tmp_path / "mine.yaml").write_bytes(typed.encode())
    follow("train", "--out", "run", "--settings", "mine.yaml", "--set", "task.max_speed=0.09")
    stored = settings.read_yaml(tmp_path / "run" / "settings.yaml")
    assert (stored["recipe"], stored["steps"], stored["learning_rate"]) == ("robust", 64, 1e-4)
    assert (stored["task"]["period"], stored["task"]["max_speed"]) == (0.1, 0.09)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--recipe", "quik"], "did you mean 'quick'"),
        (["--camera", "side"], "no camera 'side'"),
        (["--set", "bach=3"], "unknown key 'bach'; did you mean 'batch'"),
        (["--set", "batch"], "expected KEY=VALUE"),
        (["--gap", "15"], "15 m away.*use a gap under 0.64"),
        (["--camera", "top", "--gap", "0.4"], "cannot see a leader"),
        (
            ["--recipe", "paper", "--set", "replay_steps=1e8"],
            "replay_steps is 100,000,000, which takes",
        ),
        (["--recipe", "quick", "--photos", "."], "no random scenes"),
        (["--set", "network.hidden=64"], "either network.*or sight"),
        (["--leader-class", "4"], "need leader_photos"),
        (["--set", "recipe=null"], "recipe"),
        (["--settings", "absent.yaml"], "cannot read absent.yaml"),
    ],
)
def test_bad_options_are_named_and_leave_no_folder(tmp_path, words, message):
    with pytest.raises(TandemError, match=message):
        follow("train", "--out", "run", *words)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("world", ["kinematic", "physics"])
def test_eval_puts_the_policy_beside_its_baselines(tmp_path, world):
    result = follow("eval", "front", "--world", world, "--runs", 1, "--steps", 60)
    informed, still = (result["baselines"][name] for name in ("true state", "standing still"))
    assert informed["gap_error_mm"] < 1
    assert result["gap_error_mm"] < 5 < still["gap_error_mm"]
    assert result["lost"] == 0
    assert "standing still" in (tmp_path / "runs" / "reports" / f"front-{world}.html").read_text()


def test_a_report_never_replaces_the_policy(tmp_path):
    Policy.load("front").save(file := tmp_path / "run" / "policy.safetensors")
    before = file.read_bytes()
    with pytest.raises(TandemError, match="would overwrite"):
        follow("eval", "run", "--report", file)
    assert file.read_bytes() == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="this computer's GPU may pass")
def test_a_gpu_that_fails_its_self_check_is_named_with_the_way_round(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # found, but with no driver
    with pytest.raises(TandemError, match=r"GPU fails a self-check.*device=cpu"):
        follow("train", "--out", "run")
    assert not (tmp_path / "run").exists()
    assert follow("train", "--out", "run", "--steps", 128, "--set", "device=cpu")["policy"]


def test_a_run_shorter_than_the_usual_warm_up_still_learns():
    policy = Policy.load(follow("train", "--out", "run", "--steps", 1024)["policy"])
    assert policy.weights["reflex.0.weight"].any()
    with pytest.raises(TandemError, match=r"nothing would be learned in 1,024 steps; use 256"):
        follow("train", "--out", "other", "--steps", 1024, "--set", "warm_up_steps=2000")


def test_python_trains_as_the_command_does():
    result = tandem.train("one", steps=256, gap=0.2, changes={"task.max_speed": 0.09})
    other = follow(
        "train", "--out", "other", "--steps=256", "--gap=0.2", "--set=task.max_speed=0.09"
    )
    assert (result.steps, result.report.name) == (256, "report.html")
    np.testing.assert_equal(
        Policy.load(result.policy).weights, Policy.load(other["policy"]).weights
    )
    with pytest.raises(TandemError, match="another option sets that too"):
        tandem.train("third", seed=1, changes={"seed": 2})


def test_the_first_estimate_leaves_out_the_slow_first_steps(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    progress = Progress("sight", 1000)
    for step in range(100):
        now[0] += 0.1 if step else 8
        progress.advance_to(step)
    progress.close()
    assert re.search(r"<(\d+):", capsys.readouterr().err)[1] == "01"  # minutes
