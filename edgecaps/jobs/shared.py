"""What the jobs share: how they report their progress, and paths that may be given as text."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID

_BUILT_IN = ("builtin", "built-in", "edge", "default")

Paths = Path | str | Sequence[Path | str] | None
"""One path, or several."""
ProgressChoice = bool | Callable[[str, float, float | None], None]
"""False is silent, and True shows bars and notes on stderr. A function gets a step's name, how much of it is done,
and its total if that is known."""


class _Reporting(Progress):
    def __init__(self, report: Callable[[str, float, float | None], None]) -> None:
        super().__init__(console=Console(quiet=True), disable=True)
        self._report = report

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        self.update(task_id, advance=advance)

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        [task] = (task for task in self.tasks if task.id == task_id)
        self._report(task.description, task.completed, task.total)


def progress_for(choice: ProgressChoice) -> Progress:
    if choice is not True:
        return _Reporting(choice or (lambda *_: None))
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def as_path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def as_paths(paths: Paths) -> tuple[Path, ...]:
    if isinstance(paths, Path | str):
        return (Path(paths),)
    return tuple(map(Path, paths or ()))


def named_model(name: Path | str) -> Path | None:
    """Return the folder that an option names, or None if it means the built-in model."""
    return None if name in _BUILT_IN and not Path(name).exists() else Path(name)
