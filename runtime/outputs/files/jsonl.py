"""The run log: one JSON object a line, each line written whole and at once."""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

import edgecaps
from edgecaps.core.files.overwriting import is_own_output
from edgecaps.core.files.whole import moved_aside
from edgecaps.core.model.folder import WEIGHTS
from edgecaps.runtime.drive.limit.rules import Rules
from edgecaps.runtime.events import Event, FrameResult, Header
from edgecaps.runtime.log_fields import Line, as_line
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import GrowingFile, append_whole, check_free, try_writing, writing
from edgecaps.runtime.recognition.recogniser import Recogniser
from edgecaps.runtime.run_log import ModelFields, RunLine

_STDOUT = 1
_PARTS = 4
"""A capped log is kept in about this many files, so that deleting the oldest leaves most of it."""


@dataclass(frozen=True)
class LogSettings:
    path: Path | None = None
    """None is stdout."""
    has_frame_lines: bool = True
    max_bytes: int | None = None
    """A cap on the log and its earlier parts together. The oldest parts are deleted."""


def describe_run(recogniser: Recogniser, rules: Rules) -> RunLine:
    """Its header is a placeholder for that of the line which follows it."""
    models = {
        "classifier": recogniser.classifier,
        "detector": recogniser.detector,
        "mounting": recogniser.mounting_reader,
    }
    described = {
        role: ModelFields(
            path=str(model.folder.path),
            weights_sha256=model.card.files[WEIGHTS],
            threshold=model.card.threshold,
            backend=str(model.backend),
        )
        for role, model in models.items()
        if model is not None
    }
    return RunLine(
        header=Header("", None, 0.0),
        release=edgecaps.__version__,
        models=described,
        country=rules.name or None,
        vehicle=rules.vehicle,
    )


class JsonLines(Output[tuple[int, Line]]):
    """An item is the number of a drive, and a line."""

    is_a_record = True
    capacity = 256
    """That is eight seconds of a camera, which covers the pauses of an SD card."""

    def __init__(self, settings: LogSettings, run_line: RunLine, keep_earlier: bool = True) -> None:
        """A file is opened only at the first event, so a run that cannot start destroys nothing.

        With `keep_earlier`, a file of that name is moved aside and not replaced.
        """
        if settings.path is not None:
            check_free(settings.path, "run log", keep_earlier)
        self._settings = settings
        self._run_line = as_line(run_line)
        self._limit_lines: dict[int, Line] = {}
        """The latest of each drive, by its number. A part of the log starts with it, so that it can be read alone."""
        self._keep_earlier = keep_earlier
        self._file: GrowingFile | None = None
        self._has_begun = False

    def __str__(self) -> str:
        return f"The log on {self._settings.path or 'stdout'}"

    def try_out(self) -> None:
        if self._settings.path is not None:
            try_writing(self, self._settings.path, needs_its_folder=self._keep_earlier)

    def select(self, event: Event) -> tuple[int, Line] | None:
        is_left_out = isinstance(event, FrameResult) and not self._settings.has_frame_lines
        return None if is_left_out else (event.header.drive, event.as_json())

    def write(self, item: tuple[int, Line]) -> None:
        drive, line = item
        earlier_limit = self._limit_lines.get(drive)
        if line["type"] == "limit":
            self._limit_lines[drive] = line
        with writing(self):
            if self._settings.path is not None:
                self._file = self._open_part(self._settings.path)
            lines = [line]
            if not self._has_begun or self._is_empty_file():
                moment = {key: value for key, value in line.items() if key in ("source", "time_s", "time")}
                restated = [] if earlier_limit is None or line["type"] == "limit" else [earlier_limit]
                lines = [self._run_line | moment, *restated, line]
            data = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
            if self._file is None:
                append_whole(_STDOUT, data)
            else:
                self._file.append(data)
            self._has_begun = True

    def tick(self) -> None:
        if self._file is not None:
            with writing(self):
                self._file.sync_if_due()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with writing(self):
                file.close()

    def _is_empty_file(self) -> bool:
        if self._file is not None:
            return self._file.is_regular and self._file.size == 0
        status = os.fstat(_STDOUT)
        return stat.S_ISREG(status.st_mode) and status.st_size == 0

    def _open_part(self, path: Path) -> GrowingFile:
        """Return the file to write to. That is a new one at the start, at the cap, and after logrotate's renaming."""
        max_bytes = self._settings.max_bytes
        if self._file is not None:
            is_full = max_bytes is not None and self._file.size >= max_bytes / _PARTS
            if not (is_full or self._file.has_been_moved()):
                return self._file
            self.close()
        file = GrowingFile(path, "run log", self._keep_earlier or self._has_begun)
        if max_bytes is not None:
            _delete_oldest_parts(path.resolve(), max_bytes - max_bytes // _PARTS)
        return file


def _delete_oldest_parts(path: Path, max_bytes: int) -> None:
    """The parts are the logs that were moved aside from that name, by this run or an earlier one."""
    parts = {part: order for part, order in moved_aside(path).items() if is_own_output(part, "run log")}
    kept_bytes = 0
    for part in sorted(parts, key=parts.__getitem__, reverse=True):
        kept_bytes += part.stat().st_size
        if kept_bytes > max_bytes:
            part.unlink()
