import json

import pytest

from edgecaps.core.errors import ModelError
from edgecaps.core.model import folder
from edgecaps.core.model.folder import CARD
from edgecaps.runtime import Classifier


def edit_card(path, **changes):
    (path / CARD).write_text(json.dumps(json.loads((path / CARD).read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: (path / CARD).unlink(), "not a model folder"),
        (lambda path: (path / CARD).write_text('{"format_v'), "model.json is damaged"),
        (lambda path: (path / CARD).write_text("[]"), "model.json is damaged"),
        (lambda path: edit_card(path, format_version=5, novelty=1), "format 5, newer.*Upgrade"),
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


def test_the_built_in_model_keeps_to_its_budget(built_in):
    assert built_in.card.architecture.macs() <= 30e6
    assert len(built_in.read(folder.WEIGHTS)) / 4 <= 1e6
    assert built_in.card.architecture.head.rounds > 1
