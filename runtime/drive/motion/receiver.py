"""A satellite receiver's fixes as the vehicle's motion. A lost fix, a jump and the wander of a standing one are none.

A Kalman filter follows the place and the velocity. East and north are alike, so both are one complex number.
"""

import cmath
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecaps.runtime.drive.motion.earth import moved, way_between
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.events import LatLon, Motion

LONGEST_GAP_S = 5.0
"""The way between two fixes is filled in for this long. Over a longer one, the vehicle may have turned twice."""
_ACCELERATION_M_S2 = 2.0
"""How much a vehicle's velocity usually changes in a second."""
_ANY_SPEED_M_S = 30.0
_USUAL_NOISE_M, _LEAST_NOISE_M = 1.0, 0.3
_JUMP_SIGMAS = 5.0
_FEWEST_FIXES = 3
"""This many must agree before they count, at the start and after a jump. Any two would."""
_WANDER_M_S = 0.9
"""A standing receiver seems to move at up to this, besides its noise."""
_HAS_A_COURSE_M_S = 2.0
_REVERSAL_RAD = math.radians(135)
"""No vehicle turns by this much from one course to the next. It has changed between forward and reverse."""
_FASTEST_REVERSING_M_S = 6.0
_FASTEST_TURN_DPS = 90.0
_REPORT_EVERY_S = 0.25
_SAME_SPEEDS = (0.8, 1.25)
"""A file's own speeds are believed if they are this near to those of its places, and so are in the stated unit."""


class Fix(NamedTuple):
    time_s: float
    position: LatLon
    speed_m_s: float | None = None
    course_deg: float | None = None
    """Clockwise from north. A receiver measures these two far better than its places tell them."""


class _Estimate(NamedTuple):
    fix: Fix
    """The state is measured from its position."""
    state: NDArray[Any]
    """The place and the velocity."""
    covariance: NDArray[Any]


class _Filter:
    def __init__(self, noise_m: float) -> None:
        self._variance = noise_m**2
        self.run: list[_Estimate] = []
        """The estimates since it last began anew."""
        self._refused: list[Fix] = []

    def add(self, fix: Fix) -> None:
        if not self.run or not 0 < fix.time_s - self.run[-1].fix.time_s <= LONGEST_GAP_S:
            self._begin_with([*self._refused, fix])
            return
        expected = _predicted(self.run[-1], fix)[0]
        spread = expected.covariance[0, 0] + self._variance
        miss = -expected.state[0]
        if abs(miss) > _JUMP_SIGMAS * math.sqrt(spread):
            self._refused.append(fix)
            if len(self._refused) >= _FEWEST_FIXES:
                self._begin_with(self._refused)
            return
        gain = expected.covariance[0] / spread
        covariance = expected.covariance - np.outer(gain, expected.covariance[0])
        self.run.append(_Estimate(fix, expected.state + gain * miss, covariance))
        self._refused = []

    def _begin_with(self, fixes: Sequence[Fix]) -> None:
        self._refused = []
        self.run = [_Estimate(fixes[0], np.zeros(2, complex), np.diag([self._variance, _ANY_SPEED_M_S**2]))]
        for fix in fixes[1:]:
            self.add(fix)


def _predicted(last: _Estimate, fix: Fix) -> tuple[_Estimate, NDArray[Any]]:
    """Return what is expected at a fix, and the matrix that leads there."""
    seconds = fix.time_s - last.fix.time_s
    move = np.array([[1, seconds], [0, 1]])
    drift = _ACCELERATION_M_S2**2 * np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
    state = move @ last.state - [way_between(last.fix.position, fix.position), 0]
    return _Estimate(fix, state, move @ last.covariance @ move.T + drift), move


def _smoothed(run: Sequence[_Estimate]) -> list[_Estimate]:
    """Let each estimate learn from the later ones too (Rauch, Tung and Striebel), so that none of them lags."""
    smoothed = [run[-1]]
    for estimate in reversed(run[:-1]):
        later = smoothed[-1]
        expected, move = _predicted(estimate, later.fix)
        gain = estimate.covariance @ move.T @ np.linalg.inv(expected.covariance)
        smoothed.append(estimate._replace(state=estimate.state + gain @ (later.state - expected.state)))
    return smoothed[::-1]


class _Heading:
    """Turns velocities over the ground into a speed and a yaw rate."""

    def __init__(self, noise_m_s: float) -> None:
        self._standing_m_s = _WANDER_M_S + noise_m_s
        self._steering_m_s = max(_HAS_A_COURSE_M_S, 2 * self._standing_m_s - _WANDER_M_S)
        self._heading_rad: float | None = None

    def motion(self, velocity: complex, seconds: float) -> Motion:
        speed_m_s = abs(velocity)
        if speed_m_s < self._standing_m_s:
            return Motion(0.0, 0.0)
        if self._heading_rad is None:
            self._heading_rad = cmath.phase(velocity) if speed_m_s >= self._steering_m_s else None
            return Motion(speed_m_s * 3.6, 0.0)
        turn_rad = math.remainder(cmath.phase(velocity) - self._heading_rad, math.tau)
        is_reversing = abs(turn_rad) > _REVERSAL_RAD and speed_m_s < _FASTEST_REVERSING_M_S
        if is_reversing:
            turn_rad = math.remainder(turn_rad + math.pi, math.tau)
        most_rad = math.radians(_FASTEST_TURN_DPS) * seconds if speed_m_s >= self._steering_m_s else 0.0
        turn_rad = min(max(turn_rad, -most_rad), most_rad)
        self._heading_rad += turn_rad
        return Motion(speed_m_s * (-3.6 if is_reversing else 3.6), math.degrees(turn_rad) / seconds)


class LiveReceiver:
    """For fixes that come one by one. Its motion lags by about one of their intervals."""

    def __init__(self) -> None:
        self._filter = _Filter(_USUAL_NOISE_M)
        self._heading = _Heading(_USUAL_NOISE_M / 2)

    def report(self, fix: Fix) -> Report | None:
        self._filter.add(fix)
        run = self._filter.run
        del run[:-_FEWEST_FIXES]
        if len(run) < _FEWEST_FIXES or run[-1].fix is not fix:
            return None
        motion = self._heading.motion(run[-1].state[1], fix.time_s - run[-2].fix.time_s)
        return Report(fix.time_s, motion, moved(fix.position, run[-1].state[0]))


def reports_of(fixes: Sequence[Fix]) -> list[Report]:
    """Return the motion and the positions of a whole track, several times a second."""
    fixes = sorted({fix.time_s: fix for fix in fixes}.values())
    noise_m = _noise_m(fixes)
    tracker = _Filter(noise_m)
    runs: list[list[_Estimate]] = []
    for fix in fixes:
        tracker.add(fix)
        if not runs or tracker.run is not runs[-1]:
            runs.append(tracker.run)
    runs = [_smoothed(run) for run in runs if len(run) >= _FEWEST_FIXES]
    has_own_velocities = _has_own_velocities([estimate for run in runs for estimate in run])
    heading = _Heading(0.0 if has_own_velocities else noise_m)
    reports: list[Report] = []
    for run in runs:
        if reports and run[0].fix.time_s - reports[-1].time_s > LONGEST_GAP_S:
            heading = _Heading(0.0 if has_own_velocities else noise_m)
        reports += _reports_along(run, heading, has_own_velocities)
    return sorted(reports, key=lambda report: report.time_s)


def _noise_m(fixes: Sequence[Fix]) -> float:
    """A vehicle's acceleration changes slowly, so the third differences of its places are mostly their noise."""
    ways = np.array([way_between(one.position, other.position) for one, other in itertools.pairwise(fixes)])
    if len(ways) < _FEWEST_FIXES:
        return _USUAL_NOISE_M
    median_for_one_metre = math.sqrt(20 * 2 * math.log(2))
    return max(float(np.median(np.abs(np.diff(ways, 2)))) / median_for_one_metre, _LEAST_NOISE_M)


def _has_own_velocities(estimates: Sequence[_Estimate]) -> bool:
    moving = [estimate for estimate in estimates if abs(estimate.state[1]) > 2 * _HAS_A_COURSE_M_S]
    if not moving:
        return all(estimate.fix.speed_m_s is not None for estimate in estimates)
    ratio = np.median([(estimate.fix.speed_m_s or 0) / abs(estimate.state[1]) for estimate in moving])
    return bool(_SAME_SPEEDS[0] < ratio < _SAME_SPEEDS[1])


def _velocity(estimate: _Estimate, has_own_velocities: bool) -> complex:
    _, _, speed_m_s, course_deg = estimate.fix
    velocity = complex(estimate.state[1])
    if not has_own_velocities or speed_m_s is None:
        return velocity
    # Some receivers write a course of 0 when they have none.
    return cmath.rect(speed_m_s, math.radians(90 - course_deg) if course_deg else cmath.phase(velocity))


def _reports_along(run: Sequence[_Estimate], heading: _Heading, has_own_velocities: bool) -> Iterator[Report]:
    for estimate, following in itertools.pairwise(run):
        start = moved(estimate.fix.position, estimate.state[0])
        way = way_between(start, moved(following.fix.position, following.state[0]))
        first, last = (_velocity(one, has_own_velocities) for one in (estimate, following))
        seconds = following.fix.time_s - estimate.fix.time_s
        steps = math.ceil(seconds / _REPORT_EVERY_S)
        for step in range(steps):
            motion = heading.motion(first + (last - first) * (step + 0.5) / steps, seconds / steps)
            yield Report(estimate.fix.time_s + seconds * step / steps, motion, moved(start, way * step / steps))
    # The last fix stands for the interval after it, which is where a clip ends.
    for share in (0, 0.5):
        ahead_s = share * seconds
        position = moved(following.fix.position, following.state[0] + last * ahead_s)
        yield Report(following.fix.time_s + ahead_s, heading.motion(last, seconds / 2), position)
