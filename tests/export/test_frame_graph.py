"""The whole recogniser as one graph: as other programs run it, and as our own runtime does."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

from edgecaps.core.errors import BackendError, GateError, InputError, ModelError
from edgecaps.core.folder import BUILT_IN, GRAPH_PRECISIONS, open_classifier, open_folder
from edgecaps.core.folder_writing import write_folder
from edgecaps.core.frame_format import PLACES, FrameSize
from edgecaps.data.drawn.drive import HEIGHT, WIDTH, DrawnDrive, Post
from edgecaps.export import frame_graph
from edgecaps.export.planning import export_folder
from edgecaps.runtime import FrameResult, Frames, Pipeline, SignEvent
from edgecaps.runtime.trt.builder import build_engine
from edgecaps.runtime.trt.library import TensorRT
from tests.support import STOP, edgecaps, scene

SIZE = FrameSize(WIDTH, HEIGHT)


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


def test_the_runtime_confirms_the_same_signs_with_it_as_with_tiles(exported):
    drive = DrawnDrive([Post("speed limit 50", 30, 3), Post("keep right", 38, -4), Post("priority road", 46, 3)])
    images = [drive.frame(number) for number in range(20, 120, 4)]
    graph, tiles = (
        sorted(
            event.prediction.label for event in results(images, exported, search=search) if isinstance(event, SignEvent)
        )
        for search in ("graph", "full")
    )
    assert graph == tiles == ["keep right", "priority road", "speed limit 50"]


def test_more_signs_than_places_are_reported_and_none_is_lost(exported, caplog):
    crowd = scene([(STOP, 30 + 100 * (at % 9), 30 + 100 * (at // 9), 50) for at in range(40)], SIZE)
    session = onnxruntime.InferenceSession(exported / f"{SIZE.prefix}fp32.onnx")
    assert session.run(["overflow"], {"frame_bgr": crowd[None]})[0].item() == 1
    [result] = (event for event in results([crowd], exported, search="graph") if isinstance(event, FrameResult))
    assert len(result.signs) == 40 and f"{PLACES} places" in caplog.text


def test_a_graph_that_is_missing_stale_or_wrong_is_never_used(exported, tmp_path):
    frame = DrawnDrive().frame(40)
    with pytest.raises(ModelError, match="--frame 320x240 --int8"):
        results([scene([])], exported, search="graph")
    detector = shutil.copytree(BUILT_IN / "detector", tmp_path / "detector")
    (detector / "model.json").write_text(
        json.dumps(json.loads((detector / "model.json").read_text()) | {"threshold": 0.9})
    )
    with pytest.raises(ModelError, match="holds other networks"):
        results([frame], exported, search="graph", detector=detector)
    folder = open_classifier(shutil.copytree(exported, tmp_path / "model"))
    files, name = {name: folder.read(name) for name in folder.card.files}, f"{SIZE.prefix}self_check.safetensors"
    stored = {
        key: np.roll(value, 1, 1) if key != "patch" else value
        for key, value in safetensors.numpy.load(files[name]).items()
    }
    write_folder(folder.path, folder.card, files | {name: safetensors.numpy.save(stored)})
    with pytest.raises(BackendError, match="failed its self-check"):
        results([frame], folder.path, search="graph")


def test_the_gate_stops_a_graph_that_reads_other_crops(tmp_path, monkeypatch):
    monkeypatch.setattr(frame_graph, "SIZE_UNIT_CELLS", 6)
    with pytest.raises(GateError, match="against the tiles"):
        export_folder(None, tmp_path / "model", ["fp32"], frames=[FrameSize(320, 320)])
    assert not (tmp_path / "model/model.json").exists()


def test_a_later_export_keeps_the_frame_graphs_and_writes_a_triton_repository(tmp_path):
    export_folder(None, tmp_path, ["fp32"], frames=[FrameSize(320, 240)])
    export_folder(tmp_path, tmp_path, ["fp16"])
    assert open_folder(tmp_path).has("frame_320x240_fp16.onnx")
    model = tmp_path / "triton/edgecaps_frame_320x240"
    assert (model / "1/model.onnx").read_bytes() == (tmp_path / "frame_320x240_fp32.onnx").read_bytes()
    assert 'name: "frame_bgr" data_type: TYPE_UINT8 dims: [1, 240, 320, 3]' in (model / "config.pbtxt").read_text()
    assert (tmp_path / "triton/edgecaps_classifier/labels.txt").read_text().splitlines()[STOP] == "stop"


@pytest.mark.parametrize("text", ["1920", "1920x", "20x20", "8000x6000"])
def test_a_bad_size_is_explained(text):
    with pytest.raises(InputError, match="1920x1080"):
        FrameSize.parse(text)


@pytest.mark.parametrize("size", [FrameSize(1280, 720), FrameSize(1920, 1080)], ids=str)
def test_tensorrt_rtx_builds_it_in_every_precision(size, tmp_path):
    trt = TensorRT(pytest.importorskip("tensorrt_rtx_bindings"))
    export_folder(None, tmp_path, ["fp16", "int8"], frames=[size])
    for name in ("fp32.onnx", "fp16.onnx", "int8_tensorrt.onnx"):
        assert len(build_engine(trt, (tmp_path / (size.prefix + name)).read_bytes(), 1, "sm86", b"")[0]) > 100_000
