"""Where one sign is, as a Kalman filter.

Everything is in widths of the sign, which a box gives with no calibration: its offset from the picture's centre over
its size is how far to the side and how far down it stands, and the focal length over its size is how far ahead. All
three change in a straight line while the vehicle drives straight on, however the camera is aimed.
"""

import math
from typing import NamedTuple

import numpy as np

from edgecaps.core.arrays import Box, Floats
from edgecaps.runtime.drive.motion.picture import Pace
from edgecaps.runtime.drive.tuning import (
    BOX_NOISE,
    GATE_SIGMAS,
    MEASURED_SHARE,
    SPEED_CHANGE,
    SWERVE_RAD_S,
    USUAL_SIGN_M,
)

RIGHT, DOWN, AHEAD, RIGHT_PER_S, DOWN_PER_S, NEARER_PER_M = range(6)
"""The state. The last is how many widths nearer each metre brings it, which for a fixed sign is 1 / its width."""
WORST_SIZE_RATIO = 1 + 2 * GATE_SIGMAS * BOX_NOISE
"""How much the worst two boxes of one sign at one distance may differ in size."""
_ROUNDING_PX = 0.5


class Lens(NamedTuple):
    """How one frame's pixels map to directions."""

    width: int
    height: int
    pixel_aspect: float = 1.0
    fov_deg: float | None = None

    @property
    def focal_px(self) -> float:
        """In heights of a pixel. Without a field of view it is the frame's width, which scales all depths alike."""
        width = self.width * self.pixel_aspect
        return width if self.fov_deg is None else width / 2 / math.tan(math.radians(self.fov_deg) / 2)

    def size_px(self, box: Box) -> float:
        """The longer side, which neither a turn of the sign nor one edge of the frame shortens."""
        x1, y1, x2, y2 = box
        return max((x2 - x1) * self.pixel_aspect, y2 - y1, 1)

    def place_of(self, box: Box) -> tuple[float, float, float]:
        """Return how far to the right, down and ahead that box puts a sign."""
        x1, y1, x2, y2 = box
        size = self.size_px(box)
        right_px = (x1 + x2 - self.width) / 2 * self.pixel_aspect
        down_px = (y1 + y2 - self.height) / 2
        return right_px / size, down_px / size, self.focal_px / size

    def box_of(self, right: float, down: float, ahead: float) -> Box | None:
        """Return the box of a sign at that place, or None if its centre is outside the picture."""
        if ahead <= 0:
            return None
        size = self.focal_px / ahead
        x = self.width / 2 + right * size / self.pixel_aspect
        y = self.height / 2 + down * size
        if not (0 <= x <= self.width and 0 <= y <= self.height):
            return None
        half_width = size / 2 / self.pixel_aspect
        return round(x - half_width), round(y - size / 2), round(x + half_width), round(y + size / 2)

    def cuts(self, box: Box) -> bool:
        """Whether the box touches the frame's edge, so that part of the sign may lie outside."""
        x1, y1, x2, y2 = box
        return min(x1, y1, self.width - x2, self.height - y2) <= 1


class Step(NamedTuple):
    """What the vehicle did between two frames."""

    seconds: float
    distance_m: float
    """Without a speed input, this is at the usual speed."""
    turn_rad: float = 0.0
    pace: Pace | None = None
    has_speed: bool = False
    has_yaw: bool = False


class Position:
    def __init__(self, box: Box, lens: Lens) -> None:
        place = np.array(lens.place_of(box))
        self.state = np.array([*place, 0, 0, 1 / USUAL_SIGN_M])
        self._covariance = np.zeros((6, 6))
        self._covariance[:3, :3] = _box_covariance(place, lens)
        # Nothing is known yet of a bend, which sweeps a distant sign sideways, or of how fast we close in.
        sweep = 2 * SWERVE_RAD_S * place[AHEAD]
        self._covariance[3:, 3:] = np.diag(np.square([sweep, sweep / 2, 1 / USUAL_SIGN_M]))

    @property
    def place(self) -> tuple[float, float, float]:
        right, down, ahead = self.state[:3].tolist()
        return right, down, ahead

    def size_px(self, lens: Lens) -> int:
        return round(lens.focal_px / max(float(self.state[AHEAD]), 1))

    def error(self, index: int) -> float:
        """Return the standard deviation of one value of the state."""
        return math.sqrt(max(self._covariance[index, index], 0))

    def predict(self, step: Step, lens: Lens) -> None:
        move = np.eye(6)
        move[RIGHT, RIGHT] = move[AHEAD, AHEAD] = math.cos(step.turn_rad)
        move[RIGHT, AHEAD] = math.sin(step.turn_rad)
        move[AHEAD, RIGHT] = -math.sin(step.turn_rad)
        move[RIGHT, RIGHT_PER_S] = move[DOWN, DOWN_PER_S] = step.seconds
        move[AHEAD, NEARER_PER_M] = -step.distance_m
        self.state = move @ self.state

        ahead = abs(self.state[AHEAD])
        knows_sweep = step.has_yaw and lens.fov_deg is not None
        drift_in_a_second = [
            0,
            0,
            BOX_NOISE * ahead,  # boxes fit some sizes better than others
            SWERVE_RAD_S * ahead * (MEASURED_SHARE if knows_sweep else 1),
            SWERVE_RAD_S * ahead,
            SPEED_CHANGE / USUAL_SIGN_M * (MEASURED_SHARE if step.has_speed else 1),
        ]
        drifted = self._covariance + np.diag(np.square(drift_in_a_second) * step.seconds)
        # A yaw rate comes late, and a vehicle ahead turns with us. So a turn may move it only half as far.
        drifted[RIGHT, RIGHT] += (step.turn_rad * ahead / 2) ** 2
        self._covariance = move @ drifted @ move.T

    def costs(self, places: Floats, lens: Lens) -> Floats:
        """Return how unlikely it is that each place is this sign's, or infinity outside the gate."""
        expected = self.state[:3]
        spread = self._covariance[:3, :3] + _box_covariance(expected, lens)
        misses = places - expected
        sigmas_squared = (misses @ np.linalg.inv(spread) * misses).sum(1)
        # The determinant makes a track that knows where it is win against one that would take any box.
        return np.where(sigmas_squared < GATE_SIGMAS**2, sigmas_squared + np.linalg.slogdet(spread)[1], np.inf)

    def update(self, box: Box, lens: Lens, fits_well: bool) -> None:
        """A box that does not fit the sign well may be off by as much as the gate allows, and so counts little."""
        place = np.array(lens.place_of(box))
        noise = _box_covariance(place, lens) * (1 if fits_well else GATE_SIGMAS**2)
        gain = self._covariance[:, :3] @ np.linalg.inv(self._covariance[:3, :3] + noise)
        self.state = self.state + gain @ (place - self.state[:3])
        self._covariance = self._covariance - gain @ self._covariance[:3]


def _box_covariance(place: Floats, lens: Lens) -> Floats:
    """A box that is too large or small moves the sign along its line of sight, and one that is off moves it across."""
    edge_error = BOX_NOISE + _ROUNDING_PX * abs(place[AHEAD]) / lens.focal_px
    across = np.diag([edge_error**2, edge_error**2, 0])
    along = 2 * edge_error**2 * np.outer(place, place)
    return np.asarray(across + along)
