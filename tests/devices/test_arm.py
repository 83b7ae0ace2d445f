"""The shipped INT8 models on Arm's kernels, with JetPack 6's libraries. Emulation shows results, never speed."""

import json
import subprocess

import numpy as np
import pytest

from edgecaps.core.image.boxes import iou
from edgecaps.core.model.catalogue import BY_LABEL
from edgecaps.synthetic.demo.drive import DrawnDrive
from edgecaps.synthetic.photograph import drawn_crops
from tests.devices.virtual_machine import CHECKOUT

ON_ARM = """
import json, platform, sys
import numpy as np
from edgecaps.runtime import Recogniser
inputs = np.load(sys.argv[1])
with Recogniser.load(backend="onnxruntime", precision="int8", threads=1) as recogniser:
    scores = recogniser.classifier.backend.run(inputs["crops"]).tolist()
    signs = [[sign.as_json() for sign in recogniser.recognise(frame)] for frame in inputs["frames"]]
print(json.dumps({"machine": platform.machine(), "scores": scores, "signs": signs}))
"""


# An Orin's cores have the dot-product instructions of the A76. The A72 has none, and gets other kernels.
@pytest.mark.parametrize("cpu", ["cortex-a76", "cortex-a72"])
def test_the_same_answers_come_out_on_aarch64(devices, recogniser, tmp_path, cpu):
    classifier, drive, root = recogniser.classifier, DrawnDrive(), devices / "arm"
    crops = drawn_crops(2, 40, signs=[BY_LABEL[label] for label in classifier.card.labels])[0]
    frames = np.stack([drive.frame(number) for number in (45, 120, 230)])
    np.savez(tmp_path / "inputs.npz", crops=crops, frames=frames)
    python = ["qemu-aarch64", "-cpu", cpu, "-L", root, root / "usr/bin/python3", "-B"]
    environment = {"PYTHONHOME": str(root / "usr"), "PYTHONPATH": f"{CHECKOUT}:{root / 'site'}", "PATH": "/usr/bin"}
    output = subprocess.check_output([*python, "-c", ON_ARM, tmp_path / "inputs.npz"], env=environment, timeout=600)
    arm, here = json.loads(output), classifier.backend.run(crops)

    assert arm["machine"] == "aarch64"
    np.testing.assert_array_equal(np.argmax(arm["scores"], 1), here.argmax(1))
    np.testing.assert_allclose(arm["scores"], here, atol=0.02)
    for frame, theirs in zip(frames, arm["signs"], strict=True):
        ours = sorted(recogniser.recognise(frame), key=lambda sign: sign.prediction.class_id)
        theirs.sort(key=lambda sign: sign["class_id"])
        assert [sign["class_id"] for sign in theirs] == [sign.prediction.class_id for sign in ours] != []
        overlaps = iou(np.array([s.box_xyxy for s in ours], float), np.array([s["box_xyxy"] for s in theirs], float))
        assert overlaps.diagonal().min() > 0.85
