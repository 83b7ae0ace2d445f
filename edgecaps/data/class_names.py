"""From the names in a user's data to a model's classes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.catalogue import CATALOGUE, sign_named

FIRST_OWN_ID = 1000
"""Classes that fine-tuning adds are numbered from here, so that the catalogue can grow below them."""
_COLUMNS = {"name": ("name", "from", "theirs"), "label": ("label", "to", "ours", "class", "class_id")}


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


@dataclass(frozen=True)
class ClassNames:
    labels: Mapping[int, str] = field(default_factory=lambda: {sign.class_id: sign.label for sign in CATALOGUE})
    """The model's, by class id."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """What the user says their names mean, by their plain form. An empty meaning leaves a class out."""

    @classmethod
    def of(cls, card: ClassifierCard | None, names_file: Path | None = None) -> "ClassNames":
        """Without a card, the classes are the catalogue's."""
        renamed = _read_names(names_file) if names_file else {}
        return (
            cls(renamed=renamed) if card is None else cls(dict(zip(card.class_ids, card.labels, strict=True)), renamed)
        )

    def class_id(self, name: str, may_be_id: bool = False) -> int | None:
        """Match a label or an official sign number. A number is an id only with `may_be_id`, or in --names."""
        if plain(name) in self.renamed:
            name, may_be_id = self.renamed[plain(name)], True
        named = sign_named(name)
        exact = (class_id for class_id, label in self.labels.items() if label == name)
        alike = (class_id for class_id, label in self.labels.items() if plain(label) == plain(name))
        signs = (sign for sign in CATALOGUE if sign.number and plain(sign.number) == plain(name))
        official = (class_id for sign in signs for class_id, label in self.labels.items() if label == sign.label)
        spelt = (class_id for class_id, label in self.labels.items() if named and sign_named(label) == named)
        numbered = [int(name)] if may_be_id and name.isdecimal() and int(name) in self.labels else []
        return next(iter((*exact, *alike, *numbered, *official, *spelt)), None)


def _read_names(path: Path) -> dict[str, str]:
    """Read a table of name and label, or the same pairs as a JSON or YAML mapping."""
    lines = read_lines(path)
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        try:
            pairs = list(yaml.load("\n".join(lines), yaml.BaseLoader).items())
        except (yaml.YAMLError, AttributeError) as error:
            raise InputError(f'{path} is not a mapping of names. Write it like {{"halt": "stop"}}.') from error
    else:
        pairs = [(row.text("name"), row.cells.get("label", "")) for row in parse_rows(lines, str(path), _COLUMNS)]
    if not pairs:
        raise InputError(f"{path} holds no names. Add rows of name,label, or leave out --names.")
    renamed: dict[str, str] = {}
    for name, label in pairs:
        if not isinstance(label, str) or plain(renamed.setdefault(plain(name), label)) != plain(label):
            raise InputError(f"{path} does not give {name!r} one label. Keep one.")
    return renamed
