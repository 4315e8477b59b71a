"""Serves this model on Hugging Face Inference Endpoints. It keeps no state: send the whole conversation each time."""

from typing import Any

from transformers import pipeline


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.classify: Any = pipeline("text-classification", model=path, trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> list[Any]:
        """Turns get a prediction each. A string, as a widget sends, gets its last turn's labels, best first."""
        if "inputs" not in data:
            raise ValueError('send {"inputs": "Ana: Hi"} or {"inputs": [{"speaker": "Ana", "text": "Hi"}]}')
        predictions = self.classify(data["inputs"])
        if not isinstance(data["inputs"], str):
            return predictions
        scores = next((turn["scores"] for turn in reversed(predictions) if turn["scores"]), {})
        return [{"label": label, "score": scores[label]} for label in sorted(scores, key=lambda label: -scores[label])]
