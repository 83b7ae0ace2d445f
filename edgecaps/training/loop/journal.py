"""Where a run's measurements go while it trains: the terminal and TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from edgecaps.core.errors import require

LOGS = "tensorboard"


@contextmanager
def journal(output: Path, console: Console, enabled: bool) -> Iterator[Callable[[dict[str, float]], None]]:
    if not enabled:
        yield lambda entry: None
        return
    with require("torch.utils.tensorboard", "train", "Training").SummaryWriter(output / LOGS) as writer:

        def report(entry: dict[str, float]) -> None:
            figures = {name: value for name, value in entry.items() if name not in ("step", "epoch")}
            for name, value in figures.items():
                writer.add_scalar(name, value, int(entry["step"]))
            writer.flush()
            console.print(f"epoch {entry['epoch']:.3g}: " + ", ".join(f"{n} {v:.4f}" for n, v in figures.items()))

        yield report
