"""Gives each box of a frame to a track, by geometry alone, and confirms each sign once."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Box
from edgecaps.core.image.boxes import holds_centre
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.runtime.drive.tracking.outcomes import Judge, Outcome
from edgecaps.runtime.drive.tracking.position import AHEAD, DOWN, RIGHT, WORST_SIZE_RATIO, Lens, Step
from edgecaps.runtime.drive.tracking.track import Track
from edgecaps.runtime.drive.tuning import CONFIRM_READINGS, GLIMPSE_S, HIDDEN_S
from edgecaps.runtime.events import Sign
from edgecaps.runtime.recognition.search import Expectations

_IN_LINE_WIDTHS = 0.6
"""Nearer than the next sign on a pole. Two tracks that have read the same sign may be twice as far apart."""


class Tracked(NamedTuple):
    signs: list[Sign]
    """The frame's signs, with their track ids. Clutter that continues no track has none."""
    confirmed: list[Sign]
    """Those that this frame confirms, with their fused readings."""
    replaced: list[Outcome]
    """Confirmed signs that now show something else, or that turn out to be another track's."""


class Tracker:
    """Follows one camera's signs. For each frame, call `advance`, search by its `expectations`, and `update`."""

    def __init__(self, card: ClassifierCard, track_ids: Iterator[int] | None = None) -> None:
        self._card = card
        self._ids = track_ids or itertools.count(1)
        self._judge = Judge()
        self.tracks: list[Track] = []
        self._may_rest: dict[Track, Sign] = {}
        """The tracks that need no look in this frame, with what they expect."""
        self._keep_mounting: set[Track] = set()
        """The tracks whose zone and plate are not read in this frame."""

    def advance(self, step: Step, lens: Lens) -> None:
        self._may_rest = {}
        self._keep_mounting = set()
        for track in self.tracks:
            track.advance(step, lens)
        self.tracks = [track for track in self.tracks if track.matters or _is_fresh(track)]

    def interrupt(self) -> None:
        """Road has gone by unseen, and with it perhaps these signs and others."""
        for track in self.tracks:
            track.is_interrupted = True

    def expectations(self, lens: Lens) -> Expectations:
        """Return what to look for in this frame. The other tracks rest, unless all of it is searched."""
        windows, mounted = [], []
        for track in filter(_is_worth_a_window, self.tracks):
            if (box := lens.box_of(*track.position.place)) is None:
                continue
            expected = dataclasses.replace(track.last_sign, box_xyxy=box, track_id=track.track_id, predicted=True)
            error_widths = max(track.position.error(RIGHT), track.position.error(DOWN))
            if track.unseen_frames == 1 and track.looks.can_skip(box, error_widths, lens):
                self._may_rest[track] = expected
            else:
                windows.append(box)
            if (mounting := track.looks.known_mounting(lens.size_px(box))) is not None:
                mounted.append(dataclasses.replace(expected, mounting=mounting))
                self._keep_mounting.add(track)
        return Expectations(windows, mounted)

    def update(
        self, signs: Sequence[Sign], lens: Lens, boxes_are_tight: bool = True, has_searched_all: bool = True
    ) -> Tracked:
        in_the_gate = self._match(signs, lens)
        matched = in_the_gate | self._match_loose_boxes(signs, lens, in_the_gate)
        resting = {} if has_searched_all else self._may_rest
        resting = {track: sign for track, sign in resting.items() if track not in matched.values()}
        tracked = Tracked([], [], [])
        for at, sign in enumerate(signs):
            track = matched.get(at)
            if track is not None:
                track.locate(sign, lens, at in in_the_gate)
            elif sign.is_promising:
                track = matched[at] = Track(next(self._ids), sign, lens, self._card)
                self.tracks.append(track)
            else:
                continue
            # A sign that the frame's edge cuts is easily misread, so that view cannot undo better ones.
            is_cut = boxes_are_tight and lens.cuts(sign.box_xyxy)
            if not (is_cut and track.reading.confirmed):
                # Of many small boxes, one is large enough by chance. The filter is not fooled by it.
                size_px = min(lens.size_px(sign.box_xyxy), track.position.size_px(lens))
                is_sure = track.reading.add(sign, size_px, is_cut)
                is_too_small = track.reading.is_too_small(sign, size_px)
                has_read_mounting = track not in self._keep_mounting
                track.looks.note(sign, lens.size_px(sign.box_xyxy), is_sure, is_too_small, has_read_mounting)
                if is_sure:
                    self._merge_into(track, tracked, is_matched=[*matched.values(), *resting])
                    self._announce(track, tracked)
        for at, sign in enumerate(signs):
            tracked.signs.append(dataclasses.replace(sign, track_id=matched[at].track_id) if at in matched else sign)
        for track, expected in resting.items():
            track.count_as_seen()
            tracked.signs.append(expected)
        return tracked

    def take_outcomes(self, lens: Lens, is_the_end: bool = False) -> list[Outcome]:
        return self._judge.take_outcomes(self.tracks, lens, is_the_end)

    def take_the_rest(self) -> list[Outcome]:
        """Return the outcomes of the signs that the vehicle will not reach, since its recording has ended."""
        tracks, self.tracks = self.tracks, []
        return [Outcome(track.announced, "ahead") for track in tracks if track.announced is not None]

    def _merge_into(self, track: Track, tracked: Tracked, is_matched: Collection[Track]) -> None:
        """Badly fitting boxes can start a second track on a sign. One that has just been read takes the others over."""
        for other in [other for other in self.tracks if other not in is_matched and _is_one_sign(track, other)]:
            self.tracks.remove(other)
            if other.approach.first.ahead > track.approach.first.ahead:
                track.approach.continue_from(other.approach)
            track.reading.count_views_of(other.reading)
            if other.announced is None:
                continue
            if track.announced is None:
                track.track_id = other.track_id
                track.announced = other.announced
            else:
                tracked.replaced.append(Outcome(other.announced, "replaced"))

    def _announce(self, track: Track, tracked: Tracked) -> None:
        """Report a sure reading if it is the track's first, or if the sign now shows something else."""
        fused, before = track.reading.confirmed, track.announced
        assert fused is not None
        has_lapsed = track.unsure_s > HIDDEN_S
        track.unsure_s = 0.0
        if before is not None:
            if before.prediction.class_id == fused.prediction.class_id and not has_lapsed:
                return
            tracked.replaced.append(Outcome(before, "replaced"))
            track.track_id = next(self._ids)
        track.announced = dataclasses.replace(fused, track_id=track.track_id)
        tracked.confirmed.append(track.announced)

    def _match(self, signs: Sequence[Sign], lens: Lens) -> dict[int, Track]:
        """Return the track of each box that has one. Accepted boxes choose first, and then the likeliest pairs."""
        tracks = [track for track in self.tracks if _may_be_seen(track, lens)]
        if not tracks or not signs:
            return {}
        places = np.array([lens.place_of(sign.box_xyxy) for sign in signs])
        costs = np.array([track.position.costs(places, lens) for track in tracks])
        pairs = [
            (signs[at].is_rejected, costs[row, at], row, at)
            for row, at in np.argwhere(costs < np.inf).tolist()
            if _may_continue(tracks[row], signs[at], lens)
        ]
        rows: dict[int, int] = {}
        for _, _, row, at in sorted(pairs):
            if at not in rows and row not in rows.values():
                rows[at] = row
        # When the signs of one pole all move by a sign's height, the best single pair is a wrong one.
        for one, other in itertools.combinations(rows, 2):
            swapped = costs[rows[other], one] + costs[rows[one], other]
            is_alike = signs[one].is_rejected == signs[other].is_rejected
            if is_alike and swapped < costs[rows[one], one] + costs[rows[other], other]:
                rows[one], rows[other] = rows[other], rows[one]
        return {at: tracks[row] for at, row in rows.items()}

    def _match_loose_boxes(self, signs: Sequence[Sign], lens: Lens, matched: dict[int, Track]) -> dict[int, Track]:
        """Now and then a box is far too large or small. It still lies right on the sign that has no other box."""
        loose: dict[int, Track] = {}
        for track in self.tracks:
            if track.reading.confirmed is None or not _is_firmly_held(track, lens) or track in matched.values():
                continue
            expected = lens.box_of(*track.position.place)
            for at, sign in enumerate(signs):
                is_free = not (at in matched or at in loose or sign.is_rejected)
                if is_free and expected is not None and _are_centred_on_each_other(expected, sign.box_xyxy):
                    loose[at] = track
                    break
        return loose


def _is_one_sign(track: Track, other: Track) -> bool:
    """Whether the other track was lost a moment ago on this one's line, and read nothing different."""
    fused, others = track.reading.confirmed, other.reading.confirmed
    assert fused is not None
    if not other.matters or other.unseen_s > HIDDEN_S:
        return False
    if others is not None and others.prediction.class_id != fused.prediction.class_id:
        return False
    here, there = track.approach.last, other.approach.last
    is_in_line = math.dist(here[:AHEAD], there[:AHEAD]) < _IN_LINE_WIDTHS * (2 if others is not None else 1)
    has_come_on = is_in_line and here.ahead < WORST_SIZE_RATIO * there.ahead
    return has_come_on or holds_centre(other.last_sign.box_xyxy, track.last_sign.box_xyxy)


def _are_centred_on_each_other(one: Box, other: Box) -> bool:
    return holds_centre(one, other) and holds_centre(other, one)


def _touch(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _is_fresh(track: Track) -> bool:
    """Whether it was seen a moment ago. On a slow camera, a few frames are a moment."""
    return track.unseen_s <= GLIMPSE_S or track.unseen_frames < CONFIRM_READINGS


def _is_worth_a_window(track: Track) -> bool:
    """Most refused boxes are clutter. Such a track is searched for only while its last box was a promising one."""
    if track.reading.matters or not track.last_sign.is_rejected:
        return _is_fresh(track)
    return track.last_sign.is_promising and track.unseen_frames <= CONFIRM_READINGS


def _is_firmly_held(track: Track, lens: Lens) -> bool:
    return track.unseen_frames <= CONFIRM_READINGS and not lens.cuts(track.last_sign.box_xyxy)


def _may_continue(track: Track, sign: Sign, lens: Lens) -> bool:
    """A lost or leaving track has a wide gate, through which clutter or another sign would carry it off."""
    confirmed = track.reading.confirmed
    if not sign.is_rejected:
        return confirmed is None or _is_fresh(track) or sign.prediction.class_id == confirmed.prediction.class_id
    if not _is_firmly_held(track, lens):
        return False
    expected = lens.box_of(*track.position.place)
    return confirmed is None or (expected is not None and _touch(expected, sign.box_xyxy))


def _may_be_seen(track: Track, lens: Lens) -> bool:
    is_in_view = lens.box_of(*track.position.place) is not None
    return track.unseen_frames == 1 or (is_in_view and (track.unseen_s <= HIDDEN_S or _is_fresh(track)))
