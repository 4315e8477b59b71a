"""What people who know transformers try first."""

import json
import shutil

import pytest
import torch
import transformers
from datasets import Dataset
from processes import LOOPBACK
from tiny import LABELS, chat, probabilities
from torch.testing import assert_close
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments, pipeline
from transformers.pipelines.pt_utils import KeyDataset

from compm import ConversationCollator, InputError, emotion_pipeline, response_pipeline
from compm.pretrained.loading import open_pipeline

CHAT, OTHER = chat(5), chat(3, seed=1)
TRANSCRIPTS = ["A: it broke\nB: oh no", "A: great\nB: thanks\nA: ok"]


def about(expected):
    """Equal but for rounding, however deeply the scores are nested."""
    if isinstance(expected, dict):
        return {key: about(value) for key, value in expected.items()}
    if isinstance(expected, list | tuple):
        return type(expected)(map(about, expected))
    return pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected


def arriving(items, read):
    for item in items:
        read.append(item)
        yield item


def saved_alone(source, folder, tmp_path):
    """The folders that a new model and a loaded one leave with their own `save_pretrained`."""
    source.model.save_pretrained(tmp_path / "new")
    getattr(transformers, source.model.config.task_auto_class).from_pretrained(folder).save_pretrained(
        tmp_path / "loaded"
    )
    return [open_pipeline(tmp_path / name, device="cpu") for name in ("new", "loaded")]


def test_an_emotion_model_saves_whole_by_itself(model, saved, tmp_path):
    for again in saved_alone(model, saved, tmp_path):
        assert_close(probabilities(again(CHAT)), probabilities(model(CHAT)))
    assert (tmp_path / "new/model.safetensors").stat().st_mode == (tmp_path / "new/config.json").stat().st_mode


def test_a_reply_model_saves_whole_by_itself(responder, saved_responder, tmp_path):
    for again in saved_alone(responder, saved_responder, tmp_path):
        assert again(CHAT, seed=0) == pytest.approx(responder(CHAT, seed=0))


def test_a_folder_that_lacks_a_part_says_what_to_call(saved, tmp_path):
    AutoModel.from_pretrained(saved).save_pretrained(tmp_path / "headless")
    with pytest.raises(InputError, match="save AutoModelForSequenceClassification's model"):
        emotion_pipeline(tmp_path / "headless")
    shutil.copytree(saved, tmp_path / "bare", ignore=shutil.ignore_patterns("*tokenizer*", "processor*"))
    with pytest.raises(InputError, match=r"processor\.save_pretrained"):
        emotion_pipeline(tmp_path / "bare")


def test_text_classification_needs_no_remote_code_and_has_that_tasks_shapes(model, saved):
    classify = pipeline("text-classification", model=str(saved), device="cpu")
    assert type(classify).__module__.startswith("compm.")
    assert classify(CHAT) == about(model(CHAT))
    assert classify(TRANSCRIPTS) == about(model(TRANSCRIPTS))
    [alone] = model([{"speaker": "", "text": "Error: it broke"}])
    assert classify("Error: it broke") == about([alone])
    assert [answer["text"] for answer in classify(["Error: it broke", "ok"], truncation=True)] == [
        "Error: it broke",
        "ok",
    ]
    ranked = [{"label": label, "score": alone["scores"][label]} for label in sorted(LABELS, key=alone["scores"].get)][
        ::-1
    ]
    assert classify("Error: it broke", top_k=None) == about(ranked)
    assert classify(["Error: it broke"], top_k=2) == about([ranked[:2]])


def test_text_generation_needs_no_remote_code(responder, saved_responder):
    generate = pipeline("text-generation", model=str(saved_responder), device="cpu", seed=0, max_new_tokens=4)
    text = responder([{"role": "user", "content": "Error: it broke"}], seed=0, max_new_tokens=4)["text"]
    assert generate("Error: it broke") == [{"generated_text": text}]
    assert generate("Error: it broke", return_full_text=True) == [{"generated_text": f"Error: it broke\n{text}"}]
    messages = [{"role": "user", "content": "Error: it broke"}]
    assert generate(messages, return_full_text=False, truncation=True) == [{"generated_text": text}]
    assert generate(messages)[0]["generated_text"] == [*messages, {"role": "assistant", "content": text}]
    assert list(generate(iter(["Error: it broke"]))) == [[{"generated_text": text}]]


def test_other_models_keep_transformers_own_pipelines(backbone):
    for task, model_type, own in (
        ("text-classification", "bert", "TextClassification"),
        ("text-generation", "gpt2", "TextGeneration"),
    ):
        assert type(pipeline(task, model=backbone(model_type), device="cpu")) is getattr(transformers, f"{own}Pipeline")


def test_an_emotion_pipelines_keywords_are_honoured_or_refused(model, saved):
    classify = emotion_pipeline(saved, top_k=2, device="cpu")
    best = sorted(model(CHAT)[0]["scores"].items(), key=lambda item: -item[1])
    assert list(classify(CHAT)[0]["scores"].items()) == about(best[:2])
    assert list(classify(CHAT, top_k=1)[0]["scores"].items()) == about(best[:1])
    halved = emotion_pipeline(saved, dtype="bfloat16", device="cpu")
    assert halved.model.dtype == torch.bfloat16
    assert 0 < (probabilities(halved(CHAT)) - probabilities(model(CHAT))).abs().max() < 0.1
    for wrong, message in (
        ({"precison": "int8"}, "did you mean precision"),
        ({"top_k": 0}, "top_k is 0"),
        ({"truncation": False}, "always cut"),
        ({"batch_size": 0}, "batch_size is 0"),
    ):
        with pytest.raises(InputError, match=message):
            pipeline("conversation-emotion", model=str(saved), **wrong)
        with pytest.raises(InputError, match=message):
            model(CHAT, **wrong)


def test_a_reply_pipelines_keywords_are_honoured_or_refused(responder, saved_responder):
    settings = {"decoding": "greedy", "max_new_tokens": 2}
    respond = response_pipeline(saved_responder, device="cpu", **settings)
    assert respond(CHAT) == about(responder(CHAT, **settings))
    assert respond(CHAT)["text"] != responder(CHAT, decoding="greedy")["text"]
    assert respond(CHAT, max_new_tokens=3) == about(responder(CHAT, decoding="greedy", max_new_tokens=3))
    assert 0 < response_pipeline(saved_responder, device="cpu", dtype=torch.bfloat16)(CHAT, **settings)["score"] < 1
    with pytest.raises(InputError, match="'precision' is not a setting"):
        response_pipeline(saved_responder, precision="int8")


def test_a_generator_is_answered_as_it_is_read(model, responder):
    for answer in (model, lambda inputs: responder(inputs, decoding="greedy", max_new_tokens=2)):
        read = []
        answers = answer(arriving([CHAT, OTHER], read))
        assert (next(answers), read) == (answer(CHAT), [CHAT])
        assert list(answers) == [answer(OTHER)]
        assert answer(iter(CHAT)) == answer(CHAT)


def test_a_key_dataset_and_plain_messages(model):
    column = KeyDataset(Dataset.from_dict({"text": TRANSCRIPTS}), "text")
    assert list(model(column)) == model(TRANSCRIPTS)
    assert model(["it broke", "Error: no"]) == model(
        [[{"speaker": "", "text": text}] for text in ("it broke", "Error: no")]
    )


@pytest.fixture
def process_group(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", LOOPBACK)
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def test_the_device_is_honoured_under_torch_distributed(all_saved, all_saved_responders, process_group):
    for folder in (*all_saved, *all_saved_responders):
        opened = open_pipeline(folder, device="meta")
        assert (opened.device.type, opened.model.device.type) == ("meta", "meta")


def train_plainly(folder, auto_class, rows, tmp_path, **settings):
    """The losses of a few steps of `transformers.Trainer`, and the pipeline of what it saved."""
    model, processor = auto_class.from_pretrained(folder), AutoProcessor.from_pretrained(folder)
    settings = {"remove_unused_columns": False, "use_cpu": True, "disable_tqdm": True, "logging_steps": 1, **settings}
    arguments = TrainingArguments(tmp_path, max_steps=4, learning_rate=1e-3, save_strategy="no", **settings)
    trainer = Trainer(model, arguments, ConversationCollator(processor, model.config), Dataset.from_list(rows))
    trainer.train()
    trainer.save_model(tmp_path / "tuned")
    return [entry["loss"] for entry in trainer.state.log_history[:4]], open_pipeline(tmp_path / "tuned")


def test_a_plain_trainer_learns_emotions_from_names_or_numbers(saved, tmp_path):
    auto = transformers.AutoModelForSequenceClassification
    numbered = [{**turn, "label": LABELS.index(turn["label"])} for turn in CHAT] + [{**CHAT[0], "label": -100}]
    by_number, tuned = train_plainly(saved, auto, [{"turns": numbered}], tmp_path)
    by_name, _ = train_plainly(saved, auto, [{"turns": [*CHAT, {**CHAT[0], "label": None}]}], tmp_path)
    assert by_number == by_name
    assert by_name[-1] < by_name[0]
    assert len(tuned(CHAT)) == len(CHAT)
    with pytest.raises((InputError, ValueError), match="remove_unused_columns=False"):
        train_plainly(saved, auto, [{"turns": CHAT}], tmp_path, remove_unused_columns=True)


def test_a_plain_trainer_learns_replies(saved_responder, tmp_path):
    [auto] = [name for name in json.loads((saved_responder / "config.json").read_text())["auto_map"] if "For" in name]
    losses, tuned = train_plainly(saved_responder, getattr(transformers, auto), [{"turns": CHAT}], tmp_path)
    assert losses[-1] < losses[0]
    assert tuned(CHAT, seed=0, max_new_tokens=2)["score"] > 0
