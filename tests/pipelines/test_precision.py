import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from processes import python
from tiny import chat, probabilities, write_chats
from torch.testing import assert_close
from transformers import pipeline

from compm import ConversationEmotionPipeline, InputError, emotion_pipeline
from compm.models.encoders import int8_linear
from compm.models.encoders.backbones import BACKBONE_KINDS
from compm.models.encoders.encoder_passes import encode_cls
from compm.models.encoders.lower_precision import with_int8_encoders

CHAT = chat(20)


@pytest.fixture(scope="module")
def int8(checkpoint):
    return pipeline("conversation-emotion", model=str(checkpoint), precision="int8")


@pytest.mark.parametrize("model_type", [name for name, kind in BACKBONE_KINDS.items() if kind.bert_layers])
def test_the_int8_encoder_follows_the_backbone(build, model_type):
    classify = build(model_type)
    encoder, inputs = classify.model.compm.memory_encoder, classify.processor(CHAT)
    for name, weight in encoder.named_parameters():
        if "bias" in name or "LayerNorm" in name:  # these start as 0 and 1, which would hide their loss
            weight.add_(torch.randn_like(weight) * 0.3)
    ids, mask = inputs["memory_input_ids"], inputs["memory_attention_mask"]
    exact = encoder(ids, mask).last_hidden_state[:, 0]
    assert 0 < (encode_cls(with_int8_encoders(encoder), ids, mask) - exact).std() < 0.03 * exact.std()


@pytest.mark.parametrize("after_gelu", [False, True])
def test_a_tokens_int8_product_depends_on_no_other_token_or_on_the_processor(monkeypatch, after_gelu):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(64, 48), torch.randn(35, 64) * torch.logspace(-3, 2, 35)[:, None]
    rows = torch.nn.functional.gelu(rows) if after_gelu else rows
    int8 = int8_linear.Int8Linear(layer.weight, layer.bias, after_gelu=after_gelu)
    together = int8(rows)
    assert ((together - layer(rows)).abs().amax(1) < 0.02 * rows.abs().amax(1).clamp(min=0.5)).all()
    assert_close(torch.cat([int8(row[None]) for row in rows]), together)
    monkeypatch.setattr(int8_linear, "_HAS_INT8_PRODUCT", False)
    assert_close(int8(rows), together)


@pytest.mark.parametrize("count", [0, 1, 32, 33, 1001])
def test_gelu_in_blocks_reaches_every_row_once(count):
    rows = torch.randn(count, 8, generator=torch.Generator().manual_seed(0))
    assert_close(int8_linear.InPlaceGELU()(rows.clone()), torch.nn.functional.gelu(rows))


def test_a_wide_channel_leaves_the_others_their_levels():
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(64, 48), torch.randn(50, 64)
    rows[:, 3] = 60 + 5 * rows[:, 3]
    plain, smoothed = (
        (int8_linear.Int8Linear(layer.weight, layer.bias, sample)(rows) - layer(rows)).std() for sample in (None, rows)
    )
    assert smoothed < plain / 4


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_stream_in_lower_precision_keeps_half_the_keys_and_values(build, precision):
    exact = build(memory="none")
    lower = ConversationEmotionPipeline(exact.model, processor=exact.processor, precision=precision, device="cpu")
    streams = [classify.stream(CHAT) for classify in (exact, lower)]
    for stream in streams:
        stream.add("A", "ok")
    assert streams[0].nbytes == 2 * streams[1].nbytes > 0


def test_saving_an_int8_pipeline_keeps_the_exact_weights(int8, classify, tmp_path):
    int8.save_pretrained(tmp_path)
    assert not torch.equal(probabilities(int8(CHAT)), probabilities(classify(CHAT)))
    assert_close(probabilities(emotion_pipeline(tmp_path, device="cpu")(CHAT)), probabilities(classify(CHAT)))


def test_a_model_in_half_precision_runs_in_int8_and_stays_as_it_is(build):
    classify = build()
    exact, half = probabilities(classify(CHAT)), classify.model.half()
    int8 = ConversationEmotionPipeline(half, processor=classify.processor, precision="int8")
    assert_close(probabilities(int8(CHAT)), exact, atol=0.1, rtol=0)
    assert {weight.dtype for weight in half.parameters()} == {torch.float16}


def test_a_lower_dtype_leaves_rotary_frequencies_exact(build):
    exact = build("modernbert", context_mode="per_turn", memory="none")
    frequencies = [buffer.clone() for buffer in exact.model.buffers()]
    half = ConversationEmotionPipeline(exact.model, processor=exact.processor, dtype="bfloat16", device="cpu")
    assert frequencies
    assert half.model.dtype == torch.bfloat16
    assert_close(list(half.model.buffers()), frequencies, atol=0, rtol=0)


def test_threads_can_share_an_int8_pipeline(int8):
    def label(seed):
        turns, live = chat(12, seed=seed), int8.stream()
        return probabilities([*int8(turns), *(live.add(turn["speaker"], turn["text"]) for turn in turns)])

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(label, range(8))), list(map(label, range(8))))


def test_the_commands_take_a_precision(command, refusal, int8, checkpoint, reply_checkpoint, tmp_path):
    source = write_chats(tmp_path / "chats.jsonl", [CHAT])
    rows = csv.DictReader(io.StringIO(command("predict", source, "--model", checkpoint, "--precision", "int8")))
    assert [float(row["confidence"]) for row in rows] == pytest.approx([t["score"] for t in int8(CHAT)], abs=1e-4)
    exact, lower = (
        json.loads(command("evaluate", source, "--model", checkpoint, "--json", *flags))["calibration"]["error_after"]
        for flags in ((), ("--precision", "int8"))
    )
    assert exact != lower
    assert "int8 is for emotion models" in refusal(
        "evaluate", source, "--model", reply_checkpoint, "--precision", "int8"
    )


def test_what_cannot_run_is_refused_with_its_remedy(checkpoint):
    with pytest.raises(InputError, match="float32, bfloat16, int8"):
        emotion_pipeline(checkpoint, precision="int4")
    with pytest.raises(InputError, match="runs on the CPU"):
        emotion_pipeline(checkpoint, precision="int8", device="meta")


def test_int8_works_from_a_checkpoints_own_code(checkpoint, int8, tmp_path):
    program = (
        "import sys; sys.modules['compm'] = None; from transformers import pipeline;"
        "classify = pipeline('conversation-emotion', model=sys.argv[1], trust_remote_code=True, precision='int8');"
        "print(classify('A: it broke')[0]['score'])"
    )
    printed = python(program, checkpoint, cwd=tmp_path, HF_MODULES_CACHE=tmp_path / "modules")
    assert float(printed) == pytest.approx(int8("A: it broke")[0]["score"], abs=1e-5)
