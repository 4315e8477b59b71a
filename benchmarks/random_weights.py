"""Times each family at its usual size on random weights, so that it needs no network. It uses a GPU if there is one."""

import argparse
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from machine import describe_machine, seconds
from transformers import AutoConfig, AutoModel

import compm
from compm.data.reading import read_chats
from compm.data.relations import RELATIONS
from compm.training.families.vocabulary import train_tokenizer

CHATS = Path(__file__).parents[1] / "corpus/written/support_shops.jsonl"


def pipelines(folder: Path, chats: list[compm.Conversation], layers: int) -> Iterator[tuple[str, Any]]:
    """On backbones of roberta-base's and GPT-2's shapes."""
    for model_type, positions in (("roberta", 514), ("gpt2", 1024)):
        tokenizer = train_tokenizer(chats, 30_000, lowercase=False)
        tokenizer.sep_token = tokenizer.eos_token
        tokenizer.add_tokens(list(RELATIONS))
        tokenizer.save_pretrained(folder / model_type)
        sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": positions, "num_hidden_layers": layers}
        config = AutoConfig.for_model(model_type, pad_token_id=0, bos_token_id=1, eos_token_id=2, **sizes)
        AutoModel.from_config(config).save_pretrained(folder / model_type)
    roberta, gpt2, labels = str(folder / "roberta"), str(folder / "gpt2"), ["anger", "joy", "neutral"]
    for name, model in (
        ("CoMPM", compm.CoMPMForTurnClassification.from_backbones(roberta, labels=labels)),
        ("COSMIC", compm.CosmicForTurnClassification.from_backbones(roberta, comet=gpt2, labels=labels)),
        ("GSN", compm.GSNForTurnClassification.from_backbones(roberta, labels=labels)),
    ):
        for precision in ("float32", "bfloat16"):
            yield f"{name}, {precision}: turns", compm.ConversationEmotionPipeline(model, precision=precision)
    for name, writer in (
        ("GSN", compm.GSNForResponseGeneration.from_backbones(roberta)),
        ("TransferTransfo", compm.TransferTransfoDoubleHeadsModel.from_backbones(gpt2)),
    ):
        yield (
            f"{name}: replies of 16 tokens",
            compm.ConversationResponsePipeline(writer, min_new_tokens=16, max_new_tokens=16),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100)
    parser.add_argument("--layers", type=int, default=12)
    arguments = parser.parse_args()
    everything = read_chats(CHATS).conversations
    chats = random.Random(0).choices(everything, k=arguments.conversations)
    print(describe_machine(torch.accelerator.current_accelerator(check_available=True)))
    with TemporaryDirectory() as folder:
        for title, pipeline in pipelines(Path(folder), everything, arguments.layers):
            count = sum(len(chat.turns) for chat in chats) if pipeline.conversation_task == "emotion" else len(chats)
            pipeline(chats[:2])  # warms up
            print(f"{title} a second: {count / seconds(partial(pipeline, chats)):,.1f}", flush=True)


if __name__ == "__main__":
    main()
