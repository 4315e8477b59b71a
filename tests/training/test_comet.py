import json
import math
from pathlib import Path

import pytest
import torch
from tiny import colour_events, write_atomic
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from compm import InputError
from compm.data.corpora.inferences import read_inferences
from compm.data.relations import RELATIONS
from compm.hub.comet_card import infer
from compm.hub.upload import stage
from compm.models.base.token_rows import length_mask, padded, text_pieces
from compm.models.cosmic.comet import commonsense_vectors, load_comet
from compm.training.commonsense.rows import CometRows
from compm.training.commonsense.starting_model import new_comet
from compm.training.commonsense.task import perplexity
from compm.training.model_flags import LanguageModelSettings

SENTENCES = ["it broke again today", "ok", "", "oh no so sorry"]


@pytest.mark.parametrize(
    ("form", "prompt"),
    [
        (("gpt2",), "{}<{}>"),
        (("gpt2", "{}", "[GEN]"), "{}{}[GEN]"),
        (("openai-gpt", "<{}>"), "{}<{}>"),
        (("bart", "{}"), "{}{}[GEN]"),
    ],
)
def test_the_vectors_are_those_of_a_pass_per_sentence_and_relation(comet, form, prompt):
    folder = comet(*form)
    tokenizer, plain = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    model, prompts = load_comet(folder)
    calls, pieces = [], text_pieces(tokenizer, SENTENCES)
    model.register_forward_hook(lambda module, inputs, output: calls.append(len(output.last_hidden_state)))
    vectors = commonsense_vectors(model, padded(pieces, 0), length_mask(list(map(len, pieces))), prompts)
    assert sum(calls) == len(SENTENCES) * (1 if form[0] == "gpt2" else 5)

    start = {"decoder_input_ids": torch.tensor([[tokenizer.bos_token_id]])} if form[0] == "bart" else {}
    for sentence, found in zip(SENTENCES, vectors, strict=True):
        ids = [torch.tensor([tokenizer(prompt.format(sentence, relation))["input_ids"]]) for relation in RELATIONS]
        expected = torch.stack([plain(row, **start).last_hidden_state[0, -1] for row in ids])
        assert_close(found, expected, atol=1e-5, rtol=0)
        assert torch.pdist(found).min() > 1e-3


def started(folder):
    return new_comet(LanguageModelSettings(backbone=folder))


def test_a_new_comet_starts_with_its_backbones_probabilities(backbone):
    model, tokenizer = started(backbone("gpt2"))
    ids, plain = (
        tokenizer("it broke again", return_tensors="pt"),
        AutoModelForCausalLM.from_pretrained(backbone("gpt2")),
    )
    logits = model.eval()(**ids).logits
    assert_close(logits[..., : plain.config.vocab_size].log_softmax(-1), plain(**ids).logits.log_softmax(-1))
    assert logits.mean(-1).abs().max() < 1e-4


@pytest.mark.parametrize("model_type", ["gpt2", "openai-gpt"])
def test_packed_rows_give_the_loss_of_separate_sequences(backbone, model_type):
    model, tokenizer = started(backbone(model_type))
    events = {event: [(r, texts[0]) for r, texts in known.items()] for event, known in colour_events(7).items()}
    events["oh no"] = [("xWant", "so " * count + "great") for count in range(9)]
    total = tokens = 0
    for event, inferences in events.items():
        for relation, text in inferences:
            prompt = tokenizer(f"{event}<{relation}>")["input_ids"]
            answer = [*tokenizer(f" {text}")["input_ids"], tokenizer.eos_token_id]
            labels = torch.tensor([[-100] * len(prompt) + answer])
            total += model.eval()(torch.tensor([prompt + answer]), labels=labels).loss.item() * len(answer)
            tokens += len(answer)
    rows = CometRows(events, tokenizer, model.config)
    assert (len(rows) < 10) == (model_type == "gpt2")
    assert perplexity(model, rows, batch_size=3) == pytest.approx(math.exp(total / tokens), rel=1e-4)
    assert model(**rows.collate(rows.rows)).loss.item() == pytest.approx(total / tokens, rel=1e-4)


def test_a_run_learns_inferences_and_leaves_a_comet_to_use_and_share(command, backbone, tmp_path):
    events, run = colour_events(300), tmp_path / "run"
    held_out = dict(list(events.items())[:10])
    files = ["--train_file", write_atomic(tmp_path / "all.csv", events)]
    files += ["--test_file", write_atomic(tmp_path / "test.csv", held_out)]
    flags = ["--backbone", backbone("gpt2", spread=0.05), "--learning_rate", 1e-2, "--num_train_epochs", 8]
    command("train", "--model", "comet", *files, *flags, "--output_dir", run, "--disable_tqdm", True)

    splits = json.loads((run / "run.json").read_text())["splits"]
    assert [split["events"] for split in splits.values()] == [261, 29, 10]
    scores = json.loads((run / "scores.json").read_text())["test"]
    assert scores["perplexity"] < 1.1
    assert scores["perplexity_before"] > 100

    (tmp_path / "staged").mkdir()
    assert not [name for name in stage(run, tmp_path / "staged") if "checkpoint" in name or name == "run.json"]
    model, tokenizer = (auto.from_pretrained(tmp_path / "staged") for auto in (AutoModelForCausalLM, AutoTokenizer))
    for event, known in held_out.items():
        assert {relation: [infer(model, tokenizer, event, relation)] for relation in known} == known
    assert len(load_comet(str(tmp_path / "staged"))[1]) == 5
    for path in (tmp_path / "staged").iterdir():
        assert str(Path(backbone("gpt2")).parent).encode() not in path.read_bytes()
    assert "| test | test.csv | 10 | 30 |" in (tmp_path / "staged/README.md").read_text()


HEADER = "event,xIntent,xEffect,xReact,oEffect,oReact"


def test_rows_of_one_event_are_joined_however_the_file_was_saved(tmp_path):
    clean = f'{HEADER}\nX wins,[],[],"[""proud"", ""glad""]",[],"[""none""]"\nX wins,[],[],"[""proud""]",[],[]\n'
    saved = "ATOMIC\n\nEvent;XINTENT;x_effect;xReact;oEffect;oReact\n"
    saved += 'X  wins ;;;"[""proud"","" glad""]";;"[""none"", """"]"\n;;;;;\n'
    for text, encoding in ((clean, "utf-8"), (saved, "utf-16")):
        (tmp_path / "a.csv").write_text(text, encoding=encoding)
        expected = {"X wins": [("xReact", "proud"), ("xReact", "glad"), ("oReact", "none")]}
        assert read_inferences(tmp_path / "a.csv") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speaker,text\nA,hi\n", "lacks the columns event, xIntent"),
        (f"{HEADER}\nX wins,[],[],proud,[],[]\n", "row 2, column 'xReact' must hold a JSON list"),
        (f'{HEADER}\n,[],[],"[""proud""]",[],[]\n', "row 2 has inferences but no event"),
        (f"{HEADER}\nX wins,[],[],[],[],[]\n", "no inferences"),
        (f"{HEADER},xReact\nX wins,[],[],[],[],[],[]\n", "two columns named xReact"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_inferences(tmp_path / "a.csv")


def test_mistakes_give_one_line(refusal, backbone, tmp_path):
    data = write_atomic(tmp_path / "a.csv", colour_events(5))
    flags = ["--model", "comet", "--backbone", backbone("gpt2"), "--train_file", data, "--output_dir", tmp_path / "run"]
    for extra, message in (
        (["--backbone", backbone("bert")], "use one of: gpt2, openai-gpt"),
        (["--lora_rank", 2], "leave out --lora_rank"),
        (["--test_file", data], "too few events"),
        (["--curriculum", "cc"], "emotion models only"),
    ):
        assert message in refusal("train", *flags, *extra)
