"""Classify crops, find signs in frames and follow them through a stream. PyTorch is not needed."""

from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector
from edgecaps.runtime.events import (
    Event,
    FrameResult,
    Header,
    HealthEvent,
    LimitEvent,
    PassedEvent,
    Problem,
    Sign,
    SignEvent,
)
from edgecaps.runtime.log_lines import json_schema, read_log
from edgecaps.runtime.pipeline import Pipeline
from edgecaps.runtime.predictions import Candidate, Prediction
from edgecaps.runtime.recogniser import Recogniser
from edgecaps.runtime.sources.recorded import Frames

__all__ = [
    "Candidate",
    "Classifier",
    "Detector",
    "Event",
    "FrameResult",
    "Frames",
    "Header",
    "HealthEvent",
    "LimitEvent",
    "PassedEvent",
    "Pipeline",
    "Prediction",
    "Problem",
    "Recogniser",
    "Sign",
    "SignEvent",
    "json_schema",
    "read_log",
]
