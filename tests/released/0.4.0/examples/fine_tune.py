"""Fine-tune the built-in model on your own crops, export it, and compare it with the original.

    python fine_tune.py CROPS [EPOCHS]

CROPS holds `train` and `test`, each with a folder of images for each class. It needs the `train` extra.
"""

import sys

import edgecaps

crops = sys.argv[1]
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 30

edgecaps.train_model("tuned", crops, start="builtin", epochs=epochs, progress=True)
edgecaps.export_model("tuned", int8=True, data=crops)
for name, model in (("built-in", None), ("tuned", "tuned")):
    accuracy = edgecaps.evaluate_model(model, crops, precision="int8")
    speed = edgecaps.bench_model(model, precision="int8", batches=[1], seconds=0.1)
    print(f"{name}: top-1 {accuracy.top1:.1%}, {speed['results'][0]['p50_ms']:.2f} ms a crop")
