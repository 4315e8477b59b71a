"""Opens a model by Hub id, path or the name of a bundled one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import hf_hub_download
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
from ..models.base.modeling_base import HUB_ARGUMENTS, ConversationPreTrainedModel, TurnClassifier
from ..models.base.processing_base import ConversationProcessor
from ..models.encoders.backbones import quiet_transformers
from ..pipelines.pipeline_base import missing_processor
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline
from ..pipelines.pipeline_response import ConversationResponsePipeline
from .bundle import find_bundle, load_bundle

ModelName = str | os.PathLike | None


def emotion_pipeline(model: ModelName = None, **kwargs: Any) -> ConversationEmotionPipeline:
    """The `conversation-emotion` pipeline.

    Args:
        model: A Hub id, a folder, or a bundled model: "default" (English), "small" (English, and faster) or
            "multilingual". Their backbones are downloaded on first use.
        kwargs: `revision`, `token`, `cache_dir` and `local_files_only`, as in `from_pretrained`; and arguments of the
            pipeline, such as `device`, `precision` and `batch_size`.
    """
    return open_pipeline(model, EMOTION, **kwargs)


def response_pipeline(model: ModelName = None, **kwargs: Any) -> ConversationResponsePipeline:
    """The `conversation-response` pipeline. It takes the arguments of `emotion_pipeline`, but no `precision`."""
    return open_pipeline(model, RESPONSE, **kwargs)


def open_pipeline(model: ModelName, task: str | None = None, **kwargs: Any) -> Any:
    """The pipeline of the model's own task. For the bundled models, `task` says which; by default emotion."""
    hub = {name: kwargs.pop(name) for name in HUB_ARGUMENTS if name in kwargs}
    loaded, processor = load_model(model, task, **hub)
    if isinstance(loaded, TurnClassifier):
        return ConversationEmotionPipeline(loaded, processor=processor, task=EMOTION_TASK, **kwargs)
    return ConversationResponsePipeline(loaded, processor=processor, task=RESPONSE_TASK, **kwargs)


def model_kind(model: ModelName, task: str | None, **hub: Any) -> tuple[type[ConversationConfig], str]:
    """The config's class and the task, without loading any weights."""
    if task not in (None, EMOTION, RESPONSE):
        raise InputError(f"'{model}' is not a model of the task '{task}'")
    if (bundle := find_bundle(model, task)) is not None:
        return bundle.model.config_class, bundle.task
    config = load_config(str(model), task, **hub)
    return type(config), config.conversation_task


def model_labels(model: ModelName, **hub: Any) -> list[str]:
    """An emotion model's labels, without loading any weights."""
    bundle = find_bundle(model, EMOTION)
    return load_config(str(model), EMOTION, **hub).label_names if bundle is None else bundle.settings()["labels"]


def load_model(
    model: ModelName, task: str | None, revision: str | None = None, **hub: Any
) -> tuple[ConversationPreTrainedModel, ConversationProcessor]:
    """The model with its task's head, and its processor. No code from the checkpoint is run."""
    if (bundle := find_bundle(model, task)) is not None:
        if revision is not None:
            raise InputError("a bundled model has no revision; it changes only with the package's version")
        with explain_failure(
            "cannot load the bundled model, whose backbone is downloaded from huggingface.co on first use; "
            "check the network, or name a saved model's folder"
        ):
            return load_bundle(bundle, **hub)
    name, hub = str(model), {"revision": revision, **hub}
    config = load_config(name, task, **hub)
    with explain_failure(describe_failure("model", name)), quiet_transformers():
        loaded, report = getattr(transformers, config.task_auto_class).from_pretrained(
            name, config=config, trust_remote_code=False, use_safetensors=True, output_loading_info=True, **hub
        )
        # transformers would fill missing weights with random numbers and go on.
        if missing := report["missing_keys"]:
            if config.architectures == [config.shared_classes["AutoModel"].partition(".")[2]]:
                raise InputError(
                    f"'{name}' was saved from AutoModel, which has no head; save {config.task_auto_class}'s model"
                )
            raise InputError(f"the checkpoint '{name}' is damaged: its weights lack {min(missing)}")
        if config.conversation_task == RESPONSE and loaded.generation_config.eos_token_id is None:
            raise InputError(f"the checkpoint '{name}' is damaged: its generation_config.json is missing")
    with explain_failure(missing_processor(name)), quiet_transformers():
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False, **hub)
        if not isinstance(processor, ConversationProcessor):
            raise InputError(missing_processor(name))
        processor.check_matches(config)
    return loaded, processor


def fingerprint(model: str, task: str | None = None, revision: str | None = None) -> str | None:
    """What changes if a model's weights do: a hash of a folder's, or the commit on the Hub. None if it is not found."""
    if (bundle := find_bundle(model, task)) is not None:
        return bundle.digest()
    try:
        if not Path(model).is_dir():
            return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
        digest = hashlib.sha256()
        for path in (Path(model, "config.json"), *sorted(Path(model).glob("*.safetensors"))):
            with path.open("rb") as file:
                while block := file.read(2**24):
                    digest.update(block)
        return digest.hexdigest()
    except (OSError, ValueError):
        return None  # loading it will say why


def is_plain_model(model: str | os.PathLike) -> bool:
    """Whether it is a folder with one of transformers' own models, and so needs no pipeline of ours."""
    if not Path(model, "config.json").is_file():
        return False
    with explain_failure(describe_failure("model", os.fspath(model))):
        return not isinstance(AutoConfig.from_pretrained(model, trust_remote_code=False), ConversationConfig)


def describe_failure(kind: str, name: str) -> str:
    if closed := [
        path
        for path in (Path(name), *Path(name).glob("*.safetensors"))
        if path.exists() and not os.access(path, os.R_OK)
    ]:
        return f"the {kind} '{name}' cannot be loaded; you may not read {closed[0]}"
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


def load_config(name: str, task: str | None, **hub: Any) -> ConversationConfig:
    if hub.get("revision") is not None and Path(name).exists():
        raise InputError(f"'{name}' is a folder, so it has no revision; leave the revision out")
    if not Path(name, "config.json").exists() and (seeds := sorted(Path(name).glob("seed-*/config.json"))):
        raise InputError(f"{name} holds a model per seed; name one, such as {seeds[0].parent}")
    failure = describe_failure("model", name) + (f", at revision {hub['revision']}" if hub.get("revision") else "")
    with explain_failure(failure), quiet_transformers():
        model_type = PreTrainedConfig.get_config_dict(name, **hub)[0].get("model_type")
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
    if not isinstance(config, ConversationConfig):
        raise InputError(f"'{name}' is a {model_type} model, not one of compm's; it can be a --backbone to train")
    check_task(config, task or config.conversation_task, f"'{name}'")
    return config
