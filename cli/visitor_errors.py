"""Says what was wrong with a visitor's input in the demo's own terms."""

import re

from compm import InputError

# The demo's boxes, by the names of the command's flags that they stand for.
BOXES = {
    "text_column": "Text",
    "speaker_column": "Speaker",
    "conversation_column": "Conversation",
    "time_column": "Time",
    "customer": "Customer",
    "date_order": "Date order",
    "sheet": "Sheet",
    "encoding": "Encoding",
}

_FLAG = re.compile(rf"(pass |with )?--({'|'.join(BOXES)})\b(?: (none|\w+_first|'[^']*'))?")


def for_visitor(error: InputError) -> str:
    """`pass --time_column none` becomes `choose none under “Time”`."""

    def box(flag: re.Match[str]) -> str:
        lead, name, value = flag.groups()
        place = f"“{BOXES[name]}”"
        return f"choose {value} under {place}" if value else f"under {place}" if lead else place

    return _FLAG.sub(box, str(error))
