"""A study's results as tables and curves."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgecaps.core.files import write_whole
from edgecaps.machine.info import in_words
from edgecaps.paper.measure import CONVERGED_TOP1
from edgecaps.reports.page import chart_style, png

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


def markdown(results: dict[str, Any]) -> str:
    rows = results["rows"]
    accuracy = _table(
        (
            "Network",
            "Top-1",
            "95% interval",
            "The paper",
            f"Steps to {CONVERGED_TOP1:.0%} training top-1",
            "MACs",
            "FP32 ms",
        ),
        (
            (
                _name(row),
                f"{row['top1']:.2%}",
                "{:.2%} to {:.2%}".format(*row["top1_ci95"]),
                "-" if row["published_top1"] is None else f"{row['published_top1']:.2%}",
                "not reached" if row["steps_to_converge"] is None else f"{row['steps_to_converge']:,}",
                f"{row['macs'] / 1e6:.1f}M",
                f"{row['latency_ms']:.2f}" if "latency_ms" in row else "-",
            )
            for row in rows
        ),
    )
    in_int8 = "".join(_in_int8(row) for row in rows if "int8" in row)
    is_narrowed = results["width"] != 1 and any(row["published_top1"] for row in rows)
    size = f"The paper's networks at width {results['width']:g}" if is_narrowed else "Full width"
    return (
        f"**{size}, {results['epochs']} epochs, one seed.** Trained on: {rows[0]['training']['data']}. "
        f"Tested on: {results['test_set']}.\n\n"
        f"{accuracy}\n\n{in_int8}{_robustness(rows)}Machine: {in_words(results['machine'])}.\n"
    )


def _curves(results: dict[str, Any]) -> Figure:
    figure = Figure((10, 3.8))
    loss, accuracy = figure.subplots(1, 2)
    for row in results["rows"]:
        history, line = row["training"]["history"], "-" if row["published_top1"] else ":"
        steps = [entry["step"] for entry in history]
        loss.plot(steps, [entry["loss"] for entry in history], line)
        accuracy.plot(steps, [100 * entry["training_top1"] for entry in history], line, label=_name(row))
    loss.set(xlabel="step", ylabel="training loss (linear heads: cross-entropy)", yscale="log")
    accuracy.set(xlabel="step", ylabel="training top-1, %", ylim=(80, 100.2))
    figure.legend(loc="outside right center")
    return figure


def write_report(output: Path, results: dict[str, Any]) -> None:
    write_whole(output / "results.json", json.dumps(results).encode() + b"\n")
    write_whole(output / "table.md", markdown(results).encode())
    with chart_style():
        write_whole(output / "curves.png", png(_curves(results)))
