"""Compares reply models with a baseline, by a paired bootstrap over conversations.

python benchmarks/reply_differences.py MODEL.jsonl... --baseline BASELINE.jsonl

The files are the `--output` of `compm evaluate` on the same replies. Perplexities compare only under one tokenizer.
"""

import argparse
import json
from pathlib import Path

from compm.evaluation.reply_evaluation import GROUPS, by_speakers
from compm.evaluation.reply_intervals import Record, reply_differences
from compm.evaluation.reply_scores import REPLY_SCORE_NAMES


def read_groups(path: Path) -> dict[str, list[Record]]:
    with path.open(encoding="utf-8") as file:
        records = list(map(json.loads, file))
    return {"All replies": records} | {GROUPS[name]: group for name, group in by_speakers(records).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--baseline", required=True, type=Path)
    arguments = parser.parse_args()
    baseline = read_groups(arguments.baseline)
    for path in arguments.files:
        for title, records in read_groups(path).items():
            print(f"{path} less {arguments.baseline}. {title}:")
            for name, (difference, bounds) in reply_differences(records, baseline[title]).items():
                shown = ((1 if name == "perplexity" else 100) * value for value in (difference, *bounds))
                print("  {}: {:+.2f} ({:+.2f} to {:+.2f})".format(REPLY_SCORE_NAMES[name], *shown))


if __name__ == "__main__":
    main()
