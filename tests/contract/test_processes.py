"""Training in two real CPU processes."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from processes import ACCELERATE, ROOT, environment, run
from safetensors.torch import load_file
from tiny import chat, write_chats
from torch.testing import assert_close


def two_processes(script=ROOT / "train.py"):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    config = ("--config_file", ROOT / "recipes/accelerate/ddp.yaml")
    return [ACCELERATE, "launch", *config, "--main_process_ip", "127.0.0.1", "--main_process_port", port, script]


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", next(name for name in psutil.net_if_addrs() if name.startswith("lo")))


@pytest.fixture
def flags(tmp_path):
    """Conversations of very different lengths; those of one turn have no speaker memory."""
    train = [chat(turns, seed=seed) for seed, turns in enumerate([1, 1, 1, 2, 5, 9, 14, 30] * 2)]
    train = [[{**t, "label": None} if i % 3 == 1 else t for i, t in enumerate(turns)] for turns in train]
    validation = [chat(turns, seed=turns) for turns in (3, 1, 20, 7, 2, 11, 4)]
    return [
        *("--train_file", write_chats(tmp_path / "train.jsonl", train), "--use_cpu", "--disable_tqdm", True),
        *(
            "--validation_file",
            write_chats(tmp_path / "validation.jsonl", validation),
            "--per_device_eval_batch_size",
            2,
        ),
    ]


def history(folder, name):
    return [
        entry[name] for entry in json.loads((folder / "trainer_state.json").read_text())["log_history"] if name in entry
    ]


def test_two_processes_learn_and_score_as_one_does(command, flags, family_flags, backbone, tmp_path):
    # Plain SGD without clipping, because Adam and clipping would hide a wrongly scaled loss.
    flags += [*family_flags, "--backbone", backbone(), "--optim", "sgd", "--max_grad_norm", 0, "--learning_rate", 0.05]
    flags += ["--memory_learning_rate", 0.05, "--num_train_epochs", 2, "--logging_steps", 1]
    one, two = tmp_path / "one", tmp_path / "two"
    command("train", *flags, "--per_device_train_batch_size", 4, "--output_dir", one)
    split = ("--per_device_train_batch_size", 1, "--gradient_accumulation_steps", 2)
    assert "world size 2" in run(*two_processes(), *flags, *split, "--output_dir", two).stderr

    assert json.loads((two / "run.json").read_text())["world_size"] == 2
    assert_close(load_file(two / "model.safetensors"), load_file(one / "model.safetensors"), atol=1e-5, rtol=0)
    assert history(two, "loss") == pytest.approx(history(one, "loss"), abs=1e-4)
    assert len(set(history(one, "loss"))) == 8
    for score in ("eval_weighted_f1", "eval_accuracy"):
        assert history(two, score) == history(one, score)


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(flags, family_flags, backbone, tmp_path):
    flags += [*family_flags, "--backbone", backbone(dropout=0.1), "--learning_rate", 1e-3, "--max_steps", 30]
    flags += [
        "--per_device_train_batch_size",
        1,
        "--save_strategy",
        "steps",
        "--save_steps",
        5,
        "--save_total_limit",
        9,
    ]
    flags += ["--load_best_model_at_end", False]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run(*two_processes(), *flags, "--output_dir", whole)

    arguments = list(map(str, [*two_processes(), *flags, "--output_dir", broken]))
    launcher = psutil.Popen(arguments, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + 300
    while not (broken / "checkpoint-15").exists() and launcher.poll() is None and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in (*launcher.children(recursive=True), launcher):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    launcher.wait()
    assert not (broken / "model.safetensors").exists()

    assert "Resuming from" in run(*two_processes(), *flags, "--output_dir", broken).stderr
    assert_close(load_file(broken / "model.safetensors"), load_file(whole / "model.safetensors"), atol=1e-6, rtol=0)


def test_batches_without_memory_or_labels_hang_neither_ddp_nor_fsdp(all_saved):
    printed = run(*two_processes(ROOT / "tests/contract/uneven_step.py"), *all_saved).stdout
    assert printed.count("gradients agree") == 2 * len(all_saved)


def test_one_process_under_accelerate_uses_every_core(flags, backbone, tmp_path):
    flags += ["--backbone", backbone(), "--max_steps", 1, "--output_dir", tmp_path / "run"]
    done = run(ACCELERATE, "launch", "--num_processes", 1, ROOT / "train.py", *flags, OMP_NUM_THREADS=1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert f"with {cores} threads" in done.stderr
