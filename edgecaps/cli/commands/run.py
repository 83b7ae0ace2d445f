"""edgecaps run"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgecaps.cli import options
from edgecaps.cli.options import LIMIT
from edgecaps.cli.signals import stop_on_signals
from edgecaps.cli.terminal import note, stderr
from edgecaps.core.errors import InputError

_DEFAULT_VIEW_ADDRESS = "127.0.0.1:8765"
_SOURCES, _REGIONS, _OUTPUTS = "Sources", "What to classify (by default, what the detector finds)", "Outputs"


def _option(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Videos, bags, images, folders of them, URLs, ros:/TOPIC or GStreamer pipelines.",
        ),
    ] = None,
    camera: Annotated[
        list[str] | None, _option(_SOURCES, metavar="N", help="A camera's index, /dev path or csi:N; may be repeated.")
    ] = None,
    demo: Annotated[bool, _option(_SOURCES, "--demo", help="Play a drawn drive.")] = False,
    loop: Annotated[bool, _option(_SOURCES, "--loop", help="Repeat the demo until it is stopped.")] = False,
    topic: options.Topic = None,
    size: Annotated[str, _option(_SOURCES, metavar="WxH", help="The size to ask of a camera.")] = "1280x720",
    fps: Annotated[
        float | None,
        _option(
            _SOURCES, min=1, max=1000, help="The rate to ask of a camera, or that of a bare stream.", show_default="30"
        ),
    ] = None,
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
    one_drive: Annotated[
        bool, _option(_SOURCES, "--one-drive", help="Join a dash camera's clips into one drive, by their stamps.")
    ] = False,
    country: options.Country = None,
    vehicle: options.Vehicle = "M1",
    motion: options.Motion = None,
    motion_offset: options.MotionOffset = 0,
    map_limit: options.MapTopic = None,
    fov: options.Fov = None,
    vehicle_dbc: Annotated[
        Path | None, _option(LIMIT, metavar="FILE", help="The vehicle's own DBC file, for its signals on --can.")
    ] = None,
    speed_signal: Annotated[
        str | None, _option(LIMIT, metavar="MESSAGE.SIGNAL", help="Its speed. Add :UNIT if the file lacks it.")
    ] = None,
    yaw_signal: Annotated[
        str | None, _option(LIMIT, metavar="MESSAGE.SIGNAL", help="Its yaw rate. Add :- if right is positive.")
    ] = None,
    map_signal: Annotated[
        str | None, _option(LIMIT, metavar="MESSAGE.SIGNAL", help="The limit by its own map.")
    ] = None,
    state: Annotated[
        Path | None,
        _option(LIMIT, metavar="FILE", dir_okay=False, help="Keep a standing vehicle's limit over a restart."),
    ] = None,
    forget_after: Annotated[
        float,
        _option(
            LIMIT, min=1, metavar="SECONDS", help="How long it holds without a sign. With --motion, 15 m for each."
        ),
    ] = 300,
    search: Annotated[
        Literal["auto", "full", "graph"],
        _option(_REGIONS, help="full searches all of every frame, and graph makes one graph for the whole frame."),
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
    frame_lines: Annotated[
        bool, _option(_OUTPUTS, help="Whether the log has a line for each frame. They are most of its size.")
    ] = True,
    log_max_mb: Annotated[
        float | None,
        _option(_OUTPUTS, min=0.1, metavar="MB", help="Cap the log and its earlier parts, by deleting the oldest."),
    ] = None,
    html: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write a report of the drive, as one page.")
    ] = None,
    save: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write an annotated video.")
    ] = None,
    csv: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write one row for each sign.")
    ] = None,
    geojson: Annotated[
        Path | None, _option(_OUTPUTS, metavar="FILE", dir_okay=False, help="Write the signs and the route for a map.")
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
        str | None,
        _option(
            _OUTPUTS, metavar="LIMIT,SIGN", help="Its two identifiers, of 11 or 29 bits.", show_default="0x4E0,0x4E1"
        ),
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
    from edgecaps.cli import run_settings
    from edgecaps.cli.run_display import RunDisplay
    from edgecaps.core.cores import thread_count
    from edgecaps.core.files.overwriting import refuse_overwriting
    from edgecaps.runtime import Pipeline
    from edgecaps.runtime.can_link import CanLink
    from edgecaps.runtime.drive.limit.rules import load_rules
    from edgecaps.runtime.outputs.base import Output
    from edgecaps.runtime.outputs.choice import OutputSettings, open_outputs
    from edgecaps.runtime.pipeline.watchdog import Watchdog
    from edgecaps.runtime.sources.choice import SourceSettings
    from edgecaps.runtime.sources.clips import open_sources

    addresses = run_settings.addresses(sources or (), camera or (), demo)
    if [crops, bool(roi), boxes is not None, detector is not None].count(True) > 1:
        raise InputError("Give at most one of --crops, --roi, --boxes and --detector.")
    if loop and not demo:
        raise InputError("--loop repeats the demo. Add --demo, or leave it out.")
    if geojson is not None and motion is None:
        raise InputError(
            "--geojson needs the vehicle's positions. Add --motion with GPX, NMEA, gps or a topic of fixes."
        )
    load_rules(country, vehicle)  # a mistake is found before any camera is opened
    bus = run_settings.can_settings(can, can_ids, can_bitrate)
    signals = run_settings.vehicle_signals(motion, vehicle_dbc, speed_signal, yaw_signal, map_signal)
    source_settings = SourceSettings(run_settings.size(size), fps, wait, threads, topic)

    with ExitStack() as stack:
        wanted = OutputSettings(
            log=run_settings.log_settings(jsonl, frame_lines, log_max_mb),
            video=save,
            table=csv,
            thumbnails=thumbnails,
            geojson=geojson,
            view_address=view_address or (_DEFAULT_VIEW_ADDRESS if view else None),
            view_stays=stderr.is_terminal and sys.stdin.isatty(),
            can=None if bus is None else stack.enter_context(CanLink(bus)),
            ros_node="edgecaps" if ros else None,
            state=state,
        )
        on_the_bus = run_settings.open_signals(wanted.can, signals, stack)
        opened = open_sources(addresses, source_settings, stack) or [run_settings.demo(loop)]
        vehicle_motion, vehicle_map = run_settings.open_reporters(motion, map_limit, on_the_bus, opened, stack)
        refuse_overwriting(
            outputs=[*wanted.files(len(opened)), html],
            inputs=[
                *(source.name for source in opened if not source.is_live),
                "/dev/stdin" if boxes == run_settings.STANDARD_STREAM else boxes,
                *(model, detector, country, motion, vehicle_dbc),
            ],
        )
        is_paced = realtime or wanted.view_address is not None or (demo and (stderr.is_terminal or wanted.has_a_bus))
        # Clips share out the cores better than one network's threads do. A bus must hear one drive at a time.
        in_order = is_paced or one_drive or wanted.has_a_bus or any(source.is_live for source in opened)
        at_once = 1 if in_order else min(len(opened), thread_count(threads))
        pipeline = Pipeline.open(
            opened,
            run_settings.regions(crops, roi, boxes, opened[0]),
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
            vehicle=vehicle,
            fov_deg=fov,
            motion=vehicle_motion,
            motion_offset_s=motion_offset,
            map_limit=vehicle_map,
            one_drive=one_drive,
            forget_after_s=forget_after,
            search=search,
        )
        stack.enter_context(pipeline)
        pipeline.on_progress = stack.enter_context(Watchdog()).feed
        stop_on_signals(pipeline.stopping)
        display = RunDisplay(pipeline, owns_stdout=jsonl != run_settings.STANDARD_STREAM)
        stack.callback(display.show_summary)
        own: list[Output[Any]] = [display]
        if html is not None:
            from edgecaps.reports.drive_page import DriveReport

            own.append(DriveReport(html, pipeline))
        with open_outputs(pipeline, wanted, *own) as outputs:
            display.start()
            for event in pipeline:
                outputs.write(event)
        if wanted.view_address is not None and wanted.view_stays and not pipeline.stopping.is_set():
            note("The run has ended. Its page stays up until you press Ctrl-C.")
            pipeline.stopping.wait()
    raise typer.Exit(int(outputs.problems > 0))
