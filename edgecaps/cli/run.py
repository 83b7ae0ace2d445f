"""edgecaps run"""

import itertools
import os
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import note, stderr
from edgecaps.core.errors import InputError

if TYPE_CHECKING:
    from edgecaps.runtime import Pipeline
    from edgecaps.runtime.regions import Regions
    from edgecaps.runtime.sources.base import Source


def run(
    source: Annotated[
        str | None, typer.Argument(help="A video, an image, a folder, a URL or a GStreamer pipeline.")
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="N", help="A camera: its index, its /dev path, or csi:N.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Play a drawn drive.")] = False,
    crops: Annotated[bool, typer.Option("--crops", help="Each frame is one crop.")] = False,
    roi: Annotated[list[str] | None, typer.Option(metavar="X,Y,W,H", help="A fixed region; may be repeated.")] = None,
    boxes: Annotated[str | None, typer.Option(metavar="FILE", help="An upstream detector's boxes; - is stdin.")] = None,
    jsonl: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write every event as a JSON line; - is stdout.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write an annotated video.")] = None,
    view: Annotated[bool, typer.Option("--view", help="Serve a live page.")] = False,
    view_address: Annotated[str | None, typer.Option(metavar="HOST:PORT", show_default="127.0.0.1:8765")] = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="The size to ask of a camera.")] = "1280x720",
    wait: Annotated[bool, typer.Option("--wait", help="Keep trying a camera that is away at the start.")] = False,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat the demo until it is stopped.")] = False,
    max_frames: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many frames.")] = None,
    model: options.Model = None,
    detector: options.DetectorFolder = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Find and classify the signs in a camera, a video or a folder."""
    from edgecaps.cli.run_display import RunDisplay
    from edgecaps.runtime import FrameResult, Pipeline
    from edgecaps.runtime.outputs.base import Output
    from edgecaps.runtime.outputs.jsonl import JsonLines
    from edgecaps.runtime.outputs.video import VideoFile
    from edgecaps.runtime.outputs.view import DEFAULT_ADDRESS, LiveView
    from edgecaps.runtime.watchdog import Watchdog

    options.limit_opencv(threads)
    if source is None and camera is None and not demo:
        source = os.environ.get("EDGECAPS_SOURCE")  # a password there does not show in the process list
    if [source is not None, camera is not None, demo].count(True) != 1:
        raise InputError("Give exactly one of SOURCE, --camera N and --demo.")
    if [crops, bool(roi), boxes is not None, detector is not None].count(True) > 1:
        raise InputError("Give at most one of --crops, --roi, --boxes and --detector.")
    if loop and not demo:
        raise InputError("--loop repeats the demo. Add --demo, or leave it out.")
    _refuse_overwriting(inputs=(source, boxes), outputs=(jsonl, save))
    view = view or view_address is not None

    with ExitStack() as stack:
        frames = stack.enter_context(
            _demo(loop, paced=view or stderr.is_terminal) if demo else _source(source, camera, size, wait)
        )
        regions = _regions(crops, roi, boxes, frames.is_live)
        pipeline = stack.enter_context(
            Pipeline.open(
                frames, regions, model=model, detector=detector, backend=backend, precision=precision, threads=threads
            )
        )
        pipeline.on_progress = stack.enter_context(Watchdog()).feed
        _stop_on_signals(pipeline)
        display = stack.enter_context(RunDisplay(pipeline, owns_stdout=jsonl != "-"))
        outputs: list[Output] = []
        if jsonl is not None:
            outputs.append(stack.enter_context(JsonLines(None if jsonl == "-" else Path(jsonl), pipeline.stopping)))
        if save is not None:
            outputs.append(stack.enter_context(VideoFile(save, frames.fps, frames.is_live)))
        if view:
            page = stack.enter_context(
                LiveView(view_address or DEFAULT_ADDRESS, pipeline.times, str(pipeline.classifier.backend))
            )
            outputs.append(page)
            note(f"Live view: {page.url}")
        for event in pipeline:
            for output in (*outputs, display):
                output.write(event)
            if isinstance(event, FrameResult) and pipeline.times.frames == max_frames:
                pipeline.stopping.set()
    raise typer.Exit(int(display.problems > 0))


def _stop_on_signals(pipeline: "Pipeline") -> None:
    """The first signal ends the loop between frames, so that outputs are whole. A second one does not wait."""

    def stop(number: int, _: object) -> None:
        if pipeline.stopping.is_set():
            sys.exit(128 + number)
        pipeline.stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _refuse_overwriting(inputs: tuple[str | None, ...], outputs: tuple[str | Path | None, ...]) -> None:
    taken = [os.path.realpath(name) for name in inputs if name not in (None, "-") and name]
    for name in outputs:
        if name is not None and name != "-":
            if os.path.realpath(name) in taken:
                raise InputError(
                    f"{name} is also an input or another output, and would be overwritten. Choose another name."
                )
            taken.append(os.path.realpath(name))


def _demo(loop: bool, paced: bool) -> "Source":
    from edgecaps.data.drawn.drive import FPS, Drive
    from edgecaps.runtime.sources.recorded import Frames

    drive = Drive()
    numbers = itertools.cycle(range(drive.frames)) if loop else range(drive.frames)
    return Frames(map(drive.frame, numbers), FPS, paced)


def _source(source: str | None, camera: str | None, size: str, wait: bool) -> "Source":
    from edgecaps.runtime.sources.choice import open_source

    if not (wanted := re.fullmatch(r"([1-9]\d{1,4})[xX](\d{2,5})", size)):
        raise InputError(f"--size is {size!r}. Write it as WIDTHxHEIGHT, such as 1280x720.")
    address = int(camera) if camera and re.fullmatch(r"\d{1,6}", camera) else camera or source or ""
    return open_source(address, (int(wanted[1]), int(wanted[2])), wait)


def _regions(crops: bool, rois: list[str] | None, boxes: str | None, is_live: bool) -> "Regions | None":
    from edgecaps.runtime.regions import FixedRegions, WholeFrame
    from edgecaps.runtime.sources.upstream import BoxFile, BoxStream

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
    if boxes != "-" and not Path(boxes).is_fifo():
        return BoxFile(Path(boxes))
    # Not sys.stdin: Python aborts at exit if a thread is still blocked reading that object.
    lines = open(0 if boxes == "-" else boxes, encoding="utf-8-sig", closefd=boxes != "-")  # noqa: SIM115
    return BoxStream(lines, is_live, "stdin" if boxes == "-" else boxes)
