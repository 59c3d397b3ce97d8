"""A page on this computer on which to draw the boxes of a folder that `follow label` wrote."""

import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tandem.errors import TandemError
from tandem.follow.perception.detector import Box
from tandem.follow.pictures.yolo import UNBOXED, label_line, read_labels
from tandem.util import files

PAGE = Path(__file__).with_name("correcting.html")
MAX_REQUEST_BYTES = 10_000


class Entry(BaseModel):
    """One frame, as the page sees it."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    boxes: list[tuple[float, float, float, float]] | None = Field(max_length=20)
    """Left, top, width and height, as shares. None keeps the frame out of training."""


class LabelFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not self.images():
            raise TandemError(f"{path} holds no frames; give a folder that `follow label` wrote")
        self.entries()  # a label that cannot be read is refused now

    def images(self) -> dict[str, Path]:
        numbered = "[0-9]*.png"
        paths = [*(self._path / UNBOXED).glob(numbered), *self._path.glob(numbered)]
        return {path.stem: path for path in paths}

    def entries(self) -> list[Entry]:
        """Those that need a box come first."""
        images = self.images()
        entries = []
        for name, boxes in zip(
            images, read_labels([*images.values()], None, self._path)[0], strict=True
        ):
            boxes[:, :2] -= boxes[:, 2:] / 2
            unboxed = images[name].parent != self._path
            entries.append(Entry(name=name, boxes=None if unboxed else boxes.tolist()))
        return sorted(entries, key=lambda entry: (entry.boxes is not None, entry.name))

    def save(self, entry: Entry) -> None:
        """A frame is never among the labelled ones without its label: it would count as empty."""
        image = self.images()[entry.name]
        label = self._path / f"{entry.name}.txt"
        if entry.boxes is None:
            (self._path / UNBOXED).mkdir(exist_ok=True)
            image.replace(self._path / UNBOXED / image.name)
            label.unlink(missing_ok=True)
        else:
            lines = "".join(label_line(Box(*box), (1, 1)) for box in entry.boxes)
            files.write_bytes(label, lines.encode())
            image.replace(self._path / image.name)


class CorrectionServer(ThreadingHTTPServer):
    """Its address holds a secret, so that no other site in the browser can reach it."""

    timeout = 0.2
    """Seconds for which `handle_request` waits."""

    def __init__(self, folder: LabelFolder) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.prefix = f"/{secrets.token_urlsafe(16)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        self.finished = False
        self.saving = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    server: CorrectionServer

    def do_GET(self) -> None:
        folder = self.server.folder
        wanted = self.path.removeprefix(self.server.prefix)
        if not wanted:
            self._answer("text/html; charset=utf-8", PAGE.read_bytes())
        elif wanted == "frames":
            self._answer("application/json", TypeAdapter(list[Entry]).dump_json(folder.entries()))
        elif image := folder.images().get(wanted):
            self._answer("image/png", image.read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        wanted = self.path.removeprefix(self.server.prefix)
        if wanted not in ("save", "finish"):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            if wanted == "save":
                length = min(int(self.headers.get("Content-Length", 0)), MAX_REQUEST_BYTES)
                entry = Entry.model_validate_json(self.rfile.read(length))
                with self.server.saving:
                    self.server.folder.save(entry)
            self._answer("text/plain", b"saved")
            if wanted == "finish":
                with self.server.saving:
                    self.server.finished = True
        except (TandemError, OSError, LookupError, ValueError) as error:
            self._answer("text/plain", str(error).encode(), HTTPStatus.BAD_REQUEST)

    def _answer(self, kind: str, body: bytes, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Requests are of no interest at the terminal."""
