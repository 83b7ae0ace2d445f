"""The order, sizes and teardown of the TensorRT backend's calls, through the real PyCUDA and cuda-bindings."""

import gc
import inspect
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgecaps.core.errors import BackendError, GateError
from edgecaps.core.files.whole import sha256
from edgecaps.export import engines
from edgecaps.export.planning import prepare_export
from edgecaps.runtime import Classifier, Detector
from edgecaps.runtime.backends.tensorrt import backend as tensor_rt
from edgecaps.synthetic.photograph import drawn_crops
from tests.devices.cuda import tensorrt_double
from tests.support import STOP, crop, scene

CROPS = drawn_crops(2, 40)[0]


@pytest.fixture(params=["tensorrt", "tensorrt_rtx"])
def world(request, monkeypatch):
    world = tensorrt_double.install(monkeypatch, request.param)
    world.launch = "execute_async_v3" if "rtx" in request.param else "cuGraphLaunch"
    yield world
    gc.collect()
    assert world.misuse() == []


def load(**options):
    return Classifier.load(backend="tensorrt", **{"precision": "fp32"} | options)


def test_results_come_back_for_padded_and_split_batches(world):
    with load() as classifier, Classifier.load(backend="onnxruntime", precision="fp32") as reference:
        for count in (70, 3, 1, 32):
            np.testing.assert_allclose(
                classifier.backend.run(CROPS[-count:]), reference.backend.run(CROPS[-count:]), atol=1e-5
            )
        assert world.log.count("mem_alloc") == 3


def test_a_frame_allocates_nothing_and_is_timed_in_three_spans(world):
    with load() as classifier:
        world.forget()
        classifier.classify([crop(STOP)] * 3)
        assert world.log == ["record", "htod", "record", world.launch, "record", "dtoh", "record", "synchronize"]
        assert list(classifier.backend.device_ms) == ["copy_in", "compute", "copy_out"]


def test_each_bucket_has_its_own_context_and_graph_and_teardown_runs_in_order(world):
    graphs = 6 * (world.launch == "cuGraphLaunch")
    with load():
        assert (world.builds, world.log[0]) == (1, "push")
        assert (world.log.count("create_execution_context"), world.log.count("cuGraphInstantiate")) == (6, graphs)
        world.forget()
    assert world.log == [
        "synchronize",
        *["cuGraphExecDestroy"] * graphs,
        *["del IExecutionContext"] * 6,
        *["del ICudaEngine", "del Runtime", "free", "free", "free", "free_host", "free_host", "pop"],
    ]


def test_auto_prefers_tensorrt_and_both_models_share_the_gpu(world):
    with Classifier.load() as classifier, Detector.load() as detector:
        assert str(classifier.backend) == "tensorrt fp16 on Stand-in"
        found = detector.detect(scene([(STOP, 100, 60, 70)], (1920, 1080)), threshold=0.5)
        assert len(found) in (1, 2)  # two levels may each give it a box
        assert all(detection.box_xyxy == pytest.approx((100, 60, 170, 130), abs=10) for detection in found)
        assert classifier.classify([crop(STOP)])[0].class_id == STOP


@pytest.mark.parametrize(
    "call",
    [
        *("Stream", "pagelocked_empty", "mem_alloc", "deserialize_cuda_engine", "create_execution_context"),
        *("set_input_shape", "set_tensor_address", "execute_async_v3", "synchronize", "htod", "garbage"),
    ],
)
def test_any_failure_while_loading_is_reported_and_frees_everything(world, call):
    world.fail(call)
    with pytest.raises(BackendError):
        load()


def test_a_failed_graph_launch_is_reported(monkeypatch):
    world = tensorrt_double.install(monkeypatch, "tensorrt")
    world.fail("cuGraphLaunch")
    with pytest.raises(BackendError, match="CUDA_ERROR_UNKNOWN"):
        load()
    assert world.misuse() == []


@pytest.mark.parametrize("call", ["cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiate"])
def test_an_engine_that_cannot_be_captured_runs_without_a_graph(monkeypatch, caplog, call):
    tensorrt_double.install(monkeypatch, "tensorrt").fail(call)
    with load() as classifier:
        assert classifier.classify([crop(STOP)])[0].class_id == STOP
    assert "without a CUDA graph" in caplog.text


def test_a_device_fault_is_an_error_and_never_the_last_frames_answer(world):
    with load() as classifier:
        classifier.classify([crop(STOP)])
        world.fail("synchronize", "free")
        with pytest.raises(BackendError, match="CUDA failed"):
            classifier.classify([crop(STOP)])
    assert world.log[-1] == "pop"


@pytest.mark.parametrize("hash_fits", [False, True])
def test_a_corrupt_or_stale_engine_is_rebuilt(world, engine_cache, hash_fits):
    load().close()
    load().close()
    [engine] = engine_cache.glob("*.engine")
    engine.write_bytes(b"stale")
    if hash_fits:
        Path(f"{engine}.sha256").write_text(sha256(b"stale"))
    with load() as classifier:
        assert classifier.classify([crop(STOP)])[0].class_id == STOP
    assert (world.builds, world.log.count("deserialize_cuda_engine")) == (2, 3 + hash_fits)


@pytest.mark.parametrize("report", ["formats", "weights"])
def test_a_downgraded_engine_is_an_error(world, report):
    world.layer_type, world.report = "Float", report
    with pytest.raises(GateError, match="The int8 engine runs detail in fp32"):
        load(precision="int8")


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("report", ["formats", "weights", "never formats", "names", "empty", "no inspector"])
def test_a_sound_engine_is_taken_however_little_the_inspector_tells(world, report, precision):
    world.report = report
    with load(precision=precision) as classifier:
        expected = precision if report in ("formats", "weights") else "not reported"
        assert set(classifier.backend.layer_precisions.values()) == {expected}


SPOILS = {
    "the last row of one batch size": lambda out: np.vstack([out[:-1], out[-1:] * 0.7]) if len(out) == 4 else out,
    "two rows swapped": lambda out: out[[1, 0, *range(2, len(out))]] if len(out) == 2 else out,
    "a small bias everywhere": lambda out: out + np.float32(0.03 if out.ndim == 2 else 0.7),
}


@pytest.mark.parametrize("model", [Classifier, Detector])
@pytest.mark.parametrize("fault", SPOILS)
def test_the_self_check_covers_every_row_of_every_batch_size(world, model, fault):
    world.spoil = SPOILS[fault]
    with pytest.raises(BackendError, match="failed its self-check"):
        model.load(backend="tensorrt", precision="int8")


def test_rtx_compiles_its_kernels_once_eagerly_and_keeps_them(monkeypatch):
    world = tensorrt_double.install(monkeypatch, "tensorrt_rtx")
    for expected in (1, 1):
        load().close()
        assert [call.endswith("EAGER") for call in world.compilations] == [True] * expected
    assert world.log.count("create_runtime_config") == 2
    world.fail("other driver")
    load().close()
    assert len(world.compilations) == 2


def test_a_tensorrt_for_another_cuda_is_named_with_the_package_that_fits(world):
    world.fail("Runtime")
    with pytest.raises(BackendError, match=r"error: 35.*pip install tensorrt(-rtx)?-cu12$"):
        load()


@pytest.mark.parametrize("fault", ["Runtime", "deserialize_cuda_engine", "mem_alloc", "garbage", "downgrade"])
def test_auto_says_why_tensorrt_failed_and_goes_on_with_onnx_runtime(world, caplog, fault):
    world.fail(fault)
    world.layer_type = "Float" if fault == "downgrade" else None
    with Classifier.load() as classifier:
        assert str(classifier.backend) == "onnxruntime int8 on the CPU"
    assert re.search("Going on without tensorrt for the classifier: .{20}", caplog.text)


def test_a_cache_that_cannot_be_written_does_not_refuse_an_engine(world, tmp_path, monkeypatch, caplog):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("EDGECAPS_CACHE", str(tmp_path / "a file"))
    load().close()
    assert "Cannot keep" in caplog.text


def test_export_gates_the_engine_itself_and_evicts_a_bad_one(world, built_in, tmp_path, engine_cache):
    export = prepare_export(built_in, tmp_path / "out", ["fp16"])
    assert "inspected and gated" in engines.build_engines(export, ["fp16"], None).outcome
    assert export.checks[-1].name == "fp16 engine"
    world.fail("garbage")
    assert "fp16 engine failed the accuracy gate" in engines.build_engines(export, ["fp16"], None).failures[0]
    assert not list(engine_cache.glob("*.engine"))
    world.failing.clear()
    with pytest.raises(GateError, match="failed the gate"):
        load(precision="fp16")
    assert not engines.build_engines(export, ["fp16"], None).failures
    load(precision="fp16").close()


def test_a_power_mode_with_fewer_multiprocessors_gets_an_engine_of_its_own(monkeypatch):
    world = tensorrt_double.install(monkeypatch, "tensorrt")
    for count in (16, 8, 16):
        world.multiprocessors.value = count
        load().close()
    assert world.builds == 2


def test_tensorrt_s_warnings_are_passed_on(world, caplog):
    tensor_rt.load_tensorrt().logger.log(2, f"An engine from another model of device, in {id(world)}")
    assert "TensorRT warns: An engine from another" in caplog.text


def test_closing_one_engine_leaves_another_running(world):
    with load() as classifier:
        load(precision="int8").close()
        gc.collect()
        assert classifier.classify([crop(STOP)])[0].class_id == STOP


@pytest.mark.parametrize("ending", ["sigterm", "forgotten"])
def test_the_context_is_popped_before_the_process_ends(ending):
    code = f"""
import atexit, sys, pytest
from tests.devices.cuda import tensorrt_double
world = tensorrt_double.install(pytest.MonkeyPatch(), "tensorrt")
atexit.register(lambda: print("pushed:", world.driver.standin_pushed(), "popped:", world.log.count("pop")))
if {ending == "forgotten"}:
    from edgecaps.runtime import Classifier
    kept = [Classifier.load(), Classifier.load()]
else:
    from edgecaps.cli.main import main
    sys.argv[1:] = ["run", "--demo", "--loop", "--backend", "tensorrt"]
    main()
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[3]
    ) as process:
        if ending == "sigterm":
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
        # A run has three networks, and its frame graph too if that was built before the signal came.
        sessions = (3, 4) if ending == "sigterm" else (2,)
        assert process.stdout.read().endswith(tuple(f"pushed: 0 popped: {count}\n" for count in sessions))
    assert process.returncode == 0


def public(double):
    return {name: member for name, member in vars(double).items() if not name.startswith("_")}


def assert_same_signature(name, double, real):
    ours = [parameter for parameter in inspect.signature(double).parameters if parameter != "self"]
    overloads = re.findall(rf"{name}\((.*?)\)(?: ->|\n)", real.__doc__)
    theirs = [
        [re.sub(r":.*", "", part).split()[-1] for part in text.split(", ") if not part.startswith("self")]
        for text in overloads
    ]
    assert ours in theirs, name


@pytest.mark.parametrize("module", ["tensorrt_lean_bindings", "tensorrt_rtx_bindings"])
def test_the_doubles_have_the_real_names_and_signatures(module):
    api = pytest.importorskip(module)
    # The lean runtime has no inspector, and only RTX captures its own graphs.
    not_lean = {
        "ComputeCapability",
        "EngineInspector",
        "create_engine_inspector",
        "CudaGraphStrategy",
        "cuda_graph_strategy",
        "DynamicShapesKernelSpecializationStrategy",
        "dynamic_shapes_kernel_specialization_strategy",
        "IRuntimeCache",
        "create_runtime_cache",
        "set_runtime_cache",
    }
    absent = not_lean if "lean" in module else set()
    for double in tensorrt_double.ENUMS:
        assert double.__name__ in absent or set(double.__members__) <= set(getattr(api, double.__name__).__members__)
    for double in (double for double in tensorrt_double.CLASSES if double.__name__ not in absent):
        for name in public(double).keys() - absent:
            real = getattr(getattr(api, double.__name__), name)
            if inspect.isfunction(getattr(double, name)):
                assert_same_signature(name, getattr(double, name), real)
            else:
                assert isinstance(real, property), name
