"""When a track ends, and what then becomes of it: it is passed, it is ruled out, or it stays in doubt."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from edgecaps.runtime.drive.tracking.approach import Horizon
from edgecaps.runtime.drive.tracking.position import Lens
from edgecaps.runtime.drive.tracking.track import Track
from edgecaps.runtime.drive.tracking.verdict import SURELY_NOT_OURS, SURELY_OURS, Shows, Verdict, weigh
from edgecaps.runtime.drive.tuning import GLIMPSE_S, HIDDEN_S, SAME_PLACE_M
from edgecaps.runtime.events import Reason, Sign

_FARTHEST_M = 100.0
"""No sign is read from farther off, so a longer way to one is no way to wait for."""
_ON_ONE_POLE_WIDTHS = 2.0
"""Signs that hang above each other are no further apart than this."""


class Outcome(NamedTuple):
    sign: Sign
    """Its prediction is unknown for a limit that could not be read."""
    reason: Reason | None
    """Why it was not passed, or None if it was."""
    offset_m: tuple[float, float] = (0.0, 0.0)
    """How far ahead and to the right it stands."""


class Judge:
    """Ends the tracks of one camera."""

    def __init__(self) -> None:
        self._horizon = Horizon()

    def take_outcomes(self, tracks: list[Track], lens: Lens, is_the_end: bool = False) -> list[Outcome]:
        """Remove the tracks whose moment has come, with all others at that place, and return what became of them.

        At the end of a recording, the moment has also come for the nearest sign that had left the picture.
        """
        gone = [track for track in tracks if track.matters and track.unseen_frames > 0]
        if is_the_end:
            have_left = [track for track in gone if _has_left(track, lens)]
            here_m = min((track.remaining_m for track in have_left), default=None)
        else:
            here_m = 0.0 if any(map(_is_reached, gone)) else None
        # The other side of the road goes with it, or one of two different limits would hold for a moment.
        reached = [track for track in gone if here_m is not None and _is_reached(track, here_m + SAME_PLACE_M)]
        ended = [track for track in gone if track in reached or self._is_given_up(track, tracks)]
        outcomes = [self._outcome(track, tracks, is_reached=track in reached) for track in ended]
        for track in ended:
            tracks.remove(track)
            self._horizon = self._horizon.after(track.approach)
        return _without_unread_twins([outcome for outcome in outcomes if outcome is not None])

    def _is_given_up(self, track: Track, tracks: Sequence[Track]) -> bool:
        if track.unseen_s > GLIMPSE_S and not track.is_weighed:
            track.is_weighed = True
            if self._weigh(track, tracks).ours < SURELY_NOT_OURS:  # a true sign may appear where a sticker was lost
                return True
        return track.unseen_s > HIDDEN_S and track.remaining_m > _FARTHEST_M

    def _outcome(self, track: Track, tracks: Sequence[Track], is_reached: bool) -> Outcome | None:
        """A track that was never confirmed has an outcome only if it came nearer as a sign of ours does."""
        sign = dataclasses.replace(track.reading.final(track.last_sign), track_id=track.track_id)
        verdict = self._weigh(track, tracks)
        if track.announced is None and not (track.has_come_nearer and verdict.ours > 0.5):
            return None
        if track.is_interrupted:
            return Outcome(sign, "gap")
        if verdict.ours < SURELY_NOT_OURS:
            return Outcome(sign, verdict.otherwise)
        is_surely_passed = is_reached and track.missed_s <= HIDDEN_S
        # A limit that was seldom read is passed as unknown. Any other such sign was probably clutter.
        is_surely_a_sign = sign.prediction.class_id is None or not track.reading.is_seldom_read
        if verdict.ours > SURELY_OURS and is_surely_passed and is_surely_a_sign:
            return Outcome(sign, None, track.offset_m)
        return Outcome(sign, "vanished")

    def _weigh(self, track: Track, tracks: Sequence[Track]) -> Verdict:
        horizon = self._horizon.after(track.approach)
        is_under_its_like = any(_mirrors(track, other, horizon) for other in tracks if other.matters)
        return weigh(track.approach, horizon, _shows(track), is_under_its_like)


def _is_reached(track: Track, within_m: float = 0.0) -> bool:
    """Without a speed, the way to a sign that crept out of the picture is far too long, and a time takes its place."""
    has_crept_out = not track.has_speed and track.approach.is_at_the_edge
    return track.remaining_m <= within_m or (has_crept_out and track.unseen_s > HIDDEN_S)


def _has_left(track: Track, lens: Lens) -> bool:
    is_out_of_sight = track.unseen_s > GLIMPSE_S or lens.box_of(*track.position.place) is None
    return is_out_of_sight and track.has_come_nearer and track.remaining_m < _FARTHEST_M


def _shows(track: Track) -> Shows:
    prediction = (track.reading.confirmed or track.last_sign).prediction
    if prediction.likeliest_kind == "limit":
        return "a limit"
    return "another round sign" if prediction.posted is not None else "a board or a symbol"


def _mirrors(track: Track, other: Track, horizon: Horizon) -> bool:
    """A bonnet or a wet road shows a sign again below the horizon, too far down to hang on the same pole."""
    one, two = track.approach.last, other.approach.last
    height, other_height = (horizon.slope * seen.ahead - seen.down for seen in (one, two))
    is_in_line = abs(one.right - two.right) < 1 and abs(track.remaining_m - other.remaining_m) < SAME_PLACE_M
    is_its_like = track.last_sign.prediction.likeliest_kind == other.last_sign.prediction.likeliest_kind
    return is_in_line and is_its_like and height < min(0, other_height - _ON_ONE_POLE_WIDTHS)


def _without_unread_twins(outcomes: list[Outcome]) -> list[Outcome]:
    """A sign that could not be read, and most looks like the one that was read across the road, is that one again."""
    passed = {outcome.sign.prediction.class_id for outcome in outcomes if outcome.reason is None}

    def is_a_twin(sign: Sign) -> bool:
        return sign.prediction.class_id is None and sign.prediction.top[0].class_id in passed

    return [Outcome(outcome.sign, "replaced") if is_a_twin(outcome.sign) else outcome for outcome in outcomes]
