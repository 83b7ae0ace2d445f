"""The scripts in examples/, run as users run them."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import edgecaps
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.support import GIVE_WAY, LIMIT_50, STOP, class_folders, save_video

EXAMPLES = Path(__file__).parents[1] / "examples"
CLASSES = {"give way": GIVE_WAY, "speed limit 50": LIMIT_50, "stop": STOP}


def versions_of(name):
    """Run a test on today's script, and on each release's that differs from it."""
    paths = [*sorted(Path(__file__).parent.glob(f"released/*/examples/{name}")), EXAMPLES / name]
    return pytest.mark.parametrize("script", {path.read_text(): path for path in paths}.values())


def run(script, *arguments, cwd):
    command = [sys.executable, script, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_uses_public_names_only(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and getattr(n.value, "id", None) == "edgecaps"}
    assert used and used <= set(edgecaps.__all__)
    assert "from edgecaps" not in path.read_text()


@versions_of("own_network.py")
def test_your_own_network_becomes_an_engine(script, tmp_path):
    pytest.importorskip("torch")
    said = run(script, class_folders(tmp_path / "crops", CLASSES, tracks=10), cwd=tmp_path)
    assert "Its routing is replaced" in said and said.endswith("shows: stop\n")
    pytest.importorskip("tensorrt_rtx_bindings")
    assert "built ahead of time" in said or "gated" in said


@versions_of("fine_tune.py")
def test_a_model_is_fine_tuned_exported_and_compared(script, tmp_path):
    pytest.importorskip("torch")
    for seed, part in enumerate(("train", "test")):
        class_folders(tmp_path / "crops" / part, CLASSES, seed=seed)
    lines = run(script, "crops", 1, cwd=tmp_path).splitlines()
    assert [line.split(":")[0] for line in lines] == ["built-in", "tuned"]
    assert all(float(line.split()[2].rstrip("%,")) > 90 for line in lines)


@versions_of("own_loop.py")
def test_nv12_frames_and_a_speed_give_the_limit_and_the_warning(script, tmp_path):
    drive = DrawnDrive([Post("speed limit 30", 30, 3)])
    video = save_video(tmp_path / "drive.mp4", [drive.frame(number) for number in range(0, 105, 3)])
    said = [line.partition(": ")[2] for line in run(script, video, 43, cwd=tmp_path).splitlines()]
    assert said == ["unknown (start)", "30 (sign)", "over the limit, stage 1"]
