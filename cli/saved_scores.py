"""Keeps a run's scores on disk, so that a killed run resumes and a long one needs little memory."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch

from compm import Conversation, InputError
from compm.data.atomic import remove_leftovers
from compm.pipelines.pipeline_emotion import batches

from .progress import Bar


class SavedScores:
    """A model's logits for whole batches, each under a digest of the batch and of `model_identity`.

    In int8 and bfloat16 a score depends on the rest of its batch, so nothing smaller can be reused. No text is kept.

    Attributes:
        resumed_turns: How many turns an earlier run had labelled.
    """

    def __init__(self, database: sqlite3.Connection, classify: Any, model_identity: object) -> None:
        self._database, self._classify, self._identity = database, classify, model_identity
        self._inherited = self.count()
        self.resumed_turns = 0

    def count(self) -> int:
        return self._database.execute("SELECT count(*) FROM scores").fetchone()[0]

    def fill(self, conversations: Iterable[Conversation], bar: Bar) -> None:
        """Labels the batches that are not yet saved."""
        for batch in batches(conversations, _turns_in):
            turns = sum(map(_turns_in, batch))
            if (saved := self._saved(batch)) is None:
                self._label(batch)
                bar.advance(turns)
            else:
                bar.skip(turns)
                self.resumed_turns += turns if saved[0] <= self._inherited else 0  # a batch may also recur in one run

    def logits(self, conversations: Iterable[Conversation]) -> Iterator[torch.Tensor]:
        """As a pipeline's `logits`."""
        for batch in batches(conversations, _turns_in):
            _, data = self._saved(batch) or (None, self._label(batch))
            logits = torch.frombuffer(bytearray(data), dtype=torch.float32).view(-1, len(self._classify.labels))
            yield from logits.split(list(map(_turns_in, batch)))

    def _saved(self, batch: list[Conversation]) -> tuple[int, bytes] | None:
        query = "SELECT rowid, logits FROM scores WHERE digest = ?"
        return self._database.execute(query, [self._digest(batch)]).fetchone()

    def _label(self, batch: list[Conversation]) -> bytes:
        data = torch.cat(list(self._classify.logits(batch))).numpy().tobytes()
        self._database.execute("INSERT INTO scores VALUES (?, ?)", [self._digest(batch), data])
        return data

    def _digest(self, batch: list[Conversation]) -> bytes:
        return hashlib.sha256(repr((self._identity, [(chat.turns, chat.persona) for chat in batch])).encode()).digest()


@contextmanager
def saved_scores(output: Path | None, classify: Any, model_identity: object) -> Iterator[SavedScores]:
    """Scores in a hidden file beside `output`, which stays only if the block fails; for None, in a temporary one."""
    path = output and output.with_name(f".{output.name}.progress")
    is_needed = True
    try:
        with closing(sqlite3.connect(path or "", timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS scores (digest BLOB PRIMARY KEY, logits BLOB); COMMIT"
            )
            if output is not None:
                remove_leftovers(output)
            scores = SavedScores(database, classify, model_identity)
            try:
                yield scores
            except BaseException:
                is_needed = scores.count() > 0
                raise
            is_needed = False
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise InputError(f"another run is writing {output}") from None
        advice = "" if isinstance(error, sqlite3.OperationalError) else "; delete it to start again"
        raise InputError(f"cannot keep the run's progress in {path or 'a temporary file'}: {error}{advice}") from None
    finally:
        if path is not None and not is_needed:
            path.unlink(missing_ok=True)


def _turns_in(conversation: Conversation) -> int:
    return len(conversation.turns)
