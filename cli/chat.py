"""`compm chat`"""

import sys
from argparse import Namespace
from contextlib import suppress

from rich.console import Console
from rich.text import Text
from torch import Tensor
from transformers.generation.streamers import BaseStreamer

from compm import InputError
from compm.data.conversation import as_persona
from compm.data.exchanges import ASSISTANT
from compm.models.base.configuration_base import RESPONSE
from compm.models.base.decoding import generation_settings, seeded
from compm.models.base.processing_base import ReplyProcessor

from .inputs import load_pipeline
from .terminal import plain

HELP = "/again gives another reply, /reset starts afresh, /persona TEXT changes the persona, /quit or Ctrl-D ends."
# More than any model reads, so that an endless chat does not slow down.
REMEMBERED_TURNS = 200


class ReplyPrinter(BaseStreamer):
    """Prints one reply on a line, each word as soon as it is whole."""

    def __init__(self, console: Console, processor: ReplyProcessor, prefix: str) -> None:
        self.console, self.processor, self.prefix = console, processor, prefix
        self.ids: list[int] | None = None
        self.shown = ""

    def put(self, value: Tensor) -> None:
        # `generate` sends the prompt first.
        self.ids = [] if self.ids is None else [*self.ids, int(value)]
        if self.ids:
            [text] = self.processor.decode_replies(value.new_tensor([self.ids]))
            self._show(text.split()[:-1], end="")

    def end(self) -> None:
        """Leaves the last word to `finish`, which also prints a reply that was not streamed."""

    def finish(self, text: str) -> None:
        self._show(text.split(), end="\n")

    def _show(self, words: list[str], end: str) -> None:
        line = " ".join(words)
        self.console.print(Text(self.prefix, "bold cyan"), plain(line[len(self.shown) :]), sep="", end=end)
        self.prefix, self.shown = "", max(line, self.shown, key=len)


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

    # Which of several beams wins is known only at the end.
    streams = generation_settings(respond.model, arguments.decoding, {})["num_beams"] == 1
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
                printer = ReplyPrinter(console, respond.processor, "bot> " if interactive else "")
                settings = {"decoding": arguments.decoding, "streamer": printer if streams else None}
                try:
                    text = respond(heard, speaker=ASSISTANT, persona=persona, **settings)["text"]
                except InputError as error:
                    notes.print(plain(f"compm: {error}", "red"))
                    continue
                turns = [*heard, {"speaker": ASSISTANT, "text": text}][-REMEMBERED_TURNS:]
                printer.finish(text)


def _read(prompt: str) -> str | None:
    try:
        return input(prompt).strip()
    except EOFError:
        if prompt:
            print()
        return None
