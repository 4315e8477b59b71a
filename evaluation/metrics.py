"""The scores as an `evaluate.Metric`, built directly so that nothing is downloaded."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from .scores import METRICS, MICRO_F1, MICRO_PLUS_MACRO_F1, classification_scores


class EmotionF1(evaluate.Metric):
    """Weighted and macro F1, accuracy, and micro F1 without neutral, for label ids that index `labels`."""

    def __init__(self, labels: Sequence[str], **kwargs: Any) -> None:
        self.labels = list(labels)
        super().__init__(**{"keep_in_memory": True, **kwargs})

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": datasets.Value("int64"), "references": datasets.Value("int64")})
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def _compute(self, *, predictions: Any = None, references: Any = None, **_: Any) -> dict[str, float]:
        scores = classification_scores(gold=list(references), predicted=list(predictions), labels=self.labels)
        result = {name: scores[name] for name in METRICS if name in scores}
        if MICRO_F1 in result:
            result[MICRO_PLUS_MACRO_F1] = result[MICRO_F1] + result["macro_f1"]
        return result
