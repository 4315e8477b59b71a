import json
import shutil

import plain_cosmic
import pytest
import torch
from safetensors.torch import load_file
from tiny import LABELS, chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from compm import CosmicForTurnClassification, CosmicModel, CosmicProcessor, emotion_pipeline
from compm.data.conversation import as_conversation
from compm.training.families.cosmic import CosmicFamily
from compm.training.features import FeatureStore

CHATS = [chat(5, seed=1), chat(14, speakers=6), chat(1, seed=2), chat(6, speakers=1, seed=3)]


@pytest.mark.parametrize(
    "settings", [{}, {"residual": True, "attention_window": 3}, {"bidirectional": False, "comet_type": None}]
)
def test_the_batched_recurrence_equals_a_plain_loop(build_cosmic, settings):
    classify = build_cosmic(**settings)
    model, batch = classify.model, classify.processor(CHATS)
    batched = model(**batch).logits[batch["speaker_ids"] >= 0]
    plain = []
    for turns in CHATS:
        inputs = classify.processor(turns)
        speakers = inputs.pop("speaker_ids")[0].tolist()
        plain.append(plain_cosmic.logits(model, *model.cosmic.turn_inputs(**inputs), speakers))
    assert_close(batched, torch.cat(plain), atol=1e-5, rtol=0)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    gradients = [torch.autograd.grad(logits.square().mean(), weights) for logits in (batched, torch.cat(plain))]
    assert_close(*gradients, atol=1e-5, rtol=0)


def test_the_utterance_vector_is_the_mean_of_the_last_four_layers(backbone):
    folder = backbone("roberta", layers=5)
    model = CosmicForTurnClassification.from_backbones(folder, comet=None, labels=LABELS)
    inputs = CosmicProcessor.from_backbones(model.config)("A: oh no, 좋아요’s\nB: ok")
    alone = AutoTokenizer.from_pretrained(folder)("oh no, 좋아요’s", return_tensors="pt")
    layers = AutoModel.from_pretrained(folder)(**alone, output_hidden_states=True).hidden_states
    vectors = model.cosmic.encode_utterances(inputs["input_ids"], inputs["attention_mask"])
    assert_close(vectors[0], sum(layer[0, 0] for layer in layers[2:]) / 4)


def test_commonsense_is_the_mean_over_a_turns_sentences(build_cosmic):
    classify = build_cosmic()

    def vectors(*texts):
        inputs = classify.processor([{"speaker": "A", "text": text} for text in texts])
        return classify.model.cosmic.encode_commonsense(*(inputs[f"sentence_{n}"] for n in ("ids", "mask", "counts")))

    assert_close(vectors("ok", "oh no! it broke.\nwait")[1], vectors("oh no!", "it broke.", "wait").mean(0))
    assert_close(vectors("I" + " so" * 16 + " red"), vectors("I" + " so" * 16))
    assert vectors("").isfinite().all()


def test_a_live_state_stops_growing(build_cosmic):
    live = build_cosmic(bidirectional=False, attention_window=4).stream(chat(20))
    sizes = [part.shape for part in live._state.state]
    live.add("person 1", "ok")
    assert [part.shape for part in live._state.state] == sizes


@pytest.fixture
def encoded_turns(monkeypatch):
    """How many turns each encoder has read."""
    counts = {"encode_utterances": 0, "encode_commonsense": 0}

    def counting(name):
        encode = getattr(CosmicModel, name)

        def counted(*inputs):
            counts[name] += len(inputs[-1])
            return encode(*inputs)

        return counted

    for name in counts:
        monkeypatch.setattr(CosmicModel, name, counting(name))
    return counts


def test_kept_features_follow_the_text_the_weights_and_the_precision(build_cosmic, encoded_turns, tmp_path):
    classify = build_cosmic()
    model, processor = classify.model, classify.processor

    def newly_encoded(turns, bf16=False):
        encoded_turns.update(dict.fromkeys(encoded_turns, 0))
        with torch.autocast("cpu", enabled=bf16):
            rows = FeatureStore(CosmicFamily().features(model), processor, tmp_path).with_features(
                [processor.encode(as_conversation(turns))]
            )
            counts = tuple(encoded_turns.values())
            assert_close(model(**processor.collate(rows)).logits, model(**processor(turns)).logits)
        return counts

    assert (newly_encoded(chat(4)), newly_encoded(chat(4))) == ((4, 4), (0, 0))
    assert newly_encoded([*chat(4)[:3], {"speaker": "A", "text": "no"}]) == (4, 4)
    assert newly_encoded(chat(4), bf16=True) == (4, 4)
    model.cosmic.comet.ln_f.bias[3] += 0.1
    assert newly_encoded(chat(4)) == (0, 4)
    model.cosmic.utterance_encoder.embeddings.LayerNorm.bias[0] += 0.1
    assert newly_encoded(chat(4)) == (4, 0)


@pytest.fixture
def flags(backbone, comet, tmp_path):
    train, validation = (write_chats(tmp_path / f"{seed}.jsonl", easy_chats(n, seed)) for seed, n in ((0, 60), (1, 9)))
    return [
        *("--model", "cosmic", "--backbone", backbone("bert", spread=0.05), "--comet", comet(), "--disable_tqdm", True),
        *("--train_file", train, "--validation_file", validation, "--output_dir", tmp_path / "run"),
        *("--state_size", 8, "--emotion_size", 8, "--learning_rate", 1e-2, "--encoder_learning_rate", 5e-3),
    ]


def scores_of(folder):
    return json.loads((folder / "scores.json").read_text())["validation"]


def test_one_run_makes_the_encoder_and_then_one_whole_model(command, flags, comet, tmp_path, caplog):
    run, own_comet = tmp_path / "run", shutil.copytree(comet(), tmp_path / "comet")
    flags += ["--comet", own_comet, "--encoder_epochs", 6, "--residual", True, "--curriculum", "hcl"]
    command("train", *flags)
    assert scores_of(run)["weighted_f1"] > 0.9
    assert scores_of(run / "utterance_encoder")["weighted_f1"] > 0.9
    weights, layer = load_file(run / "model.safetensors"), "encoder.layer.0.output.dense.weight"
    tuned = load_file(run / "utterance_encoder/model.safetensors")[f"compm.context_encoder.{layer}"]
    assert torch.equal(weights[f"cosmic.utterance_encoder.{layer}"], tuned)
    assert json.loads((run / "config.json").read_text())["closes_turns"] is False

    (run / "scores.json").unlink()
    command("train", *flags)
    assert "utterance_encoder is already done" in caplog.text
    for folder in (own_comet, run / "utterance_encoder", run / "features"):
        shutil.rmtree(folder)
    again = json.loads(command("evaluate", tmp_path / "1.jsonl", "--model", run, "--json"))
    assert again["confusion"] == scores_of(run)["confusion"]
    assert again["calibration"] == pytest.approx(scores_of(run)["calibration"], abs=1e-5)


def test_an_encoder_of_other_data_is_never_reused(command, refusal, flags, tmp_path):
    command("train", *flags, "--max_steps", 1, "--output_dir", tmp_path / "other")
    shutil.copytree(tmp_path / "other/utterance_encoder", tmp_path / "run/utterance_encoder")
    write_chats(tmp_path / "0.jsonl", easy_chats(60, seed=4))
    assert "utterance_encoder already holds a finished model" in refusal("train", *flags, "--max_steps", 1)


@pytest.mark.parametrize("kind", ["target_only", "cosmic", "classifier"])
def test_runs_take_a_trained_encoder_and_share_its_features(
    command, flags, build, build_cosmic, backbone, encoded_turns, tmp_path, kind
):
    source = tmp_path / "source"
    if kind == "classifier":
        shutil.copytree(backbone(), source)
    else:
        (build_cosmic() if kind == "cosmic" else build(context_mode="target_only")).save_pretrained(source)
    flags += ["--utterance_encoder", source, "--lora_rank", 2, "--max_steps", 1, "--feature_cache", tmp_path / "kept"]
    command("train", *flags)
    assert not (tmp_path / "run/utterance_encoder").exists()
    classify = emotion_pipeline(tmp_path / "run")
    tokens = classify.processor("A: ok")["input_ids"][0].tolist()
    assert (tokens[-1] == classify.processor.tokenizer.sep_token_id) == (kind != "target_only")
    words = load_file(f"{backbone()}/model.safetensors")["embeddings.word_embeddings.weight"]
    assert torch.equal(classify.model.get_input_embeddings().weight, words)

    encoded_turns.update(dict.fromkeys(encoded_turns, 0))
    command("train", *flags, "--bidirectional", False, "--output_dir", tmp_path / "second")
    assert set(encoded_turns.values()) == {6}  # the card's examples


def test_a_trained_model_goes_on_with_frozen_encoders(command, refusal, build_cosmic, tmp_path):
    start = build_cosmic(comet_type="bart")
    start.save_pretrained(tmp_path / "start")
    flags = ["--model", tmp_path / "start", "--train_file", write_chats(tmp_path / "a.jsonl", easy_chats(9))]
    flags += ["--output_dir", tmp_path / "run"]
    assert "leave out --lora_rank" in refusal("train", *flags, "--lora_rank", 2)
    command("train", *flags)
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "run"))
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved == {name for name in before if ".comet." not in name and ".utterance_encoder." not in name}
    assert probabilities(emotion_pipeline(tmp_path / "run")(chat(3))).isfinite().all()


def test_mistakes_are_refused_before_the_first_stage(refusal, flags, backbone, checkpoint, tmp_path):
    without_comet = flags[:4] + flags[6:]
    assert "--comet none" in refusal("train", *without_comet)
    for extra, message in (
        (["--comet", backbone("gpt2")], "is not a COMET model"),
        (["--comet", backbone("bert")], "use one of: gpt2, openai-gpt, bart"),
        (["--comet", "/no/such/comet"], "cannot find the COMET"),
        (["--utterance_encoder", checkpoint], "did not learn from single turns"),
        (["--state_size", 0], "state_size is 0"),
        (["--encoder_epochs", 0], "must be above 0"),
        (["--memory", "none"], "--memory does not apply"),
    ):
        assert message in refusal("train", *flags, *extra)
    assert not (tmp_path / "run").exists()
