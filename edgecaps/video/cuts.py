"""Telling whether one frame continues another."""

import cv2

from edgecaps.core.arrays import Pixels

_GLANCE_WH, _CUT_LEVELS = (32, 18), 22
"""If so few pixels change by this much on average, the frame does not continue the last one."""


def glance_at(frame_bgr: Pixels) -> Pixels:
    return cv2.resize(frame_bgr, _GLANCE_WH)


def is_a_cut(earlier_glance: Pixels, glance: Pixels) -> bool:
    return cv2.norm(glance, earlier_glance, cv2.NORM_L1) > _CUT_LEVELS * glance.size
