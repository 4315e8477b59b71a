import numpy as np
import pytest
from browser import DESKTOP, PHONE, at_both_sizes, chromium, downloaded, expect_in_sight, records_in
from playwright.sync_api import expect

from compm import ColumnNames
from compm.analysis.summaries import Question
from compm.data.results import Results
from compm.data.tables.chat_table import Table, group_turns
from compm.data.writing import inert_text
from compm_cli.html_report import write_report

LABELS = ["anger", "joy", "neutral"]
HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> <!-- $data"

HEADER = ["ticket", "sent_at", "topic", "role", "speaker", "text"]
TICKETS = [
    ("calm-0001", "2026-03-02 09:00", "sizes", "customer", "Chloé", "Which sizes are there?", "neutral"),
    ("calm-0001", "2026-03-02 09:01", "sizes", "agent", "Dev", "I'm sorry, only one.", "anger"),
    ("saved-0002", "2026-03-03 10:00", "parcel", "customer", "Ross", "It’s broken again!", "anger"),
    ("saved-0002", "2026-03-03 10:01", "parcel", "agent", "Dev", "It's refunded.", "neutral"),
    ("saved-0002", "2026-03-03 10:02", "parcel", "customer", "Ross", "Thank you!", "joy"),
    ("soured-0003", "2026-04-01 11:00", "parcel", "customer", "Eli", "Where is it?", "neutral"),
    ("soured-0003", "2026-04-01 11:01", "parcel", "agent", "Dev", "Ben will know.", "neutral"),
    ("soured-0003", "2026-04-01 11:02", "parcel", "customer", "Eli", "", "neutral"),
    ("soured-0003", "2026-04-01 11:03", "parcel", "agent", "Ben", "No idea.", "neutral"),
    ("soured-0003", "2026-04-01 11:04", "parcel", "customer", "Eli", "Never again (really)", "anger"),
]


def results_of(rows, header=HEADER, labels=LABELS):
    """The last cell of a row is the label that the model is sure of."""
    chats = group_turns(Table(header, [row[:-1] for row in rows]), ColumnNames())
    probabilities = 0.02 + 0.94 * np.eye(3)[[labels.index(row[-1]) for row in rows]]
    probabilities[~chats.spoken_rows()] = np.nan
    return Results(chats, labels, probabilities)


def long_chats(turns, turns_each):
    rows = [(f"chat {i // turns_each}", f"S{i % 20}", f"message {i}", LABELS[i % 3]) for i in range(turns)]
    return results_of(rows, ["chat", "speaker", "text"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and checks that it needs nothing else and has no error."""
    problems, context = [], browser.new_context(timezone_id="Asia/Tokyo")

    def open_report(results=None, size=DESKTOP, title="chats.csv", customer=None):
        write_report(results or results_of(TICKETS), tmp_path / "report.html", title, customer)
        page = context.new_page()
        page.set_viewport_size(size)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert problems == []


def card(page, title):
    return page.locator(".card", has=page.locator("h2", has_text=title))


def rows_in(place):
    return [row.locator("td").all_text_contents() for row in place.locator("tbody tr").all()]


def view(page, name):
    page.locator("nav").get_by_role("button", name=name).press("Enter")


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_the_overview_says_when_and_where_customers_were_unhappy(show):
    page = show()
    assert page.locator(".tile b").all_inner_texts() == ["3", "1", "1", "1"]
    assert rows_in(card(page, "Ended unhappy")) == [["soured-0003", "Never again (really)", "96%"]]
    assert rows_in(card(page, "Turned better")) == [["saved-0002", "Thank you!", "2%"]]
    expect_in_sight(card(page, "Turned worse"))
    assert page.locator(".chart button:enabled").evaluate_all("bars => bars.map(bar => bar.title)") == [
        "week: 2026-03-02, negativity 33% in 3 messages",
        "week: 2026-03-30, negativity 49% in 2 messages",
    ]
    page.locator(".chart button").last.press("Enter")
    expect(page.locator("tbody button")).to_have_text(["soured-0003"])


def test_groups_have_the_figures_of_summarize_also_after_a_handover(show):
    results = results_of(TICKETS)
    page = show(results)
    for by in ("agent", "topic", "week"):
        summary = Question(results.chats, by=[by]).answer(results, ["anger"])
        groups = [dict(zip(summary.header, cells, strict=True)) for cells in summary.rows()]
        groups.sort(key=lambda group: -group["end"])
        page.get_by_label("group by").select_option(by)
        assert [row[:5] for row in rows_in(page.locator(".card", has=page.get_by_label("group by")))] == [
            [row[by], str(row["conversations"]), f"{row['start']:.0%}", f"{row['end']:.0%}", str(row["unhappy"])]
            for row in groups
        ]
        for saved, group in zip(records_in(downloaded(page, page.get_by_label("the groups"))), groups, strict=True):
            assert saved.pop(by) == group[by]
            assert list(map(float, saved.values())) == pytest.approx([group[name] for name in saved], abs=2e-4)


def test_conversations_are_found_by_how_they_began_and_ended(show):
    page = show()
    view(page, "Conversations")
    for course, name in {"calm → calm": "calm", "calm → unhappy": "soured", "unhappy → calm": "saved"}.items():
        page.get_by_label("start → end", exact=True).select_option(course)
        expect(page.locator("tbody button")).to_contain_text(name)


def test_the_named_customer_decides_the_order(show):
    page = show(customer="role=agent")
    view(page, "Conversations")
    expect(page.locator("tbody button").first).to_have_text("calm-0001")
    page.get_by_role("button", name="Began").press("Enter")
    expect(page.locator("tbody button")).to_have_text(["soured-0003", "saved-0002", "calm-0001"])


@at_both_sizes
def test_filters_find_where_ross_was_angry(show, size):
    page = show(size=size)
    view(page, "Messages")
    if size == PHONE:
        page.get_by_role("button", name="Filters").press("Enter")
    page.get_by_label("emotion", exact=True).press("a")
    page.get_by_label("speaker", exact=True).press("r")
    expect(page.locator("main .text")).to_have_text(["It’s broken again!"])
    expect_in_sight(page.locator("main li"))
    page.get_by_label("topic").press("s")
    expect_in_sight(page.get_by_text("Nothing matches."))
    page.get_by_role("button", name="Remove the filter speaker").press("Enter")
    expect(page.locator("main .text")).to_have_text(["I'm sorry, only one."])
    page.get_by_role("button", name="More…").press("Enter")
    page.get_by_label("role").press("c")
    expect_in_sight(page.get_by_text("Nothing matches."))


def test_search_marks_its_hits_whatever_the_apostrophe(show):
    page = show()
    searches = {"IT'S": ["It’s", "It's"], "it’s  ref": ["It's ref"], "(real": ["(real"], "chloe\u0301": ["Chloé"]}
    for typed, hits in searches.items():
        page.get_by_label("Search").clear()
        page.keyboard.type(typed)
        expect(page.locator("main mark")).to_have_text(hits)
        page.locator("main li button").first.press("Enter")
        expect_in_sight(page.locator("#transcript [aria-current] mark"))


@at_both_sizes
def test_keys_alone_reach_a_conversation_its_turning_point_and_the_way_back(show, size):
    page = show(size=size)
    tab_to(page, page.locator("nav").get_by_role("button", name="Conversations"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="calm-0001"))
    opener = page.get_by_role("button", name="soured-0003")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    expect_in_sight(opener)
    assert opener.evaluate("link => link.offsetHeight < 25 && link.scrollWidth <= link.parentNode.clientWidth")
    page.keyboard.press("Enter")
    expect_in_sight(page.get_by_role("heading", name="Conversation soured-0003"))
    tab_to(page, page.get_by_role("button", name="Turning point"))
    page.keyboard.press("Enter")
    turning = page.locator("#transcript [aria-current]")
    expect(turning.locator(".byline > *")).to_have_text(["4", "Eli", "2026-04-01 11:04", "turning point", "anger 96%"])
    expect_in_sight(turning)
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    assert page.evaluate("[document.body, document.querySelector('main')].every(p => p.scrollWidth <= p.clientWidth)")


@at_both_sizes
def test_a_marks_turn_comes_into_sight_by_key_and_by_click(show, size):
    page = show(results_of([("Ana", f"message {i}", "joy") for i in range(60)], ["speaker", "text"]), size)
    tab_to(page, page.locator(".lane button").first)
    for _ in range(30):
        page.keyboard.press("ArrowRight")
    expect_in_sight(page.locator("#transcript").get_by_text("message 30"))
    page.locator(".lane button").last.click()
    expect_in_sight(page.locator("#transcript").get_by_text("message 59"))
    page.keyboard.press("Tab")
    expect(page.locator("#transcript")).to_be_focused()


def test_the_download_holds_what_is_shown_with_the_figures_of_summarize(show):
    results = results_of(TICKETS)
    summary = Question(results.chats).answer(results, ["anger"])
    page = show(results)
    page.get_by_label("topic").select_option("parcel")
    saved = records_in(downloaded(page, page.get_by_label("Download CSV")))
    expected = [dict(zip(summary.header, row, strict=True)) for row in summary.rows() if "parcel" in row]
    assert [row["conversation"] for row in saved] == ["soured-0003", "saved-0002"]
    for name in ("turns", "start", "end", "change", "worst", "turning_point"):
        assert [float(row[name]) for row in saved] == [row[name] for row in expected]
    assert [row["agent"] for row in saved] == ["Dev, Ben", "Dev"]
    page.get_by_label("Search").fill("thank")
    expect(page.locator("main li")).to_have_count(1)
    [message] = records_in(downloaded(page, page.get_by_label("Download CSV")))
    assert list(message.values())[:6] == ["saved-0002", "3", "2026-03-03 10:02:00", "Ross", "Thank you!", "joy"]


def test_no_downloaded_cell_is_a_formula(show):
    cells = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "-5", "+4.5e3", 'a "b",\n=c', '=HYPERLINK("x")']
    page = show(results_of([(cell, cell, cell, cell, "joy") for cell in cells], ["chat", "speaker", "=kind", "text"]))
    for name in ("Conversations", "Messages"):
        view(page, name)
        saved = records_in(downloaded(page, page.get_by_label("Download CSV")))
        for column in {"conversation", "'=kind", *(["speaker", "text"] if name == "Messages" else [])}:
            assert [row[column] for row in saved] == list(map(inert_text, cells))


def test_messages_names_ids_and_columns_stay_text(show):
    rows = [(HOSTILE + str(i), HOSTILE, HOSTILE + str(i), HOSTILE, "anger") for i in range(2)]
    page = show(results_of(rows, ["chat", "speaker", HOSTILE, "text"]), title=HOSTILE)
    page.locator("tbody button").first.click()
    view(page, "Messages")
    page.get_by_label("Search").fill("<img")
    expect(page.locator("main mark").first).to_be_visible()
    page.locator("main li").first.click()
    assert page.title() == f"Emotions in {HOSTILE}"
    assert page.locator("#transcript .text").inner_text() == page.locator("#transcript b").text_content() == HOSTILE
    assert page.locator("img").count() == 0


def test_the_colours_follow_the_systems_dark_mode(show):
    page, brightness = show(), "part => Number(getComputedStyle(document.body)[part].match(/\\d+/)[0])"
    assert page.evaluate(brightness, "backgroundColor") > 200 > page.evaluate(brightness, "color")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness, "backgroundColor") < 50 < page.evaluate(brightness, "color")


def test_clocks_without_dates_and_labels_without_a_negative_one_are_shown(show):
    rows = [
        ("a", "09:05", "Ana", "Hi", "ask"),
        ("a", "09:07", "Ben", "Yes", "tell"),
        ("b", "10:00", "Cy", "So", "other"),
    ]
    page = show(results_of(rows, ["chat", "time", "speaker", "text"], ["ask", "tell", "other"]))
    expect(page.get_by_text("None of its labels is known to be negative.")).to_be_visible()
    view(page, "Conversations")
    page.locator("tbody button").first.click()
    expect(page.locator("#transcript time")).to_have_text(["09:05", "09:07"])
    assert "Negativity" not in page.locator("aside").inner_text()


@pytest.mark.parametrize("turns_each", [10, 10_000])
def test_ten_thousand_turns_stay_a_small_page_and_all_within_reach(show, turns_each):
    page = show(long_chats(10_000, turns_each))
    page.get_by_label("Search").fill("message 9999")
    expect(page.locator("main li")).to_have_count(1)
    page.locator("main li").click()
    expect_in_sight(page.locator("#transcript").get_by_text("message 9999"))
    assert page.locator("*").count() < 5000


def test_a_long_list_is_paged_from_its_top_and_a_column_of_many_values_is_searched(show):
    rows = [(f"chat {i}", f"order-{i}", "Ana", "Hi", "joy") for i in range(2001)]
    page = show(results_of(rows, ["chat", "purchase", "speaker", "text"]))
    view(page, "Conversations")
    page.get_by_role("button", name="Next").press("Enter")
    expect_in_sight(page.get_by_role("button", name="chat 50", exact=True))
    page.get_by_label("Search").fill("order-1999")
    expect(page.locator("tbody button")).to_have_text(["chat 1999"])
