"""What the outputs that write files share."""

import logging
import os
import stat
import time
from pathlib import Path

from edgecaps.core.files import move_aside, sync_folder

SYNC_EVERY_S = 0.5
"""A power cut loses what has not been put on the disk. More often would wear out a vehicle's flash memory."""

log = logging.getLogger(__name__)


class GrowingFile:
    """A file that is written as a run goes on. With `keep_earlier`, a file of that name is moved aside first."""

    def __init__(self, path: Path, keep_earlier: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # /dev/stdout and its like lead to a file that the shell has opened, and that is not ours to move.
        is_ours = not path.absolute().is_relative_to("/dev") or path.absolute().is_relative_to("/dev/shm")
        if keep_earlier and is_ours and (moved := move_aside(path)):
            log.info("The earlier %s is now %s.", path, moved.name)
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if is_ours else os.O_APPEND), 0o666)
        self.is_regular = stat.S_ISREG(os.fstat(self.descriptor).st_mode)
        self._synced_s, self._synced_bytes = time.monotonic(), 0
        sync_folder(path.parent)

    def sync_if_due(self) -> None:
        if time.monotonic() - self._synced_s >= SYNC_EVERY_S:
            self._sync()

    def close(self) -> None:
        try:
            self._sync()
        finally:
            os.close(self.descriptor)

    def _sync(self) -> None:
        if self.is_regular and (size := os.fstat(self.descriptor).st_size) != self._synced_bytes:
            os.fsync(self.descriptor)
            self._synced_bytes = size
        self._synced_s = time.monotonic()
