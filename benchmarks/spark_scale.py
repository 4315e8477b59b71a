"""Time and memory of labelling a large Parquet table on Spark, against one process on one core.

Both sides read Parquet, label it with a tiny backbone, so that the table code's own costs show, and write Parquet.
"""

import argparse
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from machine import describe_machine
from pyspark.sql import SparkSession
from spark_cluster import driver_process, executor_processes, local_cluster
from transformers import AutoConfig, AutoModel, logging

import compm
from compm.analysis.spark import label
from compm.data.reading import read_chats
from compm.training.families.vocabulary import train_tokenizer

CHATS = Path(__file__).parents[1] / "corpus/written/support_shops.jsonl"
START = datetime(2026, 1, 1)
ROWS_PER_FILE = 100_000


def save_model(folder: Path, chats: list[compm.Conversation], width: int) -> Path:
    """CoMPM on a RoBERTa of one layer with random weights."""
    tokenizer = train_tokenizer(chats, 8000, lowercase=False)
    tokenizer.sep_token = tokenizer.eos_token
    tokenizer.save_pretrained(backbone := folder / "backbone")
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 1, "num_attention_heads": 1}
    tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model("roberta", max_position_embeddings=130, **sizes, **tokens)
    AutoModel.from_config(config).save_pretrained(backbone)
    model = compm.CoMPMForTurnClassification.from_backbones(str(backbone), labels="abcdefg")
    compm.ConversationEmotionPipeline(model, device="cpu").save_pretrained(folder / "model")
    return folder / "model"


def write_table(folder: Path, chats: list[compm.Conversation], rows: int) -> Path:
    """Copies of the conversations, in which no two messages are alike. Each file's rows are shuffled."""
    turns = [(number, turn) for number, chat in enumerate(chats) for turn in chat.turns]
    folder.mkdir()
    for first in range(0, rows, ROWS_PER_FILE):
        records = []
        for index in (first + np.random.default_rng(first).permutation(min(ROWS_PER_FILE, rows - first))).tolist():
            copy, position = divmod(index, len(turns))
            number, turn = turns[position]
            cells = {"speaker": turn.speaker, "text": f"{turn.text} {copy}", "sent_at": START + timedelta(0, index)}
            records.append({"chat_id": f"{copy}-{number}", **cells})
        pq.write_table(pa.Table.from_pylist(records), folder / f"{first}.parquet")
    return folder


def in_one_process(source: Path, classify: compm.ConversationEmotionPipeline, output: Path) -> tuple[float, float]:
    """Rows per second, and per second of processor time."""
    start, used = time.perf_counter(), time.process_time()
    pq.write_table(labelled := compm.label(pq.read_table(source), classify), output)
    return len(labelled) / (time.perf_counter() - start), len(labelled) / (time.process_time() - used)


def on_spark(spark: SparkSession, source: Path, model: Path, output: Path) -> None:
    label(spark.read.parquet(str(source)), model).write.parquet(str(output), mode="overwrite")


def processor_seconds() -> float:
    """Of this process and of the whole cluster."""
    processes = [driver_process(), *driver_process().children(recursive=True)]
    return time.process_time() + sum(sum(process.cpu_times()[:4]) for process in processes)


def watched(job: Callable[[], None]) -> tuple[float, float, float, float]:
    """The seconds, the processor's seconds, and the most gigabytes of an executor's Java and of its Python."""
    start, used, executors, java, python = time.perf_counter(), processor_seconds(), executor_processes(), 0, 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        while wait([running], timeout=0.5).not_done:
            for executor in executors:
                with suppress(psutil.NoSuchProcess):
                    java = max(java, executor.memory_info().rss)
                    python = max(python, sum(child.memory_info().rss for child in executor.children(recursive=True)))
        running.result()
    return time.perf_counter() - start, processor_seconds() - used, java / 1e9, python / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300_000, 3_000_000], help="the sizes for Spark")
    parser.add_argument("--single_rows", type=int, default=100_000, help="the size for one process")
    parser.add_argument("--executors", type=int, default=2, help="of one core each")
    parser.add_argument("--tasks", type=int, default=8, help="spark.sql.shuffle.partitions")
    parser.add_argument("--width", type=int, default=16, help="the backbone's")
    arguments = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"  # the tokenizers' threads
    torch.set_num_threads(1)
    pa.set_cpu_count(1)
    logging.disable_progress_bar()
    print(describe_machine())
    chats = read_chats(CHATS).conversations
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, warm_up = save_model(folder, chats, arguments.width), write_table(folder / "warm_up", chats, 4000)
        classify = compm.emotion_pipeline(model, device="cpu")
        in_one_process(warm_up, classify, folder / "out.parquet")
        source = write_table(folder / "single", chats, arguments.single_rows)
        rate, processor_rate = in_one_process(source, classify, folder / "out.parquet")
        print(f"one process: {rate:,.0f} rows a second, {processor_rate:,.0f} by processor time", flush=True)

        start = time.perf_counter()
        with local_cluster(folder, arguments.executors, {"spark.sql.shuffle.partitions": arguments.tasks}) as spark:
            while len(executor_processes()) < arguments.executors:
                time.sleep(0.1)
            on_spark(spark, warm_up, model, folder / "out")
            print(f"starting the cluster and loading the models, left out below: {time.perf_counter() - start:.0f} s")
            print("rows, seconds, rows a second per core, share of one process's rate by the clock and by processor")
            print("time, peak GB of an executor's Java and of its Python", flush=True)
            for rows in arguments.rows:
                source = write_table(folder / f"in_{rows}", chats, rows)
                seconds, used, java, python = watched(partial(on_spark, spark, source, model, folder / "out"))
                if (labelled := spark.read.parquet(str(folder / "out")).dropna(subset="confidence").count()) != rows:
                    raise SystemExit(f"{labelled:,} of {rows:,} rows were labelled")
                per_core = rows / seconds / arguments.executors
                shares = f"{per_core / rate:6.0%}{rows / used / processor_rate:6.0%}"
                print(f"{rows:>10,}{seconds:8.1f}{per_core:8,.0f}{shares}{java:6.2f}{python:6.2f}", flush=True)


if __name__ == "__main__":
    main()
