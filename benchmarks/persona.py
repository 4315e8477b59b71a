"""Asks a reply model about its persona, and has an NLI model judge whether each reply agrees with it.

python benchmarks/persona.py [validation|test] [--model M] [--decoding default paper] [--one_chat] [--output F.jsonl]

`persona_questions/` holds invented personas of five sentences, each under a question that it answers. A language
model wrote them. Choose settings on `validation`.
"""

import argparse
import json
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import torch
from machine import describe_machine
from transformers import pipeline

from compm import ConversationResponsePipeline, response_pipeline
from compm.data.exchanges import ASSISTANT
from compm.models.base.decoding import seeded

JUDGE = "facebook/bart-large-mnli"
VERDICTS = {"entailment": "agree", "neutral": "neither", "contradiction": "contradict"}
# Replies whose verdicts are known, to show how far the judge can be trusted.
CONTROLS = {"the sentence itself": lambda sentence: sentence, "an evasion": lambda _: "Nice weather today."}

Persona = dict[str, str]


def ask(respond: ConversationResponsePipeline, personas: list[Persona], one_chat: bool, **settings: Any) -> list[str]:
    """The replies, persona by persona. Each question opens a chat or, with `one_chat`, follows the earlier ones."""
    chats = [{"persona": list(persona.values()), "turns": []} for persona in personas]
    rounds = []
    for questions in zip(*personas, strict=True):
        for chat, question in zip(chats, questions, strict=True):
            chat["turns"] = [*(chat["turns"] if one_chat else []), {"speaker": "user", "text": question}]
        rounds.append([reply["text"] for reply in respond(chats, speaker=ASSISTANT, **settings)])
        for chat, text in zip(chats, rounds[-1], strict=True):
            chat["turns"].append({"speaker": ASSISTANT, "text": text})
    return [text for replies in zip(*rounds, strict=True) for text in replies]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("split", nargs="?", choices=("validation", "test"), default="validation")
    parser.add_argument("--model")
    parser.add_argument("--decoding", nargs="+", default=["default", "paper"])
    parser.add_argument("--persona_focus", type=int, nargs="+", help="(default: the decoding's own)")
    parser.add_argument("--one_chat", action="store_true", help="asks a persona's five questions in one chat")
    parser.add_argument("--controls", action="store_true", help="also judges replies whose verdicts are known")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="gets every reply with its verdict")
    arguments = parser.parse_args()
    personas = json.loads((Path(__file__).parent / f"persona_questions/{arguments.split}.json").read_text("utf-8"))
    asked = [pair for persona in personas for pair in persona.items()]

    respond = response_pipeline(arguments.model)
    focuses = {f", focus {count}": {"persona_focus": count} for count in arguments.persona_focus or ()} or {"": {}}
    replies = {name: [say(sentence) for _, sentence in asked] for name, say in CONTROLS.items() if arguments.controls}
    for name, (title, focus) in product(arguments.decoding, focuses.items()):
        with seeded(arguments.seed, respond.device):
            decoding = None if name == "default" else name
            replies[name + title] = ask(respond, personas, arguments.one_chat, decoding=decoding, **focus)

    judge = pipeline("text-classification", JUDGE, dtype=torch.bfloat16, batch_size=10)
    print(f"{describe_machine(respond.device)}; {len(asked)} questions, judged by {JUDGE}")
    records = []
    for name, texts in replies.items():
        # The question is part of the premise, because "no, I don't" says nothing without it.
        pairs = [{"text": f"{q} {text}", "text_pair": fact} for (q, fact), text in zip(asked, texts, strict=True)]
        verdicts = [VERDICTS[verdict["label"]] for verdict in judge(pairs)]
        counts = Counter(verdicts)
        print(f"{name}: " + ", ".join(f"{counts[verdict] / len(asked):.1%} {verdict}" for verdict in VERDICTS.values()))
        records += [
            {"replies": name, "question": question, "sentence": sentence, "reply": text, "verdict": verdict}
            for (question, sentence), text, verdict in zip(asked, texts, verdicts, strict=True)
        ]
    if arguments.output:
        arguments.output.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


if __name__ == "__main__":
    main()
