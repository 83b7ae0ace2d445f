"""Signs that the vehicle's own turn sweeps across the picture."""

import cmath
import math

import pytest

from tests.journeys import Journey, limit

M_S, RADIUS_M, STEP_S = 5, 9, 0.1


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("after_m", "right_m", "up_m"), [(12, 4, -0.4), (24, -6, -0.6)])
def test_a_low_limit_just_round_a_corner_is_passed(classifier, side, after_m, right_m, up_m):
    """Places are complex numbers: ahead of the start, and to its left."""
    post = complex(RADIUS_M + side * right_m, side * (RADIUS_M + after_m))
    journey, place, heading_rad = Journey(classifier), 0j, 0.0
    for _ in range(90):
        seen = (post - place) * cmath.rect(1, -heading_rad)
        journey.posts = [limit(70, journey.along_m + seen.real, right_m=-seen.imag, up_m=up_m, width_m=1.3)]
        yaw_rad_s = side * M_S / RADIUS_M if abs(heading_rad) < math.pi / 2 else 0
        journey.go(STEP_S, M_S * 3.6, math.degrees(yaw_rad_s))
        place += cmath.rect(M_S * STEP_S, heading_rad)
        heading_rad += yaw_rad_s * STEP_S
    assert journey.limits == [70]
