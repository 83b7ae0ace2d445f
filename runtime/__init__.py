"""Classify crops, find signs in frames and follow them through a stream. PyTorch is not needed."""

from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector
from edgecaps.runtime.drive import Drive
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
from edgecaps.runtime.log_lines import json_schema, read_log
from edgecaps.runtime.pipeline import Pipeline
from edgecaps.runtime.predictions import Candidate, Prediction
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.signs import Signs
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
