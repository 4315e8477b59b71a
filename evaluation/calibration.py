"""Temperature scaling, so that a confidence of 0.8 is right about 80% of the time."""

import numpy as np
import torch

BINS = 15
_TEMPERATURES = np.geomspace(0.25, 16, 601)


def fit_temperature(*, logits: np.ndarray, gold: np.ndarray) -> float:
    """The divisor of the logits that makes the gold labels likeliest."""
    if (logits.argmax(1) == gold).all():
        return 1.0  # with no mistake to learn from, the fit would claim certainty everywhere
    scores, targets = torch.as_tensor(logits), torch.as_tensor(gold)
    losses = [torch.nn.functional.cross_entropy(scores / t, targets).item() for t in _TEMPERATURES]
    return round(float(_TEMPERATURES[np.argmin(losses)]), 4)


def calibration_error(*, logits: np.ndarray, gold: np.ndarray) -> float:
    """The mean gap between the top label's confidence and its accuracy, over bins of equal width."""
    confidence = torch.as_tensor(logits).softmax(1).numpy().max(1)
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    gaps = np.bincount(bins, weights=confidence - (logits.argmax(1) == gold))
    return float(np.abs(gaps).sum() / len(gold))
