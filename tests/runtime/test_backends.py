"""The contract that every backend keeps, in every precision."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from edgecaps.core.errors import BackendError, InputError
from edgecaps.core.model.folder import PRECISIONS, SELF_CHECK, open_folder
from edgecaps.core.model.folder_writing import write_folder
from edgecaps.runtime import Classifier, Detector
from edgecaps.runtime.backends.choice import tensorrt_obstacle
from edgecaps.synthetic.photograph import drawn_crops
from tests.support import KEEP_RIGHT, NO_ENTRY, STOP, crop, edgecaps, scene

CASES = [
    *(("onnxruntime", precision) for precision in PRECISIONS),
    *(("torch", precision) for precision in ("fp32", "fp16")),
    *(pytest.param(("torch-cuda", precision), marks=pytest.mark.gpu) for precision in ("fp32", "fp16")),
    *(pytest.param(("tensorrt", precision), marks=pytest.mark.gpu) for precision in PRECISIONS),
]
CROPS, CLASSES = drawn_crops(2, 40, seed=7)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def choice(request):
    name, precision = request.param
    if name.startswith("torch") and pytest.importorskip("torch").cuda.is_available() != (name == "torch-cuda"):
        pytest.skip("PyTorch sees no GPU" if name == "torch-cuda" else "PyTorch runs on the GPU here")
    if name == "tensorrt" and (obstacle := tensorrt_obstacle()):
        pytest.skip(obstacle)
    return {"backend": name.removesuffix("-cuda"), "precision": precision, "threads": 1}


@pytest.fixture(scope="module")
def loaded(choice):
    with Classifier.load(**choice) as classifier:
        assert (classifier.backend.name, classifier.backend.precision) == (choice["backend"], choice["precision"])
        yield classifier


def test_it_reads_signs_and_tells_red_from_blue(loaded):
    assert (loaded.backend.run(CROPS).argmax(1) == CLASSES).mean() > 0.97
    assert [p.class_id for p in loaded.classify([crop(NO_ENTRY, 300), crop(KEEP_RIGHT, 24)])] == [NO_ENTRY, KEEP_RIGHT]


@pytest.mark.parametrize("count", [0, 2, 3, 17, 32, 33, 70])
def test_a_crop_scores_the_same_alone_and_in_any_batch(loaded, count):
    together = loaded.backend.run(CROPS[:count])
    assert (together.shape, together.dtype) == ((count, len(loaded.card.labels)), np.float32)
    # A GPU picks other kernels for other sizes, and FP16 ones round differently.
    exact = loaded.backend.name == "onnxruntime" or loaded.backend.precision == "fp32"
    for at in range(0, count, 8):
        np.testing.assert_allclose(
            loaded.backend.run(CROPS[at : at + 1])[0], together[at], atol=1e-5 if exact else 1e-2
        )


def test_black_white_and_saturated_crops_are_finite_and_unknown(loaded):
    colours = [(blue, green, red) for blue in (0, 255) for green in (0, 255) for red in (0, 255)]
    crops = [np.full((40, 40, 3), colour, np.uint8) for colour in colours]
    crops += [
        np.indices((40, 40, 3)).sum(0).astype(np.uint8) % 2 * 255,
        np.pad(crops[-1][:1, :1], ((20, 19), (20, 19), (0, 0))),
    ]
    predictions = loaded.classify(crops)
    assert all(((p.scores >= 0) & (p.scores < 1)).all() for p in predictions)
    assert [p.label for p in predictions] == ["unknown"] * len(crops)


def test_a_result_is_not_overwritten_by_the_next_call(loaded):
    first = loaded.backend.run(CROPS[:2])
    kept = first.copy()
    loaded.backend.run(CROPS[2:4])
    np.testing.assert_array_equal(first, kept)


def test_threads_share_it_without_mixing_results(loaded):
    expected = loaded.backend.run(CROPS[:24]).argmax(1).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda crop: loaded.classify([crop])[0].scores.argmax(), CROPS[:24])) == expected


@pytest.mark.parametrize("batch", [CROPS[:1].astype(np.float32), CROPS[:1, :32], CROPS[0]])
def test_a_batch_of_another_type_or_shape_is_refused(loaded, batch):
    with pytest.raises(InputError, match=r"takes uint8 \(count, 40, 40, 3\)"):
        loaded.backend.run(batch)


def test_it_runs_the_detector_and_refuses_work_once_closed(choice):
    frame = scene([(STOP, 100, 60, 70)])
    with Detector.load(**choice) as detector:
        np.testing.assert_allclose(detector.detect(frame)[0].box_xyxy, (100, 60, 170, 130), atol=8)
    detector.close()
    with pytest.raises(BackendError, match="closed"):
        detector.detect(frame)


def test_a_backend_that_gives_other_scores_than_at_export_is_refused(choice, model_copy):
    folder = open_folder(model_copy)
    stored = safetensors.numpy.load(folder.read(SELF_CHECK))
    shifted = {name: value if name == "inputs" else value * np.float16(0.7) for name, value in stored.items()}
    files = {name: folder.read(name) for name in folder.card.files}
    write_folder(model_copy, folder.card, files | {SELF_CHECK: safetensors.numpy.save(shifted)})
    with pytest.raises(BackendError, match="failed its self-check"):
        Classifier.load(model_copy, **choice)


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
