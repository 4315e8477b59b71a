import io
import json
import math
import random

import numpy as np
import pytest
import torch
from tiny import chat, echo_chats, write_chats

from compm import InputError
from compm.data.conversation import as_conversation
from compm.data.exchanges import exchanges_in
from compm.evaluation.distractors import Distractors
from compm.evaluation.reply_evaluation import evaluate_replies
from compm.evaluation.reply_intervals import reply_differences, reply_intervals
from compm.evaluation.reply_scores import convai2_f1, text_scores
from compm.training.response.trainer import ReplyRows
from compm_cli.terminal import plain, print_reply_scores

CHATS = [as_conversation(chat(9, speakers=2 + seed % 2, seed=seed)) for seed in range(4)]


def test_convai2_f1():
    assert convai2_f1(written="I don't like the cat.", true="i DON t_like a cat") == 1
    assert convai2_f1(written="cat cat cat dog", true="the cat") == pytest.approx(2 * 0.25 / 1.25)
    assert convai2_f1(written="", true="a") == 0


def test_text_scores_against_sums_by_hand():
    scores = text_scores(written=["Zoë likes tea", "no no"], true=["zoë likes hot tea.", "no way"])
    brevity = math.exp(1 - 7 / 5)
    assert scores["bleu_1"] == pytest.approx(brevity * 4 / 5)
    assert scores["bleu_2"] == pytest.approx(brevity * math.sqrt(4 / 5 * 1 / 3))
    assert scores["bleu_3"] == scores["bleu_4"] == 0
    assert scores["rouge_l"] == pytest.approx((2.44 * 0.6 / (0.6 + 1.44) + 0.5) / 2)
    assert (scores["distinct_1"], scores["distinct_2"]) == (4 / 5, 1)
    assert text_scores(written=["谢谢你"], true=["谢谢他"])["bleu_1"] == pytest.approx(2 / 3)


def test_the_commonest_reply_is_counted_whatever_its_case_and_spacing():
    assert text_scores(written=["Not sure.", "not sure .", "so", "ok"], true=["a"] * 4)["commonest_reply"] == 0.5


def scored(losses, copies=1):
    """Records of one token each: `copies` of them per conversation."""
    return [
        {"conversation_number": number, "turn": turn, "true": "so", "tokens": 1, "log_likelihood": -loss}
        for number, loss in enumerate(losses)
        for turn in range(copies)
    ]


def test_an_interval_is_as_wide_as_the_conversations_make_it():
    losses = np.random.default_rng(0).normal(3, 1, 400)
    bounds, error = reply_intervals(scored(losses))["perplexity"], 1.96 * losses.std() / 20
    assert np.log(bounds) == pytest.approx([losses.mean() - error, losses.mean() + error], abs=0.01)
    assert reply_intervals(scored(losses, copies=5))["perplexity"] == pytest.approx(bounds)
    assert reply_intervals(scored(losses[:19], copies=50)) == {}


def test_two_models_are_compared_on_the_same_draws():
    losses = np.random.default_rng(0).normal(3, 1, 100)
    difference, (low, high) = reply_differences(scored(losses - 0.01), scored(losses))["perplexity"]
    assert difference == pytest.approx(math.exp(losses.mean()) * math.expm1(-0.01))
    assert low < difference < high < 0
    with pytest.raises(InputError, match="the same replies"):
        reply_differences(scored(losses), scored(losses[1:]))


def test_a_model_without_a_classifier_ranks_as_its_pipeline_does(build_gsn, capsys):
    respond, texts = build_gsn(turn_encoder="none"), ["oh no", "so great today", "red", "it broke again"]
    turns = [[{"speaker": "A", "text": "wait"}, {"speaker": "B", "text": text}] for text in texts * 5]
    report, records = evaluate_replies(respond, list(map(as_conversation, turns)), decoding="greedy")
    ranking = [entry["text"] for entry in respond("A: wait", candidates=texts)["ranking"]]
    assert [record["rank"] for record in records] == [ranking.index(text) + 1 for text in texts * 5]
    assert (report["hits_at_1"], report["commonest_reply"]) == (0.25, 1)
    low, high = report["intervals"]["hits_at_1"]
    assert 0 < low < 0.25 < high < 0.5
    print_reply_scores(report)
    assert "({:.1f} to {:.1f})".format(*report["intervals"]["perplexity"]) in capsys.readouterr().out


def test_distractors_never_equal_the_true_reply():
    exchanges = exchanges_in(as_conversation("A: so\nB: Oh no!\nA: oh  no !\nB: wait\nA: red\nB: blue"))
    pool = Distractors(exchanges)
    for seed in range(20):
        true, *others = pool.candidates(exchanges[0], 2, random.Random(seed))
        assert (true, len(set(others))) == ("Oh no!", 2)
        assert set(others) < {"wait", "red", "blue"}
    assert len(pool.candidates(exchanges[0], 19, random.Random(0))) == 4


def test_each_epoch_draws_its_own_distractors(respond):
    rows = ReplyRows(CHATS, respond.processor, distractors=2, seed=0)
    first = rows[0]
    assert rows[0] == first
    rows.epoch = 1
    assert rows[0] != first


def test_perplexity_is_the_exponent_of_the_loss_per_token(build_gsn):
    respond = build_gsn()
    rows = ReplyRows(CHATS, respond.processor, distractors=0, seed=0)
    loss = respond.model(**rows.collate([rows[index] for index in range(len(rows))])).loss
    report, _ = evaluate_replies(respond, CHATS, perplexity_only=True)
    assert report["perplexity"] == pytest.approx(loss.exp().item(), rel=1e-5)
    assert (report["replies"], report["two_speaker"]["replies"], report["multi_party"]["replies"]) == (32, 16, 16)
    assert evaluate_replies(respond, CHATS, sample=11, perplexity_only=True)[0]["replies"] == 11


def test_a_classifier_that_ties_gets_no_hit(build_transfertransfo):
    respond = build_transfertransfo()
    torch.nn.init.zeros_(respond.model.choice_head.weight)
    report, records = evaluate_replies(respond, CHATS, sample=2, decoding="greedy")
    assert (report["hits_at_1"], [record["rank"] for record in records]) == (0, [20, 20])


def test_generation_sees_neither_the_candidates_nor_the_true_reply(command, reply_checkpoint, tmp_path):
    written = []
    for true, wrong in (("red", "oh no|wait"), ("it broke again", "great|so|ok")):
        (tmp_path / "a.txt").write_text(f"1 your persona: I red\n2 what\t{true}\t\t{wrong}|{true}\n")
        arguments = ("--model", reply_checkpoint, "--output", tmp_path / "out.jsonl", "--json")
        report = json.loads(command("evaluate", tmp_path / "a.txt", *arguments))
        assert report["candidates"] == {"fewest": wrong.count("|") + 2, "sampled_for": 0}
        written.append(json.loads((tmp_path / "out.jsonl").read_text(encoding="utf-8"))["written"])
    assert written[0] == written[1]


def test_evaluate_names_its_scorers_and_overwrites_no_generations(command, reply_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "generations.jsonl").write_text("mine")
    printed = command("evaluate", write_chats(tmp_path / "a.jsonl", echo_chats(2)), "--model", reply_checkpoint)
    for expected in ("Perplexity per token", "Hits@1", "BLEU-4", "ROUGE-L", "Distinct-2", "sacrebleu", "rouge-score"):
        assert expected in printed
    assert (tmp_path / "generations.jsonl").read_text() == "mine"
    assert len((tmp_path / "generations-2.jsonl").read_text(encoding="utf-8").split("\n")) == 4 + 1


def test_bfloat16_gives_nearly_the_same_perplexity(command, reply_checkpoint, tmp_path):
    flags = (
        write_chats(tmp_path / "a.jsonl", echo_chats(4)),
        "--model",
        reply_checkpoint,
        "--perplexity_only",
        "--json",
    )
    exact, halved = (
        json.loads(command("evaluate", *flags, "--precision", name))["perplexity"] for name in ("float32", "bfloat16")
    )
    assert exact != halved == pytest.approx(exact, rel=0.03)


def test_mistakes_give_one_line(refusal, checkpoint, reply_checkpoint, tmp_path):
    path, lone = write_chats(tmp_path / "a.jsonl", [chat(3)]), write_chats(tmp_path / "b.jsonl", [chat(1)])
    replies = ("--model", reply_checkpoint, "--perplexity_only")
    assert "--sample is for --task response" in refusal("evaluate", path, "--model", checkpoint, "--sample", 2)
    assert "is the input" in refusal("evaluate", path, *replies, "--output", path)
    assert "two different personas" in refusal("evaluate", path, *replies, "--shuffle", "personas")
    assert "no reply to score" in refusal("evaluate", lone, *replies)
    assert "writes replies" in refusal("predict", path, "--model", reply_checkpoint)
    assert "labels emotions" in refusal("chat", "--model", checkpoint)
    train = ("train", "--model", "gsn", "--task", "response", "--output_dir", tmp_path / "run")
    assert "no reply to learn" in refusal(*train, "--train_file", lone)
    assert "needs a pretrained --backbone" in refusal(
        *train, "--train_file", path, "--validation_file", path, "--lora_rank", 2
    )


def test_the_terminal_chat(command, respond, reply_checkpoint, monkeypatch):
    def reply(*texts, persona=("I red.", "so great")):
        turns = [{"speaker": ["user", "assistant"][index % 2], "text": text} for index, text in enumerate(texts)]
        return respond(turns, persona=persona, decoding="greedy")["text"]

    monkeypatch.setattr("sys.stdin", io.StringIO("what\n\nwait\n/again\n/persona I blue\nwait\n/quit\nso\n"))
    printed = command("chat", "--model", reply_checkpoint, "--persona", "I red. so great", "--decoding", "greedy")
    second = reply("what", reply("what"), "wait")
    expected = [reply("what"), second, second, reply("wait", persona="I blue")]
    assert printed.split("\n")[:-1] == [plain(" ".join(text.split())).plain for text in expected]
