import random
import shutil

import pytest
import sentencepiece
import torch
from plain_loop import plain_logits, plain_one_pass
from tiny import LABELS, WORDS, chat, probabilities, with_large_weights
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForSequenceClassification, T5Config

from compm import CoMPMForTurnClassification, CoMPMProcessor, ConversationEmotionPipeline, InputError
from compm.data.conversation import as_conversation
from compm.models.encoders import encoder_passes, packed_pass
from compm.models.encoders.attention_masks import turn_causal_mask
from compm.models.encoders.backbones import BACKBONE_KINDS

CHATS = [chat(12), chat(1, seed=1), chat(5, speakers=2, seed=2, words=(20, 70))]
ONE_PASS_TYPES = [name for name, kind in BACKBONE_KINDS.items() if kind.turn_causal]


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}


@pytest.mark.parametrize(
    ("model_type", "memory", "memory_type"),
    [(name, "trained", None) for name in BACKBONE_KINDS]
    + [("roberta", memory, None) for memory in ("frozen", "scratch", "none")]
    + [("roberta", "trained", "gpt2"), ("gpt2", "trained", "bert")],
)
def test_per_turn_equals_the_plain_loop(build, backbone, model_type, memory, memory_type):
    other = memory_type and backbone(memory_type, width=16)
    classify = build(model_type, context_mode="per_turn", memory=memory, memory_backbone=other)
    model = classify.model.train()
    inputs = classify.processor(CHATS, label2id=model.config.label2id)
    real = inputs["speaker_ids"] >= 0

    ours = model(**inputs)
    plain = torch.cat([plain_logits(model, classify.processor, as_conversation(turns).turns) for turns in CHATS])
    assert_close(ours.logits[real], plain, atol=1e-4, rtol=0)
    expected = gradients(model, torch.nn.functional.cross_entropy(plain, inputs["labels"][real]))
    assert_close(gradients(model, ours.loss), expected, atol=1e-4, rtol=0)
    assert any("memory_encoder" in name for name in expected) == (memory in ("trained", "scratch"))
    assert any("gru" in name for name in expected) == (memory != "none")


@pytest.mark.parametrize("model_type", ONE_PASS_TYPES)
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_one_pass_attends_to_its_whole_turn_and_to_no_later_one(build, tmp_path, model_type, attention):
    build(model_type).model.save_pretrained(tmp_path)
    encoder = AutoModel.from_pretrained(tmp_path, attn_implementation=attention).context_encoder
    ids, turn_ids = torch.arange(10, 17)[None], torch.tensor([[-1, 0, 0, 1, 1, 2, 2]])

    def states(ids):
        return encoder_passes.encode_turn_causal(encoder, ids, torch.ones_like(ids), turn_ids)[0]

    for position in range(7):
        changed = ids.clone()
        changed[0, position] = 20
        moved = (states(changed) - states(ids)).abs().amax(1) > 1e-6
        seen = (
            torch.arange(7) >= position if BACKBONE_KINDS[model_type].cls_last else turn_ids[0] >= turn_ids[0, position]
        )
        assert moved.tolist() == seen.tolist()


@pytest.mark.parametrize(
    ("model_type", "fields"),
    [(name, {}) for name in ONE_PASS_TYPES]
    + [
        (
            "qwen2",
            {"use_sliding_window": True, "sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
        ),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    ],
)
def test_one_pass_equals_the_plain_loop_offline_and_live(backbone, monkeypatch, model_type, fields):
    folder, turns = backbone(model_type, positions=160, **fields), chat(7, words=(2, 12))
    model = CoMPMForTurnClassification.from_backbones(folder, labels=LABELS, memory="none")
    classify = ConversationEmotionPipeline(with_large_weights(model, "classifier"), device="cpu")
    original = AutoModel.from_pretrained(folder, attn_implementation="eager")
    states = plain_one_pass(original, classify.processor.tokenizer, as_conversation(turns).turns)
    expected, live = model.classifier(states).softmax(1), classify.stream()
    monkeypatch.setattr(packed_pass, "QUERY_SPAN", 16)
    assert_close(probabilities(classify(turns)), expected, atol=1e-4, rtol=0)
    assert_close(
        probabilities([live.add(turn["speaker"], turn["text"]) for turn in turns]), expected, atol=1e-4, rtol=0
    )
    monkeypatch.setattr(encoder_passes, "can_pack", lambda *_: False)
    assert_close(probabilities(classify(turns)), expected, atol=1e-4, rtol=0)


def test_a_backbone_whose_attention_was_swapped_gives_no_wrong_scores(build):
    classify = build("llama", memory="none")
    classify.model.compm.context_encoder.set_attn_implementation("eager")
    with pytest.raises(InputError, match="attention implementation"):
        classify(CHATS[0])


def test_attention_fades_with_the_distance_in_turns_and_not_for_cls():
    turns = torch.tensor([[-1, 4, 5, 5, 6, 7]])
    weights = turn_causal_mask(turns[:, 4:5], turns, 2.0, torch.float32).exp()
    assert_close(weights.flatten(), torch.tensor([1, 1 / 9, 1 / 4, 1 / 4, 1, 0]))


def test_a_steep_decay_leaves_a_turn_to_itself(build):
    def moved(decay):
        classify = build(memory="none", turn_decay=decay)
        first, second = (classify(f"A: {opening}\nB: oh no") for opening in ("so ok", "it red"))
        return (probabilities(first) - probabilities(second))[1].abs().max()

    assert moved(0) > moved(2) > 1e-4 > moved(50)


@pytest.mark.parametrize("settings", [{"turn_decay": -1}, {"turn_decay": 1, "context_mode": "per_turn"}])
def test_a_decay_that_cannot_apply_is_refused(build, settings):
    with pytest.raises(InputError, match="turn_decay"):
        build(**settings)


@pytest.mark.parametrize("model_type", ONE_PASS_TYPES)
def test_one_pass_keeps_the_backbones_own_positions(build, backbone, model_type):
    encoder = build(model_type).model.compm.context_encoder
    ids = torch.arange(10, 40)[None]
    one_turn = encoder_passes.encode_turn_causal(encoder, ids, torch.ones_like(ids), torch.zeros_like(ids))
    assert_close(one_turn, AutoModel.from_pretrained(backbone(model_type))(ids).last_hidden_state)


@pytest.mark.parametrize("model_type", sorted(set(BACKBONE_KINDS) - set(ONE_PASS_TYPES)))
def test_one_pass_refuses_other_backbones_by_name(build, model_type):
    with pytest.raises(InputError, match=rf"\({model_type}\).*'per_turn'"):
        build(model_type)


def test_deberta_loads_with_only_a_sentencepiece_model_as_on_the_hub(backbone, tmp_path):
    shutil.copytree(backbone("deberta-v2"), tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tokenizer*"))
    pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(WORDS), model_prefix=tmp_path / "spm", vocab_size=33, pad_id=0, unk_id=3, **pieces
    )
    model = CoMPMForTurnClassification.from_backbones(str(tmp_path), labels=LABELS, context_mode="target_only")
    classify = ConversationEmotionPipeline(with_large_weights(model, "classifier"), device="cpu", precision="bfloat16")
    first, second = probabilities(classify("A: great\nB: sorry"))
    assert (first - second).abs().max() > 1e-3


def test_an_unknown_backbone_is_refused_by_name(tmp_path):
    T5Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"\(t5\) is not supported"):
        CoMPMForTurnClassification.from_backbones(str(tmp_path), context_mode="per_turn")


def test_a_processor_of_another_mode_is_refused(classify, checkpoint):
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint, context_mode="per_turn")
    assert not model.config.context_config.is_decoder
    with pytest.raises(ValueError, match="context_mode"):
        model(**classify.processor(CHATS))


def test_target_only_reads_no_other_turn(build):
    classify = build(context_mode="target_only")
    assert classify.model.compm.memory_encoder is None
    alone = [classify([turn])[0] for turn in CHATS[0]]
    live = classify.stream()
    assert_close(probabilities(classify(CHATS[0])), probabilities(alone))
    assert_close(probabilities([live.add(turn["speaker"], turn["text"]) for turn in CHATS[0]]), probabilities(alone))


@pytest.mark.parametrize(("memory", "pretrained"), [("frozen", True), ("trained", True), ("scratch", False)])
def test_the_memory_encoder_starts_pretrained_unless_from_scratch(build, memory, pretrained):
    parts = build(memory=memory).model.train().compm
    context, remembered = (e.get_input_embeddings().weight for e in (parts.context_encoder, parts.memory_encoder))
    assert torch.equal(context, remembered) == pretrained
    assert context.data_ptr() != remembered.data_ptr()
    assert parts.memory_encoder.training == remembered.requires_grad == (memory != "frozen")


def test_different_backbones_of_one_width_are_joined_by_a_projection(build, backbone):
    assert isinstance(build(memory_backbone=backbone("bert")).model.compm.speaker_memory.projection, torch.nn.Linear)
    assert isinstance(build().model.compm.speaker_memory.projection, torch.nn.Identity)


def test_recomputing_activations_keeps_the_gradients(build, monkeypatch):
    classify = build(memory="trained")
    model = classify.model.train()
    inputs = classify.processor(CHATS, label2id=model.config.label2id)
    expected = gradients(model, model(**inputs).loss)
    calls = []
    model.compm.context_encoder.embeddings.register_forward_pre_hook(lambda *_: calls.append(1))
    monkeypatch.setattr(encoder_passes, "MAX_TOKENS_WITH_ACTIVATIONS", 0)
    loss = model(**inputs).loss
    forward_calls = len(calls)
    assert_close(gradients(model, loss), expected)
    assert len(calls) == 2 * forward_calls


def cue_chat(draw):
    """Two speakers name opposite colours; after more than a window of filler, each is asked for their own."""
    colours = dict(zip("XY", draw.sample(["red", "blue"], 2), strict=True))
    turns = [{"speaker": speaker, "text": colours[speaker]} for speaker in draw.sample("XY", 2)]
    turns += [{"speaker": draw.choice("XYZ"), "text": "so ok"} for _ in range(4)]
    return turns + [{"speaker": speaker, "text": "what", "label": colours[speaker]} for speaker in draw.sample("XY", 2)]


@pytest.mark.parametrize("context_mode", ["one_pass", "per_turn"])
@pytest.mark.parametrize(("memory", "lowest", "highest"), [("frozen", 0.95, 1.0), ("none", 0.4, 0.6)])
def test_only_the_memory_recalls_a_cue_from_beyond_the_window(backbone, context_mode, memory, lowest, highest):
    folder = backbone("bert")
    draw = random.Random(0)
    torch.manual_seed(0)
    model = CoMPMForTurnClassification.from_backbones(
        folder, labels=["red", "blue"], context_mode=context_mode, memory=memory, max_context_length=16
    ).train()
    processor = CoMPMProcessor.from_backbones(model.config)
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], lr=5e-3)

    def batch(size):
        return processor([cue_chat(draw) for _ in range(size)], label2id=model.config.label2id)

    for _ in range(120):
        optimizer.zero_grad()
        model(**batch(8)).loss.backward()
        optimizer.step()
    unseen = batch(200)
    right = model.eval()(**unseen).logits.argmax(-1) == unseen["labels"]
    assert lowest <= right[:, -2:].float().mean() <= highest
