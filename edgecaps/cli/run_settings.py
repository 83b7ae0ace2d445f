"""From the text of `edgecaps run`'s options to the library's types."""

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from edgecaps.core.errors import InputError
from edgecaps.runtime import Frames
from edgecaps.runtime.can_link import BAD_IDS, CanLink, CanSettings
from edgecaps.runtime.drive.motion.live.base import LiveMotion
from edgecaps.runtime.drive.motion.live.can import CanMotion, VehicleSignals
from edgecaps.runtime.drive.motion.live.ros import RosMap, RosMotion
from edgecaps.runtime.outputs.files.jsonl import LogSettings
from edgecaps.runtime.sources.bag.images import BagImages
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.boxes.regions import FixedRegions, Regions, WholeFrame

STANDARD_STREAM = "-"


def addresses(sources: Sequence[str], cameras: Sequence[str], is_demo: bool) -> list[str | int]:
    given = [*sources, *(int(name) if re.fullmatch(r"\d{1,6}", name) else name for name in cameras)]
    if not given and not is_demo and (named := os.environ.get("EDGECAPS_SOURCE")):
        given = [line for line in named.splitlines() if line.strip()]  # these do not show in the process list
    if bool(given) == is_demo:
        raise InputError("Give either sources and cameras (SOURCE, --camera N), or --demo.")
    return given


def size(text: str) -> tuple[int, int]:
    if not (wanted := re.fullmatch(r"([1-9]\d{1,4})[xX](\d{2,5})", text)):
        raise InputError(f"--size is {text!r}. Write it as WIDTHxHEIGHT, such as 1280x720.")
    return int(wanted[1]), int(wanted[2])


def demo(loop: bool) -> Source:
    from edgecaps.synthetic.demo.drive import FPS, DrawnDrive

    drive = DrawnDrive.demo()
    numbers = itertools.cycle(range(drive.frames)) if loop else range(drive.frames)
    return Frames(map(drive.frame, numbers), FPS, name="demo")


def regions(crops: bool, rois: list[str] | None, boxes: str | None, source: Source) -> Regions | None:
    if rois:
        corners = []
        for roi in rois:
            if not re.fullmatch(r"\s*-?\d+\s*(,\s*-?\d+\s*){3}", roi):
                raise InputError(
                    f"--roi is {roi!r}. Write four whole numbers of pixels, X,Y,W,H, such as 100,50,64,64."
                )
            x, y, width, height = map(int, roi.split(","))
            corners.append((x, y, x + width, y + height))
        return FixedRegions(corners)
    if boxes is None:
        return WholeFrame() if crops else None
    from edgecaps.runtime.sources.boxes.upstream import BoxFile, BoxStream

    is_stdin = boxes == STANDARD_STREAM
    if not is_stdin and not Path(boxes).is_fifo():
        return BoxFile(Path(boxes), source)
    # Not sys.stdin: Python aborts at exit if a thread is still blocked reading that object.
    lines = open(0 if is_stdin else boxes, encoding="utf-8-sig", closefd=not is_stdin)  # noqa: SIM115
    return BoxStream(lines, source, "stdin" if is_stdin else boxes)


def log_settings(target: str | None, has_frame_lines: bool, max_mb: float | None) -> LogSettings | None:
    if max_mb is not None and target in (None, STANDARD_STREAM):
        raise InputError("--log-max-mb caps a file. Give --jsonl FILE, or leave it out.")
    if target is None:
        return None
    path = None if target == STANDARD_STREAM else Path(target)
    return LogSettings(path, has_frame_lines, None if max_mb is None else round(max_mb * 1e6))


def can_settings(address: str | None, ids: str | None, bitrate: int | None) -> CanSettings | None:
    if address is None:
        if ids is not None or bitrate is not None:
            raise InputError("--can-ids and --can-bitrate are for --can. Add it, or leave them out.")
        return None
    try:
        numbers = None if ids is None else tuple(int(text, 0) for text in ids.split(","))
    except ValueError:
        raise InputError(BAD_IDS) from None
    return CanSettings(address, bitrate, numbers)


def vehicle_signals(
    motion: str | None, dbc: Path | None, speed: str | None, yaw: str | None, map_limit: str | None
) -> VehicleSignals | None:
    if motion != "can" and (speed or yaw or (dbc and not map_limit)):
        raise InputError("--vehicle-dbc and its signals are for --motion can. Add it, or leave them out.")
    if motion == "can" and (dbc is None or speed is None):
        raise InputError("--motion can reads the vehicle's own frames. Add --vehicle-dbc and --speed-signal.")
    if map_limit and dbc is None:
        raise InputError("--map-signal reads the vehicle's own frames. Add --vehicle-dbc.")
    return None if dbc is None else VehicleSignals(dbc, speed, yaw, map_limit)


def open_signals(link: CanLink | None, signals: VehicleSignals | None, stack: ExitStack) -> CanMotion | None:
    if signals is None:
        return None
    if link is None:
        raise InputError("The vehicle's signals come on the bus of --can. Add it, such as --can socketcan:can0.")
    return stack.enter_context(CanMotion(link, signals))


def open_reporters(
    motion: str | None, map_limit: str | None, on_the_bus: CanMotion | None, sources: Sequence[Source], stack: ExitStack
) -> tuple[LiveMotion | str | None, LiveMotion | str | None]:
    """Return what reports the motion and the map's limit. A file, and a topic of a bag, stay as they were given."""
    if map_limit is not None and not map_limit.startswith("ros:"):
        raise InputError(f"--map is {map_limit!r}. Give ros:/TOPIC, or use --map-signal or a table's column map_kmh.")
    topics_are_live = not any(isinstance(source, BagImages) for source in sources)
    motion_reporter: LiveMotion | str | None = motion
    map_reporter: LiveMotion | str | None = map_limit
    if motion == "can":
        motion_reporter = on_the_bus
    elif on_the_bus is not None:
        if map_limit is not None:
            raise InputError("Give either --map or --map-signal.")
        map_reporter = on_the_bus
    if topics_are_live and motion is not None and motion.startswith("ros:"):
        motion_reporter = stack.enter_context(RosMotion(motion))
    if topics_are_live and map_limit is not None:
        map_reporter = stack.enter_context(RosMap(map_limit))
    return motion_reporter, map_reporter
