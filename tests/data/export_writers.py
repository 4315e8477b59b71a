"""Writes conversations as each program would. A conversation is a list of (time, speaker, text)."""

import csv
import html
import io
import json
import zipfile
from datetime import datetime, timedelta, timezone

NAMES = ("Ana", "Zoë de la Peña", "이든", "Kasimir Vale (he/him)", "+1 (202) 555-0143", "O'Neil & Sons", "Ива")
WORDS = (
    "so",
    "broken",
    "Café",
    "😡",
    "谢谢x",
    "a:",
    "4:30",
    "it's",
    '"fine"',
    "R&D",
    "1<2",
    "yes,",
    "-",
    "NA",
    "[sic]",
)


def random_chat(draw, *, lines=3, start=datetime(2025, 3, 11, 22, tzinfo=timezone.utc)):
    turns = []
    for _ in range(draw.randint(3, 9)):
        start += timedelta(minutes=draw.choice([1, 7, 200, 900]))
        said = (" ".join(["well", *draw.choices(WORDS, k=draw.randint(1, 6))]) for _ in range(draw.randint(1, lines)))
        turns.append((start, draw.choice(NAMES), "\n".join(said)))
    return turns


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def delimited(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _by_day(chat, day_line, line):
    days = [None, *(time.date() for time, _, _ in chat)]
    return "".join(
        (day_line(t[0]) if t[0].date() != day else "") + line(*t) for t, day in zip(chat, days, strict=False)
    )


def _korean_clock(time):
    return f"{'오후' if time.hour >= 12 else '오전'} {time.hour % 12 or 12}:{time:%M}"


def _cues(chat, fraction, payload):
    return "".join(
        f"{n + 1}\n00:00:{2 * n:02}{fraction}000 --> 00:00:{2 * n + 1:02}{fraction}000\n{payload(name, text)}\n\n"
        for n, (_, name, text) in enumerate(chat)
    )


def _line_text(text):
    return '"' + text.replace('"', '""') + '"' if "\n" in text else text


def _meta(text):
    return text.encode().decode("latin-1")


def _paragraphs(text):
    return "".join(f"<p>{html.escape(line)}</p>" for line in text.split("\n"))


def slack(chats):
    days = {}
    for number, chat in enumerate(chats):
        for time, name, text in chat:
            message = {"type": "message", "user": f"U{NAMES.index(name)}", "ts": f"{time.timestamp():.6f}"}
            days.setdefault(f"c{number}/{time:%F}.json", []).append({**message, "text": html.escape(text, quote=False)})
    days["users.json"] = [{"id": f"U{index}", "profile": {"real_name": name}} for index, name in enumerate(NAMES)]
    return zipped({path: json.dumps(records) for path, records in days.items()})


def telegram(chats):
    def message(time, name, text):
        pieces = [{"type": "bold", "text": text[:2]}, text[2:]]
        return {"id": 1, "type": "message", "date": f"{time:%FT%T}", "from": name, "from_id": name, "text": pieces}

    return json.dumps({"chats": {"list": [{"name": "Us", "messages": [message(*t) for t in chat]} for chat in chats]}})


def discord(chats):
    files = {}
    for number, chat in enumerate(chats):
        messages = [
            {"type": "Default", "timestamp": time.isoformat(), "author": {"name": name}, "content": text}
            for time, name, text in chat
        ]
        files[f"{number}.json"] = json.dumps({"guild": {}, "channel": {"id": number}, "messages": messages})
    return zipped(files)


def discord_tables(chats):
    header = ["AuthorID", "Author", "Date", "Content", "Attachments", "Reactions"]
    tables = ([[NAMES.index(name), name, t.isoformat(), text, "", ""] for t, name, text in chat] for chat in chats)
    return zipped({f"{number}.csv": delimited([header, *rows]) for number, rows in enumerate(tables)})


def messenger(chats):
    files = {"ads/interests.json": '{"topics": ["kites"]}'}
    for number, chat in enumerate(chats):
        messages = [
            {"sender_name": _meta(name), "timestamp_ms": 1000 * time.timestamp(), "content": _meta(text)}
            for time, name, text in reversed(chat)
        ]
        for part, some in enumerate((messages[:2], messages[2:]), start=1):
            thread = {"participants": [], "messages": some, "thread_path": f"inbox/{number}"}
            files[f"inbox/{number}/message_{part}.json"] = json.dumps(thread)
    return zipped(files)


def teams(chats):
    messages = [
        {
            "chatId": f"19:{number}",
            "messageType": "message",
            "createdDateTime": f"{time:%FT%T}.12Z",
            "from": {"user": {"displayName": name}},
            "body": {"contentType": "html", "content": _paragraphs(text)},
        }
        for number, chat in enumerate(chats)
        for time, name, text in chat
    ]
    return json.dumps({"value": messages[::-1]})


def zendesk(chats):
    return json_lines(
        {"comments": [{"author_id": name, "created_at": f"{t:%FT%TZ}", "body": text} for t, name, text in chat]}
        for chat in chats
    )


def intercom(chats):
    conversations = []
    for chat in chats:
        parts = [{"author": {"name": n}, "created_at": t.timestamp(), "body": _paragraphs(text)} for t, n, text in chat]
        conversations.append({"source": parts[0], "conversation_parts": {"conversation_parts": parts[1:]}})
    return json.dumps(conversations)


def tweets(chats):
    rows = [
        [100 * number + index, name, f"{time:%a %b %d %T +0000 %Y}", html.escape(text), 100 * number + index - 1]
        for number, chat in enumerate(chats, start=1)
        for index, (time, name, text) in enumerate(chat)
    ]
    header = ["tweet_id", "author_id", "created_at", "text", "in_response_to_tweet_id"]
    return delimited([header, *sorted(rows, key=lambda row: row[3])])


def convokit(chats):
    records = [
        {"id": f"{n}-{time}", "root": n, "reply-to": None, "timestamp": time.timestamp(), "user": name, "text": text}
        for n, chat in enumerate(chats)
        for time, name, text in chat
    ]
    return zipped({"c/utterances.jsonl": json_lines(records[::-1]), "c/users.json": '{"Ana": {}}'})


def chatgpt(chats):
    conversations = []
    for chat in chats:
        nodes = {}
        for index, (time, role, text) in enumerate(chat):
            message = {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}}
            nodes[f"n{index}"] = {"parent": f"n{index - 1}", "message": {**message, "create_time": time.timestamp()}}
            nodes[f"lost{index}"] = nodes[f"n{index}"]
        conversations.append({"mapping": nodes, "current_node": f"n{len(chat) - 1}"})
    return zipped({"conversations.json": json.dumps(conversations[::-1]), "chat.html": "<html>", "user.json": "{}"})


def openai(chats):
    def message(_, name, text):
        return {"role": "user", "name": name, "content": [{"type": "text", "text": line} for line in text.split("\n")]}

    prompt = {"role": "developer", "content": "Be kind."}
    return json_lines({"messages": [prompt, *(message(*turn) for turn in chat)]} for chat in chats)


def sharegpt(chats):
    return json.dumps([{"conversations": [{"from": name, "value": text} for _, name, text in chat]} for chat in chats])


def help_desk_table(chats):
    rows = [
        [f"T{number}", f"{time:%d %b %Y %I:%M %p}", name, _paragraphs(text)]
        for number, chat in enumerate(chats)
        for time, name, text in sorted(chat, key=lambda turn: turn[1])
    ]
    return delimited([["ticket", "Moment", "author", "body"], *rows], delimiter=";")


def amazon_transcribe(chat):
    items, segments = [], []
    for _, name, text in chat:
        words = [
            {"start_time": f"{len(items) + index}.0", "alternatives": [{"content": word}]}
            for index, word in enumerate(text.split())
        ]
        items += words
        segments.append({"speaker_label": name, "items": words})
    return json.dumps({"results": {"transcripts": [], "items": items, "speaker_labels": {"segments": segments}}})


# By file name: formats that hold several conversations, one, or one of turns without line breaks.
SEVERAL = {
    "slack.zip": slack,
    "telegram.json": telegram,
    "discord.zip": discord,
    "discord_tables.zip": discord_tables,
    "messenger.zip": messenger,
    "teams.json": teams,
    "zendesk.json": zendesk,
    "intercom.json": intercom,
    "tweets.csv": tweets,
    "convokit.zip": convokit,
    "chatgpt.zip": chatgpt,
    "openai.jsonl": openai,
    "sharegpt.json": sharegpt,
    "help_desk.csv": help_desk_table,
}
ONE = {
    "whatsapp_android.txt": lambda chat: "".join(f"{t:%D, %I:%M %p} - {name}: {text}\n" for t, name, text in chat),
    "whatsapp_ios.txt": lambda chat: "".join(f"[{t:%d.%m.%y, %T}] {name}: {text}\r\n" for t, name, text in chat),
    "kakaotalk_windows.txt": lambda chat: _by_day(
        chat,
        lambda t: f"--------------- {t.year}년 {t.month}월 {t.day}일 토요일 ---------------\n",
        lambda t, name, text: f"[{name}] [{_korean_clock(t)}] {text}\n",
    ),
    "kakaotalk_ios.txt": lambda chat: _by_day(
        chat,
        lambda t: f"\n{t.year}년 {t.month}월 {t.day}일 토요일\n",
        lambda t, name, text: f"{t.year}. {t.month}. {t.day}. {_korean_clock(t)}, {name} : {text}\n",
    ),
    "line.txt": lambda chat: _by_day(
        chat, lambda t: f"\n{t:%a, %m/%d/%Y}\n", lambda t, name, text: f"{t:%I:%M %p}\t{name}\t{_line_text(text)}\n"
    ),
    "zoom_chat.txt": lambda chat: "".join(
        f"{t:%F %T} From {name} to Everyone:\n\t" + text.replace("\n", "\n\t") + "\n" for t, name, text in chat
    ),
}
RECORDED = {
    "zoom.vtt": lambda chat: "WEBVTT\n\n" + _cues(chat, ".", lambda name, text: f"{name}: {text}"),
    "teams.vtt": lambda chat: "WEBVTT\n\n" + _cues(chat, ".", lambda n, t: f"<v {html.escape(n)}>{html.escape(t)}</v>"),
    "subrip.srt": lambda chat: _cues(chat, ",", lambda name, text: f"[{name}]: {text}"),
    "zoom_captions.txt": lambda chat: "".join(f"[{name}] {t:%T}\n{text}\n\n" for t, name, text in chat),
    "whisperx.json": lambda chat: json.dumps(
        {"segments": [{"start": n, "end": n, "speaker": s, "text": f" {t}"} for n, (_, s, t) in enumerate(chat)]}
    ),
    "transcribe.json": amazon_transcribe,
}
