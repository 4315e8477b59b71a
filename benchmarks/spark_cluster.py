"""A Spark cluster of separate processes on this machine, reachable only at 127.0.0.1."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import pyspark
from pyspark.sql import SparkSession

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(folder: Path, executors: int, settings: dict[str, Any]) -> Iterator[SparkSession]:
    """Executors of one core each. Everything that Spark writes goes into `folder`."""
    # Workers write under Spark's home, which would be inside the installed package.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(pyspark.__file__).with_name(name))
    variables = {
        "SPARK_HOME": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    usual = {"spark.driver.host": LOOPBACK, "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    with patch.dict(os.environ, variables):
        builder = SparkSession.Builder().master(f"local-cluster[{executors},1,1024]").config(map=usual | settings)
        spark = builder.getOrCreate()
        try:
            yield spark
        finally:
            processes = driver_process().children(recursive=True)
            spark.stop()
            gateway: Any = pyspark.SparkContext._gateway
            gateway.shutdown()
            gateway.proc.stdin.close()  # upon which Java exits
            gateway.proc.wait()
            psutil.wait_procs(processes, timeout=10)


def driver_process() -> psutil.Process:
    gateway: Any = pyspark.SparkContext._gateway
    return psutil.Process(gateway.proc.pid)


def executor_processes() -> list[psutil.Process]:
    executors = []
    for child in driver_process().children():
        with suppress(psutil.NoSuchProcess):  # the driver's short commands end at any moment
            if "--executor-id" in child.cmdline():
                executors.append(child)
    return executors
