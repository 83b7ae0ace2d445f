"""The benchmarks that need no data still run. Nothing here looks at a time."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize(
    "folder", sorted({path.parent for path in BENCHMARKS.rglob("*.py")}), ids=lambda path: path.name
)
def test_every_benchmark_imports_only_what_exists(folder):
    pytest.importorskip("torch")
    code = "; ".join(f"import {path.stem}" for path in sorted(folder.glob("*.py")))
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(BENCHMARKS.parent)!r}); {code}"]
    result = subprocess.run(command, cwd=folder, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def test_a_few_kilometres_of_the_simulator_have_the_right_limit_nearly_all_the_way(tmp_path):
    rows = "".join(f"{step / 10},{45 + 30 * (step > 800)},{4 * math.sin(step / 90):.2f}\n" for step in range(1400))
    (tmp_path / "bends.csv").write_text(f"time_s,speed_kmh,yaw_rate_dps\n{rows}")
    command = [sys.executable, BENCHMARKS / "drives/simulated_drives.py", "--routes", tmp_path, "--tuning", "--km", "4"]
    report = json.loads(subprocess.check_output(command))
    assert len(report) == 4
    for row in report.values():
        assert (row["right"] > 0.9, row["too_high"], row["lower true signs ignored"]) == (True, 0, 0), report
