"""Writing a model folder so that, whenever the writer fails or is killed, it holds the old model or the new one.

New files are first written under staged names. Replacing the card is then the one step that switches models, and a
reader finds each file under its own name or its staged one.
"""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from edgecaps.core.errors import ModelError
from edgecaps.core.files.whole import sha256, sync_folder, write_whole
from edgecaps.core.model.cards import CardT
from edgecaps.core.model.folder import CARD, MODEL_FILES, ModelFolder, open_folder, staged_name

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers out of a folder and its subfolders. Hold it from before reading what is to be kept."""
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock")  # the system releases it if its holder is killed
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another export to finish with %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def refuse_stray_files(path: Path) -> None:
    """Raise ModelError if the folder has no card, yet holds a file that a model would replace."""
    if not (path / CARD).exists() and (stray := [name for name in MODEL_FILES if (path / name).exists()]):
        raise ModelError(f"{path} is not a model folder, and its {stray[0]} would be lost. Choose another -o folder.")


def write_folder(path: Path, card: CardT, files: Mapping[str, bytes]) -> ModelFolder[CardT]:
    """Make `path` hold this card and exactly these model files. The caller keeps other writers out."""
    digests = {name: sha256(data) for name, data in sorted(files.items())}
    card = cast(CardT, card.model_copy(update={"files": digests}))
    if path.exists():
        _switch(path, card.model_dump_json(indent=1), files, digests)
    else:
        # A folder that exists is taken for a model, so a new one gets its name only when it is whole.
        scratch = path.with_name(f".{path.name}.partial")
        try:
            _switch(scratch, card.model_dump_json(indent=1), files, digests)
            scratch.rename(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        sync_folder(path.parent)
    return ModelFolder(path, card)


def _switch(path: Path, card_json: str, files: Mapping[str, bytes], digests: Mapping[str, str]) -> None:
    before = _listed_files(path)
    try:
        for name, data in files.items():
            if not _holds(path / name, data):
                write_whole(path / staged_name(name, digests[name]), data)
        write_whole(path / CARD, card_json.encode() + b"\n")
    except BaseException:
        with suppress(OSError):  # the first error is the one to report
            _tidy(path)
        raise
    _tidy(path)
    for name in before.keys() - files.keys():
        (path / name).unlink(missing_ok=True)


def _tidy(path: Path) -> None:
    """Give the staged files that the card lists their own names, and delete all other scratch files."""
    for name, digest in _listed_files(path).items():
        if (staged := path / staged_name(name, digest)).exists():
            staged.replace(path / name)
    for pattern in (".*.staged", ".model.*.partial.json"):
        for leftover in path.glob(pattern):
            leftover.unlink()


def _listed_files(path: Path) -> Mapping[str, str]:
    return open_folder(path).card.files if (path / CARD).exists() else {}


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data
