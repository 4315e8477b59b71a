"""The corpora that are recognised."""

from dataclasses import replace

from ..documents import JSON, TEXT, Document
from ..formats.records import unwrap
from ..tables.columns import NO_COLUMN, ColumnNames
from ..tables.table import Table
from .dailydialog import END_OF_TURN, read_dailydialog
from .emorynlp import read_emorynlp_json
from .goemotions import read_goemotions
from .irc import is_irc_log, read_irc_log
from .linked_json import read_linked_json
from .personachat import read_parlai, read_personachat_json
from .tab_layout import read_tab_layout


def read_corpus(document: Document, *, labelled: bool, split: str | None) -> Table | None:
    """None for a file in no corpus's layout."""
    names, path = document.options.columns, document.path
    if document.suffix in JSON:
        return (
            as_corpus("EmoryNLP", read_emorynlp_json(document.values, names))
            or as_corpus("PersonaChat", read_personachat_json(document.values, split))
            or as_corpus("Molweni or the Ubuntu corpus", read_linked_json(unwrap(document.values)))
        )
    if document.suffix not in (*TEXT, ".tsv", ".tab"):
        return None
    text = document.text
    if document.suffix in TEXT:
        if is_irc_log(text):
            return as_corpus("an IRC log", read_irc_log(path, text))
        if table := read_parlai(text):
            return as_corpus("PersonaChat", table)
        if END_OF_TURN in text.lstrip().partition("\n")[0]:
            return as_corpus("DailyDialog", read_dailydialog(path, text, labelled=labelled))
    return as_corpus("GoEmotions", read_goemotions(text)) or as_corpus("tabbed dialogues", read_tab_layout(text, names))


def as_corpus(form: str, table: Table | None) -> Table | None:
    """A corpus is read as it was published: its texts unchanged, and its turns in their order."""
    return table and replace(table, form=form, names=ColumnNames(time=NO_COLUMN), verbatim=True)
