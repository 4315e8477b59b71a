"""Parses the command line and turns failures into one line."""

import argparse
import contextlib
import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from .flags import analysis, evaluate, models, predict, serve


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="compm", description="The emotion of every turn in a conversation, and replies.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"compm {version('compm')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )

    for flags in (predict, analysis, evaluate, serve, models):
        flags.add_commands(command)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    owns_process, argv = argv is None, list(sys.argv[1:] if argv is None else argv)
    try:
        if argv[:1] == ["train"]:
            _train(argv[1:])
        else:
            arguments = build_parser().parse_args(argv)
            with _cleaning_up_on_signals():
                if owns_process:
                    _import_for_good(arguments.command)
                _run(arguments)
    except KeyboardInterrupt:
        print("compm: interrupted", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _drop_unwritable_output()
        sys.exit(f"compm: {error}")


@contextlib.contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """By default, these end Python without running any `finally`. One that is ignored, as under nohup, stays so."""
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    fatal = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _import_for_good(command: str) -> None:
    """Hides the libraries' objects from the cycle collector, whose sweeps of them are a quarter of a short run."""
    gc.disable()
    importlib.import_module(f".{command}", __package__)
    gc.freeze()
    gc.enable()


def _drop_unwritable_output() -> None:
    """On a full disk, Python would fail again when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()


def _run(arguments: argparse.Namespace) -> None:
    from compm import InputError

    logging.basicConfig(format="compm: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's encoding may lack a message's characters
    try:
        importlib.import_module(f".{arguments.command}", __package__).run(arguments)
        sys.stdout.flush()
    except InputError as error:
        # A message may quote the user's file.
        sys.exit("compm: " + "".join(c if c.isprintable() else " " for c in str(error)))


def _train(argv: list[str]) -> None:
    try:
        from compm.training.run import main as train
    except ModuleNotFoundError as error:
        sys.exit(f'compm: training needs {error.name}; in a clone of the project, run: pip install ".[train]"')
    train(argv)
