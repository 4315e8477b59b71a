"""The sheet that `compm review` writes, once someone has labelled it."""

from dataclasses import replace

from ...errors import InputError
from ..conversation import as_label
from .columns import ColumnNames, position_of
from .grid import is_filled
from .table import Table, counted

REVIEW_NAMES = ColumnNames(text="text", speaker="speaker", conversation="conversation", label="emotion")
PICKED, AT_RANDOM, FOR_DOUBT = "picked", "at random", "for doubt"


def review_parts(table: Table, split: str | None) -> tuple[Table, Table | None]:
    """A review sheet with only the labels of one use, and what training on it holds out. Any other table is unchanged.

    Scores get the turns that were picked at random, since those picked for doubt would damn the model. The split
    "train" gets the others, so that the sheet can also score the model that it has trained.
    """
    picked, label = position_of(table.header, PICKED), position_of(table.header, str(REVIEW_NAMES.label))
    if picked is None or label is None:
        return table, None
    reasons = table.texts(picked, lambda cell: " ".join((as_label(str(cell)) or "").split()))
    if {AT_RANDOM, FOR_DOUBT}.isdisjoint(reasons):
        return table, None
    scored = _with_labels_of(table, label, [reason == AT_RANDOM for reason in reasons], "scoring")
    if split != "train":
        return scored or _refuse("scoring", AT_RANDOM), None
    learnt = _with_labels_of(table, label, [reason != AT_RANDOM for reason in reasons], "training")
    return learnt or _refuse("training", FOR_DOUBT), scored


def _with_labels_of(table: Table, label: int, kept: list[bool], use: str) -> Table | None:
    rows = [
        cells if is_kept else (*cells[:label], None, *cells[label + 1 :])
        for cells, is_kept in zip(table.rows, kept, strict=True)
    ]
    count = sum(is_filled(cells[label]) for cells in rows)
    note = f"a review sheet, {use} on {counted(count, 'label')} {'not ' * (use == 'training')}picked {AT_RANDOM}"
    return replace(table, rows=rows, names=REVIEW_NAMES, notes=(*table.notes, note), verbatim=True) if count else None


def _refuse(use: str, reason: str) -> Table:
    raise InputError(f"{use} needs the turns picked {reason}, and none of them has an {REVIEW_NAMES.label} yet")
