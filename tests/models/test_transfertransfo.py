import io
import json
from dataclasses import replace

import pytest
import torch
from tiny import LLAMA_SHAPED, chat, echo_chats, write_chats
from torch.testing import assert_close
from transformers import AutoModelForCausalLM

from compm import InputError, TransferTransfoDoubleHeadsModel, response_pipeline
from compm.data.conversation import as_conversation
from compm.data.exchanges import exchanges_in, next_exchanges
from compm.models.base.decoding import seeded
from compm.pretrained.bundle import BUNDLES, load_bundle
from compm.pretrained.export import export_bundle

PERSONA = ["I red", "so great today"]
CANDIDATES = ["oh no", "great thanks", "it broke again today"]


def tokens(processor, ids):
    return [processor.tokenizer.decode([token]).strip() for token in ids]


def plain_scores(respond, exchange, text):
    """One candidate as a sequence of its own, through the backbone with nothing but its causal mask."""
    model, prompt = respond.model.transfertransfo, respond.processor.prompts([exchange])
    reply = respond.processor.tokenizer(f" {text}", add_special_tokens=False)["input_ids"]
    added = torch.tensor([*reply, model.config.marker_id("<eos>"), model.config.marker_id("<cls>")])
    table = torch.cat(
        [model.get_input_embeddings().weight[: model.config.first_marker_id], model.marker_embeddings.weight]
    )
    positions = torch.cat([prompt["position_ids"][0], prompt["position_ids"][0, -1] + 1 + torch.arange(len(added))])
    states = torch.cat([prompt["token_type_ids"][0], torch.ones_like(added)])
    embedded = table[torch.cat([prompt["input_ids"][0], added])] + model.state_embeddings(states)
    hidden = model.language_model(
        inputs_embeds=embedded[None], position_ids=positions[None], attention_mask=torch.ones_like(states)[None]
    ).last_hidden_state[0]
    if model.config.has_word_head:
        table = torch.cat([model.word_head.weight[: model.config.first_marker_id], model.marker_embeddings.weight])
    likelihood = (hidden[-len(added) - 1 : -2] @ table.T).log_softmax(1).gather(1, added[:-1, None]).sum()
    return likelihood, respond.model.choice_head(hidden[-1])[0], len(added) - 1


def test_the_layout(respond):
    inputs = respond.processor("A: it broke\nB: oh no\nC: wait", speaker="B", persona=PERSONA)
    assert " ".join(tokens(respond.processor, inputs["input_ids"][0])) == (
        "<bos> I red so great today <speaker2> it broke <speaker1> oh no <speaker2> wait <speaker1>"
    )
    assert inputs["position_ids"][0].tolist() == [0, 1, 2, 1, 2, 3, *range(4, 13)]
    assert inputs["token_type_ids"][0].tolist() == [0] * 6 + [2, 2, 2, 1, 1, 1, 2, 2, 1]


@pytest.mark.parametrize(("speakers", "own"), [("A B C", "B"), ("A B B", "A"), ("A", None), ("system user", None)])
def test_by_default_the_latest_other_speaker_replies(respond, speakers, own):
    inputs = respond.processor([{"speaker": name, "text": "so"} for name in speakers.split()])
    assert inputs["token_type_ids"][0, 1:-1:2].tolist() == [1 if name == own else 2 for name in speakers.split()]


def test_a_reloaded_gpt2_keeps_its_fused_attention(reply_checkpoint):
    assert (
        response_pipeline(reply_checkpoint).model.transfertransfo.language_model.config._attn_implementation == "sdpa"
    )


def test_typed_markers_stay_text(respond):
    ids = respond.processor("A: <eos> <speaker1> <cls> <|endoftext|>")["input_ids"][0, 2:-1].tolist()
    assert not set(ids) & {0, *range(respond.model.config.first_marker_id, respond.model.config.vocab_size)}


@pytest.mark.parametrize("model_type", ["gpt2", "openai-gpt", *LLAMA_SHAPED])
def test_scores_loss_and_gradients_equal_those_of_separate_sequences(build_transfertransfo, model_type):
    respond = build_transfertransfo(model_type, max_reply_length=24, max_context_turns=4)
    exchanges = exchanges_in(as_conversation({"turns": chat(9, speakers=2, words=(1, 3)), "persona": PERSONA}))
    exchanges += exchanges_in(as_conversation(chat(4, seed=1, words=(1, 3))))
    candidates = [[exchange.reply, *CANDIDATES[: 1 + index % 3]] for index, exchange in enumerate(exchanges)]
    encode = respond.processor.encode_replies
    batch = respond.processor.collate(
        [encode(exchanges[:3], candidates[:3], 1), encode(exchanges[3:], candidates[3:], 1)]
    )
    if model_type != "openai-gpt":
        assert len(batch["input_ids"]) < len(exchanges)
    else:
        assert len(batch["input_ids"]) == sum(map(len, candidates))
    output = respond.model(**batch, choice_labels=torch.zeros(len(exchanges), dtype=torch.long))

    likelihood = count = choice_loss = 0
    for row, (exchange, texts) in enumerate(zip(exchanges, candidates, strict=True)):
        likelihoods, choices, counts = zip(*(plain_scores(respond, exchange, text) for text in texts), strict=True)
        assert_close(output.choice_logits[row, : len(texts)], torch.stack(choices), atol=1e-4, rtol=0)
        assert_close(output.log_likelihoods[row, 0], likelihoods[0], atol=1e-4, rtol=0)
        likelihood, count = likelihood + likelihoods[0], count + counts[0]
        choice_loss -= torch.stack(choices).log_softmax(0)[0]
    loss = -2 * likelihood / count + choice_loss / len(exchanges)
    weights = list(respond.model.parameters())
    assert_close(output.loss, loss, atol=1e-4, rtol=0)
    assert_close(torch.autograd.grad(output.loss, weights), torch.autograd.grad(loss, weights), atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", LLAMA_SHAPED)
def test_a_llama_shaped_model_starts_with_its_backbones_predictions(backbone, model_type):
    model = TransferTransfoDoubleHeadsModel.from_backbones(backbone(model_type))
    torch.nn.init.zeros_(model.transfertransfo.state_embeddings.weight)
    ids, words = torch.arange(5, 14)[None], model.config.first_marker_id
    expected = AutoModelForCausalLM.from_pretrained(backbone(model_type))(ids).logits[..., :words]
    assert_close(model(ids, ids - 5, torch.zeros_like(ids)).logits[..., :words], expected)
    positions = model.own_processor()("A: it broke", persona=PERSONA)["position_ids"][0].tolist()
    assert positions == list(range(len(positions)))
    with pytest.raises(InputError, match="has only attention_dropout"):
        TransferTransfoDoubleHeadsModel.from_backbones(backbone(model_type), dropout=0.1)


@pytest.mark.parametrize("model_type", ["gpt2", "llama"])
def test_beams_share_one_context_and_write_what_plain_generate_does(build_transfertransfo, model_type):
    respond = build_transfertransfo(model_type)
    prompts = respond.processor([chat(2), chat(9, seed=1)], persona=PERSONA)
    settings = {"num_beams": 4, "num_return_sequences": 4, "min_new_tokens": 12}
    with seeded(0, respond.device):
        expected = respond.model.generate(**prompts, **settings, use_cache=False)[:, -12:]
    caches = []
    respond.model.transfertransfo.register_forward_pre_hook(lambda _, inputs: caches.append(inputs[-1:]))
    with seeded(0, respond.device):
        assert torch.equal(respond.model.write_replies(prompts, **settings), expected)
    rows, _, keys, _ = caches[-1][0].layers[0].keys.shape
    assert (rows, keys) == (2, prompts["input_ids"].shape[1] - 1 + 4 * 12)


def test_cached_generation_uses_the_positions_and_states_of_training(respond):
    exchanges, _ = next_exchanges([chat(2), chat(5, seed=1)], None, None, PERSONA)
    seen = []
    hook = respond.model.transfertransfo.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1:3]))
    prompts = respond.processor.prompts(exchanges)
    respond.model.generate(**prompts, num_beams=1, min_new_tokens=3, max_new_tokens=3)
    hook.remove()
    assert [positions.shape[1] for positions, _ in seen] == [prompts["input_ids"].shape[1], 1, 1]
    for row, exchange in enumerate(exchanges):
        training = respond.processor.encode_replies([exchange], [["oh no"]])["rows"][0]
        for generated, trained in zip(
            zip(*seen, strict=True), (training.position_ids, training.token_type_ids), strict=True
        ):
            assert torch.cat(generated, 1)[row, 2 - len(trained) :].tolist() == trained[:-2]


def test_a_long_history_loses_whole_old_turns_and_leaves_room_for_the_reply(build_transfertransfo):
    processor = build_transfertransfo(max_context_length=32).processor
    turns = [
        {"speaker": "AB"[index % 2], "text": f"so so {word}"} for index, word in enumerate(["no", "ok", "it", "one"])
    ]
    prompt = tokens(processor, processor(turns, persona=PERSONA)["input_ids"][0])
    assert " ".join(prompt) == "<bos> I red so great today <speaker1> so so it <speaker2> so so one <speaker1>"
    exchange = exchanges_in(
        as_conversation([{"speaker": "A", "text": "so " * 99}, {"speaker": "B", "text": "ok " * 99}])
    )
    row = processor.encode_replies(exchange, [[exchange[0].reply]])["rows"][0]
    assert len(row) == 32
    assert tokens(processor, [label for label in row.labels if label >= 0]) == ["ok"] * 12
    with pytest.raises(InputError, match="the persona has 40 tokens; this model's limit is 10"):
        processor(turns, persona="so " * 40)


@pytest.mark.parametrize(
    ("text", "by_default"),
    [
        ("so great today ok", True),  # the persona
        ("it broke again today", True),  # the persona, and said before
        ("oh no sorry great", False),  # said before
        ("so great today ok so great today ok", False),
    ],
)
def test_the_filter_stops_repeats_and_only_the_papers_stops_the_persona(respond, text, by_default):
    ids = respond.processor.tokenizer(f" {text}")["input_ids"]
    bias = {tuple(ids[: length + 1]): 100.0 * (length + 1) for length in range(len(ids))}

    def can_write(**settings):
        turns, persona = "B: it broke again today\nA: oh no sorry great", ["it broke again today", "so great today ok"]
        settings |= {"sequence_bias": bias, "max_new_tokens": len(ids), "num_beams": 1, "do_sample": False}
        return respond(turns, persona=persona, **settings)["text"] == text

    assert can_write(no_repeat_ngram_size=0)
    assert can_write() == by_default
    assert not can_write(decoding="paper")


def test_a_question_is_answered_from_the_sentence_that_best_answers_it(build_transfertransfo, respond):
    focused = build_transfertransfo(persona_focus=1)
    persona = [*PERSONA, *CANDIDATES]
    chats = [
        {"turns": [*chat(2, seed=index), {"speaker": "A", "text": text}], "persona": persona[: index + 1]}
        for index, text in enumerate(["so?", "it broke?", "What broke", "oh no, what one", "red? ok"])
    ]
    for one, reply in zip(chats, focused(chats, decoding="beam"), strict=True):
        best = respond(one["turns"][-1:], candidates=one["persona"])["text"]
        assert reply == pytest.approx(respond(one, persona=[best], decoding="beam"), abs=1e-5)
    assert focused(one, decoding="paper", seed=0) == respond(one, decoding="paper", seed=0)
    assert focused("A: so what", persona=persona, seed=0) == respond("A: so what", persona=persona, seed=0)
    assert focused(one, candidates=CANDIDATES) == respond(one, candidates=CANDIDATES)
    with pytest.raises(InputError, match="the persona has 200 tokens"):
        focused(one, persona=["so"] * 200)
    with pytest.raises(InputError, match="persona_focus is -1"):
        focused(one, persona_focus=-1)


def test_the_terminal_chat_shows_each_word_once_it_is_whole(command, respond, monkeypatch, capsys):
    ids = respond.processor.tokenizer(" oh no 谢谢 sorry", add_special_tokens=False)["input_ids"]
    shown = []

    def next_word(input_ids, scores):
        shown.append(capsys.readouterr().out)
        wanted = [*ids, respond.model.config.marker_id("<eos>")][len(shown) - 1]
        return scores.index_fill(1, torch.tensor(wanted), 1e4)

    monkeypatch.setattr(respond, "defaults", {"logits_processor": [next_word]})
    monkeypatch.setattr("compm_cli.chat.load_pipeline", lambda *_: respond)
    monkeypatch.setattr("sys.stdin", io.StringIO("wait\n"))
    last = command("chat", "--decoding", "nucleus")
    assert [*filter(None, shown), last] == ["oh", " no", " 谢谢", " sorry\n"]


def test_the_classifier_reranks_the_finished_beams(build_transfertransfo, monkeypatch):
    respond = build_transfertransfo()
    monkeypatch.setattr(respond.processor, "decode_replies", lambda ids: [*CANDIDATES, "wait"][: len(ids)])
    scores = next(respond.measure(next_exchanges(chat(3), None, None, None)[0], [[*CANDIDATES, "wait"]]))
    best = set()
    for weight in (-1000, 1e-9, 1000):
        respond.model.config.rerank_weight = weight
        expected = [*CANDIDATES, "wait"][(scores.per_token + weight * scores.choice_logits).argmax()]
        assert respond(chat(3))["text"] == expected
        best.add(expected)
    assert len(best) > 1


@pytest.mark.parametrize("rounding", [-1e-6, 1e-6])
def test_rounding_does_not_choose_between_beams_that_read_the_same(build_transfertransfo, monkeypatch, rounding):
    respond = build_transfertransfo(lowercase=True)
    respond.model.config.rerank_weight, measure = 1, respond.measure

    def rounded(*arguments):
        for scores in measure(*arguments):
            yield replace(scores, choice_logits=scores.choice_logits + torch.tensor([0, rounding]))

    monkeypatch.setattr(respond.processor, "decode_replies", lambda ids: ["Oh no", "oh no"])
    monkeypatch.setattr(respond, "measure", rounded)
    assert respond(chat(3), decoding="beam", num_beams=2)["text"] == "Oh no"


def test_lowercase_makes_typed_text_look_like_the_corpus(build_transfertransfo):
    processor = build_transfertransfo(lowercase=True).processor
    assert torch.equal(processor("A: Oh no, it BROKE!")["input_ids"], processor("A: oh no , it broke !")["input_ids"])


def test_an_encoder_is_refused_as_the_backbone(backbone):
    with pytest.raises(InputError, match="use one of: gpt2, openai-gpt, llama"):
        TransferTransfoDoubleHeadsModel.from_backbones(backbone("bert"))


def test_a_run_learns_to_write_and_rank_in_its_persona(command, backbone, tmp_path):
    run, test_file = tmp_path / "run", write_chats(tmp_path / "test.jsonl", echo_chats(12, seed=1))
    flags = ["--model", "transfertransfo", "--backbone", backbone("gpt2", spread=0.05), "--output_dir", run]
    flags += ["--train_file", write_chats(tmp_path / "train.jsonl", echo_chats(200)), "--test_file", test_file]
    command("train", *flags, "--learning_rate", 0.01, "--num_train_epochs", 8, "--sample", 24, "--disable_tqdm", True)
    respond = response_pipeline(run, device="cpu")
    for colour in ("red", "blue"):
        assert respond("A: wait", persona=[f"I {colour}", "so great"], decoding="greedy")["text"] == f"{colour} wait"

    scores = json.loads((run / "scores.json").read_text())["test"]
    assert scores["f1"] > 0.9
    assert scores["hits_at_1"] > 0.25  # chance is an eighth
    evaluate = ("evaluate", test_file, "--model", run, "--json")
    assert json.loads(command(*evaluate, "--output", tmp_path / "again.jsonl")) == scores
    assert (tmp_path / "again.jsonl").read_text() == (run / "generations_test.jsonl").read_text()
    swapped = json.loads(command(*evaluate, "--shuffle", "personas", "--perplexity_only"))
    assert swapped["perplexity"] > 2 * scores["perplexity"]


@pytest.mark.parametrize("model_type", ["gpt2", "qwen2"])
def test_the_trained_parts_and_their_backbone_give_the_runs_model(command, backbone, tmp_path, model_type):
    flags = ["--model", "transfertransfo", "--backbone", backbone(model_type), "--lora_rank", 4]
    flags += ["--learning_rate", 0.01, "--persona_focus", 2]
    flags += ["--train_file", write_chats(tmp_path / "train.jsonl", echo_chats(20)), "--output_dir", tmp_path / "run"]
    command("train", *flags, "--num_train_epochs", 1, "--bf16", True, "--sample", 2)
    bundle = replace(BUNDLES["response"], folder=tmp_path / "bundle")
    export_bundle(tmp_path / "run", None, bundle)
    model, processor = load_bundle(bundle)
    assert model.config.persona_focus == 2
    batch = processor.collate([processor.encode_replies(exchanges_in(as_conversation(chat(2))), [CANDIDATES])])
    expected = response_pipeline(tmp_path / "run", device="cpu").model(**batch)
    assert_close(model(**batch).to_tuple(), expected.to_tuple(), atol=0.02, rtol=0)
