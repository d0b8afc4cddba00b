"""Models by name."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

import sanderling as ort


class Repository:
    """One on the Hugging Face Hub, or a folder that is laid out like one."""

    def __init__(self, name: str) -> None:
        self.name = name

    def path(self, file: str) -> Path:
        if Path(self.name).is_dir():
            return Path(self.name) / file
        # Into a folder, as a model may not follow a link to its external data.
        folder = Path.home() / ".cache/sanderling/models" / self.name
        return Path(hf_hub_download(self.name, file, local_dir=folder))

    def json(self, file: str) -> Any:
        return json.loads(self.path(file).read_bytes())

    def open(self, file: str) -> ort.InferenceSession:
        """On a hardware GPU if there is one, and else on the CPU."""
        with suppress(EntryNotFoundError):
            self.path(f"{file}_data")  # Large models keep their weights there.
        return ort.InferenceSession(self.path(file))
