"""Context-free classifiers on ONNX Runtime, at their best: the peers of `peers.py`."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

LABELS = 7


class Peer:
    """A classifier on a backbone. Its head is untrained, since time does not depend on the weights' values."""

    def __init__(self, backbone: str, precision: str, folder: Path) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(backbone)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Spinning threads would slow whatever is timed next. They still spin within a call.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(exported(backbone, precision, folder), options)

    def __call__(self, texts: Sequence[str], batch_size: int) -> np.ndarray:
        """The logits, from batches of texts sorted by their number of tokens."""
        rows = self.tokenizer(list(texts), truncation=True, return_attention_mask=False)["input_ids"]
        order = np.argsort([len(row) for row in rows])
        logits = np.empty((len(rows), LABELS), dtype=np.float32)
        for start in range(0, len(rows), batch_size):
            batch = order[start : start + batch_size]
            ids = np.full((len(batch), len(rows[batch[-1]])), self.tokenizer.pad_token_id)
            for padded, index in zip(ids, batch, strict=True):
                padded[: len(rows[index])] = rows[index]
            mask = (ids != self.tokenizer.pad_token_id).astype(np.int64)
            logits[batch] = np.asarray(self.session.run(None, {"input_ids": ids, "attention_mask": mask})[0])
        return logits


def exported(backbone: str, precision: str, folder: Path) -> Path:
    """The model after the runtime's transformer optimiser and, for int8, its dynamic quantisation."""
    fused, quantised = (folder / f"{backbone.replace('/', '--')}-{name}.onnx" for name in ("float32", "int8"))
    if not quantised.exists():
        config = AutoConfig.from_pretrained(backbone)
        logging.disable(logging.WARNING)
        _export(backbone, fused)
        optimised = optimize_model(str(fused), "bert", config.num_attention_heads, config.hidden_size)
        if (found := optimised.get_fused_operator_statistics())["Attention"] != config.num_hidden_layers:
            raise RuntimeError(f"the optimiser left attention unfused, so the peer is not at its best: {found}")
        optimised.save_model_to_file(str(fused))
        types = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(fused, quantised, weight_type=QuantType.QInt8, extra_options=types)
    return {"float32": fused, "int8": quantised}[precision]


def _export(backbone: str, path: Path) -> None:
    model = AutoModelForSequenceClassification.from_pretrained(
        backbone, num_labels=LABELS, attn_implementation="eager", use_safetensors=True
    )
    ids, names = torch.full((2, 8), 5), ["input_ids", "attention_mask"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Fusable(model).eval(),
            (ids, torch.ones_like(ids)),
            path,
            input_names=names,
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
            opset_version=17,
            dynamo=False,
        )


class _Fusable(torch.nn.Module):
    """Spells the mask and the attention as the optimiser expects them; it does not know transformers 5's spelling."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        mask = (1.0 - attention_mask[:, None, None].float()) * -10000.0
        states = self.model.base_model.embeddings(input_ids=input_ids)
        for layer in self.model.base_model.encoder.layer:
            own, shape = layer.attention.self, states.shape[:2]
            heads = (*shape, own.num_attention_heads, own.attention_head_size)
            query, key, value = (
                part(states).view(heads).permute(0, 2, 1, 3) for part in (own.query, own.key, own.value)
            )
            weights = (query @ key.transpose(-1, -2) / own.attention_head_size**0.5 + mask).softmax(-1)
            states = layer.attention.output(
                (weights @ value).permute(0, 2, 1, 3).reshape(*shape, own.all_head_size), states
            )
            states = layer.output(layer.intermediate(states), states)
        return self.model.classifier(states)
