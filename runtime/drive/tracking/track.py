"""One physical sign, from its first box until the vehicle goes by it."""

import math

from edgecaps.core.model.cards import ClassifierCard
from edgecaps.runtime.drive.tracking.approach import Approach
from edgecaps.runtime.drive.tracking.looks import Looks
from edgecaps.runtime.drive.tracking.position import AHEAD, NEARER_PER_M, Lens, Position, Step
from edgecaps.runtime.drive.tracking.reading import Reading
from edgecaps.runtime.drive.tuning import USUAL_SIGN_M
from edgecaps.runtime.events import Sign

_WIDTHS_M = (0.4, 1.5)
"""Those of real signs."""


class Track:
    def __init__(self, track_id: int, sign: Sign, lens: Lens, card: ClassifierCard) -> None:
        self.track_id = track_id
        self.position = Position(sign.box_xyxy, lens)
        self.reading = Reading(card)
        self.approach = Approach(self.position, sign.box_xyxy, lens)
        self.looks = Looks()
        self.last_sign = sign
        self.announced: Sign | None = None
        """What its `sign` event said. From then on it is owed one outcome."""
        self.unseen_s = 0.0
        """For how long the vehicle has moved since the sign was last seen. Standing does not count."""
        self.unseen_frames = 0
        self.missed_s = 0.0
        """For how much of that time it should have been in the picture."""
        self.unsure_s = 0.0
        """For how long it has been in view since its reading was last sure."""
        self.is_interrupted = False
        """Whether road has gone by unseen since its last box."""
        self.is_weighed = False
        """Whether it has been asked, since its last box, if it is worth waiting for."""
        self.has_speed = False
        """Whether the vehicle reports its speed, so that `remaining_m` is in real metres."""

    def advance(self, step: Step, lens: Lens) -> None:
        self.has_speed = step.has_speed
        self.unseen_frames += 1
        # While a sign is in view, its own boxes say best whether we stand.
        if step.pace == "standing" and self.unseen_frames > 1:
            return
        self.approach.advance(step, self.position)
        self.position.predict(step, lens)
        self.unseen_s += step.seconds
        if not self.approach.is_at_the_edge and lens.box_of(*self.position.place) is not None:
            self.missed_s += step.seconds

    def locate(self, sign: Sign, lens: Lens, is_in_the_gate: bool) -> None:
        """Take the box of this frame."""
        # When a sign that has been read is refused, the usual reason is a loose box.
        is_loose = not is_in_the_gate or (sign.is_rejected and self.reading.confirmed is not None)
        self.position.update(sign.box_xyxy, lens, fits_well=not (is_loose or lens.cuts(sign.box_xyxy)))
        self.approach.locate(self.position, sign.box_xyxy, lens)
        self.last_sign = sign
        self.count_as_seen()
        self.is_interrupted = False
        self.is_weighed = False

    def count_as_seen(self) -> None:
        """It has a box in this frame, or was not looked for and so has not been missed."""
        self.unsure_s += self.unseen_s
        self.unseen_s = 0.0
        self.unseen_frames = 0
        self.missed_s = 0.0

    @property
    def matters(self) -> bool:
        return self.announced is not None or self.reading.matters

    @property
    def has_come_nearer(self) -> bool:
        """Whether it has, by two standard deviations."""
        first, last = self.approach.first, self.approach.last
        return first.ahead - last.ahead > 2 * math.hypot(first.ahead_error, last.ahead_error)

    @property
    def remaining_m(self) -> float:
        """The distance until the vehicle goes by it, as the odometer counts."""
        ahead = self.position.state[AHEAD]
        closing = self.position.state[NEARER_PER_M]
        if ahead <= 0:
            return 0.0
        return float(ahead / closing) if closing > 0 else math.inf

    @property
    def offset_m(self) -> tuple[float, float]:
        """How far ahead and to the right it stands. How fast it has come nearer tells its width."""
        closing = float(self.position.state[NEARER_PER_M])
        width_m = min(max(1 / closing, _WIDTHS_M[0]), _WIDTHS_M[1]) if self.has_speed and closing > 0 else USUAL_SIGN_M
        return float(self.position.state[AHEAD]) * width_m, self.approach.last.right * width_m
