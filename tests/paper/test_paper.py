import json
from pathlib import Path

import pytest

from edgecaps.paper.report import markdown
from edgecaps.paper.rows import ROWS
from tests.support import class_folders, edgecaps

DOCS = Path(__file__).parents[2] / "docs"


def test_the_table_is_made_in_slices(tmp_path):
    for part in ("train", "test"):
        class_folders(tmp_path / "data" / part, {1: 1, 14: 14, 38: 38}, tracks=3, frames=2)
    command = (
        "paper",
        "--data",
        tmp_path / "data",
        "-o",
        tmp_path / "out",
        "--width",
        0.03,
        "--epochs",
        2,
        "--batch-size",
        6,
        "--threads",
        1,
    )
    assert "0 of 8 rows" in edgecaps(*command, "--minutes", 0, status=75).stderr
    result = edgecaps(*command)
    assert "Resuming" in result.stderr and "99.40%" in result.stdout
    assert result.stdout.startswith("**The paper's networks at width 0.03, one seed")
    rows = json.loads((tmp_path / "out/results.json").read_text())["rows"]
    assert [(row["key"], row["images"]) for row in rows] == [(row.key, 18) for row in ROWS]
    [row] = (row for row in rows if "int8" in row)
    assert row["key"] == "multiscale-r3" and "Multi-Scale CapsNet, routing 3, in INT8: " in result.stdout
    assert (tmp_path / "out/multiscale-r3/int8_cpu.onnx").exists() == ("top1" in row["int8"])
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")
    only_theirs = edgecaps(*command, "--networks", "paper").stdout
    assert "MS-CNN" in only_theirs and "edge," not in only_theirs and "Rotated" not in only_theirs
    twice = edgecaps(*command, "--row", "MSCNN", "--row", "baseline-r1=2", "--seeds", 2).stdout
    assert "2 seeds" in twice and "By seed" in twice and "Multi-Scale" not in twice
    rows = json.loads((tmp_path / "out/results.json").read_text())["rows"]
    assert len({row["weights_sha256"] for row in rows}) == 4
    assert "multiscale-r3" in edgecaps(*command, "--row", "capsnet", status=1).stderr
    assert "other settings" in edgecaps(*command, "--row", "mscnn=3", status=1).stderr
    assert "other settings" in edgecaps(*command, "--epochs", 3, status=1).stderr


@pytest.mark.parametrize("name", ["paper.json", "paper-claims.json", "paper-ours.json"])
def test_the_docs_show_the_stored_results(name):
    assert markdown(json.loads((DOCS / "results" / name).read_text())) in (DOCS / "paper.md").read_text()
