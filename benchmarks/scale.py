"""Loading time and peak memory of training on GTSRB repeated several times over.

    python benchmarks/scale.py --data DIR --copies 10

It stops at the first checkpoint, after which memory no longer grows with the data. Linux only.
"""

import argparse
import contextlib
import resource
import tempfile
import time
from pathlib import Path

from rich.progress import Progress

from edgecaps.data.crop_sets import find_crops
from edgecaps.data.sampling import load_crops
from edgecaps.training.classifier.job import ClassifierJob, ClassifierRecipe
from edgecaps.training.classifier.train import train_classifier
from edgecaps.training.loop.fit import OutOfTimeError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--copies", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "GTSRB")
        for folder in {path.parent for path in find_crops(args.data, "train").paths}:
            (root / folder.name).mkdir(parents=True)
            for copy in range(args.copies):
                (root / folder.name / str(copy)).symlink_to(folder)
        started = time.monotonic()
        count = len(load_crops(find_crops(root, "train").paths, 40))
        loading_s = time.monotonic() - started
        with contextlib.suppress(OutOfTimeError):
            train_classifier(
                ClassifierJob(
                    output=Path(scratch, "model"), recipe=ClassifierRecipe(), crops=find_crops(root, "train")
                ),
                Progress(disable=True),
                deadline=0,
            )
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{count:,} images: found and loaded in {loading_s:.1f} s; training peaked at {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
