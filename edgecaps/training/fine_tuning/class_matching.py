"""Whether a user's folders are more pictures of a model's own classes, or a set with a numbering of its own."""

import collections
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgecaps.core.errors import TrainingError
from edgecaps.core.model.cards import ClassifierCard, Meaning
from edgecaps.core.model.folder import ModelFolder
from edgecaps.data.class_names import FIRST_OWN_ID, ClassNames, plain
from edgecaps.data.crop_sets import CropSet
from edgecaps.data.sampling import balanced, load_crops
from edgecaps.runtime import Classifier

ClassesChoice = Literal["auto", "keep", "replace"]

_TRIAL_CROPS = 2000
_OURS_ABOVE, _THEIRS_BELOW = 0.5, 0.15
"""The share of numbered crops that the model reads as their folder's number. Another numbering agrees by chance."""
_CLEAR_SHARE, _CLEAR_CROPS = 0.75, 3
_CHOICE = "Rename the folders by label, or say which it is with --classes keep or --classes replace."


@dataclass(frozen=True)
class KeptClasses:
    """A model's classes, then any new ones, and the position of each crop among them."""

    class_ids: tuple[int, ...]
    labels: tuple[str, ...]
    meanings: tuple[Meaning, ...]
    targets: list[int]


def match_classes(crops: CropSet, source: ModelFolder[ClassifierCard], choice: ClassesChoice) -> KeptClasses | None:
    """Return None if the set's classes are to replace the model's. Raises TrainingError if that is unclear."""
    card, folders = source.card, [str(name) for name in crops.classes]
    matched = {name: ClassNames.of(card).class_id(name, may_be_id=True) for name in dict.fromkeys(folders)}
    if choice == "replace" or (choice == "auto" and _has_own_numbering(folders, matched, crops, source)):
        return None
    new_labels = {plain(name): name for name, class_id in reversed(matched.items()) if class_id is None}
    first_id, added = max(FIRST_OWN_ID, max(card.class_ids) + 1), sorted(new_labels.values())
    class_ids, labels = (*card.class_ids, *range(first_id, first_id + len(added))), (*card.labels, *added)
    positions = {
        name: labels.index(new_labels[plain(name)]) if class_id is None else class_ids.index(class_id)
        for name, class_id in matched.items()
    }
    meanings = (*card.meanings, *(Meaning.of_label(plain(label)) for label in added))
    return KeptClasses(class_ids, labels, meanings, [positions[name] for name in folders])


def _has_own_numbering(
    folders: list[str], matched: dict[str, int | None], crops: CropSet, source: ModelFolder[ClassifierCard]
) -> bool:
    """Ask the model what it sees in the numbered folders."""
    numbered = np.flatnonzero([name.isdecimal() for name in folders])
    if not len(numbered):
        return False
    chosen = numbered[balanced(np.array([int(folders[at]) for at in numbered]), _TRIAL_CROPS)].tolist()
    with Classifier.load(source.path, backend="onnxruntime", precision="fp32") as classifier:
        read = classifier.predict(load_crops([crops.paths[at] for at in chosen], classifier.backend.input_shape[0]))
    pairs = [(folders[at], prediction) for at, prediction in zip(chosen, read, strict=True)]
    is_all_numbered = len(numbered) == len(folders)
    counted = [pair for pair in pairs if is_all_numbered or matched[pair[0]] is not None]
    agreement = float(np.mean([p.top[0].class_id == matched[name] for name, p in counted])) if counted else 1.0
    if is_all_numbered and agreement < _THEIRS_BELOW:
        return True
    sizes = collections.Counter(name for name, _ in pairs)
    answers = collections.Counter((name, p.class_id, p.label) for name, p in pairs if p.class_id is not None)
    for (name, class_id, label), count in answers.items():
        if class_id != matched[name] and count >= max(_CLEAR_SHARE * sizes[name], _CLEAR_CROPS):
            raise TrainingError(
                f"It is unclear whose numbers the folders in {crops.folder} have: the model reads the folder {name} "
                f"as '{label}', which is its class {class_id}. {_CHOICE}"
            )
    if agreement < _OURS_ABOVE:
        raise TrainingError(
            f"It is unclear whose numbers the folders in {crops.folder} have: the model reads {agreement:.0%} of "
            f"their crops as the class of that id. {_CHOICE}"
        )
    return False
