"""Users' own networks, from a module or a file to gated INT8."""

import functools
import subprocess
import sys
import warnings

import numpy as np
import pytest

import edgecaps
from edgecaps.core.model.catalogue import CATALOGUE
from edgecaps.importing.labels import read_labels
from edgecaps.synthetic.photograph import drawn_crops
from tests import support
from tests.support import KEEP_RIGHT, LIMIT_50, NO_ENTRY, PRIORITY, STOP, class_folders, records, save, scene

torch = pytest.importorskip("torch")
networks = pytest.importorskip("tests.importing.networks")

SIGNS = [CATALOGUE[class_id] for class_id in (STOP, LIMIT_50, PRIORITY, 13, NO_ENTRY, KEEP_RIGHT)]
LABELS = ["Stop", "Speed limit (50km/h)", "priority_road", "give way", "no entry", "keep right"]
MEAN, STD = (0.4, 0.35, 0.3), 0.25
OPTIONS = {"labels": LABELS, "input_hw": (28, 28), "mean": MEAN, "std": STD}
CROPS = drawn_crops(40, 28, seed=5, signs=SIGNS)[0]


def as_input(crops_bgr):
    return torch.from_numpy((crops_bgr[..., ::-1] / 255 - MEAN) / STD).float().permute(0, 3, 1, 2).contiguous()


def as_scores(network, output):
    output = output[0].squeeze(-1) if isinstance(output, tuple) else output
    if isinstance(network, networks.ClassesLast | networks.PlainCnn):
        return output.softmax(1)
    return output.norm(dim=2) if output.ndim == 3 else output


def train(network, steps=60):
    crops, targets = drawn_crops(60, 28, signs=SIGNS)
    inputs, targets = as_input(crops), torch.from_numpy(targets)
    optimiser = torch.optim.Adam(network.parameters(), 4e-3 if isinstance(network, networks.PlainCnn) else 1e-3)
    for rows in torch.randint(len(inputs), (steps, 16)):
        scores, wanted = as_scores(network, network(inputs[rows])), torch.eye(len(SIGNS))[targets[rows]]
        loss = (wanted * (0.9 - scores).relu() ** 2 + 0.5 * (1 - wanted) * (scores - 0.1).relu() ** 2).sum(1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return network


@functools.cache
def trained(style):
    torch.manual_seed(0)
    return train(style(), steps=200 if style is networks.PlainCnn else 60)


def their_scores(network, crops=CROPS):
    with torch.no_grad():
        return as_scores(network, network.eval()(as_input(crops))).numpy()


def our_scores(folder, precision="fp32", crops=CROPS):
    with edgecaps.Classifier.load(folder, backend="onnxruntime", precision=precision) as classifier:
        return classifier.backend.run(crops)


def as_file(network, path, batch=1, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it is the older exporter, which wrote most of the files that people have
        torch.onnx.export(
            network.eval(), (torch.zeros(batch, 3, 28, 28),), path, dynamo=False, input_names=["x"], **options
        )
    return path


@pytest.mark.parametrize("style", [*networks.STYLES, networks.PlainCnn], ids=lambda style: style.__name__)
def test_a_module_goes_to_gated_int8_with_the_same_scores(style, tmp_path, capfd):
    network = trained(style).train()
    result = edgecaps.import_model(network, tmp_path / "mine", **OPTIONS)
    assert network.training and result.routing_replaced == (style is not networks.PlainCnn)
    exported = edgecaps.export_model(result.path, int8=True, fp16=True)
    expected = their_scores(network)
    np.testing.assert_allclose(our_scores(result.path), expected, atol=1e-4)
    assert (our_scores(result.path, "int8").argmax(1) == expected.argmax(1)).mean() >= 0.97
    assert not exported.failed_engines and capfd.readouterr() == ("", "")
    pytest.importorskip("tensorrt_rtx_bindings")
    assert "built ahead of time" in exported.engines[0] or "gated" in exported.engines[0]


@pytest.mark.parametrize(
    "change", [{"sharpness": 1.01}, {"keeps_logits": False}, {"epsilon": 1e-2}], ids=lambda change: next(iter(change))
)
def test_a_routing_that_differs_slightly_is_kept_and_never_replaced_by_ours(change, tmp_path):
    network = networks.Broadcast(**change)
    network.load_state_dict(trained(networks.Broadcast).state_dict())
    result = edgecaps.import_model(as_file(network, tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS)
    assert not result.routing_replaced and "only its convolutions are sped up" in result.notes[0]
    np.testing.assert_allclose(our_scores(result.path), their_scores(network), atol=1e-4)
    assert np.abs(their_scores(network) - their_scores(trained(networks.Broadcast))).max() > 1e-4


@pytest.mark.parametrize("style", networks.STYLES, ids=lambda style: style.__name__)
def test_any_spelling_can_be_kept_as_it_is_and_tensorrt_builds_it(style, tmp_path):
    """A file with a fixed batch of two is never matched, so all of its operators are written for any batch."""
    result = edgecaps.import_model(as_file(trained(style), tmp_path / "n.onnx", batch=2), tmp_path / "mine", **OPTIONS)
    np.testing.assert_allclose(
        our_scores(result.path, crops=CROPS[::8]), their_scores(trained(style), CROPS[::8]), atol=1e-4
    )
    assert not result.routing_replaced and not edgecaps.export_model(result.path).failed_engines


def test_routing_that_is_shared_across_a_batch_is_named(tmp_path):
    network = networks.SharedAcrossTheBatch()
    network.load_state_dict(trained(networks.Broadcast).state_dict())
    result = edgecaps.import_model(network, tmp_path / "mine", **OPTIONS)
    assert "shared across the batch" in result.notes[-1]
    alone = np.vstack([their_scores(network, crop[None]) for crop in CROPS[::20]])
    np.testing.assert_allclose(our_scores(result.path, crops=CROPS[::20]), alone, atol=1e-4)


def test_what_cannot_be_made_static_is_refused_with_its_operator(tmp_path):
    class Sorting(torch.nn.Module):
        def forward(self, images):
            return images.flatten(1).cumsum(1)[:, :6]

    with pytest.raises(edgecaps.ModelError, match=r"Loop or If.*fixed number of rounds"):
        edgecaps.import_model(networks.EndsOnItsData(), tmp_path / "mine", **OPTIONS)
    with pytest.raises(edgecaps.ModelError, match="operator CumSum"):
        edgecaps.import_model(as_file(Sorting(), tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS)
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"labels": LABELS[:5]}, "5 labels"), ({"mean": 120}, "from 0 to 1"), ({"input_hw": (32, 32)}, "28x28")],
)
def test_settings_that_do_not_fit_the_network_are_explained(tmp_path, change, message):
    with pytest.raises(edgecaps.InputError, match=message):
        edgecaps.import_model(as_file(networks.PlainCnn(), tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS | change)


def test_a_file_is_imported_without_pytorch_and_serves_every_command(tmp_path):
    file = as_file(trained(networks.Broadcast), tmp_path / "n.onnx", dynamic_axes={"x": {0: "batch"}}, opset_version=12)
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    code = "import sys; sys.modules['torch'] = None; from edgecaps.cli.main import main; main()"
    options = ["-o", "mine", "--labels", "labels.txt", "--mean", "0.4,0.35,0.3", "--std", "0.25"]
    said = subprocess.check_output([sys.executable, "-c", code, "import", file, *options], cwd=tmp_path, text=True)
    assert "288 capsules, 3 rounds" in said

    def command(*arguments, **options):
        return support.edgecaps(*arguments, "--model", "mine", cwd=tmp_path, **options)

    crops = class_folders(tmp_path / "crops", {sign.label: sign.class_id for sign in SIGNS})
    assert "gate passed" in command("export", "--int8", "--data", crops, "--frame", "320x240", "--no-engines").stdout
    assert "top-1" in command("eval", "--data", crops).stdout
    assert "convolutions" in command("bench", "--seconds", 0.01, "--batch", 1, "--explain").stdout
    road = save(tmp_path / "road.png", scene([(LIMIT_50, 100, 60, 70)]))
    for search in ("full", "graph"):
        [frame] = records(command("run", road, "--search", search, "--jsonl", "-").stdout, "frame")
        assert [(sign["label"], sign["class_id"], sign["kmh"]) for sign in frame["signs"]] == [
            (LABELS[1], LIMIT_50, 50)
        ]
    assert "PyTorch cannot run" in command("classify", road, "--backend", "torch", status=1).stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "stop\r\n\r\nno, left\r\n"),
        ("signnames.csv", 'Signs\nClassId;SignName\n1;"no, left"\n0;stop\n'),
        ("labels.json", '{"1": "no, left", "0": "stop"}'),
        ("data.yaml", "names: [stop, 'no, left']"),
    ],
)
def test_labels_read_the_same_however_they_are_saved(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8-sig")
    assert read_labels(tmp_path / name) == ["stop", "no, left"]
