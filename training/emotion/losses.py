"""Class weights, and a supervised contrastive term. Neither depends on how a step is split into batches."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import TrainerCallback

from ...errors import InputError
from ..sources import as_odds

# The power of a label's count that its weight is.
BALANCING = {"balanced": -1.0, "sqrt": -0.5}

CONTRASTIVE_TEMPERATURE = 0.1
# Enough to hold a few dozen turns of a label that one turn in fifty has.
REMEMBERED_TURNS = 2048
_MEMORY_FILE = "contrastive_memory.safetensors"


class ClassWeights:
    """What `--class_weights` asks for: a way of balancing, or a weight for some labels."""

    def __init__(self, setting: str, labels: Sequence[str]) -> None:
        self.power = BALANCING.get(setting.strip().lower(), 0.0)
        try:
            given = {} if self.power else as_odds(setting)
        except InputError:
            raise InputError(
                f"--class_weights is '{setting}'; use {', '.join(BALANCING)}, or weights above 0 and up to 100 such "
                "as '{fear: 3, neutral: 0.5}'"
            ) from None
        if unknown := set(given) - set(labels):
            raise InputError(f"--class_weights names '{min(unknown)}', which is not one of: {', '.join(labels)}")
        self.given = torch.tensor([given.get(label, 1.0) for label in labels])

    def for_counts(self, counts: Tensor) -> Tensor:
        """A weight per label, given its number of training turns. The mean turn weighs 1, as it does without them."""
        weights = self.given * counts.clamp(min=1) ** self.power
        return weights * counts.sum() / (weights @ counts)


class ContrastiveTerm(TrainerCallback):
    """The supervised contrastive loss (Khosla et al., 2020) on the vectors that the classifier reads.

    A turn is contrasted with those of the latest steps, and not with those of its batch. A few conversations seldom
    hold two turns of a rare label, and which turns share a batch depends on the number of processes.
    """

    def __init__(self, classifier: nn.Module, weight: float) -> None:
        self.weight = weight
        self._steps: deque[tuple[Tensor, Tensor]] = deque()  # each step's unit vectors and label shares
        self._this_step: list[tuple[Tensor, Tensor]] = []
        self._read = torch.empty(0)
        classifier.register_forward_pre_hook(self._note_input)

    def turn_losses(self, labelled: Tensor, shares: Tensor) -> Tensor:
        """(turns, labels): what each `labelled` turn of the latest batch loses if it has that label."""
        with torch.autocast(shares.device.type, enabled=False):
            vectors = nn.functional.normalize(self._read[labelled].float(), dim=1)
            self._this_step.append((vectors.detach().cpu(), shares.cpu()))
            if not self._steps:
                return torch.zeros_like(shares)
            earlier, earlier_shares = (part.to(vectors.device) for part in _joined(self._steps))
            closeness = (vectors @ earlier.T / CONTRASTIVE_TEMPERATURE).log_softmax(1)
            return -self.weight * closeness @ nn.functional.normalize(earlier_shares, p=1, dim=0)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """Remembers the turns of all processes. Steps are forgotten whole, since their turns have no fixed order."""
        self._steps.append(_joined(gather_object(self._this_step)))
        self._this_step = []
        while len(self._steps) > 1 and sum(len(vectors) for vectors, _ in self._steps) > REMEMBERED_TURNS:
            self._steps.popleft()

    def save(self, checkpoint: Path) -> None:
        vectors, shares = _joined(self._steps)
        sizes = torch.tensor([len(own) for own, _ in self._steps])
        save_file({"vectors": vectors, "shares": shares, "sizes": sizes}, checkpoint / _MEMORY_FILE)

    def load(self, checkpoint: Path) -> None:
        if not (checkpoint / _MEMORY_FILE).is_file():
            raise InputError(f"{checkpoint} is of a run without --contrastive_weight")
        saved = load_file(checkpoint / _MEMORY_FILE)
        sizes = saved["sizes"].tolist()
        self._steps = deque(zip(saved["vectors"].split(sizes), saved["shares"].split(sizes), strict=True))

    def _note_input(self, classifier: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._read = inputs[0]


def _joined(parts: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    return torch.cat([vectors for vectors, _ in parts]), torch.cat([shares for _, shares in parts])
