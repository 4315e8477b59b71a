"""Serves this model on Hugging Face Inference Endpoints. It keeps no state: send the whole conversation each time."""

from typing import Any

from transformers import pipeline

# A caller cannot ask for more work, such as thousands of beams.
PARAMETERS = (
    "speaker",
    "reply_to",
    "persona",
    "candidates",
    "decoding",
    "seed",
    "max_new_tokens",
    "temperature",
    "top_p",
)


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.generate: Any = pipeline("text-generation", model=path, trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> Any:
        """Turns get `{"text", "score"}`. A string, as a widget sends, gets `[{"generated_text"}]`."""
        if "inputs" not in data:
            raise ValueError('send {"inputs": "Ana: Hi"} or {"inputs": [{"speaker": "Ana", "text": "Hi"}]}')
        parameters = data.get("parameters") or {}
        if unknown := sorted(set(parameters) - set(PARAMETERS)):
            raise ValueError(f"'{unknown[0]}' is not a parameter; use: {', '.join(PARAMETERS)}")
        call = self.generate if isinstance(data["inputs"], str) else self.generate.respond
        return call(data["inputs"], **parameters)
