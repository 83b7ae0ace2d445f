"""One physical sign, from its first box until the vehicle goes by it."""

import math

from edgecaps.core.model.cards import ClassifierCard
from edgecaps.runtime.drive.tracking.position import (
    AHEAD,
    NEARER_PER_M,
    WORST_SIZE_RATIO,
    Lens,
    Position,
    Step,
    contact_s,
)
from edgecaps.runtime.drive.tracking.reading import Reading
from edgecaps.runtime.drive.tuning import (
    BOX_NOISE,
    FARTHEST_CONTACT_S,
    GLIMPSE_S,
    HIDDEN_S,
    MEMORY,
    READABLE_PX,
    SAME_PLACE_M,
    WIDEST_LIMIT_M,
)
from edgecaps.runtime.events import Sign


class Track:
    def __init__(self, track_id: int, sign: Sign, lens: Lens, card: ClassifierCard) -> None:
        self.track_id = track_id
        self.position = Position(sign.box_xyxy, lens)
        self.reading = Reading(card)
        self.last_sign = sign
        self.was_seen_early = lens.size_px(sign.box_xyxy) < READABLE_PX
        """Whether it was first seen from afar, or an earlier track of it followed it for some way."""
        self.unseen_s = 0.0
        """For how long the vehicle has moved since the sign was last seen. Standing does not count."""
        self.unseen_frames = 0
        self.missed_s = 0.0
        """For how much of that time it should have been in the picture."""
        self.unsure_s = 0.0
        """For how long it has been in view since its reading was last sure."""
        self.turn_rad = 0.0
        """How far the vehicle has turned since the sign was last seen."""
        self.is_interrupted = False
        """Whether road has gone by unseen since then."""
        self.watched_m = 0.0
        """How far the vehicle came between its first sighting and its last."""
        self._driven_m = 0.0

        # These describe the last sighting.
        self.seen_place = self.position.place
        self.least_closing, self.most_closing = self.position.closing_range()
        self.is_at_the_edge = False
        self.has_grown = False
        """Whether it is larger than it was, by two standard deviations of a box."""
        self.has_speed = False
        """Whether the vehicle reported its speed all the while, so that the closing is in real metres."""

        self.aspect = 1.0
        """Its width over its height in recent frames."""
        self._farthest = self.seen_place[AHEAD]
        self._nearest = math.inf
        self.rides_along = False
        """Whether it kept its distance for a while though the road went by, as only a sticker on a vehicle does."""
        self.resembles_a_sticker = False
        """Whether a sticker with its number was lost while it was followed. It may still be passed."""
        self._steady_s = 0.0
        self._step: Step | None = None

    def advance(self, step: Step, lens: Lens) -> None:
        self.has_speed = step.has_speed and (self.has_speed or self._step is None)
        self._step = step
        self.unseen_frames += 1
        # While a sign is in view, its own boxes say best whether we stand.
        if step.pace == "standing" and self.unseen_frames > 1:
            return
        self.position.predict(step, lens)
        self.unseen_s += step.seconds
        self._driven_m += step.distance_m
        self.turn_rad += step.turn_rad
        if not self.is_at_the_edge and lens.box_of(*self.position.place) is not None:
            self.missed_s += step.seconds

    def locate(self, sign: Sign, lens: Lens, is_in_the_gate: bool) -> None:
        """Take the box of this frame."""
        if self.unseen_s > GLIMPSE_S and (self.rides_along or self.has_fallen_back):
            # A fixed sign with the same number may have come into view where the sticker was lost.
            self.start_again(self.track_id)
            self.resembles_a_sticker = True
        # When a sign that has been read is refused, the usual reason is a loose box.
        is_loose = not is_in_the_gate or (sign.is_rejected and self.reading.confirmed is not None)
        self.position.update(sign.box_xyxy, lens, fits_well=not (is_loose or lens.cuts(sign.box_xyxy)))
        self.last_sign = sign
        self.watched_m = self._driven_m
        self.seen_place = self.position.place
        self.least_closing, self.most_closing = self.position.closing_range()
        self._farthest = max(self._farthest, self.seen_place[AHEAD])
        self._nearest = min(self._nearest, self.seen_place[AHEAD])
        self._note_shape(sign, lens)
        self._note_steadiness(lens)
        self.unsure_s += self.unseen_s
        self.unseen_s = 0.0
        self.unseen_frames = 0
        self.missed_s = 0.0
        self.turn_rad = 0.0
        self.is_interrupted = False

    def start_again(self, track_id: int) -> None:
        """Forget how it has moved, since it may be another sign that has come into the same place."""
        self.track_id = track_id
        self.rides_along = False
        self.resembles_a_sticker = False
        self._steady_s = 0.0
        self._nearest = math.inf

    def take_over(self, earlier: "Track") -> None:
        """Carry on another track of the same sign, with the evidence that it gathered."""
        self.track_id = earlier.track_id
        self.was_seen_early = earlier.was_seen_early or earlier.watched_m > SAME_PLACE_M
        self.resembles_a_sticker |= earlier.resembles_a_sticker or earlier.rides_along or earlier.has_fallen_back
        self.reading.count_views_of(earlier.reading)

    @property
    def has_fallen_back(self) -> bool:
        """Whether it is farther off than it once was, by more than the worst two boxes could make it seem."""
        return self.seen_place[AHEAD] > WORST_SIZE_RATIO * self._nearest

    @property
    def keeps_its_distance(self) -> bool:
        """Whether it surely came nearer more slowly than any fixed sign does while we drive."""
        if self.has_speed:  # twice the widest, since the field of view may be unknown and a board is wider than a limit
            return self.most_closing < 1 / (2 * WIDEST_LIMIT_M)
        return contact_s(self.seen_place[AHEAD], self.position.state[NEARER_PER_M]) > FARTHEST_CONTACT_S

    @property
    def remaining_m(self) -> float:
        """The distance until the vehicle goes by it, as the odometer counts."""
        ahead = self.position.state[AHEAD]
        closing = self.position.state[NEARER_PER_M]
        if ahead <= 0:
            return 0.0
        return float(ahead / closing) if closing > 0 else math.inf

    def _note_shape(self, sign: Sign, lens: Lens) -> None:
        x1, y1, x2, y2 = sign.box_xyxy
        size = round(lens.size_px(sign.box_xyxy))
        self.is_at_the_edge = lens.cuts((x1 - size, y1 - size, x2 + size, y2 + size))
        if not lens.cuts(sign.box_xyxy):
            self.aspect += (1 - MEMORY) * ((x2 - x1) * lens.pixel_aspect / max(y2 - y1, 1) - self.aspect)
            self.has_grown = self.seen_place[AHEAD] < (1 - 2 * BOX_NOISE) * self._farthest

    def _note_steadiness(self, lens: Lens) -> None:
        """A distant sign is left out, since the detector's boxes have a least size and so it seems not to grow."""
        is_driving = self._step is not None and self._step.pace == "driving"
        is_near = lens.size_px(self.last_sign.box_xyxy) >= READABLE_PX
        if not self.keeps_its_distance:
            self._steady_s = 0.0
        elif is_driving and is_near:
            # A sign that comes no nearer at all counts double, and one that a slow vehicle might reach hardly counts.
            contact = contact_s(self.seen_place[AHEAD], self.position.state[NEARER_PER_M])
            self._steady_s += self.unseen_s * (1 if self.has_speed else 2 * (1 - FARTHEST_CONTACT_S / contact))
        self.rides_along |= self._steady_s > HIDDEN_S
