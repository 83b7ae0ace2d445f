"""From what a user asked for to outputs."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecaps.core.errors import InputError
from edgecaps.runtime.can_link import CanLink
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.can_bus import CanBus
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.runtime.outputs.files.geojson import GeoJson
from edgecaps.runtime.outputs.files.jsonl import JsonLines, LogSettings, describe_run
from edgecaps.runtime.outputs.files.sign_table import SignTable
from edgecaps.runtime.outputs.files.state_file import StateFile
from edgecaps.runtime.outputs.files.video import Videos, VideoTarget, video_paths
from edgecaps.runtime.outputs.ros import RosPublisher
from edgecaps.runtime.outputs.status import StatusBoard
from edgecaps.runtime.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputSettings:
    log: LogSettings | None = None
    video: Path | None = None
    table: Path | None = None
    thumbnails: Path | None = None
    geojson: Path | None = None
    view_address: str | None = None
    view_stays: bool = False
    """Whether the live page is served on after the run, until the process ends."""
    can: CanLink | None = None
    ros_node: str | None = None
    state: Path | None = None

    @property
    def has_a_bus(self) -> bool:
        return self.can is not None or self.ros_node is not None

    def files(self, sources: int) -> list[Path]:
        """Return the files that a run on that many sources writes."""
        videos = video_paths(self.video, sources) if self.video else []
        log = self.log.path if self.log else None
        return [path for path in (log, self.table, self.geojson, self.state, *videos) if path]


def open_outputs(pipeline: Pipeline, settings: OutputSettings, *own: Output[Any]) -> Outputs:
    """Start the outputs, along with any of the caller's own. Give each of the pipeline's events to the result."""
    with ExitStack() as stack:
        opened = [stack.enter_context(output) for output in _open_each(pipeline, settings)]
        stack.pop_all()
    outputs = Outputs([*opened, *own], pipeline.stopping, pipeline.is_live, settings.has_a_bus)
    pipeline.on_source_end = outputs.end_source
    pipeline.on_turn = outputs.turn
    return outputs


def _open_each(pipeline: Pipeline, settings: OutputSettings) -> Iterator[Output[Any]]:
    live_drive = 0 if pipeline.is_live else None
    if settings.log is not None:
        yield JsonLines(settings.log, describe_run(pipeline.recogniser, pipeline.rules), keep_earlier=pipeline.is_live)
    if settings.table or settings.thumbnails:
        has_outcomes = pipeline.regions is None or pipeline.regions.are_tight
        yield SignTable(settings.table, settings.thumbnails, pipeline.is_live, has_outcomes)
    if settings.geojson is not None:
        yield GeoJson(settings.geojson, pipeline.rules, pipeline.is_live)
    if settings.video is not None:
        yield from _videos(pipeline, settings.video)
    if settings.view_address is not None:
        from edgecaps.runtime.outputs.view.output import LiveView
        from edgecaps.runtime.outputs.view.state import ViewState

        view = LiveView(settings.view_address, ViewState(pipeline, StatusBoard(live_drive)), settings.view_stays)
        log.info("Live view: %s", view.url)
        yield view
    if settings.can is not None:
        yield CanBus(settings.can, StatusBoard(live_drive))
    if settings.ros_node is not None:
        yield RosPublisher(settings.ros_node, StatusBoard(live_drive))
    if settings.state is not None:  # last, since opening it uses up the stored limit
        if not pipeline.has_one_drive:
            raise InputError("--state is one drive's, and there are several clips. Give one, or add --one-drive.")
        yield StateFile(settings.state, pipeline.drive, pipeline.is_live)


def _videos(pipeline: Pipeline, path: Path) -> Iterator[Videos]:
    """Sources that play at the same time get a writer each, and those that follow each other share one."""
    paths = video_paths(path, len(pipeline.sources))
    for lane in pipeline.lanes():
        yield Videos({pipeline.names[at]: VideoTarget(paths[at], pipeline.sources[at]) for at in lane})
