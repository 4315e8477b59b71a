import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlparse

import pytest
from browser import chromium
from huggingface_hub import SpaceCard
from playwright.sync_api import expect
from processes import COMPM, ROOT, environment
from tiny import WORDS

from compm.models.base.decoding import DECODINGS

expect.set_options(timeout=30_000)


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
    outside = []

    def open_page(address):
        page = browser.new_context().new_page()
        page.route(
            lambda url: not url.startswith(address), lambda route: outside.append(route.request.url) or route.abort()
        )
        page.goto(address)
        return page

    yield open_page
    assert outside == []


def shown(page, selector):
    return page.frame_locator("iframe[title=Emotions]").locator(selector)


def test_a_pasted_transcript_gets_emotions_and_a_timeline(visit, address, classify):
    transcript = "Ana: it broke\nBen: <script>alert(1)</script>\nAna: great"
    page = visit(address)
    page.get_by_label("Transcript").fill(transcript)
    page.get_by_role("button", name="Label", exact=True).click()
    expect(shown(page, ".text")).to_have_text(["it broke", "<script>alert(1)</script>", "great"])
    expect(shown(page, "#transcript .emotion")).to_contain_text([turn["label"] for turn in classify(transcript)])
    expect(shown(page, "#timeline .name")).to_have_text(["Ana", "Ben"])
    page.get_by_label("Transcript").fill("nobody speaks")
    page.get_by_role("button", name="Label", exact=True).click()
    expect(page.get_by_text("line 1 names no speaker")).to_be_visible()


def test_an_upload_is_labelled_and_not_kept(visit, address, uploads):
    page = visit(address)
    page.locator("input[type=file]").set_input_files(ROOT / "examples/support_chats.csv")
    expect(shown(page, "#conversations tr")).to_have_count(3)
    expect(page.get_by_text("Read support_chats.csv as CSV")).to_be_visible()
    assert [path for path in uploads.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_visitors_never_see_each_others_turns(visit, address):
    pages = {"red": visit(address), "blue": visit(address)}
    for page in pages.values():
        page.get_by_role("tab", name="Turn by turn").click()
    for count in (1, 2):
        for word, page in pages.items():
            page.get_by_label("Message").fill(word)
            page.get_by_role("button", name="Add").click()
            expect(shown(page, ".text")).to_have_text([word] * count)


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


def test_visitors_chat_with_a_reply_model_apart(command, visit, build_transfertransfo, tmp_path):
    respond, model = build_transfertransfo(), tmp_path / "model"
    unreadable = [id for token, id in respond.processor.tokenizer.get_vocab().items() if token[1:] not in WORDS]
    respond.model.generation_config.update(**DECODINGS["greedy"], suppress_tokens=unreadable)
    respond.save_pretrained(model)
    command("demo", "--model", model, "--write_space", tmp_path / "space")
    with serving(sys.executable, "app.py", cwd=tmp_path / "space") as address:
        pages = {"<b>red</b> *so*": visit(address), "blue": visit(address)}
        chats = {word: [] for word in pages}
        for _ in range(2):
            for word, page in pages.items():
                page.get_by_label("Persona").fill(f"I {word}")
                page.get_by_label("Message", exact=True).fill(word)
                page.get_by_role("button", name="Send").click()
                chats[word].append({"role": "user", "content": word})
                reply = respond(chats[word], speaker="assistant", persona=f"I {word}")["text"]
                chats[word].append({"role": "assistant", "content": reply})
                expect(page.get_by_test_id("user")).to_have_text([word] * (len(chats[word]) // 2))
                expect(page.get_by_test_id("bot").last).to_have_text(reply)
