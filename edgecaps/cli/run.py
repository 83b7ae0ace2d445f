"""edgecaps run"""

import itertools
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlencode

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import stderr
from edgecaps.core.errors import InputError

if TYPE_CHECKING:
    from edgecaps.runtime import Pipeline
    from edgecaps.runtime.regions import Regions
    from edgecaps.runtime.sources.base import Source

_DEFAULT_VIEW_ADDRESS = "127.0.0.1:8765"
_STANDARD_STREAM = "-"
_SOURCES, _REGIONS, _OUTPUTS = "Sources", "What to classify (by default, what the detector finds)", "Outputs"
_LIMIT = "The speed limit in force"


def _option(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", help="Videos, images, folders of them, URLs, ros:/TOPIC or GStreamer pipelines."
        ),
    ] = None,
    camera: Annotated[
        list[str] | None, _option(_SOURCES, metavar="N", help="A camera's index, /dev path or csi:N; may be repeated.")
    ] = None,
    demo: Annotated[bool, _option(_SOURCES, "--demo", help="Play a drawn drive.")] = False,
    loop: Annotated[bool, _option(_SOURCES, "--loop", help="Repeat the demo until it is stopped.")] = False,
    size: Annotated[str, _option(_SOURCES, metavar="WxH", help="The size to ask of a camera.")] = "1280x720",
    fps: Annotated[float, _option(_SOURCES, min=1, max=1000, help="The rate to ask of a camera.")] = 30,
    rotate: Annotated[
        int, _option(_SOURCES, metavar="90|180|270", show_default=False, help="Turn each frame clockwise.")
    ] = 0,
    flip: Annotated[bool, _option(_SOURCES, "--flip", help="Mirror left and right, after any turn.")] = False,
    wait: Annotated[bool, _option(_SOURCES, "--wait", help="Keep trying a camera that is away at the start.")] = False,
    max_frames: Annotated[
        int | None, _option(_SOURCES, min=1, metavar="N", help="Stop each source after this many frames.")
    ] = None,
    realtime: Annotated[
        bool, _option(_SOURCES, "--realtime", help="Play recordings at their own pace, as --view does.")
    ] = False,
    country: options.Country = None,
    forget_after: Annotated[
        float, _option(_LIMIT, min=1, metavar="SECONDS", help="How long it holds without any sign in view.")
    ] = 300,
    search: Annotated[
        Literal["auto", "full", "graph"],
        _option(_REGIONS, help="full searches all of every frame, and graph uses the exported frame graph."),
    ] = "auto",
    crops: Annotated[bool, _option(_REGIONS, "--crops", help="Each frame is one crop.")] = False,
    roi: Annotated[
        list[str] | None, _option(_REGIONS, metavar="X,Y,W,H", help="A fixed region; may be repeated.")
    ] = None,
    boxes: Annotated[
        str | None, _option(_REGIONS, metavar="FILE", help="An upstream detector's boxes; - is stdin.")
    ] = None,
    jsonl: Annotated[
        str | None, _option(_OUTPUTS, metavar="FILE", help="Write every event as a JSON line; - is stdout.")
    ] = None,
    save: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write an annotated video.")
    ] = None,
    csv: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write one row for each sign.")
    ] = None,
    thumbnails: Annotated[
        Path | None, _option(_OUTPUTS, metavar="DIR", file_okay=False, help="Write each sign's best crop.")
    ] = None,
    view: Annotated[bool, _option(_OUTPUTS, "--view", help="Serve a live page.")] = False,
    view_address: Annotated[
        str | None,
        _option(_OUTPUTS, metavar="HOST:PORT", help="Where to serve it.", show_default=_DEFAULT_VIEW_ADDRESS),
    ] = None,
    can: Annotated[
        str | None,
        _option(_OUTPUTS, metavar="INTERFACE:CHANNEL", help="Send the limit on CAN, such as socketcan:can0."),
    ] = None,
    can_ids: Annotated[
        str | None, _option(_OUTPUTS, metavar="LIMIT,SIGN", help="Its two identifiers.", show_default="0x4E0,0x4E1")
    ] = None,
    can_bitrate: Annotated[
        int | None, _option(_OUTPUTS, metavar="BIT/S", help="For adapters that are set when opened, such as slcan.")
    ] = None,
    ros: Annotated[bool, _option(_OUTPUTS, "--ros", help="Publish detections, the limit and health on ROS 2.")] = False,
    threshold: options.Threshold = None,
    model: options.Model = None,
    detector: options.DetectorFolder = None,
    backend: options.Backend = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    """Find and classify the signs in cameras, videos or folders."""
    options.limit_threads(threads)
    from edgecaps.cli.run_display import RunDisplay
    from edgecaps.core.cores import thread_count
    from edgecaps.core.overwriting import refuse_overwriting
    from edgecaps.runtime import Pipeline
    from edgecaps.runtime.outputs.choice import open_outputs, sign_table, video_paths
    from edgecaps.runtime.sources.choice import SourceSettings
    from edgecaps.runtime.sources.clips import open_sources
    from edgecaps.runtime.watchdog import Watchdog

    addresses = _addresses(sources or (), camera or (), demo)
    if [crops, bool(roi), boxes is not None, detector is not None].count(True) > 1:
        raise InputError("Give at most one of --crops, --roi, --boxes and --detector.")
    if loop and not demo:
        raise InputError("--loop repeats the demo. Add --demo, or leave it out.")
    log_path = None if jsonl in (None, _STANDARD_STREAM) else Path(str(jsonl))
    view_address = view_address or (_DEFAULT_VIEW_ADDRESS if view else None)
    bus = _can_address(can, can_ids, can_bitrate)
    targets = {"jsonl": jsonl, "save": save, "view": view_address, "can": bus, "ros": "edgecaps" if ros else None}
    settings = SourceSettings(_size(size), fps, wait, threads)

    with ExitStack() as stack:
        opened = open_sources(addresses, settings, stack) or [_demo(loop)]
        refuse_overwriting(
            outputs=[log_path, csv, *(video_paths(save, len(opened)) if save else ())],
            inputs=[
                *(source.name for source in opened if not source.is_live),
                *("/dev/stdin" if boxes == _STANDARD_STREAM else boxes, model, detector, country),
            ],
        )
        is_paced = realtime or view_address is not None or (demo and (stderr.is_terminal or ros or can is not None))
        # Clips share out the cores better than one network's threads do. A bus must hear one drive at a time.
        in_order = is_paced or ros or can is not None or any(source.is_live for source in opened)
        at_once = 1 if in_order else min(len(opened), thread_count(threads))
        pipeline = Pipeline.open(
            opened,
            _regions(crops, roi, boxes, opened[0]),
            model=model,
            detector=detector,
            backend=backend,
            precision=precision,
            threads=threads if at_once == 1 else 1,
            threshold=threshold,
            clips_at_once=at_once,
            rotate=rotate,
            flip=flip,
            max_frames=max_frames,
            realtime=is_paced,
            country=country,
            forget_after_s=forget_after,
            search=search,
        )
        stack.enter_context(pipeline)
        pipeline.on_progress = stack.enter_context(Watchdog()).feed
        _stop_on_signals(pipeline)
        display = RunDisplay(pipeline, owns_stdout=jsonl != _STANDARD_STREAM)
        stack.callback(display.show_summary)
        with open_outputs(pipeline, targets, display, *sign_table(pipeline, csv, thumbnails)) as outputs:
            for event in pipeline:
                outputs.write(event)
    raise typer.Exit(int(outputs.problems > 0))


def _addresses(sources: Sequence[str], cameras: Sequence[str], demo: bool) -> list[str | int]:
    addresses = [*sources, *(int(name) if re.fullmatch(r"\d{1,6}", name) else name for name in cameras)]
    if not addresses and not demo and (named := os.environ.get("EDGECAPS_SOURCE")):
        addresses = [line for line in named.splitlines() if line.strip()]  # these do not show in the process list
    if bool(addresses) == demo:
        raise InputError("Give either sources and cameras (SOURCE, --camera N), or --demo.")
    return addresses


def _can_address(bus: str | None, ids: str | None, bitrate: int | None) -> str | None:
    settings = urlencode({key: value for key, value in (("ids", ids), ("bitrate", bitrate)) if value is not None})
    if settings and bus is None:
        raise InputError("--can-ids and --can-bitrate are for --can. Add it, or leave them out.")
    return f"{bus}?{settings}" if settings else bus


def _size(text: str) -> tuple[int, int]:
    if not (wanted := re.fullmatch(r"([1-9]\d{1,4})[xX](\d{2,5})", text)):
        raise InputError(f"--size is {text!r}. Write it as WIDTHxHEIGHT, such as 1280x720.")
    return int(wanted[1]), int(wanted[2])


def _stop_on_signals(pipeline: "Pipeline") -> None:
    """The first signal ends the loop between frames, so that outputs are whole. A second one does not wait."""

    def stop(number: int, _: object) -> None:
        if pipeline.stopping.is_set():
            sys.exit(128 + number)
        pipeline.stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _demo(loop: bool) -> "Source":
    from edgecaps.data.drawn.drive import FPS, Drive
    from edgecaps.runtime import Frames

    drive = Drive.demo()
    numbers = itertools.cycle(range(drive.frames)) if loop else range(drive.frames)
    return Frames(map(drive.frame, numbers), FPS, name="demo")


def _regions(crops: bool, rois: list[str] | None, boxes: str | None, source: "Source") -> "Regions | None":
    from edgecaps.runtime.regions import FixedRegions, WholeFrame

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
    from edgecaps.runtime.sources.upstream import BoxFile, BoxStream

    is_stdin = boxes == _STANDARD_STREAM
    if not is_stdin and not Path(boxes).is_fifo():
        return BoxFile(Path(boxes), source)
    # Not sys.stdin: Python aborts at exit if a thread is still blocked reading that object.
    lines = open(0 if is_stdin else boxes, encoding="utf-8-sig", closefd=not is_stdin)  # noqa: SIM115
    return BoxStream(lines, source, "stdin" if is_stdin else boxes)
