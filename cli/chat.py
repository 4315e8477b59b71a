"""`compm chat`"""

import sys
from argparse import Namespace
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from compm import InputError
from compm.data.conversation import as_persona
from compm.data.exchanges import ASSISTANT
from compm.models.base.configuration_base import RESPONSE
from compm.models.base.decoding import seeded

from .inputs import load_pipeline
from .terminal import plain

HELP = "/again gives another reply, /reset starts afresh, /persona TEXT changes the persona, /quit or Ctrl-D ends."
# More than any model reads, so that an endless chat does not slow down.
REMEMBERED_TURNS = 200


def run(arguments: Namespace) -> None:
    respond = load_pipeline(arguments, RESPONSE)
    persona = [sentence for text in arguments.persona for sentence in as_persona(text)]
    if persona:
        respond([{"speaker": "user", "text": "Hi"}], persona=persona, candidates=["Hi"])  # a fault shows now
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    console, notes = Console(highlight=False, soft_wrap=True), Console(stderr=True, highlight=False)
    if interactive:
        with suppress(ImportError):
            import readline  # noqa: F401  gives `input` line editing and history
        for line in (*(f"persona: {sentence}" for sentence in persona), HELP):
            notes.print(plain(line, "dim"))

    turns: list[dict[str, str]] = []
    with seeded(arguments.seed, respond.device):
        while (line := _read("you> " if interactive else "")) not in (None, "/quit", "/exit"):
            command, _, rest = (line or "").partition(" ")
            if command in ("/reset", "/persona"):
                turns, persona = [], list(as_persona(rest)) if command == "/persona" else persona
                notes.print(plain("Starting afresh.", "dim"))
            elif command == "/help" or (command == "/again" and not turns):
                notes.print(plain(HELP, "dim"))
            elif line:
                heard = turns[:-1] if command == "/again" else [*turns, {"speaker": "user", "text": line}]
                try:
                    text = respond(heard, speaker=ASSISTANT, persona=persona, decoding=arguments.decoding)["text"]
                except InputError as error:
                    notes.print(plain(f"compm: {error}", "red"))
                    continue
                turns = [*heard, {"speaker": ASSISTANT, "text": text}][-REMEMBERED_TURNS:]
                console.print(Text("bot> " if interactive else "", "bold cyan"), plain(" ".join(text.split())), sep="")


def _read(prompt: str) -> str | None:
    try:
        return input(prompt).strip()
    except EOFError:
        if prompt:
            print()
        return None
