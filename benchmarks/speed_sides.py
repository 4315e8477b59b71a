"""The models that `speed.py` compares."""

from collections.abc import Sequence
from typing import Any

import torch
from plain_loop import plain_turn_logits

from compm import CoMPMForTurnClassification, CoMPMProcessor, ConversationEmotionPipeline, Turn, emotion_pipeline
from compm.training.model_flags import BackboneSettings

PLAIN, PER_TURN, ONE_PASS = "plain loop", "per_turn", "one_pass"
LABELS = "abcdefg"


class Sides:
    """Time does not depend on the weights' values, so only `trained`, a `one_pass` model that is also scored, is."""

    def __init__(self, backbone: str | None, trained: str | None, device: torch.device) -> None:
        self.trained, self.backbone, self.device = trained, backbone or BackboneSettings.backbone, device
        self.pipelines: dict[str, Any] = {}

    def untrained(self, context_mode: str, labels: Sequence[str] = LABELS, **settings: Any) -> tuple[Any, Any]:
        model: Any = CoMPMForTurnClassification.from_backbones(
            self.backbone, labels=labels, context_mode=context_mode, **settings
        )
        return model.to(self.device), CoMPMProcessor.from_backbones(model.config)

    def pipeline(self, name: str) -> Any:
        """`name` is a context mode, for float32, or `one_pass` and a precision."""
        if name not in self.pipelines:
            mode, _, precision = name.partition(", ")
            if precision:
                model, processor = self.pipeline(mode).model, self.pipeline(mode).processor
            elif mode == ONE_PASS and self.trained:
                loaded = emotion_pipeline(self.trained, device=self.device)
                model, processor = loaded.model, loaded.processor
            else:
                model, processor = self.untrained(mode)
            self.pipelines[name] = ConversationEmotionPipeline(
                model, processor=processor, device=self.device, precision=precision or "float32"
            )
        return self.pipelines[name]

    def ours(self) -> list[str]:
        precisions = ["bfloat16", "int8"] if self.device.type == "cpu" else ["bfloat16"]
        return [PER_TURN, ONE_PASS, *(f"{ONE_PASS}, {precision}" for precision in precisions)]

    @torch.no_grad()
    def plain_turn(self, turns: Sequence[Turn]) -> None:
        plain_turn_logits(self.pipeline(PER_TURN).model, self.pipeline(PER_TURN).processor, turns).cpu()
