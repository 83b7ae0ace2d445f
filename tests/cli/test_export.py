import json
import os

import numpy as np
import pytest

from edgecaps.core.model.folder import BUILT_IN, CALIBRATION, WEIGHTS, open_folder
from edgecaps.core.model.folder_writing import write_folder
from edgecaps.runtime import Classifier
from tests.support import KEEP_RIGHT, STOP, class_folders, crop, edgecaps, save


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file() and file.name != ".lock"}


def rewrite(path, **files):
    folder = open_folder(path)
    write_folder(path, folder.card, {name: folder.read(name) for name in folder.card.files} | files)


def test_a_bare_export_needs_no_data_and_leaves_the_package_alone(tmp_path):
    before = contents(BUILT_IN)
    result = edgecaps("export", "--int8", "--no-engines", cwd=tmp_path)
    assert "drawn signs" in result.stdout
    assert contents(BUILT_IN) == before
    with Classifier.load(tmp_path / "edgecaps-export", precision="int8") as classifier:
        assert classifier.classify([crop(STOP)])[0].class_id == STOP
    assert open_folder(tmp_path / "edgecaps-export/detector").has("int8_tensorrt.onnx")
    Classifier.load(tmp_path / "edgecaps-export", precision="fp16").close()


def test_storing_a_threshold_keeps_every_precision(tmp_path, model_copy):
    edgecaps("export", "--model", model_copy, "--threshold", 0.3, "-o", tmp_path / "out", "--no-engines")
    for precision in ("fp16", "int8"):
        with Classifier.load(tmp_path / "out", precision=precision) as classifier:
            assert classifier.card.threshold == 0.3


def test_a_precision_that_was_never_exported_is_refused_with_the_command(tmp_path, model_copy):
    folder = open_folder(model_copy)
    write_folder(model_copy, folder.card, {name: folder.read(name) for name in folder.card.files if "fp16" not in name})
    picture = save(tmp_path / "sign.png", crop(STOP))
    refusal = edgecaps("classify", picture, "--model", "model", "--precision", "fp16", cwd=tmp_path, status=1)
    assert "edgecaps export --model model --fp16" in refusal.stderr


def test_recalibration_uses_the_users_crops_and_outlives_a_later_export(tmp_path, model_copy):
    data, output = class_folders(tmp_path / "mine", {n: n for n in (1, 12, 14, 18, 38)}), tmp_path / "out"
    result = edgecaps(
        "export", "--model", model_copy, "--int8", "--data", data, "--method", "entropy", "-o", output, "--no-engines"
    )
    assert "real held-out crops" in result.stdout
    assert "drawn signs" in result.stdout  # for the classes that the data lacks
    mine = open_folder(output).read(CALIBRATION)
    assert json.loads(mine)["method"] == "entropy"
    edgecaps("export", "--model", model_copy, "--fp16", "-o", output, "--no-engines")
    assert open_folder(output).read(CALIBRATION) == mine
    for precision in ("fp16", "int8"):
        Classifier.load(output, precision=precision).close()


def test_a_failed_gate_leaves_the_earlier_export_intact(model_copy):
    calibration = json.loads((model_copy / CALIBRATION).read_text())
    calibration["ranges"] = {name: [low / 30, high / 30] for name, (low, high) in calibration["ranges"].items()}
    rewrite(model_copy, **{CALIBRATION: json.dumps(calibration).encode()})
    before = contents(model_copy)
    result = edgecaps("export", "--model", model_copy, "--int8", "--fp16", status=1)
    assert "int8_cpu.onnx failed the accuracy gate" in result.stderr
    assert contents(model_copy) == before


def test_calibrating_on_crops_without_signs_fails_the_gate(tmp_path, model_copy):
    for number in range(24):
        save(tmp_path / "flat" / f"{number}.png", np.full((40, 40, 3), number * 10, np.uint8))
    assert (
        "failed the accuracy gate"
        in edgecaps("export", "--model", model_copy, "--int8", "--data", tmp_path / "flat", status=1).stderr
    )


def test_too_few_crops_are_refused(tmp_path, model_copy):
    data = class_folders(tmp_path / "few", {STOP: STOP, KEEP_RIGHT: KEEP_RIGHT}, tracks=1)
    assert "at least 20" in edgecaps("export", "--model", model_copy, "--int8", "--data", data, status=1).stderr


def test_another_model_in_the_output_folder_is_not_overwritten(model_copy):
    rewrite(model_copy, **{WEIGHTS: b"a week of training"})
    assert "holds another model" in edgecaps("export", "--int8", "-o", model_copy, status=1).stderr
    assert (model_copy / WEIGHTS).read_bytes() == b"a week of training"


def test_without_tensorrt_it_says_how_to_finish(tmp_path, model_copy):
    for name in ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    result = edgecaps("export", "--model", model_copy, "--fp16", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "copy the model folder to the target" in result.stderr


def test_engines_are_built_ahead_of_time_cached_and_rebuilt_when_damaged(model_copy, engine_cache):
    pytest.importorskip("tensorrt_rtx_bindings")
    command = ("export", "--model", model_copy, "--fp16", "--int8", "--gpu", "sm89")
    first = edgecaps(*command).stderr
    assert (first.count("Built the"), "neither gated nor inspected" in first) == (2, True)
    engines = sorted(engine_cache.glob("sm89-*.engine"))
    assert [engine.stat().st_size > 100_000 for engine in engines] == [True, True]
    engines[0].write_bytes(engines[0].read_bytes()[:5000])
    second = edgecaps(*command).stderr
    assert (second.count("Rebuilding"), second.count("Reused the cached")) == (1, 1)
    assert "cannot build for sm87" in edgecaps(*command[:-1], "sm87", status=1).stderr
