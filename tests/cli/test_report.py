import pytest
import torch
from browser import chromium

from compm import ColumnNames
from compm.data.results import Results
from compm.data.tables.chat_table import Table, group_turns
from compm_cli.html_report import write_report

LABELS = ["anger", "joy", "neutral"]
HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> <!-- $data"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of (chat, speaker, text, label) rows, and checks that it needs nothing else and has no error."""
    problems = []

    def open_report(rows, title="chats.csv"):
        chats = group_turns(Table(["chat", "speaker", "text", "label"], rows), ColumnNames(), labelled=True)
        logits = [5 * torch.eye(3)[[LABELS.index(turn.label) for turn in chat.turns]] for chat in chats.conversations]
        write_report(Results(chats, LABELS, logits), tmp_path / "report.html", title)
        page = browser.new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    assert problems == []


def test_the_most_negative_conversation_comes_first(show):
    page = show(
        [
            ("calm", "Ana", "hello", "neutral"),
            ("mixed", "Ana", "no!", "anger"),
            ("furious", "Eli", "never again", "anger"),
            ("mixed", "Ben", "fixed", "joy"),
        ]
    )
    assert page.locator("#conversations td:first-child").all_inner_texts() == ["furious", "mixed", "calm"]
    page.get_by_text("mixed").click()
    assert page.locator("#transcript .text").all_inner_texts() == ["no!", "fixed"]
    assert page.locator("#timeline .name").all_inner_texts() == ["Ana", "Ben"]
    colours = page.locator("#transcript li").evaluate_all(
        "items => items.map(i => getComputedStyle(i).borderLeftColor)"
    )
    assert len(set(colours)) == 2
    page.fill("#search", "NEVER")
    assert page.locator("#conversations td:first-child").all_inner_texts() == ["furious"]


def test_messages_names_and_ids_stay_text(show):
    page = show([(HOSTILE, HOSTILE, HOSTILE, "joy")], title=HOSTILE)
    assert page.title() == f"Emotions in {HOSTILE}"
    assert page.locator("#transcript .text").inner_text() == page.locator("#transcript b").text_content() == HOSTILE
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("turns_each", [10, 10_000])
def test_ten_thousand_turns_stay_a_small_page_and_all_within_reach(show, turns_each):
    page = show([(str(i // turns_each), f"S{i % 20}", f"message {i}", LABELS[i % 3]) for i in range(10_000)])
    assert page.locator("*").count() < 5000
    if turns_each < 10_000:
        page.fill("#search", "message 9999")
        page.locator("#conversations tr").first.click()
    page.locator("#timeline .lane").last.locator("span").last.click()
    assert page.locator("#transcript .text").last.inner_text() == "message 9999"
