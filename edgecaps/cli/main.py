"""The `edgecaps` command. Heavy imports happen inside the command that needs them."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

import edgecaps
from edgecaps.cli.commands import bench, classify, doctor, download, evaluate, export, import_network, paper, run, train
from edgecaps.cli.terminal import NoteHandler, complain
from edgecaps.core.errors import EdgecapsError
from edgecaps.core.files.secrets import looks_like_address

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.command()(run.run)
app.command()(classify.classify)
app.command()(export.export)
app.command("import")(import_network.import_network)
app.command()(bench.bench)
app.command("eval")(evaluate.evaluate)
app.command()(train.train)
app.command()(paper.paper)
app.command()(download.download)
app.command()(doctor.doctor)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Traffic signs with capsule networks: train, export, run and measure. Try: edgecaps run --demo"""
    if context.invoked_subcommand is None:
        print(f"edgecaps {edgecaps.__version__}" if version else context.get_help())


def main() -> None:
    # We report a bad file ourselves, and this log would quote pipelines with their passwords.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**27))  # refused from the header, before decoding
    atexit.register(gc.freeze)  # or Python would search all our libraries' objects for garbage, just before they go
    logger = logging.getLogger("edgecaps")
    logger.addHandler(NoteHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    arguments = sys.argv[1:]
    if "--ros-args" in arguments:  # a ROS launch file puts these last
        from edgecaps.runtime.sources.video.ros import use_ros_arguments

        start = arguments.index("--ros-args")
        use_ros_arguments(arguments[start + 1 :])
        del arguments[start:]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that `with` blocks close
    try:
        sys.exit(app(arguments, prog_name="edgecaps", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(128 + signal.SIGINT)
    except EdgecapsError as error:
        complain(str(error))
    except OSError as error:
        name = str(error.filename or "A file")
        complain(
            f"{'An address' if looks_like_address(name) else name}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        )
    except Exception as error:
        # A usage error, whose class depends on Typer's version. Typer would print it without hiding passwords.
        if (describe := getattr(error, "format_message", None)) is None:
            raise
        complain(f"{describe()} See --help.")
        sys.exit(2)
    sys.exit(1)
