"""The run log: one JSON object a line, each line written whole and at once."""

import json
import os
import select
import threading
from pathlib import Path

from edgecaps.runtime.events import Event
from edgecaps.runtime.outputs.base import Output

_STDOUT = 1


class JsonLines(Output):
    """Nothing is queued. A slow reader holds the loop, and a live source then drops frames and counts them."""

    def __init__(self, path: Path | None, stopping: threading.Event) -> None:
        """None is stdout. A file is replaced only at the first event, so a run that cannot start destroys nothing."""
        self._path, self._stopping = path, stopping
        self._descriptor = _STDOUT if path is None else None

    def write(self, event: Event) -> None:
        if self._descriptor is None:
            assert self._path is not None
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        while not select.select([], [self._descriptor], [], 0.1)[1]:
            if self._stopping.is_set():  # a reader that has stopped reading must not keep us from stopping
                return
        line, written = json.dumps(event.as_json()).encode() + b"\n", 0
        try:
            while written < len(line):
                written += os.write(self._descriptor, line[written:])
        except OSError:
            if written and self._path is not None and self._path.is_file():  # the disk filled up within the line
                os.ftruncate(self._descriptor, self._path.stat().st_size - written)
            raise

    def close(self) -> None:
        if self._path is not None and self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
