"""Makes `transformers.pipeline` serve this package's models, with no remote code."""

import pkgutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification
from transformers.pipelines import PIPELINE_REGISTRY

from ..models.base.configuration_base import EMOTION, EMOTION_TASK, RESPONSE, RESPONSE_TASK
from ..models.base.modeling_base import ConversationPreTrainedModel
from ..pipelines.pipeline_base import ConversationPipeline
from ..pipelines.pipeline_emotion import ConversationEmotionPipeline, TextEmotionPipeline
from ..pipelines.pipeline_response import ConversationResponsePipeline, TextResponsePipeline
from .bundle import BUNDLES
from .loading import open_pipeline


def register_pipelines() -> None:
    writers: Any = (AutoModelForCausalLM, AutoModelForSeq2SeqLM)
    for name, task, pipeline, models in (
        (EMOTION_TASK, EMOTION, ConversationEmotionPipeline, AutoModelForSequenceClassification),
        (RESPONSE_TASK, RESPONSE, ConversationResponsePipeline, writers),
    ):
        PIPELINE_REGISTRY.register_pipeline(name, pipeline, models, {"model": _SavedBundle(task)}, type="text")
    for name, ours in (("text-classification", TextEmotionPipeline), ("text-generation", TextResponsePipeline)):
        entry = PIPELINE_REGISTRY.check_task(name)[1]
        entry["impl"] = _ByModel(entry["impl"], ours)


class _ByModel:
    """Stands for the class of one of transformers' own tasks. Any model but ours gets that class, as before."""

    def __init__(self, theirs: type | str, ours: type[ConversationPipeline]) -> None:
        self._theirs, self._ours = theirs, ours

    def __call__(self, model: Any, **kwargs: Any) -> Any:
        if not isinstance(model, ConversationPreTrainedModel):
            return self._their_class()(model=model, **kwargs)
        kwargs.pop("tokenizer", None)  # the model's processor has its own
        return self._ours(model, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in ("_theirs", "_ours"):  # while it is being copied
            raise AttributeError(name)
        return getattr(self._their_class(), name)

    def _their_class(self) -> Any:
        return pkgutil.resolve_name(self._theirs) if isinstance(self._theirs, str) else self._theirs


class _SavedBundle:
    """A task's default model and revision. `pipeline` needs a folder, so the bundle is saved to the cache once."""

    def __init__(self, task: str) -> None:
        self.task = task

    def __iter__(self) -> Iterator[str | None]:
        folder = cached_assets_path("compm", version("compm"), self.task) / BUNDLES[self.task].digest()[:16]
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
                open_pipeline(None, self.task, device="cpu").save_pretrained(Path(temporary, "model"))
                with suppress(OSError):  # another process was faster
                    Path(temporary, "model").rename(folder)
        return iter((str(folder), None))
