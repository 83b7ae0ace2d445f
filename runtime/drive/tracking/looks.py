"""When another look at a sign can change anything. Between looks, its track's expectation stands in for it."""

import collections

from edgecaps.core.arrays import Box
from edgecaps.core.model.mountings import Mounting
from edgecaps.runtime.drive.tracking.position import Lens
from edgecaps.runtime.drive.tuning import CONFIRM_READINGS
from edgecaps.runtime.events import Sign

_GROWTH_FOR_A_LOOK = 1.12
"""Three times the boxes' noise. A box that has grown by less tells nothing new of the way to its sign."""
_GROWTH_FOR_THE_PLATE = 1.25
_REFUSALS_TO_SETTLE = 2
"""One refusal may be a loose box. After more, it is another sign or clutter, at least at this size."""
_UNSURE_WIDTHS = 0.5
"""A sign whose place is less sure than this could be mixed up with the next one on its pole."""
_LEAVING_WIDTHS = 2.0
"""A sign this near to the picture's edge is watched in every frame, since its last box dates its passing."""


class Looks:
    """One track's latest look at its sign, and its latest readings of the zone and the plate."""

    def __init__(self) -> None:
        self._is_settled = False
        self._refusals = 0
        self._looked_px = 0.0
        self._mountings: collections.deque[Mounting] = collections.deque(maxlen=CONFIRM_READINGS)
        self._mounting_px = 0.0

    def note(self, sign: Sign, size_px: float, is_sure: bool, is_too_small: bool, has_read_mounting: bool) -> None:
        """`is_sure` says that this look agreed with the confirmed reading, and `is_too_small` that none can yet."""
        self._refusals = self._refusals + 1 if sign.is_rejected and not sign.may_bear_on_limit else 0
        self._is_settled = is_sure or is_too_small or self._refusals >= _REFUSALS_TO_SETTLE
        self._looked_px = size_px
        if has_read_mounting and not sign.is_rejected:
            self._mountings.append(sign.mounting)
            self._mounting_px = size_px

    def can_skip(self, expected: Box, error_widths: float, lens: Lens) -> bool:
        size_px = lens.size_px(expected)
        if not self._is_settled or size_px > _GROWTH_FOR_A_LOOK * self._looked_px or error_widths > _UNSURE_WIDTHS:
            return False
        x1, y1, x2, y2 = expected
        margin = round(_LEAVING_WIDTHS * size_px)
        return not lens.cuts((x1 - margin, y1 - margin, x2 + margin, y2 + margin))

    def known_mounting(self, size_px: float) -> Mounting | None:
        """Return the zone and plate if a look at that size need not read them."""
        has_agreed = len(self._mountings) == CONFIRM_READINGS and len(set(self._mountings)) == 1
        return self._mountings[-1] if has_agreed and size_px < _GROWTH_FOR_THE_PLATE * self._mounting_px else None
