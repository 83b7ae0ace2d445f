"""A user's own network, as the data that `model.json` keeps under "architecture"."""

import json
from pathlib import Path

from pydantic import ValidationError

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import read_lines
from edgecaps.core.model.architecture import INPUT, Architecture, BoxHead, CapsuleHead, Conv, first_problem

_LARGEST_INPUT_PX, _MOST_MACS = 256, 2 * 10**10
"""The paper's widest network takes a tenth of these multiply-accumulates."""
_RESERVED = (INPUT, "scores", "pixels_bgr")


def read_architecture(path: Path) -> Architecture:
    """Return the classifier in a JSON file, which may also be a whole `model.json`. Raises InputError."""
    try:
        fields = json.loads("\n".join(read_lines(path)))
        architecture = Architecture.model_validate(
            fields.get("architecture", fields) if isinstance(fields, dict) else fields
        )
        _check(architecture)
    except ValidationError as error:
        problem = first_problem(error)
        raise InputError(
            f"{path} is not an architecture ({problem}). Start from examples/small-capsnet.json."
        ) from error
    except ValueError as error:
        raise InputError(f"{path} is not a usable architecture: {error}. Correct it.") from error
    return architecture


def _check(architecture: Architecture) -> None:
    head, (height, width), shapes = architecture.head, architecture.input_hw, architecture.shapes()
    names = [layer.name for layer in architecture.layers]
    if isinstance(head, BoxHead) or architecture.name in ("detector", "mounting"):
        raise ValueError("it must be a classifier, with a head of capsules or a linear one, under a name of its own")
    if height != width or height > _LARGEST_INPUT_PX:
        raise ValueError(f"its input must be a square of at most {_LARGEST_INPUT_PX} px")
    for layer in architecture.layers:
        if names.count(layer.name) > 1 or layer.name in _RESERVED or not layer.name.isidentifier():
            raise ValueError(f"the layer {layer.name!r} needs a name of its own, in letters, digits and underscores")
        if len({shapes[source][1:] for source in layer.sources}) > 1:
            raise ValueError(f"the layer {layer.name} joins maps of different sizes")
        if min(shapes[layer.name]) < 1 or (isinstance(layer, Conv) and layer.padding < 0):
            raise ValueError(f"the layer {layer.name} has a kernel larger than its input, or a negative padding")
    if unread := set(names[:-1]) - {source for layer in architecture.layers for source in layer.sources}:
        raise ValueError(f"nothing reads the layer {min(unread)}")
    if isinstance(head, CapsuleHead) and architecture.features() % head.primary_values:
        raise ValueError(f"its last layer's {architecture.features()} values do not divide into primary capsules")
    if architecture.macs() > _MOST_MACS:
        raise ValueError(f"it takes {architecture.macs():,} multiply-accumulates, over the limit of {_MOST_MACS:,}")
