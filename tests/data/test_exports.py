import json
import logging
import random
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from export_writers import ONE, RECORDED, SEVERAL, random_chat, zipped

from compm import InputError
from compm.data import limits
from compm.data.reading import read_chats
from compm.data.tables import chat_table

CASES = Path(__file__).with_name("cases") / "exports"
EXPORTS = sorted(path for path in CASES.iterdir() if not path.name.endswith((".expected.json", ".md")))


def said(chats):
    return [[(turn.speaker, turn.text) for turn in chat.turns] for chat in chats.conversations]


def expected(path):
    chats = json.loads(path.with_name(f"{path.stem}.expected.json").read_bytes())
    return [[(turn["speaker"], turn["text"]) for turn in chat["turns"]] for chat in chats]


def column(chats, name):
    return [row[chats.table.header.index(name)] for row in chats.table.rows]


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.name)
def test_each_export_is_read_alone_and_in_a_zip(read, path):
    assert said(read_chats(path, linked=True)) == expected(path)
    if path.suffix != ".zip":
        files = path.rglob("*.json") if path.is_dir() else [path]
        packed = {f"export/{file.relative_to(CASES).as_posix()}": file.read_bytes() for file in files}
        litter = {"export/IMG-1.jpg": b"\xff\xd8", f"__MACOSX/._{path.name}": b"\0\5"}
        assert said(read("a.zip", zipped(packed | litter))) == expected(path)


@pytest.mark.parametrize("path", [path for path in EXPORTS if path.suffix not in ("", ".zip")], ids=lambda p: p.name)
def test_each_export_is_read_after_notepad_saved_it(read, path):
    text = path.read_text(encoding="utf-8-sig").replace("\n", "\r\n") + "\r\n"
    found = said(read(path.name.upper(), text.encode("utf-16")))
    assert [[(name, text.replace("\r\n", "\n")) for name, text in chat] for chat in found] == expected(path)


@pytest.mark.parametrize("name", [*SEVERAL, *ONE, *RECORDED])
def test_random_conversations_come_back(read, name):
    for seed in range(12):
        draw = random.Random(seed)
        starts = [datetime(2025, 1 + n, 11, tzinfo=timezone.utc) for n in range(3 if name in SEVERAL else 1)]
        chats = [random_chat(draw, lines=1 if name in RECORDED else 3, start=start) for start in starts]
        if name == "chatgpt.zip":
            chats = [[(time, draw.choice(["user", "assistant"]), text) for time, _, text in chat] for chat in chats]
        content = SEVERAL[name](chats) if name in SEVERAL else (ONE | RECORDED)[name](chats[0])
        found = read(name, content)
        assert said(found) == [[turn[1:] for turn in chat] for chat in chats], seed
        if name in ONE and chats[0][-1][0].day > 12:
            assert column(found, "time") == [time.replace(tzinfo=None) for time, _, _ in chats[0]]


@pytest.mark.parametrize(
    "stamp",
    [
        "13/03/2025 17:05",
        "3/13/25, 5:05 pm",
        "2025-03-13, 5:05 p.m.",
        "13-03-2025 17:05",
        "13/03/25 17.05",
        "13.03.25, 5:05 nachm.",
        "13/3/25, 5:05 da tarde",
        "13.03.25 г., 17:05 ч.",
        "2025-03-13 17 h 05",
        "2025. 03. 13. 17:05",
        "2025/3/13 下午5:05",
        "2025/03/13 午後5:05",
        "2025. 3. 13. 오후 5:05",
        "13.03.2025 ÖS 5:05",
        "13/3/2568 17:05",
        "17:05, 13/03/2025",
        "١٣\u200f/٣\u200f/٢٠٢٥، ٥:٠٥ م",
    ],
)
@pytest.mark.parametrize("style", ["{} - ", "[{}] "])
def test_whatsapp_in_other_locales(read, stamp, style):
    head = style.format(stamp)
    chats = read("a.txt", f"{head}Ana + Ben\n{head}Ana: one\nBen: two\n{head}Ben: three\n")
    assert said(chats) == [[("Ana", "one\nBen: two"), ("Ben", "three")]]
    assert column(chats, "time") == [datetime(2025, 3, 13, 17, 5)] * 3


@pytest.mark.parametrize(
    ("line", "speech"),
    [
        ("{} - Ana: <Medien ausgeschlossen>", None),
        ("{} - Ana: <媒体已省略>", None),
        ("{} - Ana: Ce message a été supprimé.", None),
        ("{} - Ana: IMG-20250313-WA0001.jpg (archivo adjunto)", None),
        ("{} - Ana: IMG-20250313-WA0001.jpg (Datei angehängt)\nLook!", "Look!"),
        ("{} - Ana: Plan.pdf (file attached)\nPlan.pdf", None),
        ("{} - Ana: POLL:\nLunch?\nOPTION: Yes (2 votes)\nOPTION: No (0 votes)", None),
        ("{} - Ana: location: https://maps.google.com/?q=1.5,2.5", None),
        ("{} - Ana a créé le groupe « Nous : deux »", None),
        ("{} - Ana: sim <Mensagem editada>", "sim"),
        ("{} - Ana: fine <rolls eyes>", "fine <rolls eyes>"),
        ("{} - Ana: <3", "<3"),
        ("{} - Ana: see plan.pdf (the new one)", "see plan.pdf (the new one)"),
        ("{} - Ana: she said\n[1/2/25, 10:00:00] Cy: no", "she said\n[1/2/25, 10:00:00] Cy: no"),
        ("\u200e[{}] Ana: Look! \u200eBild weggelassen", "Look!"),
        ("\u200e[{}] Ana: Plan.pdf • \u200e3 pages \u200edocument omitted", None),
        ("[{}] Ana: \u200eViesti poistettiin.", None),
    ],
)
def test_what_whatsapp_wrote_itself_is_not_speech(read, line, speech):
    opening = "[{}] Ben: Hi\n" if "[{}]" in line else "{} - Ben: Hi\n"
    chats = read("a.txt", (opening + line).replace("{}", "13/03/2025, 17:05"))
    assert said(chats) == [[("Ben", "Hi"), *[("Ana", speech)] * bool(speech)]]
    assert len(chats.table.rows) == 2


def test_a_date_that_could_be_two_days_is_kept_as_written_unless_the_order_is_named(read):
    log = "3/8/25, 9:04 PM - Ana: Hi\n"
    assert column(read("a.txt", log), "time") == ["3/8/25, 9:04 PM"]
    assert column(read("a.txt", log, date_order="month_first"), "time") == [datetime(2025, 3, 8, 21, 4)]


def test_a_log_keeps_its_order_when_the_clock_is_put_back(read):
    log = "".join(f"26.10.25, {clock} - Ana: {n}\n" for n, clock in enumerate(["02:50", "02:59", "02:01", "02:10"]))
    assert [text for _, text in said(read("a.txt", log))[0]] == list("0123")


def words(channel, *timed):
    items = [{"start_time": str(time), "alternatives": [{"content": word}]} for time, word in timed]
    return {"channel_label": channel, "items": [*items, {"alternatives": [{"content": "."}]}]}


OTHER_VERSIONS = {
    "kakaotalk-english.txt": "Date Saved : March 9, 2025, 9:00 AM\n\nMarch 8, 2025, 6:30 PM\n"
    "March 8, 2025, 6:30 PM, Ana : Hi.\nMarch 8, 2025, 6:31 PM, Ben : Photo\nMarch 8, 2025, 6:31 PM, Cy left.\n"
    "Mar 8, 2025 at 6:32 PM, Ben : Oh no.\n",
    "kakaotalk-windows-english.txt": "--------------- Saturday, March 8, 2025 ---------------\n"
    "[Ana] [6:30 PM] Hi.\nCy joined this chatroom.\n[Ben] [6:32 PM] Oh no.\n",
    "kakaotalk-mac.csv": "Date,User,Message\n2025-03-08 18:30:00,Ana,Hi.\n2025-03-08 18:31:00,Ana,사진\n"
    "2025-03-08 18:32:00,Ben,Oh no.\n",
    "line-taiwan.txt": "[LINE] 與Ben的聊天記錄\n儲存日期：2025/03/09 10:00\n\n2025/03/08（六）\n下午06:02\tAna\tHi.\n"
    "下午06:03\tBen\t[貼圖]\n下午06:03\tCy已加入群組。\n下午06:04\tBen\tOh no.\n",
    "zoom-german.txt": "10:02:11 Von Ana an Alle:\n\tHi.\n10:02:40 Von Ben an Ana(Direktnachricht):\n\tOh no.\n",
    "zoom-old.txt": "10:02:11\t From  Ana : Hi.\n10:02:40\t From  Ben  to  Ana(Privately) : Oh no.\n",
    "zoom-one-line.txt": "10:02:11 From Ana to Everyone : Hi.\n10:02:40 From Ben to Everyone : Oh no.\n",
    "zoom-cloud.txt": '00:02:11\tAna:\tHi.\n00:02:20\tCy:\tReacted to "Hi." with 👍\n'
    '00:02:40\tBen:\tReplying to "Hi."\n\nOh no.\n',
    "whatsapp-old-ios.txt": "08/03/15 19:01:15: Ana: Hi.\n08/03/15 19:01:20: Cy left\n08/03/15 19:02:15: Ben: Oh no.\n",
    "teams-from-word.txt": "Weekly call\n\nAna   0:03\nHi.\n\nBen   1:02:09\nOh\nno.\n",
    "teams-old.vtt": "WEBVTT\n\n0:0:5.12 --> 0:0:8.4\n<v Ben>Oh no.</v>\n\n0:0:1.12 --> 0:0:4.4\n<v Ana>Hi.</v>\n",
    "two-voices.vtt": "WEBVTT\n\nNOTE x\n\n00:01.000 --> 00:02.000\n<v Ana>Hi.</v>\n<v.loud Ben><i>Oh</i> no.</v>\n\n"
    "00:03.000 --> 00:04.000\n[door slams]\n",
    "messenger-encrypted.json": {
        "participants": ["Ana", "Ben"],
        "messages": [
            {"senderName": "Ana", "timestamp": 1741600000000, "text": "Hi."},
            {"senderName": "Ana", "timestamp": 1741600001000, "text": "User unsent a message", "isUnsent": True},
            {"senderName": "Ben", "timestamp": 1741600002000, "text": "Oh no."},
        ],
    },
    "instagram.json": {
        "participants": [],
        "messages": [
            {"sender_name": name, "timestamp_ms": 1741600009000 - step, "content": text}
            for step, (name, text) in enumerate(
                [("Ana", "Liked a message"), ("Ben", "Oh no."), ("Ben", "Ben sent an attachment."), ("Ana", "Hi.")]
            )
        ],
    },
    "transcribe-channels.json": {
        "results": {
            "transcripts": [],
            "channel_labels": {"channels": [words("Ben", (9, "Oh"), (10, "no")), words("Ana", (1, "Hi"))]},
        }
    },
    "transcribe-new.json": {
        "results": {
            "transcripts": [],
            "audio_segments": [
                {"start_time": "1.0", "speaker_label": "Ana", "transcript": "Hi."},
                {"start_time": "9.0", "speaker_label": "Ben", "transcript": "Oh no."},
            ],
        }
    },
    "zendesk-api.json": {
        "users": [{"id": 1, "name": "Ana"}, {"id": 2, "name": "Ben"}],
        "comments": [
            {"author_id": 1, "created_at": "2025-03-03T09:00:00Z", "body": "Hi.\n\nSent from my iPhone"},
            {"author_id": 2, "created_at": "2025-03-03T09:01:00Z", "body": "Her again", "public": False},
            {"author_id": 2, "created_at": "2025-03-03T09:02:00Z", "html_body": "<p>Oh no.</p>"},
        ],
    },
    "intercom-old.json": {
        "created_at": 1741700000,
        "conversation_message": {"author": {"name": "Ana"}, "body": "<p>Hi.</p>"},
        "conversation_parts": {
            "conversation_parts": [
                {"part_type": kind, "author": {"name": "Ben"}, "body": "Oh no.", "created_at": 1741700009}
                for kind in ("note", "close")
            ]
        },
    },
}


@pytest.mark.parametrize("name", OTHER_VERSIONS)
def test_other_versions_and_languages(read, name):
    content = OTHER_VERSIONS[name]
    chats = read(name, content if isinstance(content, str) else json.dumps(content))
    assert said(chats) == [[("Ana", "Hi."), ("Ben", "Oh no.")]]


def test_words_before_a_colon_in_subtitles_are_speech(read):
    cues = "".join(f"{n}\n0:00:0{n},000 --> 0:00:09,000\n{text}\n\n" for n, text in enumerate(["Look: owls", "Oh"]))
    assert said(read("a.srt", cues)) == [[("", "Look: owls"), ("", "Oh")]]


def test_the_chunks_of_whisper_in_transformers(read):
    chunks = [{"timestamp": [0.0, 1.5], "text": " Hi."}, {"timestamp": [1.5, None], "text": " Oh no."}]
    assert said(read("a.json", json.dumps({"text": "Hi. Oh no.", "chunks": chunks}))) == [[("", "Hi."), ("", "Oh no.")]]


def test_files_that_only_resemble_an_export_keep_their_speakers(read):
    assert said(read("a.txt", "10:02:11 Dr Ana de Silva:\n hi\n")) == [[("Dr Ana de Silva", "hi")]]
    assert said(read("a.json", slack_day({"speaker": "Ana", "text": "hi"}))) == [[("Ana", "hi")]]


def test_a_pasted_whatsapp_line_does_not_make_a_transcript_whatsapp(read):
    chats = read("a.txt", "Ana: Look\n[3/9/25, 8:15:02 PM] Cy: No\nBen: Oh\n")
    assert [speaker for speaker, _ in said(chats)[0]] == ["Ana", "Cy", "Ben"]


@pytest.mark.parametrize(
    ("name", "links"),
    [
        ("telegram_chat.json", [None, 0, None, None]),
        ("discord_channel.json", [None, 0, None]),
        ("support_tweets.csv", [None, 0, 1]),
        ("convokit_utterances.jsonl", [None, 0, 1]),
    ],
)
def test_reply_links_skip_the_notices(name, links):
    assert [turn.reply_to for turn in read_chats(CASES / name, linked=True).conversations[0].turns] == links


def slack_day(*messages):
    return json.dumps([{"type": "message", "ts": f"174160000{n}.0", **fields} for n, fields in enumerate(messages)])


def test_slack_threads_namesakes_and_added_labels(read):
    sam = {"user_profile": {"real_name": "Sam"}, "text": "<!here> <#C1|help>"}
    day = slack_day(
        {**sam, "user": "U1", "emotion": "Joy"},
        {**sam, "user": "U2", "thread_ts": "1741600000.0"},
        {**sam, "user": "U1", "thread_ts": "1500000000.0"},
    )
    turns = read("a.json", day, linked=True, labelled=True).conversations[0].turns
    assert [(turn.speaker, turn.reply_to, turn.label) for turn in turns] == [
        ("Sam (U1)", None, "joy"),
        ("Sam (U2)", 0, None),
        ("Sam (U1)", None, None),
    ]
    assert turns[0].text == "@here #help"


def test_rows_keep_the_files_order_their_times_and_their_notices():
    chats = read_chats(CASES / "messenger.json")
    assert chats.rows_of == [[5, 2, 0]]
    assert column(chats, "notice")[4] == "Anselm missed your call."
    assert column(chats, "time")[0] - column(chats, "time")[5] == timedelta(minutes=5)


def test_a_chat_past_the_limit_is_cut_into_parts(read, monkeypatch):
    monkeypatch.setattr(chat_table, "MAX_TURNS", 2)
    chats = read("a.txt", "13/03/2025, 17:05 - Ana: Hi\n" * 5)
    assert chats.rows_of == [[0, 1], [2, 3], [4]]
    assert "cut into parts of 2 messages" in chats.summary


def test_the_reading_is_logged_and_not_printed(caplog, capsys):
    with caplog.at_level(logging.INFO, "compm"):
        read_chats(CASES / "slack_export")
    assert caplog.messages == [
        f"Read {CASES / 'slack_export'} as Slack, ASCII, 3 files, 3 skipped (channels.json, integration_logs.json, "
        "users.json); text 'text', speaker 'speaker', conversation 'conversation_id'; in the file's order; "
        "2 conversations, 2 speakers, 4 turns"
    ]
    assert capsys.readouterr() == ("", "")


def test_a_folder_of_exports_reads_each_recording_once(tmp_path):
    copies = {"a.json": "whisperx.json", "a.srt": "subtitles.srt", "b.zip": "whatsapp_zipped_ios.zip"}
    for name, case in copies.items():
        (tmp_path / name).write_bytes((CASES / case).read_bytes())
    assert said(read_chats(tmp_path)) == expected(CASES / copies["a.json"]) + expected(CASES / copies["b.zip"])


def test_transcripts_in_a_zip_are_a_conversation_each(read):
    chats = read("a.zip", zipped({"1.txt": "Ana: a\nBen: b", "2.txt": "Ana: c"}))
    assert {chat.id: len(chat.turns) for chat in chats.conversations} == {"1.txt": 2, "2.txt": 1}


def test_a_zips_paths_stay_inside_it(read, tmp_path):
    (tmp_path / "dialogues_emotion.txt").write_text("4 4\n")
    assert said(read("a.zip", zipped({"../../out.txt": "Ana: a", "/abs/C:/x.txt": "Ben: b"}))) == [
        [("Ben", "b")],
        [("Ana", "a")],
    ]
    with pytest.raises(InputError, match="its labels are missing"):
        read("a.zip", zipped({"../dialogues.txt": "a __eou__ b __eou__"}), labelled=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zip", "dialogues_emotion.txt"]


def test_a_zips_limit_counts_unpacked_chats_and_no_media(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    assert said(read("a.zip", zipped({"a.txt": "Ana: a", "a.mp4": random.Random(0).randbytes(2000)})))
    with pytest.raises(InputError, match="the limit is"):
        read("a.zip", zipped({"a.txt": "Ana: a\n" * 100, "b.txt": "Ana: a\n" * 100}))


def test_a_zip_that_could_unpack_past_its_stated_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.txt", "Ana: a")
    with pytest.raises(InputError, match="unusual method"):
        read_chats(tmp_path / "a.zip")


TWEETS = "tweet_id,author_id,text,in_response_to_tweet_id\n"
REFUSED = [
    ("a.zip", b"PK", "not a zip file"),
    ("a.zip", zipped({"messages.html": "<p>"}), "export again and choose JSON"),
    ("a.html", "<p>", "export again and choose JSON"),
    ("a.zip", zipped({"1.csv": "text\na", "2.csv": "text\nb"}), r"several tables \(1.csv, 2.csv\)"),
    ("a.zip", zipped({"1.csv": "text\na", "2.csv": 'text\n"b'}), "2.csv: row 2 has a misplaced"),
    ("a.zip", zipped({"c/1.json": slack_day({"user": "U", "text": "a"}), "c/2.json": "[{"}), "c/2.json: line 1"),
    (
        "a.json",
        slack_day({"user": "U", "text": "a"}, {"text": "b", "ts": "soon"}),
        r"an export \(Slack\), but is damaged",
    ),
    ("a.json", '{"conversations": [{"source": {"author": {}, "body": "a"}}]}', "only each conversation's first"),
    ("a.txt", "13/03/2025, 17:05 - Ana left\n", "only notices"),
    ("a.txt", "2025.03.08 Saturday\n18:02 Ana Lind see: this\n18:03 Ben Oh\n", "export the chat from the phone"),
    ("a.vtt", "Ana: Hi\n", "neither 'WEBVTT' nor"),
    ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nHi\n\n00:03 --> 00:04\nLost\n", "'00:03 --> 00:04' is damaged"),
    ("a.csv", TWEETS + "1.23457E+17,A,a,\n1.23457E+17,B,b,1.23457E+17\n", "rounded tweet id"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[message for _, _, message in REFUSED])
def test_a_damaged_or_unusable_export_names_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_tweets_that_answer_each_other_in_a_ring_are_one_thread(read):
    assert len(read("a.csv", TWEETS + "1,A,a,2.0\n2,B,b,1.0\n3,C,c,\n", linked=True).conversations) == 2
