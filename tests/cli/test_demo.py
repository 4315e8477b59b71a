import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlparse

import pytest
from browser import DESKTOP, PHONE, at_both_sizes, chromium, downloaded, expect_in_sight, records_in
from huggingface_hub import SpaceCard
from playwright.sync_api import expect
from processes import COMPM, ROOT, environment
from tiny import WORDS

from compm import InputError
from compm.models.base.decoding import DECODINGS
from compm_cli.visitor_errors import for_visitor

AMBIGUOUS = """ref,who,said,sent
A1,Ana,It broke again,01/02/2026 09:00
A1,Ben,So sorry,02/01/2026 09:05
B2,Cy,Great,03/02/2026 10:00
B2,Ben,Thanks,03/02/2026 10:05
"""


@contextmanager
def serving(*command, cwd=None, **variables):
    """Yields the address that the app prints."""
    variables = environment(PYTHONUNBUFFERED=1, **variables)
    with subprocess.Popen(list(map(str, command)), cwd=cwd, env=variables, stdout=subprocess.PIPE, text=True) as app:
        try:
            yield next(line for line in app.stdout if "Running on local URL" in line).split()[-1]
        finally:
            app.kill()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="module")
def address(checkpoint, uploads):
    with serving(
        COMPM, "demo", "--model", checkpoint, GRADIO_TEMP_DIR=uploads, GRADIO_SERVER_NAME="0.0.0.0"
    ) as address:
        assert urlparse(address).hostname == "127.0.0.1"
        yield address


@pytest.fixture
def visit(browser):
    """Opens the app as a new visitor. Requests to any other host are stopped, and fail the test."""
    outside, contexts = [], []

    def open_page(address, tab=None, size=DESKTOP):
        contexts.append(browser.new_context(viewport=size))
        page = contexts[-1].new_page()
        page.route(
            lambda url: not url.startswith(address), lambda route: outside.append(route.request.url) or route.abort()
        )
        page.goto(address)
        if tab:
            page.get_by_role("tab", name=tab).click()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert outside == []


def shown(page, selector):
    return page.frame_locator("iframe[title=Emotions]:visible").locator(selector)


def expect_in_sight_in_frame(page, selector):
    expect_in_sight(shown(page, selector).last)
    box = shown(page, selector).last.bounding_box()
    assert 0 <= box["y"] <= page.viewport_size["height"] - box["height"]


def say(page, text):
    page.get_by_label("Message", exact=True).focus()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def choose(page, box, value):
    expect(page.get_by_role("option")).to_have_count(0)  # the last list has faded out
    page.get_by_label(box, exact=True).click()
    page.get_by_role("option", name=value, exact=True).click()


@contextmanager
def answer_held_back(page, text):
    """Sends a message, whose answer arrives only after the block."""
    held = []
    page.route("**/component_server*/**", lambda route: held.append(route), times=1)
    say(page, text)
    while not held:
        page.wait_for_timeout(20)
    yield
    with page.expect_request_finished(lambda request: "component_server" in request.url):
        held[0].continue_()


@at_both_sizes
def test_a_pasted_transcript_gets_emotions_a_timeline_and_downloads(visit, address, classify, size):
    texts = ["it broke {{x}} ${1}", "<script>alert(1)</script>", "=great"]
    transcript = "Ana: {}\nBen: {}\nAna: {}".format(*texts)
    labels = [turn["label"] for turn in classify(transcript)]
    page = visit(address, size=size)
    page.get_by_label("Transcript").fill(transcript)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(shown(page, ".text")).to_have_text(texts)
    expect(shown(page, "#transcript .emotion")).to_contain_text(labels)
    expect(shown(page, "#timeline .name")).to_have_text(["Ana", "Ben"])
    expect_in_sight(page.locator(".result"))
    saved = records_in(downloaded(page, page.get_by_role("link", name="Download the labelled rows")))
    assert [(row["text"], row["predicted_emotion"]) for row in saved][-1] == ("'=great", labels[-1])
    assert [
        row["predicted_emotion"] for row in records_in(downloaded(page, shown(page, "#download-conversation")))
    ] == labels
    page.get_by_label("Transcript").fill("nobody speaks")
    page.get_by_role("button", name="Label", exact=True).click()
    expect_in_sight(page.get_by_text("line 1 names no speaker"))


def test_an_upload_shows_the_columns_that_were_read_and_is_not_kept(visit, address, uploads):
    page = visit(address, "Upload", PHONE)
    page.locator("input[type=file]").set_input_files(ROOT / "examples/tickets.csv")
    expect(shown(page, ".tile b").first).to_have_text("40")
    expect_in_sight(page.locator(".result", has_text="Read tickets.csv as CSV"))
    used = {"Text": "message", "Speaker": "author", "Conversation": "ticket_id", "Time": "sent_at"}
    for box, column in (used | {"Customer": "role=customer"}).items():
        expect(page.get_by_role("tabpanel").get_by_label(box, exact=True)).to_have_value(column)
    assert [path for path in uploads.rglob("*") if path.is_file() and path.stat().st_size] == []
    choose(page, "Customer", "role=agent")
    expect(shown(page, "main")).to_contain_text("role=agent")
    page.get_by_role("tabpanel").get_by_label("Time", exact=True).focus()
    for key in ("Home", "ArrowDown", "Enter"):
        page.keyboard.press(key, delay=50)
    expect(page.locator(".result p")).to_contain_text("in row order")
    assert "role=agent" in downloaded(page, page.get_by_role("link", name="Download the report")).read_text("utf-8")


def test_the_boxes_settle_what_a_file_leaves_open(visit, address):
    page = visit(address, "Upload")
    page.locator("input[type=file]").set_input_files({"name": "a.csv", "mimeType": "", "buffer": AMBIGUOUS.encode()})
    for box, value in {"Speaker": "who", "Conversation": "ref", "Date order": "day_first"}.items():
        problem = page.get_by_role("alert").filter(has_text=f"under “{box}”")
        expect_in_sight(problem)
        assert "--" not in problem.inner_text()
        choose(page.get_by_role("tabpanel"), box, value)
    expect(shown(page, ".tile b").first).to_have_text("2")


@pytest.mark.parametrize(
    ("advice", "rewritten"),
    [
        ("name one with --sheet", "name one under “Sheet”"),
        ("needs another --encoding (x)", "needs another “Encoding” (x)"),
        ("pass --time_column 'at' or --time_column none", "choose 'at' under “Time” or choose none under “Time”"),
    ],
)
def test_advice_names_boxes_in_place_of_flags(advice, rewritten):
    assert for_visitor(InputError(advice)) == rewritten


@at_both_sizes
def test_turn_by_turn_shows_the_newest_label_and_outlives_a_reload(visit, address, size):
    page = visit(address, "Turn by turn", size)
    say(page, "")
    expect_in_sight(page.get_by_text("Type a message first."))
    page.keyboard.type("one")
    page.keyboard.press("Enter")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("An")
    for number in range(11):
        say(page, str(number))
    expect(shown(page, "#transcript b")).to_have_text(["Ana", *["An"] * 11])
    expect_in_sight_in_frame(page, "#transcript .emotion")
    expect_in_sight(page.get_by_label("Message"))
    page.keyboard.type("draft")
    page.reload()
    expect(shown(page, ".text")).to_have_count(12)
    expect_in_sight_in_frame(page, "#transcript .emotion")
    page.get_by_role("button", name="Ana", exact=True).press("Enter")
    page.keyboard.press("Enter")
    expect(shown(page, "#transcript li").last).to_contain_text("13Ana")
    expect(shown(page, ".text").last).to_have_text("draft")


def test_a_pending_answer_neither_erases_typing_nor_undoes_a_new_start(visit, address):
    page, other = visit(address, "Turn by turn"), visit(address, "Turn by turn")
    say(other, "blue")
    with answer_held_back(page, "red"):
        page.keyboard.type("half")
    expect(shown(page, ".text")).to_have_text(["red"])
    expect(page.get_by_label("Message")).to_have_value("half")
    with answer_held_back(page, "way"):
        page.get_by_role("button", name="Start again").press("Enter")
    say(page, "new")
    expect(shown(page, ".text")).to_have_text(["new"])
    expect(shown(other, ".text")).to_have_text(["blue"])


def test_a_message_that_gets_no_answer_returns_to_its_box(visit, address):
    page = visit(address, "Turn by turn")
    page.route("**/component_server*/**", lambda route: route.abort(), times=1)
    say(page, "red")
    expect_in_sight(page.get_by_text("The demo did not answer."))
    page.keyboard.press("Enter")
    expect(shown(page, ".text")).to_have_text(["red"])


def test_the_space_folder_runs_on_its_own_copy_of_the_package(command, refusal, visit, checkpoint, tmp_path):
    command("demo", "--model", checkpoint, "--write_space", tmp_path)
    assert "not empty" in refusal("demo", "--write_space", tmp_path)
    assert SpaceCard.load(tmp_path / "README.md").data.sdk == "gradio"
    assert "transformers" in (tmp_path / "requirements.txt").read_text()
    own_copy = (
        "import compm, compm_cli, os; assert all(os.getcwd() in m.__file__ for m in (compm, compm_cli)); import app"
    )
    with serving(sys.executable, "-c", own_copy, cwd=tmp_path) as address:
        page = visit(address)
        page.get_by_role("button", name="Label", exact=True).click()
        expect(shown(page, ".text")).to_have_count(5)
        page.get_by_role("tab", name="Turn by turn").click()
        say(page, "red")
        expect(shown(page, ".text")).to_have_text(["red"])


def test_visitors_chat_with_a_reply_model_apart(command, visit, build_transfertransfo, tmp_path):
    respond, model = build_transfertransfo(), tmp_path / "model"
    unreadable = [id for token, id in respond.processor.tokenizer.get_vocab().items() if token[1:] not in WORDS]
    respond.model.generation_config.update(**DECODINGS["greedy"], suppress_tokens=unreadable)
    respond.save_pretrained(model)
    command("demo", "--model", model, "--write_space", tmp_path / "space")
    with serving(sys.executable, "app.py", cwd=tmp_path / "space") as address:
        pages = {"<b>red</b> *so*": visit(address), "blue": visit(address, size=PHONE)}
        chats = {word: [] for word in pages}
        for word, page in pages.items():
            page.get_by_label("Persona").fill(f"I {word}")
        for _ in range(5):
            for word, page in pages.items():
                say(page, word)
                chats[word].append({"role": "user", "content": word})
                reply = respond(chats[word], speaker="assistant", persona=f"I {word}")["text"]
                chats[word].append({"role": "assistant", "content": reply})
                expect(page.locator(".view p")).to_have_text([turn["content"] for turn in chats[word]])
                expect_in_sight(page.locator(".view p").last)
        phone = pages["blue"]
        phone.reload()
        expect(phone.locator(".view p")).to_have_text([turn["content"] for turn in chats["blue"]])
        expect(phone.get_by_label("Persona")).to_have_value("I blue")
        phone.get_by_label("Message").fill("x" * 10_001)
        phone.keyboard.press("Enter")
        expect_in_sight(phone.get_by_text("the demo takes 1,000 turns of 10,000 characters"))
