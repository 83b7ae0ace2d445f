"""What one sign shows, fused over its track. The `sign` event and the `passed` event both come from here."""

import collections
import dataclasses

import numpy as np

from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.mountings import PLAIN, Mounting, PlateKind
from edgecaps.runtime.drive.tuning import (
    BOX_NOISE,
    CONFIRM_READINGS,
    CONFIRM_SCORE,
    LEAST_READ_SHARE,
    MEMORY,
    READABLE_PX,
    RIVAL_SCORE,
)
from edgecaps.runtime.events import Sign
from edgecaps.runtime.predictions import predictions_from_scores


class Reading:
    """A sign comes nearer, so each reading counts for more than the one before."""

    def __init__(self, card: ClassifierCard) -> None:
        self._card = card
        self._score_sums = np.zeros(len(card.labels), np.float32)
        self._weight = 0.0
        self._mounting_votes: dict[Mounting, float] = {}
        self._accepted = collections.Counter[int | None]()
        self._near_views = 0
        self._near_views_read = 0
        self._like_a_limit: collections.deque[bool] = collections.deque(maxlen=2 * CONFIRM_READINGS)
        """For its latest near and whole views, whether it may have been a limit. A weight limit seldom is."""
        self.confirmed: Sign | None = None
        """The fused sign as it was when it was last sure."""

    def add(self, sign: Sign, size_px: float, is_cut: bool) -> bool:
        """Take one frame's sign. Return whether the fused reading is sure now."""
        # Unknown readings count too: a 130 that now and then looks like 120 must never add up to one.
        self._score_sums = MEMORY * self._score_sums + sign.prediction.scores
        self._weight = MEMORY * self._weight + 1
        class_id = sign.prediction.class_id
        is_near = size_px >= READABLE_PX
        self._near_views += is_near
        if is_near and not is_cut:
            self._like_a_limit.append(sign.may_bear_on_limit)
        if not is_near and self.confirmed is None:
            # From afar only readings in a row count, since a weight limit now and then looks like a speed there.
            self._accepted = collections.Counter({class_id: self._accepted[class_id]})
        if class_id is None:
            if self._is_refuted():
                self.confirmed = None
            return False
        self._accepted[class_id] += 1
        self._mounting_votes = {mounting: MEMORY * votes for mounting, votes in self._mounting_votes.items()}
        self._mounting_votes[sign.mounting] = self._mounting_votes.get(sign.mounting, 0) + 1

        if self._accepted[class_id] < CONFIRM_READINGS or self.is_too_small(sign, size_px):
            return False
        fused = self._fused(sign)
        second, best = np.sort(fused.prediction.scores)[-2:]
        if fused.prediction.class_id != class_id or best < CONFIRM_SCORE or best - second < RIVAL_SCORE:
            return False
        self._near_views_read += is_near
        self.confirmed = fused
        return True

    def is_too_small(self, sign: Sign, size_px: float) -> bool:
        """The detector's boxes have a least size, so one of just the card's size may hold a far smaller sign."""
        least_px = (1 - 2 * BOX_NOISE) * size_px
        return sign.detector_score is not None and least_px < self._card.smallest_sign_px

    def count_views_of(self, earlier: "Reading") -> None:
        self._near_views += earlier._near_views
        self._near_views_read += earlier._near_views_read

    @property
    def matters(self) -> bool:
        """Whether it is confirmed, or has so often looked like a limit from near that it cannot be forgotten."""
        return self.confirmed is not None or self._looks_like_a_limit()

    @property
    def bears_on_limit(self) -> bool:
        return self._looks_like_a_limit() or (self.confirmed is not None and self.confirmed.may_bear_on_limit)

    @property
    def is_seldom_read(self) -> bool:
        """Whether too few of its near views gave a sure reading. The first few cannot, so they do not count."""
        return self._near_views_read < LEAST_READ_SHARE * (self._near_views - CONFIRM_READINGS)

    def _is_refuted(self) -> bool:
        """Whether it was only ever read from afar, and from near has long been nothing like a limit."""
        has_been_watched = len(self._like_a_limit) == self._like_a_limit.maxlen
        return has_been_watched and not self._near_views_read and not any(self._like_a_limit)

    def _looks_like_a_limit(self) -> bool:
        return sum(self._like_a_limit) >= CONFIRM_READINGS

    def final(self, last_seen: Sign) -> Sign:
        """Return what it showed in the end. That is unknown if it bears on the limit and cannot be relied on."""
        fused = self._fused(last_seen)
        if self.confirmed is not None and self._is_reliable(self.confirmed, fused):
            return dataclasses.replace(self.confirmed, box_xyxy=last_seen.box_xyxy)
        return dataclasses.replace(fused, prediction=fused.prediction.as_unknown(), mounting=PLAIN)

    def _is_reliable(self, confirmed: Sign, latest: Sign) -> bool:
        if confirmed.prediction.kind == "other":
            return not self._looks_like_a_limit()
        scores = latest.prediction.scores
        candidates = np.flatnonzero((scores >= RIVAL_SCORE) & (scores > scores.max() - RIVAL_SCORE))
        if any(self._card.class_ids[at] != confirmed.prediction.class_id for at in candidates):
            return False
        # From afar, a wheel or a weight limit can look like a number.
        is_far_number = confirmed.prediction.posted is not None and not self._near_views_read
        return not (is_far_number or self.is_seldom_read)

    def _fused(self, sign: Sign) -> Sign:
        [prediction] = predictions_from_scores(self._score_sums[None] / max(self._weight, 1), self._card)
        return dataclasses.replace(sign, prediction=prediction.in_unit(sign.prediction.unit), mounting=self._mounting())

    def _mounting(self) -> Mounting:
        """Each flag goes by the majority of recent readings. A plate whose kind has no majority is "other"."""
        half = sum(self._mounting_votes.values()) / 2
        zone_votes = sum(votes for mounting, votes in self._mounting_votes.items() if mounting.zone)
        kind_votes: dict[PlateKind | None, float] = collections.defaultdict(float)
        for mounting, votes in self._mounting_votes.items():
            kind_votes[mounting.plate_kind] += votes
        if kind_votes[None] >= half:
            return Mounting(zone_votes > half)
        return Mounting(zone_votes > half, next((kind for kind, votes in kind_votes.items() if votes > half), "other"))
