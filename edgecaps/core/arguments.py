"""Checks the arguments of the Python jobs against their annotations, as Typer does for the command line."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from edgecaps.core.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def checks_arguments(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a job raise InputError, with the argument's name, for a value or a file that it cannot use."""

    @functools.wraps(job)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        call = inspect.signature(job).bind(*args, **kwargs)
        annotations = get_type_hints(job, include_extras=True)
        for name, value in call.arguments.items():
            call.arguments[name] = _validated(job, name, value, annotations[name])
        try:
            return job(*call.args, **call.kwargs)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(_about_a_file(error, call.arguments)) from error

    return checked


def _validated(job: Callable[..., Any], name: str, value: object, annotation: Any) -> object:
    if isinstance(value, os.PathLike) and not isinstance(value, Path):
        value = os.fspath(value)
    elif hasattr(value, "tolist"):  # NumPy's and PyTorch's numbers and arrays
        value = value.tolist()
    try:
        return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[-1]["msg"].replace("Input should", "It should")
        raise InputError(f"{name} is {value!r}. {reason}. See help(edgecaps.{job.__name__}).") from None


def _about_a_file(error: OSError, arguments: Mapping[str, object]) -> str:
    file = str(error.filename or "A file")
    paths = {name: value for name, value in arguments.items() if isinstance(value, str | Path) and value}
    given_as = next((f", given as {name}" for name, path in paths.items() if Path(file).is_relative_to(path)), "")
    return f"{file}{given_as}: {error.strerror or error}. Check the path, its permissions and the free space."
