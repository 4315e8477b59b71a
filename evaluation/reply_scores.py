"""Scores of written replies against the true ones. The two are keyword-only, so they cannot be swapped."""

import re
import shutil
import string
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

from ..errors import InputError
from .scores import percent

REPLY_SCORE_NAMES = {
    "perplexity": "Perplexity per token",
    "hits_at_1": "Hits@1",
    "f1": "F1",
    **{f"bleu_{order}": f"BLEU-{order}" for order in (1, 2, 3, 4)},
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "distinct_1": "Distinct-1",
    "distinct_2": "Distinct-2",
    "commonest_reply": "Commonest reply",
}
BLEU_ORDER = 4
ROUGE_BETA = 1.2  # the GSN benchmark's weight on recall

_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation, " "))
# 13a would leave a Chinese or Japanese sentence as one word.
_UNSPACED = re.compile(r"([\u3001-\u30ff\u3400-\u9fff\uff01-\uff5e])")


def shown_score(name: str, score: float) -> str:
    if name in ("hits_at_1", "f1", "commonest_reply"):
        return percent(score)
    return f"{score:.1f}" if name == "perplexity" else f"{100 * score:.2f}"


def describe_scorers() -> dict[str, str]:
    """Names each score's scorer and version. A missing library is refused here, before any reply is written."""
    if not (find_spec("sacrebleu") and find_spec("rouge_score")):
        raise InputError(
            'scoring replies needs sacrebleu and rouge-score; in a clone of the project, run: pip install ".[train]"'
        )
    scorers = {
        "tokens": "lower case, sacrebleu's 13a, and a token per Chinese or Japanese character",
        "f1": "ConvAI2's word overlap, as in ParlAI",
        "bleu": f"sacrebleu {version('sacrebleu')}, corpus level, unsmoothed",
        "rouge_l": f"rouge-score {version('rouge-score')}, mean F with beta {ROUGE_BETA}",
        "distinct": f"nltk {version('nltk')} n-grams, different over all",
    }
    return scorers | ({"meteor": f"pycocoevalcap {version('pycocoevalcap')}, METEOR 1.5"} if _has_meteor() else {})


def text_scores(*, written: Sequence[str], true: Sequence[str]) -> dict[str, float]:
    """Fractions, over the whole corpus."""
    from nltk.util import ngrams

    scores = overlap_scores(overlap_counts(written=written, true=true).sum(0))
    written, true = _tokenized(written), _tokenized(true)
    if _has_meteor():
        from pycocoevalcap.meteor.meteor import Meteor  # pyright: ignore[reportMissingImports]

        # The scorer's protocol separates its fields with bars.
        keyed = [{index: [text.replace("|", "/")] for index, text in enumerate(texts)} for texts in (true, written)]
        scores["meteor"] = Meteor().compute_score(*keyed)[0]
    for order in (1, 2):
        grams = [gram for text in written for gram in ngrams(text.split(), order)]
        scores[f"distinct_{order}"] = len(set(grams)) / max(len(grams), 1)
    return scores | {"commonest_reply": max(Counter(written).values()) / len(written)}


def overlap_counts(*, written: Sequence[str], true: Sequence[str]) -> np.ndarray:
    """A row per reply. The sum of any rows gives their `overlap_scores`."""
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu.metrics.bleu import BLEU

    bleu = BLEU(tokenize="none", max_ngram_order=BLEU_ORDER, force=True)
    rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=str.split))  # its own drops non-ASCII letters
    rows = []
    for w, t, w_tokens, t_tokens in zip(written, true, _tokenized(written), _tokenized(true), strict=True):
        overlap = rouge.score(target=t_tokens, prediction=w_tokens)["rougeL"]
        f_scores = convai2_f1(written=w, true=t), _f_score(overlap.precision, overlap.recall, ROUGE_BETA)
        grams = bleu.corpus_score([w_tokens], [[t_tokens]])
        rows.append([1, *f_scores, grams.sys_len, grams.ref_len, *grams.counts, *grams.totals])
    return np.array(rows, dtype=float)


def overlap_scores(counts: np.ndarray) -> dict[str, float]:
    """F1, BLEU and ROUGE-L, from a sum of the rows of `overlap_counts`."""
    from sacrebleu.metrics.bleu import BLEU

    replies, f1, rouge_l = counts[:3].tolist()
    written_length, true_length, *grams = map(round, counts[3:].tolist())
    scores = {"f1": f1 / replies}
    for order in range(1, BLEU_ORDER + 1):
        matched, written = grams[:order], grams[BLEU_ORDER : BLEU_ORDER + order]
        bleu = BLEU.compute_bleu(matched, written, written_length, true_length, "none", max_ngram_order=order)
        scores[f"bleu_{order}"] = bleu.score / 100
    return scores | {"rouge_l": rouge_l / replies}


def convai2_f1(*, written: str, true: str) -> float:
    written_words, true_words = (
        Counter(word for word in text.lower().translate(_PUNCTUATION).split() if word not in ("a", "an", "the"))
        for text in (written, true)
    )
    shared = (written_words & true_words).total()
    return _f_score(shared / written_words.total(), shared / true_words.total(), 1) if shared else 0.0


def _tokenized(texts: Sequence[str]) -> list[str]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    tokenize = Tokenizer13a()
    return [tokenize(_UNSPACED.sub(r" \1 ", text.lower())) for text in texts]


def _f_score(precision: float, recall: float, beta: float) -> float:
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision) if precision else 0.0


def _has_meteor() -> bool:
    return bool(find_spec("pycocoevalcap") and shutil.which("java"))
