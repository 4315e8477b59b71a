"""A model's BERT-shaped encoders in 8-bit integers, run by OpenVINO."""

import copy
import importlib
import sys
import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from ...errors import InputError
from .attention_masks import additive_mask
from .backbones import BACKBONE_KINDS

# Each token's activations get a scale per this many values, which confines RoBERTa's few huge ones.
ACTIVATION_GROUP = 128
_SERVED = [name for name, kind in BACKBONE_KINDS.items() if kind.turn_causal]


def with_int8_encoders(model: Any) -> Any:
    """A second model that shares all other weights with `model`, which stays as it is."""
    replaced: dict[int, Any] = {id(part): Int8Encoder(part) for part in model.modules() if _is_served(part)}
    if not replaced:
        raise InputError(f"precision 'int8' needs a backbone with GELU, of one of these types: {', '.join(_SERVED)}")
    shared = {id(weight): nn.Parameter(weight.detach().float(), requires_grad=False) for weight in model.parameters()}
    return copy.deepcopy(model, shared | replaced)


def _is_served(part: nn.Module) -> bool:
    return isinstance(part, PreTrainedModel) and part.config.model_type in _SERVED and part.config.hidden_act == "gelu"


def import_openvino() -> Any:
    """Imports OpenVINO with its telemetry package hidden, so that it reports to no analytics service."""
    hidden = "openvino_telemetry" not in sys.modules
    if hidden:
        sys.modules["openvino_telemetry"] = None  # pyright: ignore[reportArgumentType]
    try:
        # By name, or transformers would demand it of everyone who loads a checkpoint's code.
        return importlib.import_module("openvino")
    except ImportError:
        raise InputError("precision 'int8' needs OpenVINO; run: pip install openvino") from None
    finally:
        if hidden:
            del sys.modules["openvino_telemetry"]


class Int8Encoder(nn.Module):
    """Answers the calls that `encoder_passes` makes of an encoder. The embeddings stay in torch."""

    dtype = torch.float32

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        import_openvino()
        self.source, self.config = encoder, encoder.config
        self._compiled: dict[tuple[bool, bool], Any] = {}
        self._lock = threading.Lock()
        self.eval()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        position_ids: Tensor | None = None,
        cache: Cache | None = None,
        use_cache: bool = False,
        output_hidden_states: bool = False,
    ) -> BaseModelOutput:
        embedded = self.source.embeddings(input_ids=input_ids, position_ids=position_ids)
        embedded = getattr(self.source, "embeddings_project", nn.Identity())(embedded)
        if attention_mask.dim() == 2:
            attention_mask = additive_mask(attention_mask.bool(), self.dtype)[:, None, None]
        inputs = [embedded, attention_mask, *([] if cache is None else self._past(cache, len(input_ids)))]
        # A request of its own makes the call safe under threads.
        request = self._graph(cache is not None, output_hidden_states).create_infer_request()
        results = request.infer([tensor.detach().float().contiguous().numpy() for tensor in inputs], share_inputs=True)
        outputs: list[Any] = [torch.from_numpy(result) for result in results.values()]
        if cache is not None:
            for depth in range(self.config.num_hidden_layers):
                cache.update(outputs.pop(0), outputs.pop(0), depth)
        return BaseModelOutput(outputs[-1], (embedded, *outputs) if output_hidden_states else None)

    def _past(self, cache: Any, rows: int) -> list[Tensor]:
        if cache.get_seq_length():
            return [past for layer in cache.layers for past in (layer.keys, layer.values)]
        heads = self.config.num_attention_heads
        return [torch.zeros(rows, heads, 0, self.config.hidden_size // heads)] * 2 * self.config.num_hidden_layers

    def _graph(self, cached: bool, every_layer: bool) -> Any:
        with self._lock:
            if (cached, every_layer) not in self._compiled:
                settings = {
                    "INFERENCE_PRECISION_HINT": "f32",
                    "DYNAMIC_QUANTIZATION_GROUP_SIZE": ACTIVATION_GROUP,
                    "INFERENCE_NUM_THREADS": torch.get_num_threads(),
                    "ENABLE_CPU_PINNING": False,  # or several processes would crowd onto the same cores
                }
                graph = _GraphBuilder(self.config).build(self.source.encoder.layer, cached, every_layer)
                self._compiled[cached, every_layer] = import_openvino().Core().compile_model(graph, "CPU", settings)
            return self._compiled[cached, every_layer]


class _GraphBuilder:
    """Writes the layers as OpenVINO operations. Exporting and converting them takes ten times as long."""

    def __init__(self, config: Any) -> None:
        self.openvino = import_openvino()
        self.ops = self.openvino.opset13
        self.width, self.heads = config.hidden_size, config.num_attention_heads

    def build(self, layers: Any, cached: bool, every_layer: bool) -> Any:
        """Takes states, a mask and any past keys and values. Gives any new keys and values, then states."""
        ops = self.ops
        inputs = [ops.parameter([-1, -1, self.width], np.float32), ops.parameter([-1, 1, -1, -1], np.float32)]
        (states, mask), new, layer_states = inputs, [], []
        for layer in layers:
            attention = layer.attention.self
            query, *memory = (self.by_head(part, states) for part in (attention.query, attention.key, attention.value))
            if cached:
                past = [ops.parameter([-1, self.heads, -1, self.width // self.heads], np.float32) for _ in memory]
                inputs, new = inputs + past, new + memory
                memory = [ops.concat(list(pair), 2) for pair in zip(past, memory, strict=True)]
            attended = ops.transpose(ops.scaled_dot_product_attention(query, *memory, mask), np.array([0, 2, 1, 3]))
            attended = ops.reshape(attended, np.array([0, 0, self.width]), special_zero=True)
            states = self.add_and_normalise(layer.attention.output, attended, states)
            widened = ops.gelu(self.linear(layer.intermediate.dense, states), "erf")
            states = self.add_and_normalise(layer.output, widened, states)
            layer_states.append(states)
        return self.openvino.Model(new + (layer_states if every_layer else [states]), inputs)

    def by_head(self, layer: nn.Linear, states: Any) -> Any:
        shape = np.array([0, 0, self.heads, self.width // self.heads])
        split = self.ops.reshape(self.linear(layer, states), shape, special_zero=True)
        return self.ops.transpose(split, np.array([0, 2, 1, 3]))

    def add_and_normalise(self, block: Any, values: Any, residual: Any) -> Any:
        ops, norm = self.ops, block.LayerNorm
        summed = ops.add(self.linear(block.dense, values), residual)
        normalised = ops.mvn(summed, np.array([-1]), True, norm.eps, "inside_sqrt")
        return ops.add(ops.multiply(normalised, self.vector(norm.weight)), self.vector(norm.bias))

    def linear(self, layer: nn.Linear, states: Any) -> Any:
        """A linear layer as OpenVINO multiplies it in int8: unsigned, with a zero point and a scale per output."""
        ops, weight = self.ops, layer.weight.detach().float()
        low = weight.amin(1, keepdim=True).clamp(max=0)
        scale = ((weight.amax(1, keepdim=True).clamp(min=0) - low) / 255).clamp(min=1e-12)
        zero = (-low / scale).round()
        levels = (weight / scale).round_().add_(zero).clamp_(0, 255)
        stored = (ops.convert(ops.constant(part.to(torch.uint8).numpy()), np.float32) for part in (levels, zero))
        restored = ops.multiply(ops.subtract(*stored), ops.constant(scale.numpy()))
        return ops.add(ops.matmul(states, restored, False, True), self.vector(layer.bias))

    def vector(self, values: Tensor) -> Any:
        return self.ops.constant(values.detach().float()[None, None].numpy())
