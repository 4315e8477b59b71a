import time

import pytest

from compm.data.conversation import READ_CHARACTERS_PER_END, own_words, plain_text


@pytest.mark.parametrize(
    "written",
    [
        "<html><style>p {}</style><body><!-- <p>x</p> --><P>It  <b>broke</b>\n&amp; more</P></body></html>",
        "It broke &#38; more",
        '<div>It broke &amp; more</div><div class="gmail_quote"><div>On Monday:</div><blockquote>Hi</blockquote></div>',
        '<p>It broke &amp; more</p><div class="signature"><p>Ana</p></div>',
        "<blockquote>It broke &amp; more</blockquote>",
        "It broke & more\n\nOn Mon, 2 Mar 2026 at 09:00, Ben <ben@example.org> wrote:\n> Is it fine?\n>\n> Ben",
        "It broke & more\r\n\r\nOn Mon, 2 Mar 2026 at 09:00, Ben <\r\nben@example.org> wrote:\r\nIs it fine?",
        "Am 02.03.2026 schrieb Ben:\n> Geht es?\n\nIt broke & more",
        "It broke & more\n-----Original Message-----\nFrom: Ben\nIs it fine?",
        "It broke & more\n\nFrom: Ben <ben@example.org>\nSent: Monday\nTo: Ana\n\nIs it fine?",
        "It broke & more\n-- \nAna Lind\nHead of Lamps",
        "It broke & more\n\nKind regards,\nAna Lind\nHead of Lamps | +44 7700 900123",
        "It broke & more\n\nSent from my iPhone",
    ],
)
def test_a_model_reads_the_writers_own_words(written):
    assert own_words(written) == "It broke & more"


@pytest.mark.parametrize(
    "written",
    [
        "I <3 you, and 1 < 2 > 0",
        "why does </div> or <b> break my page?",
        "see https://example.org/?a=1&copy=2 from AT&T; ok",
        "no\n>:(",
        "> all of it\n> is quoted",
        "In 2024 you wrote:\nnever again",
        "Fixed.\nThanks,\nthat was quick\nreally",
        "Fixed.\n\nKind regards,\nAna",
        "Fixed.\nRegards,\nAna\nPS I am still furious",
        "From: London\nTo: Paris\nDate: Monday",
    ],
)
def test_ordinary_text_is_untouched(written):
    assert own_words(written) == written


@pytest.mark.parametrize("piece", ["<a ", "<a b='>", "<!--", "<![", "&#9", "<p>", "\n>", "\nOn 1:00 a@b wrote"])
def test_damaged_markup_takes_linear_time(piece):
    start = time.process_time()
    own_words("<p>a</p>" + piece * 20_000)
    assert time.process_time() - start < 2


def test_a_tokenizer_gets_only_the_ends_of_a_huge_message():
    text = plain_text("first " + "so " * 300_000 + "last")
    assert (text[:5], text[-4:], len(text)) == ("first", "last", 2 * READ_CHARACTERS_PER_END + 1)
