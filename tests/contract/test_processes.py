"""Training in two real CPU processes."""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
import transformers
from families import TRAINED_MODELS
from processes import ACCELERATE, ROOT, TRAIN_EACH, as_json, environment, launcher, run
from safetensors.torch import load_file
from tiny import chat, write_chats
from torch.testing import assert_close

# Plain SGD without clipping, because Adam and clipping would hide a wrongly scaled loss.
EXACT = ["--optim", "sgd", "--max_grad_norm", 0, "--learning_rate", 0.05, "--memory_learning_rate", 0.05]
EXACT += ["--num_train_epochs", 2, "--logging_steps", 1]
SPLIT = ["--per_device_train_batch_size", 1, "--gradient_accumulation_steps", 2]
NOISY = ["--learning_rate", 1e-3, "--max_steps", 20, "--per_device_train_batch_size", 1, "--save_strategy", "steps"]
NOISY += ["--save_steps", 5, "--save_total_limit", 9, "--load_best_model_at_end", False]


def first_stage(flags, batch_size):
    return ["--encoder_batch_size", batch_size] if "cosmic" in flags else []


@pytest.fixture(scope="module")
def data_flags(tmp_path_factory):
    """Conversations of very different lengths; those of one turn have no speaker memory, no edge and no reply."""
    folder = tmp_path_factory.mktemp("data")
    # 16 rows for either task, so that no step is filled with repeats.
    train = [chat(turns, seed=seed) for seed, turns in enumerate([1, 1, 1, 2, 5, 9, 9, 30] * 2)]
    train = [[{**t, "label": None} if i % 3 == 1 else t for i, t in enumerate(turns)] for turns in train]
    validation = [chat(turns, seed=turns) for turns in (3, 1, 26, 7, 2, 11, 4, 1, 1)]
    return [
        *("--train_file", write_chats(folder / "train.jsonl", train), "--use_cpu", "--disable_tqdm", True),
        *("--validation_file", write_chats(folder / "validation.jsonl", validation)),
        *("--per_device_eval_batch_size", 2, "--sample", 2),
    ]


@pytest.fixture(scope="module")
def runs(data_flags, flags_of, tmp_path_factory):
    """Each family's flags for the two experiments, and the folder that holds the runs of two processes."""
    folder, exact, noisy = tmp_path_factory.mktemp("runs"), {}, {}
    for family in TRAINED_MODELS:
        exact[family] = [*data_flags, *flags_of(family), *EXACT]
        noisy[family] = [*data_flags, *flags_of(family, dropout=0.1), *NOISY]
    commands = [
        [*flags, *SPLIT, *first_stage(flags, 1), "--output_dir", folder / f"{family}-two"]
        for family, flags in exact.items()
    ]
    commands += [[*flags, "--output_dir", folder / f"{family}-whole"] for family, flags in noisy.items()]
    commands += [[*exact["compm-hcl"], *SPLIT, "--seeds", 1, 42, "--output_dir", folder / "seeds"]]
    assert run(*launcher(TRAIN_EACH), as_json(commands)).stderr.count("world size 2") == len(commands)
    return exact, noisy, folder


@pytest.fixture(scope="module")
def resumed(runs):
    """The first family's run is really killed. The others' folders hold what a kill in the second epoch leaves."""
    _, noisy, folder = runs
    commands = [[*flags, "--output_dir", folder / f"{family}-broken"] for family, flags in noisy.items()]
    killed, *others = TRAINED_MODELS
    arguments = list(map(str, [*launcher(), *commands[0]]))
    process_tree = psutil.Popen(arguments, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + 300
    while not (folder / f"{killed}-broken/checkpoint-10").exists() and process_tree.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    for process in (*process_tree.children(recursive=True), process_tree):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    process_tree.wait()
    assert not (folder / f"{killed}-broken/model.safetensors").exists()
    for family in others:
        shutil.copytree(folder / f"{family}-whole/checkpoint-10", folder / f"{family}-broken/checkpoint-10")
        shutil.copy(folder / f"{family}-whole/run.json", folder / f"{family}-broken")
        for stage in folder.glob(f"{family}-whole/utterance_encoder"):
            shutil.copytree(stage, folder / f"{family}-broken" / stage.name)
    assert run(*launcher(TRAIN_EACH), as_json(commands)).stderr.count("Resuming from") == len(commands)
    return folder


@pytest.fixture(scope="module")
def sharded(runs):
    """The exact experiment under `fsdp.yaml`, and a few steps of it in bfloat16."""
    exact, _, folder = runs
    commands = [
        [*flags, *SPLIT, *first_stage(flags, 1), *more, "--output_dir", folder / f"{family}-{name}"]
        for name, more in (("sharded", ()), ("sharded-bf16", ("--bf16", "--max_steps", 2)))
        for family, flags in exact.items()
    ]
    run(*launcher(ROOT / "tests/contract/shard_on_cpu.py", "fsdp"), as_json(commands))
    return folder


@pytest.mark.parametrize("family", TRAINED_MODELS)
def test_fsdp_in_bfloat16_starts_near_the_float32_loss(sharded, family):
    assert all(any((sharded / f"{family}-{name}").glob("checkpoint-*/*fsdp*")) for name in ("sharded", "sharded-bf16"))
    exact, halved = (history(sharded / f"{family}-{name}", "loss")[0] for name in ("sharded", "sharded-bf16"))
    assert 0 < abs(halved - exact) < 0.05 * exact


def history(folder, name):
    return [
        entry[name] for entry in json.loads((folder / "trainer_state.json").read_text())["log_history"] if name in entry
    ]


@pytest.mark.parametrize("family", TRAINED_MODELS)
@pytest.mark.parametrize("way", ["two", "sharded"])
def test_two_processes_learn_and_score_as_one_does(command, runs, request, family, way):
    exact, _, folder = runs
    one, two = folder / f"{family}-one", (folder if way == "two" else request.getfixturevalue(way)) / f"{family}-{way}"
    if not one.exists():
        command("train", *exact[family], "--per_device_train_batch_size", 4, "--output_dir", one)

    assert json.loads((two / "run.json").read_text())["world_size"] == 2
    assert_close(load_file(two / "model.safetensors"), load_file(one / "model.safetensors"), atol=1e-5, rtol=0)
    assert history(two, "loss") == pytest.approx(history(one, "loss"), abs=1e-4)
    assert len(set(history(one, "loss"))) == 8
    assert len(history(one, "eval_corpus_metric")) == 2
    for score in ("eval_corpus_metric", "eval_accuracy", "eval_hits_at_1"):
        assert history(two, score) == pytest.approx(history(one, score), rel=1e-5)


def test_two_processes_train_each_seed_as_they_would_alone(runs):
    *_, folder = runs
    assert json.loads((folder / "seeds/seeds.json").read_text())["seeds"] == [1, 42]
    assert_close(*(load_file(folder / name / "model.safetensors") for name in ("seeds/seed-42", "compm-hcl-two")))


@pytest.mark.skipif(
    transformers.__version__.startswith("5.17."), reason="its Trainer cannot resume on two CPU processes"
)
@pytest.mark.parametrize("family", TRAINED_MODELS)
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(resumed, family):
    broken, whole = (load_file(resumed / f"{family}-{name}/model.safetensors") for name in ("broken", "whole"))
    assert_close(broken, whole, atol=1e-6, rtol=0)


def test_batches_without_memory_or_labels_hang_neither_ddp_nor_fsdp(all_saved, all_saved_responders):
    folders = [*all_saved, *all_saved_responders]
    printed = run(*launcher(ROOT / "tests/contract/uneven_step.py"), *folders).stdout
    assert printed.count("gradients agree") == 2 * len(folders)


def test_one_process_under_accelerate_uses_every_core(data_flags, backbone, tmp_path):
    flags = [*data_flags, "--backbone", backbone(), "--max_steps", 1, "--output_dir", tmp_path / "run"]
    done = run(ACCELERATE, "launch", "--num_processes", 1, ROOT / "train.py", *flags, OMP_NUM_THREADS=1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert f"with {cores} threads" in done.stderr
