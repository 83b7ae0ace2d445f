"""What a benchmark report means: notes for its reader, and failures for a user's CI."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgecaps.bench.report import REAL_SCENES, Latency, Report, Row
from edgecaps.bench.timer import NOISY
from edgecaps.export.gate import MAX_DROP


def row_name(row: Row) -> str:
    return f"{row['backend']} {row['precision']} at batch {row['batch']}"


def _rows(report: Report) -> dict[str, Latency]:
    rows: dict[str, Latency] = {row_name(row): row for row in report["results"]}
    rows[f"a frame of {report['frame']['frames']}"] = report["frame"]
    if "stream" in report:
        rows["a frame of a {}x{} video".format(*report["stream"]["size"])] = report["stream"]
    return rows


def advice(report: Report) -> str:
    """Say in one sentence which backend and precision to use: the fastest for a whole frame that keeps its accuracy."""
    top1 = {(row["backend"], row["precision"]): row["top1"] for row in report["results"] if "top1" in row}
    best_top1 = max(top1.values(), default=0.0)
    fastest, *others = sorted(report["frames"], key=lambda row: row["p50_ms"])
    choice = next(
        row for row in (fastest, *others) if top1.get((row["backend"], row["precision"]), 0) >= best_top1 - MAX_DROP
    )
    use = f"Use --backend {choice['backend']} --precision {choice['precision']}"
    takes = f"{use}: a whole frame takes {choice['p50_ms']:.1f} ms"
    if not others:
        return f"{takes}, and nothing else was timed."
    rival = others[0] if choice is fastest else fastest
    against = f"{takes}, against {rival['p50_ms']:.1f} ms with {rival['backend']} {rival['precision']}"
    if choice is not fastest:
        loss = best_top1 - top1[rival["backend"], rival["precision"]]
        return f"{against}, which loses {loss * 100:.1f} points of top-1."
    is_close = rival["p50_ms"] / choice["p50_ms"] - 1 < max(choice["noise"], rival["noise"])
    accuracy = f", at a top-1 of {top1[choice['backend'], choice['precision']]:.2%}" if top1 else ""
    return f"{against}{', which is within the noise' if is_close else ''}{accuracy}."


def observations(report: Report) -> Iterator[str]:
    results = report["results"]
    if report["data"] is None:
        yield "Accuracy was not measured. Add --data with a folder of labelled crops to see it beside each time."
    for int8 in (row for row in results if row["precision"] == "int8"):
        rivals = [
            row
            for row in results
            if row is not int8 and (row["backend"], row["batch"]) == (int8["backend"], int8["batch"])
        ]
        if best := min(rivals, key=lambda row: row["p50_ms"], default=None):
            gain, noise = best["p50_ms"] / int8["p50_ms"] - 1, max(best["noise"], int8["noise"])
            if noise > NOISY and abs(gain) < noise:
                yield f"The machine was too noisy to tell whether {row_name(int8)} is faster than {best['precision']}."
            elif gain <= 0:
                yield (
                    f"INT8 is not faster here: {row_name(int8)} takes {int8['p50_ms']:.3f} ms, "
                    f"{best['precision']} {best['p50_ms']:.3f} ms."
                )
    if noisy := [name for name, row in _rows(report).items() if row["noise"] > NOISY]:
        yield (
            f"The machine was noisy: the median moved by over {NOISY:.0%} between rounds for {', '.join(noisy)}. "
            "Stop other work and repeat."
        )
    if baseline := report.get("baseline"):
        first, frame = results[0], report["frame"]
        yield (
            f"The stock baseline takes {baseline['p50_ms']:.1f} ms for one crop. {row_name(first)} is "
            f"{baseline['p50_ms'] * first['batch'] / first['p50_ms']:.1f} times as fast for each crop, and a "
            "whole frame "
            f"takes {frame['p50_ms'] / baseline['p50_ms']:.2f} of the baseline's time."
        )


def _setting(report: Report) -> dict[str, object]:
    return {"cpu": report["machine"]["cpu"], "gpu": report["machine"]["gpu"], "threads": report["threads"]}


@dataclass(frozen=True)
class Budget:
    max_p99_ms: float | None = None
    """It holds for the backend and precision that `run` would use, at the smallest batch."""
    max_frame_p99_ms: float | None = None
    """It holds for a frame as `run` searches it: one of a video or, given real scenes, one of those."""
    max_missed: int | None = None
    earlier: Report | None = None
    tolerance: float = 0.15

    def failures(self, report: Report) -> Iterator[str]:
        first = report["results"][0]
        frame = report["frame"]
        if frame["frames"] != REAL_SCENES:
            frame = report.get("stream", frame)
        for name, row, limit in (
            (row_name(first), first, self.max_p99_ms),
            ("a frame", frame, self.max_frame_p99_ms),
        ):
            if limit is not None and row["p99_ms"] > limit:
                yield f"The p99 of {name} is {row['p99_ms']:.3f} ms, over the budget of {limit:g} ms."
        if self.max_missed is not None and (paced := report["paced"])["missed"] > self.max_missed:
            yield (
                f"{paced['missed']} of {paced['frames']} frames missed their deadline, over the budget of "
                f"{self.max_missed}."
            )
        if self.earlier is not None:
            yield from self._regressions(self.earlier, report)

    def _regressions(self, earlier: Report, report: Report) -> Iterator[str]:
        if _setting(earlier) != _setting(report):
            yield (
                f"The earlier report is for {_setting(earlier)} and this one for {_setting(report)}, so they do "
                "not compare."
            )
            return
        before, now = _rows(earlier), _rows(report)
        if (default := row_name(earlier["results"][0])) not in now:
            yield (
                f"The earlier report led with {default}, which was not measured now. "
                "Repeat its options, or check the backend."
            )
        for name in (name for name in now if name in before):
            if now[name]["p50_ms"] > before[name]["p50_ms"] * (1 + self.tolerance):
                yield (
                    f"The median of {name} rose from {before[name]['p50_ms']:.3f} to {now[name]['p50_ms']:.3f} "
                    f"ms, over {self.tolerance:.0%}."
                )
