"""Measures single tasks and parsing in a warm Airflow, and prints the figures as one line of JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

import psutil
from airflow.models.variable import Variable
from airflow.providers.common.compat.sdk import DAG

from harness import versions
from harness.cloud import Cloud
from harness.environment import DAGS_FOLDER, apply_deployed_settings
from harness.runs import Run

STOCK, OURS = "composer_sample_bq_copy_across_locations", "bq_copy_ours"
TASK_PROCESS = Path(__file__).with_name("task_process.py")
LATENCY = {"storage": 50}


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def list_tables(names: Iterable[str]) -> None:
    path = Path("/home/airflow/gcs/data/tables.csv")
    rows = (f"{cloud.project}.sales.{name},sales_eu.{name}\n" for name in names)
    path.write_text("Source, Target\n" + "".join(rows))
    for key in ("table_list_file_path", "ours_table_list_file_path"):
        Variable.set(key, str(path))


def list_one_table(name: str, shards: int, rows_per_shard: int) -> None:
    cloud.put_table(f"sales.{name}", synthetic={"rows": shards * rows_per_shard})
    cloud.configure_extracts(rowsPerShard=rows_per_shard)
    list_tables([name])


def succeed(run: Run) -> None:
    assert run.finish().state == "success", run.errors


def shard_copy_seconds(dag: DAG, task_id: str, map_index: int, **conf: object) -> float:
    run = Run.trigger(dag, conf).until(task_id)
    seconds = seconds_of(lambda: run.run_task(task_id, map_index))
    succeed(run)
    return seconds


def rerun_bytes(dag: DAG) -> int:
    """What a second run writes to storage when nothing has changed since the first."""
    succeed(Run.trigger(dag))
    before = cloud.control("GET", "log")["bytesWritten"]
    succeed(Run.trigger(dag))
    return cloud.control("GET", "log")["bytesWritten"] - before


def parse_seconds(file_name: str) -> float:
    def parse() -> None:
        assert len(versions.parse_dags(DAGS_FOLDER / file_name).dags) == 1

    return statistics.median(seconds_of(parse) for _ in range(5))


def peak_megabytes(dag: DAG, name: str, shards: int) -> float:
    """The largest of the three steps, each in a new process as on a worker."""
    list_one_table(name, shards, rows_per_shard=10)
    run, peaks = Run.trigger(dag), []
    for step in ("table.export", "table.copy", "table.load"):
        run.until(step)
        with Popen([sys.executable, TASK_PROCESS, dag.dag_id, run.run_id, step, "0"]) as process:
            peaks.append(peak_kilobytes_of(process))
        assert run.task(step, 0).state == "success"
    succeed(run)
    return max(peaks) / 1024


def peak_kilobytes_of(process: Popen[bytes]) -> int:
    """Sampled, since the system's own record of a child's peak begins at its parent's size."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss // 1024)
        time.sleep(0.02)
    return peak


cloud = Cloud()
cloud.reset()
apply_deployed_settings()
figures: dict[str, dict[str, float]] = {}

list_one_table("shards", shards=200, rows_per_shard=5)
bag = versions.parse_dags(DAGS_FOLDER)
assert bag.import_errors == {}
versions.register(bag)
dags = bag.dags
figures["rerunBytes"] = {"stock": rerun_bytes(dags[STOCK]), "ours": rerun_bytes(dags[OURS])}
cloud.configure(latencyMs=LATENCY)
figures["shardCopySeconds"] = {
    "stock": shard_copy_seconds(dags[STOCK], "copy_0", -1),
    "ours": statistics.median(shard_copy_seconds(dags[OURS], "table.copy", 0, force=True) for _ in range(3)),
}
cloud.reset()

figures["peakMegabytes"] = {
    "small": peak_megabytes(dags[OURS], "small", shards=50),
    "large": peak_megabytes(dags[OURS], "large", shards=5000),
}

list_tables(f"table_{number}" for number in range(300))
figures["parseSeconds"] = {
    "stock": parse_seconds("bq_copy_across_locations.py"),
    "ours": parse_seconds("bq_copy_ours.py"),
}
print(json.dumps(figures))
