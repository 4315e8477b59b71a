"""The contract that every model family passes."""

import pytest
from families import EMOTION_MODELS, RESPONSE_MODELS


def save(pipeline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    pipeline.save_pretrained(folder)
    return folder


def save_all(models, request, tmp_path_factory):
    pipelines = [make(request.getfixturevalue) for make in models.values()]
    return {save(pipeline, tmp_path_factory): pipeline for pipeline in pipelines}


@pytest.fixture(scope="session", params=EMOTION_MODELS)
def model(request):
    return EMOTION_MODELS[request.param](request.getfixturevalue)


@pytest.fixture(scope="session", params=RESPONSE_MODELS)
def responder(request):
    return RESPONSE_MODELS[request.param](request.getfixturevalue)


@pytest.fixture(scope="session")
def saved(model, tmp_path_factory):
    return save(model, tmp_path_factory)


@pytest.fixture(scope="session")
def saved_responder(responder, tmp_path_factory):
    return save(responder, tmp_path_factory)


@pytest.fixture(scope="session")
def all_saved(request, tmp_path_factory):
    """Every emotion model by its folder, for tests that start one process for all of them."""
    return save_all(EMOTION_MODELS, request, tmp_path_factory)


@pytest.fixture(scope="session")
def all_saved_responders(request, tmp_path_factory):
    return save_all(RESPONSE_MODELS, request, tmp_path_factory)
