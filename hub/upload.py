"""The one upload behind `train.py --push_to_hub` and `compm push`."""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import transformers
from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.utils import validate_repo_id
from transformers import AutoConfig, AutoTokenizer

from ..errors import InputError
from ..pretrained.bundle import find_bundle
from ..pretrained.loading import describe_failure, explain_failure, is_plain_model, open_pipeline
from .card import model_card, with_dataset_ids, with_location

REQUIREMENTS = "torch>=2.11\ntransformers>=5.17,<6\n"


@dataclass(frozen=True)
class Upload:
    """Where a model goes. `private` applies to a new repository; an existing one keeps its visibility."""

    repository: str
    private: bool = True
    token: str | None = field(default=None, repr=False)
    revision: str | None = None

    def check(self) -> None:
        """Refuses a bad name or token now, not after hours of training."""
        with explain_failure(f"'{self.repository}' cannot be a repository's name"):
            validate_repo_id(self.repository)
        if not (self.token or get_token()):
            raise InputError("uploading needs a Hugging Face token; run `hf auth login`, or set HF_TOKEN")
        with explain_failure("the Hub did not accept the token, or is out of reach"):
            account = HfApi(token=self.token).whoami()
        if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise InputError("the Hugging Face token can only read; uploading needs one that can write")

    def send(self, model: str | os.PathLike, task: str | None = None) -> str:
        """Uploads the model in one commit and returns the repository's address. Its folder is only read."""
        api = HfApi(token=self.token)
        retry = f"compm push {model} {self.repository}" + (f" --task {task}" if task else "")
        failure = f"the upload failed and nothing local has changed; retry with `{retry}`"
        with tempfile.TemporaryDirectory() as temporary:
            staged = Path(temporary)
            files = stage(model, staged, task)
            with explain_failure(failure):
                address = api.create_repo(self.repository, private=self.private, exist_ok=True)
                card = staged / "README.md"
                text = with_dataset_ids(card.read_text(encoding="utf-8"))
                card.write_text(with_location(text, address.repo_id), encoding="utf-8")
                if self.revision is not None:
                    api.create_branch(address.repo_id, branch=self.revision, exist_ok=True)
                additions = [CommitOperationAdd(name, staged / name) for name in files]
                api.create_commit(address.repo_id, additions, commit_message="Upload model", revision=self.revision)
        return str(address)


def stage(model: str | os.PathLike, folder: Path, task: str | None = None) -> list[str]:
    """Writes what a repository holds into an empty folder, and lists it.

    The model is loaded and saved afresh. Only its card is copied, so nothing else that lies beside it can leak.
    """
    if is_plain_model(model):
        _stage_plain_model(model, folder)
    else:
        _stage_pipeline(model, folder, task)
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _stage_plain_model(model: str | os.PathLike, folder: Path) -> None:
    with explain_failure(describe_failure("model", os.fspath(model))):
        architecture = getattr(transformers, AutoConfig.from_pretrained(model).to_dict()["architectures"][0])
        architecture.from_pretrained(model, use_safetensors=True).save_pretrained(folder)
        AutoTokenizer.from_pretrained(model).save_pretrained(folder)
        shutil.copyfile(Path(model) / "README.md", folder / "README.md")


def _stage_pipeline(model: str | os.PathLike, folder: Path, task: str | None) -> None:
    pipeline = open_pipeline(model, task, device="cpu")
    pipeline.save_pretrained(folder, adapter=pipeline.model.opened_adapter)
    bundle = find_bundle(model, task)
    card = Path(model) / "README.md" if bundle is None else bundle.card
    if card.is_file():
        shutil.copyfile(card, folder / "README.md")
    else:
        model_card(pipeline, Path(model).resolve().name, location=".").save(folder / "README.md")
    shutil.copyfile(Path(__file__).with_name("handler.py"), folder / "handler.py")
    (folder / "requirements.txt").write_text(REQUIREMENTS)
