"""Which precision each convolution of a built engine really runs in, from the engine inspector's JSON.

What the inspector reports differs between versions, and may be nothing. Only a report of another precision is a fault.
"""

import json
import re
from typing import Any

from edgecaps.core.errors import GateError
from edgecaps.core.model.architecture import INPUT, Conv, Outline
from edgecaps.core.model.folder import Precision

Layer = dict[str, Any]

NOT_REPORTED = "not reported"
_SPELLINGS = {"int8": r"int8|(?<![a-z])i8", "fp16": r"fp16|half|(?<![a-z])f16|_h\d{3}", "fp32": r"fp32|float|f32"}
"""As formats, weight types and tactic names spell them, the lowest precision first."""
_CONVOLVES = re.compile("conv|correlation|gemm", re.IGNORECASE)
"""Layer types that do a convolution's arithmetic. Those that reformat or quantise its input bear its name too."""


def layer_precisions(information: str, outline: Outline, wanted: Precision) -> dict[str, str]:
    """Return the precision of each convolution. Raises GateError if the report shows another than was asked for."""
    layers, convolutions = _layers(information), outline.convolutions()
    found = {
        conv.name: _precision([layer for layer in layers if conv.node_name in _onnx_nodes(layer)], wanted)
        for conv in convolutions
    }
    downgraded = [
        f"{conv.name} in {found[conv.name]}"
        for conv in convolutions
        if found[conv.name] not in (wanted, NOT_REPORTED) and not _reads_pixels(conv)
    ]
    if set(found.values()) == {NOT_REPORTED}:  # no layer bears our names, so only the engine as a whole can be judged
        unnamed = [_lowest(layer) for layer in layers if "conv" in str(layer.get("LayerType")).lower()]
        if len(unnamed) >= len(convolutions) and not {wanted, NOT_REPORTED} & set(unnamed):
            downgraded = [f"no convolution in {wanted}"]
    if downgraded:
        raise GateError(
            f"The {wanted} engine runs {', '.join(downgraded)}, so it is not what was asked for. "
            "Use another --precision on this GPU."
        )
    return found


def _layers(information: str) -> list[Layer]:
    try:
        return [layer for layer in json.loads(information)["Layers"] if isinstance(layer, dict)]
    except (ValueError, KeyError, TypeError):
        return []


def _reads_pixels(conv: Conv) -> bool:
    """Three channels do not fill a tensor core, so TensorRT may rightly keep such a layer in floating point."""
    return conv.sources == (INPUT,)


def _onnx_nodes(layer: Layer) -> set[str]:
    named = re.findall(r"\[ONNX Layer: (.*?)\]", layer.get("Metadata") or "")
    return {*named, *re.split(r" \+ | \|\| ", layer.get("Name") or "")}


def _precision(layers: list[Layer], wanted: Precision) -> str:
    """Return the precision of the one convolution that these layers of the engine carry out."""
    if any(_lowest(layer) == wanted for layer in layers):
        return wanted
    computing = [layer for layer in layers if _CONVOLVES.search(layer.get("LayerType") or "conv")]
    return next((seen for seen in map(_lowest, computing) if seen != NOT_REPORTED), NOT_REPORTED)


def _lowest(layer: Layer) -> str:
    """Return the lowest precision that a layer's first input, weights or kernel shows. Sums may use a higher one."""
    first, weights = (layer.get("Inputs") or [{}])[0], layer.get("Weights") or {}
    shown = (first.get("Datatype"), first.get("Format/Datatype"), weights.get("Type"), layer.get("TacticName"))
    text = " ".join(filter(None, shown))
    return next((name for name, pattern in _SPELLINGS.items() if re.search(pattern, text, re.IGNORECASE)), NOT_REPORTED)
