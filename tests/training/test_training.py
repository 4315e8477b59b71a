import json
import shutil
from dataclasses import replace

import pytest
import torch
import yaml
from processes import ROOT
from runs import easy_run, parsed
from safetensors.torch import load_file
from tiny import LABELS, chat, colour_events, easy_chats, probabilities, write_atomic, write_chats
from torch.testing import assert_close

from compm import CoMPMModel, InputError, emotion_pipeline
from compm.pretrained.bundle import BUNDLES, load_bundle
from compm.pretrained.export import export_bundle
from compm.training.run import build_trainer, read_task
from compm.training.splits import read_splits


@pytest.fixture
def flags(backbone, tmp_path):
    return easy_run(backbone, tmp_path, 24, 25)


def read_json(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("tuning", [[], ["--lora_rank", 8]])
def test_a_run_learns_and_leaves_a_model_with_its_scores(command, flags, backbone, tmp_path, tuning):
    test_file, run = write_chats(tmp_path / "test.jsonl", easy_chats(9, seed=2)), tmp_path / "run"
    write_chats(tmp_path / "0.jsonl", easy_chats(160))
    contradiction = [{"speaker": "A", "text": "so ok", "label": "joy"}]
    write_chats(tmp_path / "1.jsonl", [*easy_chats(25, seed=1), contradiction])
    command("train", *flags, *tuning, "--test_file", test_file, "--num_train_epochs", 6)

    scores = read_json(run / "scores.json")
    assert scores["test"]["weighted_f1"] > 0.9
    assert list(scores["test"]["per_class"]) == LABELS
    assert (run / "confusion_test.png").read_bytes().startswith(b"\x89PNG")
    again = json.loads(command("evaluate", test_file, "--model", run, "--json"))
    assert again["confusion"] == scores["test"]["confusion"]
    assert again["calibration"] == pytest.approx(scores["test"]["calibration"])
    assert again["calibration"]["temperature"] == read_json(run / "config.json")["calibration_temperature"] != 1

    weights, start = (
        load_file(run / "model.safetensors"),
        load_file(f"{backbone('bert', spread=0.05)}/model.safetensors"),
    )
    assert not any("lora" in name for name in weights)
    layer, words = "encoder.layer.0.output.dense.weight", "embeddings.word_embeddings.weight"
    assert torch.equal(weights[f"compm.memory_encoder.{layer}"], start[layer])
    assert not torch.equal(weights[f"compm.context_encoder.{layer}"], start[layer])
    assert torch.equal(weights[f"compm.context_encoder.{words}"], start[words]) == bool(tuning)


@pytest.mark.parametrize("tuning", [[], ["--lora_rank", 8]])
def test_the_best_validation_checkpoint_is_kept(command, flags, tmp_path, tuning):
    # With the validation labels shifted, the more the model learns, the worse it scores.
    shifted = [[{**t, "label": LABELS[LABELS.index(t["label"]) - 1]} for t in turns] for turns in easy_chats(7)]
    write_chats(tmp_path / "1.jsonl", shifted)
    command("train", *flags, *tuning, "--num_train_epochs", 5, "--save_steps", 2, "--save_strategy", "steps")
    history = read_json(tmp_path / "run/trainer_state.json")["log_history"]
    scores = [entry["eval_weighted_f1"] for entry in history if "eval_weighted_f1" in entry]
    assert read_json(tmp_path / "run/scores.json")["validation"]["weighted_f1"] == pytest.approx(max(scores))
    assert max(scores) > scores[-1]


@pytest.mark.parametrize(
    "variant",
    [
        "--memory none",
        "--context_mode target_only",
        "--context_mode per_turn --memory trained --lora_rank 2 --backbone gpt2",
        "--memory scratch --lora_rank 2 --memory_backbone roberta",
        "--bf16 true --memory trained",
        "--model gsn --bf16 true --lora_rank 2",
        "--bf16 true --lora_rank 2 --gradient_checkpointing true --memory_size 8",
    ],
)
def test_each_variant_trains_all_that_it_should(flags, backbone, variant):
    variant = [backbone(word) if word in ("gpt2", "roberta") else word for word in variant.split()]
    arguments = parsed(*flags, *variant, "--weight_decay", 0)
    trainer = build_trainer(read_task(arguments))
    before = {name: weight.clone() for name, weight in trainer.model.named_parameters()}
    trainer.train()
    moved = {name for name, weight in trainer.model.named_parameters() if not torch.equal(weight, before[name])}
    assert moved == {name for name, weight in trainer.model.named_parameters() if weight.requires_grad}
    assert any("memory_encoder" in name for name in moved) == ("trained" in variant or "scratch" in variant)


def test_a_frozen_memory_encoder_reads_each_turn_once(command, flags, monkeypatch):
    rows, encode = [], CoMPMModel.encode_memory
    monkeypatch.setattr(CoMPMModel, "encode_memory", lambda m, ids, mask: rows.append(len(ids)) or encode(m, ids, mask))
    arguments = parsed(*flags, "--num_train_epochs", 2)
    task = read_task(arguments)
    splits, trainer = task.splits, build_trainer(task)
    processor = trainer.processing_class
    trainer.train()
    remembered = [len(c.turns) - len({turn.speaker for turn in c.turns}) for c in splits.train + splits.validation]
    assert sum(rows) == sum(remembered)
    cached = trainer.model.eval()(**processor.collate(list(trainer.eval_dataset))).logits
    assert_close(cached, trainer.model(**processor(splits.validation)).logits)


def test_each_part_learns_at_its_own_rate(flags):
    arguments = parsed(*flags, "--lora_rank", 2, "--head_learning_rate", 0.3, "--memory_learning_rate", 0.2)
    trainer = build_trainer(read_task(arguments))
    rates = {id(weight): group["lr"] for group in trainer.create_optimizer().param_groups for weight in group["params"]}
    for part, rate in (("classifier", 0.3), ("gru", 0.2), ("lora_", 5e-3)):
        assert {rates[id(w)] for name, w in trainer.model.named_parameters() if part in name and w.requires_grad} == {
            rate
        }


def test_fine_tuning_on_new_labels_with_validation_split_off(command, classify, checkpoint, tmp_path):
    rows = [f"{n},A,so ok,{label},x" for n in range(20) for label in ("Joy", " joy", "Relief", "")]
    (tmp_path / "own.csv").write_text("\n".join(["ticket,author,message,mood,emotion", *rows]))
    flags = ("--train_file", tmp_path / "own.csv", "--label_column", "mood", "--output_dir", tmp_path / "run")
    command("train", "--model", checkpoint, *flags, "--max_steps", 1, "--head_learning_rate", 0)
    tuned = emotion_pipeline(tmp_path / "run", device="cpu")
    assert tuned.labels == ["joy", "relief"]
    assert_close(tuned.model.classifier.weight[0], classify.model.classifier.weight[LABELS.index("joy")])
    assert read_json(tmp_path / "run/scores.json")["validation"]["turns"] == 2 * 3


def test_validation_is_split_off_by_conversation(tmp_path):
    path = write_chats(tmp_path / "a.jsonl", [chat(4, seed=seed) for seed in range(30)])
    data = parsed("--train_file", path, "--output_dir", tmp_path).data
    splits = read_splits(data, seed=1)
    assert (len(splits.train), len(splits.validation)) == (27, 3)
    assert len({*splits.train, *splits.validation}) == 30
    assert splits == read_splits(data, seed=1)


def test_a_datasets_own_splits_are_used(tmp_path):
    for name, count in (("train", 5), ("validation", 3), ("test", 2)):
        write_chats(tmp_path / f"{name}.jsonl", easy_chats(count))
    splits = read_splits(parsed("--dataset_name", tmp_path, "--output_dir", tmp_path).data, 0)
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (5, 3, 2)


def test_a_datasets_test_split_may_have_no_labels(tmp_path):
    write_chats(tmp_path / "train.jsonl", easy_chats(5))
    write_chats(tmp_path / "test.jsonl", [[{**turn, "label": ""} for turn in chat(3)]])
    assert read_splits(parsed("--dataset_name", tmp_path, "--output_dir", tmp_path).data, 0).test == []


def test_a_folder_of_another_run_is_never_overwritten(command, refusal, flags, tmp_path):
    command("train", *flags)
    assert "already holds a finished model" in refusal("train", *flags)
    (tmp_path / "run/scores.json").unlink()
    assert "different learning_rate" in refusal("train", *flags, "--learning_rate", 1)
    write_chats(tmp_path / "0.jsonl", easy_chats(24, seed=5))
    assert "different data" in refusal("train", *flags)


def test_a_checkpoint_cut_short_is_passed_over(command, flags, tmp_path, caplog):
    command("train", *flags)
    (tmp_path / "run/scores.json").unlink()
    (shutil.copytree(tmp_path / "run/checkpoint-6", tmp_path / "run/checkpoint-7") / "trainer_state.json").write_text(
        "{"
    )
    command("train", *flags)
    assert f"Resuming from {tmp_path}/run/checkpoint-6" in caplog.text


@pytest.mark.parametrize(
    "shape", ["--lora_rank 4 --memory_size 8 --memory_encoder_layers 1", "--freeze_embeddings true --memory none"]
)
def test_the_trained_parts_and_their_backbone_give_the_runs_model(command, flags, tmp_path, shape):
    command("train", *flags, "--label_odds", "{joy: 2}", "--carried_tokens", 5, *shape.split())
    bundle = replace(BUNDLES["emotion"], folder=tmp_path / "bundle")
    export_bundle(tmp_path / "run", None, bundle)
    assert not [name for name in load_file(bundle.weights) if "word_embeddings" in name]
    model, processor = load_bundle(bundle)
    expected = probabilities(emotion_pipeline(tmp_path / "run", device="cpu")(chat(9)))
    assert_close(model(**processor(chat(9))).logits[0].softmax(-1), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("flag", ["--model", "--teacher"])
def test_a_run_does_not_resume_on_other_bundled_weights(command, refusal, flags, monkeypatch, tmp_path, flag):
    monkeypatch.setitem(BUNDLES, "emotion", replace(BUNDLES["emotion"], folder=tmp_path / "bundle"))
    for seed in (1, 2):
        command("train", *flags, "--lora_rank", 2, "--seed", seed, "--output_dir", tmp_path / f"release-{seed}")
    export_bundle(tmp_path / "release-1", None, BUNDLES["emotion"])
    on_default = ("train", *flags[2 if flag == "--model" else 0 :], flag, "default", "--lora_rank", 2)
    command(*on_default)
    assert "weights" not in (tmp_path / "run/README.md").read_text()
    (tmp_path / "run/scores.json").unlink()
    export_bundle(tmp_path / "release-2", None, BUNDLES["emotion"])
    assert "different weights" in refusal(*on_default)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--learning_rat", 1], "unknown flag --learning_rat; did you mean learning_rate?"),
        (["--memory", "big"], "use one of: frozen"),
        (["--model", "default"], "--backbone shapes a new model"),
        (["--backbone", "/no/such/backbone"], "cannot load the backbone"),
        (["--resume_from_checkpoint", "/no/such/checkpoint"], "is not a whole checkpoint"),
        (["--lora_rank", -1], "--lora_rank must be"),
        (["--task", "poetry"], "use emotion or response"),
        (["--task", "response"], "use --model gsn or transfertransfo"),
        (["--graph_iterations", 2], "--graph_iterations does not apply to this compm emotion model"),
        (["--distractors", 2], "--distractors applies to transfertransfo only"),
        (["--test_file", ROOT / "examples/support_chats.csv"], "not the model's: fear, surprise"),
    ],
)
def test_mistakes_give_one_line(refusal, flags, extra, message):
    assert message in refusal("train", *flags, *extra)


def test_flags_override_the_recipe(tmp_path):
    (tmp_path / "r.yaml").write_text("learning_rate: 1e-4\nlora_rank: 8\nsave_strategy: no\noutput_dir: x\n")
    arguments = parsed(tmp_path / "r.yaml", "--lora_rank", 2)
    assert (arguments.training.learning_rate, arguments.tuning.lora_rank) == (1e-4, 2)
    assert arguments.training.save_strategy == "no"
    (tmp_path / "r.yaml").write_text("lora: 8\n")
    with pytest.raises(InputError, match="unknown key 'lora'"):
        parsed(tmp_path / "r.yaml")


def test_bf16_with_lora_saves_the_backbones_float32_weights(command, flags, backbone, tmp_path):
    command("train", *flags, "--lora_rank", 2, "--bf16", True, "--learning_rate", 0, "--max_steps", 1)
    layer = "encoder.layer.0.output.dense.weight"
    start = load_file(f"{backbone('bert', spread=0.05)}/model.safetensors")[layer]
    assert torch.equal(load_file(tmp_path / "run/model.safetensors")[f"compm.context_encoder.{layer}"], start)


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_recipe_runs_on_a_tiny_backbone(command, flags, backbone, comet, checkpoint, tmp_path, recipe):
    settings = yaml.safe_load(recipe.read_text())
    if settings.get("model") == "cosmic":
        flags += ["--comet", comet()]
    flags = flags[2:] if settings.get("task") == "response" else flags  # a BiLSTM has no backbone
    if settings.get("model") == "transfertransfo":
        flags += ["--backbone", backbone("gpt2", positions=512)]
    if settings.get("model") == "comet":
        atomic = [write_atomic(tmp_path / f"{seed}.csv", colour_events(9, seed)) for seed in range(2)]
        flags = ["--backbone", backbone("gpt2"), "--train_file", atomic[0], "--validation_file", atomic[1], *flags[6:]]
    if "memory_backbone" in settings:
        flags += ["--memory_backbone", backbone("bert")]
    if "label_odds" in settings:
        flags += ["--label_odds", "{anger: 2}"]
    if "unlabelled_file" in settings:
        unlabelled = write_chats(tmp_path / "unlabelled.jsonl", [chat(5, seed=99)])
        flags += ["--backbone", backbone("bert", positions=256), "--teacher", checkpoint]
        flags += ["--unlabelled_file", unlabelled]
    command("train", recipe, *flags, "--max_steps", 2, "--sample", 2)
    assert read_json(tmp_path / "run/run.json")["model"] == settings.get("model", "compm")
    assert read_json(tmp_path / "run/scores.json")["validation"]


@pytest.mark.parametrize(("given", "decay"), [((), 0), (("--turn_decay", 2), 2)])
def test_the_turn_decay_reaches_the_model(flags, given, decay):
    assert build_trainer(read_task(parsed(*flags, *given))).model.config.turn_decay == decay


def test_runs_share_a_frozen_memorys_vectors(flags, monkeypatch, tmp_path):
    build_trainer(read_task(parsed(*flags, "--feature_cache", tmp_path / "kept")))
    monkeypatch.setattr(CoMPMModel, "encode_memory", lambda *_: pytest.fail("the memory was encoded again"))
    other = ("--feature_cache", tmp_path / "kept", "--output_dir", tmp_path / "other", "--memory_size", 4)
    assert "memory_vectors" in build_trainer(read_task(parsed(*flags, *other))).train_dataset[0]["features"]


def test_the_help_gives_each_familys_own_meaning_and_default(capsys):
    with pytest.raises(SystemExit):
        parsed("--help")
    shown = " ".join(capsys.readouterr().out.split())
    assert "gsn: The turns that a reply is written from. Default: 9. transfertransfo: The most turns" in shown
