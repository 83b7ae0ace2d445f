"""What the benchmark reports and decides. No test here depends on how fast anything is."""

import copy
import json

import pytest

from edgecaps.bench import workloads
from edgecaps.bench.probes import under_load
from edgecaps.bench.timer import interleave, percentile
from edgecaps.bench.verdicts import Budget, advice, observations
from edgecaps.machine.sensors import Sensors
from edgecaps.reports.bench_page import write_bench_page
from tests.support import STOP, class_folders, edgecaps

QUICK = ("bench", "--seconds", 0.01, "--threads", 1)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    data = class_folders(folder / "data", {STOP: STOP}, 1, 2)
    result = edgecaps(*QUICK, "--json", "--html", folder / "bench.html", "--data", data, "--pace", 50, "--baseline")
    return json.loads(result.stdout), folder / "bench.html"


def test_the_report_has_every_backend_precision_and_batch(full):
    report = full[0]
    pairs = {("onnxruntime", "int8"), ("onnxruntime", "fp32"), ("onnxruntime", "fp16"), ("torch", "fp32")}
    assert {(row["backend"], row["precision"], row["batch"]) for row in report["results"]} >= {
        (*p, b) for p in pairs for b in (1, 8, 32)
    }
    for row in (*report["results"], report["frame"], report["baseline"]):
        assert 0 < row["p50_ms"] <= row["p90_ms"] <= row["p99_ms"] <= row["max_ms"]
    assert {row["top1"] for row in report["results"]} == {1}
    assert report["machine"]["cpu"] and report["machine"]["versions"]["onnxruntime"]
    assert {"normalise", "stem", "merge", "votes", "routing"} <= report["layers"]["ms"].keys()
    assert report["frame"]["stages"].keys() == {"detect", "crop", "inference", "track"}
    assert report["start_up"]["peak_memory_mb"] > 20


def test_the_page_stands_alone(full, browser):
    browser.get(full[1].as_uri())
    shown = browser.find_element("tag name", "body").text
    assert all(
        words in shown
        for words in ("onnxruntime int8", "Votes and routing take", "missed their deadline", "GMAC/s", "stock baseline")
    )
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalWidth > 0 && i.src.startsWith('data:'))")
        == [True] * 5
    )


@pytest.mark.parametrize("share", [0.6, 3.55])
def test_the_page_explains_a_share_of_the_limit_that_cannot_be_true(full, tmp_path, share):
    report = copy.deepcopy(full[0])
    for row in report["results"]:
        row["share_of_limit"] = share
    write_bench_page(tmp_path / "bench.html", report)
    assert ("the machine was busy" in (tmp_path / "bench.html").read_text()) == (share > 1)


def test_a_broken_budget_or_a_bad_earlier_report_sets_the_exit_status(tmp_path):
    command = (*QUICK, "--backend", "onnxruntime", "--precision", "int8", "--batch", 1)
    assert "over the budget of 0 ms" in edgecaps(*command, "--max-p99-ms", 0, status=3).stderr
    (tmp_path / "earlier.json").write_text(edgecaps(*command, "--json", "--max-p99-ms", 1e9).stdout)
    assert "p99 ms" in edgecaps(*command, "--compare", tmp_path / "earlier.json", "--tolerance", 1e9).stdout
    (tmp_path / "earlier.json").write_text("{}")
    assert "not a benchmark report" in edgecaps(*command, "--compare", tmp_path / "earlier.json", status=1).stderr


def made_up(int8_ms, noise=0.0, cpu="one"):
    rows = [
        {"backend": "onnxruntime", "precision": precision, "batch": 1, "p50_ms": ms, "p99_ms": ms, "noise": noise}
        for precision, ms in (("int8", int8_ms), ("fp32", 1.0))
    ]
    frame = {"frames": "drawn", "p50_ms": 9, "p99_ms": 9, "noise": 0}
    return {
        "results": rows,
        "frame": frame,
        "machine": {"cpu": cpu, "gpu": None},
        "threads": 1,
        "paced": {"missed": 2, "frames": 9},
        "data": "some crops",
    }


@pytest.mark.parametrize(
    ("int8_ms", "noise", "words"), [(0.5, 0, None), (1.2, 0, "INT8 is not faster"), (1.2, 0.3, "too noisy to tell")]
)
def test_it_says_when_int8_does_not_win(int8_ms, noise, words):
    notes = list(observations(made_up(int8_ms, noise)))
    assert words in notes[0] if words else not notes


def test_comparisons_and_budgets():
    earlier = made_up(0.5)
    without_int8 = copy.deepcopy(earlier) | {"results": earlier["results"][1:]}
    for budget, report, words in (
        (Budget(earlier=earlier), made_up(0.6), "rose from 0.500 to 0.600"),
        (Budget(earlier=earlier), made_up(0.5, cpu="two"), "do not compare"),
        (Budget(earlier=earlier), without_int8, "not measured now"),
        (Budget(max_frame_p99_ms=8), earlier, "a frame is 9.000 ms"),
        (Budget(max_frame_p99_ms=3), earlier | {"stream": earlier["frame"] | {"p99_ms": 4}}, "a frame is 4.000 ms"),
        (Budget(max_missed=1), earlier, "2 of 9 frames"),
    ):
        [failure] = budget.failures(report)
        assert words in failure
    assert not list(Budget(1, 9, 2, earlier).failures(made_up(0.55)))


def test_percentiles_are_those_of_trtexec():
    assert [percentile(list(range(100)), percent) for percent in (50, 90, 99, 100)] == [49, 89, 98, 99]


def test_calls_take_turns():
    order = []
    interleave({name: lambda name=name: order.append(name) for name in "ab"}, 0)
    assert "".join(order).count("ab") == 9


def test_pacing_counts_late_and_skipped_frames(monkeypatch):
    clock, costs = [0.0], iter([0.05, 0.25, 0.02, 0.02])
    monkeypatch.setattr(
        workloads,
        "time",
        type("Clock", (), {"monotonic": lambda: clock[0], "sleep": lambda s: clock.append(clock.pop() + s)}),
    )
    assert workloads.paced(lambda: clock.append(clock.pop() + next(costs)), fps=10, seconds=0.5) == {
        "fps": 10,
        "frames": 5,
        "missed": 2,
    }


def test_a_run_under_load_reads_the_sensors():
    sensors = Sensors("board", lambda: 8.0, lambda: 45.0)
    result = under_load(lambda: sum(range(999)), 4, sensors, seconds=0.05)
    assert (result["power_w"], result["temperature_c"]) == (8, 45)
    assert result["energy_mj_per_crop"] > 0


@pytest.mark.parametrize(
    ("int8_top1", "words"), [(0.99, "--precision int8: a whole"), (0.95, "which loses 4.0 points")]
)
def test_the_advice_is_the_fastest_frame_that_keeps_its_accuracy(int8_top1, words):
    figures = {"int8": (10, int8_top1), "fp32": (20, 0.99)}
    rows = [
        {"backend": "b", "precision": p, "p50_ms": ms, "top1": top1, "noise": 0} for p, (ms, top1) in figures.items()
    ]
    assert words in advice({"results": rows, "frames": rows})
