"""The two things that a drive takes: what one camera has observed, and what comes between frames."""

from dataclasses import dataclass

from edgecaps.runtime.drive.motion.picture import Pace
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.drive.motion.watch import Signals
from edgecaps.runtime.events import Event, Header, IgnoredEvent, PassedEvent

Place = tuple[PassedEvent | IgnoredEvent, ...]
"""What became of the signs that stand at one place along the road."""


@dataclass(frozen=True)
class View:
    """What one camera knows of the road at one moment."""

    camera: int
    """It stays the same when a dash camera's next clip has another name."""
    at_m: float
    seen_from_m: float
    """The road from here on has had enough useful frames to confirm a sign."""
    pace: Pace | None = None
    """How the vehicle moves, by the picture."""
    has_moved: bool = False
    """Whether the picture ever has. One that never has may be mostly dashboard, and cannot say that we stand."""
    has_a_limit_ahead: bool = False
    """Whether it follows a sign that may change the limit."""
    has_turned: bool = False
    """Whether the picture has just shown a turn into another road, which the vehicle itself does not report."""


@dataclass(frozen=True)
class Observation:
    """What a camera has made of one frame, or of the end of its recording."""

    header: Header
    events: tuple[Event, ...] = ()
    """The frame's health and result, and the signs that it confirms."""
    places: tuple[Place, ...] = ()
    """The tracks that have ended, nearest first."""
    view: View | None = None
    """It is None for stills and fixed regions, which see no road go by."""


@dataclass(frozen=True)
class Tick:
    """The time, and whatever the vehicle has reported up to it."""

    header: Header
    events: tuple[Event, ...] = ()
    """Faults and changes of health, which are passed on in their turn."""
    reports: tuple[Report, ...] = ()
    expected: Signals = "none"
    """From now on it is a fault if these do not come."""
    camera: int | None = None
    """A camera that should be watching by now."""
