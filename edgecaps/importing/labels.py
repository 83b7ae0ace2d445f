"""The classes of an imported network."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from edgecaps.core.errors import InputError
from edgecaps.core.files.tables import parse_rows, read_lines
from edgecaps.core.model.catalogue import sign_named

_COLUMNS = {"id": ("id", "class_id", "ClassId", "index"), "label": ("label", "name", "SignName", "class")}


def read_labels(path: Path) -> list[str]:
    """Read one label a line, a table of id and label, or a JSON or YAML list, each in the order of the scores."""
    lines = [line.strip() for line in read_lines(path)]
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        return _from_yaml(path, "\n".join(lines))
    try:
        rows = list(parse_rows(lines, str(path), _COLUMNS))
    except InputError:
        if path.suffix.lower() != ".csv":
            return [line for line in lines if line]
        raise
    labels = {row.whole_number("id"): row.text("label") for row in rows}
    if sorted(labels) != list(range(len(rows))):
        raise InputError(f"The ids in {path} are not 0 to {len(rows) - 1}, once each. Give each score's position.")
    return [labels[at] for at in range(len(rows))]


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
