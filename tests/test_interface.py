"""The names at the top level, and the examples in their docstrings."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import cv2
import onnx
import pytest

import edgecaps
from tests import support
from tests.support import GIVE_WAY, LIMIT_50, STOP, class_folders, crop, save, save_video, scene

PUBLIC = {name: getattr(edgecaps, name) for name in edgecaps.__all__ if name != "Event"}
WITH_EXAMPLES = [name for name, thing in PUBLIC.items() if ">>>" in (thing.__doc__ or "")]
NETWORK = """<ir_version: 8, opset_import: ["" : 17]>
mean_colours (float[batch, 3, 28, 28] image) => (float[batch, 2] logits)
<float[2, 3, 1, 1] weight = {1, -1, -1, -1, 1, 1}> {
    maps = Conv(image, weight)
    means = GlobalAveragePool(maps)
    logits = Flatten(means)
}"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    road = scene([(LIMIT_50, 100, 60, 70)])
    save(folder / "road.png", road)
    save(folder / "sign.png", crop(LIMIT_50))
    support.edgecaps("run", save_video(folder / "drive.mp4", [road] * 5), "--jsonl", folder / "drive.jsonl")
    class_folders(folder / "crops", {"give way": GIVE_WAY, "stop": STOP}, tracks=10)
    onnx.save(onnx.parser.parse_model(NETWORK), folder / "network.onnx")
    return folder


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_in_a_docstring_gives_what_it_shows(name, files, monkeypatch):
    monkeypatch.chdir(files)
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"edgecaps": edgecaps, "cv2": cv2}, name, None, 0)
    report = []
    assert doctest.DocTestRunner().run(test, out=report.append).failed == 0, "".join(report)


def test_every_name_is_documented_and_on_the_api_page():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert [name for name in edgecaps.__all__ if f"::: edgecaps.{name}\n" not in page] == []
    assert [name for name, thing in PUBLIC.items() if not thing.__doc__ or thing.__doc__.startswith(f"{name}(")] == []
    functions = {name for name, thing in PUBLIC.items() if inspect.isfunction(thing)}
    assert functions | {"Classifier", "Recogniser", "Drive", "Pipeline", "Frames"} <= set(WITH_EXAMPLES)


def test_importing_the_package_loads_no_library():
    code = "import sys; before = set(sys.modules); import edgecaps; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names} == {"edgecaps"}


@pytest.mark.parametrize(
    ("job", "mistake"),
    [
        ("export_model", {"method": "max"}),
        ("export_model", {"frames": [(640, 480)]}),
        ("export_model", {"pixels": "rgb"}),
        ("export_model", {"threads": -1}),
        ("evaluate_model", {"scene_range": (500, 502)}),
        ("evaluate_model", {"threshold": "high"}),
        ("bench_model", {"batches": 8}),
        ("bench_model", {"compare": "missing.json"}),
        ("bench_model", {"pace_fps": 0}),
        ("train_model", {"threads": 0}),
        ("train_model", {"epochs": 2.5}),
        ("train_model", {"learning_rate": 1e12}),
        ("import_model", {"input_hw": 28}),
    ],
    ids=str,
)
def test_an_ordinary_mistake_in_a_job_names_its_argument(job, mistake, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = {
        "train_model": {"output": "new", "data": files / "crops", "epochs": 1, "width": 0.25},
        "import_model": {"network": files / "network.onnx", "output": "new", "labels": ["a", "b"]},
    }
    with pytest.raises(edgecaps.EdgecapsError, match=next(iter(mistake))):
        getattr(edgecaps, job)(**usual.get(job, {}) | mistake)


@pytest.mark.parametrize("sources", ["drive.mp4", ["drive.mp4"]])
def test_a_pipeline_that_is_given_an_address_says_how_to_open_it(recogniser, sources):
    with pytest.raises(edgecaps.EdgecapsError, match=r"sources holds a str.*Pipeline\.open"):
        edgecaps.Pipeline(sources, recogniser)
