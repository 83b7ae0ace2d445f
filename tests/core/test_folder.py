import json

import pytest

from edgecaps.core import folder
from edgecaps.core.errors import ModelError
from edgecaps.core.folder import CARD, ModelFolder, write_folder
from edgecaps.runtime import Classifier


def edit_card(path, **changes):
    (path / CARD).write_text(json.dumps(json.loads((path / CARD).read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / CARD).unlink(), "not a model folder"),
        (lambda path: (path / CARD).write_text('{"format_v'), "model.json is damaged"),
        (lambda path: (path / CARD).write_text("[]"), "model.json is damaged"),
        (lambda path: edit_card(path, format_version=2, novelty=1), "format 2, newer.*Upgrade"),
        (lambda path: edit_card(path, labels=["stop"]), "each needs one label"),
        (lambda path: edit_card(path, channel_order="rgb"), "channel_order"),
        (lambda path: edit_card(path, files={"../outside": "0"}), "in the model folder itself"),
        (lambda path: (path / "int8_cpu.onnx").unlink(), "cannot read int8_cpu.onnx"),
        (
            lambda path: (path / "int8_cpu.onnx").write_bytes((path / "fp32.onnx").read_bytes()),
            "does not match its hash",
        ),
    ],
)
def test_a_damaged_folder_is_refused_with_its_cause(model_copy, damage, message):
    damage(model_copy)
    with pytest.raises(ModelError, match=message):
        Classifier.load(model_copy, backend="onnxruntime")


@pytest.mark.parametrize("writes", range(4))
def test_a_write_that_dies_midway_leaves_a_card_that_tells_the_truth(tmp_path, built_in, monkeypatch, writes):
    write_folder(tmp_path, built_in.card, {"same": b"1", "changed": b"old"})
    allowed, write_whole = iter(range(writes)), folder.write_whole

    def dying(path, data):
        next(allowed)
        write_whole(path, data)

    monkeypatch.setattr(folder, "write_whole", dying)
    with pytest.raises(StopIteration):
        write_folder(tmp_path, built_in.card, {"same": b"1", "changed": b"new"})
    left = ModelFolder.open(tmp_path)
    assert {name: left.read(name) for name in left.card.files} in ({"same": b"1"}, {"same": b"1", "changed": b"old"})


def test_the_built_in_model_keeps_to_its_budget(built_in):
    assert built_in.card.architecture.macs() <= 30e6
    assert len(built_in.read(folder.WEIGHTS)) / 4 <= 1e6
    assert built_in.card.architecture.head.rounds > 1
