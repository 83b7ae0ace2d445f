"""Users' own networks, from a module or a file to gated INT8."""

import functools
import subprocess
import sys
import warnings

import numpy as np
import pytest

import edgecaps
from edgecaps.core.model.cards import Meaning
from edgecaps.core.model.catalogue import CATALOGUE
from edgecaps.core.model.folder import open_classifier
from edgecaps.importing.labels import labels_in_order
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
def test_a_routing_that_differs_slightly_from_the_usual_one_keeps_its_own_scores(change, tmp_path):
    network = networks.Broadcast(**change)
    network.load_state_dict(trained(networks.Broadcast).state_dict())
    result = edgecaps.import_model(as_file(network, tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS)
    assert result.routing_replaced
    np.testing.assert_allclose(our_scores(result.path), their_scores(network), atol=1e-5)
    assert np.abs(their_scores(network) - their_scores(trained(networks.Broadcast))).max() > 1e-4


@pytest.mark.parametrize("style", networks.STYLES, ids=lambda style: style.__name__)
def test_a_file_with_a_fixed_batch_costs_no_more_than_one_for_a_single_image(style, tmp_path):
    cards = []
    for batch in (1, 3):
        file = as_file(trained(style), tmp_path / "n.onnx", batch=batch)
        result = edgecaps.import_model(file, tmp_path / str(batch), **OPTIONS)
        np.testing.assert_allclose(our_scores(result.path), their_scores(trained(style)), atol=1e-4)
        cards.append(open_classifier(result.path).card)
        assert result.routing_replaced and cards[-1].architecture.takes_batches
    assert cards[0].architecture.macs() == cards[1].architecture.macs()


def test_shared_weights_stay_shared_and_many_small_convolutions_become_one(tmp_path):
    shared, looped = trained(networks.LinearPerClass), trained(networks.ConvolutionLoop)
    result = edgecaps.import_model(as_file(shared, tmp_path / "n.onnx"), tmp_path / "shared", **OPTIONS)
    assert (result.path / "fp32.onnx").stat().st_size < 1.05 * 4 * sum(part.numel() for part in shared.parameters())
    result = edgecaps.import_model(as_file(looped, tmp_path / "n.onnx"), tmp_path / "looped", **OPTIONS)
    assert len(open_classifier(result.path).card.architecture.convolutions()) == 2


def test_where_another_order_of_adding_moves_the_scores_the_network_s_own_products_are_kept(tmp_path):
    class Underflowing(torch.nn.Module):
        def forward(self, images):
            tiny = images[:, 0, :6, 0] * 1e-30
            return ((tiny * images[:, 1, :6, :1].sum(2) * 1e-30) * (images[:, 2, :6, 0] * 1e30) * 1e30).sigmoid()

    result = edgecaps.import_model(as_file(Underflowing(), tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS)
    assert result.largest_difference < 1e-4 and "another order" in result.notes[0]


def test_routing_that_is_shared_across_a_batch_is_named(tmp_path):
    network = networks.SharedAcrossTheBatch()
    network.load_state_dict(trained(networks.Broadcast).state_dict())
    result = edgecaps.import_model(network, tmp_path / "mine", **OPTIONS)
    assert "depend on the other images" in result.notes[-1]
    from_a_file = edgecaps.import_model(as_file(network, tmp_path / "n.onnx"), tmp_path / "file", **OPTIONS)
    assert "could not be checked" in from_a_file.notes[-1]
    alone = np.vstack([their_scores(network, crop[None]) for crop in CROPS[::20]])
    np.testing.assert_allclose(our_scores(result.path, crops=CROPS[::20]), alone, atol=1e-4)


def test_what_cannot_be_made_static_is_refused_with_its_operator(tmp_path):
    class Masking(torch.nn.Module):
        def forward(self, images):
            return images[images > -9][None, :6]

    with pytest.raises(edgecaps.ModelError, match=r"Loop or If.*line \d+ of networks.py.*fixed number of rounds"):
        edgecaps.import_model(networks.EndsOnItsData(), tmp_path / "mine", **OPTIONS)
    with pytest.raises(edgecaps.ModelError, match=r"operator NonZero.*Multiply by a mask"):
        edgecaps.import_model(as_file(Masking(), tmp_path / "n.onnx"), tmp_path / "mine", **OPTIONS)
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
    assert "Its routing is replaced" in said and "its time now goes to" in said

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
        ("labels.txt", "0 stop\n1 no, left\n"),
        ("labels.csv", '2,"no, left"\n1,stop\n,\n'),
        ("labels.txt", "00_stop\n17_no, left\n"),
        ("data.yaml", "names: [stop, 'no, left']"),
    ],
)
def test_labels_read_the_same_however_they_are_saved(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8-sig")
    assert labels_in_order(tmp_path / name) == ["stop", "no, left"]


def test_ids_and_numbers_in_labels_get_their_meaning():
    assert labels_in_order({1: "stop", 0: "30 km/h"}) == ["30 km/h", "stop"]
    assert [Meaning.of_label(label).kmh for label in labels_in_order(["30 km/h", "50 km/h"])] == [30, 50]
    assert labels_in_order(sorted(map(str, range(43))))[:3] == ["speed limit 20", "speed limit 30", CATALOGUE[10].label]
    with pytest.raises(edgecaps.InputError, match="sorted as text"):
        labels_in_order(sorted(f"{number} class{number}" for number in range(12)))
