"""Opens a model by Hub id, path or the name `default`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from transformers import AutoConfig, AutoProcessor, PreTrainedConfig

from ..errors import InputError
from ..models.base.configuration_base import (
    EMOTION,
    EMOTION_TASK,
    RESPONSE,
    RESPONSE_TASK,
    ConversationConfig,
    check_task,
)
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..models.base.processing_base import ConversationProcessor
from ..models.encoders.backbones import quiet_transformers
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline
from ..pipelines.pipeline_response import ConversationResponsePipeline
from .bundle import BUNDLES, load_bundle

DEFAULT_MODEL = "default"

ModelName = str | os.PathLike | None


def emotion_pipeline(model: ModelName = None, **kwargs: Any) -> ConversationEmotionPipeline:
    """The `conversation-emotion` pipeline.

    Args:
        model: A Hub id or a folder. By default the bundled model, whose backbone is downloaded on first use.
        kwargs: Arguments of the pipeline, such as `device`, `precision` and `batch_size`.
    """
    return open_pipeline(model, EMOTION, **kwargs)


def response_pipeline(model: ModelName = None, **kwargs: Any) -> ConversationResponsePipeline:
    """The `conversation-response` pipeline. It takes the arguments of `emotion_pipeline`, but no `precision`."""
    return open_pipeline(model, RESPONSE, **kwargs)


def open_pipeline(model: ModelName, task: str | None = None, **kwargs: Any) -> Any:
    """The pipeline of the model's own task. For the bundled models, `task` says which; by default emotion."""
    loaded, processor = load_model(model, task)
    if loaded.config.conversation_task == EMOTION:
        return ConversationEmotionPipeline(model=loaded, processor=processor, task=EMOTION_TASK, **kwargs)
    return ConversationResponsePipeline(model=loaded, processor=processor, task=RESPONSE_TASK, **kwargs)


def model_kind(model: ModelName, task: str | None) -> tuple[type[ConversationConfig], str]:
    """The config's class and the task, without loading any weights."""
    if task not in (None, EMOTION, RESPONSE):
        raise InputError(f"'{model}' is not a model of the task '{task}'")
    if _is_default(model):
        return BUNDLES[task or EMOTION].model.config_class, task or EMOTION
    config = _load_config(str(model), task)
    return type(config), config.conversation_task


def load_model(model: ModelName, task: str | None) -> tuple[ConversationPreTrainedModel, ConversationProcessor]:
    """The model with its task's head, and its processor. No code from the checkpoint is run."""
    if _is_default(model):
        with explain_failure(
            "cannot load the bundled model, whose backbone is downloaded from huggingface.co on first use; "
            "check the network, or name a saved model's folder"
        ):
            return load_bundle(BUNDLES[task or EMOTION])
    name = str(model)
    config = _load_config(name, task)
    with explain_failure(describe_failure("model", name)), quiet_transformers():
        loaded, report = getattr(transformers, config.task_auto_class).from_pretrained(
            name, config=config, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        # transformers would fill missing weights with random numbers and go on.
        if missing := report["missing_keys"]:
            raise InputError(f"the checkpoint '{name}' is damaged: its weights lack {min(missing)}")
        if config.conversation_task == RESPONSE and loaded.generation_config.eos_token_id is None:
            raise InputError(f"the checkpoint '{name}' is damaged: its generation_config.json is missing")
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not isinstance(processor, ConversationProcessor):
            raise InputError(f"the checkpoint '{name}' is damaged: its processor files are missing")
        processor.check_matches(config)
    return loaded, processor


def is_plain_model(model: str | os.PathLike) -> bool:
    """Whether it is a folder with one of transformers' own models, and so needs no pipeline of ours."""
    if not Path(model, "config.json").is_file():
        return False
    with explain_failure(describe_failure("model", os.fspath(model))):
        return not isinstance(AutoConfig.from_pretrained(model, trust_remote_code=False), ConversationConfig)


def describe_failure(kind: str, name: str) -> str:
    if Path(name).exists():
        return f"the {kind} '{name}' is damaged or incomplete"
    return f"cannot find the {kind} '{name}': no such folder, and huggingface.co does not have it or is out of reach"


@contextmanager
def explain_failure(explanation: str) -> Iterator[None]:
    """Turns any failure into an `InputError` of one line. Loaders raise many types, down to a bare `Exception`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        detail = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{explanation} ({type(error).__name__}: {detail})") from error


def _is_default(model: ModelName) -> bool:
    return model is None or os.fspath(model) == DEFAULT_MODEL


def _load_config(name: str, task: str | None) -> ConversationConfig:
    with explain_failure(describe_failure("model", name)), quiet_transformers():
        model_type = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if not isinstance(config, ConversationConfig):
        raise InputError(f"'{name}' is a {model_type} model, not one of compm's; it can be a --backbone to train")
    check_task(config, task or config.conversation_task, f"'{name}'")
    return config
