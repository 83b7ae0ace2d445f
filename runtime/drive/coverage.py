"""Which cameras see the road. Road is unseen unless a camera's record says that it was seen."""

import dataclasses

from edgecaps.runtime.drive.motion.picture import Pace
from edgecaps.runtime.drive.records import View
from edgecaps.runtime.drive.tuning import UNSEEN_M


def is_a_gap(seen_from_m: float, at_m: float) -> bool:
    """Whether the road that a sign takes to go by has had too few useful frames to confirm one."""
    return abs(at_m - seen_from_m) > UNSEEN_M


@dataclasses.dataclass
class _Camera:
    name: str
    view: View
    is_blind: bool = False


class Coverage:
    """One camera does not vouch for another. Each goes blind once, however long its fault lasts."""

    def __init__(self) -> None:
        self._cameras: dict[int, _Camera] = {}

    def __len__(self) -> int:
        return len(self._cameras)

    def expect(self, camera: int, name: str, at_m: float) -> None:
        """Count the road from here on for a camera, even before its first frame."""
        if camera not in self._cameras:
            self._cameras[camera] = _Camera(name, View(camera, at_m, seen_from_m=at_m))

    def advance(self, at_m: float, view: View | None, name: str) -> list[str]:
        """Take the vehicle's place, and any new view with its camera's name. Return those that have gone blind."""
        gone_blind = []
        if view is not None:
            self.expect(view.camera, name, view.at_m)
            camera = self._cameras[view.camera]
            follows_a_gap = is_a_gap(camera.view.seen_from_m, view.at_m)
            if follows_a_gap and not camera.is_blind:
                gone_blind.append(name)
            is_still_behind = camera.is_blind and is_a_gap(view.seen_from_m, at_m)
            self._cameras[view.camera] = _Camera(name, view, is_blind=follows_a_gap or is_still_behind)
        for camera in self._cameras.values():
            if not camera.is_blind and is_a_gap(camera.view.seen_from_m, at_m):
                camera.is_blind = True
                gone_blind.append(camera.name)
        return gone_blind

    @property
    def has_a_limit_ahead(self) -> bool:
        return any(camera.view.has_a_limit_ahead for camera in self._cameras.values())

    def pace(self, trusts_stillness: bool = False) -> Pace | None:
        """Return "standing" or "driving" if every picture says so, or None if one cannot tell.

        With `trusts_stillness`, a picture that has never moved counts too.
        """
        cameras = self._cameras.values()
        paces = {c.view.pace if (c.view.has_moved or trusts_stillness) and not c.is_blind else None for c in cameras}
        if not paces or None in paces:
            return None
        return paces.pop() if len(paces) == 1 else "creeping"
