"""What `edgecaps run` shows in the terminal: results as they come, a status line, and the latency summary."""

import sys
import time
from collections.abc import Callable
from functools import partial

from rich.live import Live
from rich.text import Text

from edgecaps.cli.terminal import complain, note, printable, say, show_table, stderr
from edgecaps.runtime import Event, FrameResult, HealthEvent, LimitEvent, PassedEvent, Pipeline, Problem
from edgecaps.runtime.outputs.base import Output


class RunDisplay(Output[Callable[[], None]]):
    """Each item prints one line. None is lost, since these lines are the results of a run without a log."""

    when_full, capacity = "wait", 256

    def __init__(self, pipeline: Pipeline, owns_stdout: bool) -> None:
        self._pipeline, self._owns_stdout = pipeline, owns_stdout
        self._started_s, self._status = time.monotonic(), ""
        self._last_labels: dict[str, list[str]] = {}
        self._live = Live(
            console=stderr,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            get_renderable=lambda: Text(printable(self._status)),
        )
        if stderr.is_terminal and (owns_stdout or not sys.stdout.isatty()):
            self._live.start()

    def __str__(self) -> str:
        return "The terminal"

    def select(self, event: Event) -> Callable[[], None] | None:
        where = f"{event.source}, " if len(self._pipeline.loops) > 1 else ""
        if isinstance(event, Problem):
            return partial(complain, event.message)
        if isinstance(event, HealthEvent):
            self._status = f"{where}camera {event.state}"
            return partial(note, f"{event.source if where else 'Camera'}: {event.state}")
        if isinstance(event, PassedEvent):
            return None
        if isinstance(event, LimitEvent):
            words = f"{event.kmh} km/h" if event.kmh else event.state
            words += f", or {event.conditional_kmh} km/h if its plate applies" if event.conditional_kmh else ""
            line = None if event.cause == "start" else f"{where}{event.time_s:.1f} s: in force: {words} ({event.cause})"
        elif isinstance(event, FrameResult):
            line = self._frame_line(event, where)
        else:
            reading = f"{event.prediction.label} ({event.prediction.score:.2f})"
            mounting = ", a zone" * event.zone + ", with a plate" * event.plate
            line = f"{where}frame {event.frame}: sign {event.track_id} is {reading}{mounting}"
        return partial(say, line) if line and self._owns_stdout else None

    def write(self, item: Callable[[], None]) -> None:
        item()

    def close(self) -> None:
        self._live.stop()

    def show_summary(self) -> None:
        times, elapsed_s = self._pipeline.times, time.monotonic() - self._started_s
        if times.frames:
            note(
                f"{times.frames} frames in {elapsed_s:.1f} s ({times.frames / elapsed_s:.0f} a second), "
                f"{times.dropped} dropped"
            )
            rows = ((stage, *(f"{ms:.2f}" for ms in figures.values())) for stage, figures in times.summary().items())
            show_table(("Stage", "p50 ms", "p90 ms", "p99 ms", "max ms"), rows, to_stderr=True)

    def _frame_line(self, result: FrameResult, where: str) -> str | None:
        """With a detector, confirmed signs are the results. Given boxes get an answer each, shown when it changes."""
        frame, labels = result.frame, [sign.prediction.label for sign in result.signs]
        seen = ", ".join(f"{sign.prediction.label} ({sign.prediction.score:.2f})" for sign in result.signs) or "no sign"
        dropped = self._pipeline.times.dropped
        total = len(self._pipeline.loops)
        done = f"{self._pipeline.finished} of {total} done; " if total > 1 and self._pipeline.finished else ""
        self._status = f"{done}{where}frame {frame.number}, {result.latency_ms:.1f} ms, {dropped} dropped: {seen}"
        changed = self._pipeline.regions is not None and labels != self._last_labels.get(result.source)
        self._last_labels[result.source] = labels
        return f"{frame.path or f'{where}frame {frame.number}'}: {seen}" if frame.path or changed else None
