"""The builder and the cache, with TensorRT-RTX's real builder, and the reading of the inspector's JSON."""

import json
import signal
import subprocess
import sys

import pytest
from rich.progress import Progress

from edgecaps.core.errors import BackendError, GateError
from edgecaps.runtime.backends.tensorrt import cache
from edgecaps.runtime.backends.tensorrt.builder import build_engine
from edgecaps.runtime.backends.tensorrt.cache import engine_for
from edgecaps.runtime.backends.tensorrt.gpu import Gpu
from edgecaps.runtime.backends.tensorrt.inspection import NOT_REPORTED, layer_precisions
from edgecaps.runtime.backends.tensorrt.library import ANY_RTX_GPU, TensorRT, load_tensorrt

BUILD = """
import os, signal, sys
from edgecaps.core.model.folder import open_folder
from edgecaps.runtime.backends.tensorrt.gpu import Gpu
from edgecaps.runtime.backends.tensorrt import cache
from edgecaps.runtime.backends.tensorrt import library
if sys.argv[1:]:
    os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
print(cache.engine_for(library.load_tensorrt(), open_folder().read("fp16.onnx"), 32, Gpu("", "sm86")).built_now)
"""


@pytest.fixture
def trt():
    return TensorRT(pytest.importorskip("tensorrt_rtx_bindings"))


@pytest.mark.filterwarnings("ignore:.*Timing cache operations")
def test_an_engine_is_kept_by_graph_version_gpu_and_options(trt, built_in):
    graph, gpu = built_in.read("fp16.onnx"), Gpu("A", "sm86")
    assert [engine_for(trt, graph, 32, gpu).built_now for _ in range(2)] == [True, False]
    assert engine_for(trt, built_in.read("fp32.onnx"), 32, gpu).built_now
    assert engine_for(trt, graph, 8, gpu).built_now
    assert engine_for(trt, graph, 32, Gpu("A", "sm89")).built_now
    assert not engine_for(trt, graph, 32, Gpu("B", "sm86")).built_now
    trt.version += ".1"
    assert engine_for(trt, graph, 32, gpu).built_now
    trt.is_rtx = False  # standard TensorRT's path through the builder, and its key by the GPU's name
    assert [engine_for(trt, graph, 32, Gpu(name, "sm87")).built_now for name in "AAB"] == [True, False, True]


def test_an_engine_for_any_rtx_gpu_serves_a_named_one(trt, built_in):
    built = engine_for(trt, built_in.read("fp16.onnx"), 32, Gpu("", ANY_RTX_GPU))
    assert engine_for(trt, built_in.read("fp16.onnx"), 32, Gpu("A", "sm89")).path == built.path


def test_the_parsers_reason_reaches_the_user(trt, built_in):
    with pytest.raises(BackendError, match="could not parse the graph"):
        build_engine(trt, built_in.read("int8_cpu.onnx"), 32, "sm86", b"")


def test_the_timing_cache_of_one_build_is_given_to_the_next(trt, monkeypatch):
    given = []
    monkeypatch.setattr(cache, "build_engine", lambda *arguments: (given.append(arguments[-1]) or b"plan", b"timed"))
    for graph, gpu in ((b"a", "sm86"), (b"b", "sm86"), (b"b", "sm89")):
        engine_for(trt, graph, 32, Gpu("", gpu))
    assert given == [b"", b"timed", b""]


def test_after_a_kill_two_processes_at_once_build_it_once(trt, engine_cache, tmp_path):
    assert subprocess.run([sys.executable, "-c", BUILD, "die"], cwd=tmp_path).returncode == -9
    assert [path.name.startswith(".") for path in engine_cache.glob("*.engine")] == [True]
    pair = [
        subprocess.Popen([sys.executable, "-c", BUILD], stdout=subprocess.PIPE, text=True, cwd=tmp_path) for _ in "ab"
    ]
    assert sorted(process.communicate()[0] for process in pair) == ["False\n", "True\n"]
    assert [path.name.startswith(".") for path in engine_cache.glob("*.engine")] == [False]


def report(architecture, layer, **types):
    return json.dumps(
        {"Layers": [layer(conv.node_name, types.get(conv.name, types["rest"])) for conv in architecture.convolutions()]}
    )


def fused(name, kind):
    return {
        "Name": f"w + w/q + {name} + relu",
        "Inputs": [{"Format/Datatype": f"Thirty-two wide channel vectorized row major {kind} format"}],
    }


def compiled(name, kind):
    return {
        "Name": "__myl_0",
        "Metadata": f"[ONNX Layer: {name}]\x1e[ONNX Layer: other]",
        "Inputs": [{"Datatype": kind}],
    }


@pytest.mark.parametrize(("layer", "half"), [(fused, "FP16"), (compiled, "Half")])
def test_both_forms_of_the_inspectors_report_are_read(built_in, layer, half):
    architecture = built_in.card.architecture
    found = layer_precisions(report(architecture, layer, rest="Int8", stem=half), architecture, "int8")
    assert (found["stem"], found["merge"], found["primary"]) == ("fp16", "int8", "int8")
    with pytest.raises(GateError, match="merge in fp16"):
        layer_precisions(report(architecture, layer, rest="Int8", merge=half), architecture, "int8")


def test_a_report_that_names_no_layer_is_judged_by_its_convolutions_alone(built_in):
    architecture = built_in.card.architecture
    nameless = report(architecture, lambda _, kind: compiled("x", kind), rest="Half")
    assert set(layer_precisions(nameless, architecture, "int8").values()) == {NOT_REPORTED}
    typed = report(architecture, lambda _, kind: compiled("x", kind) | {"LayerType": "CaskConvolution"}, rest="Half")
    with pytest.raises(GateError, match="no convolution in int8"):
        layer_precisions(typed, architecture, "int8")


@pytest.mark.parametrize(
    ("tactic", "precision"),
    [
        ("sm80_xmma_fprop_implicit_gemm_interleaved_i8f32_i8i32_f32_nchw", "int8"),
        ("volta_fp32_i8816cudnn_int8_128x128_ldg16_relu_small_nt_v1", "int8"),
        ("sm80_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc", "fp16"),
        ("sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs", "fp32"),
    ],
)
def test_a_tactics_name_tells_where_formats_are_hidden(built_in, tactic, precision):
    def layer(name, _):
        return {"Name": name, "Inputs": [{"Format/Datatype": "N/A due to dynamic shapes"}], "TacticName": tactic}

    architecture = built_in.card.architecture
    assert layer_precisions(report(architecture, layer, rest=""), architecture, precision)["merge"] == precision


def test_rtx_refuses_turing_and_points_to_standard_tensorrt(trt, built_in):
    with pytest.raises(BackendError, match=r"Turing.*Install standard TensorRT"):
        build_engine(trt, built_in.read("fp16.onnx"), 32, "sm75", b"")


def test_a_builder_that_cannot_start_cuda_gives_the_loggers_reason(trt, built_in, monkeypatch):
    def builder(logger):
        logger.log(trt.api.ILogger.Severity.ERROR, "CUDA initialization failure with error: 35")
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(trt.api, "Builder", builder)
    monkeypatch.delitem(vars(trt), "builder", raising=False)  # an earlier test may have made one
    with pytest.raises(BackendError, match=r"error: 35.*-cu12"):
        build_engine(trt, built_in.read("fp16.onnx"), 32, "sm86", b"")


def test_ctrl_c_during_a_build_is_an_interrupt_and_leaves_no_engine(trt, built_in, monkeypatch, engine_cache):
    add_task, presses = Progress.add_task, [signal.SIGINT]

    def pressing(*arguments, **options):  # TensorRT calls this from inside its build
        while presses:
            signal.raise_signal(presses.pop())
        return add_task(*arguments, **options)

    monkeypatch.setattr(Progress, "add_task", pressing)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        engine_for(trt, built_in.read("fp16.onnx"), 32, Gpu("", "sm86"))
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
    assert not list(engine_cache.glob("*.engine"))


def test_jetpacks_missing_dla_library_is_named_with_its_package(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    with pytest.raises(BackendError, match="apt install nvidia-l4t-dla-compiler"):
        load_tensorrt.__wrapped__()
