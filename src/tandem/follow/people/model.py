"""The default detector's file, which is downloaded from its maker once."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

from tandem.follow.people.networks import FastestDet, Network, Yolo
from tandem.util import files
from tandem.util.pretrained import PretrainedModel

FILE_NAME = "FastestDet.onnx"
URL = (
    "https://raw.githubusercontent.com/dog-qiuqiu/FastestDet/"
    f"50473cd155cb088aa4a99e64ff6a4b3c24fa07e1/example/onnx-runtime/{FILE_NAME}"
)
SHA256 = "31cb14c017fce347cb4c846ec62fdf00d76bb3beecdf4be21e7116ac67feb880"
MAX_BYTES = 10_000_000
TIMEOUT = 20.0


def load_network(own: str | Path | None = None) -> Network:
    """A user's `own` ONNX file in the YOLO layout, or else FastestDet."""
    if own:
        return Yolo(Path(own).expanduser())
    model = PretrainedModel(f"FastestDet from {URL}", FILE_NAME, SHA256, _download)
    return FastestDet(model.locate().read_bytes())


def _download() -> Path:
    """Only the right file enters the cache, and never a Wi-Fi login page or half a download."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "tandem" / FILE_NAME
    if not path.is_file():
        try:
            with urllib.request.urlopen(URL, timeout=TIMEOUT) as response:
                contents = response.read(MAX_BYTES)
        except http.client.HTTPException as error:
            raise OSError(repr(error)) from error
        if hashlib.sha256(contents).hexdigest() != SHA256:
            raise OSError("what came has another hash")
        files.write_bytes(path, contents)
    return path
