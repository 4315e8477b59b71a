"""Times a COMET's five commonsense vectors per sentence, on one shared encoding and as five passes.

python benchmarks/commonsense.py CHATS_FILE --comet COMET
"""

import argparse
import time

import torch
from machine import describe_machine
from transformers import AutoTokenizer

from compm import CosmicConfig
from compm.data.conversation import sentences_of
from compm.data.reading import read_chats
from compm.models.base.token_rows import length_mask, padded, text_pieces
from compm.models.cosmic.comet import in_one_pass, in_separate_passes, load_comet

BATCH_SIZE = 32


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--comet", required=True)
    parser.add_argument("--turns", type=int, default=300)
    arguments = parser.parse_args()
    turns = [turn for chat in read_chats(arguments.file).conversations for turn in chat.turns][: arguments.turns]
    sentences = [sentence for turn in turns for sentence in sentences_of(turn.text)]
    pieces = text_pieces(AutoTokenizer.from_pretrained(arguments.comet), sentences)
    # By length, so that neither side pays for padding.
    pieces = sorted((sentence[: CosmicConfig.max_sentence_length] for sentence in pieces), key=len)
    groups = [pieces[start : start + BATCH_SIZE] for start in range(0, len(pieces), BATCH_SIZE)]
    batches = [(padded(group, 0), length_mask(list(map(len, group)))) for group in groups]
    comet, prompts = load_comet(arguments.comet)
    endings = torch.tensor(prompts)

    print(f"{describe_machine()}; {len(turns)} turns, {len(sentences)} sentences")
    seconds, vectors = [], []
    for title, encode in (("one pass", in_one_pass), ("five passes", in_separate_passes)):
        encode(comet, *batches[0], endings)  # warms up
        began = time.perf_counter()
        vectors.append(torch.cat([encode(comet, *batch, endings) for batch in batches]))
        seconds.append(time.perf_counter() - began)
        print(f"{title}: {len(turns) / seconds[-1]:.1f} turns/s")
    gap, largest = (vectors[0] - vectors[1]).abs().max(), vectors[1].abs().max()
    print(f"{seconds[1] / seconds[0]:.1f} times; largest difference {gap:.1e}, in values of up to {largest:.0f}")


if __name__ == "__main__":
    main()
