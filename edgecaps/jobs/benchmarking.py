"""`bench_model`"""

from collections.abc import Sequence
from pathlib import Path

from edgecaps.bench.report import Report, read_report
from edgecaps.bench.suite import Plan, run_bench
from edgecaps.bench.verdicts import Budget
from edgecaps.core.arguments import Count, Positive, checks_arguments
from edgecaps.core.errors import InputError
from edgecaps.core.files.overwriting import refuse_foreign_file, refuse_overwriting
from edgecaps.jobs.shared import ProgressChoice, as_path, progress_for
from edgecaps.runtime.backends.choice import PrecisionChoice


@checks_arguments
def bench_model(
    model: Path | str | None = None,
    *,
    batches: Sequence[int] = Plan.batches,
    seconds: float = Plan.seconds,
    data: Path | str | None = None,
    names: Path | str | None = None,
    scenes: Path | str | None = None,
    pace_fps: Positive | None = None,
    explain: bool = False,
    baseline: bool = False,
    max_p99_ms: float | None = None,
    max_frame_p99_ms: float | None = None,
    max_missed: int | None = None,
    compare: Path | str | None = None,
    tolerance: float = Budget.tolerance,
    html: Path | str | None = None,
    backend: str = "auto",
    precision: PrecisionChoice = "auto",
    threads: Count | None = None,
    progress: ProgressChoice = False,
) -> Report:
    """Time every backend and precision that this machine has. The result is what `bench --json` prints.

    Args:
        model, backend, precision, threads: As `Classifier.load` takes them. "auto" times all that there are.
        batches: The numbers of crops to time.
        seconds: How long to time each row.
        data, names: A test set and its table of class names, for accuracy beside each time.
        scenes: A folder of real frames to time.
        pace_fps: A camera's rate, at which missed deadlines are counted.
        explain: Whether to add the layers, the machine's limit and the start-up.
        baseline: Whether to time the stock export of the paper's network too.
        max_p99_ms, max_frame_p99_ms, max_missed: Budgets for a crop, a frame and `pace_fps`. Each one that is broken
            is named in the result's "failures".
        compare, tolerance: An earlier report, and the share by which a row may be slower than there.
        html: A page to write.
        progress: A function that takes a step's name, its count and its total.

    Raises:
        InputError: If an option or the data cannot be used.
        ModelError, BackendError: As `Classifier.load` raises them.

    Examples:
        >>> report = edgecaps.bench_model(backend="onnxruntime", precision="int8", batches=[1], seconds=0.01)
        >>> report["results"][0]["p50_ms"] > 0, report["failures"]
        (True, [])
    """
    page = as_path(html)
    refuse_overwriting([page], inputs=[data, scenes, compare, model])
    refuse_foreign_file(page, "page")
    if max_missed is not None and pace_fps is None:
        raise InputError("--max-missed counts the deadlines of --pace. Add --pace FPS.")
    if not batches or min(batches) < 1 or seconds <= 0:
        raise InputError("Give batches at least one size, each from 1 up, and seconds a time above 0.")
    earlier = None if compare is None else read_report(Path(compare))
    budget = Budget(max_p99_ms, max_frame_p99_ms, max_missed, earlier, tolerance)
    plan = Plan(
        model=as_path(model),
        backend=backend,
        precision=precision,
        threads=threads,
        batches=tuple(sorted(set(batches))),
        seconds=seconds,
        baseline=baseline,
        data=as_path(data),
        scenes=as_path(scenes),
        pace_fps=pace_fps,
        explain=explain or page is not None,
        names=as_path(names),
    )
    bars = progress_for(progress)  # it is never started, since drawing it would disturb the timing
    bar = bars.add_task("Timing", total=1)
    bars.update(bar)
    report = run_bench(plan)
    bars.advance(bar)
    report["failures"] = list(budget.failures(report))
    if page is not None:
        from edgecaps.reports.bench_page import write_bench_page

        write_bench_page(page, report)
    return report
