"""Intervals and paired differences, against scipy's own procedures and the textbook."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from compm import Conversation, Turn
from compm.evaluation import intervals
from compm.evaluation.comparison import Comparison
from compm.evaluation.intervals import report_with_intervals
from compm.evaluation.scores import LabelledTurns

LABELS = ["anger", "joy", "neutral"]


def labelled(gold, predicted, labels=LABELS):
    """`gold` and `predicted` have a row per conversation, and index `LABELS`."""
    chats = [Conversation(tuple(Turn("A", "ok", LABELS[label]) for label in row)) for row in gold]
    logits = [np.array([[LABELS[label] == name for name in labels] for label in row], float) for row in predicted]
    return LabelledTurns(chats, logits, labels)


def report_of(gold, predicted):
    return report_with_intervals(labelled(gold, predicted), "accuracy", 1)


@pytest.fixture(scope="module")
def answers():
    """Gold labels and two models' answers. Some conversations are hard for both."""
    draw = np.random.default_rng(0)
    gold, luck = draw.choice(3, (200, 8), p=[0.2, 0.3, 0.5]), draw.random((200, 8)) + draw.normal(0, 0.4, (200, 1))
    return gold, *((gold + (luck + draw.normal(0, 0.1, luck.shape) > skill)) % 3 for skill in (0.6, 0.66))


def test_an_interval_is_wide_for_few_turns_and_has_the_textbook_width_for_many(monkeypatch):
    gold = np.arange(400)[:, None] % 2
    assert report_of(gold[:8], gold[:8])["interval"] == pytest.approx(stats.binomtest(8, 8).proportion_ci(), abs=0.08)
    monkeypatch.setattr(intervals, "_WEIGHTS_AT_ONCE", 400 * 300)
    report = report_of(gold, np.concatenate([gold[:320], 1 - gold[320:]]))
    assert report["interval"] == pytest.approx(stats.binomtest(320, 400).proportion_ci(), abs=0.005)
    assert report["per_class"]["neutral"]["interval"] is None


def test_neither_a_lone_chat_nor_a_rare_label_seems_certain():
    gold = np.array([[0, 0] + [2] * 398])
    report = report_of(gold, np.array([[0, 0] + [2] * 198 + [1] * 200]))
    assert report["interval"][0] < 0.2 < 0.8 < report["interval"][1]
    assert report_of(gold.T, gold.T)["per_class"]["anger"]["interval"][0] < 0.6


def test_a_paired_interval_matches_scipys_bootstrap_over_conversations(answers):
    gold, first, second = answers
    report = Comparison([labelled(gold, first)], [labelled(gold, second)]).report("weighted_f1")

    def differences(chats):
        def f1(predicted):
            counts = np.bincount((3 * gold + predicted)[chats].ravel(), minlength=9).reshape(3, 3)
            each = 2 * counts.diagonal() / (counts.sum(0) + counts.sum(1))
            return np.append(each, np.average(each, weights=counts.sum(1)))

        return f1(second) - f1(first)

    expected = stats.bootstrap([np.arange(200)], differences, n_resamples=2000, method="percentile", random_state=0)
    found = [own["interval"] for own in (*report["per_class"].values(), report)]
    np.testing.assert_allclose(found, np.transpose(expected.confidence_interval), atol=0.005)
    assert report["scores"] == pytest.approx(
        [f1_score(gold.ravel(), own.ravel(), average="weighted") for own in (first, second)]
    )
    # Pairing finds a gain that the two models' own intervals would hide.
    assert report["interval"][0] > 0
    assert report_of(gold, first)["interval"][1] > report_of(gold, second)["interval"][0]


def test_the_order_of_models_or_of_their_labels_changes_only_the_sign(answers):
    gold, first, second = answers
    runs = [labelled(gold, first), labelled(gold, second)]
    other = [labelled(gold, second, ["fear", "neutral", "anger", "joy"])]
    forth, back = (Comparison(*sides).report("accuracy") for sides in ((runs, other), (other, runs)))
    assert forth["scores"][1] == pytest.approx((gold == second).mean())
    assert list(forth["per_class"]) == LABELS
    assert forth["interval"] == pytest.approx([-end for end in reversed(back["interval"])])


def test_agreeing_on_a_few_turns_does_not_prove_two_models_equal():
    turns = labelled(*[np.arange(10)[:, None] % 2] * 2)
    report = Comparison([turns], [turns]).report("accuracy")
    assert report["difference"] == 0
    assert report["interval"][0] < -0.15 < 0.15 < report["interval"][1]


def test_where_seeds_differ_more_than_conversations_the_interval_is_welchs():
    gold, right = np.zeros((100, 20), int), [(8, 10, 11), (10, 13, 15)]
    first, second = ([labelled(gold, gold + (np.arange(20) >= count)) for count in counts] for counts in right)
    report = Comparison(first, second).report("accuracy")
    welch = stats.ttest_ind(*np.array(right[::-1]) / 20, equal_var=False).confidence_interval()
    assert report["interval"] == pytest.approx(welch, abs=0.005)
    assert report["interval_of_these_runs"] == pytest.approx((0.15, 0.15), abs=0.005)
