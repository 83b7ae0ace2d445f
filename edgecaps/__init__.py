"""Capsule networks for traffic signs, from PyTorch to TensorRT and the camera.

Each public name is loaded when it is first used, so importing the package costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgecaps.core.errors import (
        BackendError,
        EdgecapsError,
        GateError,
        InputError,
        ModelError,
        OutputError,
        TrainingError,
    )
    from edgecaps.evaluation.comparison import Comparison
    from edgecaps.evaluation.crops import CropResults
    from edgecaps.evaluation.drives.score import DriveScore
    from edgecaps.evaluation.scenes import SceneResult
    from edgecaps.importing.importer import ImportResult, import_model
    from edgecaps.jobs.benchmarking import bench_model
    from edgecaps.jobs.evaluating import evaluate_model
    from edgecaps.jobs.exporting import ExportResult, export_model
    from edgecaps.jobs.training import TrainResult, train_model
    from edgecaps.runtime import (
        Classifier,
        Drive,
        Event,
        FrameResult,
        Frames,
        HealthEvent,
        IgnoredEvent,
        LimitEvent,
        OverLimitEvent,
        PassedEvent,
        Pipeline,
        Prediction,
        Problem,
        Recogniser,
        Sign,
        SignEvent,
        Signs,
        read_log,
    )

__version__ = "0.4.0"
__all__ = [
    "BackendError",
    "Classifier",
    "Comparison",
    "CropResults",
    "Drive",
    "DriveScore",
    "EdgecapsError",
    "Event",
    "ExportResult",
    "FrameResult",
    "Frames",
    "GateError",
    "HealthEvent",
    "IgnoredEvent",
    "ImportResult",
    "InputError",
    "LimitEvent",
    "ModelError",
    "OutputError",
    "OverLimitEvent",
    "PassedEvent",
    "Pipeline",
    "Prediction",
    "Problem",
    "Recogniser",
    "SceneResult",
    "Sign",
    "SignEvent",
    "Signs",
    "TrainResult",
    "TrainingError",
    "bench_model",
    "evaluate_model",
    "export_model",
    "import_model",
    "read_log",
    "train_model",
]
_HOMES = {
    "evaluation.comparison": ("Comparison",),
    "evaluation.crops": ("CropResults",),
    "evaluation.drives.score": ("DriveScore",),
    "evaluation.scenes": ("SceneResult",),
    "importing.importer": ("ImportResult", "import_model"),
    "jobs.benchmarking": ("bench_model",),
    "jobs.evaluating": ("evaluate_model",),
    "jobs.exporting": ("ExportResult", "export_model"),
    "jobs.training": ("TrainResult", "train_model"),
}
"""The errors are in `core.errors`, and all other names in `runtime`."""


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'edgecaps' has no attribute {name!r}")
    usual_home = "core.errors" if name.endswith("Error") else "runtime"
    home = next((module for module, names in _HOMES.items() if name in names), usual_home)
    return getattr(importlib.import_module(f"edgecaps.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
