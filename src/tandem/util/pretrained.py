"""Finding a pretrained model: in the folder that `TANDEM_MODELS` names, or else by download."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tandem.errors import TandemError


@dataclass(frozen=True)
class PretrainedModel:
    name: str
    """As a person would search for it."""
    file_name: str
    sha256: str
    download: Callable[[], str | Path]
    """Fetches the file into a cache, unless it is there, and returns its path."""

    def locate(self) -> Path:
        """Its file, checked. Folders below `TANDEM_MODELS` are searched too."""
        if folder := os.environ.get("TANDEM_MODELS"):
            # A hub gives many models one file name, so the contents choose among them.
            for path in sorted(Path(folder).expanduser().rglob(self.file_name)):
                if path.is_file() and self._matches(path):
                    return path
        advice = (
            f"put its {self.file_name} (SHA-256 {self.sha256[:12]}...) in a folder, and name "
            "that in TANDEM_MODELS"
        )
        try:
            path = Path(self.download())
        except (OSError, ImportError) as error:
            cause = " ".join(str(error).split())[:200]
            raise TandemError(
                f"cannot download the model {self.name} ({cause}); {advice}"
            ) from error
        if not self._matches(path):
            raise TandemError(f"{path} is not the model {self.name}; delete it, or {advice}")
        return path

    def _matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
