"""Failures that a user can put right. Any other exception is a bug in edgecaps."""

import importlib
from types import ModuleType

_PACKAGES = {"cuda": "cuda-bindings", "resvg_py": "resvg-py"}
"""The names under which modules are installed, where those differ."""


class EdgecapsError(Exception):
    """The message names the cause and the remedy, and is shown without a traceback."""


class InputError(EdgecapsError):
    """An image, video, camera, table or option cannot be used."""


class ModelError(EdgecapsError):
    """A model folder is missing, damaged, or lacks what was asked for."""


class ModelChangedError(ModelError):
    """An export replaced a model's files while they were being read."""


class OutputError(EdgecapsError):
    """A log, a video or another output cannot be written."""


class BackendError(EdgecapsError):
    """A backend is unavailable here, or failed."""


class GateError(EdgecapsError):
    """A graph or an engine is not faithful to its source."""


class TrainingError(EdgecapsError):
    """Training cannot start or go on."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BackendError(
            f"{purpose} needs {_PACKAGES.get(top := module.split('.')[0], top)}, which cannot be imported ({error}). "
            f"In the edgecaps checkout, run: pip install '.[{extra}]'"
        ) from error
