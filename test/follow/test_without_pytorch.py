"""What an installation without the extra `train` can do."""

import subprocess
import sys
from pathlib import Path

import pytest

WITHOUT = (
    "import sys; sys.modules['torch'] = sys.modules['pytorch_optimizer'] = None\n"
    "from tandem.cli.main import main; main()"
)
RELEASED = Path(__file__).parent / "released" / "2" / "policy.safetensors"


def tandem(folder, *words):
    command = [sys.executable, "-c", WITHOUT, *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_policies_are_scored_and_exported(tmp_path):
    for words in ("eval", "front", RELEASED, "--steps", 3), ("export", "front", "--out", "a.onnx"):
        done = tandem(tmp_path, "follow", *words)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("words", [("follow", "train", "--out", "run"), ("run", "train")])
def test_training_says_what_to_install(tmp_path, words):
    [line] = tandem(tmp_path, *words).stderr.splitlines()
    assert "pip install" in line and "[train]" in line
    assert not list(tmp_path.iterdir())
