"""Telling whether one frame continues another."""

import cv2

from edgecaps.core.arrays import Pixels
from edgecaps.core.image.yuv import Image, luma_or_bgr

_SAMPLES_WH, _GLANCE_WH = (32, 18), (8, 3)
_CUT_LEVELS = 20
"""If parts this large change by this much on average, the frame does not continue the last one. Driving through a
sunny town at 10 frames a second changes them by up to 17."""


def glance_at(frame: Image) -> Pixels:
    return cv2.resize(cv2.resize(luma_or_bgr(frame), _SAMPLES_WH), _GLANCE_WH, interpolation=cv2.INTER_AREA)


def is_a_cut(earlier_glance: Pixels, glance: Pixels) -> bool:
    if glance.shape != earlier_glance.shape:  # the format of the pixels has changed
        return True
    return cv2.norm(glance, earlier_glance, cv2.NORM_L1) > _CUT_LEVELS * glance.size
