"""The detector's file, a user's own detector, and `follow look person`."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from person_support import RED, TASK, constant_detector, detector_of, footage, people, picture_of
from tandem.cli.following.commands import app
from tandem.errors import TandemError
from tandem.follow.networks.graph import session_for
from tandem.follow.people import model
from tandem.follow.people.boxes import corners_of, iou
from tandem.follow.people.detector import PersonDetector, find_people
from tandem.follow.people.networks import Yolo, _for_any_size
from tandem.follow.perception.detector import Box

__all__ = ["people"]
CONTENTS = b"a model"


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """A server on loopback in the maker's place. It gives the next of its `answers`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.answers.pop(0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("TANDEM_MODELS", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setattr(model, "URL", f"http://127.0.0.1:{server.server_port}/FastestDet.onnx")
        monkeypatch.setattr(model, "SHA256", hashlib.sha256(CONTENTS).hexdigest())
        monkeypatch.setattr(model, "FastestDet", lambda contents: contents)
        yield server
        server.shutdown()


def test_the_model_is_downloaded_once_and_only_kept_if_its_hash_is_right(maker, tmp_path):
    maker.answers = [b"<html>Log in</html>", CONTENTS]
    with pytest.raises(TandemError, match="another hash"):
        model.load_network()
    assert not list(tmp_path.rglob("*.onnx"))
    assert model.load_network() == model.load_network() == CONTENTS


def test_with_no_network_it_says_which_file_to_put_where(maker, tmp_path, monkeypatch):
    maker.shutdown()
    maker.server_close()
    with pytest.raises(TandemError, match=r"put its FastestDet\.onnx .* TANDEM_MODELS"):
        model.load_network()
    (tmp_path / "FastestDet.onnx").write_bytes(CONTENTS)
    monkeypatch.setenv("TANDEM_MODELS", str(tmp_path))
    assert model.load_network() == CONTENTS


def yolo_output(layout):
    """A person, and a better scored dog, in a letterboxed input of 320 x 320."""
    if layout == "corners":
        rows = np.zeros((300, 6))
        rows[:2] = (80, 100, 120, 220, 0.8, 0), (200, 180, 260, 220, 0.9, 16)
        return rows[None]
    rows = np.zeros((300, 85))
    rows[:2, :5] = (100, 160, 40, 120, 1), (230, 200, 60, 40, 1)
    rows[0, 5] = 0.8
    rows[1, 21] = 0.9
    return rows[None] if layout == "v5" else np.delete(rows, 4, axis=1).T[None]


@pytest.mark.parametrize("layout", ["v5", "v8", "corners"])
def test_a_users_own_detector_gives_people_in_the_images_pixels(tmp_path, layout):
    network = Yolo(constant_detector(tmp_path / "own.onnx", yolo_output(layout)))
    boxes, scores = find_people(network, np.zeros((480, 640, 3), np.uint8))
    assert boxes == pytest.approx(np.array([[160, 120, 240, 360]]))
    assert scores == pytest.approx([0.8])


def test_a_file_that_is_no_such_detector_is_refused_by_name(tmp_path):
    (tmp_path / "own.pt").write_bytes(b"PK\x03\x04 not ONNX")
    with pytest.raises(TandemError, match=r"own\.pt is no ONNX detector"):
        Yolo(tmp_path / "own.pt")
    with pytest.raises(TandemError, match=r"shape \(1, 1000\); export it in the YOLO layout"):
        Yolo(constant_detector(tmp_path / "classifier.onnx", np.zeros((1, 1000))))


def test_fastestdet_for_any_size_computes_what_its_makers_file_does(people):
    image = {"input.1": np.random.default_rng(0).random((1, 3, 352, 352), np.float32)}
    makers, own = (onnx.load(people / "FastestDet.onnx") for _ in range(2))
    expected = session_for(makers).run(None, image)[0]
    assert np.allclose(session_for(_for_any_size(own)).run(None, image)[0], expected, atol=1e-4)


def test_fastestdet_finds_a_simulated_person_at_their_place(people):
    detector = PersonDetector(model.load_network(), TASK.mounted)
    found = detector.detect(picture_of([(RED, 4 + 1j)]), expected=4 + 1j)[0]
    assert abs(found.place - (4 + 1j)) < 0.5


def look(*words):
    result = CliRunner().invoke(
        app, ["look", "person", *map(str, words), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout)["frames"]


def test_look_keeps_to_the_selected_person_in_a_real_crowd(people, tmp_path):
    shown = footage(people / "mall", 1, 30)
    writer = cv2.VideoWriter(
        str(tmp_path / "mall.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, shown[0][0].shape[1::-1]
    )
    for image, _ in shown:
        writer.write(image[..., ::-1])
    writer.release()
    selection = ",".join(map(str, shown[0][1]))
    frames = look(tmp_path / "mall.avi", "--select", selection, "--annotated", tmp_path / "a.mp4")
    for frame, (_, box) in zip(frames, shown, strict=True):
        assert iou(corners_of(Box(*frame["box"]))[None], corners_of(Box(*box))[None]) > 0.4
    assert len(frames[-1]["strangers"]) >= 2


def test_look_reads_a_webcam_until_it_is_interrupted(tmp_path, monkeypatch):
    class Webcam:
        frames = 0

        def __getattr__(self, _):
            return lambda *_: True

        def read(self):
            self.frames += 1
            if self.frames > 20:
                raise KeyboardInterrupt
            return True, picture_of([(RED, 2.5 + 0j)])[..., ::-1]

    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Webcam())
    detector = detector_of(tmp_path / "own.onnx", 2.5 + 0j)
    frames = look(0, "--detector", detector, "--select", "140,70,40,130")
    assert len(frames) == 20
    assert frames[-1]["gap"] == pytest.approx(2.5, abs=0.1)
