"""`--seeds`, and what reaches the loggers."""

import json
import logging
import shutil

import numpy as np
import pytest
from runs import easy_run, parsed
from safetensors.torch import load_file
from tiny import chat, write_chats
from torch.testing import assert_close
from transformers import TrainerCallback
from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

from compm.training.run import train


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def seeded(backbone, tmp_path_factory):
    """The flags and folder of a run of two seeds, and what each seed's logger got before it was closed."""
    folder, closed_runs = tmp_path_factory.mktemp("seeds"), {}
    flags = easy_run(backbone, folder, 12, 4)
    del flags[4:6]  # so that the validation data is split off
    flags += ["--test_file", write_chats(folder / "test.jsonl", [chat(9, seed=seed) for seed in range(5)])]
    flags += ["--num_train_epochs", 2, "--contrastive_weight", 0.1, "--load_best_model_at_end", False]
    flags += ["--backbone", backbone(), "--learning_rate", 1e-4]  # so that the seeds' answers differ

    class Logger(TrainerCallback):
        def on_train_begin(self, args, state, control, **kwargs):
            self.logs = {}

        def on_log(self, args, state, control, logs, **kwargs):
            self.logs |= logs

        def on_train_end(self, args, state, control, **kwargs):
            closed_runs[args.run_name] = dict(self.logs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(INTEGRATION_TO_CALLBACK, "mlflow", Logger)
        train(parsed(*flags, "--seeds", 1, 2, "--report_to", "mlflow"))
    return flags, folder / "run", closed_runs


def test_seeds_share_their_splits_and_give_a_mean_and_spread(seeded):
    _, folder, _ = seeded
    one, two = (read(folder / f"seed-{seed}/run.json") for seed in (1, 2))
    assert (one["seed"], two) == (1, one | {"seed": 2})
    assert "split off" in one["splits"]["validation"]["source"]
    summary, reports = read(folder / "seeds.json"), [read(folder / f"seed-{s}/scores.json")["test"] for s in (1, 2)]
    each = [report["weighted_f1"] for report in reports]
    assert summary["seeds"] == [1, 2]
    assert each[0] != each[1]
    assert summary["scores"]["test"]["weighted_f1"] == {
        "mean": pytest.approx(np.mean(each)),
        "std": pytest.approx(np.std(each, ddof=1)),
        "each": each,
    }
    assert summary["scores"]["test"]["f1_of_joy"]["each"] == [report["per_class"]["joy"]["f1"] for report in reports]


def test_each_seeds_logger_gets_the_test_scores_before_it_closes(seeded):
    _, folder, closed_runs = seeded
    assert list(closed_runs) == ["run-seed-1", "run-seed-2"]
    for seed, logs in enumerate(closed_runs.values(), start=1):
        scores = read(folder / f"seed-{seed}/scores.json")
        assert logs["test_weighted_f1"] == scores["test"]["weighted_f1"]
        assert logs["test_f1_of_joy"] == scores["test"]["per_class"]["joy"]["f1"]
        assert logs["eval_final_accuracy"] == scores["validation"]["accuracy"]


def test_a_later_seed_equals_a_run_of_that_seed_alone(seeded, tmp_path):
    flags, folder, _ = seeded
    train(parsed(*flags, "--seed", 2, "--output_dir", tmp_path))
    assert_close(*(load_file(path / "model.safetensors") for path in (tmp_path, folder / "seed-2")), atol=0, rtol=0)


def test_repeating_the_command_skips_a_finished_seed_and_resumes_the_next(seeded, tmp_path, caplog):
    flags, folder, _ = seeded
    shutil.copytree(folder / "seed-1", tmp_path / "seed-1")
    shutil.copytree(folder / "seed-2/checkpoint-3", tmp_path / "seed-2/checkpoint-3")
    shutil.copy(folder / "seed-2/run.json", tmp_path / "seed-2")
    with caplog.at_level(logging.INFO, "compm"):
        train(parsed(*flags, "--seeds", 1, 2, "--output_dir", tmp_path))
    assert "Seed 1" not in caplog.messages
    assert f"Resuming from {tmp_path / 'seed-2/checkpoint-3'}" in caplog.messages
    assert any(message.startswith("Weighted F1 on test:") and "±" in message for message in caplog.messages)
    assert_close(*(load_file(path / "seed-2/model.safetensors") for path in (tmp_path, folder)), atol=0, rtol=0)
    assert read(tmp_path / "seeds.json") == read(folder / "seeds.json")


def test_seeds_of_another_recipe_or_test_file_are_not_mixed_in(seeded, refusal, tmp_path):
    flags, folder, _ = seeded
    assert "different learning_rate" in refusal("train", *flags, "--seeds", 3, "--learning_rate", 1)
    chats = [[{**turn, "label": "joy"} for turn in chat(9, seed=seed)] for seed in range(5)]
    relabelled = [write_chats(tmp_path / "test.jsonl", chats) if "test.jsonl" in str(f) else f for f in flags]
    assert "different test data" in refusal("train", *relabelled, "--seeds", 3)
    assert "not from a run of --seeds" in refusal("train", *flags, "--seeds", 3, "--output_dir", folder / "seed-1")
    assert not (folder / "seed-3").exists()


def test_the_command_line_overrides_a_recipes_seeds_and_wrong_ones_are_refused(seeded, refusal, tmp_path):
    flags, recipe = seeded[0], tmp_path / "recipe.yaml"
    recipe.write_text("seeds: [1, 2, 3]")
    chosen = [parsed(recipe, *flags, *own).tuning.seeds for own in ([], ["--seeds", 4], ["--seed", 4])]
    assert chosen == [[1, 2, 3], [4], None]
    for given, message in (([1], "must differ"), (["--seed", 2], "not both"), (["--push_to_hub"], "compm push")):
        assert message in refusal("train", *flags, "--seeds", 1, *given)
