"""Telling whether one frame continues another."""

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.yuv import Image, luma_or_bgr

_GLANCE_WH, _CUT_LEVELS = (32, 18), 22
"""If so few pixels change by this much on average, the frame does not continue the last one."""


def glance_at(frame: Image) -> Pixels:
    return cv2.resize(luma_or_bgr(frame), _GLANCE_WH)


def is_a_cut(earlier_glance: Pixels, glance: Pixels) -> bool:
    if glance.shape != earlier_glance.shape:  # the format of the pixels has changed
        return True
    return cv2.norm(glance, earlier_glance, cv2.NORM_L1) > _CUT_LEVELS * glance.size
