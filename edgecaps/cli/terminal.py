"""Results go to stdout; notes, progress and errors to stderr. Users' text is never read as markup or control codes."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from edgecaps.core.files.secrets import redact

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Return the text as one line without control codes, so that a name or a label cannot forge output."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def say_json(value: Any, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def note(text: str) -> None:
    stderr.print(printable(text))


def complain(text: str) -> None:
    stderr.print(f"Error: {printable(redact(text))}", style="red")


class NoteHandler(logging.Handler):
    show: Callable[[str], None] = note
    """A run replaces it, to print on a thread of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        NoteHandler.show(record.getMessage())


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1, to_stderr: bool = False) -> None:
    """The first `words` columns are aligned left, and the figures after them right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, heading in enumerate(headings):
        table.add_column(heading, justify="left" if at < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    file = sys.stderr if to_stderr else sys.stdout
    Console(file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else 200).print(table)
