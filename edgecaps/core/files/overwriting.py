"""Keeping a command from writing over what it reads, over a model, or over a file that is not its own."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import list_images
from edgecaps.core.model.folder import BUILT_IN, CARD, MODEL_FILES

_LABEL_SUFFIXES = (".csv", ".txt", ".json", ".xml", ".yaml", ".yml", ".names")

OutputKind = Literal["run log", "table of signs", "annotated video", "page", "GeoJSON file"]
VIDEO_MARK = "Annotated by edgecaps"
_SIGNATURES: dict[OutputKind, bytes] = {
    "run log": rb'\A\x00*\{"type": "\w+", "format_version": ',
    "table of signs": rb"\Asource,time_s,class_id,label,kmh,score,thumbnail,",
    "annotated video": VIDEO_MARK.encode(),
    "GeoJSON file": rb'\A\{"type": "FeatureCollection", "name": "edgecaps"',
    "page": rb"(?s)\A\s*<!doctype html>.{0,200}<title>edgecaps ",
}
"""How each kind of output starts."""
_HEAD_BYTES = 8192


def is_own_output(path: Path, kind: OutputKind) -> bool:
    with path.open("rb") as file:
        return re.search(_SIGNATURES[kind], file.read(_HEAD_BYTES)) is not None


def is_shell_stream(path: Path) -> bool:
    """Whether it is /dev/stdout or its like, which lead to a file that the shell has opened for us."""
    return path.absolute().is_relative_to("/dev") and not path.absolute().is_relative_to("/dev/shm")


def refuse_foreign_file(path: Path | None, kind: OutputKind) -> None:
    """Raise InputError if writing there would destroy anything but an earlier output of that kind."""
    has_content = path is not None and not is_shell_stream(path) and path.is_file() and path.stat().st_size > 0
    if path is not None and has_content and not is_own_output(path, kind):
        raise InputError(
            f"{path} is no {kind} of edgecaps, and would be overwritten. Choose another name, or delete it."
        )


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
