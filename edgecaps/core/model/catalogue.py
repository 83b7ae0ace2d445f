"""The one table of signs. Drawings, mirror images, training negatives and model cards all derive from it.

To add a sign, append a row here and give it a drawing in `edgecaps.synthetic.subjects.signs`. Ids never change meaning.
"""

import re
from typing import Literal, NamedTuple

UNKNOWN = "unknown"
GTSRB_CLASSES = 43
"""The first rows are GTSRB's classes, under GTSRB's own ids."""

Kind = Literal[
    "limit", "end", "town", "town_end", "motorway", "motorway_end", "play_street", "play_street_end", "other"
]
"""What a sign means for the speed limit."""
Shape = Literal[
    "ring", "white_disc", "blue_disc", "triangle", "yield_triangle", "diamond", "octagon", "wide_board", "square_board"
]


class SignType(NamedTuple):
    class_id: int
    label: str
    number: str | None
    """The number in Germany's official catalogue, or None for a sign that only other countries have."""
    shape: Shape
    kind: Kind = "other"
    kmh: int | None = None
    mirror_id: int | None = None
    """The class that this sign becomes in a mirror, if there is one."""

    @property
    def is_board(self) -> bool:
        return self.shape in ("wide_board", "square_board")


_NOT_GERMAN_KMH = (15, 25, 140)


def _limit(class_id: int, kmh: int) -> SignType:
    number = None if kmh in _NOT_GERMAN_KMH else f"274-{kmh}"
    return SignType(class_id, f"speed limit {kmh}", number, "ring", "limit", kmh)


def _end(class_id: int, kmh: int) -> SignType:
    number = None if kmh in _NOT_GERMAN_KMH else f"278-{kmh}"
    return SignType(class_id, f"end of speed limit {kmh}", number, "white_disc", "end", kmh)


CATALOGUE = (
    _limit(0, 20),
    _limit(1, 30),
    _limit(2, 50),
    _limit(3, 60),
    _limit(4, 70),
    _limit(5, 80),
    _end(6, 80),
    _limit(7, 100),
    _limit(8, 120),
    SignType(9, "no overtaking", "276", "ring"),
    SignType(10, "no overtaking by trucks", "277", "ring"),
    SignType(11, "priority at next junction", "301", "triangle", mirror_id=11),
    SignType(12, "priority road", "306", "diamond", mirror_id=12),
    SignType(13, "give way", "205", "yield_triangle", mirror_id=13),
    SignType(14, "stop", "206", "octagon"),
    SignType(15, "no vehicles", "250", "ring", mirror_id=15),
    SignType(16, "no trucks", "253", "ring"),
    SignType(17, "no entry", "267", "ring", mirror_id=17),
    SignType(18, "danger", "101", "triangle", mirror_id=18),
    SignType(19, "bend to the left", "103-10", "triangle", mirror_id=20),
    SignType(20, "bend to the right", "103-20", "triangle", mirror_id=19),
    SignType(21, "double bend", "105-10", "triangle"),
    SignType(22, "uneven road", "112", "triangle", mirror_id=22),
    SignType(23, "slippery road", "114", "triangle"),
    SignType(24, "road narrows on the right", "121-10", "triangle"),
    SignType(25, "road works", "123", "triangle"),
    SignType(26, "traffic signals", "131", "triangle", mirror_id=26),
    SignType(27, "pedestrians", "133-10", "triangle"),
    SignType(28, "children", "136-10", "triangle"),
    SignType(29, "cyclists", "138-10", "triangle"),
    SignType(30, "snow or ice", "101-51", "triangle", mirror_id=30),
    SignType(31, "wild animals", "142-10", "triangle"),
    SignType(32, "end of all restrictions", "282", "white_disc", "end"),
    SignType(33, "turn right ahead", "209", "blue_disc", mirror_id=34),
    SignType(34, "turn left ahead", "209-10", "blue_disc", mirror_id=33),
    SignType(35, "ahead only", "209-30", "blue_disc", mirror_id=35),
    SignType(36, "ahead or right", "214", "blue_disc", mirror_id=37),
    SignType(37, "ahead or left", "214-10", "blue_disc", mirror_id=36),
    SignType(38, "keep right", "222", "blue_disc", mirror_id=39),
    SignType(39, "keep left", "222-10", "blue_disc", mirror_id=38),
    SignType(40, "roundabout", "215", "blue_disc"),
    SignType(41, "end of no overtaking", "280", "white_disc"),
    SignType(42, "end of no overtaking by trucks", "281", "white_disc"),
    _limit(43, 5),
    _limit(44, 10),
    _limit(45, 15),
    _limit(46, 25),
    _limit(47, 40),
    _limit(48, 90),
    _limit(49, 110),
    _limit(50, 130),
    _limit(51, 140),
    _end(52, 5),
    _end(53, 10),
    _end(54, 15),
    _end(55, 20),
    _end(56, 25),
    _end(57, 30),
    _end(58, 40),
    _end(59, 50),
    _end(60, 60),
    _end(61, 70),
    _end(62, 90),
    _end(63, 100),
    _end(64, 110),
    _end(65, 120),
    _end(66, 130),
    _end(67, 140),
    SignType(68, "town", "310", "wide_board", "town"),
    SignType(69, "end of town", "311", "wide_board", "town_end"),
    SignType(70, "motorway", "330.1", "square_board", "motorway"),
    SignType(71, "end of motorway", "330.2", "square_board", "motorway_end"),
    SignType(72, "play street", "325.1", "wide_board", "play_street"),
    SignType(73, "end of play street", "325.2", "wide_board", "play_street_end"),
)
"""A sign's position here is its class id."""

UNREADABLE_LIMIT = SignType(999, "unreadable limit", None, "ring", "limit")
"""A limit whose number is hidden, or is none of the catalogue's. It is a class of the network and never a result."""
ALL_CLASSES = (*CATALOGUE, UNREADABLE_LIMIT)

BY_LABEL = {sign.label: sign for sign in ALL_CLASSES}
GTSRB = CATALOGUE[:GTSRB_CLASSES]
LIMITS = tuple(sign for sign in CATALOGUE if sign.kind == "limit")
ENDS = tuple(sign for sign in CATALOGUE if sign.kind == "end")

_NUMBERED_LABEL = re.compile(
    r"(end (?:of )?)?"
    r"(?:(?:(?:max(?:imum)? )?speed ?(?:limit)?|limit|tempo) ?|(?=\d+ ?(?:km ?h|kph|mph)))"  # a word, or else a unit
    r"([1-9]\d{0,2})(?: ?(?:km ?h|kph|mph))?"
)


def limit_in_label(label: str) -> tuple[Kind, int] | None:
    """Return the kind and the number of a limit or its end in any usual spelling, such as "Speed limit (45km/h)"."""
    found = _NUMBERED_LABEL.fullmatch(_in_words(label))
    return None if found is None else ("end" if found[1] else "limit", int(found[2]))


def sign_named(label: str) -> SignType | None:
    """Return the sign that a user's label names, whatever its letter case and punctuation."""
    if (limit := limit_in_label(label)) is not None:
        return next((sign for sign in CATALOGUE if (sign.kind, sign.kmh) == limit), None)
    return BY_LABEL.get(_in_words(label))


def _in_words(label: str) -> str:
    return re.sub(r"[\W_]+", " ", label).strip().casefold()
