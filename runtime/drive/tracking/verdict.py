"""What a finished track was: one table of what it could be, and Bayes' rule over that table.

A case that goes wrong needs a wider row or a new one, and a place in the simulator. It needs no rule of its own.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from edgecaps.core.arrays import Floats
from edgecaps.runtime.drive.tracking.approach import Approach, Horizon
from edgecaps.runtime.events import Reason

Spread = tuple[float, float]
"""A mean and a standard deviation."""
Shows = Literal["a limit", "another round sign", "a board or a symbol"]


class Row(NamedTuple):
    name: str
    reason: Reason | None
    """Why such a thing is not passed. It is None for a sign of our road."""
    share: float
    """How common it is, against the other rows."""
    width_m: tuple[float, float]
    """The least and the most."""
    aside_m: Spread
    height_m: Spread
    """Above the road."""
    gain: Spread
    """The share of our own way by which it comes nearer."""
    aspect: Spread
    turn_deg: Spread
    """How far we turn to its side between its last box and its moment."""
    at_edge: float
    """The chance that its last box is at the picture's edge."""
    came_late: float
    """The chance that it shows only for a moment."""
    kept_away: float
    """The chance that it keeps its distance for a while, or draws away."""
    in_a_turn: float
    """The chance that it is watched while we turn sharply."""
    under_its_like: float
    """The chance that it is below the horizon, in line with a sign of its kind that is well above it."""
    only: Shows | None = None


# fmt: off
TABLE = (
    #   name                  reason        share  width_m       aside_m     height_m     gain          aspect        turn_deg   edge  late  kept   in turn  under  only
    Row("at the roadside",    None,         0.600, (0.4, 1.0),   (4.0, 1.9), (2.4, 0.7),  (1.0, 0.07),  (1.0, 0.09),  (0, 17),   0.80, 0.08, 0.002, 0.100,   0.001),
    Row("large, far aside",   None,         0.100, (0.9, 1.5),   (6.2, 2.2), (3.1, 0.6),  (1.0, 0.07),  (1.0, 0.09),  (0, 12),   0.80, 0.04, 0.002, 0.100,   0.001),
    Row("on a gantry",        None,         0.060, (0.9, 1.5),   (2.0, 3.5), (6.0, 0.9),  (1.0, 0.07),  (1.0, 0.09),  (0, 12),   0.80, 0.04, 0.002, 0.100,   0.001),
    Row("at road works",      None,         0.140, (0.5, 0.9),   (3.9, 1.5), (0.9, 0.35), (1.0, 0.07),  (1.0, 0.12),  (0, 17),   0.70, 0.15, 0.002, 0.100,   0.001),
    Row("knocked askew",      None,         0.004, (0.4, 0.9),   (3.0, 1.1), (2.2, 0.8),  (1.0, 0.07),  (0.7, 0.15),  (0, 17),   0.70, 0.15, 0.002, 0.100,   0.001),
    Row("where we turn in",   None,         0.001, (0.4, 1.0),   (5.0, 4.0), (2.4, 0.7),  (1.0, 0.15),  (0.95, 0.15), (45, 18),  0.80, 0.20, 0.002, 0.500,   0.001),
    Row("facing a side road", "side_road",  0.060, (0.5, 0.8),   (8.5, 2.3), (2.4, 0.7),  (1.0, 0.07),  (0.55, 0.15), (0, 17),   0.50, 0.30, 0.002, 0.050,   0.001),
    Row("beyond our turn",    "side_road",  0.005, (0.4, 1.0),   (5.0, 4.0), (2.4, 0.7),  (1.0, 0.15),  (0.95, 0.15), (75, 20),  0.80, 0.20, 0.002, 0.500,   0.001),
    Row("we turn from it",    "side_road",  0.005, (0.4, 1.0),   (5.0, 4.0), (2.4, 0.7),  (1.0, 0.15),  (0.95, 0.15), (-65, 20), 0.80, 0.20, 0.002, 0.500,   0.001),
    Row("sticker ahead",      "moving",     0.040, (0.15, 0.3),  (0.5, 1.2), (1.5, 0.7),  (0.0, 0.07),  (1.0, 0.09),  (0, 25),   0.15, 0.05, 0.800, 0.300,   0.001, "a limit"),
    Row("sticker overtaken",  "moving",     0.080, (0.18, 0.25), (2.6, 0.4), (1.4, 0.5),  (0.16, 0.11), (1.0, 0.09),  (0, 12),   0.70, 0.03, 0.150, 0.005,   0.001, "a limit"),
    Row("on the picture",     "moving",     0.010, (0.1, 1.0),   (0.0, 8.0), (1.8, 5.0),  (0.0, 0.005), (1.0, 0.15),  (0, 25),   0.20, 0.30, 0.700, 0.300,   0.010),
    Row("a reflection",       "reflection", 0.030, (0.4, 1.2),   (4.0, 2.2), (-0.2, 1.0), (1.0, 0.07),  (1.0, 0.12),  (0, 17),   0.70, 0.20, 0.002, 0.100,   0.970),
    Row("part of a board",    "vanished",   0.030, (0.3, 0.8),   (4.0, 1.9), (2.4, 0.9),  (1.0, 0.07),  (1.0, 0.15),  (0, 17),   0.80, 0.97, 0.002, 0.100,   0.001, "a board or a symbol"),
)
# fmt: on

SURELY_OURS = 0.9
"""Raising the limit needs this probability."""
SURELY_NOT_OURS = 0.03
"""Ignoring a sign needs less than this, since it may be a lower limit."""
_CAMERA_HEIGHT_M: Spread = (1.7, 0.55)
"""From a car's windscreen to a lorry's cab."""
_DEPTH_ERRORS = {"with a field of view": (0.78, 1.28), "without": (0.7, 2.4)}
"""The bounds of the factor by which all depths are off. Data sheets state the diagonal, which is up to a fifth more."""
_HEADING_RAD = 0.05
"""How far the camera's aim and a bend turn a sign aside."""
_BEND_SHARE = 0.4
"""A sign that moves sideways as it comes is seen in a bend, where this share of that move distorts its place."""
_SHORTEST_SHARE = 0.002
"""A way that may have been none at all is tried down to this share of its upper bound."""
_WIDTHS, _WAYS = 9, 16
"""A sign's width and the vehicle's way are not seen, so the likelihood is a mean over this many values of each."""
_WAY_WEIGHTS = np.sin(np.linspace(0.1, np.pi - 0.1, _WAYS)) ** 2
"""A way near one of its bounds needs both an unusual speed and an unusual lens."""


class Verdict(NamedTuple):
    ours: float
    """The probability that it is a sign of our road."""
    otherwise: Reason
    """What it most likely is if not."""


def weigh(approach: Approach, horizon: Horizon, shows: Shows, is_under_its_like: bool) -> Verdict:
    rows = [row for row in TABLE if row.only in (None, shows)]
    weights = [row.share * _likelihood(row, approach, horizon, shows, is_under_its_like) for row in rows]
    ours = sum(weight for row, weight in zip(rows, weights, strict=True) if row.reason is None)
    others = [(weight, row.reason) for row, weight in zip(rows, weights, strict=True) if row.reason is not None]
    if not sum(weights):  # it fits nothing at all
        return Verdict(0.5, "vanished")
    return Verdict(ours / sum(weights), max(others)[1])


def _likelihood(row: Row, approach: Approach, horizon: Horizon, shows: Shows, is_under_its_like: bool) -> float:
    """The filter measures in widths of the sign, so each of the row's widths turns its metres into what is seen."""
    first, last = approach.first, approach.last
    widths = np.geomspace(*row.width_m, _WIDTHS)[:, None]
    size_error = last.ahead_error / last.ahead
    swept = 0j if row.reason == "moving" else approach.swept  # what drives with us also turns with us
    bend_error = _BEND_SHARE * abs(first.right + swept.imag - last.right)

    aside_error = math.hypot(_HEADING_RAD * last.ahead, size_error * last.right, bend_error)
    aside = _density(abs(last.right), row.aside_m[0] / widths, np.hypot(row.aside_m[1] / widths, aside_error))

    height = horizon.slope * last.ahead - last.down
    height_error = math.hypot(horizon.error * last.ahead, last.down_error)
    above_camera_m = row.height_m[0] - _CAMERA_HEIGHT_M[0]
    height_spread_m = math.hypot(row.height_m[1], _CAMERA_HEIGHT_M[1])
    high = _density(height, above_camera_m / widths, np.hypot(height_spread_m / widths, height_error))

    ways_m, step = _possible_ways_m(approach)
    gain_spread = math.hypot(row.gain[1], row.gain[0] * step / 2)
    depth_error = math.hypot(first.ahead_error, last.ahead_error, bend_error)
    nearer_spread = np.hypot(gain_spread * ways_m / widths, depth_error)
    nearer = _density(first.ahead + swept.real - last.ahead, row.gain[0] * ways_m / widths, nearer_spread)

    shape = 1.0 if shows == "a board or a symbol" else _density(min(approach.aspect, 1), *row.aspect)
    turn = _density(math.degrees(approach.turn_towards_rad), *row.turn_deg)
    marks = (
        _chance(row.at_edge, approach.is_at_the_edge)
        * _chance(row.came_late, approach.came_late)
        * _chance(row.kept_away, approach.has_kept_away)
        * _chance(row.in_a_turn, approach.was_in_a_turn)
        * _chance(row.under_its_like, is_under_its_like)
    )
    return float((aside * high * nearer * _WAY_WEIGHTS).mean() * shape * turn * marks)


def _possible_ways_m(approach: Approach) -> tuple[Floats, float]:
    """Return how far the vehicle may have come, as the camera sees depths, and the share by which those differ."""
    shortest, longest = _DEPTH_ERRORS["with a field of view" if approach.knows_fov else "without"]
    most_m = approach.most_m * longest
    least_share = max(approach.least_m * shortest / most_m, _SHORTEST_SHARE) if most_m else 1.0
    return most_m * np.geomspace(least_share, 1, _WAYS), -math.log(least_share) / (_WAYS - 1)


def _density(value: float, mean: Floats | float, deviation: Floats | float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((value - mean) / deviation) ** 2) / deviation)


def _chance(chance: float, has_happened: bool) -> float:
    return chance if has_happened else 1 - chance
