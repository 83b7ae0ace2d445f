"""Boxes from an upstream detector, matched to frames."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from edgecaps.core.arrays import Box
from edgecaps.core.errors import EdgecapsError, InputError
from edgecaps.core.tables import read_lines
from edgecaps.runtime.events import Frame
from edgecaps.runtime.regions import Regions
from edgecaps.runtime.sources.box_records import MAX_BOXES, BoxRecord, parse_box_records

_FRESH_S = 0.5
_WAIT_S = 0.1


class StreamError(EdgecapsError):
    """No more boxes will come. Unlike one bad image among stills, this ends the run."""


def _key(record: BoxRecord) -> int | str:
    if record.frame is None:
        raise InputError(f'{record.place} does not say which frame it is for. Add "frame" (from 0) or "path".')
    return record.frame if isinstance(record.frame, int) else _name(record.frame)


def _name(path: str) -> str:
    """Without the suffix, since GTSDB's table names PPM files that users convert."""
    pure = PurePosixPath(path.replace("\\", "/").casefold())
    return str(pure.parent / pure.stem)


def _keys(number: int, path: Path | None) -> list[int | str]:
    """What a record may call this frame, the most exact first."""
    parts = PurePosixPath(_name(str(path.absolute()))).parts if path else ()
    return [*("/".join(parts[start:]).replace("//", "/") for start in range(len(parts))), number]


def _extend(boxes: list[Box], record: BoxRecord) -> None:
    boxes += record.boxes
    if len(boxes) > MAX_BOXES:
        raise InputError(
            f"{record.place}: a frame has over {MAX_BOXES} boxes, the limit. Raise the detector's threshold."
        )


class BoxFile(Regions):
    """Read whole before the first frame, so its lines may be in any order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._boxes: dict[int | str, list[Box]] = {}
        for record in parse_box_records(read_lines(path), str(path)):
            _extend(self._boxes.setdefault(_key(record), []), record)
        if not self._boxes:
            raise InputError(f"{path} holds no boxes. Check the detector that wrote it.")
        self._used: dict[int | str, Path | None] = {}

    def boxes(self, frame: Frame) -> Sequence[Box]:
        key = next((key for key in _keys(frame.number, frame.path) if key in self._boxes), None)
        if key is None:
            return []
        if self._used.setdefault(key, frame.path) != frame.path:
            raise InputError(
                f"In {self._path}, {key} could mean {self._used[key]} or {frame.path}. Write the folder too."
            )
        return self._boxes[key]

    def skip(self, number: int, path: Path) -> None:
        self._boxes.pop(next((key for key in _keys(number, path) if key in self._boxes), number), None)

    def leftovers(self) -> Iterator[str]:
        if unused := [key for key, boxes in self._boxes.items() if boxes and key not in self._used]:
            yield (
                f"{self._path} has boxes for {len(unused)} frames that the source did not give, such as {unused[0]}. "
                "Frames count from 0; check that the boxes belong to this source."
            )


class BoxStream(Regions):
    """Lines as they come, in frame order. A recording waits for its boxes.

    A live source cannot wait, and its frame numbers mean nothing to another program. There the newest boxes go with
    the next frame, once, and boxes that have grown old are dropped.
    """

    def __init__(self, lines: Iterable[str], is_live: bool, name: str = "stdin") -> None:
        self._is_live = is_live
        self._frames: queue.Queue[tuple[BoxRecord, float] | Exception | None] = queue.Queue(maxsize=64)
        self._next: BoxRecord | None = None
        self._ended = False
        self._skipped: set[int | str] = set()
        threading.Thread(target=self._read, args=(lines, name), name="boxes", daemon=True).start()

    def _read(self, lines: Iterable[str], name: str) -> None:
        try:
            pending: BoxRecord | None = None
            record = None
            for record in parse_box_records(lines, name):
                if pending is not None and pending.frame != record.frame:
                    self._frames.put((pending, time.monotonic()))
                    pending = None
                pending = pending or BoxRecord(record.place, record.frame, [], True)
                _extend(pending.boxes, record)
                if record.is_whole:
                    self._frames.put((pending, time.monotonic()))
                    pending = None
            if record is None:
                raise InputError(f"No boxes came on {name} before it closed. Check the upstream detector.")
            if pending is not None:
                self._frames.put((pending, time.monotonic()))
            self._frames.put(None)
        except UnicodeDecodeError:
            self._frames.put(InputError(f"The boxes on {name} are not UTF-8 text. Write them as UTF-8."))
        except Exception as error:
            self._frames.put(error)

    def _take(self, wait_s: float) -> tuple[BoxRecord, float] | None:
        item = self._frames.get(timeout=wait_s)
        if isinstance(item, Exception):
            raise StreamError(str(item)) from item
        self._ended = item is None
        return item

    def _look_ahead(self) -> bool:
        """Whether the next record, or the end, is known."""
        while not self._ended and (self._next is None or _key(self._next) in self._skipped):
            try:
                item = self._take(_WAIT_S)
            except queue.Empty:
                return False
            self._next = item[0] if item else None
        return True

    def boxes(self, frame: Frame) -> Sequence[Box] | None:
        if self._is_live:
            return self._newest()
        if not self._look_ahead():
            return None
        if (record := self._next) is None:
            return []
        if (key := _key(record)) in _keys(frame.number, frame.path):
            self._next = None
            self._skipped.clear()
            return record.boxes
        if isinstance(key, int) and key < frame.number:
            self._next = None
            raise InputError(
                f"{record.place} is for frame {key}, which has passed. "
                "Send each frame once and in order, or use a file."
            )
        return []

    def skip(self, number: int, path: Path) -> None:
        self._skipped.update(_keys(number, path))

    def _newest(self) -> Sequence[Box]:
        if self._ended:
            raise StreamError("The upstream detector closed its output, so there are no more boxes. Restart it.")
        boxes: Sequence[Box] = []
        while not self._frames.empty() and (item := self._take(0)):
            boxes = item[0].boxes if time.monotonic() - item[1] < _FRESH_S else []
        return boxes

    def leftovers(self) -> Iterator[str]:
        if self._look_ahead() and self._next is not None:
            yield (
                f"{self._next.place} is for {self._next.frame}, which the source did not give in that order. "
                "Frames count from 0."
            )
