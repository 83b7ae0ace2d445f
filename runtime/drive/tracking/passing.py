"""What becomes of a track once its sign is out of sight: it is passed, it is ruled out, or it has vanished."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from edgecaps.runtime.drive.tracking.position import AHEAD, DOWN, NEARER_PER_M, RIGHT, Lens
from edgecaps.runtime.drive.tracking.track import Track
from edgecaps.runtime.drive.tuning import (
    GLIMPSE_S,
    HIDDEN_S,
    ROADSIDE_WIDTHS,
    SAME_PLACE_M,
    TURN_DEG,
    TURNED_ASPECT,
    UNSEEN_M,
    WIDEST_LIMIT_M,
)
from edgecaps.runtime.events import Reason, Sign


class Outcome(NamedTuple):
    sign: Sign
    """Its prediction is unknown for a limit that could not be read."""
    reason: Reason | None
    """Why it was not passed, or None if it was."""


def take_outcomes(tracks: list[Track], lens: Lens, is_the_end: bool = False) -> list[Outcome]:
    """Remove the tracks whose moment has come, with all others at that place, and return what became of them.

    One that was never confirmed, and did not come nearer as a fixed sign does, was clutter and has no outcome.

    At the end of a recording, the moment has also come for the nearest sign that had left the picture.
    """
    gone = [track for track in tracks if track.reading.matters and track.unseen_frames > 0]
    due = [track for track in gone if _is_due(track) or (is_the_end and _has_left(track, lens))]
    if not due:
        return []
    if is_the_end:
        due = [min(due, key=lambda track: track.remaining_m)]
    reached_m = [track.remaining_m if is_the_end else 0 for track in due if _is_on_course(track)]
    # The other side of the road goes with it, or one of two different limits would hold for a moment.
    beside = [
        track
        for track in gone
        if reached_m and track not in due and _is_placed(track) and track.remaining_m < reached_m[0] + SAME_PLACE_M
    ]
    ended = {track: _final_sign(track) for track in (*due, *beside)}
    tracks[:] = [track for track in tracks if track not in ended]
    for track, sign in ended.items():
        if _is_on_a_vehicle(track, sign, lens):
            _warn_of_sticker(sign, [*ended, *tracks])
    return [
        Outcome(sign, _reason(track, sign, list(ended), lens))
        for track, sign in ended.items()
        if (track.reading.confirmed or _is_on_course(track)) and not _is_a_copy(track, ended, tracks)
    ]


def _final_sign(track: Track) -> Sign:
    return dataclasses.replace(track.reading.final(track.last_sign), track_id=track.track_id)


def _warn_of_sticker(sticker: Sign, tracks: Sequence[Track]) -> None:
    """A sticker is easily lost in a bend. What is then found with the same number is most likely the same one."""
    for track in tracks:
        confirmed = track.reading.confirmed
        if confirmed is not None and confirmed.prediction.class_id == sticker.prediction.top[0].class_id:
            track.resembles_a_sticker = True


def _is_on_course(track: Track) -> bool:
    """Whether it came nearer as a fixed sign does. In a queue, only its sliding out of the picture may show that."""
    surely_closes = track.least_closing > 0 and not track.keeps_its_distance
    crept_out = not track.has_speed and track.is_at_the_edge and track.has_grown and track.most_closing > 0
    return surely_closes or crept_out


def _is_placed(track: Track) -> bool:
    """Whether its distance can be trusted. Over a short way, a distant sign's boxes jump more than they grow."""
    return _is_on_course(track) and (track.is_at_the_edge or track.watched_m > SAME_PLACE_M)


def _has_left(track: Track, lens: Lens) -> bool:
    return _is_on_course(track) and (track.unseen_s > GLIMPSE_S or lens.box_of(*track.position.place) is None)


def _is_due(track: Track) -> bool:
    if track.remaining_m == 0:
        return True
    # Without a speed input, the estimate for a sign that left the picture slowly may be far too long.
    can_be_awaited = _is_on_course(track) and (track.has_speed or not track.is_at_the_edge)
    return track.unseen_s > HIDDEN_S and not (can_be_awaited and math.isfinite(track.remaining_m))


def _reason(track: Track, sign: Sign, together: Sequence[Track], lens: Lens) -> Reason | None:
    if track.is_interrupted:
        return "gap"
    if _is_on_a_vehicle(track, sign, lens):
        return "moving"
    if _is_for_another_road(track, sign):
        return "side_road"
    if any(_mirrors(track, other) for other in together):
        return "reflection"
    if _is_on_course(track) and not _is_in_doubt(track, sign):
        return None
    return "moving" if track.resembles_a_sticker and not track.is_at_the_edge else "vanished"


def _is_in_doubt(track: Track, sign: Sign) -> bool:
    if track.missed_s > HIDDEN_S or _may_be_a_sticker(track, sign):
        return True
    if sign.prediction.class_id is None:  # it is passed as unknown, which ends the last limit
        return False
    if sign.prediction.kind == "other":
        return track.reading.is_seldom_read
    # A symbol that shows only at the last moment may be a small part of a board, such as the one at the border.
    # A number often shows so, since it is repeated just behind a turn.
    return sign.prediction.posted is None and not track.was_seen_early and track.watched_m < SAME_PLACE_M


def _is_on_a_vehicle(track: Track, sign: Sign, lens: Lens) -> bool:
    if track.watched_m < UNSEEN_M:  # a distant sign's boxes hardly grow over so short a way
        return False
    if track.rides_along or track.has_fallen_back or track.most_closing < 0:
        return True
    if not track.has_speed:
        return track.keeps_its_distance and _may_be_a_sticker(track, sign)
    # A sticker that we gain on grows as slowly as a very large fixed sign would.
    can_be_measured = lens.fov_deg is not None and sign.prediction.likeliest_kind == "limit"
    is_too_wide = can_be_measured and track.is_at_the_edge and track.position.state[NEARER_PER_M] < 1 / WIDEST_LIMIT_M
    return track.keeps_its_distance or is_too_wide or (can_be_measured and track.most_closing < 1 / WIDEST_LIMIT_M)


def _may_be_a_sticker(track: Track, sign: Sign) -> bool:
    """A sticker that we gain on moves as a fixed sign does. But it is low, and ends far aside or in mid-picture."""
    is_low_limit = track.seen_place[DOWN] > 0 and sign.prediction.likeliest_kind == "limit"
    return is_low_limit and (abs(track.seen_place[RIGHT]) > ROADSIDE_WIDTHS or not track.is_at_the_edge)


def _is_for_another_road(track: Track, sign: Sign) -> bool:
    is_round = sign.prediction.likeliest_kind in ("limit", "end")
    faces_away = is_round and track.aspect < TURNED_ASPECT and abs(track.seen_place[RIGHT]) > ROADSIDE_WIDTHS
    has_turned = abs(track.turn_rad) > math.radians(TURN_DEG) / 2
    we_turned_off = has_turned and abs(track.position.place[RIGHT]) > 2 * ROADSIDE_WIDTHS
    return faces_away or we_turned_off


def _mirrors(track: Track, other: Track) -> bool:
    """A bonnet or a wet road shows a sign again below the horizon, too far down to hang on the same pole."""
    right, down, _ = track.position.place
    other_right, other_down, _ = other.position.place
    is_in_line = abs(right - other_right) < 1 or abs(track.seen_place[RIGHT] - other.seen_place[RIGHT]) < 1
    return is_in_line and track.seen_place[DOWN] > 0 > other.seen_place[DOWN] and down - other_down > 2


def _is_a_copy(track: Track, ended: dict[Track, Sign], remaining: Sequence[Track]) -> bool:
    """Whether it adds nothing to a better track of the same class at this place.

    That is so for a second track of one sign, for an unread sign across the road that looks like the read one, and
    for a sticker that has been found again.
    """
    sign = ended[track]
    is_read = sign.prediction.class_id is not None
    for other in (*ended, *remaining):
        better = ended.get(other, other.reading.confirmed)
        if other is track or better is None or better.prediction.class_id != sign.prediction.top[0].class_id:
            continue
        if other not in ended and _may_be_a_sticker(track, sign) and _may_be_a_sticker(other, better):
            return True
        is_better = not is_read or (other.seen_place[AHEAD], other.track_id) < (track.seen_place[AHEAD], track.track_id)
        is_same_sign = math.dist(track.position.place[:2], other.position.place[:2]) < 1
        is_same_place = other in ended or other.remaining_m < SAME_PLACE_M
        if is_better and is_same_place and (is_same_sign or not is_read):
            return True
    return False
