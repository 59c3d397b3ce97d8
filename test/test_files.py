"""One rule for every command: an output replaces only an earlier one, and only once it is whole."""

import resource
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from tandem import settings
from tandem.cli.main import app
from tandem.errors import TandemError
from tandem.util import files
from tandem.util.pages import Page
from tandem.vision.calibration import write_calibration
from tandem.vision.video.recording import recording
from vision import overhead

TRACK = "track view.png --arena arena.yaml --calibration lens.yaml"
MEET = "meet --size 2x2"
SOLVE = f"plan solve {MEET} --horizon 2 --episodes 10"
COMMANDS = {
    "seen.png": f"{TRACK} --annotated seen.png",
    "seen.jpg": f"{TRACK} --annotated seen.jpg",
    "seen.mp4": f"{TRACK} --annotated seen.mp4",
    "seen.avi": f"{TRACK} --annotated seen.avi",
    "poses.csv": f"{TRACK} --csv poses.csv",
    "markers.pdf": "markers --id 1 --out .",
    "meet.dpomdp": f"plan export {MEET} --out meet.dpomdp",
    "meet.dpomdp.gz": f"plan export {MEET} --out meet.dpomdp.gz",
    "team.json": f"{SOLVE} --out team.json",
    "episode.png": f"{SOLVE} --out team.json --pictures .",
}


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@contextmanager
def disk_full_after(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(autouse=True)
def _lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _view():
    view, arena = overhead.View.above(overhead.BARREL.resized(640, 480)), overhead.arena(robots=1)
    settings.write_yaml(Path("arena.yaml"), arena.model_dump(mode="json"))
    write_calibration(Path("lens.yaml"), view.lens)
    cv2.imwrite("view.png", overhead.render(view, arena, {"robot0": (0.5, 0.8, 1.0)}))


@pytest.mark.usefixtures("_view")
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_only_its_own_output_and_never_by_half(name):
    out, command = Path(name), COMMANDS[name]
    out.write_bytes(precious := Path("view.png").read_bytes())
    with pytest.raises(TandemError, match=f"{name} would overwrite a file that is not"):
        run(command)
    assert out.read_bytes() == precious

    out.unlink()
    run(command)
    whole = out.read_bytes()
    with disk_full_after(len(whole) // 2), pytest.raises(TandemError, match=f"cannot write {name}"):
        run(command)
    assert out.read_bytes() == whole
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("suffix", [".avi", ".mp4"])
def test_a_video_that_lost_frames_while_the_disk_was_full_is_not_kept(suffix):
    frames = np.random.default_rng(0).integers(256, size=(30, 240, 320, 3), dtype=np.uint8)
    path = Path("film").with_suffix(suffix)
    with pytest.raises(TandemError, match="cannot write film"), recording(path, 10) as add:
        with disk_full_after(20_000):
            for frame in frames[:-1]:
                add(frame)
        add(frames[-1])
    assert not list(Path().iterdir())


def test_an_exported_model_that_was_edited_is_the_users_own():
    run(export := COMMANDS["meet.dpomdp"])
    model = Path("meet.dpomdp")
    model.write_text(edited := model.read_text().replace("discount: 1.0", "discount: 0.5"))
    for command in export, f"{SOLVE} --out meet.dpomdp":
        with pytest.raises(TandemError, match="would overwrite"):
            run(command)
    assert model.read_text() == edited


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("summary.csv", f"sweep plan --out . --vary seed=0 {MEET} --horizon 2"),
        ("seed=0/policy.json", f"sweep plan --out . --vary seed=0 {MEET} --horizon 2"),
        ("notes.yaml", "calibrate . --out notes.yaml --overwrite"),
    ],
)
def test_a_users_file_is_found_before_any_work(name, command):
    files.write_bytes(Path(name), b"seed: 1\n")
    with pytest.raises(TandemError, match="not"):
        run(command)
    assert [path.read_text() for path in Path().rglob("*") if path.is_file()] == ["seed: 1\n"]


def test_a_report_replaces_only_a_report():
    Page("first").write(report := Path("report.html"))
    Page("second").write(report)
    assert "second" in report.read_text()
    report.write_text("<html>mine</html>")
    with pytest.raises(TandemError, match="not a report"):
        Page("third").write(report)


def test_inputs_devices_and_read_only_files_are_kept():
    Page("first").write(report := Path("report.html"))
    Path("link.html").symlink_to(report)
    with pytest.raises(TandemError, match="a file in use"):
        files.check_outputs([Path("link.html")], [report])
    for path in Path("/dev/null"), Path(), report / "x", Path("x" * 300):
        with pytest.raises(TandemError, match="cannot write"):
            files.check_outputs([path])
    report.chmod(0o444)
    with pytest.raises(TandemError, match="read-only"):
        files.check_outputs([report])
