"""A user's network as an ONNX model, with a way to ask the original for its answers."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import InputError, ModelError, require
from edgecaps.core.onnx.sessions import cpu_session
from edgecaps.importing.static_graph import Shape, first_output_alone, graph_input

MAX_FILE_BYTES = 2**30
_SIDES_PX = (8, 512)
_FATAL = 4
"""ONNX Runtime's highest level of logging."""


class Original(NamedTuple):
    model: onnx.ModelProto
    input_shape: Shape
    """(batch, channel, height, width), where the batch is 1 unless the file fixes another."""
    run: Callable[[Floats], Floats]
    """It gives the first output."""
    takes_any_batch: bool


def from_file(path: Path, input_hw: tuple[int, int] | None) -> Original:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is no file of up to {MAX_FILE_BYTES // 2**20} MB. Give the network as ONNX.")
    try:
        model = first_output_alone(onnx.load(path, format="protobuf"))
        session = cpu_session(model.SerializeToString())
    except Exception as error:  # protobuf, onnx and ONNX Runtime each have errors of their own
        raise InputError(
            f"{path} is not an ONNX network that runs ({_first_line(error)}). Write it with torch.onnx.export, and "
            "keep its .data file beside it. A checkpoint of PyTorch goes through edgecaps.import_model."
        ) from error
    value = graph_input(model)
    sizes = [size.dim_value for size in value.type.tensor_type.shape.dim]
    if value.type.tensor_type.elem_type != onnx.TensorProto.FLOAT or len(sizes) != 4 or sizes[1] not in (1, 3):
        raise InputError(
            f"{path} takes {session.get_inputs()[0].type} {session.get_inputs()[0].shape}. Export it for float32 of "
            "shape (batch, 3, height, width), or with one channel for grey."
        )
    stated = (sizes[2], sizes[3]) if all(sizes[2:]) else None
    if stated is not None and input_hw is not None and tuple(input_hw) != stated:
        raise InputError(f"{path} takes {stated[0]}x{stated[1]} pixels, and not the size given. Leave that out.")
    input_shape = (sizes[0] or 1, sizes[1], *_checked(stated or input_hw))
    import onnxruntime  # only now, since `cpu_session` has checked that it is safe to load here

    quietly = onnxruntime.RunOptions()
    quietly.log_severity_level = _FATAL  # many files claim any batch and fail on a second image, which does no harm

    def run(batch: Floats) -> Floats:
        return np.asarray(session.run(None, {value.name: batch}, quietly)[0])

    return Original(model, input_shape, run, not sizes[0])


@contextlib.contextmanager
def from_module(module: Any, input_hw: tuple[int, int] | None) -> Iterator[Original]:
    """The module is in evaluation mode meanwhile, and is left as it was."""
    torch = require("torch", "train", "Importing a module")
    require("onnxscript", "train", "Importing a module")
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"The network is a {type(module).__name__}. Give a torch.nn.Module, or an ONNX file's path.")
    input_shape = (1, 3, *_checked(input_hw))
    device = next(module.parameters(), torch.zeros(())).device

    class FirstOutput(torch.nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.network = module

        def forward(self, images: Any) -> Any:
            output = self.network(images)
            return output[0] if isinstance(output, tuple | list) else output

    def run(batch: Floats) -> Floats:
        with torch.no_grad():
            return np.asarray(network(torch.from_numpy(batch).to(device)).cpu().numpy())

    modes = [(part, part.training) for part in module.modules()]
    network = FirstOutput().eval()
    try:
        try:
            run(np.zeros(input_shape, np.float32))
        except Exception as error:  # the user's own code
            raise ModelError(
                f"The module fails on one float image of shape {input_shape} ({_first_line(error)}). Check input_hw."
            ) from error
        yield Original(_exported(torch, network, torch.zeros(input_shape, device=device)), input_shape, run, True)
    finally:
        for part, was_training in modes:
            part.training = was_training


def _exported(torch: Any, network: Any, example: Any) -> onnx.ModelProto:
    """The exporter refuses a branch on the data. The older one, which traces, would keep one side of it in silence."""
    with tempfile.TemporaryDirectory() as scratch, _quiet():
        path = Path(scratch, "network.onnx")
        try:
            torch.onnx.export(network, (example,), path, dynamo=True, verbose=False)
        except torch.onnx.OnnxExporterError as error:
            cause = error.__cause__ or error
            if "data-dependent" in str(error):
                raise ModelError(
                    "The module has a loop or a branch that depends on its data (the operator Loop or If), and an "
                    "engine must be static. Use a fixed number of rounds, with no break."
                ) from error
            raise ModelError(
                f"PyTorch cannot export the module ({_first_line(cause)}). Mend that, or export it yourself and import "
                "the ONNX file."
            ) from error
        return first_output_alone(onnx.load(path))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks through warnings, several loggers and stderr."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)


def _checked(input_hw: tuple[int, int] | None) -> tuple[int, int]:
    if input_hw is None:
        raise InputError("The network does not say the size of its input. Give input_hw, or --size.")
    height, width = input_hw
    if height != width or not _SIDES_PX[0] <= height <= _SIDES_PX[1]:
        raise InputError(
            f"The network takes {height}x{width} pixels. Give one for square crops of {_SIDES_PX[0]} to {_SIDES_PX[1]}."
        )
    return height, width


def _first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
