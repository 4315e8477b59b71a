"""CoMPM's prediction and training speed against the plain per-turn loop, on a CPU or a GPU, tokenising included."""

import argparse
from pathlib import Path

import torch
import transformers
from machine import describe_machine, peak_gigabytes, seconds
from speed_by_length import report_lengths
from speed_of_prediction import report_prediction
from speed_of_training import report_training
from speed_sides import ONE_PASS, PER_TURN, Sides

from compm.data.reading import read_chats

PARTS = ("prediction", "lengths", "training")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="labelled conversations, such as MELD's test_sent_emo.csv")
    parser.add_argument("--backbone", help="time untrained models on it (default: roberta-base)")
    parser.add_argument("--model", help="a trained one_pass model with that backbone twice, to score each precision")
    parser.add_argument("--device", type=torch.device, default=torch.accelerator.current_accelerator(True) or "cpu")
    parser.add_argument("--every", type=int, default=1, help="use every Nth conversation")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", type=Path, help="a PNG of cost against conversation length")
    parser.add_argument("--only", choices=(PER_TURN, ONE_PASS), help="run one mode alone, for its own peak memory")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    conversations = read_chats(arguments.file, labelled=True).conversations[:: arguments.every]
    turns = sum(len(conversation.turns) for conversation in conversations)
    sides = Sides(arguments.backbone, arguments.model, arguments.device)
    print(f"{describe_machine(sides.device)}\n{sides.backbone}: {len(conversations)} conversations, {turns} turns")
    if arguments.only:
        rate = turns / seconds(sides.pipeline(arguments.only), conversations)
        print(f"{arguments.only}: {rate:.1f} turns/s, peak memory {peak_gigabytes():.2f} GB")
        return
    if "prediction" in arguments.parts:
        report_prediction(sides, conversations)
    if "lengths" in arguments.parts:
        report_lengths(sides, conversations, arguments.plot)
    if "training" in arguments.parts:
        sides.pipelines.clear()
        report_training(sides, conversations)


if __name__ == "__main__":
    main()
