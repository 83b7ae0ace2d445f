"""edgecaps doctor"""

import dataclasses

import typer

from edgecaps.cli import options
from edgecaps.cli.terminal import say, say_json
from edgecaps.machine.doctor import examine


def doctor(as_json: options.Json = False) -> None:
    """Report on the board, CUDA, TensorRT and cameras, with the fix for each problem."""
    findings = list(examine())
    if as_json:
        say_json([dataclasses.asdict(finding) for finding in findings], indent=1)
    else:
        for finding in findings:
            say(f"{finding.name:<12} {finding.status:<8} {finding.detail}")
    raise typer.Exit(int(any(finding.status == "problem" for finding in findings)))
