import csv
import io
import random
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import openpyxl
import pytest

from compm.analysis.arcs import FOCUS, LEAST_TURN, arcs_of
from compm.analysis.customers import find_customers
from compm.data.reading import read_chats

TICKETS = Path(__file__).parents[2] / "examples" / "tickets.csv"
EXPORTS = Path(__file__).parents[1] / "data" / "cases" / "exports"

# The last number is the turn's negativity. A sours, B is put right after a handover, and in C no customer speaks.
HEADER = "ticket,sent,team,role,author,text,predicted_emotion,confidence,p_anger,p_joy"
TURNS = """\
A,2026-03-08 23:58,Billing,customer,Helen,hello,0.1
A,2026-03-08 23:59,billing ,bot,HelpBot,wait,1
A,2026-03-09 00:01,,agent,Marcus,no,0
A,2026-03-09 00:02,Billing,customer,Helen,awful,0.9
B,2026-03-10 09:00,Returns,customer,Omar,furious,0.8
B,2026-03-10 09:01,Returns,agent,Marcus,not mine,0
B,2026-03-10 09:02,Returns,customer,Omar,still furious,0.8
B,2026-03-10 09:03,Returns,agent,Priya,mended,1
B,2026-03-10 09:04,Returns,customer,Omar,thanks,0
C,2026-04-01 09:00,Returns,agent,Priya,anyone there,0.5
"""


@pytest.fixture
def labelled(tmp_path):
    rows = (line.rpartition(",") for line in TURNS.splitlines())
    path = tmp_path / "labelled.csv"
    path.write_text("\n".join([HEADER, *(f"{row},joy,1,{share},{1 - float(share)}" for row, _, share in rows)]))
    return path


@pytest.fixture
def summary(command):
    def rows(*arguments, of=None):
        found = list(csv.DictReader(io.StringIO(command("summarize", *arguments))))
        return found if of is None else [tuple(row[name] for name in of.split()) for row in found]

    return rows


def plain_arc(values):
    """The start, end, worst and turning point of one conversation, in loops."""
    turns, own = zip(*((turn, value) for turn, value in enumerate(values) if not np.isnan(value)), strict=True)
    places = [(place + 0.5) / len(own) for place in range(len(own))]
    start, end = (np.average(own, weights=[abs(edge - place) ** FOCUS for place in places]) for edge in (1, 0))
    cuts = [cut for cut in range(1, len(own)) if (fmean(own[cut:]) - fmean(own[:cut])) * (end - start) > 0]
    cut = min(cuts, key=lambda c: np.var(own[:c]) * c + np.var(own[c:]) * (len(own) - c), default=0)
    turned = cut and abs(fmean(own[cut:]) - fmean(own[:cut])) >= LEAST_TURN
    return start, end, max(own), turns[cut] if turned else -1


def test_arcs_agree_with_plain_loops():
    draw = random.Random(0)
    rows = draw.sample(range(2000), 2000)
    rows_of = [[rows.pop() for _ in range(draw.randint(1, 15))] for _ in range(100)]
    feelings = np.array([draw.random() if draw.random() < 0.6 else np.nan for _ in range(2000)])
    arcs = arcs_of(rows_of, feelings)

    for index, own in enumerate(rows_of):
        expected = (np.nan, np.nan, np.nan, -1) if np.isnan(feelings[own]).all() else plain_arc(feelings[own])
        found = arcs.start[index], arcs.end[index], arcs.worst[index], arcs.turning_point[index]
        assert found == pytest.approx(expected, nan_ok=True)
    assert 10 < (arcs.turning_point >= 0).sum() < 90


def test_a_conversation_that_got_worse_never_turned_better():
    feelings = np.array([0.95, 0, 0, 0, 0.6, 0.6, 0, 0, 0.1, 0.7, 0.8])
    arcs = arcs_of([range(len(feelings))], feelings)
    assert arcs.change[0] > 0
    assert (arcs.turning_point[0], arcs.shift[0]) == (9, pytest.approx(0.75 - 0.25))


def test_a_row_per_conversation_follows_the_customer_with_the_worst_end_first(labelled, summary):
    assert [",".join(row.values()) for row in summary(labelled)] == [
        "A,4,0.1011,0.8989,0.7978,0.9,4,Billing",
        "B,5,0.8,0.0357,-0.7642,0.8,5,Returns",
        "C,1,,,,,,Returns",
    ]
    assert ",".join(summary(labelled)[0]) == "conversation,turns,start,end,change,worst,turning_point,team"


@pytest.mark.parametrize(
    ("flags", "worst"),
    [
        (["--customer", "Role = AGENT"], {"A": "0.0", "B": "1.0", "C": "0.5"}),
        (["--customer", "speaker=Helen,Omar"], {"A": "0.9", "B": "0.8", "C": ""}),
        (["--customer", "none"], {"A": "1.0", "B": "1.0", "C": "0.5"}),
        (["--negative", "Joy"], {"A": "0.9", "B": "1.0", "C": ""}),
    ],
)
def test_flags_say_whose_and_which_feelings_count(labelled, summary, flags, worst):
    assert dict(summary(labelled, *flags, of="conversation worst")) == worst


def test_an_agent_answers_for_the_customers_turns_until_a_handover(labelled, summary):
    found = summary(labelled, "--by", "agent", of="agent conversations turns unhappy unhappy_share worst")
    assert found == [("Marcus", "2", "7", "2", "1.0", "0.85"), ("Priya", "1", "2", "0", "0.0", "0.0")]


def test_by_speaker_gives_each_their_own_feelings(labelled, summary):
    worst = dict(summary(labelled, "--by", "speaker", of="author worst"))
    assert (worst["Helen"], worst["Omar"], worst["Marcus"]) == ("0.9", "0.8", "")


def test_a_ticket_counts_for_the_period_in_which_it_began(labelled, summary):
    assert summary(labelled, "--by", "team,week", of="team week conversations") == [
        ("Billing", "2026-03-02", "1"),
        ("Returns", "2026-03-09", "1"),
        ("Returns", "2026-03-30", "0"),
    ]
    assert summary(labelled, "--by", "month", of="month conversations") == [("2026-03", "2"), ("2026-04", "0")]


def test_a_running_chat_counts_for_each_of_its_days(labelled, summary):
    found = summary(labelled, "--conversation_column", "none", "--by", "day", of="day worst")
    assert found == [("2026-03-08", "0.1"), ("2026-03-09", "0.9"), ("2026-03-10", "0.8"), ("2026-04-01", "")]


def test_dates_that_fit_two_orders_are_not_guessed(labelled, summary, refusal):
    text = labelled.read_text()
    for day in ("03-08", "03-09", "03-10", "04-01"):
        text = text.replace(f"2026-{day}", f"{day[3:]}/{day[:2]}/2026")
    labelled.write_text(text)
    assert "pass --date_order" in refusal("summarize", labelled, "--by", "month")
    assert summary(labelled, "--by", "month", "--date_order", "day_first", of="month") == [("2026-03",), ("2026-04",)]


def test_a_file_saved_by_a_german_spreadsheet_gives_the_same_summary(labelled, summary):
    expected, by_agent = summary(labelled), summary(labelled, "--by", "agent")
    header, *rows = labelled.read_text().replace(",", ";").replace(".", ",").splitlines()
    labelled.write_text(
        "\r\n".join(
            [
                "Tickets im März",
                "",
                header.replace("p_", "P_").replace("pred", "Pred"),
                *reversed(rows),
                ";;;",
                "Total;;;;;;;10;5,1;4,9",
            ]
        ),
        encoding="cp1252",
    )
    assert [row | {"team": ""} for row in summary(labelled)] == [row | {"team": ""} for row in expected]
    assert summary(labelled, "--by", "agent") == by_agent


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--customer", "role=client"], "no row has 'client' in 'role' (values found: customer, agent, bot)"),
        (["--customer", "side=in"], "there is no column 'side' (columns found: ticket, sent, team, role,"),
        (["--customer", "customer"], "write --customer as in role=customer"),
        (["--by", "region"], "there is no column 'region' to group by (columns found: ticket, sent, team, role,"),
        (["--by", "agent", "--customer", "none"], "say who the customer is with --customer"),
        (["--negative", "rage"], "there is no label 'rage' (labels found: anger, joy)"),
    ],
)
def test_a_flag_that_matches_nothing_lists_what_there_is(labelled, refusal, flags, message):
    assert message in refusal("summarize", labelled, *flags)


def test_a_row_that_lost_its_predictions_is_refused(labelled, refusal):
    labelled.write_text(labelled.read_text() + "\nC,2026-04-01 09:05,Returns,customer,Li,a new row,,,,")
    assert "row 12 has text, but its p_ columns do not add up to 1" in refusal("summarize", labelled)


@pytest.mark.parametrize(
    ("header", "customer", "agent"),
    [
        ("speaker,Sender Type", "Ana,End-user", "Bo,Agent"),
        ("speaker,inbound", "Ana,TRUE", "Bo,FALSE"),
        ("speaker,is_agent", "Ana,0", "Bo,1"),
        ("speaker,direction", "Ana,incoming", "Bo,outgoing"),
        ("speaker,assignee", "Ana,Bo", "Bo,Bo"),
        ("speaker,customer_name", "Ana,Ana", "Bo,Ana"),
        ("speaker", "Caller", "Agent"),
        ("role", "user", "assistant"),
    ],
)
def test_usual_columns_tell_the_customer(tmp_path, header, customer, agent):
    path = tmp_path / "chats.csv"
    path.write_text(f"ticket,{header},text\n1,{customer},it broke\n1,{agent},sorry\n1,{customer},thanks\n")
    assert find_customers(read_chats(path)).rows.tolist() == [True, False, True]


def test_a_zendesk_tickets_requester_is_the_customer(tmp_path):
    path = tmp_path / "tickets.json"
    path.write_text(
        (EXPORTS / "zendesk_tickets.json").read_text().replace('"id": 41,', '"id": 41, "requester_id": 7001,')
    )
    assert find_customers(read_chats(path)).rows.tolist()[:3] == [True, False, True]


def test_a_group_chat_has_no_customer(tmp_path):
    path = tmp_path / "chat.txt"
    path.write_text("Ana: hello\nAdmin: welcome\nBo: hi\n")
    assert find_customers(read_chats(path)).rule is None


@pytest.mark.parametrize(
    "path",
    [TICKETS, *(EXPORTS / n for n in ("intercom_conversation.json", "support_tweets.csv"))],
    ids=lambda path: path.stem,
)
def test_raw_chats_and_their_predictions_give_one_summary(path, checkpoint, command, summary, tmp_path):
    command("predict", path, "--model", checkpoint, "--output", tmp_path / "labelled.xlsx")
    raw = summary(path, "--model", checkpoint, "--by", "agent", "week")
    recorded = summary(tmp_path / "labelled.xlsx", "--by", "agent", "week")

    assert len(raw) == len(recorded) > 0
    for own, other in zip(raw, recorded, strict=True):
        assert list(own.values())[:5] == list(other.values())[:5]
        assert float(own["end"] or 0) == pytest.approx(float(other["end"] or 0), abs=2e-4)


def test_users_text_stays_text_in_a_terminal_and_in_files(labelled, command, monkeypatch, tmp_path):
    text = labelled.read_text().replace("team", "unhappy").replace("Returns", "=[red]\x1b[2J")
    labelled.write_text(text)
    assert "'=[red]" in command("summarize", labelled)
    command("summarize", labelled, "--output", tmp_path / "summary.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "summary.xlsx").active
    assert (sheet["H1"].value, sheet["H3"].data_type, sheet["F3"].value) == ("input_unhappy", "s", 0.8)

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    shown = command("summarize", labelled)
    assert "=[red] [2J" in shown
    assert "+0.80" in shown
