"""Classify crops, find signs in frames and follow them through a stream. PyTorch is not needed.

Each public name is loaded when it is first used, so that a camera's process starts without the networks' libraries.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgecaps.runtime.drive.drive import Drive
    from edgecaps.runtime.events import (
        Event,
        FrameResult,
        Header,
        HealthEvent,
        IgnoredEvent,
        LimitEvent,
        Motion,
        OverLimitEvent,
        PassedEvent,
        Problem,
        Sign,
        SignEvent,
    )
    from edgecaps.runtime.pipeline.pipeline import Pipeline
    from edgecaps.runtime.predictions import Candidate, Prediction
    from edgecaps.runtime.recognition.classifier import Classifier
    from edgecaps.runtime.recognition.detector import Detector
    from edgecaps.runtime.recognition.recogniser import Recogniser
    from edgecaps.runtime.recognition.signs import Signs
    from edgecaps.runtime.run_log import json_schema, read_log
    from edgecaps.runtime.sources.recorded import Frames

__all__ = [
    "Candidate",
    "Classifier",
    "Detector",
    "Drive",
    "Event",
    "FrameResult",
    "Frames",
    "Header",
    "HealthEvent",
    "IgnoredEvent",
    "LimitEvent",
    "Motion",
    "OverLimitEvent",
    "PassedEvent",
    "Pipeline",
    "Prediction",
    "Problem",
    "Recogniser",
    "Sign",
    "SignEvent",
    "Signs",
    "json_schema",
    "read_log",
]
_HOMES = {
    "drive.drive": ("Drive",),
    "run_log": ("json_schema", "read_log"),
    "pipeline.pipeline": ("Pipeline",),
    "predictions": ("Candidate", "Prediction"),
    "recognition.classifier": ("Classifier",),
    "recognition.detector": ("Detector",),
    "recognition.recogniser": ("Recogniser",),
    "recognition.signs": ("Signs",),
    "sources.recorded": ("Frames",),
}
"""All other names are in `events`."""


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'edgecaps.runtime' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), "events")
    return getattr(importlib.import_module(f"edgecaps.runtime.{home}"), name)


def __dir__() -> list[str]:
    return __all__
