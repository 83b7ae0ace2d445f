"""One row for each sign, and a picture of it: `--csv` and `--thumbnails`."""

import csv
import io
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.crops import CROP_MARGIN, cut_box
from edgecaps.core.errors import OutputError
from edgecaps.core.files import write_whole
from edgecaps.core.images import natural_order
from edgecaps.core.mountings import Mounting
from edgecaps.runtime.events import Event, FrameResult, Sign, SignEvent
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files import GrowingFile

COLUMNS = ("source", "time_s", "class_id", "label", "kmh", "score", "thumbnail", "zone", "plate")
_GONE_S = 3.5
"""A sign that has not been seen for this long has gone for good, so its row is written."""
_LONGEST_SIDE_PX = 256
_MOST_WAITING = 256
"""The last signs of clips that have ended wait until there are this many."""
_NAME_CHARACTERS = 60


@dataclass
class _Row:
    source: str
    time_s: float
    sign: Sign
    seen_s: float
    crop_bgr: Pixels | None = None
    quality: float = -1.0

    def offer(self, image_bgr: Pixels, sign: Sign) -> None:
        """Keep the crop if it is the best so far: whole, large and surely read."""
        (x1, y1, x2, y2), (height, width) = sign.box_xyxy, image_bgr.shape[:2]
        quality = min(x2 - x1, y2 - y1) * sign.prediction.score**2 * (min(x1, y1, width - x2, height - y2) > 0)
        if quality > self.quality:
            crop = cut_box(image_bgr, sign.box_xyxy, CROP_MARGIN)
            scale = min(1, _LONGEST_SIDE_PX / max(crop.shape))
            size = [max(1, round(side * scale)) for side in crop.shape[1::-1]]
            self.quality, self.crop_bgr = quality, cv2.resize(crop, size, interpolation=cv2.INTER_AREA)


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


class SignTable(Output[list[_Row]]):
    """Rows are written as their signs go. With `sorts`, the finished file is put in order of source and time."""

    when_full = "wait"

    def __init__(self, path: Path | None, thumbnails: Path | None, keep_earlier: bool, sorts: bool) -> None:
        self._path, self._thumbnails, self._keep_earlier, self._sorts = path, thumbnails, keep_earlier, sorts
        self._waiting: dict[tuple[str, int | None], _Row] = {}
        self._last_result: FrameResult | None = None
        self._file: GrowingFile | None = None
        self._lines: list[tuple[list[str | int], float, bytes]] = []

    def __str__(self) -> str:
        return f"The table of signs in {self._path or self._thumbnails}"

    def select(self, event: Event) -> list[_Row] | None:
        if isinstance(event, SignEvent) and self._last_result is not None:  # it follows its own frame's result
            sign = Sign(event.box_xyxy, event.prediction, event.track_id, mounting=Mounting(event.zone, event.plate))
            row = self._waiting[event.source, event.track_id] = _Row(event.source, event.time_s, sign, event.time_s)
            row.offer(self._last_result.frame.image_bgr, sign)
        if not isinstance(event, FrameResult):
            return None
        is_first, self._last_result, done = self._last_result is None, event, []
        for sign in (sign for sign in event.signs if sign.prediction.class_id is not None):
            if event.frame.path is not None:  # a still's signs are not tracked
                done.append(_Row(str(event.frame.path), event.time_s, sign, event.time_s))
                done[-1].offer(event.frame.image_bgr, sign)
            elif waiting := self._waiting.get((event.source, sign.track_id)):
                waiting.seen_s = event.time_s
                waiting.offer(event.frame.image_bgr, sign)
        gone = [
            key for key, r in self._waiting.items() if r.source == event.source and event.time_s - r.seen_s > _GONE_S
        ]
        done += [self._waiting.pop(key) for key in gone or list(self._waiting)[:-_MOST_WAITING]]
        return done if done or is_first else None

    def write(self, item: list[_Row]) -> None:
        try:
            if self._path is not None and self._file is None:
                self._file = GrowingFile(self._path, self._keep_earlier)
                self._append(self._file, _line(COLUMNS))
            for row in item:
                prediction, thumbnail = row.sign.prediction, self._save_thumbnail(row)
                what = (prediction.class_id, as_text(prediction.label), prediction.kmh, f"{prediction.score:.3f}")
                line = _line(
                    (as_text(row.source), f"{row.time_s:.3f}", *what, as_text(thumbnail), *map(int, row.sign.mounting))
                )
                if self._file is not None:
                    self._append(self._file, line)
                    self._lines += [(natural_order(Path(row.source)), row.time_s, line)] * self._sorts
        except OSError as error:
            raise OutputError(
                f"{self} cannot be written: {error.strerror}. Check the free space and the permissions."
            ) from error

    def tick(self) -> None:
        if self._file is not None:
            self._file.sync_if_due()

    def close(self) -> None:
        rows, self._waiting = list(self._waiting.values()), {}
        try:
            if rows:
                self.write(rows)
        finally:
            file, self._file = self._file, None
            if file is not None:
                file.close()
        if file is not None and self._path is not None and self._lines and file.is_regular:
            write_whole(self._path.resolve(), b"".join([_line(COLUMNS), *(line for *_, line in sorted(self._lines))]))

    @staticmethod
    def _append(file: GrowingFile, line: bytes) -> None:
        while line:
            line = line[os.write(file.descriptor, line) :]

    def _save_thumbnail(self, row: _Row) -> str:
        """Return the new file's path. A file that is there with another picture is left alone."""
        if self._thumbnails is None or row.crop_bgr is None:
            return ""
        clip, label = (
            re.sub(r"[\W_]+", "-", text)[:_NAME_CHARACTERS]
            for text in (Path(row.source).stem, row.sign.prediction.label)
        )
        data, stem = cv2.imencode(".jpg", row.crop_bgr)[1].tobytes(), f"{clip}_{row.time_s:08.2f}_{label}"
        paths = (self._thumbnails / f"{stem}{f'_{count}' if count > 1 else ''}.jpg" for count in itertools.count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        write_whole(path, data)
        return str(path)


def _line(cells: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")
