"""Which frame an upstream detector's record means."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from edgecaps.core.errors import InputError
from edgecaps.runtime.sources.boxes.records import BoxRecord

Reading = Literal["position", "name"]


class AmbiguousNumbersError(InputError):
    """Numbers could be positions in a folder or the names of its images, and the two readings differ."""


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/").casefold()).parts


class FrameNames:
    """Finds a record's frame by its number or, among stills, by the image's name.

    In a folder of 1.png, 2.png and so on, a bare 1 may be either. The records that fit only one reading decide.
    """

    def __init__(self, stills: Sequence[Path]) -> None:
        self._stills = stills
        self._by_stem: dict[str, list[int]] = collections.defaultdict(list)
        self._by_number: dict[int, list[int]] = collections.defaultdict(list)
        for position, path in enumerate(stills):
            self._by_stem[path.stem.casefold()].append(position)
            if path.stem.isdecimal():
                self._by_number[int(path.stem)].append(position)
        self._readings: set[Reading] = {"position", "name"} if self._by_number else {"position"}

    def learn_from(self, records: Iterable[BoxRecord]) -> None:
        """Keep the reading under which more of these records' numbers are frames of the source."""
        numbers = {record.number for record in records if record.number is not None and not record.is_surely_a_name}
        positions, names = sum(n < len(self._stills) for n in numbers), sum(n in self._by_number for n in numbers)
        if len(self._readings) > 1 and positions != names:
            self._readings = {"position" if positions > names else "name"}

    def find(self, record: BoxRecord) -> int | None:
        """Return the frame's number, or None if the source has no such image. Raises InputError if it is unclear."""
        if record.frame is None:
            raise InputError(f'{record.place} does not say which frame it is for. Add "frame" (from 0) or "path".')
        if not self._stills:
            return record.number
        if record.number is None:
            return self._only(self._named(record.frame), record)
        self.learn_from([record])
        named = self._by_number.get(record.number, [])
        if self._readings == {"name"} or (record.is_surely_a_name and self._by_number):
            return self._only(named, record)
        if "name" in self._readings and named not in ([], [record.number]):
            raise AmbiguousNumbersError(
                f"{record.place}: {record.frame} could be the image {self._stills[named[0]].name}, or the position of "
                f"{self._stills[record.number].name} in the folder. Give the images' names with their suffixes."
            )
        return record.number if record.number < len(self._stills) else None

    def _named(self, name: str) -> list[int]:
        """The suffix counts only among images of one stem, since GTSDB's table names PPM files that users convert."""
        *folders, last = _parts(name) or ("",)
        candidates = self._by_stem.get(last) or self._by_stem.get(PurePosixPath(last).stem, [])
        if folders:
            inside = {at: _parts(str(self._stills[at].absolute()))[:-1] for at in candidates}
            candidates = [at for at, parts in inside.items() if list(parts[-len(folders) :]) == folders]
        return [at for at in candidates if self._stills[at].name.casefold() == last] or candidates

    def _only(self, positions: Sequence[int], record: BoxRecord) -> int | None:
        if len(positions) > 1:
            first, second = (self._stills[at] for at in positions[:2])
            raise InputError(f"{record.place}: {record.frame} could mean {first} or {second}. Write the folder too.")
        return positions[0] if positions else None
