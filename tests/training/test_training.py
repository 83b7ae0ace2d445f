import json
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from PIL import ImageFont
from rich.progress import Progress
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from edgecaps.core.errors import TrainingError
from edgecaps.core.model.folder import CARD, WEIGHTS, open_detector, open_folder
from edgecaps.data.class_names import ClassNames
from edgecaps.data.scene_crops import training_crops
from edgecaps.data.scenes import find_scenes
from edgecaps.runtime import Detector
from edgecaps.synthetic.materials import Materials
from edgecaps.training.augmentation.batches import Allowances, augment
from edgecaps.training.classifier.job import ClassifierJob, ClassifierRecipe
from edgecaps.training.classifier.train import train_classifier
from edgecaps.training.detector.job import DetectorJob, DetectorRecipe
from edgecaps.training.detector.train import train_detector
from edgecaps.training.loop.fit import CHECKPOINT, OutOfTimeError
from edgecaps.training.loop.recipe import Recipe
from tests.support import STOP, class_folders, crop, edgecaps, records, save, scene, start, wait_until

OWN = {"halt": STOP, "Vorfahrt <b>": 12, "rechts vorbei": 38}
SMALL = ("--width", 0.25, "--batch-size", 8, "--threads", 1)


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    root = tmp_path_factory.mktemp("signs")
    class_folders(root / "train", OWN, tracks=6, frames=5)
    class_folders(root / "test", dict(list(OWN.items())[::2]), tracks=3, frames=3, seed=50)
    return root


@pytest.fixture(scope="module")
def gtsrb(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("sets") / "GTSRB", {n: n for n in range(43)}, tracks=2, frames=1)


def crops_in(data):
    return training_crops(data, ClassNames(), takes_new_classes=True)


def fit(data, output, deadline=np.inf, fonts=(), **basics):
    crops = crops_in(data)
    recipe = ClassifierRecipe.suited_to(crops, Recipe(**{"width": 0.15, "epochs": 1, "batch_size": 8} | basics))
    job = ClassifierJob(output=output, recipe=recipe, crops=crops, materials=Materials(fonts=fonts))
    return train_classifier(job, Progress(disable=True), deadline)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(signs, tmp_path):
    command = ("train", "--data", signs, "--epochs", 25, *SMALL, "-o")
    edgecaps(*command, tmp_path / "whole")
    with start(*command, tmp_path / "broken") as process:
        wait_until((tmp_path / "broken" / CHECKPOINT).exists, "a checkpoint")
        process.kill()
    assert not (tmp_path / "broken" / CARD).exists()
    assert "Resuming from step" in edgecaps(*command, tmp_path / "broken").stderr
    whole, broken = (open_folder(tmp_path / name) for name in ("whole", "broken"))
    assert whole.read(WEIGHTS) == broken.read(WEIGHTS)
    assert whole.card.training["history"] == broken.card.training["history"]
    assert whole.card.training["history"][-1]["validation_top1"] > 0.9
    assert len(EventAccumulator(str(tmp_path / "whole/tensorboard")).Reload().Scalars("validation_top1")) == 25


@pytest.mark.parametrize(("flags", "number_format"), [("avx2 avx512f", "FP32"), ("avx2 avx512_bf16", "bfloat16")])
def test_a_cpu_trains_in_bfloat16_only_if_it_has_the_instructions(signs, tmp_path, monkeypatch, flags, number_format):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(f"flags\t\t: fpu {flags}\n")
    monkeypatch.setattr("edgecaps.machine.info.ROOT", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    types = set()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, _, output: types.add(output.dtype) if isinstance(module, torch.nn.Conv2d) else None
    ):
        record = fit(signs, tmp_path / "model", arch="baseline", width=0.06, epochs=8, learning_rate=3e-3).card.training
    assert (torch.bfloat16 in types) == (number_format == "bfloat16")
    assert record["trained_on"] == f"cpu in {number_format}" and record["history"][-1]["training_top1"] > 0.85


def test_the_seed_decides_the_weights(signs, tmp_path):
    first, again, other = (fit(signs, tmp_path / str(n), seed=seed).read(WEIGHTS) for n, seed in enumerate((1, 1, 2)))
    assert first == again != other


@pytest.mark.parametrize("arch", ["multiscale", "baseline", "mscnn", "linear"])
def test_every_architecture_learns(signs, tmp_path, arch):
    assert (
        fit(signs, tmp_path, arch=arch, epochs=8, learning_rate=3e-3).card.training["history"][-1]["training_top1"]
        > 0.85
    )


def test_a_loss_that_is_not_finite_stops_the_run_without_a_model(signs, tmp_path):
    with pytest.raises(TrainingError, match="no longer finite"):
        fit(signs, tmp_path, arch="baseline", learning_rate=1e20)
    assert not (tmp_path / CARD).exists() and not (tmp_path / CHECKPOINT).exists()


def test_neither_a_model_nor_another_runs_checkpoint_is_overwritten(signs, tmp_path):
    with pytest.raises(OutOfTimeError):
        fit(signs, tmp_path, deadline=0, epochs=2)
    with pytest.raises(TrainingError, match=r"other settings \(epochs\)"):
        fit(signs, tmp_path, epochs=3)
    fit(signs, tmp_path, epochs=2)
    with pytest.raises(TrainingError, match="already holds a model"):
        fit(signs, tmp_path, epochs=2)


def test_a_resumed_run_remembers_which_crops_were_hard(gtsrb, tmp_path):
    with pytest.raises(OutOfTimeError):
        fit(gtsrb, tmp_path / "broken", deadline=0, epochs=3)
    assert np.ptp(safetensors.numpy.load_file(tmp_path / "broken" / CHECKPOINT)["task/losses"]) > 0
    whole, broken = (fit(gtsrb, tmp_path / name, epochs=3) for name in ("whole", "broken"))
    assert whole.read(WEIGHTS) == broken.read(WEIGHTS)


def test_a_run_does_not_resume_with_other_fonts(gtsrb, tmp_path):
    (tmp_path / "font").mkdir()
    (tmp_path / "font/plain.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    with pytest.raises(OutOfTimeError):
        fit(gtsrb, tmp_path / "model", deadline=0, epochs=6)
    with pytest.raises(TrainingError, match=r"other settings \(data\)"):
        fit(gtsrb, tmp_path / "model", epochs=6, fonts=(tmp_path / "font",))


def test_the_card_names_each_switch_that_the_data_chose(signs, gtsrb, tmp_path):
    switches = ("mixture", "optimiser", "augmentation", "repeats_hard_crops")
    runs = ((signs, "edge"), (gtsrb, "edge"), (gtsrb, "mscnn"))
    cards = [fit(data, tmp_path / str(at), arch=arch).card for at, (data, arch) in enumerate(runs)]
    assert [[card.training["recipe"][name] for name in switches] for card in cards] == [
        ["own", "adamw", "full", False],
        ["gtsrb", "muon", "full", True],
        ["none", "adamw", "gentle", True],
    ]


def test_a_checkpoint_that_knows_other_crops_is_refused(signs, tmp_path):
    with pytest.raises(OutOfTimeError):
        fit(signs, tmp_path, deadline=0, epochs=2)
    tensors = safetensors.numpy.load_file(tmp_path / CHECKPOINT)
    safetensors.numpy.save_file(tensors | {"task/losses": tensors["task/losses"][1:]}, tmp_path / CHECKPOINT)
    with pytest.raises(TrainingError, match=r"other settings \(extra crops\)"):
        fit(signs, tmp_path, epochs=2)


def test_data_that_cannot_be_validated_or_is_a_test_set_is_refused(signs, tmp_path):
    with pytest.raises(TrainingError, match="held out"):
        fit(class_folders(tmp_path / "data", OWN, tracks=1), tmp_path / "out")
    with pytest.raises(TrainingError, match="is a test set"):
        fit(signs / "test", tmp_path / "out")


def test_a_fine_tuned_model_goes_through_export_eval_run_and_bench(signs, tmp_path):
    model = ("--model", tmp_path / "own")
    edgecaps(
        "train",
        "--classes",
        "replace",
        "--from",
        "builtin",
        "--data",
        signs,
        "--epochs",
        20,
        "--batch-size",
        16,
        "--threads",
        1,
        "-o",
        tmp_path / "own",
    )
    assert "agreement only" in edgecaps("export", *model, "--int8", "--no-engines").stdout
    result = json.loads(edgecaps("eval", *model, "--data", signs, "--json").stdout)
    assert (result["precision"], result["top1"], [row["label"] for row in result["classes"]]) == (
        "int8",
        1,
        ["halt", "rechts vorbei"],
    )
    road = save(tmp_path / "road.png", scene([(12, 100, 60, 70)]))
    assert (
        records(edgecaps("run", road, *model, "--jsonl", "-").stdout, "frame")[0]["signs"][0]["label"] == "Vorfahrt <b>"
    )
    assert "unknown" in edgecaps("classify", save(tmp_path / "wall.png", scene([])), *model).stdout
    assert "int8" in edgecaps("bench", *model, "--seconds", 0.01, "--backend", "onnxruntime").stdout


def test_two_processes_end_with_equal_weights_and_one_folder(gtsrb, tmp_path):
    (script := tmp_path / "watched.py").write_text(
        "import os, safetensors.torch\n"
        "from edgecaps.cli.main import main\n"
        "from edgecaps.training.loop import run\n"
        "fit = run.fit\n"
        "def watched(network, task, *rest):\n"
        "    history = fit(network, task, *rest)\n"
        "    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}\n"
        "    safetensors.torch.save_file(tensors, f'rank{os.environ[\"RANK\"]}')\n"
        "    safetensors.torch.save_file(task.memory, f'memory{os.environ[\"RANK\"]}')\n"
        "    return history\n"
        "run.fit = watched\n"
        "main()\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    arguments = ("train", "--data", gtsrb, "--epochs", 2, *SMALL, "-o", "model")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [*torchrun, script, *map(str, arguments)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (result.returncode, result.stdout.count("Wrote model")) == (0, 1), result.stderr
    assert (
        (tmp_path / "rank0").read_bytes()
        == (tmp_path / "rank1").read_bytes()
        == open_folder(tmp_path / "model").read(WEIGHTS)
    )
    assert (tmp_path / "memory0").read_bytes() == (tmp_path / "memory1").read_bytes()
    edgecaps(*arguments[:-1], "alone", cwd=tmp_path)
    alone, shared = (
        safetensors.numpy.load_file(tmp_path / name / WEIGHTS)["head.weight"] for name in ("alone", "model")
    )
    assert not np.array_equal(alone, shared)


def test_the_detector_and_a_classifier_train_on_scenes(gtsrb, tmp_path):
    for number in range(10):
        save(tmp_path / f"scenes/{number}.png", scene([(number, 20 * number, 60, 50)]))
    (tmp_path / "scenes/gt.txt").write_text("".join(f"{n}.png;{20 * n};60;{20 * n + 49};109;{n}\n" for n in range(10)))
    data = {"scenes": tuple(find_scenes(tmp_path / "scenes")), "crops": crops_in(gtsrb)}
    bars = Progress(disable=True)
    recipe = DetectorRecipe(optimiser="muon", width=0.3, epochs=4, batch_size=8)
    first = train_detector(DetectorJob(output=tmp_path / "first", recipe=recipe, **data), bars)
    with pytest.raises(OutOfTimeError):
        train_detector(DetectorJob(output=tmp_path / "broken", recipe=recipe, **data), bars, deadline=0)
    assert safetensors.numpy.load_file(tmp_path / "broken" / CHECKPOINT)["task/losses"].std() > 0
    resumed = train_detector(DetectorJob(output=tmp_path / "broken", recipe=recipe, threshold=0.37, **data), bars)
    assert (resumed.read(WEIGHTS), resumed.card.threshold) == (first.read(WEIGHTS), 0.37)
    assert json.loads(first.read("calibration.json"))["method"] == "minmax"
    losses = [entry["loss"] for entry in first.card.training["history"]]
    assert losses[-1] < losses[0]
    recipe = DetectorRecipe(optimiser="muon", epochs=1, batch_size=4, learning_rate=1e-5)
    train_detector(DetectorJob(output=tmp_path / "tuned", recipe=recipe, start_from=open_detector(), **data), bars)
    with Detector.load(tmp_path / "tuned", precision="fp32") as tuned:
        np.testing.assert_allclose(tuned.detect(scene([(STOP, 100, 60, 70)]))[0].box_xyxy, (100, 60, 170, 130), atol=10)
    made = train_classifier(
        ClassifierJob(output=tmp_path / "edge", recipe=ClassifierRecipe(mixture="gtsrb", width=0.15, epochs=1), **data),
        bars,
    ).card
    assert made.labels[STOP] == "stop"
    shares = {row["crops"]: row["share"] for row in made.training["mixture"]}
    assert {"the data set", "repainted limits", "backgrounds", "signs of the scenes"} <= shares.keys()
    assert sum(shares.values()) == pytest.approx(1)


def test_augmentation_keeps_a_sign_readable(classifier):
    crops = torch.from_numpy(np.stack([crop(n, 48) for n in range(43)] * 4))
    nowhere = torch.zeros(len(crops), dtype=torch.bool)
    changed = augment(crops, 40, torch.Generator().manual_seed(0), Allowances(nowhere, nowhere, nowhere))
    assert 0 <= changed.min() <= changed.max() <= 255
    assert not torch.equal(changed[0], changed[43])
    assert (classifier.backend.run(changed.byte().numpy()).argmax(1) == np.arange(172) % 43).mean() > 0.85


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")
def test_on_a_gpu_a_resumed_run_equals_an_unbroken_one(signs, tmp_path):
    with pytest.raises(OutOfTimeError):
        fit(signs, tmp_path / "broken", deadline=0, epochs=20)
    whole, broken = (fit(signs, tmp_path / name, epochs=20) for name in ("whole", "broken"))
    assert torch.cuda.max_memory_allocated() > 0
    assert whole.read(WEIGHTS) == broken.read(WEIGHTS)


def test_a_threshold_that_is_given_counts_as_the_trained_one(signs, tmp_path):
    edgecaps("train", "--data", signs / "train", "-o", tmp_path / "model", "--epochs", 1, "--threshold", 0.42, *SMALL)
    card = open_folder(tmp_path / "model").card
    assert (card.threshold, card.leniency) == (0.42, 1)
