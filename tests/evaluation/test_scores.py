import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, precision_recall_fscore_support

from compm import Conversation, Turn
from compm.data.corpora.dailydialog import DAILYDIALOG_LABELS
from compm.evaluation.calibration import calibration_error, fit_temperature
from compm.evaluation.metrics import EmotionF1
from compm.evaluation.scores import LabelledTurns, choose_metric, classification_scores

LABELS = ["anger", "neutral", "joy", "never seen"]


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learns(seed):
    draw = np.random.default_rng(seed)
    gold, predicted = draw.choice(3, 200, p=[0.1, 0.7, 0.2]), draw.choice(3, 200, p=[0.5, 0.2, 0.3])
    scores = classification_scores(gold=gold, predicted=predicted, labels=LABELS)
    everything = {"labels": range(4), "zero_division": 0}
    assert scores["weighted_f1"] == pytest.approx(f1_score(gold, predicted, average="weighted"))
    assert scores["weighted_f1"] != pytest.approx(f1_score(predicted, gold, average="weighted"))
    assert scores["macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro", **everything))
    assert scores["micro_f1_without_neutral"] == pytest.approx(
        f1_score(gold, predicted, average="micro", labels=[0, 2])
    )
    per_class = [list(row.values()) for row in scores["per_class"].values()]
    np.testing.assert_allclose(per_class, np.transpose(precision_recall_fscore_support(gold, predicted, **everything)))


def test_the_evaluate_metric_takes_batches():
    metric = EmotionF1(LABELS)
    metric.add_batch(predictions=[0, 0], references=[0, 1])
    metric.add_batch(predictions=[1, 2], references=[1, 1])
    scores = metric.compute()
    assert scores["weighted_f1"] == pytest.approx(0.25 * 2 / 3 + 0.75 * 0.5)
    assert scores["micro_f1_without_neutral"] == pytest.approx(0.5)


def test_each_corpus_has_its_own_metric():
    assert choose_metric(sorted(DAILYDIALOG_LABELS)) == "micro_f1_without_neutral"
    assert choose_metric(["anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"]) == "weighted_f1"
    assert choose_metric(DAILYDIALOG_LABELS, "accuracy") == "accuracy"


def test_a_shift_is_a_change_from_the_speakers_own_last_label():
    said = [("A", "joy"), ("B", "anger"), ("A", None), ("A", "joy"), ("B", "neutral"), ("A", "anger")]
    chat = Conversation(tuple(Turn(speaker, "text", label) for speaker, label in said))
    always_anger = torch.tensor([[1.0, 0, 0, 0]] * 6)
    report = LabelledTurns([chat, chat], [always_anger] * 2, LABELS).report("weighted_f1", 1.0)
    assert report["turns"] == 10
    assert (report["emotion_shift"]["turns"], report["emotion_shift"]["accuracy"]) == (4, 0.5)
    assert (report["no_emotion_shift"]["turns"], report["no_emotion_shift"]["accuracy"]) == (6, pytest.approx(1 / 3))


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(5000, 4, dtype=torch.float64)
    gold = torch.multinomial(true_logits.softmax(1), 1)[:, 0].numpy()
    logits = 3 * true_logits.numpy()
    temperature = fit_temperature(logits=logits, gold=gold)
    assert temperature == pytest.approx(3, rel=0.05)
    assert (
        calibration_error(logits=logits / temperature, gold=gold)
        < 0.03
        < 0.15
        < calibration_error(logits=logits, gold=gold)
    )


def test_validation_without_a_mistake_leaves_the_confidence_alone():
    assert fit_temperature(logits=np.eye(3), gold=np.arange(3)) == 1


def test_calibration_error_by_hand():
    logits = np.log([[0.9, 0.1], [0.9, 0.1], [0.45, 0.55], [0.45, 0.55]])
    assert calibration_error(logits=logits, gold=np.array([0, 1, 1, 1])) == pytest.approx((0.4 + 0.45) / 2)


def test_a_dailydialog_sample_without_a_rare_label_keeps_its_metric():
    assert choose_metric(["anger", "happiness", "neutral"]) == "micro_f1_without_neutral"
    assert choose_metric(["anger", "neutral"]) == "weighted_f1"
