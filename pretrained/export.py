"""Makes a finished MELD run the bundled model, and scores the result for its card.

python -m compm.pretrained.export RUN --revision BACKBONE_COMMIT --validation_file F --test_file F
"""

import argparse
import json
from pathlib import Path

from ..data.reading import read_chats
from ..hub.card import model_card
from ..training.scores import WEIGHTED_F1, LabelledTurns
from .bundle import BUNDLED_CARD, export_bundle
from .loading import emotion_pipeline

NOTES = """## What it learnt from, and its limits

It learnt from a sitcom: MELD holds lines of *Friends*, labelled by its authors' annotators
([Poria et al., 2019](https://github.com/declare-lab/MELD)). The model sees only the text. Scripted comedy is louder
than most real chats: an exclamation mark can turn a plain statement into anger, and a calm complaint can come out
neutral. It reads English only, and it is weakest on fear and disgust. Its accuracy and calibration on support chats or
any other domain are unmeasured: label a sample of yours, run `compm evaluate`, and fine-tune if need be. Do not use it
to make decisions about individual people.

## Terms

MELD's repository is under GPL-3.0, and the show's dialogue belongs to its rights holders. The package's Apache-2.0
licence covers its code and grants no rights in that data; check that these terms suit your use of the weights. The
backbone is under the MIT licence. The package holds only the trained parts (LoRA, the memory's GRU and the head, in
float16) and downloads the backbone on first use."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    for flag in ("--revision", "--validation_file", "--test_file"):
        parser.add_argument(flag, required=True)
    arguments = parser.parse_args()

    export_bundle(arguments.run, arguments.revision)
    classify = emotion_pipeline()
    run = json.loads((arguments.run / "run.json").read_text(encoding="utf-8"))
    scores = {}
    for split, file in (("validation", arguments.validation_file), ("test", arguments.test_file)):
        chats = read_chats(file, labelled=True).conversations
        turns = LabelledTurns(chats, classify.logits(chats), classify.labels)
        scores[split] = turns.report(WEIGHTED_F1, classify.model.config.calibration_temperature)
        run["splits"][split] = {"source": Path(file).name, "conversations": len(chats), "turns": len(turns.gold)}
    card = model_card(
        classify,
        "compm-meld-roberta-base",
        location=None,
        run=run,
        scores=scores,
        dataset="MELD",
        notes=NOTES,
        language="en",
    )
    card.save(BUNDLED_CARD)


if __name__ == "__main__":
    main()
