"""The loop: source, boxes, crops, scores, tracks."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from time import monotonic_ns

from edgecaps.core.arrays import Box
from edgecaps.core.closing import Closing
from edgecaps.core.crops import cut_box
from edgecaps.core.errors import InputError
from edgecaps.runtime.backends.choice import BackendChoice, PrecisionChoice
from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector
from edgecaps.runtime.events import Event, Frame, FrameResult, Problem, Sign, SignEvent
from edgecaps.runtime.predictions import Prediction
from edgecaps.runtime.regions import DetectedRegions, Regions
from edgecaps.runtime.sources.base import Source
from edgecaps.runtime.sources.choice import open_source
from edgecaps.runtime.timing import StageTimes
from edgecaps.runtime.tracker import Tracker


class Pipeline(Closing):
    """Iterate over it for events. It owns its parts, and closes them."""

    def __init__(self, source: Source, regions: Regions, classifier: Classifier) -> None:
        self.source, self.regions, self.classifier = source, regions, classifier
        self.times = StageTimes()
        self.stopping = threading.Event()
        """Set it, from any thread or a signal handler, to end the iteration after the frame in hand."""
        self.on_progress: Callable[[], None] = lambda: None
        """Called on every turn of the loop, also while a camera is away."""
        self._tracker = None if source.is_stills else Tracker(classifier.card)

    @classmethod
    def open(
        cls,
        source: Source | int | str | Path,
        regions: Regions | None = None,
        *,
        model: Path | str | None = None,
        detector: Path | str | None = None,
        backend: BackendChoice = "auto",
        precision: PrecisionChoice = "auto",
        threads: int | None = None,
    ) -> "Pipeline":
        """Without `regions`, a detector finds the signs: the one given, the model's own, or the built-in one."""
        with ExitStack() as stack:
            opened = stack.enter_context(source if isinstance(source, Source) else open_source(source))
            classifier = stack.enter_context(
                Classifier.load(model, backend=backend, precision=precision, threads=threads)
            )
            if regions is None:
                regions = DetectedRegions(
                    Detector.load(detector or model, backend=backend, precision=precision, threads=threads)
                )
            stack.pop_all()
        return cls(opened, regions, classifier)

    def close(self) -> None:
        with self.classifier, self.regions, self.source:
            self.stopping.set()

    def __iter__(self) -> Iterator[Event]:
        asked_ns = monotonic_ns()
        for reading in self.source:
            self.on_progress()
            if self.stopping.is_set():
                return
            if isinstance(reading, Frame):
                # A file costs its decoding. A frame that comes in its own time costs only its wait for the loop.
                waits = self.source.is_live or self.source.is_paced
                self.times.add("capture", reading.captured_ns if waits else asked_ns, monotonic_ns())
                events = self.process(reading)
                done_ns = monotonic_ns()
                yield from events
                self.times.add("output", done_ns, monotonic_ns())
            elif reading is not None:
                if isinstance(reading, Problem) and reading.unread:
                    self.regions.skip(*reading.unread)
                yield reading
            asked_ns = monotonic_ns()
        if not self.stopping.is_set():
            yield from map(Problem, self.regions.leftovers())

    def process(self, frame: Frame) -> list[Event]:
        """One frame's events: any problems, its result, and then the signs that it confirms."""
        started_ns = monotonic_ns()
        try:
            while (given := self.regions.boxes(frame)) is None:
                if self.stopping.is_set():
                    return []
        except InputError as error:
            if not self.source.is_stills:
                raise
            return [Problem(str(error))]
        found_ns = monotonic_ns()
        events: list[Event] = []
        height, width = frame.image_bgr.shape[:2]
        boxes, crops, margin = [], [], self.classifier.card.crop_margin if self.regions.are_tight else 0
        for box in given:
            try:
                crops.append(cut_box(frame.image_bgr, box, margin))
                boxes.append((max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)))
            except InputError as error:
                events.append(Problem(f"{frame.path or f'Frame {frame.number}'}: {error}"))
        batch = self.classifier.resize(crops)
        cropped_ns = monotonic_ns()
        predictions = self.classifier.predict(batch)
        classified_ns = monotonic_ns()
        settled = self.regions.settle(boxes, predictions)
        track_ids, confirmed = self._track(frame, *settled)
        signs = list(map(Sign, *settled, track_ids))
        done_ns = monotonic_ns()

        times = self.times
        times.frames, times.dropped = times.frames + 1, times.dropped + frame.dropped
        if self.regions.are_guesses:
            times.add("detect", started_ns, found_ns)
        if boxes:
            times.add("crop", found_ns, cropped_ns)
            times.add("inference", cropped_ns, classified_ns)
        if self._tracker is not None:
            times.add("track", classified_ns, done_ns)
        times.add("latency", frame.captured_ns, done_ns)

        rejected = [sign for sign in signs if self.regions.are_guesses and sign.prediction.class_id is None]
        kept = [sign for sign in signs if not self.regions.are_guesses or sign.prediction.class_id is not None]
        return [*events, FrameResult(frame, kept, rejected, (done_ns - frame.captured_ns) / 1e6), *confirmed]

    def _track(
        self, frame: Frame, boxes: Sequence[Box], predictions: Sequence[Prediction]
    ) -> tuple[Sequence[int | None], list[SignEvent]]:
        if self._tracker is None:
            return [None] * len(boxes), []
        track_ids, confirmed = self._tracker.update(frame.time_s, boxes, predictions)
        return track_ids, [
            SignEvent(frame.number, frame.captured_ns, track_ids[at], boxes[at], fused)
            for at, fused in confirmed.items()
        ]
