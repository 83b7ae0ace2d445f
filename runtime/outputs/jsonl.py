"""The run log: one JSON object a line, each line written whole and at once."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgecaps.core.errors import OutputError
from edgecaps.runtime.events import Event
from edgecaps.runtime.log_lines import Line
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files import GrowingFile

_STDOUT = 1


class JsonLines(Output[Line]):
    """It loses no line. A reader that falls far behind holds up the loop, and a live source then drops frames."""

    when_full = "wait"
    capacity = 64
    """That is two seconds of a camera, which covers the pauses of an SD card."""

    def __init__(self, path: Path | None = None, keep_earlier: bool = True) -> None:
        """None is stdout. A file is opened only at the first event, so a run that cannot start destroys nothing.

        With `keep_earlier`, a file of that name is moved aside and not replaced.
        """
        self._path, self._keep_earlier = path, keep_earlier
        self._file: GrowingFile | None = None

    def __str__(self) -> str:
        return f"The log on {self._path or 'stdout'}"

    def select(self, event: Event) -> Line:
        return event.as_json()

    def write(self, item: Line) -> None:
        line, written = json.dumps(item).encode() + b"\n", 0
        with self._errors():
            if self._path is not None and self._file is None:
                self._file = GrowingFile(self._path, self._keep_earlier)
            descriptor = _STDOUT if self._file is None else self._file.descriptor
            try:
                while written < len(line):
                    written += os.write(descriptor, line[written:])
            except OSError:
                if written and self._file is not None and self._file.is_regular:  # the disk filled up within the line
                    os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
                raise

    def tick(self) -> None:
        if self._file is not None:
            with self._errors():
                self._file.sync_if_due()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with self._errors():
                file.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise  # the reader has had enough, as `head` does, which is no fault
        except OSError as error:
            raise OutputError(
                f"{self} cannot be written: {error.strerror}. Check the free space and the permissions."
            ) from error
