"""A study's results as tables and curves."""

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgecaps.core.files.whole import write_whole
from edgecaps.machine.info import in_words
from edgecaps.paper.measure import CONVERGED_TOP1
from edgecaps.paper.rows import ROWS
from edgecaps.reports.charts import chart_style, png

_STRESS = {
    "rotation": "Rotated 25°",
    "blur": "Blurred",
    "darkness": "Dark",
    "occlusion": "Occluded",
    "missing_limits": "Missing limits refused",
    "other_signs": "Other signs refused",
    "backgrounds": "Backgrounds refused",
}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))


def _name(row: dict[str, Any]) -> str:
    return str(row["title"] if row["rounds"] is None else f"{row['title']}, routing {row['rounds']}")


def _in_int8(row: dict[str, Any]) -> str:
    int8 = row["int8"]
    outcome = f"{int8['top1']:.2%}, through the ordinary export and gate." if "top1" in int8 else int8["failure"]
    return f"{_name(row)}, in INT8: {outcome}\n\n"


def _robustness(rows: Sequence[dict[str, Any]]) -> str:
    if not (stressed := [row for row in rows if "stress" in row]):
        return ""
    keys = [key for key in _STRESS if key in stressed[0]["stress"]]
    cells = ((_name(row), *(f"{row['stress'][key]:.1%}" for key in keys)) for row in stressed)
    return _table(("Network", *(_STRESS[key] for key in keys)), cells) + "\n\n"


def _recipe(row: dict[str, Any], setting: str) -> int:
    return int(row["training"]["recipe"][setting])


def _by_network(rows: Sequence[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Return the runs of each network that has any, in the order of the paper's table."""
    groups = ([row for row in rows if row["key"] == network.key] for network in ROWS)
    return [runs for runs in groups if runs]


def _steps(row: dict[str, Any]) -> str:
    return "not reached" if row["steps_to_converge"] is None else f"{row['steps_to_converge']:,}"


def _cells(runs: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Return one network's line of the table, by heading. Several seeds show their own spread, and no interval."""
    first = runs[0]
    cells = {"Network": _name(first), "Epochs": str(_recipe(first, "epochs"))}
    if len(runs) == 1:
        cells["Top-1"] = f"{first['top1']:.2%}"
        cells["95% interval"] = "{:.2%} to {:.2%}".format(*first["top1_ci95"])
    else:
        cells["Mean top-1"] = f"{statistics.fmean(run['top1'] for run in runs):.2%}"
        cells["By seed"] = ", ".join(f"{run['top1']:.2%}" for run in runs)
    cells["The paper"] = "-" if first["published_top1"] is None else f"{first['published_top1']:.2%}"
    cells[f"Steps to {CONVERGED_TOP1:.0%} training top-1"] = "; ".join(map(_steps, runs))
    cells["MACs"] = f"{first['macs'] / 1e6:.1f}M"
    cells["FP32 ms"] = f"{first['latency_ms']:.2f}" if "latency_ms" in first else "-"
    return cells


def markdown(results: dict[str, Any]) -> str:
    networks = _by_network(results["rows"])
    seeds = min(map(len, networks))  # an unfinished study shows those that every network has
    lines = [_cells(runs[:seeds]) for runs in networks]
    accuracy = _table(list(lines[0]), (list(line.values()) for line in lines))
    rows = [runs[0] for runs in networks]
    in_int8 = "".join(_in_int8(row) for row in rows if "int8" in row)
    is_narrowed = results["width"] != 1 and any(row["published_top1"] for row in rows)
    size = f"The paper's networks at width {results['width']:g}" if is_narrowed else "Full width"
    return (
        f"**{size}, {'one seed' if seeds == 1 else f'{seeds} seeds'}.** Trained on: {rows[0]['training']['data']}. "
        f"Tested on: {results['test_set']}.\n\n"
        f"{accuracy}\n\n{in_int8}{_robustness(rows)}Machine: {in_words(results['machine'])}.\n"
    )


def _curves(results: dict[str, Any]) -> Figure:
    figure = Figure((10, 3.8))
    loss, accuracy = figure.subplots(1, 2)
    for colour, runs in enumerate(_by_network(results["rows"])):
        for row in runs:
            history = row["training"]["history"]
            style = f"C{colour}{'-' if row['published_top1'] else ':'}"
            steps = [entry["step"] for entry in history]
            loss.plot(steps, [entry["loss"] for entry in history], style)
            label = _name(row) if row is runs[0] else None
            accuracy.plot(steps, [100 * entry["training_top1"] for entry in history], style, label=label)
    loss.set(xlabel="step", ylabel="training loss (linear heads: cross-entropy)", yscale="log")
    accuracy.set(xlabel="step", ylabel="training top-1, %", ylim=(80, 100.2))
    figure.legend(loc="outside right center")
    return figure


def write_report(output: Path, results: dict[str, Any]) -> None:
    write_whole(output / "results.json", json.dumps(results).encode() + b"\n")
    write_whole(output / "table.md", markdown(results).encode())
    with chart_style():
        write_whole(output / "curves.png", png(_curves(results)))
