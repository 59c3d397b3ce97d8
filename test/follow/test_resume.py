import errno
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from follow_support import follow
from support import Process, wait_for
from tandem.errors import TandemError
from tandem.follow import tensorfile
from tandem.follow.training import training
from tandem.follow.training.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("in_a_folder")


class After(threading.Event):
    """Ctrl-C, pressed after some turns of the training loop."""

    def __init__(self, turns):
        self._answers = iter([False] * turns + [True])

    def is_set(self):
        return next(self._answers)


def assert_same_policy(one, other):
    first, second = (tensorfile.read(RunFolder(f).policy, "follow policy")[1] for f in (one, other))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("name", ["robust", "paper"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, tiny, name):
    recipe, broken = tiny(recipe=name), tmp_path / "broken"
    assert training.train(tmp_path / "whole", recipe)["resumed_from_step"] == 0
    legs = [training.train(broken, recipe, interrupted=After(turns)) for turns in (2, 20, 35, 999)]
    assert [leg["resumed_from_step"] for leg in legs] == [0, 32, 200, 488]
    assert_same_policy(tmp_path / "whole", broken)
    steps = [point["step"] for point in json.loads((broken / "history.json").read_text())]
    scalars = EventAccumulator(str(broken / "tensorboard")).Reload().Scalars("gap_error_mm")
    assert [scalar.step for scalar in scalars] == steps == list(range(16, 641, 8))


@pytest.mark.parametrize("changes", [{"recipe": "quick"}, {"robot": "nao"}], ids=["grey", "colour"])
def test_a_run_resumes_in_the_middle_of_sight(tmp_path, tiny, changes):
    recipe = tiny(**changes, steps=128, sight={"updates": 8, "batch": 4})
    training.train(tmp_path / "whole", recipe)
    legs = [training.train(tmp_path / "broken", recipe, interrupted=After(n)) for n in (4, 6, 999)]
    assert [leg["steps"] for leg in legs] == [0, 40, 128]
    assert_same_policy(tmp_path / "whole", tmp_path / "broken")


def test_a_killed_run_resumes_and_a_finished_one_only_reports(tmp_path):
    words = ["train", "--steps", 12800, "--out", tmp_path]
    words += ["--set", "checkpoint_seconds=0"]
    with Process("tandem", "follow", *words):
        wait_for((tmp_path / "checkpoint" / "state.safetensors").exists)
    assert 0 < follow(*words)["resumed_from_step"] < 12800
    assert not (tmp_path / "checkpoint").exists()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*")}
    assert Path(follow(*words)["policy"]) in written
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*")}


@pytest.mark.parametrize("victim", ["replay", "state", "tfevents"])
def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, tiny, monkeypatch, victim):
    training.train(tmp_path / "whole", tiny())
    saved = training.train(tmp_path / "run", tiny(), interrupted=After(40))["steps"]
    write_bytes = Path.write_bytes

    def fill_up(path, data):
        if victim not in path.name:
            return write_bytes(path, data)
        write_bytes(path, data[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(TandemError, match="No space left"):
        patch.setattr(Path, "write_bytes", fill_up)
        training.train(tmp_path / "run", tiny(), interrupted=After(20))
    assert training.train(tmp_path / "run", tiny())["resumed_from_step"] == saved
    assert_same_policy(tmp_path / "whole", tmp_path / "run")


def test_other_settings_are_refused_and_change_nothing(tmp_path, tiny):
    training.train(tmp_path, tiny(), interrupted=After(3))
    before = {path: path.read_bytes() for path in tmp_path.rglob("[!.]*.*")}
    with pytest.raises(TandemError, match=r"task\.formation\.gap is 0\.15 there and 0\.2 here"):
        training.train(tmp_path, tiny(task={"formation": {"gap": 0.2}}))
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("[!.]*.*")}


def test_editing_the_settings_file_does_not_mix_runs(tmp_path, tiny):
    training.train(tmp_path, tiny(), interrupted=After(3))
    file = tmp_path / "settings.yaml"
    file.write_text(file.read_text().replace("seed: 0", "seed: 1"))
    with pytest.raises(TandemError, match="seed is 0 there and 1 here"):
        training.train(tmp_path, tiny(seed=1))


def test_a_folder_in_use_or_with_a_stray_policy_is_refused(tmp_path, tiny):
    with (
        RunFolder(tmp_path / "a").claimed(tiny()),
        pytest.raises(TandemError, match="another proc"),
    ):
        training.train(tmp_path / "a", tiny())
    (tmp_path / "policy.safetensors").write_text("precious")
    with pytest.raises(TandemError, match="not this run's to overwrite"):
        training.train(tmp_path, tiny())
