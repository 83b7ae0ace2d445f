"""Follows signs from frame to frame, fuses their scores, and confirms each one once.

At a low frame rate a sign moves further than its own width, so boxes are matched by distance from a predicted
place, by size and by class, and not by overlap.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgecaps.core.arrays import Box, Floats
from edgecaps.core.folder import Card
from edgecaps.runtime.predictions import Prediction, predictions_from_scores

CONFIRM_READINGS = 3
CONFIRM_SCORE = 0.7
_CONFIRM_LEAD = 0.3
_MEMORY = 0.75
"""The weight of a track's past in its fused scores. A sign comes nearer, so later readings are the better ones."""
_KEEP_S = 0.7
_KEEP_CONFIRMED_S = 3.0
_KEEP_FRAMES = 2.5
_WIDTHS_PER_S = 30.0
"""How fast a sign may move in the picture, in its own widths, before anything is known of its motion."""
_FARTHEST_WIDTHS = 6.0
_FARTHEST_UNSURE_WIDTHS = 2.5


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
    """Of the accepted readings."""
    readings: int = 0
    confirmed: bool = False

    def is_alive(self, now_s: float, frame_s: float) -> bool:
        return now_s - self.seen_s <= max(_KEEP_CONFIRMED_S if self.confirmed else _KEEP_S, _KEEP_FRAMES * frame_s)

    def expected_centre(self, now_s: float) -> Floats:
        return self.centre if self.velocity is None else self.centre + self.velocity * min(now_s - self.seen_s, 0.5)


def _costs(tracks: Sequence[_Track], centres: Floats, sizes: Floats, class_ids: Floats, now_s: float) -> Floats:
    """(track, box): how unlikely it is that the box is that sign, or infinity. An unknown's class id is NaN."""

    def column(values: Iterable[object]) -> Floats:
        return np.array(list(values), float).reshape(len(tracks), 1)

    elapsed_s, size = column(max(now_s - track.seen_s, 0) for track in tracks), column(track.size for track in tracks)
    expected = np.array([track.expected_centre(now_s) for track in tracks]).reshape(-1, 2)
    widths = np.hypot(centres[:, 0] - expected[:, :1], centres[:, 1] - expected[:, 1:]) / np.maximum(sizes, size)
    growth, class_gap = np.log(sizes / size), np.abs(column(track.class_id for track in tracks) - class_ids)
    agrees, differs = class_gap == 0, class_gap > 0
    reach = 1 + _WIDTHS_PER_S * elapsed_s * column(1 if track.velocity is None else 0.5 for track in tracks)
    # Far from where it should be, only the same class says that it is the same sign.
    possible = widths <= np.minimum(reach, np.where(agrees, _FARTHEST_WIDTHS, _FARTHEST_UNSURE_WIDTHS))
    possible &= (growth > -0.45) & (growth < np.minimum(0.5 + 2 * elapsed_s, 1.2))
    possible &= ~differs | (column(track.confirmed for track in tracks) == 0)
    return np.where(possible, widths + np.abs(growth) + 2 * ~agrees + 2 * differs, np.inf)


class Tracker:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._tracks: list[_Track] = []
        self._next_id = 1
        self._last_s: float | None = None
        self._frame_s = math.inf

    def update(
        self, time_s: float, boxes: Sequence[Box], predictions: Sequence[Prediction]
    ) -> tuple[list[int], dict[int, Prediction]]:
        """The track of each box, and the fused prediction for the position of each box that is confirmed now."""
        self._forget(time_s)
        corners = np.array(boxes, float).reshape(-1, 2, 2)
        centres, sizes = corners.mean(1), np.sqrt((corners[:, 1] - corners[:, 0]).prod(1))
        costs = _costs(self._tracks, centres, sizes, np.array([p.class_id for p in predictions], float), time_s)
        pairs = np.argwhere(costs < np.inf)
        matched: dict[int, _Track] = {}
        taken: set[int] = set()
        for row, at in pairs[np.argsort(costs[costs < np.inf], kind="stable")].tolist():
            if at not in matched and row not in taken:
                matched[at] = self._tracks[row]
                taken.add(row)
        confirmed = {}
        for at, prediction in enumerate(predictions):
            if at not in matched:
                matched[at] = _Track(self._next_id, centres[at], sizes[at], time_s, np.zeros_like(prediction.scores))
                self._tracks.append(matched[at])
                self._next_id += 1
            if fused := self._observe(matched[at], centres[at], sizes[at], prediction, time_s):
                confirmed[at] = fused
        return [matched[at].track_id for at in range(len(boxes))], confirmed

    def _forget(self, time_s: float) -> None:
        if self._last_s is not None:  # the shortest recent gap, so that an outage does not pass for the frame rate
            self._frame_s = min(time_s - self._last_s, 1.5 * self._frame_s + 1e-3)
        self._last_s = time_s
        self._tracks = [track for track in self._tracks if track.is_alive(time_s, self._frame_s)]

    def _observe(
        self, track: _Track, centre: Floats, size: float, prediction: Prediction, time_s: float
    ) -> Prediction | None:
        if track.confirmed and prediction.class_id is None:
            return None  # it may be anything, and must neither drag the sign away nor keep it alive
        if time_s > track.seen_s:
            velocity = (centre - track.centre) / (time_s - track.seen_s)
            track.velocity = velocity if track.velocity is None else 0.3 * track.velocity + 0.7 * velocity
        track.centre, track.size, track.seen_s = centre, size, time_s
        if track.confirmed:
            return None
        # Unknown readings count too: a 130 that now and then looks like 120 must never add up to one.
        track.weighted_scores = _MEMORY * track.weighted_scores + prediction.scores
        track.weight = _MEMORY * track.weight + 1
        if prediction.class_id is None:
            return None
        track.readings = track.readings + 1 if prediction.class_id == track.class_id else 1
        track.class_id = prediction.class_id
        if track.readings < CONFIRM_READINGS:
            return None
        fused = predictions_from_scores(track.weighted_scores[None] / track.weight, self._card)[0]
        best, second = fused.top[:2]
        track.confirmed = (
            fused.class_id == track.class_id
            and best.score >= CONFIRM_SCORE
            and best.score - second.score >= _CONFIRM_LEAD
        )
        return fused if track.confirmed else None
