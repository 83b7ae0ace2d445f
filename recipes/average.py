"""Average the weights of classifiers that were trained on from the same one, and write that as a new model.

    python recipes/average.py GTSRB OUTPUT MODEL MODEL...

Each of them makes a few mistakes of its own, which the average mostly does not (Wortsman and others 2022).
"""

import argparse
from pathlib import Path

import torch

from edgecaps.core.model.folder import open_classifier
from edgecaps.export.samples import CropSamples
from edgecaps.models.weights import network_from_folder
from edgecaps.training.loop.run import first_export


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    args = parser.parse_args()
    folders = [open_classifier(path) for path in args.models]
    networks = [network_from_folder(folder) for folder in folders]
    states = [network.state_dict() for network in networks]
    mean = {name: torch.stack([state[name].float() for state in states]).mean(0) for name in states[0]}
    networks[0].load_state_dict(mean)

    notes = [folder.card.training["note"] for folder in folders]
    record = folders[-1].card.training | {"note": ", averaged with ".join(notes)}
    card = folders[-1].card.model_copy(update={"training": record})
    calibration, [held_out, *_] = CropSamples(card).real(args.data)
    export = first_export(networks[0].eval(), card, held_out)
    export.calibrate(calibration)
    export.write(args.output)


if __name__ == "__main__":
    main()
