"""Networks as people really write them: each is odd in one way."""

import warnings

import numpy as np
import onnx
import pytest

import edgecaps
from edgecaps.calib.lowering import int8_for_cpu
from edgecaps.calib.ranges import Calibration
from edgecaps.core.model.folder import open_classifier
from edgecaps.runtime.backends.onnx_runtime import OnnxRuntimeBackend
from tests import support

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

LABELS = ["a", "b", "c", "d"]
HW = (12, 16)
CROPS = np.random.default_rng(0).integers(0, 256, (5, *HW, 3), np.uint8)
IMAGES = torch.from_numpy(CROPS[..., ::-1].copy()).permute(0, 3, 1, 2).contiguous() / 255


class Network(nn.Module):
    """A convolution, then one step under test, then a dense layer."""

    def __init__(self, step, channels=3):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Conv2d(channels, 8, 3, stride=2)
        self.step = step
        self.last = nn.LazyLinear(len(LABELS))
        self.eval()(torch.ones(2, channels, *HW))

    def forward(self, images):
        return self.last(self.step(self.first(images)).flatten(1)).softmax(1)


class Routed(nn.Module):
    """A learned prior, a squash with no epsilon, and capsules as long as `ending` makes them."""

    def __init__(self, ending, channels=3):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Conv2d(channels, 8, 3, stride=2)
        self.weight = nn.Parameter(torch.randn(len(LABELS), 2, 140, 6) / 3)
        self.prior = nn.Parameter(torch.randn(len(LABELS), 2, 1))
        self.ending = ending

    def forward(self, images):
        primary = squash(self.first(images).reshape(len(images), 1, 2, 1, 140))
        votes = (primary @ self.weight)[:, :, :, 0]
        logits = self.prior
        for _ in range(2):
            totals = (logits.softmax(-3) * votes).sum(2)
            logits = logits + (votes * squash(totals)[:, :, None]).sum(-1, keepdim=True)
        return self.ending(totals)


def squash(vectors, dim=-1):
    squared = (vectors * vectors).sum(dim, keepdim=True)
    return vectors * squared / ((1 + squared) * squared.sqrt())


def as_file(network, path, example=IMAGES[:1], **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, (example,), path, dynamo=False, input_names=["x"], **options)
    return path


def scores(folder, precision="fp32"):
    with edgecaps.Classifier.load(folder, backend="onnxruntime", precision=precision) as classifier:
        return np.stack([prediction.scores for prediction in classifier.classify(list(CROPS))])


STEPS = {
    "conv3d": nn.Sequential(nn.Unflatten(1, (1, 8)), nn.Conv3d(1, 2, (4, 3, 3), stride=(4, 1, 1))),
    "conv1d": nn.Sequential(nn.Flatten(2), nn.Conv1d(8, 4, 3, padding="same")),
    "transposed": nn.ConvTranspose2d(8, 2, 2, stride=2),
    "activations": nn.Sequential(
        nn.GELU("tanh"), nn.Mish(), nn.PReLU(8), nn.CELU(), nn.Softsign(), nn.ReLU6(), nn.GELU()
    ),
    "norms": nn.Sequential(nn.ReLU(), nn.BatchNorm2d(8), nn.GroupNorm(2, 8), nn.LayerNorm(7), nn.LocalResponseNorm(3)),
    "pads": nn.Sequential(nn.ReflectionPad2d(1), nn.ZeroPad2d((1, 0, 0, 2)), nn.AvgPool2d(2), nn.PixelShuffle(2)),
    "tables": lambda maps: maps[:, [3, 1, 1]].gather(3, torch.tensor([2, 0]).expand(len(maps), 3, 5, 2)),
    "types in the batch": lambda maps: functional.max_pool2d(maps.reshape(-1, 2, 5, 7), 2).reshape(len(maps), -1),
    "uneven shapes": lambda maps: maps.transpose(1, 2).reshape(-1, 14, 20) * maps.reshape(-1, 14, 20).amax(1, True),
    "attention": lambda maps: torch.einsum("...ik,...jk->...ij", maps, maps).softmax(-2) @ maps,
    "halves": lambda maps: torch.where(maps[:, ::2] > 0, *maps.chunk(2, 1)).norm(p=1, dim=1),
}
ONE_AT_A_TIME = {
    "resize": lambda maps: functional.interpolate(maps, (9, 9), mode="bilinear"),
    "top values": lambda maps: maps.flatten(2).topk(3).values.cumsum(1),
    "a token": lambda maps: torch.cat([torch.ones(len(maps), 1, 5, 7), maps], 1),
}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", STEPS | ONE_AT_A_TIME)
def test_any_static_step_imports_with_the_same_scores(name, batch, tmp_path):
    network = Network((STEPS | ONE_AT_A_TIME)[name])
    file = as_file(network, tmp_path / "n.onnx", IMAGES[:batch])
    result = edgecaps.import_model(file, tmp_path / "mine", labels=LABELS)
    np.testing.assert_allclose(scores(result.path), network(IMAGES).detach(), atol=1e-5)
    assert open_classifier(result.path).card.architecture.takes_batches == (name in STEPS)
    assert "another order" not in result.notes[0] and "None of its labels names a sign" in " ".join(result.notes)


@pytest.mark.parametrize("name", ["conv3d", "conv1d", "top values"])
def test_odd_steps_go_to_int8_to_engines_and_into_a_frame_graph(name, tmp_path):
    file = as_file(Network((STEPS | ONE_AT_A_TIME)[name]), tmp_path / "n.onnx")
    result = edgecaps.import_model(file, tmp_path / "mine", labels=LABELS)
    assert not edgecaps.export_model(result.path, fp16=True, int8=True).failed_engines
    road = support.save(tmp_path / "road.png", support.scene([(support.LIMIT_50, 100, 60, 70)]))
    full, graph = (
        support.records(
            support.edgecaps("run", road, "--model", result.path, "--search", search, "--jsonl", "-").stdout
        )
        for search in ("full", "graph")
    )
    tops = [(log[-1]["signs"] + log[-1]["rejected"])[0]["score"] for log in (full, graph)]
    assert tops[0] == pytest.approx(tops[1], abs=0.02)


def test_a_grey_module_with_a_bare_squeeze_and_an_old_decoder_imports_as_it_is(tmp_path):
    def ending(totals):
        capsules = squash(totals).transpose(0, 1)[:, :, None].squeeze().transpose(0, 1)
        best = capsules.data.norm(dim=2).max(1)[1]
        mask = torch.autograd.Variable(torch.zeros(capsules.shape))
        for row, position in enumerate(best):
            mask[row, int(position)] = 1
        return capsules, capsules * mask

    network = Routed(ending, channels=1)
    result = edgecaps.import_model(network, tmp_path / "mine", labels=LABELS, input_hw=HW)
    grey = (IMAGES * torch.tensor([0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)
    np.testing.assert_allclose(scores(result.path), network(grey)[0].norm(dim=2).detach(), atol=1e-5)
    assert result.routing_replaced


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        (lambda totals: squash(9 * totals[..., None]), "longer than 1"),
        (lambda totals: 9 * totals, "longer than 1"),
        (lambda totals: squash(9 * totals).norm(dim=2).softmax(1), "its threshold is"),
    ],
)
def test_scores_on_any_scale_name_the_network_s_best_class(ending, note, tmp_path):
    network = Routed(ending)
    network.weight.data[[0, 1, 3]] /= 50
    result = edgecaps.import_model(as_file(network, tmp_path / "n.onnx"), tmp_path / "mine", labels=LABELS)
    with edgecaps.Classifier.load(result.path) as classifier:
        predictions = classifier.classify(list(CROPS))
    assert {(prediction.label, prediction.score <= 1) for prediction in predictions} == {("c", True)}
    assert note in " ".join(result.notes)


def test_a_capsule_that_int8_rounds_to_zero_stays_finite(tmp_path):
    network = Routed(lambda totals: squash(totals))
    network.first.weight.data[:4] /= 1000
    network.first.bias.data[:4] /= 1000
    result = edgecaps.import_model(as_file(network, tmp_path / "n.onnx"), tmp_path / "mine", labels=LABELS)
    export = open_classifier(result.path)
    calibration = Calibration.model_validate_json(export.read("calibration.json"))
    graph = int8_for_cpu(onnx.load(result.path / "fp32.onnx"), calibration).SerializeToString()
    assert np.isfinite(OnnxRuntimeBackend(export.card.architecture, "int8", graph).run(CROPS)).all()


def test_a_gate_that_fails_for_want_of_training_says_so(tmp_path):
    class Undecided(nn.Module):
        """Its classes differ only in the last digits of large maps."""

        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.first = nn.Conv2d(3, 4, 3)
            self.first.weight.data = self.first.weight.data[:1] + self.first.weight.data / 500
            self.first.bias.data.zero_()

        def forward(self, images):
            return self.first(images)[:, :, 5, 5].softmax(1)

    labels = ["stop", "give way", "no entry", "priority road"]
    result = edgecaps.import_model(as_file(Undecided(), tmp_path / "n.onnx"), tmp_path / "mine", labels=labels)
    with pytest.raises(edgecaps.GateError, match="barely trained") as failure:
        edgecaps.export_model(result.path, int8=True, engines=False)
    assert "Recalibrate" not in str(failure.value)


def test_a_file_with_its_channels_last_and_its_batch_as_minus_one_imports(tmp_path):
    network = Network(nn.ReLU())
    keras_like = nn.Sequential(network)
    keras_like.register_forward_pre_hook(lambda _, images: images[0].permute(0, 3, 1, 2))
    file = as_file(keras_like, tmp_path / "n.onnx", IMAGES[:1].permute(0, 2, 3, 1), opset_version=11)
    model = onnx.load(file)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    onnx.save(model, file)
    result = edgecaps.import_model(file, tmp_path / "mine", labels=dict(enumerate(LABELS)))
    np.testing.assert_allclose(scores(result.path), network(IMAGES).detach(), atol=1e-5)


def test_a_wrong_size_and_weights_beyond_the_limit_are_refused_in_plain_words(tmp_path):
    file = as_file(Network(nn.ReLU()), tmp_path / "n.onnx", dynamic_axes={"x": {2: "height", 3: "width"}})
    with pytest.raises(edgecaps.InputError, match="size that it was trained on"):
        edgecaps.import_model(file, tmp_path / "mine", labels=LABELS, input_hw=(48, 48))
    model = onnx.load(file)
    onnx.save(model, file, save_as_external_data=True, location="n.data", size_threshold=0)
    model.graph.initializer[0].dims[0] = 2**30
    file.write_bytes(model.SerializeToString())
    with pytest.raises(edgecaps.InputError, match="the limit is 1,024 MB"):
        edgecaps.import_model(file, tmp_path / "mine", labels=LABELS, input_hw=HW)


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_of_moves_products_and_sums_keep_their_values(seed, tmp_path):
    def step(maps):
        rng = np.random.default_rng(seed)
        values = maps[:, :, :4, :6]
        for _ in range(7):
            axis, other = (int(axis) for axis in rng.choice([1, 2, 3], 2, replace=False))
            constant = torch.from_numpy(rng.normal(size=values.shape[-1:]).astype(np.float32))
            values = [
                values.transpose(axis, other),
                values.transpose(axis, other).reshape(values.shape),
                values * values.mean(axis, keepdim=True) + constant,
                values.softmax(axis) * constant / 0.3,
                torch.cat([values.sum(axis, keepdim=True)] * values.shape[axis], axis).tanh() * values,
                (values @ values.transpose(2, 3) @ values).tanh(),
                torch.stack([values * 2, values * constant], axis).mean(axis),
            ][rng.integers(7)]
        return values

    network = Network(step)
    file = as_file(network, tmp_path / "n.onnx", IMAGES[: 1 + seed % 2])
    result = edgecaps.import_model(file, tmp_path / "mine", labels=LABELS)
    np.testing.assert_allclose(scores(result.path), network(IMAGES).detach(), atol=1e-5)
    assert "another order" not in result.notes[0]
