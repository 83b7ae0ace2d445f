"""What the outputs that write files share."""

import fcntl
import logging
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgecaps.core.errors import InputError, OutputError
from edgecaps.core.files.overwriting import OutputKind, is_shell_stream, refuse_foreign_file
from edgecaps.core.files.whole import move_aside, sync_folder

SYNC_EVERY_S = 0.5
"""A power cut loses what has not been put on the disk. More often would wear out a vehicle's flash memory."""

log = logging.getLogger(__name__)


@contextmanager
def writing(output: object) -> Iterator[None]:
    """Turn the system's errors into an OutputError that names the output."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, InputError) as error:
        reason = f"{error.strerror}. Check the free space and the permissions." if isinstance(error, OSError) else error
        raise OutputError(f"{output} cannot be written: {reason}") from error


def try_writing(output: object, path: Path, needs_its_folder: bool = True) -> None:
    """Raise OutputError if that file could not be made or changed. It leaves nothing behind."""
    with writing(output):
        if is_shell_stream(path) or (path.exists() and not path.is_file()):
            return  # opening a pipe would wait for its reader
        if path.exists():
            path.open("ab").close()
        if needs_its_folder or not path.exists():
            nearest_folder = next(folder for folder in path.resolve().parents if folder.exists())
            tempfile.TemporaryFile(dir=nearest_folder).close()


def lock(descriptor: int, path: Path) -> None:
    """Keep other runs off the file until the descriptor is closed. Raises InputError if one has it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"Another run is writing {path}. Stop that one, or choose another name.") from None


def check_free(path: Path, kind: OutputKind, keep_earlier: bool) -> None:
    """Raise InputError if another run is writing the file, or if it would be replaced and is not such an output."""
    if path.is_file() and not is_shell_stream(path):
        with path.open("rb") as file:
            lock(file.fileno(), path)
        if not keep_earlier:
            refuse_foreign_file(path, kind)


class GrowingFile:
    """A file that is written as a run goes on. With `keep_earlier`, a file of that name is moved aside first."""

    def __init__(self, path: Path, kind: OutputKind, keep_earlier: bool) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        check_free(path, kind, keep_earlier)
        if keep_earlier and not is_shell_stream(path) and (moved := move_aside(path)):
            log.info("The earlier %s is now %s.", path, moved.name)
        # Appending follows the end of a file that someone else has emptied, as logrotate does.
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self.is_regular = stat.S_ISREG(os.fstat(self._descriptor).st_mode) and not is_shell_stream(path)
        if self.is_regular:
            try:
                lock(self._descriptor, path)
            except InputError:
                os.close(self._descriptor)
                raise
            os.ftruncate(self._descriptor, 0)
        self._synced_s = time.monotonic()
        self._synced_bytes = 0
        sync_folder(path.parent)

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def has_been_moved(self) -> bool:
        """Whether its name now leads to another file, or to none."""
        try:
            return self.is_regular and not os.path.samestat(self.path.stat(), os.fstat(self._descriptor))
        except FileNotFoundError:
            return True

    def append(self, data: bytes) -> None:
        append_whole(self._descriptor, data)

    def sync_if_due(self) -> None:
        if time.monotonic() - self._synced_s >= SYNC_EVERY_S:
            self._sync()

    def close(self) -> None:
        try:
            self._sync()
        finally:
            os.close(self._descriptor)

    def _sync(self) -> None:
        if self.is_regular and self.size != self._synced_bytes:
            self._synced_bytes = self.size
            os.fsync(self._descriptor)
        self._synced_s = time.monotonic()


def append_whole(descriptor: int, data: bytes) -> None:
    """Write all of the data. If the disk fills up on the way, take back the part that was written."""
    written = 0
    try:
        while written < len(data):
            written += os.write(descriptor, data[written:])
    except OSError:
        status = os.fstat(descriptor)
        if written and stat.S_ISREG(status.st_mode):
            os.ftruncate(descriptor, status.st_size - written)
            os.lseek(descriptor, 0, os.SEEK_END)
        raise
