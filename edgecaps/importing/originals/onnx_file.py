"""A network in an ONNX file."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx.external_data_helper import load_external_data_for_model, uses_external_data

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import EdgecapsError, InputError
from edgecaps.core.onnx.sessions import quiet_session
from edgecaps.importing.inputs import CHANNELS, InputForm, checked_size
from edgecaps.importing.originals.base import Original, first_line
from edgecaps.importing.static_graph import first_output_alone, graph_input, with_input_shape

MAX_FILE_BYTES = 2**30


def from_file(path: Path, input_hw: tuple[int, int] | None) -> Original:
    try:
        model = _load(path)
        value = graph_input(model)
        # An open size is a name, a zero or -1.
        sizes = [max(size.dim_value, 0) or None for size in value.type.tensor_type.shape.dim]
        form = _input_form(path, value, sizes, input_hw)
        model = with_input_shape(model, sizes)
        session = quiet_session(model.SerializeToString())
    except EdgecapsError:
        raise
    except Exception as error:  # protobuf, onnx and ONNX Runtime each have errors of their own
        raise InputError(
            f"{path} is not an ONNX network that runs ({first_line(error)}). Write it with torch.onnx.export, and "
            "keep its .data file beside it. A checkpoint of PyTorch goes through edgecaps.import_model."
        ) from error

    def run(batch: Floats) -> Floats:
        return np.asarray(session.run(None, {value.name: batch})[0])

    try:
        run(np.ones(form.shape, np.float32))
    except Exception as error:
        raise InputError(
            f"{path} fails on an input of the shape {form.shape} ({first_line(error)}). Give the size that it was "
            "trained on, as --size or input_hw."
        ) from error
    return Original(model, form, run, takes_any_batch=sizes[0] is None)


def _load(path: Path) -> onnx.ModelProto:
    """Weights in other files count towards the limit before they are read."""
    if not path.is_file():
        raise InputError(f"{path} is no file. Give the network as ONNX.")
    size_bytes = path.stat().st_size
    _check_size(path, size_bytes)
    model = first_output_alone(onnx.load(path, format="protobuf", load_external_data=False))
    tensors = [*model.graph.initializer, *(attribute.t for node in model.graph.node for attribute in node.attribute)]
    for tensor in filter(uses_external_data, tensors):
        size_bytes += math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    _check_size(path, size_bytes)
    load_external_data_for_model(model, str(path.parent))
    return model


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"{path} has {size_bytes // 2**20:,} MB with its weights, and the limit is {MAX_FILE_BYTES // 2**20:,} MB. "
            "Import a smaller network."
        )


def _input_form(
    path: Path, value: onnx.ValueInfoProto, sizes: list[int | None], input_hw: tuple[int, int] | None
) -> InputForm:
    element = value.type.tensor_type.elem_type
    if element != onnx.TensorProto.FLOAT or len(sizes) != 4 or not {sizes[1], sizes[3]} & set(CHANNELS):
        raise InputError(
            f"{path} takes {onnx.TensorProto.DataType.Name(element).lower()} of the shape {sizes}. Export it for "
            "float32 images with three channels or one, which may come first or last."
        )
    has_channels_last = sizes[1] not in CHANNELS
    channels, height, width = (sizes[3], sizes[1], sizes[2]) if has_channels_last else sizes[1:]
    if height and width:
        if input_hw not in (None, (height, width)):
            raise InputError(f"{path} takes {width}x{height} pixels, and not the size given. Leave that out.")
        input_hw = height, width
    assert channels is not None
    return InputForm(sizes[0] or 1, channels, checked_size(input_hw), has_channels_last)
