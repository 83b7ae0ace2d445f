"""A report's results as text cells, for the terminal and the page alike."""

from edgecaps.bench.report import Report

_COLUMNS = {
    "backend": ("Backend", ""),
    "precision": ("Precision", ""),
    "batch": ("batch", "d"),
    "p50_ms": ("p50 ms", ".3f"),
    "p90_ms": ("p90 ms", ".3f"),
    "p99_ms": ("p99 ms", ".3f"),
    "max_ms": ("max ms", ".3f"),
    "crops_per_s": ("crops/s", ",.0f"),
    "top1": ("top-1", ".2%"),
    "share_of_limit": ("of limit", ".0%"),
    "copy_in": ("H2D ms", ".3f"),
    "compute": ("GPU ms", ".3f"),
    "copy_out": ("D2H ms", ".3f"),
    "power_w": ("W", ".1f"),
    "energy_mj_per_crop": ("mJ/crop", ".2f"),
    "temperature_c": ("°C", ".0f"),
}


def result_cells(report: Report) -> tuple[list[str], list[list[str]]]:
    """Return headings and rows, without the columns that nothing was measured for."""
    rows = [{**row, **row.get("device_ms", {})} for row in report["results"]]
    keys = [key for key in _COLUMNS if any(row.get(key) is not None for row in rows)]
    cells = [["-" if row.get(key) is None else format(row[key], _COLUMNS[key][1]) for key in keys] for row in rows]
    return [_COLUMNS[key][0] for key in keys], cells


def frame_cells(report: Report) -> tuple[list[str], list[list[str]]]:
    """Return headings and rows for a whole frame with each backend and precision."""
    top1 = {(row["backend"], row["precision"]): f"{row['top1']:.2%}" for row in report["results"] if "top1" in row}
    rows = [
        [*key, f"{row['p50_ms']:.1f}", f"{row['p99_ms']:.1f}", top1.get(key, "not measured")]
        for row in report["frames"]
        if (key := (row["backend"], row["precision"]))
    ]
    return ["Backend", "Precision", "frame p50 ms", "frame p99 ms", "top-1"], rows


def frame_lines(report: Report) -> list[str]:
    frame = report["frame"]
    lines = [
        f"A {frame['size'][0]}x{frame['size'][1]} frame of {frame['frames']} (detect, classify, track): "
        f"p50 {frame['p50_ms']:.2f} ms, p90 {frame['p90_ms']:.2f} ms, p99 {frame['p99_ms']:.2f} ms, max "
        f"{frame['max_ms']:.2f} ms."
    ]
    if stream := report.get("stream"):
        lines.append(
            f"In a video of {stream['frames']}, searched as `run` does, a frame takes "
            f"{stream['mean_ms']:.2f} ms on average (p99 {stream['p99_ms']:.2f} ms)."
        )
    if paced := report.get("paced"):
        lines.append(
            f"Paced at {paced['fps']:g} fps, {paced['missed']} of {paced['frames']} frames missed their deadline."
        )
    if start := report.get("start_up"):
        memory = f", and its memory peaks at {start['peak_memory_mb']:.0f} MB" if start["peak_memory_mb"] else ""
        lines.append(f"edgecaps run gives its first result after {start['first_result_s']:.2f} s{memory}.")
    if limit := report.get("limit_gmac_per_s"):
        lines.append(
            f"This CPU's limit, in one large matrix product: {limit['fp32']:.0f} GMAC/s in FP32, "
            f"{limit['int8']:.0f} in INT8. "
            'The column "of limit" is the share of that rate which the network reaches.'
        )
        if any((row.get("share_of_limit") or 0) > 1 for row in report["results"]):
            lines.append(
                "A share over 100% means that the machine was busy while its limit was measured. Run it again."
            )
    return lines
