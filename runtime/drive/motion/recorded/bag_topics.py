"""The motion, the positions and the map's limit that a bag holds beside its images."""

from edgecaps.core.errors import InputError
from edgecaps.runtime.drive.motion import ros_messages
from edgecaps.runtime.drive.motion.receiver import Fix, reports_of
from edgecaps.runtime.drive.motion.reports import Report, check_map_kmh, check_motion
from edgecaps.runtime.drive.motion.ros_messages import FIX_TYPE, NUMBER_TYPES, TWIST_TYPES
from edgecaps.runtime.drive.motion.twist import TwistReader
from edgecaps.runtime.sources.bag.images import BagImages

_MOTION_TYPES = (*TWIST_TYPES, FIX_TYPE)


def read_motion(bag: BagImages, address: str | None) -> list[Report]:
    """Without an address, its one topic of fixes serves. Beside a twist, that topic gives the positions."""
    fix_topics = [topic for topic, kind in bag.topics.items() if kind == FIX_TYPE]
    topics = fix_topics if address is None else ros_messages.topics_in(address)
    if address is None and len(topics) != 1:
        raise InputError(f"{bag.name} has {len(topics)} topics of fixes. {_choice(bag, '--motion', _MOTION_TYPES)}")
    _check(bag, topics, "--motion", _MOTION_TYPES)
    if len(fix_topics) == 1:
        topics = [*{*topics, *fix_topics}]
    twists = TwistReader()
    reports = []
    fixes = []
    for topic, time_s, message in bag.messages(topics):
        try:
            if bag.topics[topic] != FIX_TYPE:
                reports.append(Report(time_s, check_motion(twists.motion(time_s, *ros_messages.twist_in(message)))))
            elif position := ros_messages.position_in(message):
                fixes.append(Fix(time_s, position))
        except InputError:  # as on a live topic, it counts as no report
            continue
    has_twists = bool(reports)
    return reports + [report._replace(motion=None) if has_twists else report for report in reports_of(fixes)]


def read_map(bag: BagImages, address: str) -> list[Report]:
    topics = ros_messages.topics_in(address)
    _check(bag, topics, "--map", NUMBER_TYPES)
    reports = []
    for _, time_s, message in bag.messages(topics):
        try:
            reports.append(Report(time_s, map_kmh=check_map_kmh(message.data)))
        except InputError:
            reports.append(Report(time_s, map_kmh=0))
    return reports


def _check(bag: BagImages, topics: list[str], option: str, kinds: tuple[str, ...]) -> None:
    for topic in topics:
        if bag.topics.get(topic) not in kinds:
            raise InputError(f"{bag.name} has no topic {topic} that {option} can read. {_choice(bag, option, kinds)}")


def _choice(bag: BagImages, option: str, kinds: tuple[str, ...]) -> str:
    fitting = [f"ros:{topic}" for topic, kind in sorted(bag.topics.items()) if kind in kinds]
    return f"Give {option} one of: {', '.join(fitting)}." if fitting else f"It has none, so leave {option} out."
