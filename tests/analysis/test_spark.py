"""One cluster of two executors, bound to 127.0.0.1, serves all of these."""

import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_cluster import driver_process, executor_processes, local_cluster
from tiny import LABELS, chat

import compm
from compm import InputError
from compm.analysis import spark as on_spark
from compm.analysis.spark import label

pytestmark = pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")

SCORES = [f"p_{name}" for name in LABELS]
START = datetime(2026, 3, 11, 23, 50)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.execution.arrow.maxRecordsPerBatch": 7,  # fewer than a long conversation has
        "spark.shuffle.io.retryWait": "0s",  # a killed executor is given up at once
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with local_cluster(tmp_path_factory.mktemp("spark"), 2, settings) as session:
        yield session


def shuffled_rows(conversations=40):
    rows = [
        {"ticket_id": f"t{n}", "speaker": turn["speaker"], "text": turn["text"], "sent_at": moment, "turn": position}
        for n in range(conversations)
        for position, turn in enumerate(chat(1 + n % 17, seed=n))
        for moment in [START + timedelta(hours=n, minutes=3 * position)]
    ]
    random.Random(0).shuffle(rows)
    return [{"row": f"r{number:04}", **row} for number, row in enumerate(rows)]


def frame(spark, rows, without=()):
    return spark.createDataFrame(pa.Table.from_pylist(rows).drop_columns(list(without)))


def assert_same(labelled, rows, classify):
    """Compares with one process, which is given the true order as turn numbers."""
    expected = compm.label(pa.Table.from_pylist(rows).drop_columns("sent_at"), classify).sort_by("row")
    labelled = labelled.sort_by("row")
    for name in ("row", "text", "predicted_emotion"):
        assert labelled[name].to_pylist() == expected[name].to_pylist()
    for name in ("confidence", *SCORES):
        assert labelled[name].to_pylist() == pytest.approx(expected[name].to_pylist(), abs=1e-4)


def test_scattered_rows_get_the_scores_of_one_process(spark, checkpoint, classify):
    rows = shuffled_rows()
    rows[0]["text"] = None
    respelt = [{**row, "ticket_id": f"{row['ticket_id']} \t"[: 3 + number % 3]} for number, row in enumerate(rows)]
    df = frame(spark, respelt, without=["turn"]).repartition(5)
    labelled = label(df, checkpoint)
    assert labelled.schema.fields[: len(df.columns)] == df.schema.fields
    assert labelled.columns == [*df.columns, "predicted_emotion", "confidence", *SCORES]
    assert_same(labelled.toArrow(), rows, classify)


def test_turn_numbers_order_equal_times_and_names_stay(spark, checkpoint, classify):
    rows = shuffled_rows(12)
    odd = [
        {**r, "turn": str(r["turn"]), "sent_at": f"{r['sent_at']:%Y-%m-%d %H:00}", "Confidence": "a.b"} for r in rows
    ]
    empty = {**dict.fromkeys(odd[0]), "row": "empty"}
    df = frame(spark, [*odd, empty]).withColumnRenamed("speaker", "who.said").repartition(3)
    labelled = label(df, checkpoint, speaker_column="who.said").toArrow()
    assert set(labelled["input_Confidence"].to_pylist()) == {"a.b", None}
    [last] = labelled.filter(pa.compute.field("row") == "empty").to_pylist()
    assert last["predicted_emotion"] is None
    assert_same(labelled.filter(pa.compute.field("row") != "empty"), rows, classify)


def test_the_date_order_of_the_whole_table_holds_in_each_task(spark, checkpoint, classify):
    rows = shuffled_rows(6)
    # Read day first, those of all but one conversation would run in another order.
    for row in rows:
        day = datetime(2026, 1 + row["turn"], 25 if row["ticket_id"] == "t0" else 12 - row["turn"])
        row["sent_at"] = f"{day:%m/%d/%Y} 10:15"
    assert_same(label(frame(spark, rows, without=["turn"]), checkpoint).toArrow(), rows, classify)
    doubtful = frame(spark, [row for row in rows if row["ticket_id"] != "t0"], without=["turn"])
    with pytest.raises(InputError, match='date_order="month_first"'):
        label(doubtful, checkpoint)


def test_equal_times_keep_a_files_order_and_are_refused_once_it_is_lost(spark, checkpoint, classify, tmp_path):
    rows = sorted(shuffled_rows(12), key=lambda row: row["sent_at"])
    coarse = [{**row, "sent_at": row["sent_at"].replace(minute=row["sent_at"].minute // 10 * 10)} for row in rows]
    pq.write_table(pa.Table.from_pylist(coarse).drop_columns("turn"), tmp_path / "in.parquet")
    df = spark.read.parquet(str(tmp_path / "in.parquet"))
    assert_same(label(df, checkpoint).toArrow(), rows, classify)
    with pytest.raises(InputError, match=r"the same 'sent_at'.*time_column=\"sent_at\""):
        label(df.repartition(2), checkpoint)
    with pytest.raises(InputError, match="no order"):
        label(df.repartition(2), checkpoint, time_column="none")


def test_a_table_that_cannot_be_put_in_order_is_refused_by_name(spark, checkpoint, classify, monkeypatch):
    rows = shuffled_rows(6)
    with pytest.raises(InputError, match=r"no order.*columns found: row, ticket_id, speaker, text.*time_column="):
        label(frame(spark, [{**row, "sent_at": START} for row in rows], without=["turn"]), checkpoint)
    with pytest.raises(InputError, match=r"tells conversations apart.*conversation_column="):
        label(frame(spark, rows, without=["ticket_id"]), checkpoint)
    monkeypatch.setattr(on_spark, "_SAMPLED_ROWS", 10)
    with pytest.raises(InputError, match="a row has text but no 'ticket_id'"):
        label(frame(spark, [*rows, {**rows[0], "ticket_id": None}]), checkpoint)
    with pytest.raises(InputError, match="not a pipeline"):
        label(frame(spark, rows), classify)


def test_no_rows_give_no_rows(spark, checkpoint):
    labelled = label(frame(spark, shuffled_rows(2)).limit(0), checkpoint).toArrow()
    assert (labelled.num_rows, labelled.column_names[-3:]) == (0, SCORES)


def test_a_worker_loads_the_model_once_and_takes_one_core(spark, checkpoint):
    def report(batches):
        import torch

        from compm.analysis.spark import _worker_model

        list(batches)
        uses = _worker_model.cache_info()
        yield pa.record_batch({"loads": [uses.misses], "reuses": [uses.hits], "threads": [torch.get_num_threads()]})

    label(frame(spark, shuffled_rows()), checkpoint).collect()
    reports = spark.range(4, numPartitions=4).mapInArrow(report, "loads long, reuses long, threads long").collect()
    assert {(row.loads, row.reuses > 0, row.threads) for row in reports} == {(1, True, 1)}


def test_the_cluster_listens_only_on_loopback(spark):
    listening = []
    for process in (driver_process(), *driver_process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # workers come and go
            listening += [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}


def test_a_killed_executor_changes_nothing(spark, checkpoint, classify, tmp_path):
    def stall_once(batches):
        """The first task to have labelled something says in which executor it runs, and waits to be killed."""
        for batch in batches:
            yield batch
            try:
                with (tmp_path / "claimed").open("x"):
                    (tmp_path / f"{psutil.Process().pid}.worker").touch()
            except FileExistsError:
                continue
            time.sleep(120)

    rows = shuffled_rows()
    labelled = label(frame(spark, rows, without=["turn"]).repartition(3), checkpoint)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(labelled.mapInArrow(stall_once, labelled.schema).toArrow)
        while not (stalled := list(tmp_path.glob("*.worker"))):
            assert not running.done(), running.result()
            time.sleep(0.05)
        [executor] = set(executor_processes()) & set(psutil.Process(int(stalled[0].stem)).parents())
        for process in (executor, *executor.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):  # a worker may end with its executor
                process.kill()
        assert_same(running.result(), rows, classify)


def test_batches_are_cut_only_between_conversations():
    draw = random.Random(0)
    for _ in range(100):
        keys = sorted(draw.choices("abcdefg", k=draw.randint(1, 30)))
        batches = pa.table({"key": keys, "own": keys}).to_batches(size := draw.randint(1, 8))
        tables = [table["own"].to_pylist() for table in on_spark._whole_conversations(batches)]
        assert [key for table in tables for key in table] == keys
        assert sum(len(set(table)) for table in tables) == len(set(keys))
        assert max(map(len, tables)) <= size + max(map(keys.count, keys))
