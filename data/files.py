"""One file to a table."""

from dataclasses import replace

from ..errors import InputError
from .collector import collector_paused
from .corpora.known_corpora import read_corpus
from .documents import DELIMITED, JSON, PARQUET, TEXT, WORKBOOK, Document
from .exports.export_table import ExportTable
from .exports.known_exports import add_export
from .formats.delimited import has_header, read_delimited
from .formats.records import table_from_records, unwrap
from .formats.transcript_file import read_transcript
from .tables.table import Table

_FORMATS = "use .csv, .tsv, .xlsx, .json, .jsonl, .parquet, .txt, .vtt, .srt or .zip"
EXPORT_AS_JSON = "if a chat program gave you HTML, export again and choose JSON"


def read_document(document: Document, *, labelled: bool, split: str | None) -> Table:
    """A file that stands alone. Its encoding is noted, and its contents are freed."""
    table = read_file(document, labelled=labelled, split=split)
    document.forget()
    return replace(table, notes=(*filter(None, [document.encoding]), *table.notes))


@collector_paused()
def read_file(document: Document, *, labelled: bool, split: str | None) -> Table:
    options, suffix = document.options, document.suffix
    if suffix in WORKBOOK:
        from .formats.workbook import read_workbook  # slow to import

        return read_workbook(document.read(), options)
    if suffix in PARQUET:
        from .formats.parquet import read_parquet  # slow to import

        return read_parquet(document.read())
    if corpus := read_corpus(document, labelled=labelled, split=split):
        return corpus
    if add_export(exports := ExportTable(options), document):
        document.forget()
        return exports.table()
    if suffix in JSON:
        return replace(table_from_records(unwrap(document.values)), form="JSON")
    if suffix in DELIMITED or (suffix in TEXT and has_header(document.text, options.columns)):
        return read_delimited(document.text, options.columns)
    if suffix in TEXT:
        return read_transcript(document.text, options.date_order)
    raise InputError(f"'{suffix}' is not a known format; {EXPORT_AS_JSON if '.htm' in suffix else _FORMATS}")
