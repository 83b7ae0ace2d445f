"""One or more sources as one stream of events. It only pulls from the sources and pushes to their drives."""

import collections
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from edgecaps.core.closing import Closing
from edgecaps.core.errors import InputError
from edgecaps.core.image.orientation import Orientation
from edgecaps.runtime.backends.choice import PrecisionChoice
from edgecaps.runtime.drive.drive import Drive
from edgecaps.runtime.drive.limit.rules import load_rules
from edgecaps.runtime.drive.motion.live.base import LiveMotion
from edgecaps.runtime.drive.records import Observation, Tick
from edgecaps.runtime.drive.tuning import FORGET_AFTER_S
from edgecaps.runtime.drive.viewpoint import CameraSetup, Viewpoint
from edgecaps.runtime.events import Event, Header
from edgecaps.runtime.pipeline.clip_clock import ClipClock, in_order_of_stamps
from edgecaps.runtime.pipeline.clip_motion import ClipMotion
from edgecaps.runtime.pipeline.lanes import Lanes
from edgecaps.runtime.pipeline.source_loop import LoopSettings, SourceLoop
from edgecaps.runtime.recognition.recogniser import Recogniser
from edgecaps.runtime.recognition.search import SearchChoice, Searches
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.boxes.regions import Regions
from edgecaps.runtime.sources.choice import SourceSettings
from edgecaps.runtime.sources.clips import check_camera_count, open_sources
from edgecaps.runtime.timing import StageTimes

SourceLike = Source | int | str | Path


class _Turn(NamedTuple):
    loop: SourceLoop
    record: Observation | Tick
    is_the_last: bool = False


class Pipeline(Closing):
    """Iterate over it for the events of all its sources, which share the models.

    All cameras are on one vehicle, and so are one drive. Each recording is a drive of its own, unless `one_drive`
    joins them. Cameras run side by side, and recordings one after the other unless there are `helpers`. With several
    sources, one that fails gives a Problem and the others go on. Closing it closes its parts only if `open` made it.

    Args:
        sources, recogniser: They stay the caller's. `open` makes both from addresses and options.
        regions: What to classify in place of what the detector finds.
        rotate: In degrees clockwise. `flip` then mirrors.
        max_frames: It holds for each source.
        realtime: Whether recordings play at their own pace.
        country, vehicle, fov_deg, forget_after_s, search: As `Drive` takes them.
        motion: For recordings, a table, GPX or NMEA; "gps" for the file beside each clip; or a bag's "ros:/TOPIC".
        motion_offset_s: It is added to the times of that motion.
        map_limit: A bag's "ros:/TOPIC" with the limit by the vehicle's own map.
        one_drive: Whether the recordings are the clips of one drive. They are read in the order of their stamps.
        helpers: More copies of the recogniser. With each, one more recording is worked on at the same time.

    Raises:
        InputError: If the sources and the options do not go together, or the only source fails.

    Examples:
        >>> with edgecaps.Pipeline.open("drive.mp4", threads=1) as pipeline:
        ...     [event.prediction.label for event in pipeline if isinstance(event, edgecaps.SignEvent)]
        ['speed limit 50']
    """

    def __init__(
        self,
        sources: Source | Sequence[Source],
        recogniser: Recogniser,
        regions: Regions | None = None,
        *,
        rotate: int = 0,
        flip: bool = False,
        max_frames: int | None = None,
        realtime: bool = False,
        country: str | Path | None = None,
        vehicle: str = "M1",
        fov_deg: float | None = None,
        forget_after_s: float = FORGET_AFTER_S,
        motion: str | Path | LiveMotion | None = None,
        motion_offset_s: float = 0.0,
        map_limit: str | LiveMotion | None = None,
        one_drive: bool = False,
        search: SearchChoice = "auto",
        helpers: Sequence[Recogniser] = (),
    ) -> None:
        self.sources = [sources] if isinstance(sources, Source | str | Path) else list(sources)
        _check_sources(self.sources, regions, one_drive)
        for reporter in filter(None, (motion, map_limit)):
            _check_reporter(self.sources, regions, reporter, one_drive)
        if one_drive:
            self.sources = in_order_of_stamps(self.sources)
        self.names = _distinct_names(self.sources)
        self.is_live = any(source.is_live for source in self.sources)
        self.has_one_drive = self.is_live or one_drive or len(self.sources) == 1
        self.recogniser = recogniser
        self.regions = regions
        self.rules = load_rules(country, vehicle, recogniser.classifier.card)
        self.times = StageTimes()
        self.finished = 0
        """How many of the sources have ended."""
        self.stopping = threading.Event()
        """Set it, from any thread or a signal handler, to end the iteration after the frame in hand."""
        self.on_progress: Callable[[], None] = lambda: None
        """It is called on every turn of the loop, also while a camera is away or boxes are awaited."""
        self.on_turn: Callable[[Header], None] = lambda now: None
        """Likewise, with the present. It is called even while another source hangs."""
        self.on_source_end: Callable[[str], None] = lambda name: None
        """It is called with a source's name, after that source's last event."""

        self._live_motions = [one for one in (motion, map_limit) if isinstance(one, LiveMotion)]
        recorded_motion, recorded_map = (
            str(one) if isinstance(one, str | Path) else None for one in (motion, map_limit)
        )
        self._settings = LoopSettings(
            began_s=min(time.monotonic(), *(source.opened_s for source in self.sources)),
            regions=regions,
            orientation=Orientation.checked(rotate, flip),
            max_frames=max_frames,
            realtime=realtime or bool(self._live_motions),
            clip_motion=ClipMotion(self.sources, recorded_motion, recorded_map, motion_offset_s, one_drive),
            is_alone=len(self.sources) == 1,
            clip_clock=ClipClock(self.sources) if one_drive else None,
        )
        self._searches = [Searches(one, search) for one in (recogniser, *(() if one_drive else helpers))]
        self._drive_numbers = itertools.count(1)
        self._make_drive = partial(Drive, self.rules, fov_deg=fov_deg, forget_after_s=forget_after_s)
        self.drive = self._make_drive(recogniser=recogniser)
        """The cameras' drive or, without any, that of the first recording. Its number is 0."""
        self.playing = self.drive
        """The cameras' drive or, without any, that of the recording which gave the latest event."""
        self._viewpoints = {
            at: self._new_viewpoint(at)
            for at, source in enumerate(self.sources)
            if source.is_live or (at == 0 and not self.is_live)
        }
        self._lanes: Lanes[_Turn] | None = None
        self._owned = ExitStack()

    @classmethod
    def open(
        cls,
        source: SourceLike | Sequence[SourceLike],
        regions: Regions | None = None,
        *,
        model: Path | str | None = None,
        detector: Path | str | None = None,
        backend: str = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
        threshold: float | None = None,
        clips_at_once: int = 1,
        topic: str | None = None,
        **options: Any,
    ) -> "Pipeline":
        """Open one source or a list of them, and load the models. Without `regions`, a detector finds the signs.

        Args:
            source: A camera's index, a URL, a video, a bag, a folder, `Frames`, or a list of these.
            model, detector, backend, precision, threads, threshold: As `Recogniser.load` takes them.
            clips_at_once: How many recordings are worked on at the same time, each with its own copy of the models.
            topic: The images to read from a bag that has several.
            **options: What the constructor takes, such as `country` and `motion`.

        Raises:
            InputError: If a source cannot be opened.
            ModelError, BackendError: As `Recogniser.load` raises them.
        """
        with ExitStack() as stack:
            sources: list[Source] = []
            given = [source] if isinstance(source, SourceLike) else source
            for are_open, some in itertools.groupby(given, lambda one: isinstance(one, Source)):
                if are_open:
                    sources += [stack.enter_context(cast(Source, one)) for one in some]
                else:
                    sources += open_sources(
                        cast(list[str], list(some)), SourceSettings(threads=threads, topic=topic), stack
                    )
            if regions is not None:
                stack.enter_context(regions)
            load = partial(Recogniser.load, model, detector=detector, backend=backend, precision=precision)
            recogniser, *helpers = (
                stack.enter_context(load(threads=threads, finds_signs=not regions, threshold=threshold))
                for _ in range(max(clips_at_once, 1))
            )
            pipeline = cls(sources, recogniser, regions, helpers=helpers, **options)
            pipeline._owned = stack.pop_all()
        return pipeline

    def close(self) -> None:
        self.stopping.set()
        if self._lanes is not None:
            self._lanes.join()
        for searches in self._searches:
            searches.close()
        self._owned.close()

    def lanes(self) -> list[list[int]]:
        """Return the positions of the sources in groups. The groups run side by side, and each is read in order."""
        by_lane: dict[object, list[int]] = collections.defaultdict(list)
        for at, source in enumerate(self.sources):
            by_lane[at if source.is_live else self._searches[at % len(self._searches)]].append(at)
        return list(by_lane.values())

    def __iter__(self) -> Iterator[Event]:
        lanes = [self._turns(positions) for positions in self.lanes()]
        self._lanes = Lanes(lanes, self.stopping) if len(lanes) > 1 else None
        # Each drive's limit is stepped here, on one thread, so that its changes come out in the order they happen.
        for loop, record, is_the_last in self._lanes or lanes[0]:
            if self._lanes is None or not self._lanes.has_a_hung_lane:
                self.on_progress()
            self.playing = self.drive if self.is_live else loop.drive
            self.on_turn(loop.header())
            if loop.drive is self.drive:
                for motion in self._live_motions:
                    yield from loop.drive.take(_motion_of(motion, loop, record.header))
            yield from loop.drive.take(record)
            if is_the_last:
                self.finished += 1
                self.on_source_end(loop.name)

    def _turns(self, positions: Sequence[int]) -> Iterator[_Turn]:
        """Read those sources one after the other. Nothing is kept of one that has ended."""
        reached_s = 0.0
        for at in positions:
            if self.stopping.is_set():
                return
            loop = self._loop_for(at, reached_s)
            try:
                yield from (_Turn(loop, record) for record in loop.turns(self.stopping, self.times))
            except InputError as error:
                if len(self.sources) == 1:
                    raise
                yield _Turn(loop, loop.tick(loop.problem(str(error))))
            goes_on = self._is_one_drive and at != positions[-1]
            reached_s = loop.header().time_s if goes_on else 0.0
            has_ended = loop.has_reached_its_end and not (goes_on or loop.source.is_live)
            yield _Turn(loop, loop.end() if has_ended else loop.tick(), is_the_last=True)

    @property
    def _is_one_drive(self) -> bool:
        return self._settings.clip_clock is not None

    def _loop_for(self, at: int, reached_s: float) -> SourceLoop:
        drive, number = self.drive, 0
        viewpoint = self._viewpoints.get(0 if self._is_one_drive else at)
        if viewpoint is None:
            viewpoint = self._new_viewpoint(at)
            drive, number = self._make_drive(recogniser=viewpoint.search.recogniser), next(self._drive_numbers)
        start = Header(self.names[at], None, reached_s, drive=number)
        return SourceLoop(self.sources[at], start, drive, viewpoint, self._settings)

    def _new_viewpoint(self, at: int) -> Viewpoint:
        source = self.sources[at]
        setup = CameraSetup(
            is_stills=bool(source.stills),
            boxes_are_tight=self.regions is None or self.regions.are_tight,
            checks_pictures=not source.is_live,
        )
        searches = self._searches[at % len(self._searches)]
        return Viewpoint(searches.for_source(setup.is_stills), setup, self.times)


def _motion_of(motion: LiveMotion, loop: SourceLoop, header: Header) -> Tick:
    """Return what the vehicle has reported since the last turn, on the loop's clock."""
    reports = tuple(report._replace(time_s=loop.time_at(report.time_s)) for report in motion.take())
    problem = motion.take_problem()
    return Tick(header, () if problem is None else (loop.problem(problem),), reports, motion.signals)


def _check_sources(sources: Sequence[Source], regions: Regions | None, one_drive: bool) -> None:
    for source in sources:
        if not isinstance(source, Source):
            raise InputError(
                f"sources holds a {type(source).__name__}. Give `Frames`, or an address to `Pipeline.open`."
            )
    cameras = sum(source.is_live for source in sources)
    check_camera_count(cameras)
    if not sources:
        raise InputError("There are 0 sources. Give at least one.")
    if len(sources) > 1 and regions is not None and not regions.serves_any_source:
        raise InputError("An upstream detector's boxes belong to one source. Start one run for each source.")
    if one_drive and (cameras or any(source.stills for source in sources)):
        raise InputError("--one-drive joins video clips. Leave out the cameras and the images.")


def _check_reporter(sources: Sequence[Source], regions: Regions | None, motion: object, one_drive: bool) -> None:
    cameras = any(source.is_live for source in sources)
    if cameras and not isinstance(motion, LiveMotion):
        raise InputError("A file of motion belongs to a recording. For a camera, give --motion can or ros:/TOPIC.")
    if isinstance(motion, LiveMotion) and not cameras and len(sources) > 1 and not one_drive:
        raise InputError(f"--motion is one drive's, and there are {len(sources)} clips. Give one, or add --one-drive.")
    if all(source.stills for source in sources) or (regions is not None and not regions.are_tight):
        raise InputError("--motion serves the limit, which images, --crops and --roi do not give. Leave it out.")


def _distinct_names(sources: Sequence[Source]) -> list[str]:
    """Two streams of one camera have the same name, since only its host is safe to show. They are numbered."""
    counts = collections.Counter(source.name for source in sources)
    seen = collections.Counter[str]()
    names = []
    for source in sources:
        seen[source.name] += 1
        names.append(source.name if counts[source.name] == 1 else f"{source.name} #{seen[source.name]}")
    return names
