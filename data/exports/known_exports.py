"""The exports that are recognised."""

from ...errors import InputError
from ..documents import Document
from .amazon_transcribe import AMAZON_TRANSCRIBE
from .captions import CAPTION_FILES
from .chatgpt import CHATGPT
from .discord import DISCORD
from .export_table import ExportTable
from .intercom import INTERCOM
from .kakaotalk import KAKAOTALK
from .line import LINE
from .messages import Export
from .messenger import MESSENGER
from .slack import SLACK
from .speaker_blocks import SPEAKER_BLOCKS
from .teams_chat import TEAMS_CHAT
from .telegram import TELEGRAM
from .whatsapp import WHATSAPP
from .whisper import WHISPER
from .zendesk import ZENDESK
from .zoom_chat import ZOOM_CHAT

# The first that knows a file reads it.
EXPORTS = (
    *(CAPTION_FILES, KAKAOTALK, LINE, ZOOM_CHAT, WHATSAPP, SPEAKER_BLOCKS),
    *(SLACK, TELEGRAM, DISCORD, MESSENGER, TEAMS_CHAT, WHISPER, AMAZON_TRANSCRIBE, ZENDESK, INTERCOM, CHATGPT),
)


def add_export(table: ExportTable, document: Document) -> Export | None:
    """Adds a file's chats to the table, and tells which export it was, if any."""
    for export in (export for export in EXPORTS if document.suffix in export.suffixes):
        try:
            if (chats := export.read(document)) is not None:
                table.add(export.name, document, chats)
                return export
        except InputError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, OSError) as error:
            raise InputError(f"it looks like an export ({export.name}), but is damaged ({error!r:.120})") from None
    return None
