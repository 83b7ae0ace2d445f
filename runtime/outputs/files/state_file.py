"""The limit of a standing vehicle, kept over a restart: `--state`."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from edgecaps.core.errors import InputError, OutputError
from edgecaps.core.files.whole import move_aside, sha256, sync_folder
from edgecaps.core.model.architecture import Record
from edgecaps.runtime.drive.drive import Drive
from edgecaps.runtime.drive.limit.machine import Limit
from edgecaps.runtime.events import Event
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import lock, writing

_FILE_BYTES = 4096
"""The file is one block, written in place. That works on a full disk, and its hash shows a write that was cut short."""
_START = b'{"format_version":1,"rules":'
_OLDEST_DAYS = 7
"""A vehicle that has stood for longer may have been towed or shipped, and road works come and go."""

log = logging.getLogger(__name__)


class _State(Record):
    format_version: Literal[1] = 1
    rules: str
    vehicle: str
    is_live: bool
    limit: Limit | None
    """It is None unless the limit is safe to restore."""


class StateFile(Output[_State]):
    """Opening it gives the drive the limit that an earlier run left there, if that still holds."""

    capacity = 1
    """Only the newest state matters."""

    def __init__(self, path: Path, drive: Drive, is_live: bool) -> None:
        self._path = path
        self._drive = drive
        self._newest = _State(rules=drive.rules.name, vehicle=drive.rules.vehicle, is_live=is_live, limit=None)
        self._unwritten: _State | None = None
        self._descriptor: int | None = None
        self._failure: OutputError | None = None
        earlier = self._read()
        age_days = 0 if earlier is None else (time.time() - path.stat().st_mtime) / 86_400
        try:
            self.write(self._newest)
        except OutputError as error:
            # A file that cannot be changed would give the same limit at every start. `try_out` reports it.
            self._failure = error
            return
        if earlier is not None and earlier.limit is not None:
            self._restore(earlier, earlier.limit, age_days)

    def __str__(self) -> str:
        return f"The state {self._path}"

    def select(self, event: Event) -> _State | None:
        limit = self._drive.lasting_limit
        if limit == self._newest.limit:
            return None
        self._newest = self._newest.model_copy(update={"limit": limit})
        return self._newest

    def write(self, item: _State) -> None:
        self._unwritten = item
        content = item.model_dump_json().encode()
        with writing(self):
            descriptor = self._open()
            try:
                os.pwrite(descriptor, b"\n".join([content, sha256(content).encode()]).ljust(_FILE_BYTES), 0)
                os.fsync(descriptor)
            except OSError:
                os.ftruncate(descriptor, 0)  # or the limit that it holds would outlive the drive
                raise
        self._unwritten = None

    def try_out(self) -> None:
        if self._failure is not None:
            raise self._failure

    def tick(self) -> None:
        if self._unwritten is not None:
            self.write(self._unwritten)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _open(self) -> int:
        if self._descriptor is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            sync_folder(self._path.parent)
        lock(self._descriptor, self._path)
        return self._descriptor

    def _read(self) -> _State | None:
        if not self._path.exists():
            return None
        data = b"no file"
        if self._path.is_file():
            with self._path.open("rb") as file:
                lock(file.fileno(), self._path)
                data = file.read(2 * _FILE_BYTES)
        # A power cut can leave a new file empty, short or full of zeros.
        if not _START.startswith(data[: len(_START)].rstrip(b"\0")) or len(data) > _FILE_BYTES:
            raise InputError(f"{self._path} is no state of edgecaps, and would be overwritten. Choose another name.")
        content, _, digest = data.partition(b"\n")
        if sha256(content).encode() == digest.strip():
            with suppress(ValueError):
                return _State.model_validate_json(content)
        with suppress(OSError):
            if moved := move_aside(self._path):
                log.warning("%s is damaged. It is now %s, and the limit is unknown.", self, moved.name)
        return None

    def _restore(self, earlier: _State, limit: Limit, age_days: float) -> None:
        if (earlier.rules, earlier.vehicle) != (self._newest.rules, self._newest.vehicle):
            log.warning("%s is for another country or class of vehicle, so the limit is unknown.", self)
        elif self._newest.is_live and not earlier.is_live:
            log.warning("%s was left by a recording, so the limit is unknown.", self)
        elif age_days > _OLDEST_DAYS:
            log.warning("%s is over %d days old, so the limit is unknown.", self, _OLDEST_DAYS)
        elif limit.state != "unknown":
            self._drive.restore(limit, must_still_stand=self._newest.is_live)
