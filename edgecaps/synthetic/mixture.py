"""The table that says what a classifier's batches hold besides the data set's own crops. It is `mixture.csv`.

Each row is a kind of crop, which `crop_makers.py` makes. Each mixture is a column, with that kind's share of a batch.
The data set gets what is left.
"""

from pathlib import Path
from typing import Literal, NamedTuple

from edgecaps.core.files.tables import parse_rows, read_lines

MixtureName = Literal["none", "own", "gtsrb", "catalogue"]
"""
none: the data set alone, as in the paper.
own: for any data set. It adds no sign at all, since any might be one of that set's classes.
gtsrb: for GTSRB's 43 classes. The catalogue's other signs are only there to be refused, so they get less.
catalogue: for all classes, from GTSRB and drawings.
"""
_TABLE = Path(__file__).with_name("mixture.csv")


class Ingredient(NamedTuple):
    crops: str
    share: float
    needs_colour: bool
    """Whether they could be taken for another class in grey."""
    needs_rim: bool
    """Whether they could be taken for another class in a box that cuts into them."""


def read_mixture(name: MixtureName) -> list[Ingredient]:
    if name == "none":
        return []
    columns = {column: (column,) for column in ("crops", name, "needs_colour", "needs_rim")}
    ingredients = [
        Ingredient(
            row.text("crops"),
            row.fraction(name),
            needs_colour=row.text("needs_colour") == "yes",
            needs_rim=row.text("needs_rim") == "yes",
        )
        for row in parse_rows(read_lines(_TABLE), str(_TABLE), columns)
    ]
    return [ingredient for ingredient in ingredients if ingredient.share]
