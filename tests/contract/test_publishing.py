import importlib.util
import json
import re
import shutil
import sys
from fnmatch import fnmatch

import pytest
import torch
import yaml
from families import TRAINED_MODELS
from huggingface_hub import ModelCard
from processes import COMPM, TRAIN_EACH, WITHOUT_COMPM, as_json, python, run
from stand_in_hub import TOKEN, card_errors, running_hub
from tiny import chat, easy_chats, probabilities, write_chats
from torch.testing import assert_close

from compm.hub.card import dataset_id
from compm.hub.response_card import WIDGET_EXAMPLES
from compm.hub.upload import stage
from compm.pretrained.loading import open_pipeline
from compm.training.run_folder import WRITTEN

SECRET = "Zanzibar4417"
CHAT = chat(9)

STRANGER = """
import contextlib, io, json
from transformers import AutoModel, AutoProcessor, pipeline

chat, results = json.loads(sys.argv[1]), {}
for repo, (snippet, tag, task) in json.loads(sys.argv[2]).items():
    inputs = AutoProcessor.from_pretrained(repo, trust_remote_code=True)([chat], return_tensors="pt")
    derived = pipeline(tag, model=repo, trust_remote_code=True)
    settings = {"seed": 0} if task == "conversation-response" else {}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet, {})
    results[repo] = {
        "states": AutoModel.from_pretrained(repo, trust_remote_code=True)(**inputs).last_hidden_state.tolist(),
        "own": pipeline(task, model=repo, trust_remote_code=True)(chat, **settings),
        "derived": [derived(chat, **settings), derived("it broke", **settings)],
        "snippet": printed.getvalue(),
    }
print(json.dumps(results))
"""


@pytest.fixture
def hub():
    with running_hub() as hub:
        yield hub


@pytest.fixture(scope="module")
def pushed(flags_of, tmp_path_factory):
    """Trains and pushes every family, then loads each as a stranger. Gives the Hub, the folders and what was loaded."""
    root = tmp_path_factory.mktemp("pushed")
    chats = [
        [{**t, "speaker": f"{SECRET} {t['speaker']}", "text": f"{SECRET} {t['text']}"} for t in c]
        for c in [*easy_chats(9), *[chat(4, seed=seed) for seed in range(2)]]
    ]
    data, test, commands = (
        write_chats(root / "my chats.jsonl", chats[:9]),
        write_chats(root / "测试.jsonl", chats[9:]),
        [],
    )
    for family in TRAINED_MODELS:
        (root / family).mkdir()
        (root / family / "notes.txt").write_text(SECRET)
        flags = [*flags_of(family), "--train_file", data, "--test_file", test, "--output_dir", root / family]
        commands.append([*flags, "--max_steps", 2, "--sample", 4, "--push_to_hub", "--hub_token", TOKEN])
    with running_hub() as hub:
        done = run(sys.executable, TRAIN_EACH, as_json(commands), **hub.variables(root / "home", token=""))
        assert TOKEN not in done.stdout + done.stderr
        cards = {repo: ModelCard(files["README.md"].decode()) for repo, files in hub.files.items()}
        tasks = {
            repo: (code_blocks(card)[0], card.data.pipeline_tag, card.data.tags[1]) for repo, card in cards.items()
        }
        program = (WITHOUT_COMPM + STRANGER, json.dumps(CHAT), json.dumps(tasks))
        return (
            hub,
            root,
            json.loads(python(*program, cwd=tmp_path_factory.mktemp("stranger"), **hub.variables(root / "other"))),
        )


def code_blocks(card):
    return re.findall(r"```\w+\n(.*?)```", card.text, flags=re.DOTALL)


def test_nothing_private_is_sent_or_kept(pushed):
    hub, root, _ = pushed
    assert hub.private == {f"tester/{family}": True for family in TRAINED_MODELS}
    for files in hub.files.values():
        assert {"README.md", "handler.py", "requirements.txt", "model.safetensors", "processor_config.json"} < set(
            files
        )
        assert not [name for name in files if re.search(r"checkpoint|\.bin|\.pt|notes|run\.json|generations", name)]
        for sent in (*files.values(), *hub.bodies):
            assert not [word for word in (TOKEN, SECRET[:8], str(root.parent)) if word.encode() in sent]
    kept = [path for family in TRAINED_MODELS for path in (root / family).rglob("*") if path.is_file()]
    assert not [path for path in kept if TOKEN.encode() in path.read_bytes()]


@pytest.mark.parametrize("family", TRAINED_MODELS)
def test_a_stranger_can_load_and_read_about_what_training_pushes(pushed, family):
    hub, root, loaded = pushed
    own, loaded = open_pipeline(root / family, device="cpu"), loaded[f"tester/{family}"]
    card = ModelCard(hub.files[f"tester/{family}"]["README.md"].decode())
    scores = json.loads((root / family / "scores.json").read_text())
    assert {result.dataset_split for result in card.data.eval_results} == {"validation", "test"}
    for result in card.data.eval_results:
        assert result.metric_value == pytest.approx(scores[result.dataset_split][result.metric_type], abs=1e-4)
    assert "| train | my chats.jsonl | 8 |" in card.text
    assert ("**reads later turns**" in card.text) == own.model.config.reads_later_turns
    assert yaml.safe_load(code_blocks(card)[1])["max_steps"] == 2
    assert_close(torch.tensor(loaded["states"]), own.model.base_model(**own.processor(CHAT)).last_hidden_state)
    (check_emotions if own.conversation_task == "emotion" else check_replies)(own, card, loaded)


def check_emotions(classify, card, loaded):
    for example in card.data.widget:
        shown = {entry["label"]: entry["score"] for entry in example["output"]}
        assert shown == pytest.approx(classify(example["text"])[-1]["scores"], abs=1e-4)
    for turns in (loaded["own"], loaded["derived"][0]):
        assert_close(probabilities(turns), probabilities(classify(CHAT)))
    assert_close(probabilities(loaded["derived"][1]), probabilities(classify("A: it broke")))
    labels = [turn["label"] for turn in classify(card.data.widget[0]["text"])]
    assert [line.split()[1] for line in loaded["snippet"].splitlines()] == labels


def check_replies(respond, card, loaded):
    for example in card.data.widget:
        best = respond(example["text"], candidates=WIDGET_EXAMPLES[example["text"]])
        assert example["output"] == {"text": best["text"]}
    assert loaded["own"] == pytest.approx(respond(CHAT, seed=0))
    assert loaded["derived"] == [[{"generated_text": respond(chat, seed=0)["text"]}] for chat in (CHAT, "A: it broke")]
    assert f"|---|---|\n| {loaded['snippet'].splitlines()[-1]} |" in card.text


def endpoint_handler(saved, folder):
    stage(saved, folder)
    specification = importlib.util.spec_from_file_location("handler", folder / "handler.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.EndpointHandler(str(folder))


def test_a_reply_models_endpoint_handler(responder, saved_responder, tmp_path):
    handler = endpoint_handler(saved_responder, tmp_path)
    parameters = {"seed": 3, "reply_to": 2}
    expected = responder(CHAT, **parameters)
    assert json.loads(json.dumps(handler({"inputs": CHAT, "parameters": parameters}))) == pytest.approx(expected)
    transcript = "\n".join(f"{turn['speaker']}: {turn['text']}" for turn in CHAT)
    assert handler({"inputs": transcript, "parameters": parameters}) == [{"generated_text": expected["text"]}]
    with pytest.raises(ValueError, match="'num_beams' is not a parameter"):
        handler({"inputs": CHAT, "parameters": {"num_beams": 10_000}})


def test_the_endpoint_handler(model, saved, tmp_path):
    handler = endpoint_handler(saved, tmp_path)

    expected = model(CHAT)
    assert_close(probabilities(json.loads(json.dumps(handler({"inputs": CHAT})))), probabilities(expected))
    widget = handler({"inputs": "\n".join(f"{turn['speaker']}: {turn['text']}" for turn in CHAT)})
    assert {entry["label"]: entry["score"] for entry in widget} == pytest.approx(expected[-1]["scores"], abs=1e-5)
    assert widget[0] == {"label": expected[-1]["label"], "score": pytest.approx(expected[-1]["score"], abs=1e-5)}
    with pytest.raises(ValueError, match="inputs"):
        handler({"text": "Hi"})


def test_a_failed_push_loses_nothing_and_can_be_repeated(hub, checkpoint, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in checkpoint.rglob("*") if path.is_file()}

    before, hub.refuses_commits = contents(), True
    failed = run(COMPM, "push", checkpoint, "lab/open", "--public", check=False, **hub.variables(tmp_path))
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert f"retry with `compm push {checkpoint} lab/open`" in failed.stderr
    hub.refuses_commits = False
    assert (
        run(COMPM, "push", checkpoint, "lab/open", "--public", **hub.variables(tmp_path)).stdout
        == f"{hub.url}/lab/open\n"
    )
    assert hub.private == {"lab/open": False}
    assert b'model="lab/open"' in hub.files["lab/open"]["README.md"]
    assert contents() == before


@pytest.mark.parametrize(("token", "message"), [("", "needs a Hugging Face token"), ("hf_wrong", "did not accept")])
def test_a_missing_or_wrong_token_is_reported_before_training(hub, backbone, tmp_path, token, message):
    flags = ["--backbone", backbone(), "--train_file", write_chats(tmp_path / "a.jsonl", easy_chats(4))]
    flags += ["--output_dir", tmp_path / "run", "--push_to_hub"]
    done = run(COMPM, "train", *flags, check=False, **hub.variables(tmp_path / "home", token))
    assert done.returncode == 1
    assert message in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_card_whose_data_has_no_valid_id_is_refused_by_the_hub_and_mended_by_push(pushed, hub, tmp_path):
    folder = shutil.copytree(pushed[1] / "compm-full", tmp_path / "model")
    card = (folder / "README.md").read_text(encoding="utf-8")
    assert "type: my-chats.jsonl" in card
    as_released = card.replace("type: my-chats.jsonl", "type: split off my chats.jsonl by conversation")
    (folder / "README.md").write_text(f"{as_released}\nMy own words.", encoding="utf-8")
    assert card_errors(as_released)
    run(COMPM, "push", folder, "lab/old", **hub.variables(tmp_path))
    assert all(part in hub.files["lab/old"]["README.md"] for part in (b"type: my-chats.jsonl", b"My own words."))


@pytest.mark.parametrize(("source", "expected"), [("lab/chats, small, dev", "lab/chats"), ("a_*.jsonl", "a_-.jsonl")])
def test_a_datasets_own_id_is_kept(source, expected):
    assert dataset_id(source) == expected


def test_a_run_writes_only_names_that_its_guard_knows(pushed):
    for family in TRAINED_MODELS:
        names = {path.name for path in (pushed[1] / family).iterdir()} - {"notes.txt", "features", "utterance_encoder"}
        assert not [name for name in names if not any(fnmatch(name, pattern) for pattern in WRITTEN)]


def test_others_can_read_what_a_run_saves(pushed):
    for family in TRAINED_MODELS:
        folder = pushed[1] / family
        assert {path.stat().st_mode for path in folder.rglob("*.safetensors")} == {(folder / "run.json").stat().st_mode}


PINNED = """
import contextlib, json, sys, transformers, compm
from compm.pretrained.loading import open_pipeline

(token, cache, chat), answers = json.loads(sys.argv[1]), {}
for repo, commit in json.loads(sys.argv[2]).items():
    place = {"revision": commit, "cache_dir": cache}
    online, offline = (open_pipeline(repo, **place, **more) for more in ({"token": token}, {"local_files_only": True}))
    settings = {} if online.conversation_task == "emotion" else {"seed": 0}
    auto = getattr(transformers, online.model.config.task_auto_class)
    auto.from_pretrained(repo, token=token, **place).push_to_hub(repo + "-copy", token=token)
    copy = open_pipeline(repo + "-copy", token=token)
    answers[repo] = [pipeline(chat, **settings) for pipeline in (online, offline, copy)]
    with contextlib.suppress(compm.InputError):
        answers[repo].append(str(open_pipeline(repo, token=token)))
print(json.dumps(answers))
"""


def test_a_pin_a_token_and_a_cache_are_honoured_and_a_model_alone_pushes_whole(
    all_saved, all_saved_responders, hub, tmp_path
):
    pipelines, commits = {}, {}
    for number, (folder, pipeline) in enumerate({**all_saved, **all_saved_responders}.items()):
        repo = f"lab/model-{number}"
        pipelines[repo], commits[repo] = pipeline, hub.add_folder(repo, folder)
        hub.add_commit(repo, dict.fromkeys(hub.files[repo], b"broken since"))
    arguments = (json.dumps([TOKEN, str(tmp_path / "cache"), CHAT]), json.dumps(commits))
    answers = json.loads(python(PINNED, *arguments, **hub.variables(tmp_path / "home", token="")))
    assert len(list((tmp_path / "cache").glob("models--lab--*"))) == len(commits)
    for repo, pipeline in pipelines.items():
        assert len(answers[repo]) == 3
        for answer in answers[repo]:
            if pipeline.conversation_task == "emotion":
                assert_close(probabilities(answer), probabilities(pipeline(CHAT)))
            else:
                assert answer == pytest.approx(pipeline(CHAT, seed=0))


def test_the_commands_take_a_revision(hub, checkpoint, refusal, tmp_path):
    commit, data = hub.add_folder("lab/model", checkpoint), write_chats(tmp_path / "a.jsonl", easy_chats(9))
    hub.add_commit("lab/model", dict.fromkeys(hub.files["lab/model"], b"broken since"))
    pin = ["--model", "lab/model", "--revision", commit]
    commands = [["predict", data, *pin], ["evaluate", data, *pin]]
    commands.append(["train", "--train_file", data, *pin, "--max_steps", 1, "--output_dir", tmp_path / "run"])
    program = "import json, sys, compm_cli.main\nfor flags in json.loads(sys.argv[1]): compm_cli.main.main(flags)"
    assert "Weighted F1" in python(program, as_json(commands), **hub.variables(tmp_path))
    assert json.loads((tmp_path / "run/run.json").read_text())["weights"] == {"lab/model": commit}
    assert "has no revision" in refusal("predict", data, "--model", checkpoint, "--revision", commit)
