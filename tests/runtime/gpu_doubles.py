"""Stand-ins for PyCUDA, cuda-bindings and TensorRT's runtime. They test our calls, and prove nothing about a device.

They are as strict as the real ones: work happens only when the stream is synchronised, freed memory is gone, a
graph keeps the shape it was captured with, and every call needs the context on its own thread. They are as
awkward too: the inspector hides formats or names, and a Runtime that cannot start raises a bare TypeError.
"""

import enum
import json
import threading
from types import SimpleNamespace

import numpy as np
import onnx

from edgecaps.core.sessions import cpu_session


class CudaError(Exception):
    pass


class World:
    def __init__(self):
        self.log, self.memory, self.streams, self.threads = [], {}, {}, set()
        self.failing, self.layer_type, self.report, self.spoil = set(), None, "formats", None

    def call(self, name):
        """Whether the call is to succeed."""
        if threading.get_ident() not in self.threads:
            self.log.append(f"{name} WITHOUT A CONTEXT")
        self.log.append(name)
        return name not in self.failing

    def cuda(self, name):
        if not self.call(name):
            raise CudaError(f"{name} failed")

    def enqueue(self, handle, work):
        self.streams[handle].append(work)


world = World()


class Context:
    def push(self):
        world.threads.add(threading.get_ident())
        world.cuda("push")

    def pop(self):
        world.call("pop")
        world.threads.remove(threading.get_ident())


class Device:
    def __init__(self, number): ...

    @staticmethod
    def count():
        return 1

    def name(self):
        return "Double"

    def compute_capability(self):
        return 8, 6

    def retain_primary_context(self):
        return Context()


class Stream:
    def __init__(self):
        world.cuda("Stream")
        self.handle = len(world.streams) + 1
        world.streams[self.handle] = []

    def synchronize(self):
        work, world.streams[self.handle] = world.streams[self.handle], []
        world.cuda("synchronize")
        for step in work:
            step()


class Event:
    def record(self, stream):
        world.cuda("record")
        world.enqueue(stream.handle, lambda: setattr(self, "at", len(world.log)))

    def time_since(self, event):
        return float(self.at - event.at)


class DeviceAllocation:
    def __init__(self, size):
        world.cuda("mem_alloc")
        self.address = 256 * len(world.log)
        world.memory[self.address] = np.full(size, 255, np.uint8)

    def __int__(self):
        return self.address

    def free(self):
        world.cuda("free")
        del world.memory[self.address]


class PagelockedHostAllocation(np.ndarray):
    def free(self):
        world.cuda("free_host")


def pagelocked_empty(shape, dtype):
    world.cuda("pagelocked_empty")
    return np.ndarray(shape, dtype, PagelockedHostAllocation(int(np.prod(shape)) * np.dtype(dtype).itemsize, np.uint8))


def _copy(name, host, address, stream, to_device):
    world.cuda(name)
    pinned = host.base
    while not isinstance(pinned, PagelockedHostAllocation):
        pinned = pinned.base
    assert host.nbytes <= len(world.memory[address])
    pair = (world.memory[address][: host.nbytes], host.reshape(-1).view(np.uint8))
    world.enqueue(stream.handle, lambda: np.copyto(*(pair if to_device else pair[::-1])))


pycuda = SimpleNamespace(
    init=lambda: None,
    get_driver_version=lambda: 12060,
    Error=CudaError,
    Device=Device,
    Stream=Stream,
    Event=Event,
    mem_alloc=DeviceAllocation,
    pagelocked_empty=pagelocked_empty,
    memcpy_htod_async=lambda dest, src, stream: _copy("htod", src, dest, stream, True),
    memcpy_dtoh_async=lambda dest, src, stream: _copy("dtoh", dest, src, stream, False),
)

CUresult = enum.IntEnum("CUresult", ["CUDA_SUCCESS", "CUDA_ERROR_UNKNOWN"], start=0)


def _status(name):
    return CUresult(not world.call(name))


class CudaDriver:
    CUresult, CUstream = CUresult, int
    CUstreamCaptureMode = enum.IntEnum("CUstreamCaptureMode", ["CU_STREAM_CAPTURE_MODE_THREAD_LOCAL"])

    def cuStreamBeginCapture(self, hStream, mode):
        assert not world.streams[hStream]
        return (_status("cuStreamBeginCapture"),)

    def cuStreamEndCapture(self, hStream):
        graph, world.streams[hStream] = world.streams[hStream], []
        return _status("cuStreamEndCapture"), graph

    def cuGraphInstantiate(self, hGraph, flags):
        return _status("cuGraphInstantiate"), list(hGraph)

    def cuGraphDestroy(self, hGraph):
        hGraph.clear()
        return (_status("cuGraphDestroy"),)

    def cuGraphLaunch(self, hGraphExec, hStream):
        world.streams[hStream] += hGraphExec
        return (_status("cuGraphLaunch"),)

    def cuGraphExecDestroy(self, hGraphExec):
        return (_status("cuGraphExecDestroy"),)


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
        self._tensors = {tensor.name: tensor for tensor in (*self._session.get_outputs(), *self._session.get_inputs())}

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == "pixels_bgr" else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return DataType.UINT8 if "uint8" in self._tensors[name].type else DataType.FLOAT

    def get_tensor_shape(self, name):
        shape = self._tensors[name].shape
        return (-1, *shape[1:]) if name == "pixels_bgr" else (-1,) * len(shape)  # it cannot see through Reshape(-1)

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
            world.log.append(f"COMPILE {getattr(self, 'dynamic_shapes_kernel_specialization_strategy', 'LAZY')}")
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
    __slots__ = ("_addresses", "_session", "_shape", "_world", "device_memory")

    def __init__(self, session):
        self._world, self._session, self._addresses = world, session, {}

    def set_input_shape(self, name, shape):
        self._shape = shape
        return world.call("set_input_shape")

    def get_tensor_shape(self, name):
        return (self._shape[0], *self._session.get_outputs()[0].shape[1:])

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return world.call("set_tensor_address")

    def execute_async_v3(self, stream_handle):
        session, shape, scratch, addresses = self._session, self._shape, self.device_memory, dict(self._addresses)

        def work():
            assert len(world.memory[scratch]) >= ICudaEngine.device_memory_size_v2
            pixels = world.memory[addresses["pixels_bgr"]][: int(np.prod(shape))].reshape(shape)
            result = session.run(None, {"pixels_bgr": pixels})[0]
            result = np.ascontiguousarray(world.spoil(result) if world.spoil else result).reshape(-1).view(np.uint8)
            world.memory[addresses[session.get_outputs()[0].name]][: len(result)] = result * (
                "garbage" not in world.failing
            )

        world.enqueue(stream_handle, work)
        return world.call("execute_async_v3")


CLASSES = (Runtime, ICudaEngine, IRuntimeCache, IRuntimeConfig, EngineInspector, IExecutionContext)


def tensorrt(name):
    logger = type("ILogger", (), {"Severity": SimpleNamespace(ERROR=1)})
    members = {member.__name__: member for member in (*CLASSES, *ENUMS)}
    return SimpleNamespace(__name__=name, __version__="10.3.0", ILogger=logger, **members)


def install(patch, name):
    """Put a new world in the place of the real modules."""
    import sys

    from edgecaps.runtime.backends import choice, tensor_rt
    from edgecaps.runtime.trt import cache
    from edgecaps.runtime.trt.library import TensorRT

    global world
    world = World()
    patch.setitem(sys.modules, "pycuda.driver", pycuda)
    patch.setitem(sys.modules, "cuda.bindings.driver", CudaDriver())
    for module in (choice, tensor_rt):
        patch.setattr(module, "load_tensorrt", lambda: TensorRT(tensorrt(name)))
    patch.setattr(cache, "build_engine", lambda trt, graph, *_: (world.log.append("BUILD") or graph, b""))
    return world
