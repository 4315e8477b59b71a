"""GSN on BART and T5."""

import random
from dataclasses import replace

import pytest
import torch
from plain_graph import plain_flow
from runs import parsed
from safetensors.torch import load_file
from tiny import chat, write_chats
from torch.nn.functional import layer_norm
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from compm import GSNForResponseGeneration, GSNForTurnClassification, InputError, response_pipeline
from compm.data.conversation import as_conversation
from compm.data.exchanges import exchanges_in
from compm.training.run import read_task

BACKBONES = pytest.mark.parametrize("model_type", ["bart", "t5"])


def linked_chat(turns, seed):
    draw = random.Random(seed)
    spoken = chat(turns, seed=seed, words=(1, 11))
    return [{**turn, "reply_to": draw.randrange(index) if index else None} for index, turn in enumerate(spoken)]


def likelihoods(model, processor, exchanges):
    batch = processor.collate([processor.encode_replies(exchanges, [[exchange.reply] for exchange in exchanges])])
    return model(**batch).log_likelihoods[:, 0]


def plain_likelihood(backbone, tokenizer, reply, **inputs):
    """By the backbone's own forward pass and its tokenizer's own special tokens. BART's opening one is not scored."""
    labels = tokenizer(reply, return_tensors="pt")["input_ids"]
    scores = backbone(**inputs, labels=labels).logits[0].log_softmax(1).gather(1, labels.T)
    return scores[int(backbone.config.model_type == "bart") :].sum()


def plain_thread_place(turns, answered, index):
    def upwards(start):
        return [] if start is None else [start, *upwards(turns[start].reply_to)]

    line = upwards(answered)
    place = min(2 + line.index(index), 5) if index in line else int(answered in upwards(index))
    voices = [turns[own].speaker for own in line[:2]]
    return place + 6 * (1 + voices.index(turns[index].speaker) if turns[index].speaker in voices else 0)


@BACKBONES
def test_batched_replies_equal_a_loop_over_replies_and_turns(build_gsn, model_type):
    respond = build_gsn(model_type, graph_iterations=2)
    model, tokenizer = respond.model.double(), respond.processor.tokenizer
    backbone, conditioner = model.gsn.encoder_decoder, model.conditioner
    exchanges = [e for turns in (9, 2, 5) for e in exchanges_in(as_conversation(linked_chat(turns, seed=turns)))]

    def looped(exchange):
        turns = exchange.conversation.turns[: exchange.heard]
        rows = [tokenizer(turn.text, return_tensors="pt")["input_ids"] for turn in turns]
        words = [backbone.get_encoder()(input_ids=row).last_hidden_state[0] for row in rows]
        places = [8 + index - exchange.reply_to for index in range(len(turns))]
        marks = model.gsn.place_embeddings.weight[places]
        starts = [layer_norm(own.mean(0), [32]) + mark for own, mark in zip(words, marks, strict=True)]
        in_thread = [plain_thread_place(turns, exchange.reply_to, index) for index in range(len(turns))]
        shifts = conditioner.places[places] + conditioner.thread_places[in_thread]
        informed = [
            own + conditioner.projection @ (state / state.norm()) + shift
            for own, state, shift in zip(words, plain_flow(model.gsn, starts, turns), shifts, strict=True)
        ]
        return plain_likelihood(backbone, tokenizer, exchange.reply, encoder_outputs=(torch.cat(informed)[None],))

    def with_gradients(scores):
        return scores.double(), torch.autograd.grad(scores.sum(), list(model.parameters()))

    processor = replace(respond.processor, max_reply_length=60)
    expected = with_gradients(torch.stack(list(map(looped, exchanges))))
    assert_close(with_gradients(likelihoods(model, processor, exchanges)), expected, atol=1e-3, rtol=1e-5)


@BACKBONES
@pytest.mark.parametrize("turn_encoder", ["graph", "hred", "none"])
def test_a_new_model_gives_what_its_backbone_gives(backbone, model_type, turn_encoder):
    folder = backbone(model_type)
    model = GSNForResponseGeneration.from_backbones(folder, turn_encoder=turn_encoder, speaker_embeddings=True)
    pretrained, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    exchange = exchanges_in(as_conversation("A: it broke\nB: oh no\nC: wait\nA: great thanks"))[-1]
    texts = ["wait"] if turn_encoder == "none" else ["it broke", "oh no", "wait"]
    words = [pretrained.get_encoder()(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in texts]
    expected = plain_likelihood(pretrained, tokenizer, "great thanks", encoder_outputs=(torch.cat(words, 1),))
    assert_close(likelihoods(model, model.own_processor(), [exchange])[0], expected)


@BACKBONES
def test_no_later_token_turn_link_or_speaker_reaches_a_score(build_gsn, model_type):
    respond, turns = build_gsn(model_type), linked_chat(8, seed=1)
    model, processor = respond.model, respond.processor
    later = [{"speaker": "person 0", "text": "wait what", "reply_to": 0}] * 4
    own, changed = (likelihoods(model, processor, exchanges_in(as_conversation(c))) for c in (turns, turns[:4] + later))
    assert_close(own[:3], changed[:3], atol=1e-4, rtol=0)

    ids = torch.tensor([[model.config.decoder_start_token_id, 10, 11, last] for last in (12, 13)])
    first, second = model(**processor([turns, turns]), decoder_input_ids=ids).logits
    assert ((first - second).abs().amax(1) > 1e-4).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("turn_encoder", "hears"), [("graph", {"text", "speaker", "reply_to"}), ("hred", {"text"}), ("none", set())]
)
def test_only_the_graph_hears_links_and_speakers(build_gsn, turn_encoder, hears):
    respond, turns = build_gsn("bart", turn_encoder=turn_encoder), linked_chat(4, seed=0)
    turns[2] |= {"speaker": turns[0]["speaker"], "reply_to": 1}

    def logits(**change):
        return respond.model(**respond.processor([*turns[:2], turns[2] | change, turns[3]])).logits

    changes = {"text": "red", "speaker": "a newcomer", "reply_to": 0}
    assert {name for name, value in changes.items() if not torch.equal(logits(**{name: value}), logits())} == hears


def test_a_reply_does_not_copy_its_context(build_gsn):
    respond = build_gsn("bart")
    tokenizer, said = respond.processor.tokenizer, "it broke again today so sorry"
    ids = tokenizer.encode(said, add_special_tokens=False)
    start = respond.model.config.decoder_start_token_id
    copying = [[[start, *ids[:end]][-2:], 50.0 + end] for end in range(1, len(ids) + 1)]
    copying[0] = [ids[:1], 25.0]
    chats = [[{"speaker": "A", "text": text}, {"speaker": "B", "text": "ok"}] for text in (said, "oh no")]
    own, other = respond(chats, decoding="greedy", sequence_bias=copying, max_new_tokens=len(ids))
    assert other["text"] == said
    assert own["text"].startswith("it broke")
    assert "it broke again today" not in own["text"]


def test_the_graph_is_not_told_who_replies(build_gsn):
    respond, turns = build_gsn("bart"), linked_chat(6, seed=0)
    first, *others = (respond.model(**respond.processor(turns, speaker=f"person {n}")).logits for n in range(4))
    assert all(torch.equal(first, other) for other in others)


def test_a_long_turn_keeps_its_last_words_between_its_special_tokens(build_gsn):
    for model_type, expected in (("bart", "<s> red blue</s>"), ("t5", "so red blue</s>")):
        processor = build_gsn(model_type, max_turn_length=4).processor
        assert processor.tokenizer.decode(processor("A: oh no so red blue")["input_ids"][0]) == expected


def test_t5_writes_no_id_that_its_tokenizer_lacks(build_gsn):
    respond = build_gsn("t5")
    output = respond.model.generate(**respond.processor("A: so"), output_scores=True, return_dict_in_generate=True)
    assert output.scores[0][0, len(respond.processor.tokenizer) :].tolist() == [-torch.inf] * 5


@pytest.mark.parametrize(("model_type", "shared"), [("bart", True), ("t5", False)])
def test_the_output_layer_stays_tied_or_apart_as_the_backbones_was(build_gsn, tmp_path, model_type, shared):
    new = build_gsn(model_type).model
    new.save_pretrained(tmp_path)
    for model in (new, AutoModelForSeq2SeqLM.from_pretrained(tmp_path)):
        model.tie_weights()
        assert (model.gsn.encoder_decoder.lm_head.weight is model.gsn.get_input_embeddings().weight) == shared


@BACKBONES
def test_lora_trains_both_halves_and_the_new_parts_and_nothing_else(command, backbone, tmp_path, model_type):
    chats = write_chats(tmp_path / "a.jsonl", [chat(6, seed=seed) for seed in range(9)])
    flags = ["--model", "gsn", "--task", "response", "--backbone", backbone(model_type), "--train_file", chats]
    flags += ["--lora_rank", 2, "--bf16", "--weight_decay", 0, "--max_steps", 4, "--graph_iterations", 1]
    flags += ["--max_reply_length", 4, "--sample", 2, "--disable_tqdm", True, "--output_dir", tmp_path / "run"]
    torch.manual_seed(parsed(*flags).training.seed)
    read_task(parsed(*flags)).starting_model()[0].unload().save_pretrained(tmp_path / "start")
    command("train", *flags)
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "run"))
    assert before.keys() == after.keys()
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    new = {name for name in before if "encoder_decoder" not in name}
    linear = {
        f"{name}.weight"
        for name, module in response_pipeline(tmp_path / "run").model.named_modules()
        if isinstance(module, torch.nn.Linear) and not name.endswith("lm_head")
    }
    assert moved == new | linear


def test_dropout_is_the_backbones_unless_given(backbone):
    def rates(model_type, *names, **settings):
        config = GSNForResponseGeneration.from_backbones(backbone(model_type, dropout=0.1), **settings).config
        return [getattr(config.word_config, name) for name in names]

    assert rates("bart", "dropout", "attention_dropout", attention_dropout=0.0) == [0.1, 0]
    assert rates("bart", "dropout", "activation_dropout", "attention_dropout", dropout=0.0) == [0, 0, 0.1]
    assert rates("t5", "dropout_rate", dropout=0.2) == [0.2]


def test_what_does_not_apply_is_refused(backbone, refusal, tmp_path):
    with pytest.raises(InputError, match="set dropout, not attention_dropout"):
        GSNForResponseGeneration.from_backbones(backbone("t5"), attention_dropout=0.0)
    with pytest.raises(InputError, match="max_reply_length is 65; the backbone allows 64"):
        GSNForResponseGeneration.from_backbones(backbone("bart"), max_reply_length=65)
    with pytest.raises(InputError, match=r"is not supported; use one of: .*bart, t5"):
        GSNForResponseGeneration.from_backbones(backbone("openai-gpt"))
    with pytest.raises(InputError, match=r"\(bart\) is not supported"):
        GSNForTurnClassification.from_backbones(backbone("bart"), labels=["a", "b"])
    flags = ["--model", "gsn", "--task", "response", "--backbone", backbone("bart"), "--output_dir", tmp_path / "run"]
    flags += ["--train_file", write_chats(tmp_path / "a.jsonl", [chat(3, seed=seed) for seed in range(9)])]
    assert "--decoder_size does not apply" in refusal("train", *flags, "--decoder_size", 8)
