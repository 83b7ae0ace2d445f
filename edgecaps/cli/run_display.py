"""What `edgecaps run` shows in the terminal: results as they come, a status line, and the latency summary."""

import collections
import sys
import time
from collections.abc import Callable
from functools import partial

from rich.live import Live
from rich.text import Text

from edgecaps.cli.terminal import NoteHandler, complain, note, printable, say, show_table, stderr
from edgecaps.runtime import (
    Event,
    FrameResult,
    HealthEvent,
    LimitEvent,
    OverLimitEvent,
    Pipeline,
    Problem,
    SignEvent,
)
from edgecaps.runtime.drive.journey import MOTION
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.files.writing import writing
from edgecaps.runtime.outputs.history.words import FAULTS, Explainer

_STAGES = ("no longer over the limit", "over the limit", "still over the limit")


class RunDisplay(Output[Callable[[], None]]):
    """Each item prints one line. It prints the library's notes too, so that a blocked terminal holds up no loop."""

    is_a_record = True
    capacity = 256

    def __init__(self, pipeline: Pipeline, owns_stdout: bool) -> None:
        self._pipeline = pipeline
        self._owns_stdout = owns_stdout
        self._started_s = time.monotonic()
        self._status = ""
        self._explainers: dict[int, Explainer] = {}
        self._last_labels: dict[str, list[str]] = {}
        self._notes: collections.deque[str] = collections.deque(maxlen=self.capacity)
        self._live = Live(
            console=stderr,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            get_renderable=lambda: Text(printable(self._status)),
        )

    def __str__(self) -> str:
        return "The terminal"

    def start(self) -> None:
        NoteHandler.show = self._notes.append
        if stderr.is_terminal and (self._owns_stdout or not sys.stdout.isatty()):
            self._live.start()

    def select(self, event: Event) -> Callable[[], None] | None:
        where = f"{event.source}, " if len(self._pipeline.sources) > 1 else ""
        when = f"{where}{event.time_s if event.header.clip_time_s is None else event.header.clip_time_s:.1f} s"
        line = None
        match event:
            case Problem():
                return partial(complain, event.message)
            case HealthEvent() if event.source == MOTION:
                return partial(note, f"Motion: {FAULTS.get(event.state, 'ok')}")
            case HealthEvent():
                self._status = f"{where}camera {event.state}"
                return partial(note, f"{event.source if where else 'Camera'}: {event.state}")
            case LimitEvent():
                rules = self._pipeline.rules
                explainer = self._explainers.setdefault(event.header.drive, Explainer(rules.name, rules.vehicle))
                explanation = explainer.explain(event.as_json())
                line = None if event.cause == "start" else f"{when}: in force: {explanation}"
            case OverLimitEvent():
                line = f"{when}: {_STAGES[event.over_limit]}"
            case FrameResult():
                line = self._frame_line(event, where)
            case SignEvent():
                reading = f"{event.prediction.label} ({event.prediction.score:.2f})"
                mounting = ", a zone" * event.zone + ", with a plate" * event.plate
                line = f"{where}frame {event.frame}: sign {event.track_id} is {reading}{mounting}"
        return partial(say, line) if line and self._owns_stdout else None

    def select_end(self, source: str) -> None:
        self._last_labels.pop(source, None)

    def write(self, item: Callable[[], None]) -> None:
        with writing(self):
            item()

    def tick(self) -> None:
        while self._notes:
            self.write(partial(note, self._notes.popleft()))

    def close(self) -> None:
        self._live.stop()
        self.tick()

    def show_summary(self) -> None:
        NoteHandler.show = note
        self.tick()
        times = self._pipeline.times
        elapsed_s = time.monotonic() - self._started_s
        if times.frames:
            note(
                f"{times.frames} frames in {elapsed_s:.1f} s ({times.frames / elapsed_s:.0f} a second), "
                f"{times.dropped} dropped"
            )
            rows = ((stage, *(f"{ms:.2f}" for ms in figures.values())) for stage, figures in times.summary().items())
            show_table(("Stage", "p50 ms", "p90 ms", "p99 ms", "max ms"), rows, to_stderr=True)

    def _frame_line(self, result: FrameResult, where: str) -> str | None:
        """With a detector, confirmed signs are the results. Given boxes get an answer each, shown when it changes."""
        frame = result.frame
        labels = [sign.prediction.label for sign in result.signs]
        seen = ", ".join(f"{sign.prediction.label} ({sign.prediction.score:.2f})" for sign in result.signs) or "no sign"
        dropped = self._pipeline.times.dropped
        total = len(self._pipeline.sources)
        done = f"{self._pipeline.finished} of {total} done; " if total > 1 and self._pipeline.finished else ""
        self._status = f"{done}{where}frame {frame.number}, {result.latency_ms:.1f} ms, {dropped} dropped: {seen}"
        changed = self._pipeline.regions is not None and labels != self._last_labels.get(result.source)
        self._last_labels[result.source] = labels
        return f"{frame.path or f'{where}frame {frame.number}'}: {seen}" if frame.path or changed else None
