import pytest
import torch
import transformers
from families import TRAINED_MODELS
from tiny import LABELS, chat, save_backbone, with_large_weights

from compm import (
    CoMPMForTurnClassification,
    CoMPMProcessor,
    ConversationEmotionPipeline,
    ConversationResponsePipeline,
    CosmicForTurnClassification,
    CosmicProcessor,
    GSNForResponseGeneration,
    GSNForTurnClassification,
    GSNProcessor,
    TransferTransfoDoubleHeadsModel,
    TransferTransfoProcessor,
    emotion_pipeline,
)
from compm.data.conversation import as_conversation
from compm.data.relations import RELATIONS
from compm.training.families.vocabulary import train_tokenizer
from compm_cli.main import main

transformers.logging.disable_progress_bar()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """Gives the folder of a tiny backbone of a model type."""
    folders = {}

    def folder(model_type="roberta", **settings):
        if (key := repr((model_type, settings))) not in folders:
            folders[key] = save_backbone(tmp_path_factory.mktemp(model_type), model_type, **settings)
        return folders[key]

    return folder


@pytest.fixture(scope="session")
def build(backbone):
    """Gives the pipeline of an untrained CoMPM with a window of a few turns."""

    def pipeline(model_type="roberta", **settings):
        folder = backbone(model_type)
        torch.manual_seed(0)
        model = CoMPMForTurnClassification.from_backbones(
            folder, **{"labels": LABELS, "max_context_length": 40, "memory_dropout": 0.0, **settings}
        )
        torch.nn.init.normal_(model.classifier.weight, std=0.2)
        return ConversationEmotionPipeline(model, processor=CoMPMProcessor.from_backbones(model.config), device="cpu")

    return pipeline


@pytest.fixture(scope="session")
def comet(backbone):
    """Gives the folder of a tiny untrained COMET."""

    def folder(model_type="gpt2", spelling="<{}>", *more_tokens):
        return backbone(model_type, width=16, tokens=(*map(spelling.format, RELATIONS), *more_tokens))

    return folder


@pytest.fixture(scope="session")
def build_cosmic(backbone, comet):
    """Gives the pipeline of an untrained COSMIC."""

    def pipeline(model_type="roberta", comet_type="gpt2", **settings):
        sizes = {"utterance_size": 6, "state_size": 7, "emotion_size": 9, "dropout": 0.0, "recurrent_dropout": 0.0}
        folders = {"encoder": backbone(model_type), "comet": comet_type and comet(comet_type)}
        torch.manual_seed(0)
        model = CosmicForTurnClassification.from_backbones(**folders, labels=LABELS, **{**sizes, **settings})
        with_large_weights(model, "wards.", "head.", "classifier", "cosmic.projection")
        return ConversationEmotionPipeline(model, processor=CosmicProcessor.from_backbones(model.config), device="cpu")

    return pipeline


@pytest.fixture(scope="session")
def build_gsn(backbone):
    """Gives the pipeline of an untrained GSN: a reply model with a BiLSTM, unless told otherwise."""
    tokenizer = train_tokenizer([as_conversation(chat(9, seed=seed)) for seed in range(30)], 400, lowercase=False)

    def pipeline(model_type=None, task="response", **settings):
        folder = model_type and backbone(model_type)
        torch.manual_seed(0)
        if task == "emotion":
            model = with_large_weights(
                GSNForTurnClassification.from_backbones(folder, labels=LABELS, **settings), "turn_encoder"
            )
            return ConversationEmotionPipeline(model, processor=GSNProcessor.from_backbones(model.config), device="cpu")
        sizes = {"embedding_size": 8, "encoder_size": 6, "decoder_size": 10, "max_reply_length": 12}
        own = None if folder else tokenizer
        model = GSNForResponseGeneration.from_backbones(folder, tokenizer=own, **{**sizes, **settings})
        with_large_weights(model, "turn_encoder", "reply_decoder", "conditioner")
        processor = GSNProcessor.from_backbones(model.config, own)
        return ConversationResponsePipeline(model, processor=processor, device="cpu")

    return pipeline


@pytest.fixture(scope="session")
def build_transfertransfo(backbone):
    """Gives the pipeline of an untrained TransferTransfo."""

    def pipeline(model_type="gpt2", **settings):
        folder = backbone(model_type, positions=160)
        torch.manual_seed(0)
        model = TransferTransfoDoubleHeadsModel.from_backbones(folder, **{"max_reply_length": 12, **settings})
        with_large_weights(model, "choice_head", "marker_embeddings", "state_embeddings")
        processor = TransferTransfoProcessor.from_backbones(model.config)
        return ConversationResponsePipeline(model, processor=processor, device="cpu")

    return pipeline


@pytest.fixture(scope="session")
def respond(build_transfertransfo):
    return build_transfertransfo()


@pytest.fixture(scope="session")
def reply_checkpoint(respond, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reply-checkpoint")
    respond.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def classify(build):
    return build()


@pytest.fixture(scope="session")
def checkpoint(classify, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    classify.save_pretrained(folder)
    return folder


@pytest.fixture
def command(capsys):
    """Runs `compm` in this process and gives its standard output."""

    def run(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def refusal(command):
    """Runs a `compm` command that must fail, and gives its one line."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        assert isinstance(stop.value.code, str)
        assert "\n" not in stop.value.code
        return stop.value.code

    return run


@pytest.fixture(scope="session")
def flags_of(backbone, comet, checkpoint):
    """Gives a family's flags for `train.py`, with any backbone's or BiLSTM's dropout at a rate."""

    def flags(family, dropout=0.0):
        model_type, own = TRAINED_MODELS[family]
        start = ["--backbone", backbone(model_type, dropout=dropout)] if model_type else ["--dropout", dropout]
        named = {"COMET": comet(), "TEACHER": checkpoint, "RATE": dropout}
        return [*(named.get(word, word) for word in own.split()), *start]

    return flags


@pytest.fixture(scope="session")
def bundled():
    return emotion_pipeline(device="cpu")
