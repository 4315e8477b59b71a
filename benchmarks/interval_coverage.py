"""How often the 95% intervals hold the truth, on simulated models whose true scores are known."""

import argparse
from collections import Counter

import numpy as np

from compm import Conversation, Turn
from compm.evaluation.comparison import Comparison
from compm.evaluation.intervals import report_with_intervals
from compm.evaluation.scores import WEIGHTED_F1, LabelledTurns, classification_scores

SHARES = {"neutral": 0.48, "joy": 0.2, "anger": 0.17, "sadness": 0.12, "fear": 0.03}
LABELS, TURNS = list(SHARES), 10
SKILLS, SEED_SPREAD = (0.4, 0.5), 0.03


def answers(random: np.random.Generator, chats: int, skills: list[float]) -> list[np.ndarray]:
    """The gold labels, and each model's. Some conversations and turns are hard for all."""
    shape = (chats, TURNS)
    gold = random.choice(len(LABELS), shape, p=list(SHARES.values()))
    guess = random.choice(len(LABELS), shape, p=list(SHARES.values()))
    difficulty = random.normal(0, 0.6, (chats, 1)) + random.normal(0, 0.8, shape)
    own = (random.normal(0, 0.2, (chats, 1)) + random.normal(0, 0.4, shape) for _ in skills)
    return [gold, *(np.where(difficulty + luck < skill, gold, guess) for skill, luck in zip(skills, own, strict=True))]


def coverage(chats: int, trials: int) -> dict[str, float]:
    random, held = np.random.default_rng(chats), Counter()
    gold, *predicted = (own.ravel() for own in answers(random, 200_000, list(SKILLS)))
    first, second = (classification_scores(gold=gold, predicted=own, labels=LABELS) for own in predicted)
    gain, fear = second[WEIGHTED_F1] - first[WEIGHTED_F1], first["per_class"]["fear"]["f1"]
    for _ in range(trials):
        gold, *predicted = answers(random, chats, [*SKILLS, *random.normal(np.repeat(SKILLS, 3), SEED_SPREAD)])
        conversations = [Conversation(tuple(Turn("A", "ok", LABELS[label]) for label in row)) for row in gold]
        runs = [LabelledTurns(conversations, np.eye(len(LABELS))[own], LABELS) for own in predicted]
        report = report_with_intervals(runs[0], WEIGHTED_F1, 1)
        cases = {
            "weighted F1": (first[WEIGHTED_F1], report["interval"]),
            "a rare label's F1": (fear, report["per_class"]["fear"]["interval"] or (0, 1)),
            "difference": (gain, Comparison(runs[:1], runs[1:2]).report(WEIGHTED_F1)["interval"]),
            "difference, three seeds": (gain, Comparison(runs[2:5], runs[5:]).report(WEIGHTED_F1)["interval"]),
        }
        held.update({name: int(low <= truth <= high) for name, (truth, (low, high)) in cases.items()})
    return {name: count / trials for name, count in held.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, nargs="+", default=[5, 30, 280])
    parser.add_argument("--trials", type=int, default=300)
    arguments = parser.parse_args()
    for count in arguments.conversations:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in coverage(count, arguments.trials).items())
        print(f"{count} conversations: {shares}", flush=True)
