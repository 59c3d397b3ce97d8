import hashlib
import os

import numpy as np
import pytest

from tandem.errors import TandemError
from tandem.follow.networks import mobilenet
from tandem.follow.policy import Policy
from tandem.util.pretrained import PretrainedModel


def model(download):
    return PretrainedModel("tiny", "model.bin", hashlib.sha256(b"right").hexdigest(), download)


def offline():
    raise ConnectionError("no route")


def test_the_users_folder_is_searched_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("TANDEM_MODELS", str(tmp_path))
    (tmp_path / "model.bin").write_bytes(b"another model of that name")
    with pytest.raises(TandemError, match=r"tiny \(no route\).*model\.bin.*TANDEM_MODELS"):
        model(offline).locate()
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny" / "model.bin").write_bytes(b"right")
    assert model(offline).locate() == tmp_path / "tiny" / "model.bin"


def test_a_download_is_checked(tmp_path, monkeypatch):
    monkeypatch.delenv("TANDEM_MODELS", raising=False)
    (file := tmp_path / "cached").write_bytes(b"wrong")
    with pytest.raises(TandemError, match="cached is not the model tiny"):
        model(lambda: file).locate()
    file.write_bytes(b"right")
    assert model(lambda: file).locate() == file


@pytest.mark.skipif("TANDEM_MODELS" not in os.environ, reason="TANDEM_MODELS is not set")
def test_the_shipped_backbone_is_the_published_one(monkeypatch):
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_: pytest.skip("it is not there")
    )
    published, shipped = mobilenet.pretrained_weights(), Policy.load("nao").weights
    np.testing.assert_equal({name: shipped[name] for name in mobilenet.shapes()}, published)
