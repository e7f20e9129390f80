"""Runs one task that is ready: python task_process.py DAG_ID RUN_ID TASK_ID MAP_INDEX"""

import sys
from pathlib import Path

from airflow import settings

from harness.runs import Run
from harness.versions import parse_dags

if __name__ == "__main__":
    dag_id, run_id, task_id, map_index = sys.argv[1:]
    dag = parse_dags(Path(settings.DAGS_FOLDER)).dags[dag_id]
    Run(dag, run_id).run_task(task_id, int(map_index))
