"""What `edgecaps run` shows in the terminal: results as they come, a status line, and the latency summary."""

import sys
import time

from rich.live import Live
from rich.text import Text

from edgecaps.cli.terminal import complain, note, printable, say, show_table, stderr
from edgecaps.runtime import FrameResult, HealthEvent, Pipeline, Problem
from edgecaps.runtime.events import Event
from edgecaps.runtime.outputs.base import Output


class RunDisplay(Output):
    def __init__(self, pipeline: Pipeline, owns_stdout: bool) -> None:
        self._pipeline, self._owns_stdout = pipeline, owns_stdout
        self._started_s, self._status, self._last_labels = time.monotonic(), "", [""]
        self.problems = 0
        self._live = Live(
            console=stderr,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            get_renderable=lambda: Text(self._status),
        )
        if stderr.is_terminal and (owns_stdout or not sys.stdout.isatty()):
            self._live.start()

    def write(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.problems += 1
            complain(event.message)
        elif isinstance(event, HealthEvent):
            self._status = f"camera {event.state}"
            note(f"Camera: {event.state}")
        elif isinstance(event, FrameResult):
            self._show_frame(event)
        elif self._owns_stdout:
            say(
                f"frame {event.frame}: sign {event.track_id} is {event.prediction.label} ({event.prediction.score:.2f})"
            )

    def _show_frame(self, result: FrameResult) -> None:
        frame, labels = result.frame, [sign.prediction.label for sign in result.signs]
        seen = ", ".join(f"{sign.prediction.label} ({sign.prediction.score:.2f})" for sign in result.signs) or "no sign"
        self._status = printable(
            f"frame {frame.number}, {result.latency_ms:.1f} ms, {self._pipeline.times.dropped} dropped: {seen}"
        )
        # With a detector, confirmed signs are the results. Given boxes get an answer each, shown when it changes.
        changed = labels != self._last_labels and not self._pipeline.regions.are_guesses
        if self._owns_stdout and (frame.path or changed):
            say(f"{frame.path or f'frame {frame.number}'}: {seen}")
        self._last_labels = labels

    def close(self) -> None:
        self._live.stop()
        times, elapsed_s = self._pipeline.times, time.monotonic() - self._started_s
        if times.frames:
            note(
                f"{times.frames} frames in {elapsed_s:.1f} s ({times.frames / elapsed_s:.0f} a second), "
                f"{times.dropped} dropped"
            )
            rows = ((stage, *(f"{ms:.2f}" for ms in figures.values())) for stage, figures in times.summary().items())
            show_table(("Stage", "p50 ms", "p90 ms", "p99 ms", "max ms"), rows, to_stderr=True)
