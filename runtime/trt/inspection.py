"""Which precision each convolution of a built engine really runs in, from the engine inspector's JSON."""

import json
import re
from typing import Any

from edgecaps.core.architecture import INPUT, Architecture, Conv
from edgecaps.core.errors import GateError
from edgecaps.core.folder import Precision

NOT_REPORTED = "not reported"
_SPELLINGS = {"int8": r"\bint8\b", "fp16": r"\b(fp16|half)\b", "fp32": r"\b(fp32|float)\b"}


def layer_precisions(information: str, architecture: Architecture, wanted: Precision) -> dict[str, str]:
    """The precision of each convolution. Raises if the engine is not what was asked for."""
    layers = [layer for layer in json.loads(information)["Layers"] if isinstance(layer, dict)]
    found, downgraded = {}, []
    for conv in architecture.convolutions():
        seen = {_precision(layer) for layer in layers if conv.node_name in _onnx_nodes(layer)}
        # Layers that only reformat its input name the convolution too, so the lowest precision is its own.
        found[conv.name] = next((precision for precision in _SPELLINGS if precision in seen), NOT_REPORTED)
        if found[conv.name] not in (wanted, NOT_REPORTED) and not _reads_pixels(conv):
            downgraded.append(f"{conv.name} in {found[conv.name]}")
    if not downgraded and not any(_precision(layer) == wanted for layer in layers):
        downgraded = [f"no layer in {wanted}"]
    if downgraded:
        raise GateError(
            f"The {wanted} engine runs {', '.join(downgraded)}, so it is not what was asked for. "
            "Use another --precision on this GPU."
        )
    return found


def _reads_pixels(conv: Conv) -> bool:
    """Three channels do not fill a tensor core, so TensorRT may rightly keep such a layer in floating point."""
    return conv.sources == (INPUT,)


def _onnx_nodes(layer: dict[str, Any]) -> set[str]:
    return {*re.findall(r"\[ONNX Layer: (.*?)\]", layer.get("Metadata", "")), *layer.get("Name", "").split(" + ")}


def _precision(layer: dict[str, Any]) -> str:
    """That of its first input, under a key that depends on the TensorRT version."""
    first = (layer.get("Inputs") or [{}])[0]
    text = first.get("Datatype") or first.get("Format/Datatype", "")
    return next((name for name, pattern in _SPELLINGS.items() if re.search(pattern, text, re.IGNORECASE)), NOT_REPORTED)
