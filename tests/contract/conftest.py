"""The contract that every model family passes. A new family adds its variants to the two tables."""

import pytest

# Each builds an untrained pipeline from the `build` and `backbone` fixtures.
EMOTION_MODELS = {
    "compm-roberta": lambda build, backbone: build("roberta"),
    "compm-bert": lambda build, backbone: build("bert", memory_size=16),
    "compm-xlmr": lambda build, backbone: build("xlm-roberta", memory="none"),
    "compm-per-turn-roberta": lambda build, backbone: build("roberta", context_mode="per_turn", memory="trained"),
    "compm-per-turn-gpt2-bert": lambda build, backbone: build(
        "gpt2", context_mode="per_turn", memory_backbone=backbone("bert", width=16)
    ),
}

# Flags of `train.py`, beside a tiny --backbone, that turn the family's own dropout off.
TRAINED_MODELS = {
    "compm-full": "--model compm --memory trained --memory_dropout 0 --gradient_checkpointing true",
    "compm-lora": "--model compm --memory frozen --memory_dropout 0 --lora_rank 4",
}


@pytest.fixture(scope="session", params=EMOTION_MODELS)
def model(request, build, backbone):
    return EMOTION_MODELS[request.param](build, backbone)


@pytest.fixture(scope="session")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def all_saved(build, backbone, tmp_path_factory):
    """Every model with its folder, for tests that start one process for all of them."""
    models = {tmp_path_factory.mktemp(name): make(build, backbone) for name, make in EMOTION_MODELS.items()}
    for folder, pipeline in models.items():
        pipeline.save_pretrained(folder)
    return models


@pytest.fixture(params=TRAINED_MODELS)
def family_flags(request):
    return TRAINED_MODELS[request.param].split()
