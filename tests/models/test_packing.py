"""The CPU's own paths against the encoder's `forward` and torch's kernels."""

import threading

import pytest
import torch
from tiny import chat
from torch.nn import functional
from torch.testing import assert_close
from transformers import AutoModel

from compm.models.encoders import cpu_kernels, encoder_passes, packed_pass
from compm.models.encoders.backbones import BACKBONE_KINDS

CHATS = [chat(25), chat(1, seed=1), chat(5, speakers=2, seed=2, words=(20, 70)), chat(1, seed=1)]
PACKED_TYPES = [name for name, kind in BACKBONE_KINDS.items() if kind.turn_causal]
CPU = torch.device("cpu")


def with_gradients(output, weights):
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, torch.autograd.grad((output * direction).sum(), list(weights))


def rows_reaching(module):
    rows = []
    module.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[:-1].numel()))
    return rows


@pytest.mark.parametrize("model_type", PACKED_TYPES)
def test_packing_keeps_the_logits_and_the_gradients(build, monkeypatch, model_type):
    classify = build(model_type, memory="trained")
    model, inputs = classify.model.train(), classify.processor(CHATS)
    monkeypatch.setattr(packed_pass, "MAX_PACK_TOKENS", 100)
    monkeypatch.setattr(packed_pass, "QUERY_SPAN", 16)
    assert len(list(packed_pass.packs(inputs["attention_mask"]))) > 2
    packed = with_gradients(model(**inputs).logits, model.parameters())
    with torch.no_grad():
        assert_close(model(**inputs).logits, packed[0])
    monkeypatch.setattr(encoder_passes, "can_pack", lambda *_: False)
    assert_close(packed, with_gradients(model(**inputs).logits, model.parameters()), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("layers", [1, 2, 4])
def test_packing_averages_the_same_last_layers(build, backbone, layers):
    classify = build(memory_backbone=backbone("roberta", layers=3))
    encoder, inputs = classify.model.compm.memory_encoder, classify.processor(CHATS)
    ids, mask = inputs["memory_input_ids"], inputs["memory_attention_mask"]
    states = encoder(ids, mask, output_hidden_states=True).hidden_states[1:][-layers:]
    assert_close(encoder_passes.encode_cls(encoder, ids, mask, layers), torch.stack(states).mean(0)[:, 0])


def test_no_layer_computes_on_padding_or_on_what_nothing_reads(build):
    classify = build()
    parts, inputs = classify.model.compm, classify.processor(CHATS)
    layers = [*parts.context_encoder.encoder.layer, *parts.memory_encoder.encoder.layer]
    rows = [rows_reaching(layer.intermediate) for layer in layers]
    parts(**inputs)
    tokens = [int(inputs[name].sum()) for name in ("attention_mask", "target_mask", "memory_attention_mask")]
    assert list(map(sum, rows)) == [*tokens, len(inputs["memory_input_ids"])]


def test_gradient_checkpointing_still_recomputes(build):
    classify = build()
    model = classify.model.train()
    # The method was renamed within the supported range of transformers.
    getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)()
    rows = rows_reaching(model.compm.context_encoder.encoder.layer[0].intermediate)
    logits = model(**classify.processor(CHATS)).logits
    forward_rows = sum(rows)
    logits.sum().backward()
    assert sum(rows) == 2 * forward_rows > 0


@pytest.mark.parametrize(("backbone_rate", "attention_rate"), [(0.3, 0.0), (0.0, 0.3)])
def test_packing_keeps_each_dropout_and_recomputes_the_same_one(
    backbone, build, monkeypatch, backbone_rate, attention_rate
):
    folder = backbone("roberta", dropout=backbone_rate)
    classify = build(memory="trained", memory_backbone=folder, attention_dropout=attention_rate)
    encoder, inputs = classify.model.train().compm.memory_encoder, classify.processor(CHATS)

    def run(seed):
        torch.manual_seed(seed)
        vectors = encoder_passes.encode_cls(encoder, inputs["memory_input_ids"], inputs["memory_attention_mask"])
        return with_gradients(vectors, encoder.parameters())

    expected = run(0)
    assert not torch.allclose(run(1)[0], expected[0])
    monkeypatch.setattr(encoder_passes, "MAX_TOKENS_WITH_ACTIVATIONS", 0)
    assert_close(run(0), expected)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@pytest.mark.parametrize("shape", [(0,), (1,), (3, 5), (2, cpu_kernels.MIN_CONVOLUTION_ROWS)])
@pytest.mark.parametrize("biased", [True, False])
def test_linear_equals_torchs(monkeypatch, shape, biased):
    monkeypatch.setattr(cpu_kernels, "_ONEDNN_HAS_AVX512", True)
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(300, 400, bias=biased), torch.randn(*shape, 600)[..., ::2].requires_grad_()
    expected = with_gradients(layer(rows), [rows, *layer.parameters()])
    with cpu_kernels.cpu_kernels(layer, CPU), torch.profiler.profile() as profile:
        output = layer(rows)
    assert_close(with_gradients(output, [rows, *layer.parameters()]), expected, atol=2e-4, rtol=1e-4)
    assert any("mkldnn" in event.name or "conv" in event.name for event in profile.events()) == (rows.numel() > 0)


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(1001, 401)
    dropped = cpu_kernels.dropout(ones, rate)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.003)
    assert dropped.max() == pytest.approx(1 / (1 - rate), rel=1e-3)
    assert torch.equal(cpu_kernels.dropout(ones, rate, training=False), ones)


@pytest.mark.parametrize("halved", [False, True])
@pytest.mark.parametrize("kind", ["none", "boolean", "additive", "keys"])
def test_attention_equals_torchs(monkeypatch, halved, kind):
    monkeypatch.setattr(cpu_kernels, "ATTENTION_SPAN", 4)
    torch.manual_seed(0)
    parts = [torch.randn(2, 3, 11, 8, requires_grad=True) for _ in range(3)]
    seen = ((torch.rand(2, 1, 11, 11) < 0.2) | torch.eye(11, dtype=torch.bool)).tril()
    added = torch.where(seen, torch.randn(11, 11), torch.finfo(torch.float32).min)
    mask = {"none": None, "boolean": seen, "additive": added, "keys": seen[:, :, -1:]}[kind]
    expected = with_gradients(functional.scaled_dot_product_attention(*parts, mask, scale=0.3), parts)
    with torch.autocast("cpu", enabled=halved):
        output = cpu_kernels.attention(*parts, mask, scale=0.3).float()
    assert_close(with_gradients(output, parts), expected, atol=0.08 if halved else 1e-5, rtol=0)


@pytest.mark.parametrize("model_type", ["roberta", "modernbert"])
def test_checkpointed_layers_repeat_their_dropout(backbone, model_type):
    encoder = AutoModel.from_pretrained(backbone(model_type, dropout=0.3)).train()
    encoder.gradient_checkpointing_enable()
    ids, weight = torch.arange(10, 30)[None], encoder.get_input_embeddings().weight

    def gradient(encode):
        torch.manual_seed(0)
        return torch.autograd.grad(encode()[0, 0], weight)

    ours = gradient(lambda: encoder_passes.encode_row_means(encoder, ids, torch.ones_like(ids)))
    encoder.gradient_checkpointing_disable()
    assert_close(ours, gradient(lambda: encoder(ids).last_hidden_state.mean(1)))


def test_the_kernels_hold_only_inside_and_on_one_thread():
    draws = []

    def draw():
        torch.manual_seed(0)
        draws.append(functional.dropout(torch.ones(100), 0.5).tolist())

    draw()
    with cpu_kernels.cpu_kernels(torch.nn.Dropout(), CPU):
        draw()
        thread = threading.Thread(target=draw)
        thread.start()
        thread.join()
    draw()
    assert [values == draws[0] for values in draws] == [True, False, True, True]
