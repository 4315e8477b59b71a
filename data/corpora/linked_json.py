"""JSON corpora with reply links: Molweni, and the Ubuntu corpus of GSN and MPC-BERT."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import InputError
from ..limits import check_rows
from ..tables.table import Table

_COLUMNS = ["conversation_id", "speaker", "text", "reply_to", "context_only"]


def read_linked_json(records: list[Any]) -> Table | None:
    """None for other JSON."""
    first = records[0] if records and isinstance(records[0], Mapping) else {}
    if "edus" in first:
        read, expected = _molweni_turns, "Molweni's edus and relations"
    elif {"context", "answer", "ans_idx"} <= first.keys():
        read, expected = _ubuntu_turns, "context, answer, ans_idx and relation_at"
    else:
        return None
    rows: list[Any] = []
    numbers: list[int] = []
    for number, record in enumerate(records, start=1):
        try:
            rows += [[str(record.get("id", number)), *turn] for turn in read(record)]
        except InputError as error:
            raise InputError(f"record {number}: {error}") from None
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"record {number} does not have {expected} ({error!r})") from None
        numbers += [number] * (len(rows) - len(numbers))
        check_rows(len(rows))
    return Table(list(_COLUMNS), rows, numbers, numbers)


def _molweni_turns(record: Mapping[str, Any]) -> list[list[Any]]:
    turns = record["edus"]
    parents = _parents(((relation["x"], relation["y"]) for relation in record.get("relations", ())), len(turns))
    return [[turn["speaker"], turn["text"], parents.get(index), False] for index, turn in enumerate(turns)]


def _ubuntu_turns(record: Mapping[str, Any]) -> list[list[Any]]:
    """Only the answer is learnt. MPC-BERT numbers the speakers, and GSN lists each one's turns."""
    if not isinstance(record["context"], list):
        raise TypeError("context is not a list")
    texts = [*record["context"], record["answer"]]
    answer = len(texts) - 1
    if not 0 <= int(record["ans_idx"]) < answer:
        raise InputError(f"ans_idx is {record['ans_idx']}, which is not the index of a turn of its context")
    parents = _parents([*record.get("relation_at", ()), (record["ans_idx"], answer)], len(texts))
    speakers = list(range(len(texts)))
    for own_turns in record.get("relation_user", ()):
        same = {speakers[index] for index in map(int, own_turns) if 0 <= index < len(texts)}
        speakers = [min(same) if speaker in same else speaker for speaker in speakers]
    if "ctx_spk" in record:
        speakers = [*record["ctx_spk"], record["ans_spk"]]
    return [
        [str(speaker), text, parents.get(index), index < answer]
        for index, (speaker, text) in enumerate(zip(speakers, texts, strict=True))
    ]


def _parents(links: Iterable[Any], turns: int) -> dict[int, int]:
    """The later turn of a link answers the earlier, in whichever order they stand. The latest parent wins."""
    parents: dict[int, int] = {}
    for link in links:
        earlier, later = sorted(map(int, link))
        if earlier < 0 or later >= turns:
            raise InputError(f"a link joins turns {earlier} and {later}, but its turns are 0 to {turns - 1}")
        if earlier < later:
            parents[later] = max(earlier, parents.get(later, 0))
    return parents
