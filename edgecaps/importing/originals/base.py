"""What a file and a module have in common."""

from collections.abc import Callable
from typing import NamedTuple

import onnx

from edgecaps.core.arrays import Floats
from edgecaps.importing.inputs import InputForm


class Original(NamedTuple):
    model: onnx.ModelProto
    form: InputForm
    run: Callable[[Floats], Floats]
    """It gives the first output, and raises whatever the network raises."""
    takes_any_batch: bool
    """Whether it claims to. Many do, and fail on a second image."""


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
