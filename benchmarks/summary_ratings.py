"""How well a summary's `end` ranks MAIA's support chats, against the last quality rating that each was given.

MAIA is the folder of its JSON files. On --split validation it also tries each focus; score test once.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from real_chat_sets import MAIA_VALIDATION, UPSET, read_maia
from scipy.stats import bootstrap, spearmanr

import compm
from compm.analysis.arcs import FOCUS, UNHAPPY, arcs_of
from compm.analysis.negativity import is_negative

FOCUSES = (1, 2, 4, 6, 8, 12, 16)
POOR_RATING = 3


def last_ratings(folder: Path, split: str) -> np.ndarray:
    """From 1 to 5, for each chat in the order of `read_maia`."""
    files = [path for path in sorted(folder.glob("*.json")) if (MAIA_VALIDATION in path.name) == (split != "test")]
    chats = (chat for path in files for chat in json.loads(path.read_text(encoding="utf-8")))
    return np.array([[turn["IQ"] for turn in chat["turns"] if turn["IQ"] in range(1, 6)][-1] for chat in chats])


def rated_upset(chats: list[compm.Conversation]) -> np.ndarray:
    """1 or 0 for each of the customer's turns, and NaN for the agent's."""
    turns = (turn for chat in chats for turn in chat.turns)
    return np.array([turn.label == UPSET if turn.speaker == "inbound" else np.nan for turn in turns])


def correlation(negativity: np.ndarray, ratings: np.ndarray) -> float:
    return -spearmanr(negativity, ratings)[0]  # pyright: ignore[reportOperatorIssue, reportReturnType]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maia", type=Path, metavar="MAIA")
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--labelled", type=Path, metavar="FILE", help="a Parquet file to keep the predictions in")
    arguments = parser.parse_args()
    chats = read_maia(arguments.maia, arguments.split)
    ratings = last_ratings(arguments.maia, arguments.split)

    turns = [{"chat": n, "role": t.speaker, "text": t.text} for n, chat in enumerate(chats) for t in chat.turns]
    if arguments.labelled and arguments.labelled.exists():
        labelled = pq.read_table(arguments.labelled)
    else:
        labelled = compm.label(pa.Table.from_pylist(turns), arguments.model, precision=arguments.precision)
        if arguments.labelled:
            pq.write_table(labelled, arguments.labelled)
    summary = compm.summarize(labelled, customer="role=inbound").sort_by("conversation")
    negative = [name for name in labelled.column_names if name.startswith("p_") and is_negative(name[2:])]
    everyone = np.sum([labelled[name].to_numpy() for name in negative], axis=0)
    customer = np.where([turn["role"] == "inbound" for turn in turns], everyone, np.nan)
    rows_of = np.split(np.arange(len(turns)), np.cumsum([len(chat.turns) for chat in chats])[:-1])

    end = summary["end"].to_numpy()
    measures = {
        "Mean over all turns": np.array([np.nanmean(everyone[rows]) for rows in rows_of]),
        "Mean over the customer's turns": np.array([np.nanmean(customer[rows]) for rows in rows_of]),
        "The customer's last turn": np.array([customer[rows][~np.isnan(customer[rows])][-1] for rows in rows_of]),
        "`worst`": summary["worst"].to_numpy(),
        f"`end`, whose focus is {FOCUS}": end,
        "`end`, from people's emotion labels": arcs_of([rows.tolist() for rows in rows_of], rated_upset(chats)).end,
    }
    if arguments.split == "validation":
        measures |= {f"Focus {focus}": arcs_of([r.tolist() for r in rows_of], customer, focus).end for focus in FOCUSES}
    print(f"| {len(chats)} {arguments.split} chats | Spearman's correlation | 95% interval |\n|---|---|---|")
    for title, values in measures.items():
        resampled = bootstrap((values, ratings), correlation, paired=True, n_resamples=1000, method="percentile", rng=0)
        print(
            "| {} | {:.3f} | {:.2f} to {:.2f} |".format(
                title, correlation(values, ratings), *resampled.confidence_interval
            )
        )
    for title, chosen in (("unhappy", end >= UNHAPPY), ("other", end < UNHAPPY)):
        print(f"Rated {POOR_RATING} or less: {(ratings[chosen] <= POOR_RATING).sum()} of {chosen.sum()} {title} ends")


if __name__ == "__main__":
    main()
