"""A stand-in for TensorRT that runs ONNX Runtime on the addresses of the stand-in driver, beside the real PyCUDA.

It tests our calls, and proves nothing about TensorRT or a device. It is as strict as the real one: work happens
only when the stream is synchronised, and a graph keeps the shape it was captured with. It is as awkward too: the
inspector hides formats or names, and a Runtime that cannot start raises a bare TypeError.
"""

import ctypes
import enum
import json
import threading
import time
from types import SimpleNamespace

import numpy as np
import onnx

from edgecaps.core.onnx.sessions import cpu_session
from edgecaps.runtime.backends.tensorrt.cancelling import cancel_event

WORK = ctypes.CFUNCTYPE(None)


class World:
    """What driver.c has counted, and what the test makes go wrong."""

    def __init__(self):
        self.driver = driver = ctypes.CDLL("libcuda.so.1")
        driver.standin_calls.restype = driver.standin_misuse.restype = ctypes.c_char_p
        driver.standin_room.argtypes = [ctypes.c_void_p, ctypes.c_int]
        driver.standin_enqueue.argtypes = [ctypes.c_void_p, WORK]
        self.multiprocessors = ctypes.c_int.in_dll(driver, "standin_multiprocessors")
        self.failing, self.layer_type, self.report, self.spoil = set(), None, "formats", None
        self.builds, self.compilations, self.faults = 0, [], []
        self.fail()
        self.forget()

    def fail(self, *names):
        self.failing |= set(names)
        self.driver.standin_fail("".join(f"[{name}]" for name in self.failing).encode())

    def forget(self):
        self.driver.standin_forget_calls()

    def call(self, name):
        """Whether the call is to succeed."""
        return bool(self.driver.standin_call(name.encode()))

    @property
    def log(self):
        return self.driver.standin_calls().decode().splitlines()

    def misuse(self):
        """Call it when all has been closed."""
        counts = {"objects leaked": self.driver.standin_objects(), "contexts pushed": self.driver.standin_pushed()}
        left = [f"{count} {what}" for what, count in counts.items() if count]
        return [*self.driver.standin_misuse().decode().splitlines(), *self.faults, *left]

    def memory(self, address, size):
        if self.driver.standin_room(address, 0) < size:
            self.faults.append("an engine ran on memory that is freed or too small")
            return np.zeros(size, np.uint8)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


world = None

DataType = enum.Enum("DataType", ["UINT8", "FLOAT"])
TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])
LayerInformationFormat = enum.Enum("LayerInformationFormat", ["JSON"])
ExecutionContextAllocationStrategy = enum.Enum("ExecutionContextAllocationStrategy", ["USER_MANAGED"])
CudaGraphStrategy = enum.Enum("CudaGraphStrategy", ["WHOLE_GRAPH_CAPTURE"])
ComputeCapability = enum.Enum("ComputeCapability", ["SM75", "SM86"])
DynamicShapesKernelSpecializationStrategy = enum.Enum("DynamicShapesKernelSpecializationStrategy", ["LAZY", "EAGER"])
ENUMS = (
    DynamicShapesKernelSpecializationStrategy,
    ComputeCapability,
    DataType,
    TensorIOMode,
    LayerInformationFormat,
    ExecutionContextAllocationStrategy,
    CudaGraphStrategy,
)


class _Logged:
    __slots__ = ()

    def __del__(self):
        self._world.call(f"del {type(self).__name__}")


class Builder:
    """The real one stops every thread for seconds while it is made."""

    def __init__(self, logger):
        if threading.current_thread() is not threading.main_thread():
            world.faults.append("a builder was made beside the loop")


class Runtime(_Logged):
    def __init__(self, logger):
        self._world = world
        if not world.call("Runtime"):
            logger.log(1, "CUDA initialization failure with error: 35")
            raise TypeError("pybind11::init(): factory function returned nullptr")

    def deserialize_cuda_engine(self, serialized_engine):
        """A plan here is the ONNX graph itself."""
        works = world.call("deserialize_cuda_engine") and serialized_engine != b"stale"
        return ICudaEngine(serialized_engine) if works else None


class ICudaEngine(_Logged):
    num_io_tensors, device_memory_size_v2 = 2, 4096

    def __init__(self, graph):
        self._world, self._graph, self._session = world, graph, cpu_session(graph, 1)
        self._input = self._session.get_inputs()[0].name
        self._tensors = {
            tensor.name: tensor for tensor in (self._session.get_outputs()[-1], *self._session.get_inputs())
        }

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == self._input else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return DataType.UINT8 if "uint8" in self._tensors[name].type else DataType.FLOAT

    def get_tensor_shape(self, name):
        shape = [side if isinstance(side, int) else -1 for side in self._tensors[name].shape]
        return (-1, *shape[1:]) if name == self._input else (-1,) * len(shape)  # it cannot see through Reshape(-1)

    def create_engine_inspector(self):
        return None if world.report == "no inspector" else EngineInspector(self._graph)

    def create_runtime_config(self):
        world.call("create_runtime_config")
        return IRuntimeConfig()

    def create_execution_context(self, strategy):
        if isinstance(strategy, IRuntimeConfig):
            strategy._compile()
        return IExecutionContext(self._session) if world.call("create_execution_context") else None


class IRuntimeCache:
    _kernels = b""

    def serialize(self):
        return self._kernels

    def deserialize(self, blob):
        self._kernels = blob if blob.startswith(b"kernels") and "other driver" not in world.failing else b""
        return bool(self._kernels)


class IRuntimeConfig:
    __slots__ = ("_cache", "cuda_graph_strategy", "dynamic_shapes_kernel_specialization_strategy")

    def set_execution_context_allocation_strategy(self, strategy): ...

    def create_runtime_cache(self):
        return IRuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True

    def _compile(self):
        cache = getattr(self, "_cache", IRuntimeCache())
        if not cache._kernels:
            world.compilations.append(str(getattr(self, "dynamic_shapes_kernel_specialization_strategy", "LAZY")))
            cache._kernels = b"kernels"


class EngineInspector:
    """`world.report` says how much it tells. Even at best, formats need a context whose shape is set."""

    __slots__ = ("_nodes", "execution_context")

    def __init__(self, graph):
        self._nodes, self.execution_context = onnx.load_from_string(graph).graph.node, None

    def get_engine_information(self, format):
        names = " ".join(node.name for node in self._nodes)
        kind = world.layer_type or ("Int8" if "/dq" in names else "Half" if "/half" in names else "Float")
        convs = [node.name for node in self._nodes if node.op_type == "Conv"]
        if world.report in ("names", "empty"):
            return json.dumps({"Layers": convs}) if world.report == "names" else ""
        knows_shapes = world.report == "formats" and hasattr(self.execution_context, "_shape")

        def layer(name, layer_type, input_kind):
            shown = f"Row major linear {input_kind} format" if knows_shapes else "N/A due to dynamic shapes"
            return {
                "Metadata": f"[ONNX Layer: {name}]",
                "LayerType": layer_type,
                "Inputs": [{"Format/Datatype": shown}],
            }

        weights = {"Weights": {"Type": kind}} if world.report == "weights" else {}
        layers = [(layer(name, "Reformat", "Float"), layer(name, "CaskConvolution", kind) | weights) for name in convs]
        return json.dumps({"Layers": [one for pair in layers for one in pair]})


class IExecutionContext(_Logged):
    __slots__ = ("_addresses", "_session", "_shape", "_work", "_world", "device_memory")

    def __init__(self, session):
        self._world, self._session, self._addresses = world, session, {}

    def set_input_shape(self, name, shape):
        self._shape = shape
        return world.call("set_input_shape")

    def get_tensor_shape(self, name):
        blank = {self._session.get_inputs()[0].name: np.zeros(self._shape, np.uint8)}
        return self._session.run([name], blank)[0].shape

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return world.call("set_tensor_address")

    def execute_async_v3(self, stream_handle):
        session, shape, scratch, addresses = self._session, self._shape, self.device_memory, dict(self._addresses)

        source, result = session.get_inputs()[0].name, session.get_outputs()[-1].name

        def work():
            world.memory(scratch, ICudaEngine.device_memory_size_v2)
            pixels = world.memory(addresses[source], int(np.prod(shape))).reshape(shape)
            [values] = session.run([result], {source: pixels})
            values = np.ascontiguousarray(world.spoil(values) if world.spoil else values).reshape(-1).view(np.uint8)
            world.memory(addresses[result], len(values))[:] = values * ("garbage" not in world.failing)

        self._work = getattr(self, "_work", None) or WORK(work)
        world.driver.standin_enqueue(stream_handle, self._work)
        return world.call("execute_async_v3")


CLASSES = (Builder, Runtime, ICudaEngine, IRuntimeCache, IRuntimeConfig, EngineInspector, IExecutionContext)


def tensorrt(name):
    logger = type("ILogger", (), {"Severity": SimpleNamespace(ERROR=1, WARNING=2)})
    members = {member.__name__: member for member in (*CLASSES, *ENUMS)}
    return SimpleNamespace(__name__=name, __version__="10.3.0", ILogger=logger, **members)


def install(patch, name, frame_build_s=0):
    """Put the double in TensorRT's place. A frame graph takes that long to build, unless it is cancelled."""
    from edgecaps.export import engines
    from edgecaps.runtime.backends import choice
    from edgecaps.runtime.backends.tensorrt import backend as tensor_rt
    from edgecaps.runtime.backends.tensorrt import cache
    from edgecaps.runtime.backends.tensorrt.library import TensorRT

    def build(trt, graph, *_):
        world.builds += 1
        assert trt.builder
        done_s = time.monotonic() + frame_build_s * (b"frame_bgr" in graph)
        while time.monotonic() < done_s:
            trt.check(not cancel_event().wait(0.1), "build the engine")
        return graph, b""

    global world
    world = World()
    library = TensorRT(tensorrt(name))
    for module in (choice, tensor_rt, engines):
        patch.setattr(module, "load_tensorrt", lambda: library)
    patch.setattr(cache, "build_engine", build)
    return world
