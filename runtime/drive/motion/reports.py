"""What a vehicle says at one moment, and which values no vehicle can have."""

import math
from typing import Any, NamedTuple, SupportsFloat

from edgecaps.core.errors import InputError
from edgecaps.runtime.events import LatLon, Motion

_HIGHEST_KMH, _HIGHEST_YAW_DPS = 400, 200
"""No road vehicle reaches these, so such a value is in another unit, or is a sensor's code for a fault."""
_MAP_KMH = (5, 200)
"""No road has a limit outside these, and buses use numbers such as 255 as codes."""
_UNLIMITED_ON_A_BUS = -1


class Report(NamedTuple):
    """Whatever is None was not reported at this moment."""

    time_s: float
    motion: Motion | None = None
    position: LatLon | None = None
    map_kmh: float | None = None
    """It is 0 where the map knows no limit, and infinite where the road has none."""


def check_motion(motion: Motion) -> Motion:
    """Return it in plain floats, or raise InputError if no vehicle moves like that."""
    speed_kmh, yaw_rate_dps = motion
    if not isinstance(speed_kmh, SupportsFloat) or not abs(speed_kmh) <= _HIGHEST_KMH:
        raise InputError(f"The speed is {speed_kmh}. Give a number of km/h, up to {_HIGHEST_KMH}.")
    if yaw_rate_dps is None:
        return Motion(float(speed_kmh))
    if not isinstance(yaw_rate_dps, SupportsFloat) or not abs(yaw_rate_dps) <= _HIGHEST_YAW_DPS:
        raise InputError(
            f"The yaw rate is {yaw_rate_dps}. Give a number of degrees a second, up to {_HIGHEST_YAW_DPS}."
        )
    return Motion(float(speed_kmh), float(yaw_rate_dps))


def check_position(position: Any) -> LatLon | None:
    """Return None for what receivers give without a fix. Raise InputError if it is not on the earth."""
    try:
        latitude, longitude = map(float, position)
    except (TypeError, ValueError):
        latitude = longitude = math.inf
    if math.isnan(latitude) or math.isnan(longitude) or latitude == longitude == 0:
        return None
    if abs(latitude) >= 90 or abs(longitude) > 180:
        raise InputError(
            f"The position is {position}. Give a latitude and a longitude in degrees, such as 49.01, 8.41."
        )
    return LatLon(latitude, longitude)


def check_map_kmh(kmh: float) -> float:
    """Return it as a report holds it, or raise InputError if it is no limit."""
    if kmh in (_UNLIMITED_ON_A_BUS, math.inf):
        return math.inf
    if isinstance(kmh, SupportsFloat) and (kmh == 0 or math.isnan(kmh)):
        return 0
    if not isinstance(kmh, SupportsFloat) or not _MAP_KMH[0] <= kmh <= _MAP_KMH[1]:
        raise InputError(
            f"The map's limit is {kmh}. Give {_MAP_KMH[0]} to {_MAP_KMH[1]} km/h, 0 if it knows none, or -1 for a "
            "road without one."
        )
    return round(float(kmh))
