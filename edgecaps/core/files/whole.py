"""Files that are written whole or not at all, and earlier files that are kept."""

import hashlib
import os
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_whole(path: Path, data: bytes) -> None:
    """Replace the file in one step, once the new content is on the disk. A vehicle's power goes without warning."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        with scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Put the folder's list of names on the disk, where the file system has such a call."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move_aside(path: Path) -> Path | None:
    """Rename a file that has content after the time of its last change, and return the new name."""
    if not path.is_file() or path.stat().st_size == 0:
        return None
    path = path.resolve()
    stamp, count = time.strftime("%Y%m%d-%H%M%S", time.localtime(path.stat().st_mtime)), 0
    # A board without a clock battery starts each drive at the same time of day. The names keep their order anyway.
    latest_stamp, latest_count = max(moved_aside(path).values(), default=("", 0))
    if latest_stamp >= stamp:
        stamp, count = latest_stamp, latest_count + 1
    return path.rename(path.with_name(f"{path.stem}.{stamp}{f'-{count}' if count else ''}{path.suffix}"))


def moved_aside(path: Path) -> dict[Path, tuple[str, int]]:
    """Return the files that were moved aside from that name, each with a key by which the oldest comes first."""
    name = re.compile(rf"{re.escape(path.stem)}\.(\d{{8}}-\d{{6}})(?:-(\d+))?{re.escape(path.suffix)}")
    matches = {other: name.fullmatch(other.name) for other in path.parent.iterdir()}
    return {other: (match[1], int(match[2] or 0)) for other, match in matches.items() if match}
