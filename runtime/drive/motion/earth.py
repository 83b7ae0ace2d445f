"""Short ways on the earth. A way is a complex number of metres: east, and north as its imaginary part."""

import math

from edgecaps.runtime.events import LatLon

_METRES_A_DEGREE = 111_195
"""On a sphere of the earth's mean radius. Over a few hundred metres, the true shape is off by under a metre."""


def way_between(start: LatLon, end: LatLon) -> complex:
    east_deg = math.remainder(end.longitude - start.longitude, 360)
    return _METRES_A_DEGREE * complex(east_deg * math.cos(math.radians(start.latitude)), end.latitude - start.latitude)


def moved(start: LatLon, way_m: complex) -> LatLon:
    way_deg = way_m / _METRES_A_DEGREE
    east_deg = way_deg.real / math.cos(math.radians(start.latitude))
    return LatLon(start.latitude + way_deg.imag, math.remainder(start.longitude + east_deg, 360))
