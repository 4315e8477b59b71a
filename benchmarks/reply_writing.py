"""Times writing a reply, one a call, against transformers' `generate` on the bare backbone with the same settings.

python benchmarks/reply_writing.py PERSONACHAT_FILE [--model M | --backbone B] [--decoding D]

Both sides get the same persona and history, and must write the same number of tokens. Ours is the whole call:
tokenising, any choice of persona sentences, writing, re-ranking and scoring. `--backbone` times an untrained model.
"""

import argparse
import random
import statistics
from collections import defaultdict
from functools import partial

import torch
from machine import describe_machine, seconds
from transformers import AutoModelForCausalLM

from compm import ConversationResponsePipeline, TransferTransfoDoubleHeadsModel, response_pipeline
from compm.data.exchanges import Exchange, exchanges_in
from compm.data.reading import read_chats
from compm.models.base.decoding import PAPER_DECODING, generation_settings

BASELINE = "transformers' generate"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--model")
    parser.add_argument("--backbone")
    parser.add_argument("--decoding")
    parser.add_argument("--replies", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=16)
    arguments = parser.parse_args()
    everything = [e for chat in read_chats(arguments.file, linked=True).conversations for e in exchanges_in(chat)]
    exchanges = random.Random(0).sample(everything, arguments.replies)
    if arguments.backbone:
        respond = ConversationResponsePipeline(TransferTransfoDoubleHeadsModel.from_backbones(arguments.backbone))
    else:
        respond = response_pipeline(arguments.model)
    model = respond.model
    # The same architecture and kernels; what its weights are changes no timing.
    backbone = AutoModelForCausalLM.from_config(model.config.backbone_config).eval().to(respond.device)

    length = {"min_new_tokens": arguments.tokens, "max_new_tokens": arguments.tokens}
    settings = generation_settings(model, arguments.decoding, length)
    same = {name: settings.get(name, getattr(model.generation_config, name)) for name in (*PAPER_DECODING, *length)}
    prompts = {id(exchange): respond.preprocess([exchange]).to(respond.device)["input_ids"] for exchange in exchanges}

    def plain(exchange: Exchange) -> None:
        ids = prompts[id(exchange)] % model.config.first_marker_id  # a word in each marker's place
        backbone.generate(input_ids=ids, attention_mask=torch.ones_like(ids), pad_token_id=0, **same)

    def ours(exchange: Exchange, **more: int) -> None:
        next(respond.write([exchange], arguments.decoding, **length, **more))

    sides = {BASELINE: plain, "compm": ours}
    if settings["persona_focus"]:
        sides["compm, from the whole persona"] = partial(ours, persona_focus=0)
    times = defaultdict(list)
    for exchange in (exchanges[0], *exchanges):  # the first warms up
        for title, write in sides.items():
            times[title].append(seconds(write, exchange))

    context = statistics.mean(ids.shape[1] for ids in prompts.values())
    print(f"{describe_machine(respond.device)}; {len(exchanges)} replies, mean context {context:.0f} tokens; {same}")
    means = {title: statistics.mean(taken[1:]) for title, taken in times.items()}
    for title, mean in means.items():
        print(f"{title}: {mean:.3f} s a reply, {means[BASELINE] / mean:.2f} times as fast")


if __name__ == "__main__":
    main()
