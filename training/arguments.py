"""What a run is told: training's own flags, beside those of `TrainingArguments`. A family's flags are its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..data.options import ReadOptions
from ..hub.upload import Upload
from ..models.base.settings import setting
from .sources import Source, as_source

FEATURES_FOLDER = "features"
SPLIT_SEED = 42


def _several(help: str) -> Any:
    """A flag that takes one value or more, and may be repeated."""
    return field(default=None, metadata={"help": help, "action": "extend"})


@dataclass(frozen=True)
class ModelArguments:
    """The model that a run starts from.

    Attributes:
        model: The kind of a new model, such as "compm", or the name of a trained one.
        settings: The flags that were given to shape a new model.
        revision: That of a trained model on the Hub.
    """

    model: str
    task: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    revision: str | None = None


@dataclass(frozen=True)
class TuningArguments:
    lora_rank: int = setting(0, "The rank of LoRA on the backbones' linear layers; 0 trains all their weights.")
    lora_alpha: int | None = setting(None, "LoRA's scale. By default twice the rank.")
    lora_dropout: float = setting(0.0, "Dropout on LoRA's input.")
    adapter_only: bool = setting(False, "Saves what LoRA learns without its backbone, which then comes from the Hub.")
    head_learning_rate: float | None = setting(None, "For the heads. By default 5e-4, or --learning_rate if higher.")
    memory_learning_rate: float = setting(1e-4, "For compm's memory GRU, and gsn's graph for emotions, BART or T5.")
    teacher: list[str] | None = _several("Emotions: trained models with the same labels, whose mean is learnt too.")
    teacher_weight: float | None = setting(None, "The teacher's share of a labelled turn's target. By default 0.5.")
    typed_share: float = setting(0.0, "Emotions: the share of conversations that lose capitals and punctuation.")
    class_weights: str | None = setting(None, "Emotions: balanced, sqrt, or weights in the loss such as '{fear: 3}'.")
    contrastive_weight: float | None = setting(None, "Emotions: that of a supervised contrastive term, such as 0.1.")
    label_odds: str | None = setting(None, "Emotions: multiplies these labels' odds in the end, such as '{anger: 2}'.")
    replace_labels: bool = setting(False, "Emotions: a trained model keeps only the labels of the training data.")
    distractors: int | None = setting(None, "transfertransfo: wrong replies beside each true one. By default 3.")
    seeds: list[int] | None = _several("Trains once per seed, on the same splits, and gives the mean and spread.")
    feature_cache: str | None = setting(None, "A folder in which runs share what frozen models compute.")
    cpu_threads: int | None = setting(None, "Threads of a single-process CPU run. By default one per core.")


@dataclass
class CurriculumArguments:
    curriculum: str = setting("none", "Emotions: none, cc (buckets), uc (soft targets), ccf, ucf (one first) or hcl.")
    curriculum_share: float = setting(2 / 3, "The share of the run, from its start, that the curriculum takes.")
    curriculum_buckets: int = setting(5, "How many buckets of conversations open one by one.")
    curriculum_shifts: str = setting("adjacent", "Counts shifts between 'adjacent' turns, or those of one 'speaker'.")
    curriculum_updates: int = setting(15, "How often the soft targets harden.")
    curriculum_decay: float = setting(0.75, "What an update multiplies the other labels' shares by.")
    label_angles: str | None = setting(None, "Places on the emotion wheel, such as '{grateful: 315, worried: fear}'.")

    def __post_init__(self) -> None:
        self.curriculum = self.curriculum.lower()

    @property
    def enabled(self) -> bool:
        return self.curriculum != "none"


@dataclass
class DataArguments(ReadOptions):
    train_file: list[str] | None = _several(
        "The conversations to learn from. Each is a path, or such as '{path: a.csv, weight: 2}'."
    )
    validation_file: list[str] | None = _several("They choose the checkpoint. By default split off the training data.")
    test_file: list[str] | None = _several("Scored once, at the end.")
    unlabelled_file: list[str] | None = _several(
        "More conversations, for --teacher to label. No label in them is read."
    )
    dataset_name: str | None = setting(None, "A dataset for datasets.load_dataset, in place of the files.")
    dataset_config_name: str | None = setting(None, "That dataset's configuration.")
    validation_fraction: float = setting(0.1, "The share of conversations to split off if there is no validation data.")
    metric: str | None = setting(
        None, "weighted_f1, micro_f1_without_neutral, macro_f1 or accuracy. By default the corpus's."
    )
    sample: int = setting(1000, "Replies: how many of each split get the final scores; 0 for all.")

    def sources(self, split: str) -> list[Source]:
        return list(map(as_source, getattr(self, f"{split}_file") or ()))


@dataclass(frozen=True)
class Arguments:
    model: ModelArguments
    tuning: TuningArguments
    curriculum: CurriculumArguments
    data: DataArguments
    training: TrainingArguments
    upload: Upload | None

    @property
    def output_dir(self) -> Path:
        return Path(str(self.training.output_dir))

    @property
    def split_seed(self) -> int:
        """Draws the validation data. It is not `--seed`, so that runs with other seeds can be compared."""
        return SPLIT_SEED if self.training.data_seed is None else self.training.data_seed

    @property
    def feature_cache(self) -> Path:
        return Path(self.tuning.feature_cache or self.output_dir / FEATURES_FOLDER)
