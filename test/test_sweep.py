import csv
import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from support import tandem_json
from tandem.cli.main import app
from tandem.errors import TandemError
from tandem.sweep import jobs, summary
from tandem.sweep.cluster import on_ray
from tandem.sweep.jobs import Job, combinations

MEET = ["meet", "--horizon", 3, "--size", "2x2"]
CLUSTER = """
import sys, ray
cluster = ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8)
print(cluster["address"], flush=True)
sys.stdin.read()
"""


def sweep(*words):
    """Its exit code and its runs. Each run is still a process of its own."""
    done = CliRunner().invoke(app, ["sweep", *map(str, words), "--json"], catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout.splitlines()[-1])["runs"]


def test_a_failed_run_loses_no_other_and_finished_ones_are_kept(tmp_path):
    words = ["plan", "--out", tmp_path, "--vary", "noise=0,7", *MEET, "--pictures", "drawn"]
    code, (good, bad) = sweep(*words)
    assert code == 1
    assert good["value"] > 0
    assert "noise" in bad["error"]
    assert (tmp_path / "noise=0" / "drawn" / "value.png").exists()
    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [(row["noise"], bool(row["value"])) for row in rows] == [("0", True), ("7", False)]
    assert sweep(*words)[1][0] == good
    with pytest.raises(TandemError, match="holds a run of"):
        sweep(*words, "--seed", 5)


@pytest.mark.parametrize(
    "command",
    [
        "sweep follow --vary seed=0,1,2 --seed 5",
        "sweep follow --vary learning-rate=0.1,0.2 --set learning_rate=0.3",
        "sweep follow --vary frame_rate=10,20 --frame-rate=30",
        "sweep plan --vary seed=0,1 meet --horizon 2 --seed=5",
        "sweep plan --vary seed=0,1 meet --horizon 2 --jobs 2 --ray 127.0.0.1:1",
        "follow train --seed 5 --set seed=0",
        "follow train --set task.period=0.1 --set task={period:\t0.2}",
    ],
)
def test_an_option_that_another_would_undo_is_refused(command, tmp_path):
    with pytest.raises(TandemError, match="keep one"):
        CliRunner().invoke(
            app, [*command.split(" "), "--out", str(tmp_path)], catch_exceptions=False
        )
    assert not list(tmp_path.iterdir())


def test_a_follower_is_trained_and_scored_with_the_varied_settings(tmp_path, monkeypatch):
    def run_briefly(command, **_):
        """The same command in this process, and with little scoring."""
        words = command[command.index("tandem") + 1 :]
        words += ["--runs", "1", "--steps", "20"] if "eval" in words else []
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        return subprocess.CompletedProcess(command, done.exit_code, done.stdout.splitlines()[-1])

    def in_this_thread(waiting, folder, _):
        return ((job, jobs.execute(job, folder / job.name, 1)) for job in waiting)

    monkeypatch.setattr("tandem.sweep.running._here", in_this_thread)
    monkeypatch.setattr(jobs, "subprocess", SimpleNamespace(run=run_briefly, PIPE=None))
    monkeypatch.setattr("tandem.follow.training.training.REPORT_STEPS", 5)
    tiny = ["--recipe", "paper", "--steps", 64, "--set=warm_up_steps=32", "--set=replay_steps=256"]
    _, [run] = sweep("follow", "--out", tmp_path, "--vary", "seed=1", "--vary", "batch=8", *tiny)
    assert run["gap_error_mm"] > 0
    settings = (tmp_path / "seed=1,batch=8" / "settings.yaml").read_text().splitlines()
    assert {"seed: 1", "batch: 8"} <= set(settings)


def test_a_ray_cluster_sends_the_files_back(tmp_path):
    pytest.importorskip("ray", reason="the ray extra is not installed")
    # Keep Ray on loopback. Without that file it asks cloud metadata addresses where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    env, pipe = os.environ | local | {"HOME": str(tmp_path)}, subprocess.PIPE
    command = [sys.executable, "-c", CLUSTER]
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        words = ["--out", tmp_path / "out", "--vary", "seed=1", "--ray", address, *MEET]
        result = tandem_json("sweep", "plan", *words, env=env)
    assert [run["value"] > 0 for run in result["runs"]] == [True]
    assert json.loads((tmp_path / "out" / "seed=1" / "policy.json").read_text())["agents"]


def test_an_absent_cluster_is_refused_at_once(tmp_path):
    pytest.importorskip("ray", reason="the ray extra is not installed")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TandemError, match=r"--ray 127\.0\.0\.1:\d+: .*refused"):
            next(on_ray([], tmp_path, f"127.0.0.1:{unused.getsockname()[1]}"))


def test_values_stay_inside_the_folder_and_stay_text(tmp_path):
    [(name, values)] = combinations({"map": ["=cmd|../../x"], "angle": ["-30"]}).items()
    assert "/" not in name
    summary.write_csv(
        tmp_path / "summary.csv", [(Job(name, values, []), {"value": -1.5})], ["value"]
    )
    assert (tmp_path / "summary.csv").read_text().splitlines()[1] == "'=cmd|../../x,-30,-1.5,"


def test_a_huge_sweep_is_refused():
    with pytest.raises(TandemError, match="1,000,000 runs"):
        combinations({key: list("0123456789") for key in "abcdef"})
