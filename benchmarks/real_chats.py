"""Scores an emotion model with the bundled models' seven labels on real chats, on MELD and on emoji.

CORPORA holds maia/, emotionpush/, meld/ and, for --languages, brighter/. Choose on --split validation; score test once.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from real_chat_sets import UPSET, read_emotionpush, read_maia
from sklearn.metrics import f1_score, roc_auc_score

from compm import Conversation, ConversationEmotionPipeline, emotion_pipeline
from compm.data.corpora.brighter import EMOTIONS
from compm.data.reading import read_chats
from compm.evaluation.scores import MICRO_F1, WEIGHTED_F1, LabelledTurns

NEGATIVE = ("anger", "disgust", "fear", "sadness")
BRIGHTER_SAMPLE = 500

Rows = Iterator[tuple[str, float]]


def english_rows(classify: ConversationEmotionPipeline, corpora: Path, split: str) -> Rows:
    def score(chats: Sequence[Conversation], metric: str) -> float:
        return LabelledTurns(chats, classify.logits(chats), classify.labels).report(metric, 1)[metric]

    def meld(part: str) -> list[Conversation]:
        return read_chats(corpora / f"meld/{part}_sent_emo.csv", labelled=True).conversations

    part = "test" if split == "test" else "dev"
    yield from maia_rows(classify, read_maia(corpora / "maia", split), "MAIA")
    pushed = read_emotionpush(corpora / f"emotionpush/emotionpush.{part}.json")
    yield "EmotionPush: micro F1 without neutral", score(pushed, MICRO_F1)
    validation = score(meld("dev"), WEIGHTED_F1)
    yield "MELD: weighted F1", score(meld("test"), WEIGHTED_F1) if split == "test" else validation
    yield "MELD validation as typed: points lost", validation - score(list(map(as_typed, meld("dev"))), WEIGHTED_F1)
    lines = read_chats(Path(__file__).with_name("emoji_lines") / f"{split}.csv", labelled=True).conversations
    yield "Lines whose emotion only an emoji carries: right", score(lines, "accuracy")


def language_rows(classify: ConversationEmotionPipeline, corpora: Path, split: str) -> Rows:
    """BRIGHTER's messages may have several emotions, and the model names one."""
    yield from maia_rows(classify, read_maia(corpora / "maia", split, english=False), "MAIA in German and Portuguese")
    for path in sorted(corpora.glob(f"brighter/{'test' if split == 'test' else 'dev'}/*.csv")):
        chats = read_chats(path, labelled=True).conversations
        chats = random.Random(0).sample(chats, min(BRIGHTER_SAMPLE, len(chats)))
        gold = [[emotion in chat.turns[0].label_shares for emotion in EMOTIONS] for chat in chats]
        named = [[turns[0]["label"] == emotion for emotion in EMOTIONS] for turns in classify(chats)]
        yield f"BRIGHTER {path.stem}: macro F1", float(f1_score(gold, named, average="macro"))


def maia_rows(classify: ConversationEmotionPipeline, chats: Sequence[Conversation], title: str) -> Rows:
    labels = np.array([turn.label or "" for chat in chats for turn in chat.turns])
    probabilities = torch.cat(list(classify.logits(chats))).softmax(1).numpy()[labels != ""]
    upset, negative = labels[labels != ""] == UPSET, np.isin(classify.labels, NEGATIVE)
    flagged = negative[probabilities.argmax(1)]
    yield f"{title}: F1 for upset customers, from the label", float(f1_score(upset, flagged))
    yield f"{title}: calm turns flagged", flagged[~upset].mean()
    yield f"{title}: AUC of negativity", float(roc_auc_score(upset, probabilities @ negative))


def as_typed(chat: Conversation) -> Conversation:
    """In lower case, and without any full stop, comma or exclamation mark."""
    marks = str.maketrans("", "", ".,!")
    return replace(chat, turns=tuple(replace(turn, text=turn.text.lower().translate(marks)) for turn in chat.turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA")
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    parser.add_argument("--languages", action="store_true", help="score the other languages in place of English")
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    classify = emotion_pipeline(arguments.model, precision=arguments.precision)
    rows = (language_rows if arguments.languages else english_rows)(classify, arguments.corpora, arguments.split)
    print(f"| {arguments.split} | {arguments.model} |\n|---|---|")
    for title, fraction in rows:
        print(f"| {title} | {100 * fraction:.1f} |", flush=True)


if __name__ == "__main__":
    main()
