"""Class weights and the contrastive term. The contract's runs cover several processes and resuming."""

import math

import pytest
import torch
from runs import easy_run, parsed
from sklearn.utils.class_weight import compute_class_weight
from torch.nn.functional import cosine_similarity, cross_entropy
from torch.testing import assert_close

from compm.training.emotion import losses
from compm.training.emotion.losses import ClassWeights, ContrastiveTerm
from compm.training.run import build_trainer, read_task


@pytest.fixture
def flags(backbone, tmp_path):
    return easy_run(backbone, tmp_path, 12, 4)


def test_balanced_weights_are_scikit_learns_and_any_leave_the_mean_turn_at_one():
    counts, labels = torch.tensor([90.0, 9, 1]), ["neutral", "joy", "fear"]
    gold = torch.arange(3).repeat_interleave(counts.long()).numpy()
    balanced, root, given = (ClassWeights(way, labels).for_counts(counts) for way in ("Balanced", "sqrt", "{Fear: 3}"))
    assert balanced.tolist() == pytest.approx(compute_class_weight("balanced", classes=gold[[0, 90, 99]], y=gold))
    assert (root / root[0]).tolist() == pytest.approx([1, math.sqrt(10), math.sqrt(90)])
    assert (given / given[0]).tolist() == pytest.approx([1, 1, 3])
    assert [(weights @ counts).item() for weights in (root, given)] == pytest.approx([100, 100])
    assert ClassWeights("balanced", labels).for_counts(torch.tensor([9.0, 1, 0])).isfinite().all()


@pytest.mark.parametrize("taught", [False, True])
def test_the_loss_equals_a_plain_loop(flags, checkpoint, taught):
    more = ["--teacher", checkpoint, "--curriculum", "uc", "--label_smoothing_factor", 0.1] if taught else []
    given = ["--class_weights", "{joy: 4}", "--contrastive_weight", 0.3, "--lora_rank", 2, "--memory_dropout", 0]
    trainer = build_trainer(read_task(parsed(*flags, *given, *more)))
    trainer.state.max_steps, model, rows = 10, trainer.model.train(), trainer.train_dataset.epochs[0]
    counts = torch.cat([row["targets"] for row in rows]).sum(0)
    weights = torch.tensor([1, 4, 1]) * counts.sum() / (counts.sum() + 3 * counts[1])

    def step(rows):
        read, batch = [], trainer.data_collator(rows)
        real = batch["labels"][..., 0] >= 0
        with model.classifier.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0][real])):
            loss, output = trainer.compute_loss(model, dict(batch), return_outputs=True)
        trainer.contrastive.on_step_end(None, None, None)
        return loss, output.logits[real], read[0], batch["labels"][real]

    *_, earlier, earlier_shares = step(rows[:5])
    loss, logits, vectors, shares = step(rows[5:8])
    softening = torch.tensor(trainer.curriculum.targets(0)).float() if taught else torch.eye(3)
    expected = 0
    for own_logits, vector, own_shares in zip(logits, vectors, shares, strict=True):
        closeness = (cosine_similarity(vector[None], earlier.detach()) / 0.1).exp()
        for label, share in enumerate(own_shares):
            alike = earlier_shares[:, label]
            contrastive = -(alike * (closeness / closeness.sum()).log()).sum() / alike.sum()
            plain = cross_entropy(own_logits, softening[label], label_smoothing=0.1 * taught)
            expected = expected + weights[label] * share * (plain + 0.3 * contrastive) / len(logits)
    assert_close(loss, expected)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    assert_close(*(torch.autograd.grad(one, trained, retain_graph=True) for one in (loss, expected)))


def test_the_contrastive_term_forgets_whole_steps_and_skips_a_label_that_it_has_not_met(monkeypatch):
    monkeypatch.setattr(losses, "REMEMBERED_TURNS", 4)
    classifier = torch.nn.Linear(2, 3)
    term = ContrastiveTerm(classifier, 1.0)

    def step(label, turns):
        classifier(torch.ones(1, turns, 2))
        lost = term.turn_losses(torch.ones(1, turns, dtype=torch.bool), torch.eye(3)[[label] * turns])
        term.on_step_end(None, None, None)
        return lost[0].exp().tolist()  # with equal vectors, the number of remembered turns

    assert step(0, 2) == [1, 1, 1]
    assert step(1, 2) == pytest.approx([2, 1, 1])
    assert step(2, 1) == pytest.approx([4, 4, 1])
    assert step(0, 9) == pytest.approx([1, 3, 3])
    assert step(0, 1) == pytest.approx([9, 1, 1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["--class_weights", "inverse"], "use balanced, sqrt, or weights"),
        (["--class_weights", "{joy: -1}"], "above 0"),
        (["--class_weights", "{fear: 2}"], "names 'fear', which is not one of: anger, joy, neutral"),
        (["--contrastive_weight", "nan"], "0 or more"),
        (["--contrastive_weight", 1, "--model", "transfertransfo"], "emotion models only"),
    ],
)
def test_a_wrong_flag_is_refused(refusal, flags, given, message):
    assert message in refusal("train", *flags, *given)
