import json
import random

import pytest
import torch
from datasets import Dataset
from plain_graph import plain_flow
from runs import parsed
from tiny import chat, probabilities, with_large_weights, write_chats
from torch.testing import assert_close

from compm import GSNConfig, GSNModel, InputError
from compm.data.conversation import as_conversation
from compm.data.exchanges import exchanges_in
from compm.data.reply_links import with_links
from compm.models.gsn import turn_encoders
from compm.training.families.vocabulary import train_tokenizer
from compm.training.run import build_trainer, read_task


def linked_chat(turns, seed):
    draw = random.Random(seed)
    return [{**t, "reply_to": draw.randrange(i) if i else None} for i, t in enumerate(chat(turns, seed=seed))]


def said(*turns):
    return [{"speaker": speaker, "text": text, "reply_to": link} for speaker, text, link in turns]


def pairs(edges):
    return sorted(map(tuple, edges.T.tolist()))


@pytest.mark.parametrize(
    "settings",
    [{}, {"graph_iterations": 1, "speaker_window": 2}, {"speaker_flow": False}, {"backward_flow": False, "alpha": 0.5}],
)
def test_the_batched_encoder_equals_a_loop_over_nodes(build_gsn, settings, monkeypatch):
    monkeypatch.setattr(turn_encoders, "EDGES_PER_CALL", 7)
    classify = build_gsn("bert", "emotion", speaker_window=settings.get("speaker_window", 8))
    model = with_large_weights(
        GSNModel(GSNConfig(**settings, word_config=classify.model.config.word_config, conversation_task="response")),
        "turn_encoder",
    )
    model.double().eval()  # states grow to hundreds, where float32 has no fifth decimal
    chats = [linked_chat(turns, seed=turns) for turns in (9, 1, 4, 14)]
    weights = torch.randn(28, model.config.hidden_size, dtype=torch.float64)

    def with_gradients(states):
        return states, torch.autograd.grad((states * weights).sum(), list(model.parameters()))

    inputs = classify.processor(chats)
    batched = with_gradients(model(**inputs).last_hidden_state[inputs["speaker_ids"] >= 0])
    looped = []
    for conversation in map(as_conversation, chats):
        rows = classify.processor.encode(conversation)["input_ids"]
        starts = [model.word_encoder(input_ids=torch.tensor([row])).last_hidden_state[0].mean(0) for row in rows]
        looped.append(plain_flow(model, starts, conversation.turns))
    assert_close(batched, with_gradients(torch.cat(looped)), atol=1e-5, rtol=0)


def test_the_bilstm_equals_torchs_own_on_each_turn_alone(build_gsn):
    respond = build_gsn()
    encoder, inputs = respond.model.gsn.word_encoder, respond.processor(chat(6))
    reference = torch.nn.LSTM(8, 6, num_layers=2, bidirectional=True)
    reference.load_state_dict(
        {
            name.replace("l0", f"l{layer}") + suffix: weight
            for suffix, layers in (("", encoder.left_to_right), ("_reverse", encoder.right_to_left))
            for layer, lstm in enumerate(layers)
            for name, weight in lstm.state_dict().items()
        }
    )
    words, vectors = encoder(inputs["input_ids"], inputs["attention_mask"])
    for row, (ids, mask) in enumerate(zip(inputs["input_ids"], inputs["attention_mask"], strict=True)):
        states, (final, _) = reference(encoder.word_embeddings(ids[mask]))
        assert_close(words[row, mask], states)
        assert_close(vectors[row], final[-2:].flatten())


@pytest.mark.parametrize("backward_flow", [True, False])
def test_siblings_hear_each_other_only_with_the_backward_flow(build_gsn, backward_flow):
    respond = build_gsn(backward_flow=backward_flow)

    def last_state(sibling):
        turns = said(("A", "it broke", None), ("B", sibling, 0), ("C", "oh no", 0))
        return respond.model.gsn(**respond.processor(turns)).last_hidden_state[0, 2]

    assert ((last_state("red") - last_state("wait what")).abs().max() > 1e-5) == backward_flow


def test_the_processor_builds_both_graphs_within_the_window(build_gsn):
    processor = build_gsn("bert", "emotion", speaker_window=2).processor
    first = said(("A", "so", None), ("B", "so", None), ("A", "so", 0), ("A", "@B so", None), ("A", "so", None))
    inputs = processor([first, said(("A", "so", None), ("A", "so", None))])
    assert pairs(inputs["reply_edges"]) == [(0, 1), (0, 2), (1, 3), (3, 4), (5, 6)]
    assert pairs(inputs["speaker_edges"]) == [(0, 2), (0, 3), (2, 3), (2, 4), (3, 4), (5, 6)]
    assert processor(chat(3000, speakers=1))["speaker_edges"].shape[1] == 2 * 3000 - 3


@pytest.mark.parametrize(
    ("text", "link", "rest"),
    [
        ("@Ana it broke", 1, "it broke"),
        ("ana: it broke", 1, "it broke"),
        ("@ANA: it broke", 1, "it broke"),
        ("@Ana Maria, it broke", 2, "it broke"),
        ("Ana Maria：it broke", 2, "it broke"),
        ("Ana, it broke", 3, "it broke"),
        ("@Ana", 1, "@Ana"),
        ("@Anabel it broke", 3, "@Anabel it broke"),
        ("note: it broke", 3, "note: it broke"),
        ("ana://link", 3, "ana://link"),
        ("ask @Ana", 3, "ask @Ana"),
    ],
)
def test_an_opening_name_links_to_that_speakers_latest_turn(text, link, rest):
    turns = [{"speaker": speaker, "text": "so"} for speaker in ("Ana", "Ana", "Ana Maria", "Cy")]
    conversation = as_conversation([*turns, {"speaker": "Ben", "text": text}])
    assert [turn.reply_to for turn in with_links(conversation).turns] == [None, 0, 1, 2, link]
    assert with_links(conversation).turns[-1].text == text
    assert exchanges_in(conversation)[-1].reply == rest


def test_a_replys_context_is_its_latest_turns_and_the_one_answered(build_gsn):
    processor = build_gsn(max_context_turns=3).processor
    turns = said(
        *((speaker, word, None) for speaker, word in zip("ABCAB", ["red", "no", "ok", "so", "it"], strict=True))
    )
    inputs = processor(turns, speaker="A", reply_to=0)
    assert processor.decode_replies(inputs["input_ids"]) == ["red", "so", "it"]
    assert (pairs(inputs["reply_edges"]), pairs(inputs["speaker_edges"])) == ([(1, 2)], [(0, 1)])
    assert (inputs["answered"].tolist(), inputs["speaker_ids"].tolist()) == ([0], [[0, 0, 1]])


@pytest.mark.parametrize(
    ("settings", "hears"),
    [
        ({}, {"text", "speaker", "reply_to"}),
        ({"speaker_flow": False}, {"text", "reply_to"}),
        ({"turn_encoder": "hred"}, {"text"}),
        ({"turn_encoder": "hred", "speaker_embeddings": True}, {"text", "speaker"}),
        ({"turn_encoder": "none"}, set()),
        ({"turn_encoder": "none", "speaker_embeddings": True}, set()),
    ],
)
def test_each_baseline_hears_only_its_own_part_of_an_earlier_turn(build_gsn, settings, hears):
    respond = build_gsn(**settings)
    turns = said(("A", "so", None), ("B", "it broke", 0), ("A", "oh no", 1), ("C", "wait", 2))

    def logits(**change):
        return respond.model(**respond.processor([*turns[:2], turns[2] | change, turns[3]], speaker="A")).logits

    changes = {"text": "red", "speaker": "B", "reply_to": 0}
    assert {name for name, value in changes.items() if not torch.equal(logits(**{name: value}), logits())} == hears


def test_speaker_embeddings_tell_seq2seq_who_replies(build_gsn):
    respond = build_gsn(turn_encoder="none", speaker_embeddings=True)
    own, other = (respond.model(**respond.processor("A: so", speaker=name)).logits for name in "AB")
    assert not torch.equal(own, other)


def test_only_the_graph_learns_a_task_that_needs_the_links(command, tmp_path):
    """The reply is the colour of the turn that the last one answers, which nothing but its link shows."""

    def write(name, count):
        draw, records = random.Random(name), []
        for _ in range(count):
            colours, parent = draw.sample(["red", "blue"], 2), draw.randrange(2)
            links = [[1, 0], [2, 0], [3, 1 + parent]]
            context = ["so", *colours, "what"]
            records.append({"context": context, "relation_at": links, "ans_idx": 3, "answer": colours[parent]})
        return write_chats(tmp_path / f"{name}.jsonl", records)

    flags = ["--model", "gsn", "--task", "response", "--train_file", write("train", 256), "--disable_tqdm", True]
    flags += ["--validation_file", write("validation", 100), "--learning_rate", 0.01, "--num_train_epochs", 20]
    flags += ["--eval_strategy", "no", "--save_strategy", "no", "--lr_scheduler_type", "constant"]
    flags += ["--embedding_size", 16, "--encoder_size", 8, "--encoder_layers", 1, "--decoder_size", 16]
    flags += ["--decoder_layers", 1, "--per_device_train_batch_size", 16, "--max_reply_length", 4]
    right = {}
    for encoder in ("graph", "hred"):
        command("train", *flags, "--turn_encoder", encoder, "--output_dir", tmp_path / encoder)
        right[encoder] = json.loads((tmp_path / encoder / "scores.json").read_text())["validation"]["f1"]
    assert right["graph"] > 0.95
    assert right["hred"] < 0.65
    arguments = ("--model", tmp_path / "graph", "--json", "--shuffle", "links", "--output", tmp_path / "out.jsonl")
    assert json.loads(command("evaluate", tmp_path / "validation.jsonl", *arguments))["f1"] < 0.8


@pytest.mark.parametrize("variant", ["--turn_encoder hred --speaker_embeddings true", "--lora_rank 2 --backbone bert"])
def test_reply_variants_train_all_that_they_should_in_bf16(backbone, tmp_path, variant):
    flags = ["--model", "gsn", "--task", "response", "--bf16", "--decoder_size", 8, "--embedding_size", 8]
    flags += ["--train_file", write_chats(tmp_path / "a.jsonl", [chat(6, seed=seed) for seed in range(9)])]
    flags += [backbone(word) if word == "bert" else word for word in variant.split()]
    flags += ["--output_dir", tmp_path, "--weight_decay", 0, "--max_steps", 4, "--save_strategy", "no"]
    trainer = build_trainer(read_task(parsed(*flags)))
    before = {name: weight.clone() for name, weight in trainer.model.named_parameters()}
    trainer.train()
    moved = {name for name, weight in trainer.model.named_parameters() if not torch.equal(weight, before[name])}
    assert moved == {name for name, weight in trainer.model.named_parameters() if weight.requires_grad}


def test_the_classifier_reads_links_from_files_and_datasets(build_gsn, command, tmp_path):
    classify, turns = build_gsn("bert", "emotion"), linked_chat(8, seed=0)
    classify.save_pretrained(tmp_path / "model")
    expected = probabilities(classify(turns))
    assert (expected - probabilities(classify(chat(8)))).abs().max() > 1e-3
    assert_close(probabilities(classify(Dataset.from_list(turns))), expected)
    files = (write_chats(tmp_path / "in.jsonl", [turns]), "--output", tmp_path / "out.json")
    command("predict", *files, "--model", tmp_path / "model")
    rows = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert_close(torch.tensor([[row[f"p_{label}"] for label in classify.labels] for row in rows]), expected)


def test_a_model_that_reads_no_links_ignores_a_column_of_that_name(command, checkpoint, tmp_path):
    (tmp_path / "mail.csv").write_text("speaker,text,reply_to\nA,so,ben@example.com\n")
    assert "ben@example.com" in command("predict", tmp_path / "mail.csv", "--model", checkpoint)


def test_the_vocabulary_spells_any_text_and_holds_no_rare_word():
    chats = [as_conversation(f"A: it broke 4417\nB: {'zanzibar ' * 50 * (number < 9)}") for number in range(10)]
    tokenizer = train_tokenizer(chats, 1000, lowercase=False)
    assert {piece for piece in tokenizer.get_vocab() if "za" in piece or "44" in piece} == set()
    assert len(tokenizer.tokenize("it broke")) == 2
    assert tokenizer.decode(tokenizer("Zoë, 좋아요 🙂\n/a_b")["input_ids"]).strip() == "Zoë, 좋아요 🙂\n/a_b"


def test_what_the_model_cannot_do_is_refused(build_gsn):
    with pytest.raises(InputError, match="reads no persona"):
        build_gsn()("A: so", persona=["I red"])
    with pytest.raises(InputError, match="needs turn_encoder 'graph'"):
        GSNConfig(turn_encoder="hred")
    with pytest.raises(InputError, match="graph_iterations is 0"):
        GSNConfig(graph_iterations=0)
