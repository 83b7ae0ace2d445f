"""The whole recogniser as one graph: as other programs run it, and as our own runtime does."""

import math
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from edgecaps import Recogniser
from edgecaps.core.errors import BackendError, GateError, InputError, ModelError
from edgecaps.core.image.frame_format import PLACES, FrameFormat
from edgecaps.core.image.yuv import ALL_COLOURS, YuvImage
from edgecaps.core.model.folder import (
    GRAPH_PRECISIONS,
    open_classifier,
    open_detector,
    open_folder,
    open_mounting_reader,
)
from edgecaps.export.planning import export_folder
from edgecaps.export.rules import broken_rules
from edgecaps.runtime import FrameResult, Frames, Pipeline, SignEvent
from edgecaps.runtime.backends.tensorrt.builder import build_engine
from edgecaps.runtime.backends.tensorrt.library import TensorRT
from edgecaps.runtime.recognition.graph import writing as frame_graph_writer
from edgecaps.runtime.recognition.graph.running import FrameGraph
from edgecaps.synthetic.demo.drive import HEIGHT, WIDTH, DrawnDrive, Post
from tests.support import LIMIT_50, STOP, edgecaps, scene

SIZE = FrameFormat(WIDTH, HEIGHT)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames") / "model"
    edgecaps("export", "--fp16", "--int8", "--frame", SIZE, "--no-engines", "-o", folder)
    return folder


def results(images, model, **options):
    with Pipeline.open(Frames(images), model=model, backend="onnxruntime", **options) as pipeline:
        return list(pipeline)


@pytest.mark.parametrize("name", GRAPH_PRECISIONS)
def test_plain_onnx_runtime_gets_signs_zones_and_plates_from_a_static_graph(exported, name):
    path, drive = exported / (SIZE.prefix + name), DrawnDrive.demo()
    session = onnxruntime.InferenceSession(path)
    labels = dict(line.split("\t") for line in (exported / "labels.txt").read_text().splitlines())
    for along_m, expected in ((165, ("speed limit 30", 1, 0)), (255, ("speed limit 70", 0, 1))):
        feed, number = {"frame_bgr": drive.frame(round(along_m / 0.4))[None]}, round(along_m / 0.4)
        boxes, ids, zones, plates, overflow = session.run(
            ["boxes_xyxy", "class_ids", "zones", "plates", "overflow"], feed
        )
        [place] = [at for at in range(PLACES) if labels.get(str(ids[0, at])) == expected[0]]
        assert (zones[0, place], plates[0, place], overflow.item(), ids[0, -1]) == (*expected[1:], 0, -1)
        np.testing.assert_allclose(boxes[0, place], list(drive.boxes(number).values())[-1], atol=6)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True).graph
    assert all(
        size.dim_value for value in (*graph.value_info, *graph.output) for size in value.type.tensor_type.shape.dim
    )


def test_the_runtime_confirms_the_same_signs_with_it_as_without(exported):
    drive = DrawnDrive([Post("speed limit 50", 30, 3), Post("keep right", 38, -4), Post("priority road", 46, 3)])
    images = [drive.frame(number) for number in range(20, 120, 4)]
    graph, plain = (
        sorted(
            event.prediction.label for event in results(images, exported, search=search) if isinstance(event, SignEvent)
        )
        for search in ("graph", "full")
    )
    assert graph == plain == ["keep right", "priority road", "speed limit 50"]


def test_more_signs_than_places_are_reported_and_none_is_lost(exported, caplog):
    crowd = scene([(STOP, 30 + 100 * (at % 9), 30 + 100 * (at // 9), 50) for at in range(40)], SIZE[:2])
    session = onnxruntime.InferenceSession(exported / f"{SIZE.prefix}fp32.onnx")
    assert session.run(["overflow"], {"frame_bgr": crowd[None]})[0].item() == 1
    [result] = (event for event in results([crowd], exported, search="graph") if isinstance(event, FrameResult))
    assert len(result.signs) == 40 and f"{PLACES} places" in caplog.text


@pytest.mark.parametrize("pixel_format", ["bgr", "nv12"])
def test_a_run_makes_its_own_graph_for_any_size_without_an_export(pixel_format):
    format = FrameFormat(322, 246, pixel_format)
    picture = scene([(STOP, 250, 170, 60), (LIMIT_50, 10, 20, 30)], format[:2])
    frames = Frames(format.pack(format.image_of(picture)), pixel_format=pixel_format)
    with Pipeline.open(frames, backend="onnxruntime", search="graph") as pipeline:
        [result] = (event for event in pipeline if isinstance(event, FrameResult))
        assert "detect" not in pipeline.times.summary()
    assert {sign.prediction.class_id for sign in result.signs} == {STOP, LIMIT_50}


def test_one_graph_serves_streams_of_any_colours():
    """The built-in classifier is made to ignore a cast, so an earlier one shows a wrong conversion better."""
    model = Path(__file__).parents[1] / "released/0.4.0/model"
    picture = scene([(STOP, 250, 170, 60), (LIMIT_50, 10, 20, 30)], (322, 246))
    images = [YuvImage.from_bgr(picture, colours) for colours in ALL_COLOURS]
    [format] = {FrameFormat.of(image) for image in images}
    with Recogniser.load(model, backend="onnxruntime") as recogniser, FrameGraph(recogniser, format) as graph:
        scores = np.array([sorted(sign.prediction.score for sign in graph.search(image))[-2:] for image in images])
    assert np.ptp(scores, axis=0).max() < 0.02 and scores.min() > 0.7


def test_a_graph_that_reads_other_crops_is_neither_exported_nor_run(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_graph_writer, "with_border", lambda boxes, *_: boxes + 30)
    with pytest.raises(GateError, match="against the runtime"):
        export_folder(None, tmp_path / "model", ["fp32"], frames=[FrameFormat(320, 320)])
    assert not (tmp_path / "model/model.json").exists()
    with pytest.raises(BackendError, match="failed its self-check"):
        results([scene([])], None, search="graph")
    with pytest.raises(ModelError, match="needs sides of 240"):
        results([scene([], (200, 200))], None, search="graph")


@pytest.mark.parametrize(
    ("pixels", "shape"), [("nv12", [1, 360, 320]), ("yuyv", [1, 240, 320, 2]), ("bgrx", [1, 240, 320, 4])]
)
def test_a_camera_s_own_format_goes_straight_into_the_graph(tmp_path, pixels, shape):
    edgecaps("export", "--frame", "320x240", "--pixels", pixels, "--no-engines", "-o", tmp_path)
    picture = scene([(STOP, 200, 130, 70), (LIMIT_50, 10, 20, 40)])
    y, u, v = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).ravel(), [320 * 240, 320 * 300])
    chroma = np.stack([u, v], 1).reshape(120, 320)
    frame = {
        "nv12": np.vstack([y.reshape(240, 320), chroma]),
        "yuyv": np.dstack([y.reshape(240, 320), chroma.repeat(2, 0)]),
        "bgrx": cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
    }[pixels]
    path = tmp_path / f"frame_320x240_{pixels}_fp32.onnx"
    session = onnxruntime.InferenceSession(path)
    assert session.get_inputs()[0].shape == shape
    [class_ids] = session.run(["class_ids"], {f"frame_{pixels}": frame[None]})
    assert sorted(class_ids[0, :3].tolist()) == [-1, LIMIT_50, STOP]


def test_the_whole_frame_is_never_cast_to_fp32():
    folders = (open_classifier(), open_detector(), open_mounting_reader())
    parts = (frame_graph_writer.Part(folder.card, folder.read("fp32.onnx")) for folder in folders)
    model = frame_graph_writer.write_frame_graph(FrameFormat(3840, 2160), *parts)
    values = [value.type.tensor_type for value in onnx.shape_inference.infer_shapes(model).graph.value_info]
    floats = [math.prod(size.dim_value for size in value.shape.dim) for value in values if value.elem_type == 1]
    assert 1920 * 1080 * 3 <= max(floats) < 3840 * 2160 * 3 / 2


def test_a_later_export_keeps_the_frame_graphs_and_writes_a_triton_repository(tmp_path):
    export_folder(None, tmp_path, ["fp32"], frames=[FrameFormat(320, 240)])
    export_folder(tmp_path, tmp_path, ["fp16"])
    assert open_folder(tmp_path).has("frame_320x240_fp16.onnx")
    model = tmp_path / "triton/edgecaps_frame_320x240"
    assert (model / "1/model.onnx").read_bytes() == (tmp_path / "frame_320x240_fp32.onnx").read_bytes()
    assert 'name: "frame_bgr" data_type: TYPE_UINT8 dims: [1, 240, 320, 3]' in (model / "config.pbtxt").read_text()
    assert (tmp_path / "triton/edgecaps_classifier/labels.txt").read_text().splitlines()[STOP] == "stop"


@pytest.mark.parametrize("text", ["1920", "1920x", "20x20", "8000x6000"])
def test_a_bad_size_is_explained(text):
    with pytest.raises(InputError, match="1920x1080"):
        FrameFormat.parse(text)


@pytest.mark.parametrize("text", ["1280x720", "1920x1080_nv12", "1280x720_yuyv", "1280x720_bgrx"])
def test_tensorrt_rtx_builds_each_format_in_every_precision(text):
    trt = TensorRT(pytest.importorskip("tensorrt_rtx_bindings"))
    folders = (open_classifier(), open_detector(), open_mounting_reader())
    for name in ("fp32.onnx", "fp16.onnx", "int8_tensorrt.onnx"):
        parts = (frame_graph_writer.Part(folder.card, folder.read(name)) for folder in folders)
        model = frame_graph_writer.write_frame_graph(FrameFormat.parse(text), *parts)
        assert not list(broken_rules(model))
        assert len(build_engine(trt, model.SerializeToString(), 1, "sm86", b"")[0]) > 100_000
