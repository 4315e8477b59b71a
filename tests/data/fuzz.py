"""python tests/data/fuzz.py SECONDS [PARSER...]: damaged files must give a reading or an `InputError`, quickly."""

import io
import json
import random
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import export_writers as writers
import pyarrow as pa
import pyarrow.parquet as pq

from compm.data.reading import read_chats
from compm.errors import InputError

ROOT = Path(__file__).parents[2]
EXPORTS, TABLES = ROOT / "tests/data/cases/exports", ROOT / "tests/data/cases/tables"
draw = random.Random(0)


def cases(*patterns, base=EXPORTS):
    return [
        (p.suffix, p.read_bytes())
        for g in patterns
        for p in sorted(base.glob(g))
        if p.is_file() and "expected" not in p.name and p.stat().st_size < 9000
    ]


def written(*names):
    out = []
    for n in names:
        c = (
            writers.SEVERAL[n]([writers.random_chat(draw), writers.random_chat(draw)])
            if n in writers.SEVERAL
            else (writers.ONE | writers.RECORDED)[n](writers.random_chat(draw))
        )
        out.append((Path(n).suffix, c if isinstance(c, bytes) else c.encode()))
    return out


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), s := io.BytesIO())
    return ".parquet", s.getvalue()


row = {"speaker": "A", "text": "hi", "sent_at": "2026-01-02 10:00"}
SEEDS = {
    "whatsapp": cases("whatsapp*.txt"),
    "kakaotalk": cases("kakao*") + written("kakaotalk_ios.txt"),
    "line": cases("line*") + written("line.txt"),
    "zoom": cases("zoom_chat*") + written("zoom_chat.txt", "zoom_captions.txt"),
    "captions": cases("*.vtt", "*.srt"),
    "slack": cases("slack_day*"),
    "telegram": cases("telegram*"),
    "discord": cases("discord*"),
    "messenger": cases("messenger*"),
    "teams": written("teams.json"),
    "whisper": cases("whisper*"),
    "transcribe": cases("aws*"),
    "zendesk": cases("zendesk*"),
    "intercom": cases("intercom*"),
    "chatgpt": cases("chatgpt*"),
    "llm": cases("openai*", "sharegpt*"),
    "tweets_convokit": cases("support*", "convokit*"),
    "csv": cases("*.csv", base=TABLES) + cases("*.tsv") + written("help_desk.csv"),
    "transcript": cases("*.txt", base=TABLES),
    "xlsx": cases("merged*", base=TABLES),
    "parquet": [parquet([row] * 3), parquet([{"turns": [row] * 3}])],
    "zip": written("slack.zip", "messenger.zip", "convokit.zip", "discord_tables.zip") + cases("*.zip"),
}
BITS = [
    *"\"'<>[]{}:,;\t\n\r\\&-. /09",
    "\u200e",
    "\ufeff",
    "٣",
    "²",
    "\0",
    "-->",
    "<v ",
    "<p>",
    "&#",
    "99",
    "0000",
    "PM",
    "1e999",
    "+99:99",
    "-23:59",
    "0001-01-01",
    "9999-12-31",
    "1.5",
]
VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    float("nan"),
    10**30,
    "",
    "x",
    "\ud83d",
    "0001-01-01T00:00+23:00",
    "9999-12-31T23:59-23:00",
    [],
    [[]],
    [None],
    [1],
    ["a"],
    {},
    {"a": {}},
    [{}],
]


def mutate_json(v):
    if isinstance(v, (dict, list)) and v and draw.random() < 0.88:
        k = draw.choice(list(v)) if isinstance(v, dict) else draw.randrange(len(v))
        if draw.random() < 0.12:
            del v[k]
        else:
            v[k] = mutate_json(v[k])
        return v
    return json.loads(json.dumps(draw.choice(VALUES)))


def mutate(suffix, data):
    if suffix in (".zip", ".xlsx") and draw.random() < 0.7:
        z = zipfile.ZipFile(io.BytesIO(data))
        files = {n: z.read(n) for n in z.namelist()}
        n = draw.choice(list(files))
        files[n] = mutate(Path(n).suffix, files[n])
        return writers.zipped(files)
    if suffix.startswith(".json") and draw.random() < 0.8:
        try:
            values = [json.loads(data)]
        except ValueError:
            values = [json.loads(line) for line in data.splitlines()]
        for _ in range(draw.randint(1, 3)):
            i = draw.randrange(len(values))
            values[i] = mutate_json(values[i])
        return "\n".join(map(json.dumps, values)).encode()
    binary = suffix in (".zip", ".xlsx", ".parquet") or draw.random() < 0.05
    s = data if binary else data.decode(errors="replace")
    for _ in range(draw.randint(1, 5)):
        i = draw.randrange(len(s) + 1)
        j = min(len(s), i + draw.choice([0, 1, 1, 3, 30]))
        r = draw.random()
        if binary:
            s = s[:i] + draw.randbytes(j - i) + s[j:] if r < 0.9 else s[:i]
        else:
            s = (
                s[:i]
                + (
                    draw.choice(BITS)
                    if r < 0.65
                    else ""
                    if r < 0.85
                    else s[i:j] * 2
                    if r < 0.997
                    else (s[i:j][:4] or draw.choice(BITS)) * 20000
                )
                + s[j:]
            )
    return s if binary else s.encode()


def fuzz(name, seconds, folder):
    """Stops at the first fault, and leaves its file in the folder."""
    end, files = time.process_time() + seconds, 0
    while (start := time.process_time()) < end:
        suffix, data = draw.choice(SEEDS[name])
        path, files = folder / f"case{suffix}", files + 1
        path.write_bytes(mutate(suffix, data))
        try:
            said = read_chats(path, linked=draw.random() < 0.5, labelled=draw.random() < 0.05).summary
        except InputError as error:
            said = str(error)
        assert said.isprintable(), path
        assert time.process_time() - start < 2, path
    print(f"{name}: {files:,} files", flush=True)


if __name__ == "__main__":
    print(folder := Path(tempfile.mkdtemp(prefix="fuzz-")))
    for parser in sys.argv[2:] or SEEDS:
        fuzz(parser, float(sys.argv[1]), folder)
