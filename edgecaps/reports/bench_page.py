"""`edgecaps bench --html`"""

from pathlib import Path
from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from edgecaps.bench.report import Report
from edgecaps.bench.table import frame_cells, frame_lines, result_cells
from edgecaps.machine.info import in_words
from edgecaps.reports.charts import chart_style, half_width_axes, png
from edgecaps.reports.page import data_url, write_page

_CAPSULE_LAYERS = ("votes", "routing")


def write_bench_page(path: Path, report: Report) -> None:
    headings, rows = result_cells(report)
    layers = report["layers"]["ms"] if "layers" in report else {}
    share = sum(layers.get(name, 0) for name in _CAPSULE_LAYERS) / sum(layers.values()) if "votes" in layers else None
    with chart_style():
        pictures = {name: data_url(png(figure)) for name, figure in _charts(report).items()}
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
        frame_table=frame_cells(report),
        pictures=pictures,
    )


def _charts(report: Report) -> dict[str, Figure]:
    axes = {name: half_width_axes() for name in ("frame", "stream", "spread", "throughput", "layers")}
    for name, title, frame in (
        ("frame", "A whole frame", report["frame"]),
        ("stream", "A video's frame", report["stream"]),
    ):
        means_ms = {stage: times["mean_ms"] for stage, times in frame["stages"].items()}
        means_ms["other"] = max(frame["mean_ms"] - sum(means_ms.values()), 0)
        ran_on = "{backend} {precision}".format(**report["results"][0])
        _bars(axes[name], means_ms, f"{title}, {ran_on}: {sum(means_ms.values()):.2f} ms")
    _latency(report, axes["spread"], axes["throughput"])
    if layers := report.get("layers"):
        _bars(axes["layers"], layers["ms"], f"One crop (onnxruntime {layers['precision']})")
    return {name: cast(Figure, one.figure) for name, one in axes.items() if one.has_data()}


def _latency(report: Report, spread: Axes, throughput: Axes) -> None:
    results = report["results"]
    for pair in dict.fromkeys((row["backend"], row["precision"]) for row in results):
        rows = [row for row in results if (row["backend"], row["precision"]) == pair]
        spread.plot(rows[0]["percentiles_ms"], range(1, 101), label=" ".join(pair))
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
    spread.legend()
    throughput.legend()


def _bars(axes: Axes, times_ms: dict[str, float], title: str) -> None:
    colours = ["tab:orange" if name in _CAPSULE_LAYERS else "tab:blue" for name in times_ms]
    axes.bar_label(axes.barh(list(times_ms), list(times_ms.values()), color=colours), fmt=" %.3f")
    axes.invert_yaxis()
    axes.set(title=title, xlabel="mean ms", xmargin=0.15)
