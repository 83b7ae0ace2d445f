"""`edgecaps bench --html`"""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from edgecaps.bench.report import Report
from edgecaps.bench.table import frame_lines, result_cells
from edgecaps.machine.info import in_words
from edgecaps.reports.page import chart_style, data_url, png, write_page

_CAPSULE_LAYERS = ("votes", "routing")


def write_bench_page(path: Path, report: Report) -> None:
    headings, rows = result_cells(report)
    layers = report["layers"]["ms"] if "layers" in report else {}
    share = sum(layers.get(name, 0) for name in _CAPSULE_LAYERS) / sum(layers.values()) if "votes" in layers else None
    with chart_style():
        pictures = {"latency": data_url(png(_latency(report))), "breakdown": data_url(png(_breakdown(report)))}
    write_page(
        path,
        "bench.html",
        title="edgecaps benchmark",
        report=report,
        machine=in_words(report["machine"]),
        headings=headings,
        rows=rows,
        lines=frame_lines(report),
        routing_share=share,
        **pictures,
    )


def _latency(report: Report) -> Figure:
    figure, results = Figure((10, 3.6)), report["results"]
    spread, throughput = figure.subplots(1, 2)
    for pair in dict.fromkeys((row["backend"], row["precision"]) for row in results):
        rows = [row for row in results if (row["backend"], row["precision"]) == pair]
        spread.plot(rows[0]["percentiles_ms"], range(1, 101))
        throughput.plot(
            [row["batch"] for row in rows], [row["crops_per_s"] for row in rows], "o-", label=" ".join(pair)
        )
    spread.set(xscale="log", xlabel=f"ms at batch {results[0]['batch']}", ylabel="% of calls that are faster")
    spread.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 3, 5)),
        major_formatter=FormatStrFormatter("%g"),
        minor_formatter=NullFormatter(),
    )
    throughput.set(
        xlabel="batch", ylabel="crops a second", xticks=sorted({row["batch"] for row in results}), ylim=(0, None)
    )
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _bars(axes: Axes, times_ms: dict[str, float], title: str) -> None:
    colours = ["tab:orange" if name in _CAPSULE_LAYERS else "tab:blue" for name in times_ms]
    axes.bar_label(axes.barh(list(times_ms), list(times_ms.values()), color=colours), fmt=" %.3f")
    axes.invert_yaxis()
    axes.set(title=title, xlabel="ms", xmargin=0.15)


def _breakdown(report: Report) -> Figure:
    figure = Figure((10, 3.4))
    stages = {stage: times["p50_ms"] for stage, times in report["frame"]["stages"].items()}
    _bars(figure.add_subplot(1, 2, 1), stages, "A frame, by stage (median)")
    if layers := report.get("layers"):
        _bars(figure.add_subplot(1, 2, 2), layers["ms"], f"One crop, by layer (onnxruntime {layers['precision']})")
    return figure
