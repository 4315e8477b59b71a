"""The sheet that `compm review` writes, once someone has labelled it."""

from dataclasses import replace

from ...errors import InputError
from ..conversation import as_label
from .columns import ColumnNames, position_of
from .grid import is_filled
from .table import Table, counted

REVIEW_NAMES = ColumnNames(text="text", speaker="speaker", conversation="conversation", label="emotion")
PICKED, AT_RANDOM, FOR_DOUBT = "picked", "at random", "for doubt"


def with_review_part(table: Table, split: str | None) -> Table:
    """Keeps a review sheet's labels for one use. Any other table is unchanged.

    Scores get the turns that were picked at random, since those picked for doubt would damn the model. The split
    "train" gets the others, so that the sheet can also score the model that it has trained.
    """
    picked, label = position_of(table.header, PICKED), position_of(table.header, str(REVIEW_NAMES.label))
    if picked is None or label is None:
        return table
    reasons = table.texts(picked, lambda cell: as_label(str(cell)) or "")
    if {AT_RANDOM, FOR_DOUBT}.isdisjoint(reasons):
        return table
    learns = split == "train"
    rows = [
        cells if (reason != AT_RANDOM) == learns else (*cells[:label], None, *cells[label + 1 :])
        for cells, reason in zip(table.rows, reasons, strict=True)
    ]
    use, own = ("training", FOR_DOUBT) if learns else ("scoring", AT_RANDOM)
    if not (count := sum(is_filled(cells[label]) for cells in rows)):
        raise InputError(f"{use} needs the turns picked {own}, and none of them has an {REVIEW_NAMES.label} yet")
    note = f"a review sheet, {use} on {counted(count, 'label')} {'not ' * learns}picked {AT_RANDOM}"
    return replace(table, rows=rows, names=REVIEW_NAMES, notes=(*table.notes, note), verbatim=True)
