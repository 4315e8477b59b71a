"""Training's own flags, beside those of `TrainingArguments`."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from ..data.options import ReadOptions
from ..errors import InputError


def _flag(help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class ModelArguments:
    model: str = _flag(
        "A family (compm, cosmic, gsn, transfertransfo), comet, a checkpoint's folder or Hub id, or 'default'.", "compm"
    )
    task: str | None = _flag("emotion or response. By default the model's own, and emotion where it could be either.")
    backbone: str | None = _flag("The pretrained model to start from, by Hub id or path. By default the family's.")
    attention_dropout: float | None = _flag("Replaces the backbones' own. 0 is faster on a CPU.")
    dropout: float | None = _flag("cosmic, gsn: that of their new parts. Others: replaces the backbone's.")
    max_context_length: int | None = _flag("compm, transfertransfo: tokens in a context window. By default 512.")
    max_context_turns: int | None = _flag("Replies: the turns of history. By default 9 for gsn, or 15.")
    max_reply_length: int | None = _flag("Replies: their most tokens. By default 50 for gsn, or 64.")
    lowercase: bool | None = _flag("Replies: puts text in lower case, with no space before punctuation.")

    context_mode: str | None = _flag("compm: one_pass (the default), per_turn or target_only.")
    turn_decay: float | None = _flag("compm: how fast one_pass's attention fades over earlier turns. By default 0.")
    memory: str | None = _flag("compm: the memory encoder is frozen (the default), trained, scratch or none.")
    memory_backbone: str | None = _flag("compm: the memory encoder, if it differs from the backbone.")
    memory_size: int | None = _flag("compm: the width of the memory's GRU. By default its encoder's.")
    memory_dropout: float | None = _flag("compm: dropout between the GRU's layers. By default 0.3.")

    comet: str | None = _flag("cosmic: the commonsense model, by Hub id or path, or 'none'.")
    utterance_encoder: str | None = _flag("cosmic: an encoder that is already fine-tuned, in place of the first stage.")
    encoder_epochs: float | None = _flag("cosmic: the epochs of the first stage. By default 3.")
    encoder_learning_rate: float | None = _flag("cosmic: the first stage's. By default 3e-5, or 4e-4 with LoRA.")
    encoder_batch_size: int | None = _flag("cosmic: the first stage's, in conversations per device. By default 4.")
    bidirectional: bool | None = _flag("cosmic: false reads no later turns, so that the model can stream.")
    residual: bool | None = _flag("cosmic: true adds the utterance vector in the head.")
    utterance_size: int | None = _flag("cosmic: the width of the utterance vector and the head. By default 100.")
    state_size: int | None = _flag("cosmic: the width of the states other than emotion. By default 150.")
    emotion_size: int | None = _flag("cosmic: the width of the emotion state. By default 450.")
    recurrent_dropout: float | None = _flag("cosmic: dropout on the states after each turn. By default 0.3.")

    turn_encoder: str | None = _flag("gsn: graph (the default), hred, or none for Seq2seq.")
    graph_iterations: int | None = _flag("gsn: iterations in each direction. By default 3.")
    backward_flow: bool | None = _flag("gsn: false leaves only the forward flow.")
    speaker_flow: bool | None = _flag("gsn: false leaves out the same-speaker graph.")
    speaker_window: int | None = _flag("gsn: the earlier turns of its speaker that a turn links to. By default 8.")
    speaker_embeddings: bool | None = _flag("gsn replies: adds to each turn a vector for its speaker.")
    max_turn_length: int | None = _flag("cosmic, gsn: tokens of a turn. By default 256, or 64 with no backbone.")
    vocab_size: int | None = _flag("gsn replies: the most tokens of the new tokenizer. By default 30000.")
    embedding_size: int | None = _flag("gsn replies: the width of the word embeddings. By default 300.")
    encoder_size: int | None = _flag("gsn replies: the BiLSTM's width per direction. By default 300.")
    encoder_layers: int | None = _flag("gsn replies: the BiLSTM's depth. By default 2.")
    decoder_size: int | None = _flag("gsn replies: the decoder's width. By default 300.")
    decoder_layers: int | None = _flag("gsn replies: the decoder's depth. By default 2.")

    def shaping(self) -> dict[str, Any]:
        """The flags that were given to shape a new model."""
        return {name: v for name, v in asdict(self).items() if v is not None and name not in ("model", "task")}

    def shaping_among(self, accepted: Collection[str]) -> dict[str, Any]:
        for name in self.shaping():
            if name not in accepted:
                raise InputError(f"--{name} does not apply to this {self.model} {self.task} model; leave it out")
        return self.shaping()


@dataclass
class TuningArguments:
    lora_rank: int = _flag("The rank of LoRA on the backbones' linear layers; 0 trains all their weights.", 0)
    lora_alpha: int | None = _flag("LoRA's scale. By default twice the rank.")
    lora_dropout: float = _flag("Dropout on LoRA's input.", 0.0)
    head_learning_rate: float | None = _flag("For the heads. By default 5e-4, or --learning_rate if higher.")
    memory_learning_rate: float = _flag("For compm's memory GRU and the graph of gsn's classifier.", 1e-4)
    teacher: str | None = _flag("Emotions: a trained model with the same labels, whose probabilities are learnt too.")
    teacher_weight: float | None = _flag("The teacher's share of a labelled turn's target. By default 0.5.")
    distractors: int | None = _flag("transfertransfo: wrong replies beside each true one. By default 3.")
    feature_cache: str | None = _flag("A folder in which runs share cosmic's features or a teacher's scores.")
    cpu_threads: int | None = _flag("Threads of a single-process CPU run. By default one per core.")


@dataclass
class CurriculumArguments:
    curriculum: str = _flag("Emotions: none, cc (buckets), uc (soft targets), ccf, ucf (one first) or hcl.", "none")
    curriculum_share: float = _flag("The share of the run, from its start, that the curriculum takes.", 2 / 3)
    curriculum_buckets: int = _flag("How many buckets of conversations open one by one.", 5)
    curriculum_shifts: str = _flag("Counts shifts between 'adjacent' turns, or those of one 'speaker'.", "adjacent")
    curriculum_updates: int = _flag("How often the soft targets harden.", 15)
    curriculum_decay: float = _flag("What an update multiplies the other labels' shares by.", 0.75)
    label_angles: str | None = _flag("Places on the emotion wheel, such as '{grateful: 315, worried: fear}'.")

    def __post_init__(self) -> None:
        self.curriculum = self.curriculum.lower()

    @property
    def enabled(self) -> bool:
        return self.curriculum != "none"


@dataclass
class DataArguments(ReadOptions):
    train_file: str | None = _flag("The conversations to learn from.")
    validation_file: str | None = _flag("Chooses the checkpoint. By default split off the training conversations.")
    test_file: str | None = _flag("Scored once, at the end.")
    unlabelled_file: str | None = _flag("More conversations, for --teacher to label. Any labels in it are not read.")
    dataset_name: str | None = _flag("A dataset for datasets.load_dataset, in place of the files.")
    dataset_config_name: str | None = _flag("That dataset's configuration.")
    validation_fraction: float = _flag("The share of conversations to split off if there is no validation data.", 0.1)
    metric: str | None = _flag("weighted_f1, micro_f1_without_neutral, macro_f1 or accuracy. By default the corpus's.")
    sample: int = _flag("Replies: how many of each split get the final scores; 0 for all.", 1000)
