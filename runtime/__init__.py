"""Classify crops, find signs in frames and follow them through a stream. PyTorch is not needed."""

from edgecaps.runtime.classifier import Classifier
from edgecaps.runtime.detector import Detector
from edgecaps.runtime.events import FrameResult, HealthEvent, Problem, Sign, SignEvent
from edgecaps.runtime.pipeline import Pipeline
from edgecaps.runtime.predictions import Candidate, Prediction

__all__ = [
    "Candidate",
    "Classifier",
    "Detector",
    "FrameResult",
    "HealthEvent",
    "Pipeline",
    "Prediction",
    "Problem",
    "Sign",
    "SignEvent",
]
