"""Keeping a command from writing over what it reads, or over a model."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.core.folder import BUILT_IN, CARD, MODEL_FILES
from edgecaps.core.images import list_images

_LABEL_SUFFIXES = (".csv", ".txt", ".json", ".xml", ".yaml", ".yml", ".names")


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Raise InputError if an output is an input, a model's file or another output, under any name or link.

    A folder among the inputs stands for its images, its tables and its model files.
    """
    written: dict[object, Path] = {}
    for output in filter(None, outputs):
        real = Path(os.path.realpath(output))
        if real.name in MODEL_FILES and (real.parent / CARD).exists():
            raise InputError(f"{output} belongs to a model, and would be overwritten. Choose another name.")
        if written.setdefault(_identity(real) or real, output) is not output:
            raise InputError(f"{output} is also another output, and would be overwritten. Choose another name.")
    if any(output.is_file() for output in written.values()):
        for path in (path for given in (*inputs, BUILT_IN) if given for path in _files_read(Path(given))):
            if (clash := written.get(_identity(path))) is not None:
                raise InputError(f"{clash} is also an input, and would be overwritten. Choose another name.")


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what all names of one regular file share, or None for anything else."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a pipeline that is longer than a file name)
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _files_read(given: Path) -> Iterator[Path]:
    yield given
    if os.path.isdir(given):  # noqa: PTH112
        yield from list_images(given)
        for path in given.rglob("*"):
            if path.name in MODEL_FILES or path.suffix.lower() in _LABEL_SUFFIXES:
                yield path
