"""A network that is a `torch.nn.Module`.

It is run once while PyTorch records each operation, so any Python that runs is fine, however old. Only what is done
before its first output exists is exported. A decoder, and the way in which it picks a class, never reach the exporter.
"""

import contextlib
import io
import logging
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edgecaps.core.arrays import Floats
from edgecaps.core.errors import InputError, ModelError, require
from edgecaps.importing.inputs import CHANNELS, InputForm, checked_size
from edgecaps.importing.originals.base import Original, first_line
from edgecaps.importing.static_graph import first_output_alone


@contextlib.contextmanager
def from_module(module: Any, input_hw: tuple[int, int] | None) -> Iterator[Original]:
    """The module is in evaluation mode meanwhile, and is left as it was."""
    torch = require("torch", "train", "Importing a module")
    require("onnxscript", "train", "Importing a module")
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"The network is a {type(module).__name__}. Give a torch.nn.Module, or an ONNX file's path.")
    device = next(module.parameters(), torch.zeros(())).device

    def first_output(images: Any) -> Any:
        output = module(images)
        output = list(output.values()) if isinstance(output, dict) else output
        return output[0] if isinstance(output, tuple | list) else output

    def run(batch: Floats) -> Floats:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # older code is warned of each time that it runs
            # Grey images can pass for channels-last, and older code then fails at its first `view`.
            images = torch.tensor(batch, device=device).clone(memory_format=torch.contiguous_format)
            return np.asarray(first_output(images).cpu().numpy())

    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        form = _input_form(run, checked_size(input_hw))
        example = torch.linspace(0, 1, int(np.prod(form.shape)), device=device).reshape(form.shape)
        with _quiet(), torch.no_grad():
            model = _exported(torch, _recorded(torch, first_output, example), example)
        yield Original(model, form, run, takes_any_batch=True)
    finally:
        for part, was_training in modes:
            part.training = was_training


def _input_form(run: Callable[[Floats], Floats], hw: tuple[int, int]) -> InputForm:
    """Try colour and grey, with one image and with two. A bare `squeeze()` loses the batch of a single image."""
    errors: list[Exception] = []
    for channels in CHANNELS:
        sizes = {}
        for copies in (1, 2):
            try:
                sizes[copies] = run(np.ones(InputForm(copies, channels, hw).shape, np.float32)).size
            except Exception as error:  # the user's own code
                errors.append(error)
        if sizes:
            works_alone = 1 in sizes and sizes.get(2, 2 * sizes[1]) == 2 * sizes[1]
            return InputForm(1 if works_alone else 2, channels, hw)
    # With the right number of channels, it got furthest.
    cause = next((failure for failure in reversed(errors) if "channels" not in str(failure)), errors[0])
    line = traceback.extract_tb(cause.__traceback__)
    raise ModelError(
        f"The module fails on float images of {hw[1]}x{hw[0]} pixels, in colour and in grey ({first_line(cause)})"
        f"{_users_line(line)}. Check input_hw, and that forward needs nothing but the images."
    ) from cause


def _recorded(torch: Any, first_output: Callable[[Any], Any], example: Any) -> Any:
    """Return the operations that lead to the output, as a module. Raises ModelError if Python read the data first."""
    make_fx = require("torch.fx.experimental.proxy_tensor", "train", "Importing a module").make_fx
    dispatching = require("torch.utils._python_dispatch", "train", "Importing a module")
    lines_that_read: list[str] = []

    def reads_data(operator: Any) -> bool:
        return torch.Tag.data_dependent_output in getattr(operator, "tags", ())

    class NoteReads(dispatching.TorchDispatchMode):  # type: ignore[misc, name-defined]
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if reads_data(operator):
                lines_that_read.append(_users_line(traceback.extract_stack()))
            return operator(*args, **(kwargs or {}))

    def noting_reads(images: Any) -> Any:
        with NoteReads():
            return first_output(images)

    recorded = make_fx(noting_reads, _error_on_data_dependent_ops=False)(example)
    *nodes, output = recorded.graph.nodes
    [result] = output.all_input_nodes
    for node in reversed(nodes[nodes.index(result) + 1 :]):
        recorded.graph.erase_node(node)
    from_the_image = {nodes[0]}
    lines = iter(lines_that_read)
    for node in list(recorded.graph.nodes):
        if from_the_image.intersection(node.all_input_nodes):
            from_the_image.add(node)
        if reads_data(node.target):
            line = next(lines, "")
            if node in from_the_image:
                raise ModelError(
                    f"The module has a loop or a branch that depends on its data (the operator Loop or If){line}, and "
                    "an engine must be static. Use a fixed number of rounds, with no break."
                )
            recorded.graph.erase_node(node)
    recorded.graph.eliminate_dead_code()
    recorded.recompile()
    return recorded.eval()


def _exported(torch: Any, recorded: Any, example: Any) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "network.onnx")
        try:
            torch.onnx.export(recorded, (example,), path, dynamo=True, verbose=False)
        except torch.onnx.OnnxExporterError as error:
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            raise ModelError(
                f"PyTorch cannot export the module ({first_line(cause)}). Write that step in another way, or export "
                "it yourself with dynamo=False and import the ONNX file."
            ) from error
        return first_output_alone(onnx.load(path))


def _users_line(stack: traceback.StackSummary) -> str:
    """Name the innermost line that is neither PyTorch's nor ours."""
    for frame in reversed(stack):
        if "torch" not in Path(frame.filename).parts and frame.filename != __file__:
            return f", in line {frame.lineno} of {Path(frame.filename).name}"
    return ""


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
