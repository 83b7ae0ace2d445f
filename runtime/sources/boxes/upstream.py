"""Boxes from an upstream detector, matched to frames."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from edgecaps.core.errors import EdgecapsError, InputError
from edgecaps.core.files.tables import read_lines
from edgecaps.runtime.events import Frame
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.boxes.frame_names import AmbiguousNumbersError, FrameNames
from edgecaps.runtime.sources.boxes.records import MAX_BOXES, BoxRecord, parse_box_records
from edgecaps.runtime.sources.boxes.regions import Given, Regions
from edgecaps.runtime.sources.cameras.health import STALE_S

_WAIT_S = 0.1
_LAST_WORD_S = 2.0
"""After the last frame, a detector gets this long to show that it had boxes for more."""
_MOST_WAITING_FRAMES = 64
_FROM_ZERO = "Frames count from 0; if these count from 1, every box was used one frame late."


class StreamError(EdgecapsError):
    """No more boxes will come. Unlike one bad image among stills, this ends the run."""


def _merge(into: BoxRecord, record: BoxRecord) -> None:
    """Add a record's boxes and problems to those of its frame, up to the limit."""
    too_many = f"{into.place}: a frame has over {MAX_BOXES} boxes, the limit. Raise the detector's threshold."
    if len(into.boxes) + len(record.boxes) > MAX_BOXES and too_many not in into.problems:
        into.problems.append(too_many)
    into.boxes += record.boxes[: MAX_BOXES - len(into.boxes)]
    into.problems += record.problems[: max(0, MAX_BOXES - len(into.problems))]


class BoxFile(Regions):
    """It is read whole before the first frame, so its lines may be in any order."""

    serves_any_source = False

    def __init__(self, path: Path, source: Source) -> None:
        records = list(parse_box_records(read_lines(path), str(path)))
        if not records:
            raise InputError(f"{path} holds no boxes. Check the detector that wrote it.")
        problems = [problem for record in records for problem in record.problems]
        # If most are bad, the file has another form, and the rest only look right.
        if len(problems) > sum(max(len(record.boxes), not record.problems) for record in records):
            raise InputError(problems[0])
        names = FrameNames(source.stills)
        names.learn_from(records)
        self._path, self._last_number = path, -1
        self._frames: dict[int, BoxRecord] = {}
        self._strangers: list[BoxRecord] = []
        self._problems: list[str] = []
        for record in records:
            try:
                number = None if record.problems and record.frame is None else names.find(record)
            except AmbiguousNumbersError:
                raise
            except InputError as error:
                self._problems.append(str(error))
                continue
            if number is not None:
                _merge(self._frames.setdefault(number, BoxRecord(record.place, record.frame)), record)
            elif record.frame is None:
                self._problems += record.problems
            elif record.boxes or record.number is not None:
                self._strangers.append(record)

    def for_frame(self, frame: Frame) -> Given:
        record = self._frames.pop(frame.number, BoxRecord("", None))
        problems, self._problems, self._last_number = self._problems, [], frame.number
        return Given(record.boxes, problems + record.problems)

    def leftovers(self) -> Iterator[str]:
        """Even a line without boxes counts, since one too many at the end is how counting from 1 shows."""
        beyond = [record for number, record in sorted(self._frames.items()) if number > self._last_number]
        if unused := {record.frame: None for record in (*self._strangers, *beyond)}:
            yield (
                f"{self._path} has lines for {len(unused)} frames that the source did not give, such as "
                f"{next(iter(unused))}. Check that the boxes belong to this source. {_FROM_ZERO}"
            )

    def skip(self, number: int) -> None:
        self._frames.pop(number, None)


class BoxStream(Regions):
    """Lines as they come, in frame order. A recording waits for its boxes.

    A live source cannot wait, and its frame numbers mean nothing to another program. There the newest boxes go with
    the next frame, once, and boxes that have grown old are dropped.
    """

    serves_any_source = False

    def __init__(self, lines: Iterable[str], source: Source, name: str = "stdin") -> None:
        self._is_live, self._names = source.is_live, FrameNames(source.stills)
        self._records: queue.Queue[tuple[BoxRecord, float] | Exception | None] = queue.Queue(_MOST_WAITING_FRAMES)
        self._next: tuple[int, BoxRecord] | None = None
        self._ended, self._last_asked, self._skipped = False, -1, -1
        self._problems: list[str] = []
        threading.Thread(target=self._read, args=(lines, name), name="boxes", daemon=True).start()

    def _read(self, lines: Iterable[str], name: str) -> None:
        try:
            pending: BoxRecord | None = None
            record = None
            for record in parse_box_records(lines, name):
                if pending is not None and record.frame is None and record.problems:
                    _merge(pending, record)  # a bad row does not end its frame
                    continue
                if pending is not None and pending.frame != record.frame:
                    self._records.put((pending, time.monotonic()))
                    pending = None
                pending = pending or BoxRecord(record.place, record.frame, is_path=record.is_path)
                _merge(pending, record)
                if record.is_whole or (record.frame is None and record.problems):
                    self._records.put((pending, time.monotonic()))
                    pending = None
            if record is None:
                raise InputError(f"No boxes came on {name} before it closed. Check the upstream detector.")
            if pending is not None:
                self._records.put((pending, time.monotonic()))
            self._records.put(None)
        except UnicodeDecodeError:
            self._records.put(InputError(f"The boxes on {name} are not UTF-8 text. Write them as UTF-8."))
        except Exception as error:
            self._records.put(error)

    def _take(self, wait_s: float) -> tuple[BoxRecord, float] | None:
        item = self._records.get(timeout=wait_s)
        if isinstance(item, Exception):
            raise StreamError(str(item)) from item
        self._ended = item is None
        return item

    def _look_ahead(self, number: int, wait_s: float) -> bool:
        """Return whether the first record for this frame or a later one has come, or else the end."""
        while not self._ended and (self._next is None or self._next[0] < number):
            try:
                self._next = None if (item := self._take(wait_s)) is None else self._placed(item[0])
            except queue.Empty:
                return False
            if len(self._problems) >= MAX_BOXES:
                raise StreamError(f"The upstream detector's lines cannot be used. {self._problems[0]}")
        return True

    def _placed(self, record: BoxRecord) -> tuple[int, BoxRecord] | None:
        """Return the record with its frame's number, or note why it has none."""
        try:
            number = None if record.problems and record.frame is None else self._names.find(record)
        except AmbiguousNumbersError as error:
            raise StreamError(str(error)) from error
        except InputError as error:
            self._problems.append(str(error))
            return None
        if number is None:
            stranger = f"{record.place} is for {record.frame}, which the source does not have. {_FROM_ZERO}"
            self._problems += record.problems or [stranger]
        elif number <= self._last_asked:
            self._problems.append(
                f"{record.place} is for frame {record.frame}, which has passed. "
                "Send each frame once and in order, or use a file."
            )
        else:
            return number, record
        return None

    def for_frame(self, frame: Frame) -> Given | None:
        if self._is_live:
            return self._newest()
        if not self._look_ahead(frame.number, _WAIT_S):
            return None
        problems, self._problems, self._last_asked = self._problems, [], frame.number
        if self._next is None or self._next[0] != frame.number:
            return Given([], problems)
        record, self._next = self._next[1], None
        return Given(record.boxes, problems + record.problems)

    def skip(self, number: int) -> None:
        self._skipped = number

    def _newest(self) -> Given:
        if self._ended:
            raise StreamError("The upstream detector closed its output, so there are no more boxes. Restart it.")
        given = Given([], [], has_answered=False)
        while not self._records.empty() and (item := self._take(0)):
            record, came_s = item
            is_fresh = time.monotonic() - came_s < STALE_S
            is_usable = is_fresh and bool(record.boxes or not record.problems)
            given = Given(record.boxes if is_fresh else [], [*given.problems, *record.problems], is_usable)
        return given

    def leftovers(self) -> Iterator[str]:
        if self._look_ahead(max(self._last_asked, self._skipped) + 1, _LAST_WORD_S) and self._next is not None:
            record = self._next[1]
            yield f"{record.place} is for {record.frame}, which the source did not give. {_FROM_ZERO}"
        yield from self._problems
