"""The order, sizes and teardown of the TensorRT backend's calls, against doubles."""

import inspect
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgecaps.core.errors import BackendError, GateError
from edgecaps.core.files import sha256
from edgecaps.data.drawn.photograph import drawn_crops
from edgecaps.export import engines
from edgecaps.export.exporter import prepare_export
from edgecaps.runtime import Classifier, Detector
from edgecaps.runtime.backends import tensor_rt
from tests.runtime import gpu_doubles
from tests.support import STOP, crop, edgecaps, scene

CROPS = drawn_crops(2, 40)[0]


@pytest.fixture(params=["tensorrt", "tensorrt_rtx"])
def world(request, monkeypatch):
    world = gpu_doubles.install(monkeypatch, request.param)
    world.launch = "execute_async_v3" if "rtx" in request.param else "cuGraphLaunch"
    yield world
    assert not [call for call in world.log if "WITHOUT A CONTEXT" in call]
    assert not world.threads, "a context was left pushed"


def load(**options):
    return Classifier.load(backend="tensorrt", **{"precision": "fp32"} | options)


def test_results_come_back_for_padded_and_split_batches(world):
    with load() as classifier, Classifier.load(backend="onnxruntime", precision="fp32") as reference:
        for count in (70, 3, 1, 32):
            np.testing.assert_allclose(
                classifier.backend.run(CROPS[-count:]), reference.backend.run(CROPS[-count:]), atol=1e-5
            )
        assert sorted(map(len, world.memory.values())) == [4096, 32 * 43 * 4, 32 * 40 * 40 * 3]


def test_a_frame_allocates_nothing_and_is_timed_in_three_spans(world):
    with load() as classifier:
        world.log.clear()
        classifier.classify([crop(STOP)] * 3)
        assert world.log == ["record", "htod", "record", world.launch, "record", "dtoh", "record", "synchronize"]
        assert list(classifier.backend.device_ms) == ["copy_in", "compute", "copy_out"]


def test_each_bucket_has_its_own_context_and_graph_and_teardown_runs_in_order(world):
    graphs = 6 * (world.launch == "cuGraphLaunch")
    with load():
        assert world.log[:2] == ["BUILD", "push"]
        assert (world.log.count("create_execution_context"), world.log.count("cuGraphInstantiate")) == (6, graphs)
        world.log.clear()
    assert world.log == [
        "synchronize",
        *["cuGraphExecDestroy"] * graphs,
        *["del IExecutionContext"] * 6,
        *["del ICudaEngine", "del Runtime", "free", "free", "free", "free_host", "free_host", "pop"],
    ]


def test_auto_prefers_tensorrt_and_both_models_share_the_gpu(world):
    with Classifier.load() as classifier, Detector.load() as detector:
        assert str(classifier.backend) == "tensorrt fp16 on Double"
        assert len(detector.detect(scene([(STOP, 100, 60, 70)], (1920, 1080)))) == 1
        assert classifier.classify([crop(STOP)])[0].class_id == STOP


@pytest.mark.parametrize(
    "call",
    [
        *("Stream", "pagelocked_empty", "mem_alloc", "deserialize_cuda_engine", "create_execution_context"),
        *("set_input_shape", "set_tensor_address", "execute_async_v3", "synchronize", "htod", "garbage"),
    ],
)
def test_any_failure_while_loading_is_reported_and_frees_everything(world, call):
    world.failing.add(call)
    with pytest.raises(BackendError):
        load()
    assert (world.log[-1], world.memory) == ("pop", {})


@pytest.mark.parametrize("call", ["cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiate", "cuGraphLaunch"])
def test_a_failed_graph_call_is_reported(monkeypatch, call):
    world = gpu_doubles.install(monkeypatch, "tensorrt")
    world.failing.add(call)
    with pytest.raises(BackendError, match="CUDA_ERROR_UNKNOWN"):
        load()
    assert (world.log[-1], world.memory) == ("pop", {})


def test_a_device_fault_is_an_error_and_never_the_last_frames_answer(world):
    with load() as classifier:
        classifier.classify([crop(STOP)])
        world.failing |= {"synchronize", "free"}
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
    assert (world.log.count("BUILD"), world.log.count("deserialize_cuda_engine")) == (2, 3 + hash_fits)


def test_a_downgraded_engine_is_an_error(world):
    world.layer_type = "Float"
    with pytest.raises(GateError, match="The int8 engine runs detail in fp32"):
        load(precision="int8")


def test_export_gates_the_engine_itself_and_evicts_a_bad_one(world, monkeypatch, built_in, tmp_path, engine_cache):
    monkeypatch.setattr(engines, "load_tensorrt", tensor_rt.load_tensorrt)
    export = prepare_export(built_in, tmp_path / "out", ["fp16"])
    assert "inspected and gated" in engines.build_engines(export, ["fp16"], None)
    assert export.checks[-1].name == "fp16 engine"
    world.failing.add("garbage")
    with pytest.raises(GateError, match="fp16 engine failed the accuracy gate"):
        engines.build_engines(export, ["fp16"], None)
    assert not list(engine_cache.glob("*.engine"))


@pytest.mark.parametrize("ending", ["sigterm", "forgotten"])
def test_the_context_is_popped_before_the_process_ends(ending):
    code = f"""
import atexit, sys, pytest
from tests.runtime import gpu_doubles
world = gpu_doubles.install(pytest.MonkeyPatch(), "tensorrt")
atexit.register(lambda: print("pushed:", len(world.threads), "popped:", world.log.count("pop")))
if {ending == "forgotten"}:
    from edgecaps.runtime import Classifier
    kept = [Classifier.load(), Classifier.load()]
else:
    from edgecaps.cli.main import main
    sys.argv[1:] = ["run", "--demo", "--loop", "--backend", "tensorrt"]
    main()
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    ) as process:
        if ending == "sigterm":
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read().endswith("pushed: 0 popped: 2\n")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ("raise ModuleNotFoundError(name='pycuda')", "PyCUDA is not installed"),
        ("raise ImportError('libcuda.so.1: cannot open shared object file')", "Install the NVIDIA driver"),
        ("class Error(Exception): ...\ndef init(): raise Error('no CUDA-capable device')", "no usable GPU"),
    ],
)
def test_asking_for_tensorrt_never_falls_back_to_the_cpu(tmp_path, driver, message):
    (tmp_path / "pycuda").mkdir()
    (tmp_path / "pycuda/__init__.py").touch()
    (tmp_path / "pycuda/driver.py").write_text(driver)
    result = edgecaps(
        "run", "--demo", "--backend", "tensorrt", status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert (message in result.stderr, result.stdout) == (True, "")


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
    }
    absent = not_lean if "lean" in module else set()
    for double in gpu_doubles.ENUMS:
        assert double.__name__ in absent or set(double.__members__) <= set(getattr(api, double.__name__).__members__)
    for double in (double for double in gpu_doubles.CLASSES if double.__name__ not in absent):
        for name in public(double).keys() - absent:
            real = getattr(getattr(api, double.__name__), name)
            if inspect.isfunction(getattr(double, name)):
                assert_same_signature(name, getattr(double, name), real)
            else:
                assert isinstance(real, property), name


def test_the_graph_doubles_have_the_real_names_and_signatures():
    real = pytest.importorskip("cuda.bindings.driver")
    for name, member in public(gpu_doubles.CudaDriver).items():
        if inspect.isfunction(member):
            assert_same_signature(name, member, getattr(real, name))
        else:
            assert set(getattr(member, "__members__", ())) <= set(getattr(getattr(real, name), "__members__", ()))
