"""From what a user asked for to outputs."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.runtime.outputs.jsonl import JsonLines
from edgecaps.runtime.outputs.sign_table import SignTable
from edgecaps.runtime.pipeline import Pipeline

STDOUT = "-"

log = logging.getLogger(__name__)


def video_paths(path: Path, sources: int) -> list[Path]:
    """Return the file for each source. With several, drive.mp4 becomes drive-1.mp4, drive-2.mp4 and so on."""
    return [path] if sources == 1 else [path.with_stem(f"{path.stem}-{count}") for count in range(1, sources + 1)]


def _log(target: str, pipeline: Pipeline) -> list[Output[Any]]:
    is_live = any(loop.source.is_live for loop in pipeline.loops)
    return [JsonLines(None if target == STDOUT else Path(target), keep_earlier=is_live)]


def _videos(target: str, pipeline: Pipeline) -> list[Output[Any]]:
    from edgecaps.runtime.outputs.video import VideoFile

    pairs = zip(video_paths(Path(target), len(pipeline.loops)), pipeline.loops, strict=True)
    return [VideoFile(path, loop.source.fps, loop.source.is_live, loop.name) for path, loop in pairs]


def sign_table(pipeline: Pipeline, path: Path | None, thumbnails: Path | None) -> list[Output[Any]]:
    """Return the output for a table of signs, their pictures or both, or nothing if neither is wanted."""
    is_live = any(loop.source.is_live for loop in pipeline.loops)
    return [SignTable(path, thumbnails, keep_earlier=is_live, sorts=not is_live)] if path or thumbnails else []


def _view(address: str, pipeline: Pipeline) -> list[Output[Any]]:
    from edgecaps.runtime.outputs.view import LiveView

    sources = [loop.name for loop in pipeline.loops]
    view = LiveView(address, sources, pipeline.times, str(pipeline.recogniser.classifier.backend))
    log.info("Live view: %s", view.url)
    return [view]


def _can(address: str, pipeline: Pipeline) -> list[Output[Any]]:
    from edgecaps.runtime.outputs.can_bus import CanBus

    return [CanBus(address)]


def _ros(node_name: str, pipeline: Pipeline) -> list[Output[Any]]:
    from edgecaps.runtime.outputs.ros import RosPublisher

    return [RosPublisher(node_name)]


OUTPUTS: dict[str, Callable[[str, Pipeline], list[Output[Any]]]] = {
    "jsonl": _log,
    "save": _videos,
    "view": _view,
    "can": _can,
    "ros": _ros,
}
"""For each kind of output, the function that opens it from its target, such as a file name or an address."""


def open_outputs(pipeline: Pipeline, targets: Mapping[str, str | Path | None], *own: Output[Any]) -> Outputs:
    """Start the outputs that `targets` names by their keys in `OUTPUTS`, along with any of the caller's own."""
    with ExitStack() as stack:
        opened = [
            stack.enter_context(output)
            for kind, target in targets.items()
            if target is not None
            for output in OUTPUTS[kind](str(target), pipeline)
        ]
        stack.pop_all()
    return Outputs([*opened, *own], pipeline.stopping)
