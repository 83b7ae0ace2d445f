"""Follows signs from frame to frame, fuses their scores, and confirms each one once.

At a low frame rate a sign moves further than its own width, so boxes are matched by distance from a predicted
place, by size and by class, and not by overlap. Distances are in widths of the sign.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.core.cards import ClassifierCard
from edgecaps.core.mountings import Mounting
from edgecaps.runtime.events import Sign
from edgecaps.runtime.predictions import Prediction, predictions_from_scores

CONFIRM_READINGS = 3
"""A sign needs this many accepted readings of one class in consecutive frames. False alarms seldom last so long."""
CONFIRM_SCORE, CONFIRM_LEAD = 0.7, 0.3
"""Its fused score must also reach the first of these, and lead the next class by the second."""
_MEMORY = 0.75
"""The weight of a track's past in its fused scores. A sign comes nearer, so later readings are the better ones."""
_KEEP_S, _KEEP_CONFIRMED_S = 0.7, 3.0
"""How long an unseen track lives. A passing lorry hides a sign for a few seconds."""
_KEEP_FRAMES = 2.5
"""On a slow camera a track lives for this many frames, if that is longer."""
_SLOWING = 1.5
"""The frame interval that the tracker believes in grows by this factor at most, so an outage is not taken for it."""
_WIDTHS_PER_S, _WIDTHS_PER_S_OFF_COURSE = 30.0, 15.0
"""How fast a sign may move in the picture before its motion is known, and away from its course afterwards."""
_FARTHEST_WIDTHS, _FARTHEST_UNSURE_WIDTHS = 6.0, 2.5
"""How far from its predicted place a box may be, if its class agrees and if it does not."""
_SAME_PLACE_WIDTHS = 0.6
"""Two signs on one pole are a whole width apart."""
_MOST_SHRINKING, _MOST_GROWTH, _GROWTH_JITTER, _GROWTH_PER_S = 0.45, 1.2, 0.5, 2.0
"""The allowed change in the logarithm of a box's size. Signs grow as they come nearer, and shrink only by jitter."""
_CLASS_PENALTY_WIDTHS = 2.0
"""It is added once if a box's class is not known to agree, and again if it is known to differ."""
_EXTRAPOLATE_S = 0.5
"""Signs speed up as they come nearer, so a course holds only this long."""
_NEW_VELOCITY_WEIGHT = 0.7


@dataclass
class _Track:
    track_id: int
    centre: Floats
    size: float
    seen_s: float
    weighted_scores: Floats
    weight: float = 0.0
    velocity: Floats | None = None
    class_id: int | None = None
    """The class of its latest accepted reading."""
    readings_in_a_row: int = 0
    read_in_frame: int = -1
    zone_votes: float = 0.0
    plate_votes: float = 0.0
    """These are positive while most of its recent readings had that mounting."""
    confirmed_s: float | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.confirmed_s is not None

    def is_alive(self, now_s: float, frame_s: float) -> bool:
        return now_s - self.seen_s <= max(_KEEP_CONFIRMED_S if self.is_confirmed else _KEEP_S, _KEEP_FRAMES * frame_s)

    def expected_centre(self, now_s: float) -> Floats:
        if self.velocity is None:
            return self.centre
        return self.centre + self.velocity * min(now_s - self.seen_s, _EXTRAPOLATE_S)


def _costs(
    tracks: Sequence[_Track], centres: Floats, sizes: Floats, class_ids: Sequence[int | None], now_s: float
) -> Floats:
    """Return for each (track, box) how unlikely it is that the box is that sign, or infinity if it cannot be."""

    def column(values: Iterable[object]) -> Floats:
        return np.array(list(values), float).reshape(len(tracks), 1)

    elapsed_s, size = column(max(now_s - track.seen_s, 0) for track in tracks), column(track.size for track in tracks)
    expected = np.array([track.expected_centre(now_s) for track in tracks]).reshape(-1, 2)
    widths = np.hypot(centres[:, 0] - expected[:, :1], centres[:, 1] - expected[:, 1:]) / np.maximum(sizes, size)
    growth = np.log(sizes / size)
    both_known = (column(track.class_id is not None for track in tracks) > 0) & np.array(
        [class_id is not None for class_id in class_ids], bool
    )
    same_id = column(track.class_id or 0 for track in tracks) == [class_id or 0 for class_id in class_ids]
    agrees, differs = both_known & same_id, both_known & ~same_id
    speed = column(_WIDTHS_PER_S if track.velocity is None else _WIDTHS_PER_S_OFF_COURSE for track in tracks)
    # Far from where it should be, only the same class says that it is the same sign.
    possible = widths <= np.minimum(1 + speed * elapsed_s, np.where(agrees, _FARTHEST_WIDTHS, _FARTHEST_UNSURE_WIDTHS))
    possible &= growth > -_MOST_SHRINKING
    possible &= growth < np.minimum(_GROWTH_JITTER + _GROWTH_PER_S * elapsed_s, _MOST_GROWTH)
    possible &= ~differs | (column(track.is_confirmed for track in tracks) == 0)
    penalty = _CLASS_PENALTY_WIDTHS * ~agrees + _CLASS_PENALTY_WIDTHS * differs
    return np.where(possible, widths + np.abs(growth) + penalty, np.inf)


class Tracker:
    """It follows the signs of one source."""

    def __init__(self, card: ClassifierCard) -> None:
        self._card = card
        self._tracks: list[_Track] = []
        self._next_id, self._frames = 1, 0
        self._last_s: float | None = None
        self._frame_s = math.inf

    def update(self, time_s: float, signs: Sequence[Sign]) -> tuple[list[Sign], list[Sign]]:
        """Return a frame's signs with their track ids, and those that are confirmed now, with their fused readings."""
        self._advance(time_s)
        if not signs:
            return [], []
        corners = np.array([sign.box_xyxy for sign in signs], float).reshape(-1, 2, 2)
        centres, sizes = corners.mean(1), np.sqrt((corners[:, 1] - corners[:, 0]).prod(1))
        matched = self._match(centres, sizes, [sign.prediction.class_id for sign in signs], time_s)
        tracked, confirmed = [], []
        for at, sign in enumerate(signs):
            if at in matched and self._was_replaced(matched[at], centres[at], matched.values(), time_s):
                replaced = matched.pop(at)
                self._tracks = [track for track in self._tracks if track is not replaced]
            if at not in matched:
                scores = np.zeros_like(sign.prediction.scores)
                matched[at] = _Track(self._next_id, centres[at], sizes[at], time_s, scores)
                self._tracks.append(matched[at])
                self._next_id += 1
            track = matched[at]
            tracked.append(Sign(sign.box_xyxy, sign.prediction, track.track_id, sign.detector_score, sign.mounting))
            if fused := self._observe(track, centres[at], sizes[at], sign, time_s):
                mounting = Mounting(track.zone_votes > 0, track.plate_votes > 0)
                confirmed.append(Sign(sign.box_xyxy, fused, track.track_id, sign.detector_score, mounting))
        return tracked, confirmed

    def rescale(self, x_factor: float, y_factor: float) -> None:
        """Carry the tracks over to frames of another size."""
        factors = np.array([x_factor, y_factor])
        for track in self._tracks:
            track.centre, track.size = track.centre * factors, track.size * math.sqrt(x_factor * y_factor)
            track.velocity = None if track.velocity is None else track.velocity * factors

    def _advance(self, time_s: float) -> None:
        if self._last_s is not None:
            self._frame_s = min(time_s - self._last_s, _SLOWING * self._frame_s + 1e-3)
        self._last_s, self._frames = time_s, self._frames + 1
        self._tracks = [track for track in self._tracks if track.is_alive(time_s, self._frame_s)]

    def _match(
        self, centres: Floats, sizes: Floats, class_ids: Sequence[int | None], now_s: float
    ) -> dict[int, _Track]:
        """Return the track of each box that has one. The likeliest pairs are made first."""
        costs = _costs(self._tracks, centres, sizes, class_ids, now_s)
        pairs = np.argwhere(costs < np.inf)
        matched: dict[int, _Track] = {}
        taken: set[int] = set()
        for row, at in pairs[np.argsort(costs[costs < np.inf], kind="stable")].tolist():
            if at not in matched and row not in taken:
                matched[at] = self._tracks[row]
                taken.add(row)
        return matched

    def _was_replaced(self, track: _Track, centre: Floats, seen_now: Iterable[_Track], now_s: float) -> bool:
        """Whether another class was confirmed in this place while the track was unseen, as on a sign that changes.

        The track must not come back in silence then, or the last event would name what is no longer shown.
        """
        return track.is_confirmed and any(
            other.confirmed_s is not None
            and other.confirmed_s > track.seen_s
            and other.class_id != track.class_id
            and math.dist(other.expected_centre(now_s), centre) < _SAME_PLACE_WIDTHS * other.size
            and not any(other is seen for seen in seen_now)
            for other in self._tracks
        )

    def _observe(self, track: _Track, centre: Floats, size: float, sign: Sign, time_s: float) -> Prediction | None:
        """Return the fused prediction if this reading confirms the track."""
        prediction = sign.prediction
        if track.is_confirmed and prediction.class_id is None:
            return None  # it may be anything, and must neither drag the sign away nor keep it alive
        if time_s > track.seen_s:
            velocity = (centre - track.centre) / (time_s - track.seen_s)
            earlier = velocity if track.velocity is None else track.velocity
            track.velocity = earlier + _NEW_VELOCITY_WEIGHT * (velocity - earlier)
        track.centre, track.size, track.seen_s = centre, size, time_s
        if track.is_confirmed:
            return None
        # Unknown readings count too: a 130 that now and then looks like 120 must never add up to one.
        track.weighted_scores = _MEMORY * track.weighted_scores + prediction.scores
        track.weight = _MEMORY * track.weight + 1
        if prediction.class_id is None:
            return None
        track.zone_votes = _MEMORY * track.zone_votes + (1 if sign.zone else -1)
        track.plate_votes = _MEMORY * track.plate_votes + (1 if sign.plate else -1)
        goes_on = prediction.class_id == track.class_id and track.read_in_frame == self._frames - 1
        track.readings_in_a_row = track.readings_in_a_row + 1 if goes_on else 1
        track.class_id, track.read_in_frame = prediction.class_id, self._frames
        is_too_small = sign.detector_score is not None and size < self._card.smallest_sign_px
        if track.readings_in_a_row < CONFIRM_READINGS or is_too_small:
            return None
        fused = predictions_from_scores(track.weighted_scores[None] / track.weight, self._card)[0]
        best, second = fused.top[:2]
        if fused.class_id != track.class_id or best.score < CONFIRM_SCORE or best.score - second.score < CONFIRM_LEAD:
            return None
        track.confirmed_s = time_s
        return fused
