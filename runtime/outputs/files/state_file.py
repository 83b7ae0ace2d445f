"""The limit of a standing vehicle, kept over a restart: `--state`."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from edgecaps.core.errors import InputError
from edgecaps.core.files.whole import move_aside, sha256, sync_folder
from edgecaps.core.model.architecture import Record
from edgecaps.runtime.drive.drive import Drive
from edgecaps.runtime.drive.limit.machine import Limit
from edgecaps.runtime.events import Event
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import lock, writing

_FILE_BYTES = 4096
"""The file is one block, written in place. That works on a full disk, and its hash shows a write that was cut short."""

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
        earlier = self._read()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            lock(self._descriptor, path)
            # It is used up first. A file that cannot be changed would give the same limit at every start.
            self.write(self._newest)
        except BaseException:
            os.close(self._descriptor)
            raise
        sync_folder(path.parent)
        if earlier is not None and earlier.limit is not None:
            self._restore(earlier, earlier.limit)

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
            os.pwrite(self._descriptor, b"\n".join([content, sha256(content).encode()]).ljust(_FILE_BYTES), 0)
            os.fsync(self._descriptor)
        self._unwritten = None

    def tick(self) -> None:
        if self._unwritten is not None:
            self.write(self._unwritten)

    def close(self) -> None:
        os.close(self._descriptor)

    def _read(self) -> _State | None:
        if not self._path.exists():
            return None
        if not self._path.is_file() or self._path.stat().st_size > 2 * _FILE_BYTES:
            raise InputError(f"{self._path} is no state of edgecaps, and would be overwritten. Choose another name.")
        with self._path.open("rb") as file:
            lock(file.fileno(), self._path)
            content, _, digest = file.read().partition(b"\n")
        if sha256(content).encode() == digest.strip():
            with suppress(ValueError):
                return _State.model_validate_json(content)
        if moved := move_aside(self._path):
            log.warning(
                "%s is damaged, or is no state. It is now %s, and the limit is unknown.", self._path, moved.name
            )
        return None

    def _restore(self, earlier: _State, limit: Limit) -> None:
        if (earlier.rules, earlier.vehicle) != (self._newest.rules, self._newest.vehicle):
            log.warning("%s is for another country or class of vehicle, so the limit is unknown.", self)
        elif self._newest.is_live and not earlier.is_live:
            log.warning("%s was left by a recording, so the limit is unknown.", self)
        elif limit.state != "unknown":
            self._drive.restore(limit, must_still_stand=self._newest.is_live)
