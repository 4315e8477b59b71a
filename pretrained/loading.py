"""Opens an emotion model by Hub id, path or the name `default`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModelForSequenceClassification, AutoProcessor, PreTrainedConfig

from ..backbones import quiet_transformers
from ..configuration_base import EMOTION_TASK, ConversationConfig
from ..errors import InputError
from ..pipeline_emotion import ConversationEmotionPipeline
from .bundle import load_bundle

DEFAULT_MODEL = "default"


def emotion_pipeline(model: str | os.PathLike | None = None, **kwargs: Any) -> ConversationEmotionPipeline:
    """The `conversation-emotion` pipeline.

    Args:
        model: A Hub id or a folder. By default the bundled model, whose backbone is downloaded on first use.
        kwargs: Arguments of the pipeline, such as `device` and `batch_size`.
    """
    classifier, processor = load_emotion_model(model)
    return ConversationEmotionPipeline(model=classifier, processor=processor, task=EMOTION_TASK, **kwargs)


def load_emotion_model(model: str | os.PathLike | None = None) -> tuple[Any, Any]:
    """The classifier and its processor. No code from the checkpoint is run."""
    name = DEFAULT_MODEL if model is None else os.fspath(model)
    if name == DEFAULT_MODEL:
        with explain_failure(
            "cannot load the bundled model, whose backbone is downloaded from huggingface.co on first use; "
            "check the network, or name a saved model's folder"
        ):
            return load_bundle()
    with explain_failure(describe_failure("model", name)), quiet_transformers():
        model_type = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not isinstance(config, ConversationConfig):
            raise InputError(f"'{name}' is a {model_type} model, not one of compm's; it can be a --backbone to train")
        classifier, report = AutoModelForSequenceClassification.from_pretrained(
            name, config=config, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        # transformers would fill missing weights with random numbers and go on.
        if missing := report["missing_keys"]:
            raise InputError(f"the checkpoint '{name}' is damaged: its weights lack {min(missing)}")
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not hasattr(processor, "check_matches"):
            raise InputError(f"the checkpoint '{name}' is damaged: its processor files are missing")
        processor.check_matches(config)
    return classifier, processor


def describe_failure(kind: str, name: str) -> str:
    if Path(name).exists():
        return f"the {kind} '{name}' is damaged or incomplete"
    return f"cannot find the {kind} '{name}': no such folder, and huggingface.co does not have it or is out of reach"


@contextmanager
def explain_failure(explanation: str) -> Iterator[None]:
    """The loaders raise many types, down to a bare `Exception` from tokenizers, with messages of many lines."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        detail = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{explanation} ({type(error).__name__}: {detail})") from error
