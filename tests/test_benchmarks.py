"""The benchmarks that need no data still run. Nothing here looks at a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_every_benchmark_imports_only_what_exists():
    pytest.importorskip("torch")
    code = "; ".join(f"import {path.stem}" for path in sorted(BENCHMARKS.glob("*.py")))
    result = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.append('..'); {code}"], cwd=BENCHMARKS, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()


def test_a_simulated_straight_road_has_the_right_limit_nearly_all_the_way(tmp_path):
    rows = "".join(f"{step / 10},45,0\n" for step in range(1500))
    (tmp_path / "straight.csv").write_text(f"time_s,speed_kmh,yaw_rate_dps\n{rows}")
    command = [sys.executable, BENCHMARKS / "simulated_drives.py", "--routes", tmp_path, "--tuning", "--km", "1"]
    report = json.loads(subprocess.check_output(command))
    assert len(report) == 4
    assert all(row["right"] > 0.9 and row["too_high"] == 0 for row in report.values())
