"""Exports that fail, are killed, race each other, or meet a damaged folder."""

import contextlib
import errno
import itertools
import json
import os
import random
import shutil
from pathlib import Path

import pytest

from edgecaps.core.errors import GateError, ModelError
from edgecaps.core.model.folder import CALIBRATION, DETECTOR, GRAPH_PRECISIONS, SELF_CHECK, open_folder
from edgecaps.core.model.folder_writing import write_folder
from edgecaps.export import exporter
from edgecaps.export.planning import export_folder
from edgecaps.runtime import Classifier, Detector
from tests.support import STOP, class_folders, crop, edgecaps, start

TINY = Path(__file__).parents[1] / "released/0.1.0"
WRITING_CALLS = ((os, "fsync"), (Path, "replace"), (Path, "rename"), (Path, "unlink"), (Path, "mkdir"))


class Killed(BaseException):
    pass


@pytest.fixture
def tiny(tmp_path):
    return Path(shutil.copytree(TINY, tmp_path / "tiny"))


def assert_works(path):
    folder = open_folder(path)
    assert all(folder.read(name) for name in folder.card.files)
    for precision in {precision for name, precision in GRAPH_PRECISIONS.items() if folder.has(name)}:
        with Classifier.load(path, backend="onnxruntime", precision=precision, threads=1) as classifier:
            assert classifier.classify([crop(STOP)])[0].label == "stop"


def fail_at(patch, count, kills):
    """Fail that call which changes the disk. After a kill, nothing more reaches it, so no clean-up does."""
    calls = itertools.count()

    def failing(real):
        def call(*arguments, **options):
            number = next(calls)
            if number == count or (kills and number > count):
                raise Killed if kills else OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        return call

    for owner, name in WRITING_CALLS:
        patch.setattr(owner, name, failing(getattr(owner, name)))
    return calls


@pytest.mark.parametrize("kills", [False, True], ids=["full disk", "kill"])
def test_whichever_write_fails_the_model_loads_and_the_next_export_works(tiny, tmp_path, monkeypatch, kills):
    data = class_folders(tmp_path / "crops", {"stop": STOP, "priority": 12, "right": 38})
    [export] = export_folder(tiny, tmp_path / "ready", ["fp16", "int8"], data)
    monkeypatch.setattr("edgecaps.export.planning.prepare_export", lambda *_: export)  # the gate need not run each time
    old, new = (open_folder(path).card.files for path in (tiny, tmp_path / "ready"))
    rng, outcomes = random.Random(0), []
    for count in itertools.count():
        target = Path(shutil.copytree(tiny, tmp_path / str(count)))
        made = []
        for stop_at in (count, rng.randrange(count + 1)):  # and then a second failure, on what the first one left
            with monkeypatch.context() as patch, contextlib.suppress(OSError, Killed):
                calls = fail_at(patch, stop_at, kills)
                export_folder(target, target, ["int8"])
            made.append(next(calls))
            assert_works(target)
            outcomes.append([old, new].index(open_folder(target).card.files))
        export_folder(target, target, ["int8"])
        assert {path.name for path in target.iterdir()} - {".lock", "triton"} == {"model.json", *new}
        if made[0] <= count:
            break
    assert count > 20 and set(outcomes) == {0, 1}


def test_a_model_is_never_left_with_half_a_detector_or_another_one(tmp_path, monkeypatch):
    exports = export_folder(None, tmp_path / "ready", ["fp32"])
    for count in itertools.count(step=2):
        target, prepared = tmp_path / str(count), iter(exports)
        with monkeypatch.context() as patch:
            patch.setattr("edgecaps.export.planning.prepare_export", lambda *_, prepared=prepared: next(prepared))
            fail_at(patch, count, kills=True)
            try:
                export_folder(None, target, ["fp32"])
                break
            except Killed:
                pass
        if (target / "model.json").exists():
            with Detector.load(target, backend="onnxruntime") as detector:
                assert detector.folder.path == target / DETECTOR
    assert count > 20


def test_two_exports_at_once_both_leave_their_graphs(tiny):
    folder = open_folder(tiny)
    write_folder(
        tiny,
        folder.card,
        {name: folder.read(name) for name in folder.card.files if "fp16" not in name and "int8" not in name},
    )
    processes = [start("export", "--model", tiny, flag, "--no-engines") for flag in ("--fp16", "--int8")]
    assert all("Wrote" in process.communicate()[0] for process in processes)
    assert open_folder(tiny).card.files.keys() >= GRAPH_PRECISIONS.keys()
    assert_works(tiny)


def test_a_model_that_is_exported_while_it_loads_is_read_again(tiny, monkeypatch):
    stale = [open_folder(tiny)]
    export_folder(tiny, tiny, ["int8"])
    monkeypatch.setattr(Classifier, "open_folder", lambda path: stale.pop() if stale else open_folder(path))
    with Classifier.load(tiny, backend="onnxruntime") as classifier:
        assert classifier.card.format_version == 4


@pytest.mark.parametrize("name", [*GRAPH_PRECISIONS, SELF_CHECK])
def test_the_advised_export_mends_a_damaged_file(tiny, name):
    (tiny / name).write_bytes(b"damaged")
    with pytest.raises(ModelError, match="Run: edgecaps export") as caught:
        open_folder(tiny).read(name)
    edgecaps(*str(caught.value).split("Run: edgecaps ")[1].split(), "--no-engines")
    assert_works(tiny)


def test_a_failing_fp32_gate_advises_no_other_precision(tiny, monkeypatch):
    real = exporter.fp32_graph
    monkeypatch.setattr(
        exporter, "fp32_graph", lambda net, weights: real(net, {k: v * 0.9 for k, v in weights.items()})
    )
    with pytest.raises(GateError, match=r"fp32\.onnx failed.*Report this as a bug"):
        export_folder(tiny, tiny, ["fp32"])


def test_the_users_ranges_stay_until_data_gives_new_ones(tiny, tmp_path):
    output, classes = tmp_path / "out", {"stop": STOP, "priority": 12, "right": 38}
    export_folder(tiny, output, ["int8"], class_folders(tmp_path / "a", classes), "minmax")
    mine = (output / CALIBRATION).read_bytes()
    for precisions in (["int8", "fp16"], ["fp32"], ["int8"]):
        export_folder(tiny, output, precisions)
        assert (output / CALIBRATION).read_bytes() == mine != (tiny / CALIBRATION).read_bytes()
    export_folder(tiny, output, ["int8"], tmp_path / "a", "percentile")
    assert json.loads((output / CALIBRATION).read_text())["method"] == "percentile"


def test_a_folder_with_files_of_the_same_names_is_not_taken(tiny, tmp_path):
    (tmp_path / "fp32.onnx").write_text("somebody's network")
    with pytest.raises(ModelError, match="would be lost"):
        export_folder(tiny, tmp_path, ["fp32"])
