"""The classes of an imported network."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.model.catalogue import GTSRB, sign_named

_COLUMNS = {"id": ("id", "class_id", "ClassId", "index"), "label": ("label", "name", "SignName", "class")}
_NUMBERED = re.compile(r"""["']?(\d+)["']?(?:\s*[,;:|.\t]\s*|\s+)["']?(.+?)["']?[,;\s]*""")
"""A line with an id and a name, as in `0 stop` or `0,"stop"`."""
_NUMBERED_FOLDER = re.compile(r"\d+[_-]+(.+)")
"""The name of a class folder, as in `14_stop`. Its number need not be its position."""


def labels_in_order(labels: Sequence[str] | Mapping[int, str] | Path | str) -> list[str]:
    """Return the labels in the order of the scores, without any ids, and with GTSRB's numbers as its signs."""
    if isinstance(labels, str | Path):
        names = read_labels(Path(labels))
    elif isinstance(labels, Mapping):
        names = _by_id(list(labels.items()), "the labels")
    else:
        names = _without_ids(list(labels), "the labels")
    if all(name.isdecimal() for name in names) and sorted(map(int, names)) == list(range(len(GTSRB))):
        return [GTSRB[int(name)].label for name in names]
    folders = [_NUMBERED_FOLDER.fullmatch(name) for name in names]
    bare = [folder[1] for folder in folders if folder]
    return bare if len(set(bare)) == len(names) and any(map(sign_named, bare)) else names


def _by_id(pairs: Sequence[tuple[int, str]], place: str) -> list[str]:
    """Ids count from 0, or from 1."""
    ids = sorted(number for number, _ in pairs)
    if ids not in (list(range(len(ids))), list(range(1, len(ids) + 1))):
        raise InputError(f"The ids in {place} are not 0 to {len(ids) - 1}, once each. Give each score's position.")
    return [name for _, name in sorted(pairs)]


def _without_ids(lines: list[str], place: str) -> list[str]:
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    pairs = [(int(match[1]), match[2]) for match in matches if match]
    if len({name for _, name in pairs}) < len(lines):  # "30 km/h" and "50 km/h" have no ids
        return lines
    if lines == sorted(lines) and pairs != sorted(pairs):
        raise InputError(
            f"The ids in {place} are sorted as text, with 10 before 2, so the scores may follow the ids or the lines. "
            "Leave out the ids, and list the names in the order of the scores."
        )
    return _by_id(pairs, place)


def read_labels(path: Path) -> list[str]:
    """Read one label a line, a table of id and label, or a JSON or YAML list, each in the order of the scores."""
    lines = [line.strip() for line in read_lines(path)]
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return _from_yaml(path, "\n".join(lines))
    try:
        rows = list(parse_rows(lines, str(path), _COLUMNS))
    except InputError:
        filled = [line for line in lines if line.strip(",;\t")]
        if path.suffix.lower() == ".csv" and not all(map(_NUMBERED.fullmatch, filled)):
            raise
        return _without_ids(filled, str(path))
    return _by_id([(row.whole_number("id"), row.text("label")) for row in rows], str(path))


def _from_yaml(path: Path, text: str) -> list[str]:
    try:
        labels = yaml.load(text, yaml.BaseLoader)  # all text, so that a class "no" stays a name
        labels = labels.get("names", labels) if isinstance(labels, dict) else labels
        if isinstance(labels, dict):
            labels = [labels[str(at)] for at in range(len(labels))]
    except (yaml.YAMLError, KeyError):
        labels = None
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise InputError(f'{path} is not a list of labels. Write it like ["stop", "give way"].')
    return labels


def class_ids_for(labels: Sequence[str]) -> tuple[int, ...]:
    """Return our own ids if each label names another of our signs, and else the positions of the scores."""
    if len(labels) < 2 or len(set(labels)) != len(labels) or not all(label.strip() for label in labels):
        raise InputError("The labels must be two or more, none empty and no two alike. Give one for each score.")
    ours = [sign.class_id for sign in map(sign_named, labels) if sign is not None]
    return tuple(ours if len(set(ours)) == len(labels) else range(len(labels)))
